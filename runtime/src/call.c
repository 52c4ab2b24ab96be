/* One-shot calls. */
#include "plan.h"

/* Out of line, so that the short path doesn't pay for a plan's stack. */
__attribute__((noinline)) static wick_status plan_and_run(wick_context *context,
                                                          const wick_request *request) {
    wick_plan plan;
    void *data[WICK_MAX_OPERANDS];
    WICK_TRY(wick_plan_request(context, request, &plan));
    for (int i = 0; i < plan.layout.count; i++)
        data[i] = request->operands[i]->data;
    return wick_plan_execute(&plan, data);
}

static wick_status call(wick_context *context, const wick_request *request) {
    WICK_TRY(wick_resolve_context(&context));
    return wick_map_call_direct(context, request) ? WICK_OK : plan_and_run(context, request);
}

wick_status wick_call(wick_context *context, const wick_op *op, const wick_args *args) {
    wick_request request;
    WICK_TRY(wick_request_from_args(&request, op, args, true));
    return call(context, &request);
}

wick_status wick_call_typed(wick_context *context, const wick_op *op,
                            const wick_tensor *const *operands, const wick_value *required,
                            const void *options) {
    WICK_NEED(op);
    WICK_NEED(operands);
    wick_request request;
    request.op = op;
    request.operands = operands;
    if (op->param_count > 0)
        WICK_TRY(wick_request_options(&request, required, options));
    return call(context, &request);
}
