/* The planner of `quantize`. */
#include "driver.h"

wick_status wick_quantize_refuse(wick_encode_fault fault, const char *element, float value,
                                 const wick_format *format) {
    if (fault == WICK_BAD_IMPORTANCE)
        return wick_fail(
            WICK_ERROR_DATA,
            "quantize: the importance of %s is %g, but must be finite and not negative", element,
            (double)value);
    if (fault == WICK_NOT_FINITE)
        return wick_fail(WICK_ERROR_DATA, "quantize: %s is %g, but must be finite as an f32",
                         element, (double)value);
    return wick_fail(WICK_ERROR_DATA, "quantize: %s is %g, which overflows a scale of %s", element,
                     (double)value, format->name);
}

static wick_status broadcast_importance(const wick_request *request, wick_tensor *view) {
    const wick_tensor *x = request->operands[X], *importance = request->operands[IMPORTANCE];
    *view = (wick_tensor){0};
    if (!importance)
        return WICK_OK;
    WICK_TRY(wick_check_broadcast("quantize", "importance", importance, "x's", x->rank, x->shape));
    return wick_broadcast(importance, x->rank, x->shape, view);
}

static wick_status infer(const wick_request *request, const wick_plan *plan, wick_tensor *outputs) {
    (void)plan;
    if (!wick_is_quantized(request->operands[OUT]))
        return wick_fail(WICK_ERROR_DTYPE, "quantize: out must be given, and be quantized, as it "
                                           "says which format to use");
    if (!request->operands[OUT]->format->encoding)
        return wick_fail(
            WICK_ERROR_UNSUPPORTED,
            "quantize: %s has no encoder, so Wick can use such weights but not make them",
            request->operands[OUT]->format->name);
    wick_tensor importance;
    *outputs = *request->operands[X];
    return broadcast_importance(request, &importance);
}

static wick_status plan_blocks(const wick_request *request, wick_plan *plan) {
    const wick_tensor *x = request->operands[X];
    const int block = request->operands[OUT]->format->block;
    schedule *s = (schedule *)plan->state;
    WICK_TRY(broadcast_importance(request, &s->importance));
    s->blocks = wick_element_count(x) / block;
    s->row_blocks = x->shape[x->rank - 1] / block;
    plan->operations =
        (double)wick_element_count(x); /* at the least: its search has no set length */
    plan->variant = x->strides[x->rank - 1] == 1 ? "contiguous" : "strided";
    if (x->strides[x->rank - 1] != 1)
        wick_mark_slow(plan, X, WICK_STRIDED);
    if (plan->device.type == WICK_CUDA)
        return wick_quantize_plan_cuda(plan, s);
    wick_quantize_plan_cpu(plan, s);
    return WICK_OK;
}

static wick_status run_blocks(const wick_plan *plan, const wick_run *run) {
    return plan->device.type == WICK_CUDA ? wick_quantize_run_cuda(plan, run)
                                          : wick_quantize_run_cpu(plan, run);
}

static void explain(const wick_plan *plan, wick_text *text) {
    wick_append(text, "  %td blocks are encoded, one in each %s\n", schedule_of(plan)->blocks,
                plan->device.type == WICK_CUDA ? "thread" : "lane of a vector");
}

const wick_planner wick_quantize_planner = {
    .infer = infer, .plan = plan_blocks, .run = run_blocks, .explain = explain};
