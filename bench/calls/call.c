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

static bool add_subject(bench_call *call) {
    phrase *words = &call->phrase;
    wick_plan_info plan = {.size = sizeof plan};
    for (int i = 0; i < call->input_count; i++)
        words->inputs[i] = call->buffers[i].packed ? *call->buffers[i].packed : words->inputs[i];
    if (!bench_call_succeeds(
            call, wick_plan_create(call->setup->context, words->op, &words->args, &call->plan)) ||
        !bench_call_succeeds(call, wick_plan_describe(call->plan, &plan)))
        return false;
    call->workspace = bench_allocate(plan.workspace);
    if (!call->workspace)
        return bench_fail(call->test, "out of memory");
    snprintf(call->test->variant, sizeof call->test->variant, "%s %s",
             wick_target_name(plan.target), plan.variant);
    bench_add_contender(call->test, "wick", BENCH_SUBJECT, plan.threads, run_plan, call);
    return true;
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
    bench_call *call = calloc(1, sizeof *call);
    if (!call) {
        bench_fail(test, "out of memory");
        return;
    }
    call->setup = setup;
    call->test = test;
    test->hooks = (bench_hooks){bench_reset_call, bench_check_call, release, .state = call};
    if (!bench_read_call(call, spec)) {
        bench_fail(test, "%s", call->phrase.problem);
        return;
    }
    if (!bench_make_buffers(call) || !add_subject(call))
        return;
    count_work(call);
    (setup->wick.target == WICK_TARGET_CUDA ? bench_move_call_to_gpu : bench_add_call_rivals)(call);
}
