/* Planning one part of a composite op, as a call of its own op on views of the tensors. */
#include <string.h>

#include "parts.h"

typedef struct call {
    wick_part_request asked;
    wick_geometry geometry;
    wick_tensor views[WICK_MAX_INDEXED];
    wick_place places[WICK_MAX_INDEXED];
} call;

bool wick_is_fused(const wick_composite *state, int part) {
    return part < state->composition->part_count && state->composition->parts[part].is_fused &&
           !(state->unfused >> part & 1);
}

static void drop_axis(wick_tensor *x, int axis) {
    for (x->rank--; axis < x->rank; axis++)
        x->shape[axis] = x->shape[axis + 1], x->strides[axis] = x->strides[axis + 1];
}

static void take_operand(const wick_tensors *tensors, const wick_part *part, int operand,
                         int64_t columns, call *c) {
    const int tensor = (int)part->tensors[operand], slot = (int)part->chunked_slots[operand];
    const wick_temporary *own =
        tensor < WICK_MAX_OPERANDS
            ? NULL
            : &wick_composite_of(tensors->plan)->composition->temporaries[tensor - WICK_MAX_OPERANDS];
    const int8_t *starts = tensors->starts[tensor];
    wick_tensor *x = &c->views[operand];
    wick_place *place = &c->places[operand];
    *x = tensors->views[tensor];
    *place = (wick_place){tensor, 0, 0};
    memcpy(c->geometry.starts[operand], starts, WICK_MAX_SLOTS);
    if (slot >= 0 && starts[slot] >= 0) {
        if (!own || own->chunked < 0)
            place->step = wick_stride_from_end(x, x->rank - starts[slot]);
        x->shape[starts[slot]] = wick_lesser(x->shape[starts[slot]], columns);
    }
    if (own && operand == part->op->input_count && part->slab >= 0) {
        place->offset = part->slab * wick_stride_from_end(x, x->rank - starts[own->slab]);
        drop_axis(x, starts[own->slab]);
    }
    c->asked.request.storage[operand] = x->dtype ? x : NULL;
}

static void begin_call(const wick_tensors *tensors, const wick_part *part, int64_t columns,
                       call *c) {
    const wick_composite *state = wick_composite_of(tensors->plan);
    wick_request *request = &c->asked.request;
    c->geometry = state->geometry;
    if (part->is_chunked)
        c->geometry.values[state->composition->chunk] = columns;
    c->asked.geometry = &c->geometry;
    request->op = part->op;
    request->operands = request->storage;
    request->extras = NULL;
    request->extra_count = 0;
    for (int i = 0; i < part->op->param_count; i++)
        request->values[i] = state->values[i];
    for (int i = 0; i < wick_operand_count(part->op); i++)
        take_operand(tensors, part, i, columns, c);
}

/* What an access reads, as a tensor of the output's shape. */
static wick_tensor view_of(const call *c, const struct wick_indexed_leaves *leaves,
                           const wick_element_access *access) {
    const wick_tensor *x = &c->views[access->operand];
    const wick_slots *slots = &leaves->rule->operands[access->operand].slots;
    const int output = c->asked.request.op->input_count;
    wick_tensor view = c->views[output];
    view.dtype = x->dtype;
    memset(view.strides, 0, sizeof view.strides);
    for (int slot = 0; slot < slots->count; slot++) {
        const int loop = (int)access->loops[slot];
        const int start = (int)c->geometry.starts[access->operand][slot];
        const int rank = wick_slot_axes(&c->geometry, slots->at[slot]).rank;
        const int first = c->geometry.starts[output][loop] - rank +
                          wick_slot_axes(&c->geometry, leaves->nest->loops.at[loop]).rank;
        for (int axis = 0; start >= 0 && axis < rank; axis++)
            view.strides[first + axis] += x->shape[start + axis] > 1 ? x->strides[start + axis] : 0;
    }
    return view;
}

typedef struct fusion {
    call next;
    wick_epilogue epilogue;
    wick_param params[WICK_MAX_PARAMS];
} fusion;

/* Has a product write the next part's output, by way of that part's epilogue. */
static wick_status fuse(const wick_tensors *tensors, const wick_part *part, int64_t columns,
                        call *c, fusion *f, wick_step *step) {
    const wick_composite *state = wick_composite_of(tensors->plan);
    const wick_part *next = part + 1;
    const int output = part->op->input_count;
    wick_geometry measured;
    begin_call(tensors, next, columns, &f->next);
    step->plan.op = next->op;
    step->plan.signature = next->op->signatures;
    WICK_TRY(wick_indexed_measure(&f->next.asked.request, &step->plan, &measured));
    f->next.geometry = measured;
    c->views[output] = f->next.views[next->op->input_count];
    c->places[output] = f->next.places[next->op->input_count];
    if (!next->epilogue)
        return WICK_OK;

    const struct wick_indexed_leaves *leaves = wick_indexed_base(&step->plan);
    size_t count = 0;
    for (int i = 1; i < leaves->nest->access_count; i++) {
        const wick_element_access *access = &leaves->nest->accesses[i];
        if (next->tensors[access->operand] == part->tensors[output])
            continue;
        step->extras[count] = f->next.places[access->operand];
        step->extra_views[count++] = view_of(&f->next, leaves, access);
    }
    for (int i = 0; i < next->epilogue->param_count; i++) {
        const int source = (int)next->sources[i];
        f->params[i] = (wick_param){next->epilogue->params[i].name,
                                    source < 0 ? state->values[~source]
                                               : wick_int(state->geometry.values[source])};
    }
    f->epilogue = (wick_epilogue){sizeof f->epilogue, next->epilogue, step->extra_views,
                                  count,              f->params,      (size_t)next->epilogue->param_count};
    c->asked.request.values[part->op->param_count - 1] = wick_epilogue_value(&f->epilogue);
    c->asked.request.extras = step->extra_views;
    c->asked.request.extra_count = count;
    return WICK_OK;
}

wick_status wick_plan_step(wick_tensors *tensors, int number, int64_t columns, wick_step *step) {
    const wick_composite *state = wick_composite_of(tensors->plan);
    const wick_part *part = &state->composition->parts[number];
    wick_context *context =
        part->is_chunked && state->sharers > 1 ? &tensors->alone : tensors->plan->context;
    call c;
    fusion f;
    begin_call(tensors, part, columns, &c);
    if (wick_is_fused(state, number + 1))
        WICK_TRY(fuse(tensors, part, columns, &c, &f, step));
    memcpy(step->operands, c.places, sizeof c.places);
    return wick_plan_request(context, &c.asked.request, &step->plan);
}
