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
        const bench_guest_phrase told = {call->spec->words.text, views, call->input_count,
                                         call->count, (int)copy};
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

static void add_guests(bench_call *call) {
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

/* The ceiling of arithmetic is f32's, in which halves are computed too. */
static bool computes_in_f32(const bench_call *call) {
    for (const bench_buffer *x = call->buffers; x < call->buffers + call->input_count; x++)
        if (x->view.format || x->view.dtype == WICK_F64)
            return false;
    return is_float(call->buffers->view.dtype);
}

bool bench_is_bound_by_memory(const bench_case *test) {
    return test->operations <= OPERATIONS_PER_BYTE * test->bytes;
}

void bench_add_call_rivals(bench_call *call) {
    const bench_case *test = call->test;
    const bool reads_all = call->copies == 1 && !call->is_in_place && call->bytes == 0;
    add_guests(call);
    if (bench_is_bound_by_memory(test)) {
        if (reads_all && test->bytes >= LEAST_STREAMED_BYTES)
            add_movers(call);
    } else if (computes_in_f32(call)) {
        call->multiplier = (bench_multiplier){call->setup, test->operations};
        bench_add_multiplier(call->test, &call->multiplier);
    }
}
