/* The planner that takes over `linear` when its weight is quantized. */
#include "linear.h"

#include "weights.h"

_Static_assert(sizeof(wick_quantized_linear) <= WICK_STATE_BYTES, "it must fit a plan's state");

extern const wick_planner wick_linear_planner;

static wick_status infer(const wick_request *request, const wick_plan *plan, wick_tensor *out) {
    const wick_dtype dtype = request->operands[WICK_LINEAR_X]->dtype;
    if (dtype != WICK_F32 && dtype != WICK_F16 && dtype != WICK_BF16)
        return wick_fail(
            WICK_ERROR_DTYPE, "linear: x is %s, but beside a %s weight it must be f32, f16 or bf16",
            wick_dtype_name(dtype), request->operands[WICK_LINEAR_WEIGHT]->format->name);
    return wick_linear_planner.infer(request, plan, out);
}

static wick_status plan(const wick_request *request, wick_plan *plan) {
    const wick_tensor *weight = &plan->operands[WICK_LINEAR_WEIGHT];
    wick_quantized_linear *s = (wick_quantized_linear *)plan->state;
    s->columns = (ptrdiff_t)weight->shape[0];
    s->rows = (ptrdiff_t)wick_element_count(&plan->operands[WICK_LINEAR_OUT]) / s->columns;
    s->blocks = (ptrdiff_t)weight->shape[1] / weight->format->block;
    WICK_TRY(wick_plan_epilogue(request, plan, &s->sink.epilogue));
    wick_quantized_schedule(plan);
    return WICK_OK;
}

static wick_status run(const wick_plan *plan, const wick_run *run) {
    wick_quantized_multiply(plan, run);
    return WICK_OK;
}

static void explain(const wick_plan *plan, wick_text *text) {
    const wick_quantized_linear *s = (const wick_quantized_linear *)plan->state;
    const wick_tensor *weight = &plan->operands[WICK_LINEAR_WEIGHT];
    const int block = weight->format->block;
    wick_append(text, "  %td rows of x are rounded to 8 bits, in blocks of %d\n", s->rows, block);
    wick_append(text, "  panels of %d weight rows are read %s\n", WICK_PANEL_ROWS,
                wick_packing_of(weight) ? "packed" : "from the format's own blocks");
    if (s->stage_blocks > 0)
        wick_append(text, "  each is unpacked %td elements at a time, for bands of %td rows\n",
                    s->stage_blocks * block, s->band_rows);
}

static wick_status lay_out(const wick_request *request, const wick_plan *plan,
                           wick_packing *packing) {
    const wick_tensor *weight = request->operands[WICK_LINEAR_WEIGHT];
    (void)plan;
    if (weight->rank != 2)
        return wick_fail(WICK_ERROR_SHAPE,
                         "pack: weight has shape %s, but must be [outputs, inputs]",
                         wick_format_shape(weight->rank, weight->shape).text);
    packing->bytes = wick_quantized_packed_bytes(weight);
    return WICK_OK;
}

static wick_status pack(const wick_request *request, const wick_plan *plan,
                        const wick_packing *packing) {
    wick_quantized_pack(plan->context, request->operands[WICK_LINEAR_WEIGHT], packing->memory);
    return WICK_OK;
}

const wick_planner wick_quantized_linear_planner = {
    .infer = infer,
    .plan = plan,
    .run = run,
    .explain = explain,
    .packer = &(const wick_packer){WICK_LINEAR_WEIGHT, lay_out, pack}};
