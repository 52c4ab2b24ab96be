/* Planning one part of a composite op, as a call of its own op on views of the tensors. */
#include <string.h>

#include "parts.h"

typedef struct call {
    wick_part_request asked;
    wick_geometry geometry;
    wick_tensor views[WICK_MAX_OPERANDS];
    wick_place places[WICK_MAX_OPERANDS];
    int64_t folded[WICK_MAX_RANK];
} call;

static void drop_axis(wick_tensor *x, int axis) {
    for (x->rank--; axis < x->rank; axis++)
        x->shape[axis] = x->shape[axis + 1], x->strides[axis] = x->strides[axis + 1];
}

static void take_operand(const wick_tensors *tensors, const wick_part *part, int operand,
                         int64_t columns, call *c) {
    const int tensor = (int)part->tensors[operand], slot = (int)part->chunked_slots[operand];
    const wick_temporary *own = wick_temporary_of(tensors->plan, tensor);
    const int8_t *starts = tensors->starts[tensor];
    wick_tensor *x = &c->views[operand];
    wick_place *place = &c->places[operand];
    *x = tensors->views[tensor];
    *place = tensors->places[tensor];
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

static wick_value source_of(const wick_composite *state, const wick_geometry *geometry,
                            int source) {
    return source < 0 ? state->values[~source] : wick_int(geometry->values[source]);
}

/* A row is the axes of the slots that are folded, and any that the output has only one of. */
static wick_value list_folded(const wick_part *part, call *c) {
    const wick_slots *space = &part->views->space;
    const wick_tensor *out = &c->views[part->op->input_count];
    int count = 0;
    for (int slot = 0, axis = 0; slot < space->count; slot++)
        for (int end = axis + wick_slot_axes(&c->geometry, space->at[slot]).rank; axis < end;
             axis++)
            if (part->folded >> slot & 1 || out->shape[axis] != c->views->shape[axis])
                c->folded[count++] = axis;
    return wick_list(count, c->folded);
}

static wick_status take_views(const wick_tensors *tensors, const wick_part *part, call *c) {
    const wick_op *op = part->op;
    wick_value *values = c->asked.request.values;
    for (int i = 0; i < wick_operand_count(op); i++)
        if (part->tensors[i] >= 0)
            WICK_TRY(wick_view_for_part(tensors, &c->geometry, part->tensors[i], &part->views[i],
                                        op->operand_names[i], i == op->input_count, &c->views[i]));
    for (int i = 0; i < op->param_count; i++)
        values[i] =
            i < part->source_count
                ? source_of(wick_composite_of(tensors->plan), &c->geometry, part->sources[i])
            : op->params[i].kind == WICK_PARAM_LIST ? list_folded(part, c)
                                                    : (wick_value){.kind = WICK_VALUE_DEFAULT};
    return WICK_OK;
}

static wick_status begin_call(const wick_tensors *tensors, const wick_part *part, int64_t columns,
                              call *c) {
    const wick_composite *state = wick_composite_of(tensors->plan);
    wick_request *request = &c->asked.request;
    c->geometry = tensors->geometry;
    if (part->is_chunked)
        c->geometry.values[state->composition->chunk] = columns;
    c->asked.geometry = &c->geometry;
    request->op = part->op;
    request->operands = request->storage;
    request->extras = NULL;
    request->extra_count = 0;
    for (int i = 0; i < part->op->param_count; i++)
        request->values[i] = state->values[i];
    c->views[0] = (wick_tensor){0};
    for (int i = 0; i < wick_operand_count(part->op); i++)
        if (part->tensors[i] >= 0)
            take_operand(tensors, part, i, columns, c);
        else
            request->storage[i] = NULL, c->views[i] = (wick_tensor){0};
    return part->views ? take_views(tensors, part, c) : WICK_OK;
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
    WICK_TRY(begin_call(tensors, next, columns, &f->next));
    if (!wick_have_one_shape(&c->views[output], &f->next.views[next->op->input_count]))
        return WICK_ERROR_UNSUPPORTED; /* the sums are broadcast */
    step->plan.op = next->op;
    step->plan.signature = next->op->signatures;
    WICK_TRY(wick_indexed_measure(&f->next.asked.request, &step->plan, &measured));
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
        wick_part_view view = {leaves->nest->loops, .stretches = true};
        memcpy(view.places, access->loops, sizeof view.places);
        step->extra_views[count] = f->next.views[access->operand];
        WICK_TRY(wick_view_for_part(tensors, &measured, next->tensors[access->operand], &view,
                                    next->op->operand_names[access->operand], false,
                                    &step->extra_views[count++]));
    }
    for (int i = 0; i < next->source_count; i++)
        f->params[i] = (wick_param){next->epilogue->params[i].name,
                                    source_of(state, &measured, next->sources[i])};
    f->epilogue = (wick_epilogue){sizeof f->epilogue, next->epilogue,
                                  step->extra_views,  count,
                                  f->params,          (size_t)next->epilogue->param_count};
    c->asked.request.values[part->op->param_count - 1] = wick_epilogue_value(&f->epilogue);
    c->asked.request.extras = step->extra_views;
    c->asked.request.extra_count = count;
    return WICK_OK;
}

wick_status wick_plan_step(wick_tensors *tensors, int number, int64_t columns, wick_step *step) {
    const wick_composite *state = wick_composite_of(tensors->plan);
    const wick_part *part = &state->composition->parts[number];
    const bool is_alone = tensors->is_shared || (part->is_chunked && state->sharers > 1);
    wick_context *context = is_alone ? &tensors->alone : tensors->plan->context;
    call c;
    fusion f;
    WICK_TRY(begin_call(tensors, part, columns, &c));
    if (state->ways[number + 1] == WICK_FUSED)
        WICK_TRY(fuse(tensors, part, columns, &c, &f, step));
    memcpy(step->operands, c.places, sizeof c.places);
    return wick_plan_request(context, &c.asked.request, &step->plan);
}
