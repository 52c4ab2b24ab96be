/* Running an indexed op's shape rule, and saying why it refuses a call. */
#include <inttypes.h>
#include <string.h>

#include "indexed.h"

static wick_shape_text shape_of(const wick_tensor *x) {
    return x ? wick_format_shape(x->rank, x->shape) : (wick_shape_text){"(none)"};
}

/* Reads an input's sizes into its slots. One that is left out has sizes of 0, and empty groups. */
static wick_status match_pattern(const wick_request *request, const wick_plan *plan,
                                 const wick_pattern *pattern, int operand,
                                 wick_geometry *geometry) {
    const wick_tensor *x = request->operands[operand];
    if (x && pattern->rank >= 0)
        geometry->values[pattern->rank] = x->rank;
    int named = 0;
    for (int i = 0; i < pattern->slots.count; i++)
        named += pattern->slots.at[i] >= 0;
    int lacks = x ? (int)wick_lesser(pattern->optional, wick_greater(named - x->rank, 0)) : 0;
    int spare = x ? x->rank + lacks - named : 0, in_group = spare;
    if (x && pattern->axis >= 0)
        WICK_TRY(wick_resolve_axis(plan->op->name, plan->op->operand_names[operand], x, x->rank,
                                   plan->params[pattern->axis].i64, &in_group));
    if (spare < 0 || (spare > 0 && named == pattern->slots.count))
        return wick_fail(WICK_ERROR_SHAPE, "%s: %s has shape %s, but must be [%s]", plan->op->name,
                         plan->op->operand_names[operand], shape_of(x).text, pattern->text);
    for (int i = 0, axis = 0; i < pattern->slots.count; i++) {
        const int slot = (int)pattern->slots.at[i];
        geometry->starts[operand][i] = (int8_t)(!x                   ? WICK_LEFT_OUT
                                                : lacks && slot >= 0 ? WICK_LACKED
                                                                     : axis);
        if (slot >= 0) {
            geometry->values[slot] = !x ? 0 : lacks ? 1 : x->shape[axis++];
            lacks -= lacks > 0;
            continue;
        }
        wick_group *group = &geometry->groups[~slot];
        for (group->rank = 0; x && group->rank < in_group; group->rank++)
            group->sizes[group->rank] = x->shape[axis++];
        in_group = spare -= in_group;
    }
    return WICK_OK;
}

/* Sizes that conflict are found later, where an access names the operand at fault. */
static void unite(const wick_union *both, wick_group *groups) {
    const wick_group *a = &groups[both->parts[0]], *b = &groups[both->parts[1]];
    const wick_group *shorter = a->rank < b->rank ? a : b;
    wick_group *united = &groups[both->group];
    *united = a->rank < b->rank ? *b : *a;
    for (int i = 0, axis = united->rank - shorter->rank; i < shorter->rank; i++, axis++)
        united->sizes[axis] = united->sizes[axis] == 1 ? shorter->sizes[i] : united->sizes[axis];
}

static wick_status expand(const wick_request *request, const wick_expansion *wanted,
                          int64_t *values) {
    wick_integers list;
    WICK_TRY(wick_read_list(request, wanted->param, &list));
    const int count = wanted->axes << wanted->has_sides;
    if (list.is_given && list.count != 1 && list.count != wanted->axes && list.count != count)
        return wick_fail(
            WICK_ERROR_ARGUMENT,
            "%s: %s has %d entries, but must be one number, or one%s for each of %d %s",
            request->op->name, request->op->params[wanted->param].name, list.count,
            wanted->has_sides ? " or a (before, after) pair" : "", wanted->axes,
            wanted->axes == 1 ? "axis" : "axes");
    for (int i = 0; i < count; i++)
        values[wanted->first + i] = list.is_given ? list.at[i * list.count / count] : 0;
    return WICK_OK;
}

static void show(const wick_request *request, const wick_geometry *geometry, wick_shown shown,
                 wick_text *text) {
    wick_integers list;
    if (shown.kind == WICK_SHOWS_VALUE) {
        wick_append(text, "%" PRId64, geometry->values[shown.position]);
    } else if (shown.kind == WICK_SHOWS_SLOTS) {
        int count = 0;
        wick_append(text, "[");
        for (int slot = 0; slot < shown.slots.count; slot++) {
            const wick_group axes = wick_slot_axes(geometry, shown.slots.at[slot]);
            for (int axis = 0; axis < axes.rank; axis++)
                wick_append(text, "%s%" PRId64, count++ ? ", " : "", axes.sizes[axis]);
        }
        wick_append(text, "]");
    } else if (shown.kind == WICK_SHOWS_SHAPE) {
        wick_append(text, "%s", shape_of(request->operands[shown.position]).text);
    } else if (wick_read_list(request, shown.position, &list) != WICK_OK || list.count == 0) {
        wick_append(text, "(none)");
    } else {
        for (int i = 0; i < list.count; i++)
            wick_append(text, "%s%" PRId64, i ? ", " : list.count > 1 ? "[" : "", list.at[i]);
        wick_append(text, "%s", list.count > 1 ? "]" : "");
    }
}

