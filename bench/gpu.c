/* A case on a GPU: its memory there, its plans, and its ceiling. */
#include "gpu.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/phrase.h"

enum {
    MOST_POINTERS = 2 * WICK_MAX_OPERANDS,
    MOST_BLOCKS = MOST_POINTERS + BENCH_MAX_CONTENDERS,
    COPY_ALIGNMENT = 256
};

static const wick_device cpu = {WICK_CPU, 0};
const wick_device bench_gpu = {WICK_CUDA, 0};

typedef struct block {
    char *memory;
    size_t bytes;
    char *output; /* the host's copy, if it is one */
} block;

typedef struct planned {
    bench_gpu_case *gpu;
    wick_plan *plan;
    void *workspace;
} planned;

struct bench_gpu_case {
    const bench_setup *setup;
    bench_case *test;
    bench_hooks host;

    block blocks[MOST_BLOCKS];
    int block_count;

    planned plans[BENCH_MAX_CONTENDERS + 1];
    int plan_count, input_count;
    bench_locate *locate;

    struct {
        char *memory; /* two halves for each place */
        size_t half_bytes, places, turn;
    } copy;
};

static const char *failure_of(wick_status status) {
    return status == WICK_OK ? NULL : wick_error_message();
}

static bool succeeds(const bench_gpu_case *gpu, wick_status status) {
    return status == WICK_OK || bench_fail(gpu->test, "%s", wick_error_message());
}

static const char *wait_for_gpu(void *state) {
    const bench_gpu_case *gpu = state;
    return failure_of(wick_synchronize(gpu->setup->context, bench_gpu));
}

static bool move_outputs(const bench_gpu_case *gpu, bool to_host) {
    wick_context *context = gpu->setup->context;
    wick_status status = WICK_OK;
    for (const block *x = gpu->blocks; status == WICK_OK && x < gpu->blocks + gpu->block_count; x++)
        if (x->output)
            status = to_host
                         ? wick_transfer(context, cpu, x->output, bench_gpu, x->memory, x->bytes)
                         : wick_transfer(context, bench_gpu, x->memory, cpu, x->output, x->bytes);
    return succeeds(gpu, status) && succeeds(gpu, wick_synchronize(context, bench_gpu));
}

static void reset(void *state) {
    const bench_gpu_case *gpu = state;
    gpu->host.reset(gpu->host.state);
    move_outputs(gpu, false);
}

static bench_accuracy check(void *state, const bench_contender *contender) {
    const bench_gpu_case *gpu = state;
    return move_outputs(gpu, true) ? gpu->host.check(gpu->host.state, contender)
                                   : (bench_accuracy){BENCH_WRONG, NAN};
}

static void release(void *state) {
    bench_gpu_case *gpu = state;
    for (int i = 0; i < gpu->plan_count; i++)
        wick_plan_destroy(gpu->plans[i].plan);
    for (const block *x = gpu->blocks; x < gpu->blocks + gpu->block_count; x++)
        wick_release(gpu->setup->context, bench_gpu, x->memory, x->bytes);
    if (gpu->host.release)
        gpu->host.release(gpu->host.state);
    free(gpu);
}

bench_gpu_case *bench_move_to_gpu(const bench_setup *setup, bench_case *test) {
    bench_gpu_case *gpu = calloc(1, sizeof *gpu);
    if (!gpu) {
        bench_fail(test, "out of memory");
        return NULL;
    }
    *gpu = (bench_gpu_case){.setup = setup, .test = test, .host = test->hooks};
    test->hooks = (bench_hooks){reset, check, release, wait_for_gpu, gpu};
    return gpu;
}

/* Never of no bytes, so that null means a failure. */
static block *allocate(bench_gpu_case *gpu, size_t bytes) {
    block *made = &gpu->blocks[gpu->block_count];
    if (gpu->block_count == MOST_BLOCKS) {
        bench_fail(gpu->test, "more than %d allocations", MOST_BLOCKS);
        return NULL;
    }
    made->bytes = bytes > 0 ? bytes : 1;
    if (!succeeds(gpu, wick_allocate(gpu->setup->context, bench_gpu, made->bytes,
                                     (void **)&made->memory)))
        return NULL;
    gpu->block_count++;
    return made;
}

char *bench_mirror(bench_gpu_case *gpu, char *host, size_t bytes, bool is_output) {
    wick_context *context = gpu->setup->context;
    block *made = allocate(gpu, bytes);
    if (!made ||
        !succeeds(gpu, wick_transfer(context, bench_gpu, made->memory, cpu, host, bytes)) ||
        !succeeds(gpu, wick_synchronize(context, bench_gpu)))
        return NULL;
    made->output = is_output && bytes > 0 ? host : NULL;
    return made->memory;
}

/* Plans */

static const char *run_plan(void *state) {
    const planned *made = state;
    void *pointers[MOST_POINTERS] = {0};
    made->gpu->locate(made->gpu->host.state, pointers);
    return failure_of(wick_plan_run(made->plan, (const void *const *)pointers,
                                    pointers + made->gpu->input_count, made->workspace));
}

