/* What an indexed op should give: its loops and its windows, walked plainly. */
#include <stdlib.h>
#include <string.h>

#include "walk.h"

enum {
    SOFTMAX_STEPS = 2000,
    NESTED_POINTS = 100 /* a point of nested folds counts as so many, since each may take long */
};

/* Shares an input's axes out among its slots. */
static void name_axes(walk *w, int input) {
    const wick_axis_names *names = &w->indexing->inputs[input];
    const wick_tensor *x = &w->t->operands[input].view;
    int spare = x->rank;
    for (int i = 0; i < names->slots.count; i++)
        spare -= names->slots.at[i] >= 0;
    int lacks = spare < 0 ? -spare : 0;
    const int64_t axis = names->axis < 0 ? 0 : (int64_t)param_ball(w->t, names->axis).centre.u;
    int in_group = names->axis >= 0 ? (int)((axis + x->rank) % x->rank) : lacks ? 0 : spare;
    const int64_t *next = x->shape;
    for (int i = 0; i < names->slots.count && x->dtype; i++) {
        axes *slot = &w->slots[input][i];
        const bool is_group = names->slots.at[i] < 0;
        *slot = (axes){.rank = is_group ? in_group : !lacks, .sizes = {1}};
        memcpy(slot->sizes, next, (size_t)slot->rank * sizeof *next);
        next += slot->rank;
        lacks -= !is_group && lacks > 0;
        if (is_group) {
            w->groups[~names->slots.at[i]] = *slot;
            in_group = spare > 0 ? spare - in_group : 0;
        }
    }
}

static axes broadcast(axes a, axes b) {
    if (a.rank < b.rank)
        return broadcast(b, a);
    for (int own = 0, axis = a.rank - b.rank; own < b.rank; own++, axis++)
        a.sizes[axis] = a.sizes[axis] == 1 ? b.sizes[own] : a.sizes[axis];
    return a;
}

static int64_t size_at(evaluator *e, int node) {
    const int64_t size = (int64_t)evaluate(e, node).centre.u;
    return size > 0 ? size : 0;
}

size_t count_of(const axes *some) {
    size_t count = 1;
    for (int axis = 0; axis < some->rank; axis++)
        count *= (size_t)some->sizes[axis];
    return count;
}

/* Gives each of some slots its axes, and counts their points. */
static size_t measure_slots(const walk *w, evaluator *e, const wick_slot_list *slots, axes *list) {
    size_t points = 1;
    for (int i = 0; i < slots->count; i++) {
        const int slot = slots->at[i];
        list[i] = slot < 0 ? w->groups[~slot] : (axes){.rank = 1, .sizes = {size_at(e, slot)}};
        points *= count_of(&list[i]);
    }
    return points;
}

/* Finds the size of every slot and window. */
static void measure(walk *w, evaluator *e) {
    const wick_indexing *indexing = w->indexing;
    for (int i = indexing->gradients; i < w->t->info.input_count; i++)
        name_axes(w, i);
    for (int i = 0; i < indexing->union_count; i++) {
        const int *ids = &indexing->unions[3 * i];
        w->groups[ids[0]] = broadcast(w->groups[ids[1]], w->groups[ids[2]]);
    }
    for (int i = 0; i < indexing->gradients; i++)
        measure_slots(w, e, &indexing->inputs[i].slots, w->slots[i]);
    e->length = 1; /* outside the folds, the longest */
    for (int i = 0; indexing->windows[i].count > 0; i++) {
        e->lengths[i] = measure_slots(w, e, &indexing->windows[i], w->windows[i]);
        e->length = e->lengths[i] > e->length ? e->lengths[i] : e->length;
    }
}

static size_t begin_root(walk *w, evaluator *e, int root) {
    w->root = root;
    return measure_slots(w, e, &w->indexing->loops[root], w->loops);
}

void move_to(axes *list, int count, size_t point) {
    for (axes *loop = list + count; loop-- > list;) {
        coordinates_of(point % count_of(loop), loop->rank, loop->sizes, loop->at);
        point /= count_of(loop);
    }
}

static void move_to_point(walk *w, evaluator *e, size_t point) {
    move_to_row(e, point);
    move_to(w->loops, w->indexing->loops[w->root].count, point);
}

/* The loop that a node stands for: one of the output's, or of a window. */
static const axes *loop_of(const evaluator *e, const wick_node *node) {
    walk *w = e->state;
    if (node->kind == WICK_NODE_INDEX)
        return &w->loops[node->index];
    move_to(w->windows[node->index], w->indexing->windows[node->index].count,
            e->columns[node->index]);
    return &w->windows[node->index][node->part];
}

