/* Completing a product, and choosing the path that computes it. */
#include "problem.h"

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
    if (product->is_quantized)
        return paths.quantized;
    if (plan->device.type == WICK_CUDA)
        return &wick_cuda_product_planner;
    if (paths.conv && (product->is_packed || suits_conv(product)))
        return paths.conv;
    return plan->context->matmul == WICK_PROVIDER_OPENBLAS ? &wick_openblas_planner
                                                           : &wick_gemm_planner;
}

/* What `pack` was given holds for the weight's calls. If it kept f32 elements, it is too late to
 * round those. */
static wick_dtype precision_for(const wick_plan *plan, const wick_tensor *w) {
    if (!w->format || !w->format->is_packed)
        return wick_precision_of(plan);
    const wick_dtype packed = ((const wick_packing *)w->format)->precision;
    return packed || (w->dtype == WICK_F32 && !wick_is_quantized(w)) ? packed
                                                                     : wick_precision_of(plan);
}

void wick_describe_w(const wick_plan *plan, const wick_tensor *w, wick_product *product) {
    product->dtypes[WICK_W] = w->dtype;
    product->is_quantized = wick_is_quantized(w);
    product->is_packed = wick_packing_of(w) != NULL;
    product->precision = precision_for(plan, w);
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
    plan->operations = wick_product_operations(product);
    plan->planner = choose_path(plan, paths);
    return plan->planner->plan(request, plan);
}
