/* Ceilings: how fast this machine can move memory and multiply, measured in the same run. */
#include "ceilings.h"

#include <math.h>
#include <stdlib.h>

#include "gpu.h"
#include "machine.h"

enum {
    HALF_BYTES = 128 << 20, /* a copy goes from one half of a buffer to the other */
    READ_STREAMS = 2,       /* one core reads faster from two places than from one */
    OPERATIONS = 1 << 27
};

static void move_part(void *state, size_t start, size_t length) {
    const bench_mover *mover = state;
    mover->setup->simd->ceilings->move(&mover->traffic, start, length);
}

static const char *move(void *state) {
    const bench_mover *mover = state;
    if (mover->threaded)
        bench_team_run(mover->setup->team, mover->steps, move_part, state);
    else
        move_part(state, 0, mover->steps);
    return NULL;
}

static void add_mover(bench_case *test, const char *name, bench_mover *mover) {
    bench_add_contender(test, name, BENCH_CEILING, mover->threaded ? mover->setup->wick.threads : 1,
                        move, mover);
}

void bench_add_movers(bench_case *test, const bench_mover *model, bench_mover movers[2]) {
    movers[0] = movers[1] = *model;
    movers[1].traffic.non_temporal = true;
    add_mover(test, "ordinary stores", &movers[0]);
    add_mover(test, "non-temporal stores", &movers[1]);
}

static void multiply_part(void *state, size_t start, size_t length) {
    (void)start;
    const bench_multiplier *multiplier = state;
    /* The sums change, but stay far from overflow and from subnormals. */
    multiplier->way->loop(length, 0x1p-22f);
}

static const char *multiply(void *state) {
    const bench_multiplier *multiplier = state;
    const double steps = multiplier->operations / multiplier->way->operations_per_step;
    bench_team_run(multiplier->setup->team, (size_t)steps, multiply_part, state);
    return NULL;
}

void bench_add_multiplier(bench_case *test, bench_multiplier *multiplier) {
    if (multiplier->way)
        bench_add_contender(test, "multiply", BENCH_CEILING, multiplier->setup->wick.threads,
                            multiply, multiplier);
}

/* Cuts the whole buffer into equal streams. */
static bench_mover mover_over(const bench_setup *setup, char *buffer, int reads, int writes) {
    size_t stream_bytes = 2 * (size_t)HALF_BYTES / (size_t)(reads + writes);
    bench_mover mover = {.setup = setup,
                         .traffic = {.read_count = reads, .write_count = writes},
                         .steps = stream_bytes / BENCH_BLOCK_BYTES,
                         .threaded = true};
    for (int i = 0; i < reads + writes; i++)
        mover.traffic.streams[i] = (struct bench_stream){buffer + (size_t)i * stream_bytes, 1};
    return mover;
}

static bool measure_gpu(const bench_setup *setup, bench_ceilings *ceilings) {
    bench_case test = {.bytes = 2.0 * HALF_BYTES};
    bench_result result = {0};
    bench_gpu_case *gpu = bench_move_to_gpu(setup, &test);
    if (!gpu)
        return false;
    bench_add_device_copy(gpu, 1);
    if (!test.failure[0])
        bench_measure(&test, &setup->effort, &result);
    test.hooks.release(test.hooks.state);
    ceilings->device_copy_bytes = test.bytes / result.scores->seconds.median;
    return !test.failure[0];
}

bool bench_measure_ceilings(const bench_setup *setup, bench_ceilings *ceilings) {
    *ceilings = (bench_ceilings){NAN, NAN, NAN, {NAN, NAN, NAN}, NAN};
    if (setup->wick.target == WICK_TARGET_CUDA)
        return measure_gpu(setup, ceilings);
    const size_t bytes = 2 * (size_t)HALF_BYTES;
    char *buffer = bench_allocate(bytes);
    if (!buffer)
        return false;
    memset(buffer, 1, bytes);

    bench_case test = {0};
    bench_mover reader = mover_over(setup, buffer, READ_STREAMS, 0);
    bench_mover copier = mover_over(setup, buffer, 1, 1), copiers[2];
    add_mover(&test, "read", &reader);
    bench_add_movers(&test, &copier, copiers);
    bench_multiplier multipliers[BENCH_FACTOR_KINDS];
    for (bench_factors kind = 0; kind < BENCH_FACTOR_KINDS; kind++) {
        multipliers[kind] =
            (bench_multiplier){setup, bench_find_multiply_add(setup->simd, kind), OPERATIONS};
        bench_add_multiplier(&test, &multipliers[kind]);
    }
    bench_result result;
    bench_measure(&test, &setup->effort, &result);
    free(buffer);

    const bench_score *score = result.scores; /* in the order in which they were added */
    ceilings->read_bytes = (double)bytes / score++->seconds.median;
    ceilings->copy_bytes = (double)bytes / score++->seconds.median;
    ceilings->non_temporal_copy_bytes = (double)bytes / score++->seconds.median;
    for (bench_factors kind = 0; kind < BENCH_FACTOR_KINDS; kind++)
        ceilings->operations[kind] =
            multipliers[kind].way ? OPERATIONS / score++->seconds.median : (double)NAN;
    return true;
}