int64_t index_in(const axes *own, const axes *loop, int64_t index) {
    for (int axis = 0; axis < own->rank; axis++) {
        const int64_t at = loop->at[loop->rank - own->rank + axis];
        index = index * own->sizes[axis] + (own->sizes[axis] == 1 ? 0 : at);
    }
    return index;
}

/* The row-major index that an access's subscripts give, or -1 if it is out of range. */
static int64_t locate(evaluator *e, const wick_node *access, int input, bool *is_certain) {
    const walk *w = e->state;
    const wick_slot_list *slots = &w->indexing->inputs[input].slots;
    int64_t index = 0;
    for (int i = 0; i < slots->count; i++) {
        const axes *own = &w->slots[input][i];
        if (slots->at[i] < 0) {
            index = index_in(own, loop_of(e, &e->definition->nodes[access->args[i]]), index);
            continue;
        }
        const ball subscript = evaluate(e, access->args[i]);
        *is_certain &= subscript.radius == 0;
        if (subscript.centre.u >= (uint64_t)own->sizes[0])
            return -1;
        index = index * own->sizes[0] + (int64_t)subscript.centre.u;
    }
    return index;
}

static ball read_access(evaluator *e, const wick_node *access) {
    walk *w = e->state;
    const bool is_output = access->index == w->t->info.input_count;
    const int input = is_output ? w->indexing->updated : access->index;
    const int slot_count = w->indexing->inputs[input].slots.count;
    const wick_tensor *x = &w->t->operands[input].view;
    bool is_certain = true;
    const int64_t index = x->dtype ? locate(e, access, input, &is_certain) : -1;
    ball value = {{0}, 0};
    if (index >= 0 && is_output)
        value = w->results[index];
    else if (index >= 0)
        value.centre = load_element(x->dtype, element_at(x, (size_t)index));
    else if (access->arg_count > slot_count)
        value = evaluate(e, access->args[slot_count]);
    else
        w->is_out_of_range = true;
    value.radius = is_certain ? value.radius : INFINITY;
    return value;
}

static uint64_t given_bits(const tensor_trial *t, bool of_inputs) {
    uint64_t bits = 0;
    for (int i = 0; i < (of_inputs ? t->info.input_count : t->info.param_count); i++)
        bits |= (uint64_t)(of_inputs ? t->operands[i].view.dtype != WICK_NO_DTYPE
                                     : value_of(t, i).kind != WICK_VALUE_DEFAULT)
                << i;
    return bits;
}

static int64_t read_integer(const evaluator *e, const wick_node *node) {
    const walk *w = e->state;
    int64_t list[PHRASE_LIST] = {0};
    switch (node->kind) {
    case WICK_NODE_INDEX:
    case WICK_NODE_TAP: return loop_of(e, node)->at[0];
    case WICK_NODE_PLACE:
        return index_in(&w->groups[node->index], loop_of(e, &e->definition->nodes[*node->args]), 0);
    case WICK_NODE_SIZE: return w->slots[node->index][node->part].sizes[0];
    case WICK_NODE_RANK: return w->t->operands[node->index].view.rank;
    case WICK_NODE_ENTRY: {
        const int count = list_of(w->t, node->index, list);
        return list[node->part * count / (int)node->constant.u];
    }
    default: return (int64_t)given_bits(w->t, node->kind == WICK_NODE_INPUTS_GIVEN);
    }
}

static ball read_leaf(evaluator *e, const wick_node *node) {
    walk *w = e->state;
    if (node->kind == WICK_NODE_ACCESS)
        return read_access(e, node);
    if (node->kind == WICK_NODE_COUNT) {
        const ball count = evaluate(e, node->args[0]);
        w->is_out_of_range |= count.centre.u > evaluate(e, node->args[1]).centre.u;
        return count;
    }
    if (node->kind == WICK_NODE_STATE)
        return w->rows[node->index][e->column];
    if (node->kind == WICK_NODE_PARAM)
        return param_ball(w->t, node->index);
    return (ball){{.u = (uint64_t)read_integer(e, node)}, 0};
}

/* Each point of an update stores its result, in order. */
static void expect_update(tensor_trial *t, walk *w, evaluator *e, size_t points) {
    const int input = w->indexing->updated;
    const wick_tensor *x = &t->operands[input].view;
    const size_t count = (size_t)wick_element_count(x);
    w->results = allocate(count, sizeof *w->results);
    for (size_t i = 0; i < count; i++)
        w->results[i].centre = load_element(x->dtype, element_at(x, i));
    for (size_t point = 0; point < points && !w->is_out_of_range; point++) {
        bool is_certain = true;
        move_to_point(w, e, point);
        const int64_t index =
            locate(e, &t->definition->nodes[w->indexing->destination], input, &is_certain);
        w->is_out_of_range |= index < 0;
        if (index >= 0)
            w->results[index] = evaluate(e, *t->definition->roots);
    }
    for (size_t i = 0; i < count; i++)
        expect(t, 0, i, w->results[i]);
    free(w->results);
}

