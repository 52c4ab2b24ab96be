/* A running error analysis: each node's exact value, and a radius that covers the error of its
 * arguments and its own rounding. A sum or a product may be taken in any order. */
#include "evaluate.h"

#include <stdlib.h>
#include <string.h>

#include "command.h"

enum {
    MAX_ARGS = 4,
    REORDERED = 4 /* another order of a fold's own function may round this many times as much */
};

evaluator new_evaluator(const wick_definition *definition, leaf_reader *read_leaf, void *state) {
    const size_t nodes = (size_t)definition->node_count;
    return (evaluator){.definition = definition,
                       .read_leaf = read_leaf,
                       .state = state,
                       .values = allocate(nodes, sizeof(ball)),
                       .is_known = allocate(nodes, sizeof(bool)),
                       .totals = allocate((size_t)definition->fold_count, sizeof(ball *))};
}

static void forget(evaluator *e, int changed) {
    for (int i = 0; i < e->definition->node_count; i++)
        e->is_known[i] &= !(e->definition->nodes[i].varies & changed);
}

void move_to_row(evaluator *e, size_t row) {
    e->row = row;
    e->steps++;
    forget(e, WICK_BY_ROW);
    for (int i = 0; i < e->definition->fold_count; i++) {
        free(e->totals[i]);
        e->totals[i] = NULL;
    }
}

void move_to_column(evaluator *e, size_t column) {
    e->column = column;
    e->steps++;
    forget(e, WICK_BY_COLUMN);
}

void free_evaluator(evaluator *e) {
    move_to_row(e, 0);
    free(e->values);
    free(e->is_known);
    free(e->totals);
}

/* Of f32 or f64, which are all that arithmetic is done in. */
typedef struct precision {
    long double epsilon, least, greatest; /* `least` is the least normal number */
} precision;

static precision precision_of(wick_dtype dtype) {
    return dtype == WICK_F64 ? (precision){0x1p-52L, 0x1p-1022L, 0x1p1023L}
                             : (precision){0x1p-23L, 0x1p-126L, 0x1p127L};
}

static long double distance(wick_dtype dtype, wick_exact a, wick_exact b) {
    if (!is_float(dtype))
        return a.u == b.u ? 0 : INFINITY;
    if (isfinite(a.f) && isfinite(b.f))
        return fabsl(a.f - b.f);
    return a.f == b.f || (isnan(a.f) && isnan(b.f)) ? 0 : INFINITY;
}

/* Whether a basic operation needs no rounding. Inside a fold's function that may be an accident of
 * the order. */
static bool is_exact(const evaluator *e, const wick_node *node, ball x) {
    const long double value = x.centre.f;
    return node->kind == WICK_NODE_RULE && node->roundings == 1 && x.radius == 0 &&
           value == (node->dtype == WICK_F64 ? (double)value : (float)value) && !e->carried;
}

/* Adds a node's own error. */
static ball round_ball(const evaluator *e, const wick_node *node, ball x) {
    if (!is_float(node->dtype) || node->roundings == 0 || !isfinite(x.centre.f) ||
        is_exact(e, node, x))
        return x;
    const long double size = fabsl(x.centre.f) + x.radius;
    const precision p = precision_of(node->dtype);
    const long double roundings = node->roundings * (e->carried ? REORDERED : 1);
    x.radius += roundings * p.epsilon * size + 2 * p.least + node->absolute;
    x.radius = size > p.greatest ? INFINITY : x.radius;
    return x;
}

/* How far the result moves if an argument does, in each of the places that it has. */
static long double sway(const wick_node *node, const wick_exact *centres, wick_exact result,
                        int arg, long double shift) {
    wick_exact moved[MAX_ARGS];
    for (int i = 0; i < node->arg_count; i++) {
        moved[i] = centres[i];
        if (node->args[i] == arg)
            moved[i].f += shift;
    }
    return distance(node->dtype, result, node->rule(&(wick_evaluation){0}, moved));
}

/* Each argument's error counts for as much as moving it to either end of its ball does. */
static ball apply_rule(evaluator *e, const wick_node *node) {
    wick_exact centres[MAX_ARGS];
    long double radii[MAX_ARGS];
    if (node->arg_count == 0)
        return (ball){node->constant, 0};
    for (int i = 0; i < node->arg_count; i++) {
        const ball arg = evaluate(e, node->args[i]);
        centres[i] = arg.centre;
        radii[i] = i > 0 && node->args[i] == node->args[i - 1] ? 0 : arg.radius;
    }
    ball result = {node->rule(&(wick_evaluation){0}, centres), 0};
    for (int i = 0; i < node->arg_count; i++)
        if (isinf(radii[i]))
            result.radius = INFINITY;
        else if (radii[i] > 0)
            result.radius += fmaxl(sway(node, centres, result.centre, node->args[i], radii[i]),
                                   sway(node, centres, result.centre, node->args[i], -radii[i]));
    return round_ball(e, node, result);
}

/* If the condition could go either way, so could the result. */
static ball choose(evaluator *e, const wick_node *node) {
    const ball condition = evaluate(e, node->args[0]);
    ball chosen = evaluate(e, node->args[condition.centre.u ? 1 : 2]);
    if (condition.radius > 0) {
        const ball other = evaluate(e, node->args[condition.centre.u ? 2 : 1]);
        const long double gap = distance(node->dtype, chosen.centre, other.centre);
        chosen.radius = fmaxl(chosen.radius, gap + other.radius);
    }
    return chosen;
}

