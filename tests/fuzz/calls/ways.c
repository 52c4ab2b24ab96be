/* Every way to make a call, through an allocator that counts and can fail. */
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"

enum {
    MOST_THREADS = 3,
    MOST_TARGETS = 32 /* a set of them has a bit for each */
};

static wick_context *contexts[MOST_TARGETS][MOST_THREADS + 1];

static struct { size_t live_bytes, calls, failing_call; /* 0 if none fails */ } heap;

static void *allocate(void *state, size_t bytes, size_t alignment) {
    (void)state;
    void *memory = NULL;
    if (++heap.calls == heap.failing_call || posix_memalign(&memory, alignment, bytes) != 0)
        return NULL;
    heap.live_bytes += bytes;
    return memset(memory, 0xff, bytes);
}

static void release(void *state, void *memory, size_t bytes) {
    (void)state;
    heap.live_bytes -= bytes;
    free(memory);
}

static bool runs_on_cpu(wick_target target) {
    return target != WICK_TARGET_CUDA && wick_target_available(target);
}

void open_contexts(void) {
    for (wick_target target = WICK_TARGET_PORTABLE; wick_target_name(target); target++)
        for (int threads = 1; runs_on_cpu(target) && threads <= MOST_THREADS; threads++)
            if (wick_context_create(WICK_OPTIONS(wick_context_options, target, threads,
                                                 .allocator = {allocate, release, NULL}),
                                    &contexts[target][threads]) != WICK_OK)
                fail("%s", wick_error_message());
}

void close_contexts(void) {
    for (wick_target target = WICK_TARGET_PORTABLE; wick_target_name(target); target++)
        for (int threads = 1; threads <= MOST_THREADS; threads++)
            wick_context_destroy(contexts[target][threads]);
    if (heap.live_bytes != 0)
        fail("%zu bytes are left after the contexts", heap.live_bytes);
}

way random_way(void) {
    way how = {WICK_TARGET_BEST, 1 + (int)below(MOST_THREADS), below(3) == 0, below(3) == 0};
    while (!contexts[how.target][1])
        how.target = (wick_target)below(MOST_TARGETS);
    return how;
}

static wick_status run_planned(wick_context *context, const phrase *call, const wick_args *args) {
    const void *inputs[WICK_MAX_OPERANDS] = {0};
    void *outputs[WICK_MAX_OPERANDS];
    for (int i = 0; i < call->input_count; i++)
        inputs[i] = (size_t)i < args->input_count ? args->inputs[i].data : call->inputs[i].data;
    for (size_t i = 0; i < args->output_count; i++)
        outputs[i] = args->outputs[i].data;
    wick_plan *plan;
    wick_plan_info info = {.size = sizeof info};
    char explanation[200];
    wick_status status = wick_plan_create(context, call->op, args, &plan);
    if (status != WICK_OK)
        return status;
    if (wick_plan_describe(plan, &info) != WICK_OK ||
        !wick_plan_explain(plan, explanation, sizeof explanation))
        fail("the plan cannot describe itself");
    void *workspace = malloc(info.workspace + !info.workspace);
    if (!workspace)
        fail("out of memory, for a workspace of %zu bytes", info.workspace);
    const size_t calls = heap.calls;
    status = wick_plan_run(plan, inputs, outputs, memset(workspace, 0xff, info.workspace));
    if (heap.calls != calls)
        fail("running a plan allocated");
    free(workspace);
    wick_plan_destroy(plan);
    return status;
}

bool is_affordable(const phrase *call) {
    wick_plan *plan;
    wick_plan_info info = {.size = sizeof info};
    if (wick_plan_create(contexts[WICK_TARGET_PORTABLE][1], call->op, &call->args, &plan) !=
        WICK_OK)
        return true;
    wick_plan_describe(plan, &info);
    wick_plan_destroy(plan);
    return info.workspace < 1 << 26 && info.operations < 1 << 30;
}

/* Most ops take no packed weight, and are then called with the plain one. */
static wick_status pack(wick_context *context, const phrase *call, wick_tensor *weight) {
    const size_t count = call->args.param_count - (call->epilogue.op != NULL);
    const wick_status status =
        wick_pack(context, call->op, &call->inputs[1], call->params, count, weight);
    return status == WICK_ERROR_MEMORY ? status : WICK_OK;
}

wick_status call_in_way(way how, const phrase *call) {
    wick_context *context = contexts[how.target][how.threads];
    wick_tensor inputs[WICK_MAX_OPERANDS];
    wick_args args = call->args;
    const size_t live_bytes = heap.live_bytes;
    wick_status status = WICK_OK;
    wick_set_error_message("");
    memcpy(inputs, call->inputs, sizeof inputs);
    if (how.packs && args.input_count > 1) {
        status = pack(context, call, &inputs[1]);
        args.inputs = inputs;
    }
    if (status == WICK_OK)
        status =
            how.plans ? run_planned(context, call, &args) : wick_call(context, call->op, &args);
    if (how.packs)
        wick_packed_release(&inputs[1]);
    if (status != WICK_OK && !*wick_error_message())
        fail("it was refused with no message");
    if (heap.live_bytes != live_bytes)
        fail("%zu bytes leaked", heap.live_bytes - live_bytes);
    return status;
}

wick_status call_starved(way how, const phrase *call, size_t *failures) {
    for (size_t failing = 1;; failing++, ++*failures) {
        heap.calls = 0;
        heap.failing_call = failing;
        const wick_status status = call_in_way(how, call);
        heap.failing_call = 0;
        if (heap.calls < failing)
            return status;
        if (status != WICK_ERROR_MEMORY)
            fail("allocation %zu failed, but the status was '%s'", failing,
                 wick_status_name(status));
    }
}