static wick_plan_info info_of(const wick_plan *plan) {
    wick_plan_info info = {.size = sizeof info};
    wick_plan_describe(plan, &info);
    return info;
}

/* What follows "schedule: " in the plan's explanation, or else "". */
static void read_schedule(const wick_plan *plan, char schedule[BENCH_NAME_BYTES]) {
    char text[4096];
    wick_plan_explain(plan, text, sizeof text);
    const char *line = strstr(text, "schedule: ");
    line = line ? line + strlen("schedule: ") : "";
    snprintf(schedule, BENCH_NAME_BYTES, "%.*s", (int)strcspn(line, "\n"), line);
}

/* The case takes the plan over. */
static bool add_plan(bench_gpu_case *gpu, wick_plan *plan, const char *name, bench_role role) {
    planned *made = &gpu->plans[gpu->plan_count++];
    *made = (planned){.gpu = gpu, .plan = plan};
    const block *workspace = allocate(gpu, info_of(plan).workspace);
    made->workspace = workspace ? workspace->memory : NULL;
    return workspace && bench_add_contender(gpu->test, name, role, 1, run_plan, made);
}

static bool add_cublas(bench_gpu_case *gpu, const wick_op *op, const wick_args *args) {
    wick_plan *plan;
    if (!succeeds(gpu, wick_plan_create(gpu->setup->cublas, op, args, &plan)))
        return false;
    if (strcmp(info_of(plan).variant, "cublas") == 0)
        return add_plan(gpu, plan, "cublas", BENCH_PEER);
    wick_plan_destroy(plan);
    return true;
}

static bool add_candidates(bench_gpu_case *gpu, const wick_op *op, const wick_args *args) {
    for (int number = 0;; number++) {
        char text[BENCH_NAME_BYTES];
        wick_plan *plan;
        snprintf(text, sizeof text, "%d", number);
        setenv("WICK_CUDA_SCHEDULE", text, 1);
        const wick_status status = wick_plan_create(gpu->setup->context, op, args, &plan);
        unsetenv("WICK_CUDA_SCHEDULE");
        if (status != WICK_OK)
            return (status == WICK_ERROR_ARGUMENT && number > 0) || succeeds(gpu, status);
        read_schedule(plan, text);
        if (!add_plan(gpu, plan, text, BENCH_CANDIDATE))
            return false;
    }
}

bool bench_add_gpu_plans(bench_gpu_case *gpu, const wick_op *op, const wick_args *args, int inputs,
                         bench_locate *locate) {
    const bench_setup *setup = gpu->setup;
    bench_case *test = gpu->test;
    wick_plan *plan;
    gpu->input_count = inputs;
    gpu->locate = locate;
    if (!succeeds(gpu, wick_plan_create(setup->context, op, args, &plan)))
        return false;
    const wick_plan_info info = info_of(plan);
    bench_note_plan(test, &info);
    read_schedule(plan, test->schedule);
    return add_plan(gpu, plan, "wick", BENCH_SUBJECT) &&
           (!setup->cublas || add_cublas(gpu, op, args)) &&
           (!setup->times_schedules || !test->schedule[0] || add_candidates(gpu, op, args));
}

void bench_load_cublas(bench_peer *peer, bench_setup *setup) {
    phrase call;
    wick_plan *plan = NULL;
    *peer = (bench_peer){.name = "cublas"};
    if (!read_phrase(&call, NULL, (phrase_text){"matmul f32:64x64 f32:64x64"})) {
        snprintf(peer->absence, sizeof peer->absence, "this build has no matmul of f32");
        return;
    }
    call.inputs[0].device = call.inputs[1].device = call.outputs[0].device = bench_gpu;
    if (wick_context_create(WICK_OPTIONS(wick_context_options, .matmul = WICK_PROVIDER_CUBLAS),
                            &setup->cublas) == WICK_OK &&
        wick_plan_create(setup->cublas, call.op, &call.args, &plan) == WICK_OK) {
        snprintf(peer->version, sizeof peer->version, "as WICK_MATMUL=cublas calls it");
        wick_plan_destroy(plan);
        return;
    }
    snprintf(peer->absence, sizeof peer->absence, "libcublasLt could not be loaded");
    wick_context_destroy(setup->cublas);
    setup->cublas = NULL;
}

/* The ceiling */

static const char *run_copy(void *state) {
    bench_gpu_case *gpu = state;
    const size_t half = gpu->copy.half_bytes;
    char *from = gpu->copy.memory + gpu->copy.turn++ % gpu->copy.places * 2 * half;
    return failure_of(
        wick_transfer(gpu->setup->context, bench_gpu, from + half, bench_gpu, from, half));
}

void bench_add_device_copy(bench_gpu_case *gpu, size_t places) {
    const size_t half = (size_t)gpu->test->bytes / 2 / COPY_ALIGNMENT * COPY_ALIGNMENT;
    const block *made = half > 0 ? allocate(gpu, 2 * half * places) : NULL;
    if (!made)
        return;
    gpu->copy.memory = made->memory;
    gpu->copy.half_bytes = half;
    gpu->copy.places = places;
    bench_add_contender(gpu->test, "device copy", BENCH_CEILING, 1, run_copy, gpu);
}