/* Roughly the most steps that a node takes, each time that a loop which it varies with moves on. */
static double count_steps(const evaluator *e, int number, int loop, double *known) {
    const wick_node *node = &e->definition->nodes[number];
    double *steps = &known[number * (MAX_WINDOWS + 1) + loop];
    if (*steps > 0 ||
        !(node->varies & (loop == MAX_WINDOWS ? WICK_BY_ROW : WICK_BY_COLUMN << loop)))
        return fmax(*steps, 1);
    *steps = 1;
    for (int i = 0; i < node->arg_count; i++)
        *steps = fmax(*steps, count_steps(e, node->args[i], loop, known));
    const wick_node_fold *fold =
        node->kind == WICK_NODE_TOTAL ? &e->definition->folds[node->index] : NULL;
    for (int i = 0; fold && i < fold->members; i++)
        *steps = fmax(fmax(*steps, count_steps(e, fold->terms[i], loop, known)),
                      (double)e->lengths[fold->window] *
                          count_steps(e, fold->terms[i], fold->window, known));
    return *steps;
}

double count_visits(const tensor_trial *t) {
    walk w = {.t = t, .indexing = t->definition->indexing};
    evaluator e = new_evaluator(t->definition, read_leaf, &w);
    double *known = allocate((size_t)t->definition->node_count * (MAX_WINDOWS + 1), sizeof *known);
    double visits = 0;
    measure(&w, &e);
    for (int output = 0; output < t->info.output_count; output++) {
        const double points = (double)begin_root(&w, &e, output);
        if (t->definition->recurring) {
            visits = count_recurrence_visits(&w, &e);
            break;
        }
        const double steps = count_steps(&e, t->definition->roots[output], MAX_WINDOWS, known);
        const bool is_nested = steps > (double)e.length;
        visits = fmax(visits, is_nested ? fmax(points * (double)e.length, NESTED_POINTS * steps)
                                        : points * steps);
    }
    free(known);
    free_evaluator(&e);
    return visits;
}

void widen_gradients(tensor_trial *t) {
    walk w = {.t = t, .indexing = t->definition->indexing};
    evaluator e = new_evaluator(t->definition, read_leaf, &w);
    for (int i = 0; i < t->info.input_count; i++)
        t->operands[i].view = t->call.inputs[i];
    measure(&w, &e);
    for (int i = 0; i < w.indexing->gradients; i++) {
        int64_t shape[WICK_MAX_RANK];
        int rank = 0;
        for (const axes *slot = w.slots[i]; slot < w.slots[i] + w.indexing->inputs[i].slots.count;
             slot++)
            for (int axis = 0; axis < slot->rank; axis++)
                shape[rank++] = slot->sizes[axis];
        t->call.inputs[i] = wick_view(NULL, t->call.inputs[i].dtype, rank, shape);
    }
    free_evaluator(&e);
}

/* Only what a call reads matters of a root that is no output. */
static void expect_root(tensor_trial *t, walk *w, evaluator *e, int root, size_t budget) {
    const size_t points = begin_root(w, e, root);
    if (budget == SIZE_MAX && w->indexing->has_softmax) { /* every element would take too long */
        try_subscripts(w, e, points);
        budget = SOFTMAX_STEPS;
    }
    e->steps = 0;
    for (size_t turn = 0; turn < points && e->steps < budget && !w->is_out_of_range; turn++) {
        move_to_point(w, e, row_at(turn, points));
        const ball value = evaluate(e, t->definition->roots[root]);
        if (root < t->info.output_count)
            expect(t, root, e->row, value);
    }
}

bool expect_elements(tensor_trial *t, size_t budget, bool reads_all) {
    walk w = {.t = t, .indexing = t->definition->indexing};
    evaluator e = new_evaluator(t->definition, read_leaf, &w);
    const int outputs = t->info.output_count, gradients = w.indexing->gradients;
    measure(&w, &e);
    t->longest_fold = e.length > t->longest_fold ? e.length : t->longest_fold;
    const size_t points = begin_root(&w, &e, 0);
    if (t->definition->recurring)
        expect_recurrence(t, &w, &e, budget);
    else if (w.indexing->updated >= 0)
        expect_update(t, &w, &e, points);
    else
        for (int root = outputs + gradients; root-- > 0;)
            expect_root(t, &w, &e, root,
                        reads_all && (root >= outputs || !gradients) ? SIZE_MAX : budget);
    free_evaluator(&e);
    return !w.is_out_of_range;
}
