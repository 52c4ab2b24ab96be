/* Packing a weight of [columns, depth] into panels. */
#include "gemm.h"

static wick_status lay_out(const wick_request *request, const wick_plan *plan,
                           wick_packing *packing) {
    const wick_tensor *weight = &packing->weight;
    const wick_microkernel *kernels = wick_microkernel_for(plan->context, weight->dtype);
    (void)request;
    packing->layout[0] = kernels->width;
    packing->bytes = wick_panels_bytes(kernels, weight->dtype, (ptrdiff_t)weight->shape[0],
                                       (ptrdiff_t)weight->shape[1]);
    return WICK_OK;
}

/* The stride of an axis of size 1 may be anything. */
static ptrdiff_t stride_of(const wick_tensor *x, int axis) {
    return x->shape[axis] > 1 ? (ptrdiff_t)x->strides[axis] * wick_dtype_bytes[x->dtype] : 0;
}

static wick_status pack(const wick_request *request, const wick_plan *plan,
                        const wick_packing *packing) {
    const wick_tensor *weight = &packing->weight;
    const wick_grid from = {weight->data, stride_of(weight, 0), stride_of(weight, 1)};
    (void)request;
    wick_pack_panels(plan->context->movers, wick_microkernel_for(plan->context, weight->dtype),
                     packing->memory, from, weight->dtype, (ptrdiff_t)weight->shape[0],
                     (ptrdiff_t)weight->shape[1]);
    return WICK_OK;
}

const wick_packer wick_gemm_packer = {WICK_WEIGHT_OPERAND, lay_out, pack};
