/* matmul and linear: their shapes, and how each is a batch of products for the tile engine. */
#include "cuda.h"
#include "engine.h"
#include "openblas.h"

enum {
    WEIGHT = 1,
    BIAS = 2
};

_Static_assert(sizeof(wick_gemm) <= WICK_STATE_BYTES, "a gemm must fit a plan's state");

static wick_shape_text shape_of(const wick_tensor *x) {
    return wick_format_shape(x->rank, x->shape);
}

/* An axis counted from the last, which is 1. One that x lacks has size 1. */
static int64_t size_from_end(const wick_tensor *x, int back) {
    return back <= x->rank ? x->shape[x->rank - back] : 1;
}

static ptrdiff_t stride_from_end(const wick_tensor *x, int back) {
    if (size_from_end(x, back) == 1)
        return 0;
    return (ptrdiff_t)x->strides[x->rank - back] * wick_dtype_bytes[x->dtype];
}

static void add_axis(wick_output_axes *axes, const wick_tensor *out, int axis) {
    axes->at[axes->count++] = (struct wick_output_axis){(ptrdiff_t)out->shape[axis], 1, axis};
}

/* A factor whose lines and depth are the given axes from the end, and whose batch is the rest. */
static void describe(const wick_plan *plan, int operand, int lines, int depth, int batch_rank,
                     wick_factor *factor) {
    const wick_tensor *x = &plan->operands[operand];
    factor->operand = operand;
    factor->dtype = x->dtype;
    factor->in_panels = wick_packing_of(x) != NULL;
    factor->origin = 0;
    factor->pitch = stride_from_end(x, lines);
    factor->step = stride_from_end(x, depth);
    for (int axis = 0; axis < batch_rank; axis++)
        factor->batch[axis] = stride_from_end(x, 2 + batch_rank - axis);
}

/* The output's axes are a batch, then the rows and the columns, either of which it may lack. */
static void describe_output(const wick_plan *plan, bool has_rows, bool has_columns,
                            wick_output_spec *spec) {
    const wick_tensor *out = &plan->operands[plan->op->input_count];
    spec->batch.count = spec->rows.count = spec->columns.count = spec->bias = 0;
    spec->bias_axis = out->rank - 1;
    for (int axis = 0, batch_rank = out->rank - has_rows - has_columns; axis < out->rank; axis++) {
        spec->start[axis] = 0;
        add_axis(axis < batch_rank                ? &spec->batch
                 : axis == batch_rank && has_rows ? &spec->rows
                                                  : &spec->columns,
                 out, axis);
    }
}

static wick_status plan_dense(const wick_request *request, wick_plan *plan, wick_gemm_spec *spec) {
    if (plan->device.type == WICK_CUDA)
        return wick_cuda_plan_matrices(request, plan, spec);
    wick_gemm *gemm = (wick_gemm *)plan->state;
    WICK_TRY(wick_begin_gemm(request, plan, spec, gemm));
    if (plan->context->matmul == WICK_PROVIDER_OPENBLAS && wick_suits_openblas(gemm))
        return wick_plan_openblas(plan);
    wick_schedule_gemm(plan, spec, gemm);
    return WICK_OK;
}

static wick_status run_dense(const wick_plan *plan, const wick_run *run) {
    wick_gemm_run((const wick_gemm *)plan->state, plan, run);
    return WICK_OK;
}

static void explain_dense(const wick_plan *plan, wick_text *text) {
    wick_gemm_explain((const wick_gemm *)plan->state, text);
}

/* matmul */

static wick_status refuse_matmul(const wick_tensor *a, const wick_tensor *b, const char *why) {
    return wick_fail(WICK_ERROR_SHAPE, "matmul: a has shape %s and b has shape %s, but %s",
                     shape_of(a).text, shape_of(b).text, why);
}

static wick_status infer_matmul(const wick_request *request, const wick_plan *plan,
                                wick_tensor *out) {
    const wick_tensor *a = request->operands[0], *b = request->operands[1];
    if (a->rank == 0 || b->rank == 0)
        return refuse_matmul(a, b, "each needs at least one axis");
    if (size_from_end(a, 1) != size_from_end(b, b->rank > 1 ? 2 : 1))
        return refuse_matmul(a, b, "their inner sizes must be equal");
    out->rank = 0;
    for (int back = a->rank > b->rank ? a->rank : b->rank; back > 2; back--) {
        const int64_t left = size_from_end(a, back), right = size_from_end(b, back);
        if (left != right && left != 1 && right != 1)
            return refuse_matmul(a, b, "their batch axes must broadcast together");
        out->shape[out->rank++] = left == 1 ? right : left;
    }
    if (a->rank > 1)
        out->shape[out->rank++] = size_from_end(a, 2);
    if (b->rank > 1)
        out->shape[out->rank++] = size_from_end(b, 1);
    return wick_check_epilogue(request, plan, out);
}

