/* Completing a product, and choosing the path that computes it. */
#include "problem.h"

#include "cublas.h"
#include "cuda.h"
#include "openblas.h"

/* Whether it is more than a batch of matrix products, or has too little of one to fill vectors. */
static bool suits_conv(const wick_product *product) {
    bool suits = product->columns.extent == 1 && product->channels.extent == 1;
    for (int i = 0; i < product->window_count; i++) {
        const wick_window *window = &product->windows[i];
        suits |= window->taps.extent > 1 || window->step > 1 || wick_is_padded(window);
    }
    return suits;
}

static const wick_planner *choose_path(const wick_plan *plan, wick_product_paths paths) {
    const wick_product *product = wick_product_of(plan);
    if (paths.pairwise)
        return plan->device.type == WICK_CUDA ? &wick_cuda_product_planner : &wick_gemm_planner;
    if (plan->device.type == WICK_CUDA) /* either BLAS is only for matmul and linear */
        return paths.conv || product->picked_rows || plan->context->matmul == WICK_PROVIDER_WICK
                   ? &wick_cuda_product_planner
                   : &wick_cublas_planner;
    if (product->is_quantized)
        return paths.quantized;
    if (paths.conv)
        return product->is_packed || suits_conv(product) ? paths.conv : &wick_gemm_planner;
    return plan->context->matmul == WICK_PROVIDER_OPENBLAS ? &wick_openblas_planner
                                                           : &wick_gemm_planner;
}

/* What `pack` was given, on any device. */
static wick_dtype packed_precision(const wick_tensor *w) {
    const bool is_packed = w && w->format && w->format->is_packed;
    return is_packed ? ((const wick_packing *)w->format)->precision : WICK_NO_DTYPE;
}

/* Beside a quantized weight, every precision means the same. */
wick_status wick_check_precision(const wick_request *request, const wick_plan *plan) {
    const wick_dtype *dtypes = plan->signature->dtypes, asked = wick_precision_of(plan);
    if (asked == WICK_NO_DTYPE)
        return WICK_OK;
    const wick_tensor *w = request->operands[WICK_WEIGHT_OPERAND];
    const wick_dtype packed = wick_is_quantized(w) ? WICK_NO_DTYPE : packed_precision(w);
    if (dtypes[0] < WICK_F16 && dtypes[WICK_WEIGHT_OPERAND] < WICK_F16)
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "%s: precision is %s, but integer factors are never rounded; leave it out",
                         plan->op->name, wick_dtype_name(asked));
    if (packed != WICK_NO_DTYPE && packed != asked)
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "%s: precision is %s, but %s was packed with the precision %s, which "
                         "holds for its calls",
                         plan->op->name, wick_dtype_name(asked),
                         plan->op->operand_names[WICK_WEIGHT_OPERAND], wick_dtype_name(packed));
    return WICK_OK;
}

wick_status wick_check_product(const wick_request *request, const wick_plan *plan,
                               const wick_tensor *result) {
    WICK_TRY(wick_check_precision(request, plan));
    return wick_check_epilogue(request, plan, result);
}

void wick_describe_w(const wick_plan *plan, const wick_tensor *w, wick_product *product) {
    product->dtypes[WICK_W] = w->dtype;
    product->is_quantized = wick_is_quantized(w);
    product->is_packed = wick_packing_of(w) != NULL;
    product->is_gathered = product->is_quantized && w->format->map;
    product->precision = packed_precision(w);
    /* Once f32 elements are in panels, it is too late for a call to round them. */
    const bool is_settled = product->is_packed && !product->is_quantized && w->dtype == WICK_F32;
    if (product->precision == WICK_NO_DTYPE && !is_settled)
        product->precision = wick_precision_of(plan);
    if (product->is_quantized && w->format->has_float_levels &&
        (!w->format->dots || w->device.type == WICK_CUDA)) /* no kernel takes a rounded x */
        product->precision = WICK_F32;
}

wick_status wick_plan_product(const wick_request *request, wick_plan *plan,
                              wick_product_paths paths) {
    wick_product *product = (wick_product *)plan->state;
    for (int role = 0; role < WICK_ROLES; role++) {
        const int operand = product->operands[role];
        product->dtypes[role] = operand < 0 ? WICK_NO_DTYPE : plan->operands[operand].dtype;
    }
    wick_describe_w(plan, &plan->operands[product->operands[WICK_W]], product);
    WICK_TRY(wick_plan_epilogue(request, plan, &product->epilogue));
    product->step.leaves = paths.pairwise;
    plan->operations = wick_product_operations(product);
    plan->planner = choose_path(plan, paths);
    return plan->planner->plan(request, plan);
}

void wick_explain_rounding(const wick_plan *plan, wick_text *text) {
    if (wick_product_of(plan)->precision != WICK_NO_DTYPE)
        wick_append(text, "  x is not rounded, and the weight is decoded to f32\n");
    else
        wick_append(text, "  x is rounded to 8 bits, in blocks of %d, apart from any outliers\n",
                    wick_block_format(plan)->block);
}
