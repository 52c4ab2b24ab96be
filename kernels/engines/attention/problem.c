/* The shapes of a softmax's results, and its loops as units and rows. */
#include <inttypes.h>
#include <string.h>

#include "schedule.h"

static const wick_attention_form *form_of(const wick_plan *plan) {
    return ((const wick_attention_leaves *)wick_indexed_base(plan)->special)->form;
}

static const wick_slots *loops_of(const wick_plan *plan) {
    return &wick_indexed_base(plan)->nest->loops;
}

/* The results' axes are the loops', but for the width in the log-sum-exp. */
wick_status wick_attention_infer(const wick_request *request, const wick_plan *plan,
                                 wick_tensor *outputs) {
    const wick_attention_form *form = form_of(plan);
    const wick_op *op = plan->op;
    wick_geometry geometry;
    WICK_TRY(wick_indexed_measure(request, plan, &geometry));
    ptrdiff_t lacked = form->lackable;
    for (int i = WICK_ATTENTION_Q; i <= WICK_ATTENTION_V; i++) {
        const int operand = (int)form->accesses[i].operand;
        const wick_tensor *x = operand < 0 ? NULL : request->operands[operand];
        if (x && x->format && x->format->is_packed)
            return wick_fail(WICK_ERROR_UNSUPPORTED, "%s: %s cannot be packed", op->name,
                             op->operand_names[operand]);
        for (int slot = 1; x && slot <= lacked; slot++)
            lacked = geometry.starts[operand][slot] == WICK_LACKED ? lacked : slot - 1;
    }
    lacked = lacked && wick_slot_axes(&geometry, loops_of(plan)->at[0]).rank == 0 ? lacked : 0;
    for (int i = 0; i < op->output_count; i++) {
        const bool is_second = i == 1 && form->width_loop >= 0;
        const int width = is_second ? geometry.starts[op->input_count][form->width_loop] : -1;
        outputs[i].rank = 0;
        for (int axis = (int)lacked; axis < geometry.shape.rank; axis++)
            if (axis != width)
                outputs[i].shape[outputs[i].rank++] = geometry.shape.sizes[axis];
    }
    return WICK_OK;
}

/* In bytes; and 0 for an axis that is missing or has one element, so that it broadcasts. */
static int64_t stride_of(const wick_tensor *x, int axis) {
    if (axis < 0 || axis >= x->rank || x->shape[axis] == 1)
        return 0;
    return x->format ? x->strides[axis] : wick_stride_from_end(x, x->rank - axis);
}

static int rank_of(const wick_geometry *geometry, int slot) {
    return slot < 0 ? geometry->groups[~slot].rank : 1;
}

/* An access's step along the axis `back` from the end of a loop. */
static int64_t step_of(const wick_plan *plan, const wick_geometry *geometry, int access, int loop,
                       int back) {
    const wick_attention *state = wick_attention_of(plan);
    const wick_tensor *x = wick_accessed(plan, access);
    const int operand = (int)state->operands[access];
    if (loop < 0 || !x->dtype)
        return 0;
    if (operand >= plan->op->input_count) {
        for (int later = loop + 1; later < loops_of(plan)->count; later++)
            if (access == WICK_ATTENTION_OUT || later != state->form->width_loop)
                back += rank_of(geometry, loops_of(plan)->at[later]);
        return stride_of(x, x->rank - 1 - back);
    }
    const wick_slots *slots = &wick_indexed_base(plan)->rule->operands[operand].slots;
    uint64_t step = 0;
    for (int i = 0; i < slots->count; i++) {
        const int rank = rank_of(geometry, slots->at[i]), start = (int)state->starts[operand][i];
        if (state->form->accesses[access].loops[i] == loop && back < rank && start >= 0)
            step += (uint64_t)stride_of(x, start + rank - 1 - back);
    }
    return (int64_t)step;
}

static void add_unit_axis(const wick_plan *plan, const wick_geometry *geometry, int loop, int back,
                          int64_t size, wick_attention *state) {
    wick_attention_problem *problem = &state->problem;
    const int64_t rows = loop == state->form->head_loop ? problem->group : 1;
    if (size == rows)
        return;
    const int64_t axis = problem->unit_rank++;
    problem->units *= problem->unit_shape[axis] = size / rows;
    problem->unit_loops[axis] = (int8_t)(loops_of(plan)->at[loop] < 0 ? -1 : loop);
    for (int i = 0; i < state->form->access_count; i++)
        problem->strides[i].unit[axis] =
            (int64_t)((uint64_t)step_of(plan, geometry, i, loop, back) * (uint64_t)rows);
}

static int64_t size_of(const wick_plan *plan, const wick_geometry *geometry, int loop) {
    return loop < 0 ? 1 : geometry->values[loops_of(plan)->at[loop]];
}