/* What bounds the error of a float sum or product, whatever its order. */
typedef struct tally {
    ball total; /* with the error of the terms only */
    long double count;
    long double highest, lowest; /* that any of its parts can be in size */
    bool is_whole;               /* every term is an exact integer */
} tally;

static void add_term(tally *t, wick_fold_shape shape, ball term) {
    const long double value = term.centre.f, so_far = t->total.centre.f;
    const long double size = isfinite(value) ? fabsl(value) + term.radius : 0;
    t->count++;
    t->is_whole &= term.radius == 0 && value == rintl(value);
    if (shape == WICK_FOLD_SUM) {
        t->total = (ball){{.f = so_far + value}, t->total.radius + term.radius};
        t->highest += size;
    } else {
        const long double carried = t->total.radius > 0 ? t->total.radius * size : 0;
        t->total = (ball){{.f = so_far * value},
                          carried + (term.radius > 0 ? fabsl(so_far) * term.radius : 0)};
        t->highest *= fmaxl(size, 1);
        t->lowest *= size > 0 ? fminl(size, 1) : 1;
    }
}

static ball total_of(const tally *t, wick_fold_shape shape, wick_dtype dtype) {
    const precision p = precision_of(dtype);
    const bool is_sum = shape == WICK_FOLD_SUM, underflows = t->lowest < p.least;
    ball total = t->total;
    if (t->highest > p.greatest || !isfinite(total.radius) ||
        (underflows && !isfinite(total.centre.f)))
        total.radius = INFINITY;
    else if (!isfinite(total.centre.f))
        total.radius = 0;
    else if (!t->is_whole || t->highest * p.epsilon > 1)
        total.radius += t->count * p.epsilon * (is_sum ? t->highest : fabsl(total.centre.f)) +
                        t->count * (underflows ? p.least * t->highest : p.least);
    return total;
}

static void tally_row(evaluator *e, const wick_node_fold *fold, wick_dtype dtype, ball *totals) {
    tally t = {.total.centre.f = fold->shape == WICK_FOLD_PRODUCT, .lowest = 1, .is_whole = true};
    t.highest = t.total.centre.f;
    add_term(&t, fold->shape, evaluate(e, *fold->identities));
    for (size_t column = 0; column < e->length; column++) {
        move_to_column(e, column);
        add_term(&t, fold->shape, evaluate(e, *fold->terms));
        if (fold->is_scan)
            totals[column] = total_of(&t, fold->shape, dtype);
    }
    totals[fold->is_scan ? e->length : 0] = total_of(&t, fold->shape, dtype);
}

static void combine_row(evaluator *e, const wick_node_fold *fold, ball *totals) {
    const size_t members = (size_t)fold->members;
    ball *carried = allocate(2 * members, sizeof *carried);
    for (size_t i = 0; i < members; i++)
        totals[i] = carried[i] = evaluate(e, fold->identities[i]);
    for (size_t column = 0; column < e->length; column++) {
        ball *next = totals + (fold->is_scan ? column * members : 0);
        move_to_column(e, column);
        for (size_t i = 0; i < members; i++)
            carried[members + i] = evaluate(e, fold->terms[i]);
        e->carried = carried;
        e->members = fold->members;
        forget(e, WICK_BY_CARRY);
        for (size_t i = 0; i < members; i++)
            next[i] = evaluate(e, fold->combined[i]);
        e->carried = NULL;
        memcpy(carried, next, members * sizeof *next);
    }
    free(carried);
}

static ball read_total(evaluator *e, const wick_node *node) {
    const wick_node_fold *fold = &e->definition->folds[node->index];
    const size_t column = e->column, members = (size_t)fold->members;
    if (!e->totals[node->index]) {
        const ball *outer = e->carried; /* it may be read inside another fold's function */
        const int outer_members = e->members;
        ball *totals = allocate(members * (fold->is_scan ? e->length + 1 : 1), sizeof *totals);
        if (fold->shape != WICK_FOLD_ANY && is_float(node->dtype))
            tally_row(e, fold, node->dtype, totals);
        else
            combine_row(e, fold, totals);
        e->totals[node->index] = totals;
        e->carried = outer;
        e->members = outer_members;
        forget(e, WICK_BY_CARRY);
        move_to_column(e, column);
    }
    return e->totals[node->index][(fold->is_scan ? column * members : 0) + (size_t)node->part];
}

static ball compute(evaluator *e, const wick_node *node) {
    switch (node->kind) {
    case WICK_NODE_RULE: return apply_rule(e, node);
    case WICK_NODE_CHOICE: return choose(e, node);
    case WICK_NODE_CALL: return round_ball(e, node, evaluate(e, *node->args));
    case WICK_NODE_TOTAL: return read_total(e, node);
    case WICK_NODE_CARRY: return e->carried[node->index * e->members + node->part];
    default: return e->read_leaf(e, node);
    }
}

ball evaluate(evaluator *e, int node) {
    if (!e->is_known[node]) {
        const ball value = compute(e, &e->definition->nodes[node]);
        e->values[node] = value;
        e->is_known[node] = true;
    }
    return e->values[node];
}
