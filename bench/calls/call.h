/* The case of any op, given as a phrase, while it is being run. */
#ifndef BENCH_CALLS_CALL_H
#define BENCH_CALLS_CALL_H

#include "calls/cases.h"
#include "ceilings.h"
#include "common/phrase.h"
#include "common/view.h"
#include "elements.h"

/* A cold operand has several copies, and each run takes the next. */
enum {
    BENCH_MAX_COPIES = 256
};

typedef struct bench_buffer {
    wick_tensor view; /* of the first copy */
    extent extent;
    char *memory;
    size_t pitch; /* from one copy to the next; 0 if there is one */
    char *saved;  /* what Wick gave; for an input that is also the output, what it starts as */
    wick_tensor *packed; /* one for each copy, or null */
    char *on_gpu;        /* what contenders get for the view's data, if the case is there */
} bench_buffer;

typedef struct bench_call bench_call;

/* One way in which a guest does the work, with an offer for each copy. */
typedef struct bench_guest_run {
    bench_call *call;
    bench_guest_offer offers[BENCH_MAX_COPIES];
} bench_guest_run;

struct bench_call {
    const bench_setup *setup;
    const bench_call_spec *spec;
    bench_case *test;

    phrase_text words; /* the spec's, without those of --like */
    phrase phrase;
    double terms;     /* products summed for each output element, or 0 */
    double bytes;     /* that a run moves, if it doesn't touch the whole of each operand; or 0 */
    double tolerance; /* negative for the dtype's own */
    bool is_in_place; /* the first input is the first output */

    int input_count, count;
    bench_buffer buffers[2 * WICK_MAX_OPERANDS]; /* inputs, then outputs */
    size_t copies, turn;

    wick_plan *plan;
    void *workspace;
    bench_guest_run guest_runs[BENCH_MAX_GUESTS * BENCH_MAX_OFFERS];
    bench_mover movers[2];
    bench_multiplier multiplier;
    bench_call_spec like_spec; /* the words after --like, if any */
    bench_call *like;
};

/* Reads a spec's words into `call`, and infers its outputs. If it fails, the phrase says why. */
bool bench_read_call(bench_call *call, const bench_call_spec *spec);

/* The dtype that the phrase gives as `precision`, or WICK_NO_DTYPE. */
wick_dtype bench_precision_of(const bench_call *call);

bench_prepare bench_prepare_call;

/* Allocates, fills, quantizes and packs the operands, or fails the case. */
bool bench_make_buffers(bench_call *call);
void bench_release_buffers(bench_call *call);

/* Fills an input that is not cold with indices from 0 to below a limit. */
void bench_fill_indices(const bench_call *call, int index, int64_t limit);

/* Packs each copy of an input, on the device that it is on now, or fails the case. */
bool bench_pack(bench_call *call, int index);

/* An operand as a peer sees it in one copy: never packed. */
wick_tensor bench_view_of(const bench_call *call, int index, size_t copy);

/* The data that Wick is given for each operand, in a call's next copy. */
void bench_next_pointers(void *state, void **pointers);

/* The copy for the next run. All contenders share the turn, so none finds another's in the cache.
 */
static inline size_t bench_next_copy(bench_call *call) {
    return call->turn = call->turn + 1 < call->copies ? call->turn + 1 : 0;
}

bool bench_call_succeeds(bench_call *call, wick_status status);

void bench_add_call_guests(bench_call *call);

/* Adds the ceiling of memory or of arithmetic, if the case has one. */
void bench_add_call_ceiling(bench_call *call);

bool bench_is_bound_by_memory(const bench_case *test);

/* Instead of those, with --target cuda: replaces the subject with the same call on the GPU. */
void bench_move_call_to_gpu(bench_call *call);

/* Compares the outputs with those that were saved. */
bench_accuracy bench_compare_call(bench_call *call, const char *name);

void bench_reset_call(void *state);
bench_accuracy bench_check_call(void *state, const bench_contender *contender);

#endif