static wick_status refuse(const wick_request *request, const wick_rule_check *check,
                          const wick_geometry *geometry) {
    char message[512];
    wick_text text = {message, sizeof message, 0};
    wick_status status = WICK_ERROR_ARGUMENT;
    const char *rest = check->message;
    for (int i = 0; i < check->shown_count; i++) {
        const char *gap = strstr(rest, "{}");
        wick_append(&text, "%.*s", (int)(gap - rest), rest);
        show(request, geometry, check->shown[i], &text);
        status = check->shown[i].kind >= WICK_SHOWS_SHAPE ? WICK_ERROR_SHAPE : status;
        rest = gap + 2;
    }
    wick_append(&text, "%s", rest);
    return wick_fail(status, "%s: %s", request->op->name, message);
}

wick_status wick_join_slots(const wick_op *op, const char *what, const wick_slots *slots,
                            const wick_geometry *geometry, wick_group *joined, int8_t *starts) {
    joined->rank = 0;
    for (int i = 0; i < slots->count; i++) {
        const wick_group axes = wick_slot_axes(geometry, slots->at[i]);
        if (joined->rank + axes.rank > WICK_MAX_RANK)
            return wick_fail(WICK_ERROR_SHAPE, "%s: %s would have more than %d axes", op->name,
                             what, WICK_MAX_RANK);
        starts[i] = (int8_t)joined->rank;
        for (int axis = 0; axis < axes.rank; axis++)
            joined->sizes[joined->rank++] = axes.sizes[axis];
    }
    const wick_tensor view = wick_view(NULL, WICK_U8, joined->rank, joined->sizes);
    return wick_check_tensor(op->name, what, &view);
}

wick_status wick_shape_by_slots(const wick_op *op, const wick_slots *slots,
                                const wick_geometry *geometry, wick_tensor *x) {
    wick_group shape;
    int8_t starts[WICK_MAX_SLOTS];
    WICK_TRY(wick_join_slots(op, "the result", slots, geometry, &shape, starts));
    x->rank = shape.rank;
    memcpy(x->shape, shape.sizes, (size_t)shape.rank * sizeof *x->shape);
    return WICK_OK;
}

wick_status wick_check_gradient(const wick_request *request, int input, const wick_slots *slots,
                                const wick_geometry *geometry) {
    const wick_op *op = request->op;
    wick_tensor result;
    WICK_TRY(wick_shape_by_slots(op, slots, geometry, &result));
    return wick_check_broadcast(op->name, op->operand_names[input], request->operands[input],
                                "the result's", result.rank, result.shape);
}

static bool covers(const wick_group *own, const wick_group *loop, bool is_cropped) {
    if (!is_cropped)
        return wick_broadcasts(own->rank, own->sizes, loop->rank, loop->sizes);
    bool fits = own->rank == loop->rank;
    for (int axis = 0; fits && axis < own->rank; axis++)
        fits = own->sizes[axis] >= loop->sizes[axis];
    return fits;
}

static wick_status refuse_sizes(const wick_request *request, int operand, const wick_group *own,
                                const wick_group *loop, bool is_cropped) {
    return wick_fail(WICK_ERROR_SHAPE, "%s: %s has shape %s, but its sizes %s must %s %s",
                     request->op->name, request->op->operand_names[operand],
                     shape_of(request->operands[operand]).text,
                     wick_format_shape(own->rank, own->sizes).text,
                     is_cropped ? "each be at least" : "broadcast to",
                     wick_format_shape(loop->rank, loop->sizes).text);
}

/* Checks the subscripts that the planner steps through, which nothing checks while it runs. */
static wick_status check_access(const wick_request *request, const wick_plan *plan,
                                const wick_element_access *access, const wick_geometry *geometry) {
    const wick_index_nest *nest = wick_indexed_base(plan)->nest;
    const wick_pattern *pattern = &wick_indexed_base(plan)->rule->operands[access->operand];
    const wick_slots *slots = &pattern->slots;
    const int operand = access->operand < plan->op->input_count ? access->operand : nest->updated;
    const char *name = plan->op->operand_names[operand];
    bool is_guarded = false, has_axes = false;
    for (int i = 0; i < slots->count; i++) {
        has_axes |= slots->at[i] >= 0;
        is_guarded |= access->is_padded && access->loops[i] < 0;
        if (access->loops[i] < 0)
            continue;
        const wick_group own = wick_slot_axes(geometry, slots->at[i]);
        const wick_group loop = wick_slot_axes(geometry, nest->loops.at[access->loops[i]]);
        const bool is_cropped = access->is_cropped || slots->at[i] >= 0;
        const bool stretches = pattern->stretches && slots->at[i] >= 0 && own.sizes[0] == 1;
        if (request->operands[operand] && !stretches && !covers(&own, &loop, is_cropped))
            return refuse_sizes(request, operand, &own, &loop, is_cropped);
    }
    if (!request->operands[operand] && !(has_axes ? is_guarded : access->is_padded))
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: %s is left out, but is read without padding",
                         plan->op->name, name);
    return WICK_OK;
}

