/* What Wick is timed against in a call's case: the guests, and a ceiling. */
#include "calls/call.h"

enum {
    LEAST_STREAMED_BYTES = 32 << 20, /* below this, a case is not bound by memory */
    STREAM_SHARE = 8,                /* an operand this much below the largest is not a stream */
    OPERATIONS_PER_BYTE = 8          /* above this, a case is bound by arithmetic */
};

static const char *run_work(void *state) {
    bench_guest_run *run = state;
    return bench_run_guest(&run->offers[bench_next_copy(run->call)].work);
}

static const char *run_overhead(void *state) {
    const bench_guest_run *run = state;
    return bench_run_guest(&run->offers->overhead);
}

static const char *collect(void *state) {
    const bench_guest_run *run = state;
    return bench_run_guest(&run->offers[run->call->turn].collect);
}

/* Fills in a run for each of the guest's offers, and counts them; or returns -1. */
static int ask_guest(bench_call *call, const bench_guest *guest, bench_guest_run *runs) {
    int count = 0;
    for (size_t copy = 0; copy < call->copies && (copy == 0 || count > 0); copy++) {
        wick_tensor views[BENCH_COUNT(call->buffers)];
        bench_guest_offer offers[BENCH_MAX_OFFERS];
        for (int i = 0; i < call->count; i++)
            views[i] = bench_view_of(call, i, copy);
        const bench_guest_phrase told = {call->words.text, views, call->input_count, call->count,
                                         (int)copy};
        const int offered = guest->offer_for_phrase(&told, offers);
        count = copy == 0 || offered == count ? offered : -1;
        for (int i = 0; i < count; i++)
            runs[i].offers[copy] = offers[i];
    }
    return count;
}

static void add_guest(bench_call *call, bench_guest_run *run) {
    const bench_guest_offer *offer = run->offers;
    run->call = call;
    bench_contender *added =
        bench_add_contender(call->test, offer->name, BENCH_PEER, offer->threads, run_work, run);
    if (added) {
        added->overhead = offer->overhead.function ? run_overhead : NULL;
        added->collect = offer->collect.function ? collect : NULL;
    }
}

void bench_add_call_guests(bench_call *call) {
    bench_guest_run *run = call->guest_runs;
    for (int p = 0; p < call->setup->peer_count; p++) {
        const bench_guest *guest = call->setup->peers[p].guest;
        const int count = guest ? ask_guest(call, guest, run) : 0;
        if (count < 0)
            bench_fail(call->test, "%s could not set the case up", guest->name);
        for (int i = 0; i < count; i++)
            add_guest(call, run++);
    }
}

/* The large buffers, read and written from start to end. */
static void add_movers(bench_call *call) {
    size_t largest = 0;
    for (int i = 0; i < call->count; i++)
        largest = call->buffers[i].extent.bytes > largest ? call->buffers[i].extent.bytes : largest;
    bench_mover model = {.setup = call->setup,
                         .steps = largest / STREAM_SHARE / BENCH_BLOCK_BYTES,
                         .threaded = true};
    bench_traffic *traffic = &model.traffic;
    for (int i = 0; model.steps > 0 && i < call->count && i < WICK_MAX_OPERANDS; i++) {
        const size_t blocks = call->buffers[i].extent.bytes / BENCH_BLOCK_BYTES / model.steps;
        if (blocks == 0)
            continue;
        traffic->streams[traffic->read_count + traffic->write_count] =
            (struct bench_stream){call->buffers[i].memory, blocks};
        ++*(i < call->input_count ? &traffic->read_count : &traffic->write_count);
    }
    bench_add_movers(call->test, &model, call->movers);
}

/* The instruction that bounds a product of the first two inputs, or null. Floats that have none of
 * their own are computed in f32. */
static const bench_multiply_add *multiply_add_for(const bench_call *call) {
    const bench_simd *simd = call->setup->simd;
    const wick_tensor *a = &call->buffers[0].view, *b = &call->buffers[call->input_count > 1].view;
    const wick_dtype precision = bench_precision_of(call);
    if (b->format ? precision != WICK_F32 : a->dtype == WICK_U8 || a->dtype == WICK_I8)
        return bench_find_multiply_add(simd, BENCH_BYTES);
    if (!is_float(a->dtype) || a->dtype == WICK_F64)
        return NULL;
    const bool is_bf16 = precision == WICK_BF16 || (a->dtype == WICK_BF16 && b->dtype == WICK_BF16);
    const bench_multiply_add *own = is_bf16 ? bench_find_multiply_add(simd, BENCH_BF16) : NULL;
    return own ? own : bench_find_multiply_add(simd, BENCH_F32);
}

bool bench_is_bound_by_memory(const bench_case *test) {
    return test->operations <= OPERATIONS_PER_BYTE * test->bytes;
}

void bench_add_call_ceiling(bench_call *call) {
    const bench_case *test = call->test;
    const bool reads_all = call->copies == 1 && !call->is_in_place && call->bytes == 0;
    if (bench_is_bound_by_memory(test)) {
        if (reads_all && test->bytes >= LEAST_STREAMED_BYTES)
            add_movers(call);
    } else {
        call->multiplier =
            (bench_multiplier){call->setup, multiply_add_for(call), test->operations};
        bench_add_multiplier(call->test, &call->multiplier);
    }
}
