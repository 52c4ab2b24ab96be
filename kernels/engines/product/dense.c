/* matmul and linear: their shapes, and the product that each is. */
#include "dense.h"

#include "product/gemm/gemm.h"
#include "product/quantized/path.h"

enum {
    WEIGHT = WICK_WEIGHT_OPERAND,
    BIAS = 2
};

static wick_shape_text shape_of(const wick_tensor *x) {
    return wick_format_shape(x->rank, x->shape);
}

/* In elements, as a product's are. */
static int64_t step_from_end(const wick_tensor *x, int back) {
    return wick_size_from_end(x, back) == 1 ? 0 : x->strides[x->rank - back];
}

/* The loop along an axis of the output, which may lack it, given its strides in the factors. */
static void set_loop(wick_loop *loop, const wick_tensor *out, int axis, int64_t x, int64_t w) {
    const bool repeats = axis < out->rank && out->shape[axis] > 1;
    *loop = (wick_loop){
        repeats ? out->shape[axis] : 1, {x, w, repeats ? out->strides[axis] : 0, 0}, 1, axis};
}

/* Describes the first two operands' product, given the axes of the second, from its end, that are
 * the columns and the depth. The output's axes are a batch, then the rows and the columns, either
 * of which it may lack. An axis along which w repeats is more rows.
 *
 * It goes field by field, as clearing or copying structs would show in the time of a tiny product.
 */
static wick_product *describe(wick_plan *plan, int w_columns, int w_depth) {
    const wick_tensor *x = &plan->operands[0], *w = &plan->operands[WEIGHT];
    const wick_tensor *out = &plan->operands[plan->op->input_count];
    const int columns = out->rank - (w->rank > 1), batch_rank = columns - (x->rank > 1);
    wick_product *product = (wick_product *)plan->state;
    for (int role = 0; role < WICK_ROLES; role++)
        product->origins[role] = 0;
    product->operands[WICK_X] = 0, product->operands[WICK_W] = WEIGHT;
    product->operands[WICK_OUT] = plan->op->input_count, product->operands[WICK_BIAS] = -1;
    set_loop(&product->columns, out, columns, 0, step_from_end(w, w_columns));
    product->channels = (wick_loop){.extent = wick_size_from_end(x, 1),
                                    .strides = {step_from_end(x, 1), step_from_end(w, w_depth)}};
    product->batch_count = product->window_count = 0;
    product->picked_rows = 0;
    for (int axis = 0; axis < columns; axis++) {
        const int back = 2 + batch_rank - axis;
        const int64_t x_stride = step_from_end(x, back);
        const int64_t w_stride = axis < batch_rank ? step_from_end(w, back) : 0;
        if (w_stride != 0)
            set_loop(&product->batch[product->batch_count++], out, axis, x_stride, w_stride);
        else if (out->shape[axis] > 1)
            set_loop(&product->windows[product->window_count++].rows, out, axis, x_stride, 0);
    }
    if (product->batch_count == 0)
        product->batch[product->batch_count++] = (wick_loop){.extent = 1};
    if (product->window_count == 0)
        product->windows[product->window_count++].rows = (wick_loop){.extent = 1};
    for (int i = 0; i < product->window_count; i++)
        wick_make_plain(&product->windows[i]);
    return product;
}

/* matmul */

static wick_status infer_matmul(const wick_request *request, const wick_plan *plan,
                                wick_tensor *out) {
    const wick_tensor *a = request->operands[0], *b = request->operands[1];
    if (a->rank == 0 || b->rank == 0)
        return wick_refuse_shapes(request, 0, 1, "but each needs at least one axis");
    if (wick_size_from_end(a, 1) != wick_size_from_end(b, b->rank > 1 ? 2 : 1))
        return wick_refuse_shapes(request, 0, 1, "but their inner sizes must be equal");
    WICK_TRY(wick_broadcast_operands(request, 0, 2, 2, out));
    out->rank = (int)wick_greater(out->rank - 2, 0);
    if (a->rank > 1)
        out->shape[out->rank++] = wick_size_from_end(a, 2);
    if (b->rank > 1)
        out->shape[out->rank++] = wick_size_from_end(b, 1);
    return wick_check_product(request, plan, out);
}

static wick_status plan_matmul(const wick_request *request, wick_plan *plan) {
    const bool is_matrix = plan->operands[1].rank > 1;
    describe(plan, 1, is_matrix ? 2 : 1);
    return wick_plan_product(request, plan, (wick_product_paths){0});
}

const wick_planner wick_matmul_planner = {.infer = infer_matmul, .plan = plan_matmul};

/* linear */

static wick_status check_weight(const char *who, const wick_tensor *weight) {
    if (weight->rank == 2)
        return WICK_OK;
    return wick_fail(WICK_ERROR_SHAPE, "%s: weight has shape %s, but must be [outputs, inputs]",
                     who, shape_of(weight).text);
}

wick_status wick_infer_linear(const wick_request *request, const wick_plan *plan,
                              wick_tensor *out) {
    const wick_tensor *x = request->operands[0], *weight = request->operands[WEIGHT];
    const wick_tensor *bias = request->operands[BIAS];
    if (wick_is_quantized(weight) && x->dtype != WICK_F32 && x->dtype != WICK_F16 &&
        x->dtype != WICK_BF16)
        return wick_fail(WICK_ERROR_DTYPE,
                         "%s: %s is %s, but beside a %s weight it must be f32, f16 or bf16",
                         plan->op->name, plan->op->operand_names[0], wick_dtype_name(x->dtype),
                         weight->format->name);
    WICK_TRY(check_weight(plan->op->name, weight));
    if (x->rank == 0 || wick_size_from_end(x, 1) != weight->shape[1])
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
    return wick_check_product(request, plan, out);
}

wick_status wick_describe_linear(const wick_request *request, wick_plan *plan) {
    wick_product *product = describe(plan, 2, 1);
    if (request->operands[BIAS]) {
        product->operands[WICK_BIAS] = BIAS;
        product->columns.strides[WICK_BIAS] = step_from_end(&plan->operands[BIAS], 1);
    }
    if (plan->operands[WEIGHT].format && plan->operands[WEIGHT].format->map)
        wick_plan_gathering(plan);
    return WICK_OK;
}

static wick_status plan_linear(const wick_request *request, wick_plan *plan) {
    WICK_TRY(wick_describe_linear(request, plan));
    return wick_plan_product(request, plan,
                             (wick_product_paths){.quantized = &wick_quantized_planner});
}

static const wick_packer *packer_for(const wick_request *request) {
    const bool is_quantized = wick_is_quantized(request->operands[WEIGHT]);
    return (is_quantized ? &wick_quantized_planner : &wick_gemm_planner)->packer;
}

static wick_status lay_out_weight(const wick_request *request, const wick_plan *plan,
                                  wick_packing *packing) {
    WICK_TRY(check_weight("pack", &packing->weight));
    WICK_TRY(wick_check_precision(request, plan));
    return packer_for(request)->lay_out(request, plan, packing);
}

static wick_status pack_weight(const wick_request *request, const wick_plan *plan,
                               const wick_packing *packing) {
    return packer_for(request)->pack(request, plan, packing);
}

WICK_API const wick_planner wick_linear_planner = {
    .infer = wick_infer_linear,
    .plan = plan_linear,
    .follows_maps = true,
    .packer = &(const wick_packer){WEIGHT, lay_out_weight, pack_weight, NULL}};
