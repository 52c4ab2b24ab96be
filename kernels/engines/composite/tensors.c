/* The shapes and strides of a composite op's temporaries. */
#include <string.h>

#include "parts.h"

enum {
    LEAST_LANES = 8
};

const wick_slots *wick_slots_of(const wick_plan *plan, int tensor) {
    const wick_composition *composition = wick_composite_of(plan)->composition;
    if (tensor >= WICK_MAX_OPERANDS)
        return &composition->temporaries[tensor - WICK_MAX_OPERANDS].slots;
    return tensor < plan->op->input_count ? &wick_indexed_base(plan)->rule->operands[tensor].slots
                                          : &composition->outputs[tensor - plan->op->input_count];
}

/* How far apart the elements are along the axis that stands for another, `back` from the end of its
 * slot; or 0. */
static ptrdiff_t spacing_of(const wick_tensors *tensors, int tensor, int slot, int back) {
    if (slot < 0 || tensors->starts[tensor][slot] < 0)
        return 0;
    const wick_geometry *geometry = &tensors->geometry;
    const int rank = wick_slot_axes(geometry, wick_slots_of(tensors->plan, tensor)->at[slot]).rank;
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

/* Puts the first axes innermost, unless one of them is so already, or they would not fill a vector.
 */
static bool turn(wick_tensor *x, int count) {
    int64_t lanes = 1, rest = 1;
    for (int axis = 0; axis < count; axis++) {
        if (x->strides[axis] == 1 && x->shape[axis] > 1)
            return false;
        lanes *= x->shape[axis];
    }
    if (lanes < LEAST_LANES || wick_element_count(x) == 0)
        return false;
    for (int i = 1; i <= x->rank; i++) {
        const int axis = (count - i + x->rank) % x->rank;
        x->strides[axis] = rest;
        rest *= x->shape[axis];
    }
    return true;
}

wick_status wick_lay_out_temporary(wick_tensors *tensors, int tensor) {
    const wick_plan *plan = tensors->plan;
    const wick_composite *state = wick_composite_of(plan);
    const wick_temporary *own = &state->composition->temporaries[tensor - WICK_MAX_OPERANDS];
    ptrdiff_t spacings[WICK_MAX_RANK] = {0};
    wick_group shape;
    int8_t *starts = tensors->starts[tensor];
    WICK_TRY(wick_join_slots(plan->op, "what it keeps between its parts", &own->slots,
                             &tensors->geometry, &shape, starts));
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
    tensors->is_turned[tensor] =
        own->has_lanes && plan->device.type == WICK_CPU && turn(x, starts[1]);
    return WICK_OK;
}

/* An output or a gradient gets every axis of its slots. A backward op's output lacks those that its
 * input does, and a gradient is broadcast. */
static wick_status spell_out(wick_tensors *tensors, int operand) {
    const wick_plan *plan = tensors->plan;
    const wick_geometry *geometry = &wick_composite_of(plan)->geometry;
    const wick_slots *slots = wick_slots_of(plan, operand);
    const wick_tensor *given = &plan->operands[operand];
    const int output = operand - plan->op->input_count;
    const int8_t *like = output >= 0 && plan->op->forward
                             ? geometry->starts[wick_gradients_of(plan->op)->operands[output]]
                             : NULL;
    wick_tensor *x = &tensors->views[operand];
    wick_group shape;
    WICK_TRY(
        wick_join_slots(plan->op, "the result", slots, geometry, &shape, tensors->starts[operand]));
    x->rank = shape.rank;
    for (int axis = shape.rank, own = given->rank; axis-- > 0;) {
        bool is_lacked = own == 0;
        for (int slot = 0; like && slot < slots->count; slot++)
            is_lacked |= like[slot] == WICK_LACKED && tensors->starts[operand][slot] == axis;
        own -= !is_lacked;
        x->shape[axis] = shape.sizes[axis];
        x->strides[axis] = is_lacked || given->shape[own] == 1 ? 0 : given->strides[own];
    }
    return WICK_OK;
}

void wick_go_home(wick_tensors *tensors, int tensor) {
    const int home = (int)wick_composite_of(tensors->plan)->homes[tensor];
    tensors->views[tensor] = tensors->views[home];
    tensors->places[tensor] = (wick_place){home, 0, 0};
    if (home < tensors->plan->op->input_count)
        memcpy(tensors->starts[tensor], tensors->starts[home], WICK_MAX_SLOTS);
}

wick_status wick_lay_out_tensors(const wick_plan *plan, wick_tensors *tensors) {
    const wick_composite *state = wick_composite_of(plan);
    const int end = WICK_MAX_OPERANDS + state->composition->temporary_count;
    tensors->plan = plan;
    wick_leave_tiles(tensors);
    if (state->sharers > 1) {
        memcpy(&tensors->alone, plan->context, offsetof(wick_context, pool));
        tensors->alone.threads = tensors->alone.most_at_once = 1;
    }
    for (int i = 0; i < wick_operand_count(plan->op); i++) {
        tensors->views[i] = plan->operands[i];
        tensors->places[i] = (wick_place){i, 0, 0};
        const wick_format *format = plan->operands[i].format;
        if (format && format->is_packed && !wick_packing_of(&plan->operands[i])) /* only copied */
            tensors->views[i].format = ((const wick_packing *)format)->weight.format;
        if (i < wick_gradients_of(plan->op)->results || i >= plan->op->input_count)
            WICK_TRY(spell_out(tensors, i));
        else
            memcpy(tensors->starts[i], state->geometry.starts[i], WICK_MAX_SLOTS);
    }
    for (int tensor = WICK_MAX_OPERANDS; tensor < end; tensor++)
        if (!wick_temporary_of(plan, tensor)->is_tiled)
            WICK_TRY(wick_lay_out_temporary(tensors, tensor));
    for (int tensor = WICK_MAX_OPERANDS; tensor < end; tensor++)
        if (!wick_temporary_of(plan, tensor)->is_tiled)
            wick_go_home(tensors, tensor);
    return WICK_OK;
}