/* Heads that don't fall into whole groups are each a unit. */
static void describe_loops(const wick_plan *plan, const wick_geometry *geometry,
                           wick_attention *state) {
    const wick_attention_form *form = state->form;
    wick_attention_problem *problem = &state->problem;
    const int64_t heads = size_of(plan, geometry, form->head_loop);
    const int64_t group = form->group < 0 ? heads : geometry->values[form->group];
    problem->group = group > 0 && heads % group == 0 ? group : 1;
    problem->rows = size_of(plan, geometry, form->query_loop) * problem->group;
    problem->value_dim =
        state->operands[WICK_ATTENTION_V] < 0 ? 0 : size_of(plan, geometry, form->width_loop);
    problem->units = 1;
    problem->unit_rank = 0;
    for (int loop = 0; loop < loops_of(plan)->count; loop++) {
        const wick_group axes = wick_slot_axes(geometry, loops_of(plan)->at[loop]);
        for (int axis = 0; axis < axes.rank; axis++)
            if (loop != form->query_loop && loop != form->width_loop)
                add_unit_axis(plan, geometry, loop, axes.rank - 1 - axis, axes.sizes[axis], state);
    }
}

static void describe_strides(const wick_plan *plan, const wick_geometry *geometry, int access,
                             wick_attention *state) {
    const wick_attention_form *form = state->form;
    const wick_attention_access *own = &form->accesses[access];
    struct wick_attention_strides *strides = &state->problem.strides[access];
    strides->head = step_of(plan, geometry, access, form->head_loop, 0);
    strides->query = step_of(plan, geometry, access, form->query_loop, 0);
    strides->key = own->key_slot < 0 ? 0 : (int64_t)state->strides[own->operand][own->key_slot];
    strides->column = own->column_slot < 0
                          ? step_of(plan, geometry, access, form->width_loop, 0)
                          : (int64_t)state->strides[own->operand][own->column_slot];
}

static void keep_geometry(const wick_plan *plan, const wick_geometry *geometry,
                          wick_attention *state) {
    const wick_attention_form *form = state->form = form_of(plan);
    const int inputs = plan->op->input_count;
    memcpy(state->values, geometry->values, sizeof state->values);
    memcpy(state->starts, geometry->starts, sizeof state->starts);
    for (int i = 0; i < inputs; i++)
        for (int slot = 0; slot < wick_indexed_base(plan)->rule->operands[i].slots.count; slot++)
            state->strides[i][slot] =
                (uint64_t)stride_of(&plan->operands[i], geometry->starts[i][slot]);
    for (int i = 0; i < form->access_count; i++)
        state->operands[i] = form->accesses[i].operand;
    state->operands[WICK_ATTENTION_OUT] = (int8_t)(form->locate[1] ? inputs : -1);
    state->operands[WICK_ATTENTION_LSE] =
        (int8_t)(form->has_lse ? wick_operand_count(plan->op) - 1 : -1);
}

static wick_status check_blocks(const wick_plan *plan, int access, int64_t columns) {
    const wick_format *format = wick_accessed(plan, access)->format;
    if (!format)
        return WICK_OK;
    const char *name = plan->op->operand_names[wick_attention_of(plan)->operands[access]];
    if (wick_accessed(plan, WICK_ATTENTION_Q)->dtype == WICK_F64)
        return wick_fail(WICK_ERROR_DTYPE,
                         "%s: %s is quantized as %s, so the queries cannot be f64", plan->op->name,
                         name, format->name);
    if (columns % format->block != 0)
        return wick_fail(WICK_ERROR_SHAPE,
                         "%s: %s is read up to column %" PRId64 ", which is inside a block of %s",
                         plan->op->name, name, columns, format->name);
    return WICK_OK;
}

void wick_begin_attention_walk(const wick_plan *plan, wick_walk *walk) {
    walk->params = plan->params;
    walk->values = wick_attention_of(plan)->values;
    walk->strides = wick_attention_of(plan)->strides;
    walk->count = 1;
    memset(walk->at, 0, sizeof walk->at);
}

wick_status wick_attention_describe(const wick_request *request, wick_plan *plan) {
    wick_attention *state = (wick_attention *)plan->state;
    wick_attention_problem *problem = &state->problem;
    wick_geometry geometry;
    WICK_TRY(wick_indexed_measure(request, plan, &geometry));
    keep_geometry(plan, &geometry, state);
    const wick_attention_form *form = state->form;
    describe_loops(plan, &geometry, state);
    for (int i = 0; i < form->access_count; i++)
        describe_strides(plan, &geometry, i, state);
    problem->dim = wick_greater(geometry.values[form->dim], 0);
    problem->keys = problem->run_keys = wick_greater(geometry.values[form->keys], 0);
    problem->runs = 1;
    for (int i = 0; i < 2; i++)
        problem->pages[i] =
            form->pages[i] < 0 ? 1 : wick_greater(geometry.values[form->pages[i]], 1);

    wick_walk walk;
    wick_hook_choice choice;
    wick_begin_attention_walk(plan, &walk);
    form->prepare(&walk, &choice);
    problem->scale = choice.scale;
    problem->variant = choice.variant;
    WICK_TRY(check_blocks(plan, WICK_ATTENTION_K, problem->dim));
    return check_blocks(plan, WICK_ATTENTION_V, problem->value_dim);
}

wick_status wick_refuse_length(const wick_op *op, const int64_t *numbers) {
    return wick_fail(WICK_ERROR_DATA,
                     "%s: the length %" PRId64 " is out of range, as there is room for %" PRId64
                     " keys",
                     op->name, numbers[0], numbers[1]);
}