static wick_status check_cover(const wick_request *request, const wick_cover *cover,
                               const wick_geometry *geometry) {
    const wick_group *own = &geometry->groups[cover->group], *loop = &geometry->groups[cover->loop];
    if (covers(own, loop, cover->is_cropped))
        return WICK_OK;
    if (cover->operand >= 0)
        return refuse_sizes(request, cover->operand, own, loop, cover->is_cropped);
    return wick_fail(WICK_ERROR_SHAPE, "%s: the sizes %s of %s must %s %s", request->op->name,
                     wick_format_shape(own->rank, own->sizes).text, cover->name,
                     cover->is_cropped ? "each be at least" : "broadcast to",
                     wick_format_shape(loop->rank, loop->sizes).text);
}

wick_status wick_apply_rule(const wick_request *request, const wick_plan *plan,
                            const wick_shape_rule *rule, wick_geometry *geometry) {
    if (!rule->derive) {
        *geometry = *((const wick_part_request *)request)->geometry;
        return WICK_OK;
    }
    memset(geometry->values, 0, sizeof geometry->values);
    memset(geometry->starts, 0, sizeof geometry->starts); /* a rule may skip some operands */
    for (int i = 0; i < plan->op->input_count; i++) {
        geometry->values[0] |= (int64_t)(request->operands[i] != NULL) << i;
        if (rule->operands[i].text)
            WICK_TRY(match_pattern(request, plan, &rule->operands[i], i, geometry));
    }
    for (int i = 0; i < plan->op->param_count; i++)
        geometry->values[1] |= (int64_t)(wick_given_value(request, i).kind != WICK_VALUE_DEFAULT)
                               << i;
    for (int i = 0; i < rule->union_count; i++)
        unite(&rule->unions[i], geometry->groups);
    for (int i = 0; i < rule->expansion_count; i++)
        WICK_TRY(expand(request, &rule->expansions[i], geometry->values));
    const int failed = rule->derive(plan->params, geometry->values);
    if (failed == rule->check_count)
        return wick_fail(WICK_ERROR_SHAPE, "%s: its sizes and parameters overflow 64 bits",
                         plan->op->name);
    if (failed >= 0)
        return refuse(request, &rule->checks[failed], geometry);
    for (int i = 0; i < rule->cover_count; i++)
        WICK_TRY(check_cover(request, &rule->covers[i], geometry));
    return WICK_OK;
}

static bool is_empty(const wick_group *group) {
    for (int axis = 0; axis < group->rank; axis++)
        if (group->sizes[axis] == 0)
            return true;
    return false;
}

wick_status wick_indexed_measure(const wick_request *request, const wick_plan *plan,
                                 wick_geometry *geometry) {
    const wick_shape_rule *rule = wick_indexed_base(plan)->rule;
    const wick_index_nest *nest = wick_indexed_base(plan)->nest;
    const wick_op *op = plan->op;
    WICK_TRY(wick_apply_rule(request, plan, rule, geometry));
    wick_group loops;
    int8_t starts[WICK_MAX_SLOTS];
    if (nest->updated >= 0)
        WICK_TRY(wick_join_slots(op, "the update", &nest->loops, geometry, &loops, starts));
    WICK_TRY(wick_join_slots(op, "the result", &rule->operands[op->input_count].slots, geometry,
                             &geometry->shape, geometry->starts[op->input_count]));
    for (int i = nest->updated < 0; i < nest->access_count; i++)
        WICK_TRY(check_access(request, plan, &nest->accesses[i], geometry));
    if (nest->updated >= 0 && is_empty(&geometry->shape) && !is_empty(&loops))
        return wick_fail(WICK_ERROR_SHAPE, "%s: %s is empty, so every index is out of range",
                         op->name, op->operand_names[nest->updated]);
    return WICK_OK;
}

wick_status wick_indexed_infer(const wick_request *request, const wick_plan *plan,
                               wick_tensor *outputs) {
    wick_geometry geometry;
    WICK_TRY(wick_indexed_measure(request, plan, &geometry));
    outputs->rank = geometry.shape.rank;
    memcpy(outputs->shape, geometry.shape.sizes, (size_t)outputs->rank * sizeof *outputs->shape);
    return WICK_OK;
}
