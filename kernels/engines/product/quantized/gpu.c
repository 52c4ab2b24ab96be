/* Quantized `linear` on CUDA: one kernel rounds x, and another multiplies. With an epilogue the
 * sums go to the workspace, and a third applies it. */
#include "gpu.h"

#include "engine.h"
#include "linear.h"
#include "product/cuda.h"
#include "quantized_problem.h"

enum {
    WARPS = WICK_QUANTIZED_THREADS / 32,
    UNIT_SUMS_BYTES = 8
};

typedef struct state {
    struct wick_quantized_problem problem;
    size_t codes_at, unit_sums_at, outliers_at, has_outliers_at, sums_at; /* in the workspace */
    wick_planned_epilogue epilogue;
} state;

static struct wick_float_run run_along(const wick_tensor *x) {
    const int64_t stride = x->rank > 0 && x->shape[x->rank - 1] > 1 ? x->strides[x->rank - 1] : 0;
    return (struct wick_float_run){stride * wick_dtype_bytes[x->dtype], x->dtype == WICK_F16,
                                   x->dtype == WICK_BF16};
}

/* What the product writes for an epilogue to read. */
static wick_tensor sums_like(const wick_tensor *out) {
    return wick_view(NULL, WICK_F32, out->rank, out->shape);
}

wick_status wick_plan_gpu_linear(const wick_request *request, wick_plan *plan) {
    const wick_tensor *x = &plan->operands[WICK_LINEAR_X];
    const wick_tensor *weight = &plan->operands[WICK_LINEAR_WEIGHT];
    state *s = (state *)plan->state;
    WICK_TRY(wick_cuda_plan_epilogue(request, plan, &s->epilogue));
    const wick_tensor *given = &plan->operands[WICK_LINEAR_OUT];
    const wick_tensor out = s->epilogue.op ? sums_like(given) : *given;
    struct wick_quantized_problem *p = &s->problem;
    *p = (struct wick_quantized_problem){
        .rows = {.count = wick_element_count(&out) / weight->shape[0], .rank = out.rank - 1},
        .columns = weight->shape[0],
        .blocks = weight->shape[1] / weight->format->block,
        .weight_pitch = weight->shape[0] > 1 ? weight->strides[0] : 0,
        .is_unrounded = wick_keeps_activations(plan),
        .x = run_along(x),
        .bias = run_along(&plan->operands[WICK_LINEAR_BIAS]),
        .out = run_along(&out)};
    for (int axis = 0; axis < out.rank - 1; axis++) {
        p->rows.shape[axis] = out.shape[axis];
        if (out.shape[axis] == 1)
            continue;
        p->rows.strides[WICK_ROW_FROM][axis] = x->strides[axis] * wick_dtype_bytes[x->dtype];
        p->rows.strides[WICK_ROW_TO][axis] = out.strides[axis] * wick_dtype_bytes[out.dtype];
    }
    const size_t elements = (size_t)wick_element_count(x);
    s->codes_at = wick_reserve(plan, elements, 1);
    s->unit_sums_at = wick_reserve(plan, elements / 32, UNIT_SUMS_BYTES);
    s->outliers_at = wick_reserve(plan, elements / 32, sizeof(uint32_t));
    s->has_outliers_at = wick_reserve(plan, (size_t)p->rows.count, 1);
    s->sums_at = wick_reserve(plan, s->epilogue.op ? (size_t)wick_element_count(&out) : 0, 4);
    plan->variant = p->rows.count == 1 ? "dots" : "tiles";
    return WICK_OK;
}

static wick_status launch(const wick_plan *plan, const wick_run *run, const char *variant,
                          ptrdiff_t blocks, ptrdiff_t warps, void **arguments) {
    return wick_cuda_launch(plan, run,
                            &(wick_launch){.code = plan->operands[WICK_LINEAR_WEIGHT].format->cuda,
                                           .variant = variant,
                                           .blocks = (uint64_t)blocks,
                                           .threads = (unsigned)warps * 32,
                                           .arguments = arguments});
}

static wick_loop loop_along(const wick_tensor *out, const wick_tensor *sums, int axis) {
    if (axis < 0)
        return (wick_loop){.extent = 1};
    return (wick_loop){.extent = out->shape[axis],
                       .strides = {[WICK_OUT] = out->shape[axis] > 1 ? out->strides[axis] : 0,
                                   [WICK_BIAS] = sums->strides[axis]},
                       .scale = 1,
                       .axis = axis};
}

/* The kernel of dense products applies it, to a product with no terms whose bias is the sums. */
static wick_status apply_epilogue(const wick_plan *plan, const wick_run *run, void *sums_data) {
    const wick_tensor *out = &plan->operands[WICK_LINEAR_OUT], sums = sums_like(out);
    const wick_loop rows = loop_along(out, &sums, out->rank - 2);
    wick_product product = {
        .operands = {WICK_LINEAR_BIAS, WICK_LINEAR_BIAS, WICK_LINEAR_OUT, WICK_LINEAR_BIAS},
        .batch_count = out->rank > 2 ? out->rank - 2 : 1,
        .window_count = 1,
        .columns = loop_along(out, &sums, out->rank - 1),
        .windows = {
            {rows, {.extent = 1}, .step = 1, .dilation = 1, .divisor = 1, .size = rows.extent}}};
    for (int axis = 0; axis < product.batch_count; axis++)
        product.batch[axis] = loop_along(out, &sums, out->rank > 2 ? axis : -1);
    wick_plan last_plan = *plan;
    wick_run last_run = *run;
    last_plan.operands[WICK_LINEAR_BIAS] = sums;
    last_run.data[WICK_LINEAR_BIAS] = sums_data;
    return wick_cuda_run_product(&last_plan, &last_run, &product,
                                 &((const state *)plan->state)->epilogue);
}

static void *in_workspace(const wick_run *run, size_t offset) {
    return run->workspace ? run->workspace + offset : NULL;
}

wick_status wick_run_gpu_linear(const wick_plan *plan, const wick_run *run) {
    const state *s = (const state *)plan->state;
    struct wick_quantized_problem p = s->problem;
    const bool is_single = p.rows.count == 1;
    void *sums = in_workspace(run, s->sums_at);
    void *operands[] = {
        in_workspace(run, s->codes_at),    in_workspace(run, s->unit_sums_at),
        in_workspace(run, s->outliers_at), in_workspace(run, s->has_outliers_at),
        run->data[WICK_LINEAR_X],          run->data[WICK_LINEAR_WEIGHT],
        run->data[WICK_LINEAR_BIAS],       s->epilogue.op ? sums : run->data[WICK_LINEAR_OUT]};
    void *arguments[] = {operands, &p};
    const ptrdiff_t tasks =
        wick_pieces(p.rows.count, WICK_TILES_ROWS) *
        wick_pieces(p.columns, is_single ? WICK_DOTS_COLUMNS : WICK_TILES_COLUMNS);
    WICK_TRY(launch(plan, run, "round", p.rows.count,
                    wick_lesser(p.blocks + !p.blocks, WICK_ROUNDING_THREADS / 32), arguments));
    WICK_TRY(launch(plan, run, is_single ? "dots" : "tiles", wick_pieces(tasks, WARPS), WARPS,
                    arguments));
    return s->epilogue.op ? apply_epilogue(plan, run, sums) : WICK_OK;
}
