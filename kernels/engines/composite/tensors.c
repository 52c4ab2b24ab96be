/* The shapes and strides of a composite op's temporaries. */
#include <string.h>

#include "parts.h"

static const wick_slots *slots_of(const wick_plan *plan, int tensor) {
    if (tensor >= WICK_MAX_OPERANDS)
        return &wick_composite_of(plan)->composition->temporaries[tensor - WICK_MAX_OPERANDS].slots;
    return &wick_indexed_base(plan)->rule->operands[wick_lesser(tensor, plan->op->input_count)].slots;
}

/* How far apart the elements are along the axis that stands for another, `back` from the end of its
 * slot; or 0. */
static ptrdiff_t spacing_of(const wick_tensors *tensors, int tensor, int slot, int back) {
    if (slot < 0 || tensors->starts[tensor][slot] < 0)
        return 0;
    const wick_geometry *geometry = &wick_composite_of(tensors->plan)->geometry;
    const int rank = wick_slot_axes(geometry, slots_of(tensors->plan, tensor)->at[slot]).rank;
    const int axis = tensors->starts[tensor][slot] + rank - 1 - back;
    const wick_tensor *x = &tensors->views[tensor];
    return back < rank && x->shape[axis] > 1 ? wick_magnitude(x->strides[axis]) : 0;
}

/* Axes that have a spacing change places until the widest comes first. The others stay. */
static void order_axes(wick_tensor *x, const ptrdiff_t *spacings) {
    int order[WICK_MAX_RANK], spaced[WICK_MAX_RANK], count = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        order[axis] = axis;
        if (spacings[axis] == 0)
            continue;
        int at = count;
        spaced[count++] = axis;
        for (; at > 0 && spacings[order[spaced[at - 1]]] < spacings[axis]; at--)
            order[spaced[at]] = order[spaced[at - 1]];
        order[spaced[at]] = axis;
    }
    uint64_t stride = 1; /* which may wrap if there are no elements */
    for (int i = x->rank; i-- > 0; stride *= (uint64_t)x->shape[order[i]])
        x->strides[order[i]] = (int64_t)stride;
}

static wick_status lay_out(wick_tensors *tensors, int tensor) {
    const wick_plan *plan = tensors->plan;
    const wick_composite *state = wick_composite_of(plan);
    const wick_temporary *own = &state->composition->temporaries[tensor - WICK_MAX_OPERANDS];
    ptrdiff_t spacings[WICK_MAX_RANK];
    wick_group shape;
    int8_t *starts = tensors->starts[tensor];
    WICK_TRY(wick_join_slots(plan->op, "what it keeps between its parts", &own->slots,
                             &state->geometry, &shape, starts));
    if (own->chunked >= 0)
        shape.sizes[starts[own->chunked]] = state->chunk;
    for (int slot = 0; slot < own->slots.count; slot++) {
        const int end = slot + 1 < own->slots.count ? starts[slot + 1] : shape.rank;
        for (int axis = (int)starts[slot]; axis < end; axis++)
            spacings[axis] = spacing_of(tensors, own->like, own->like_slots[slot], end - 1 - axis);
    }
    wick_tensor *x = &tensors->views[tensor];
    *x = wick_view(NULL, own->dtype, shape.rank, shape.sizes);
    x->device = plan->device;
    order_axes(x, spacings);
    return WICK_OK;
}

wick_status wick_lay_out_tensors(const wick_plan *plan, wick_tensors *tensors) {
    const wick_composite *state = wick_composite_of(plan);
    tensors->plan = plan;
    if (state->sharers > 1) {
        memcpy(&tensors->alone, plan->context, offsetof(wick_context, pool));
        tensors->alone.threads = tensors->alone.most_at_once = 1;
    }
    for (int i = 0; i < wick_operand_count(plan->op); i++) {
        tensors->views[i] = plan->operands[i];
        memcpy(tensors->starts[i], state->geometry.starts[wick_lesser(i, plan->op->input_count)],
               WICK_MAX_SLOTS);
    }
    for (int i = 0; i < state->composition->temporary_count; i++)
        WICK_TRY(lay_out(tensors, WICK_MAX_OPERANDS + i));
    return WICK_OK;
}