static wick_status plan_matmul(const wick_request *request, wick_plan *plan) {
    const wick_tensor *a = &plan->operands[0], *b = &plan->operands[1];
    wick_gemm_spec spec;
    describe_output(plan, a->rank > 1, b->rank > 1, &spec.out);
    describe(plan, 0, 2, 1, spec.out.batch.count, &spec.a);
    describe(plan, 1, b->rank > 1 ? 1 : 2, b->rank > 1 ? 2 : 1, spec.out.batch.count, &spec.b);
    spec.depth = (ptrdiff_t)size_from_end(a, 1);
    return plan_dense(request, plan, &spec);
}

const wick_planner wick_matmul_planner = {infer_matmul, plan_matmul, run_dense, explain_dense,
                                          NULL};

/* linear */

static wick_status check_weight(const char *who, const wick_tensor *weight) {
    if (weight->rank == 2)
        return WICK_OK;
    return wick_fail(WICK_ERROR_SHAPE, "%s: weight has shape %s, but must be [outputs, inputs]",
                     who, shape_of(weight).text);
}

static wick_status infer_linear(const wick_request *request, const wick_plan *plan,
                                wick_tensor *out) {
    const wick_tensor *x = request->operands[0], *weight = request->operands[WEIGHT];
    const wick_tensor *bias = request->operands[BIAS];
    WICK_TRY(check_weight("linear", weight));
    if (x->rank == 0 || size_from_end(x, 1) != weight->shape[1])
        return wick_fail(WICK_ERROR_SHAPE,
                         "linear: x has shape %s and weight has shape %s, but their last sizes "
                         "must be equal",
                         shape_of(x).text, shape_of(weight).text);
    if (bias && (bias->rank != 1 || bias->shape[0] != weight->shape[0]))
        return wick_fail(WICK_ERROR_SHAPE,
                         "linear: bias has shape %s, but needs one element for each row of weight, "
                         "which has shape %s",
                         shape_of(bias).text, shape_of(weight).text);
    out->rank = x->rank;
    for (int axis = 0; axis < x->rank; axis++)
        out->shape[axis] = axis < x->rank - 1 ? x->shape[axis] : weight->shape[0];
    return wick_check_epilogue(request, plan, out);
}

static wick_status plan_linear(const wick_request *request, wick_plan *plan) {
    const wick_tensor *x = &plan->operands[0];
    wick_gemm_spec spec;
    describe_output(plan, x->rank > 1, true, &spec.out);
    spec.out.bias = request->operands[BIAS] ? BIAS : 0;
    describe(plan, 0, 2, 1, spec.out.batch.count, &spec.a);
    describe(plan, WEIGHT, 2, 1, spec.out.batch.count, &spec.b);
    spec.depth = (ptrdiff_t)size_from_end(x, 1);
    return plan_dense(request, plan, &spec);
}

static wick_status lay_out_weight(const wick_request *request, const wick_plan *plan,
                                  wick_packing *packing) {
    const wick_tensor *weight = request->operands[WEIGHT];
    const wick_microkernel *kernels = wick_microkernel_for(plan->context, weight->dtype);
    WICK_TRY(check_weight("pack", weight));
    packing->layout[0] = kernels->width;
    packing->bytes = wick_panels_bytes(kernels, weight->dtype, (ptrdiff_t)weight->shape[0],
                                       (ptrdiff_t)weight->shape[1]);
    return WICK_OK;
}

static wick_status pack_weight(const wick_request *request, const wick_plan *plan,
                               const wick_packing *packing) {
    const wick_tensor *weight = request->operands[WEIGHT];
    const wick_grid from = {weight->data, stride_from_end(weight, 2), stride_from_end(weight, 1)};
    wick_pack_panels(plan->context->movers, wick_microkernel_for(plan->context, weight->dtype),
                     packing->memory, from, weight->dtype, (ptrdiff_t)weight->shape[0],
                     (ptrdiff_t)weight->shape[1]);
    return WICK_OK;
}

const wick_planner wick_linear_planner = {
    infer_linear, plan_linear, run_dense, explain_dense,
    &(const wick_packer){WEIGHT, lay_out_weight, pack_weight}};
