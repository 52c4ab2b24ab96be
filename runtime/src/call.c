/* One-shot calls. */
#include "plan.h"
#include "trace/events.h"

enum {
    STACK_WORKSPACE = 32 * 1024
};

__attribute__((noinline)) static wick_status execute_on_stack(const wick_plan *plan,
                                                              wick_run *run) {
    _Alignas(WICK_LINE_BYTES) char workspace[STACK_WORKSPACE];
    run->workspace = workspace;
    const wick_status status = wick_plan_execute(plan, run);
    run->workspace = NULL;
    return status;
}

wick_status wick_plan_execute_once(const wick_plan *plan, wick_run *run) {
    run->workspace = NULL;
    if (plan->workspace == 0 || plan->device.type == WICK_CUDA)
        return wick_plan_execute(plan, run);
    if (plan->workspace <= STACK_WORKSPACE)
        return execute_on_stack(plan, run);
    const wick_allocator *allocator = &plan->context->allocator;
    void *memory;
    WICK_TRY(wick_host_allocate(allocator, plan->op->name, plan->workspace, &memory));
    run->workspace = memory;
    const wick_status status = wick_plan_execute(plan, run);
    allocator->release(allocator->state, memory, plan->workspace);
    return status;
}

static inline wick_status run_request(const wick_request *request, const wick_plan *plan) {
    wick_run run;
    for (int i = 0; i < wick_operand_count(request->op); i++)
        run.data[i] = request->operands[i] ? request->operands[i]->data : NULL;
    run.extras = NULL;
    run.only_loads = false;
    return wick_plan_execute_once(plan, &run);
}

/* Out of line, so that the short path doesn't pay for a plan's stack. */
__attribute__((noinline)) static wick_status plan_and_run(wick_context *context,
                                                          const wick_request *request) {
    wick_plan plan;
    WICK_TRY(wick_plan_request(context, request, &plan));
    return run_request(request, &plan);
}

static inline bool takes_shortcut(const wick_context *context, const wick_request *request) {
    const wick_planner *planner = wick_planner_of(&request->op->planner);
    return planner && planner->shortcut && !request->op->special_planner.name &&
           planner->shortcut(context, request);
}

static inline wick_status call_untraced(wick_context *context, const wick_request *request) {
    WICK_TRY(wick_resolve_context(&context));
    return takes_shortcut(context, request) ? WICK_OK : plan_and_run(context, request);
}

/* What is timed is what an untraced call does. So one that takes a shortcut is planned only
 * afterwards, for its facts. */
__attribute__((noinline)) static wick_status call_traced(wick_context *context,
                                                         const wick_request *request) {
    wick_event event;
    wick_plan plan;
    if (!wick_event_begin(&event))
        return call_untraced(context, request);
    wick_status status = wick_resolve_context(&context);
    const bool is_done = status == WICK_OK && takes_shortcut(context, request);
    if (is_done)
        wick_event_finish(&event);
    status = status == WICK_OK ? wick_plan_request(context, request, &plan) : status;
    const bool is_planned = status == WICK_OK;
    if (is_planned && !is_done) {
        wick_plan_load(&plan); /* compiling is not the GPU's time; if it fails, so will the run */
        wick_event_launch(&event, &plan);
        status = run_request(request, &plan);
    }
    if (!is_done)
        wick_event_finish(&event);
    if (status == WICK_OK)
        wick_record_call(&event, request, &plan);
    else
        wick_record_failure(&event, request->op, false, is_planned ? &plan : NULL, status);
    return is_done ? WICK_OK : status;
}

static wick_status call(wick_context *context, const wick_request *request) {
    return wick_may_be_traced() ? call_traced(context, request) : call_untraced(context, request);
}

/* As WICK_TRY, for what is checked before a call is traced. */
#define TRY_ARGUMENTS(op, expression)                                                              \
    do {                                                                                           \
        const wick_status tried = (expression);                                                    \
        if (__builtin_expect(tried != WICK_OK, 0))                                                 \
            return wick_record_refusal((op), tried);                                               \
    } while (0)

wick_status wick_call(wick_context *context, const wick_op *op, const wick_args *args) {
    wick_request request;
    TRY_ARGUMENTS(op, wick_request_from_args(&request, op, args, true));
    return call(context, &request);
}

wick_status wick_call_typed(wick_context *context, const wick_op *op,
                            const wick_tensor *const *operands, const wick_value *required,
                            const void *options) {
    WICK_NEED_CURRENT(op);
    WICK_NEED(operands);
    wick_request request;
    request.op = op;
    request.operands = operands;
    request.extras = NULL;
    request.extra_count = 0;
    if (op->param_count > 0 || op->keyword_count > 0)
        TRY_ARGUMENTS(op, wick_request_options(&request, required, options));
    return call(context, &request);
}

wick_status wick_call_typed_list(wick_context *context, const wick_op *op,
                                 const wick_tensor *const *operands, size_t count,
                                 const wick_value *required, const void *options) {
    WICK_NEED_CURRENT(op);
    WICK_NEED(operands);
    if (!op->takes_more)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: it takes no list of inputs", op->name);
    const int last = op->input_count - 1;
    if (count == 0 || !operands[last])
        return wick_record_refusal(op, wick_fail(WICK_ERROR_ARGUMENT, "%s: %s is empty or null",
                                                 op->name, op->operand_names[last]));
    wick_request request = {op, operands, operands[last] + 1, .extra_count = count - 1};
    TRY_ARGUMENTS(op, wick_request_options(&request, required, options));
    return call(context, &request);
}
