/* The views of a composite op's tensors that epilogues, ops on rows and `linear` are given. */
#include <inttypes.h>
#include <string.h>

#include "parts.h"

static bool is_same(const wick_tensor *x, const wick_tensor *view) {
    bool fits = wick_have_one_shape(x, view);
    for (int axis = 0; fits && axis < x->rank; axis++)
        fits = x->shape[axis] <= 1 || x->strides[axis] == view->strides[axis];
    return fits;
}

wick_status wick_view_for_part(const wick_tensors *tensors, const wick_geometry *geometry,
                               int tensor, const wick_part_view *view, const char *name,
                               bool is_output, wick_tensor *x) {
    const wick_op *op = tensors->plan->op;
    const wick_slots *slots = wick_slots_of(tensors->plan, tensor);
    wick_group space;
    int8_t firsts[WICK_MAX_SLOTS];
    if (!x->dtype)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: %s is left out, but is read without padding",
                         op->name, name);
    WICK_TRY(wick_join_slots(op, "the loops of a part", &view->space, geometry, &space, firsts));
    wick_tensor seen = {.dtype = x->dtype, .device = x->device, .rank = space.rank};
    for (int axis = 0; axis < space.rank; axis++)
        seen.shape[axis] = is_output ? 1 : space.sizes[axis];
    for (int slot = 0; slot < slots->count; slot++) {
        const int place = (int)view->places[slot], start = (int)tensors->starts[tensor][slot];
        const int rank = start < 0 ? 0 : wick_slot_axes(geometry, slots->at[slot]).rank;
        const int end = place + 1 < view->space.count ? firsts[place + 1] : space.rank;
        for (int own = start, axis = end - rank; own < start + rank; own++, axis++) {
            const int64_t size = x->shape[own];
            const bool stretches =
                size == 1 && (is_output || view->stretches || slots->at[slot] < 0);
            if (size < space.sizes[axis] && !stretches)
                return wick_fail(WICK_ERROR_SHAPE,
                                 "%s: %s has shape %s, but its axis %d is read up to %" PRId64,
                                 op->name, name, wick_format_shape(x->rank, x->shape).text, own,
                                 space.sizes[axis]);
            seen.shape[axis] = is_output ? size : seen.shape[axis];
            seen.strides[axis] += size > 1 ? x->strides[own] : 0;
        }
    }
    if (!x->format)
        *x = seen;
    else if (!is_same(x, &seen))
        return wick_fail(WICK_ERROR_UNSUPPORTED,
                         "%s: %s is quantized or packed, so it must be read whole, as a weight of "
                         "[outputs, inputs]",
                         op->name, name);
    return WICK_OK;
}
