/* Packing a weight of [columns, depth] into panels. */
#include "gemm.h"

const wick_microkernel *wick_packed_for(const wick_context *context, wick_dtype dtype,
                                        wick_dtype precision) {
    return wick_choose_microkernel(context, (wick_factors){dtype, dtype, .precision = precision});
}

wick_b_panels wick_packed_panels(const wick_microkernel *kernels, wick_dtype dtype,
                                 ptrdiff_t depth) {
    wick_b_panels panels = {.dtype = wick_packed_dtype(kernels, dtype)};
    if (__builtin_mul_overflow(wick_steps(kernels, depth) + (kernels->careful != NULL),
                               wick_panel_pitch(kernels, panels.dtype), &panels.stride))
        panels.stride = PTRDIFF_MAX;
    return panels;
}

static wick_status lay_out(const wick_request *request, const wick_plan *plan,
                           wick_packing *packing) {
    const wick_tensor *weight = &packing->weight;
    const wick_microkernel *kernels =
        wick_packed_for(plan->context, weight->dtype, packing->precision);
    const wick_b_panels panels = wick_packed_panels(kernels, weight->dtype, weight->shape[1]);
    (void)request;
    if (__builtin_mul_overflow(wick_pieces(weight->shape[0], kernels->nr), panels.stride,
                               &packing->bytes))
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
    const wick_microkernel *kernels =
        wick_packed_for(plan->context, weight->dtype, packing->precision);
    const wick_grid from = {weight->data, stride_of(weight, 1), stride_of(weight, 0)};
    const ptrdiff_t depth = weight->shape[1], steps = wick_steps(kernels, depth);
    wick_b_panels to = wick_packed_panels(kernels, weight->dtype, depth);
    (void)request;
    to.data = packing->memory;
    for (ptrdiff_t j = 0; j < weight->shape[0]; j += kernels->nr, to.data += to.stride) {
        const ptrdiff_t columns = wick_lesser(weight->shape[0] - j, kernels->nr);
        wick_pack_panels(plan->context->movers, kernels, to, wick_grid_at(from, 0, j),
                         weight->dtype, depth, columns);
        if (kernels->careful)
            *(int *)(void *)(to.data + steps * wick_panel_pitch(kernels, to.dtype)) =
                wick_least_exponent_in(kernels, to, steps, columns);
    }
    return WICK_OK;
}

const wick_packer wick_gemm_packer = {WICK_WEIGHT_OPERAND, lay_out, pack, NULL};
