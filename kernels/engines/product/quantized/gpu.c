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
    wick_product product;
    struct wick_quantized_problem problem;
    size_t codes_at, unit_sums_at, outliers_at, has_outliers_at, sums_at; /* in the workspace */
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

wick_status wick_plan_gpu_linear(wick_plan *plan) {
    const wick_tensor *x = &plan->operands[WICK_LINEAR_X];
    const wick_tensor *weight = &plan->operands[WICK_LINEAR_WEIGHT];
    state *s = (state *)plan->state;
    WICK_TRY(wick_cuda_check_product(plan));
    const wick_tensor *given = &plan->operands[WICK_LINEAR_OUT];
    const wick_tensor out = s->product.epilogue.op ? sums_like(given) : *given;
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
    s->sums_at =
        wick_reserve(plan, s->product.epilogue.op ? (size_t)wick_element_count(&out) : 0, 4);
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

/* The kernel of dense products applies it, to a product with no terms whose bias is the sums. */
static wick_status apply_epilogue(const wick_plan *plan, const wick_run *run, void *sums) {
    wick_product product = *wick_product_of(plan);
    product.channels.extent = 0;
    product.operands[WICK_BIAS] = WICK_LINEAR_BIAS;
    product.dtypes[WICK_X] = product.dtypes[WICK_W] = product.dtypes[WICK_BIAS] = WICK_F32;
    product.columns.strides[WICK_BIAS] = 1;
    int64_t pitch = product.columns.extent;
    for (int i = product.window_count; i-- > 0; pitch *= product.windows[i].rows.extent)
        product.windows[i].rows.strides[WICK_BIAS] = pitch;
    wick_run last_run = *run;
    last_run.data[WICK_LINEAR_BIAS] = sums;
    return wick_cuda_run_product(plan, &last_run, &product);
}

static void *in_workspace(const wick_run *run, size_t offset) {
    return run->workspace ? run->workspace + offset : NULL;
}

wick_status wick_run_gpu_linear(const wick_plan *plan, const wick_run *run) {
    const state *s = (const state *)plan->state;
    struct wick_quantized_problem p = s->problem;
    const bool is_single = p.rows.count == 1;
    void *sums = in_workspace(run, s->sums_at);
    void *operands[] = {in_workspace(run, s->codes_at),
                        in_workspace(run, s->unit_sums_at),
                        in_workspace(run, s->outliers_at),
                        in_workspace(run, s->has_outliers_at),
                        run->data[WICK_LINEAR_X],
                        run->data[WICK_LINEAR_WEIGHT],
                        run->data[WICK_LINEAR_BIAS],
                        s->product.epilogue.op ? sums : run->data[WICK_LINEAR_OUT]};
    void *arguments[] = {operands, &p};
    const ptrdiff_t tasks =
        wick_pieces(p.rows.count, WICK_TILES_ROWS) *
        wick_pieces(p.columns, is_single ? WICK_DOTS_COLUMNS : WICK_TILES_COLUMNS);
    WICK_TRY(launch(plan, run, "round", p.rows.count,
                    wick_lesser(p.blocks + !p.blocks, WICK_ROUNDING_THREADS / 32), arguments));
    WICK_TRY(launch(plan, run, is_single ? "dots" : "tiles", wick_pieces(tasks, WARPS), WARPS,
                    arguments));
    return s->product.epilogue.op ? apply_epilogue(plan, run, sums) : WICK_OK;
}
