/* Packing a weight of [columns, depth] into panels. */
#include "gemm.h"

static wick_status lay_out(const wick_request *request, const wick_plan *plan,
                           wick_packing *packing) {
    const wick_tensor *weight = &packing->weight;
    const wick_microkernel *kernels = wick_microkernel_for(plan->context, weight->dtype);
    (void)request;
    packing->layout[0] = kernels->width;
    if (__builtin_mul_overflow(wick_round_up(weight->shape[0], kernels->width) *
                                   wick_dtype_bytes[weight->dtype],
                               weight->shape[1], &packing->bytes))
        packing->bytes = PTRDIFF_MAX;
    return WICK_OK;
}

/* The stride of an axis of size 1 may be anything. */
static ptrdiff_t stride_of(const wick_tensor *x, int axis) {
    return x->shape[axis] > 1 ? (ptrdiff_t)x->strides[axis] * wick_dtype_bytes[x->dtype] : 0;
}

static wick_status pack(const wick_request *request, const wick_plan *plan,
                        const wick_packing *packing) {
    const wick_tensor *weight = &packing->weight;
    const wick_microkernel *kernels = wick_microkernel_for(plan->context, weight->dtype);
    const wick_grid from = {weight->data, stride_of(weight, 1), stride_of(weight, 0)};
    const wick_b_panels to = {packing->memory,
                              weight->shape[1] * wick_panel_pitch(kernels, weight->dtype),
                              weight->dtype};
    (void)request;
    wick_pack_panels(plan->context->movers, kernels, to, from, weight->dtype, weight->shape[1],
                     weight->shape[0]);
    return WICK_OK;
}

const wick_packer wick_gemm_packer = {WICK_WEIGHT_OPERAND, lay_out, pack};
