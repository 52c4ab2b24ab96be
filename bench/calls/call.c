/* Turns a phrase into a case, with a plan of Wick's as its subject. */
#include "calls/call.h"

#include <stdio.h>
#include <stdlib.h>

#include "machine.h"

bool bench_call_succeeds(bench_call *call, wick_status status) {
    return status == WICK_OK || bench_fail(call->test, "%s", wick_error_message());
}

static const char *run_plan(void *state) {
    bench_call *call = state;
    void *pointers[BENCH_COUNT(call->buffers)] = {0};
    bench_next_pointers(call, pointers);
    const wick_status status = wick_plan_run(call->plan, (const void *const *)pointers,
                                             pointers + call->input_count, call->workspace);
    return status == WICK_OK ? NULL : wick_error_message();
}

/* Reads a spec, and makes its operands and its plan. */
static bool set_up(bench_call *call, const bench_call_spec *spec, wick_plan_info *plan) {
    phrase *words = &call->phrase;
    if (!bench_read_call(call, spec))
        return bench_fail(call->test, "%s", words->problem);
    if (!bench_make_buffers(call))
        return false;
    for (int i = 0; i < call->input_count; i++)
        words->inputs[i] = call->buffers[i].packed ? *call->buffers[i].packed : words->inputs[i];
    if (!bench_call_succeeds(
            call, wick_plan_create(call->setup->context, words->op, &words->args, &call->plan)) ||
        !bench_call_succeeds(call, wick_plan_describe(call->plan, plan)))
        return false;
    call->workspace = bench_allocate(plan->workspace);
    return call->workspace || bench_fail(call->test, "out of memory");
}

static bench_call *new_call(const bench_setup *setup, bench_case *test) {
    bench_call *call = calloc(1, sizeof *call);
    if (!call) {
        bench_fail(test, "out of memory");
        return NULL;
    }
    call->setup = setup;
    call->test = test;
    return call;
}

/* An example doesn't say which axis its indices are on. So they get the range of the longest one
 * that the op accepts. */
static void fit_indices(bench_call *call) {
    for (int64_t limit = INT64_MAX; (limit = size_below(&call->phrase, limit));) {
        for (int i = 0; i < call->input_count; i++)
            if (call->spec->index_inputs >> i & 1 && call->buffers[i].view.dtype)
                bench_fill_indices(call, i, limit);
        if (!run_plan(call))
            return;
    }
}

/* The ceiling that is another call of Wick's, on operands of its own. */
static void add_like(bench_call *call) {
    bench_case *test = call->test;
    wick_plan_info plan = {.size = sizeof plan};
    call->like = new_call(call->setup, test);
    if (!call->like || !set_up(call->like, &call->like_spec, &plan))
        return;
    const char *failure = run_plan(call->like);
    if (failure)
        bench_fail(test, "%s", failure);
    snprintf(test->like, sizeof test->like, "%.*s", BENCH_NAME_BYTES - 1, call->like->words.text);
    bench_add_contender(test, test->like, BENCH_CEILING, plan.threads, run_plan, call->like);
}

/* Elements are those of the first input or the first output, whichever has more. */
static void count_work(const bench_call *call) {
    bench_case *test = call->test;
    const double results = (double)wick_element_count(&call->buffers[call->input_count].view);
    test->elements = fmax(results, (double)wick_element_count(&call->buffers->view));
    test->operations = 2 * call->terms * results;
    for (const bench_buffer *buffer = call->buffers; buffer < call->buffers + call->count; buffer++)
        test->bytes += (double)buffer->extent.bytes;
    if (call->bytes > 0) {
        test->bytes = call->bytes;
        test->elements = results;
    }
}

static void release(void *state) {
    bench_call *call = state;
    if (call->like)
        release(call->like);
    wick_plan_destroy(call->plan);
    free(call->workspace);
    bench_release_buffers(call);
    free(call);
}

void bench_prepare_call(const bench_setup *setup, const void *spec, bench_case *test) {
    const bench_factors needs = ((const bench_call_spec *)spec)->needs;
    if (setup->wick.target != WICK_TARGET_CUDA && !bench_find_multiply_add(setup->simd, needs)) {
        snprintf(test->absence, sizeof test->absence, "this CPU or build has no %s multiply-add",
                 bench_factor_names[needs]);
        return;
    }
    wick_plan_info plan = {.size = sizeof plan};
    bench_call *call = new_call(setup, test);
    if (!call)
        return;
    test->hooks = (bench_hooks){bench_reset_call, bench_check_call, release, .state = call};
    if (!set_up(call, spec, &plan))
        return;
    if (call->spec->index_inputs)
        fit_indices(call);
    bench_note_plan(test, &plan);
    bench_add_contender(test, "wick", BENCH_SUBJECT, plan.threads, run_plan, call);
    count_work(call);
    if (setup->wick.target == WICK_TARGET_CUDA) {
        bench_move_call_to_gpu(call);
        return;
    }
    bench_add_call_guests(call);
    (call->like_spec.words.text[0] ? add_like : bench_add_call_ceiling)(call);
}
