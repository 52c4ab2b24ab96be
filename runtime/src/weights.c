/* Checking quantized and packed tensors, and finding their memory. */
#include "weights.h"

#include <string.h>

#include "plan.h"

wick_tensor wick_storage_of(const wick_tensor *x) {
    const wick_packing *packing = wick_packing_of(x);
    wick_tensor storage = packing ? wick_vector(x->data, WICK_U8, (int64_t)packing->bytes) : *x;
    storage.format = NULL;
    storage.device = x->device;
    if (!packing && wick_is_quantized(x)) {
        const int64_t blocks = wick_stored_length(x) / x->format->block;
        int64_t *length = &storage.shape[x->rank - 1];
        storage.dtype = WICK_U8;
        if (__builtin_mul_overflow(blocks, x->format->block_bytes, length))
            *length = INT64_MAX;
    }
    return storage;
}

wick_extent wick_extent_of(const wick_tensor *x) {
    wick_extent extent = {0};
    wick_tensor storage;
    if (x->format)
        storage = wick_storage_of(x);
    wick_find_extent(x->format ? &storage : x, &extent);
    if (extent.bytes > 0 && (wick_packing_of(x) || wick_is_quantized(x)))
        extent.alignment = wick_packing_of(x) ? WICK_LINE_BYTES : x->format->alignment;
    return extent;
}

static wick_status check_blocks(const char *who, const char *name, const wick_tensor *x) {
    const wick_format *format = x->format;
    if (x->dtype != WICK_F32)
        return wick_fail(WICK_ERROR_DTYPE, "%s: %s is %s, so its dtype must be f32, not %s", who,
                         name, format->name, wick_dtype_name(x->dtype));
    if (format->map)
        WICK_TRY(format->map->check(who, name, x));
    else if (x->rank == 0 || x->shape[x->rank - 1] % format->block != 0)
        return wick_fail(WICK_ERROR_SHAPE,
                         "%s: %s has shape %s, but a row of %s must be a multiple of %d elements",
                         who, name, wick_format_shape(x->rank, x->shape).text, format->name,
                         format->block);
    bool fits = x->strides[x->rank - 1] == 1;
    for (int axis = 0; axis < x->rank - 1; axis++)
        fits &= x->strides[axis] % format->alignment == 0;
    if (!fits)
        return wick_fail(WICK_ERROR_SHAPE,
                         "%s: %s has strides %s, but for %s the last must be 1, and the others "
                         "count bytes in multiples of %d",
                         who, name, wick_format_shape(x->rank, x->strides).text, format->name,
                         format->alignment);
    const wick_tensor storage = wick_storage_of(x);
    return wick_check_tensor(who, name, &storage);
}

static wick_status check_unchanged(const char *who, const char *name, const wick_tensor *x) {
    const wick_tensor *was = &((const wick_packing *)x->format)->weight;
    bool is_same = x->dtype == was->dtype && x->rank == was->rank &&
                   x->device.type == was->device.type && x->device.index == was->device.index;
    for (int axis = 0; is_same && axis < x->rank; axis++)
        is_same = x->shape[axis] == was->shape[axis] && x->strides[axis] == was->strides[axis];
    return is_same ? WICK_OK
                   : wick_fail(WICK_ERROR_ARGUMENT,
                               "%s: %s is packed, so its dtype, device, shape and strides must "
                               "stay as wick_pack gave them",
                               who, name);
}

wick_status wick_check_weight(const char *who, const char *name, const wick_tensor *x) {
    if (!x || !x->format)
        return wick_check_tensor(who, name, x);
    if (x->format->is_packed)
        return check_unchanged(who, name, x);
    wick_tensor elements = wick_view(NULL, x->dtype, x->rank, x->shape);
    WICK_TRY(wick_check_tensor(who, name, &elements));
    return check_blocks(who, name, x);
}

wick_status wick_check_packing(const wick_request *request, const wick_plan *plan, int operand) {
    const wick_packing *given = wick_packing_of(request->operands[operand]);
    const char *who = plan->op->name, *name = plan->op->operand_names[operand];
    if (!given)
        return WICK_OK;
    if (given->target != plan->context->target)
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "%s: %s was packed for the target %s, but the context uses %s; pack it "
                         "with that context",
                         who, name, wick_target_name(given->target),
                         wick_target_name(plan->context->target));
    wick_packing due = *given;
    due.bytes = 0;
    memset(due.layout, 0, sizeof due.layout);
    WICK_TRY(plan->planner->packer->lay_out(request, plan, &due));
    if (due.bytes != given->bytes || memcmp(due.layout, given->layout, sizeof due.layout) != 0)
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "%s: %s was packed for another geometry; give pack the parameters that "
                         "this call has",
                         who, name);
    return WICK_OK;
}
