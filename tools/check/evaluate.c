/* A running error analysis: each node's exact value, and a radius that covers the error of its
 * arguments and its own rounding. A sum or a product may be taken in any order. */
#include "evaluate.h"

#include <stdlib.h>
#include <string.h>

#include "command.h"

enum {
    MAX_ARGS = 4,
    MOST_STEPS = 1 << 20, /* for one element of an indexed op, which is then left out */
    REORDERED = 4,  /* another order of a fold's own function may round this many times as much */
    ROW_DEPTH = 320 /* the most additions that any term of a row's sum goes through */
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
    e->is_on_step = false;
    e->term_sizes = 0;
    e->steps_before_row = e->steps++;
    forget(e, WICK_BY_ROW);
    for (int i = 0; i < e->definition->fold_count; i++) {
        free(e->totals[i]);
        e->totals[i] = NULL;
    }
}

void move_to_column(evaluator *e, size_t column) {
    e->column = e->columns[e->window] = column;
    e->steps++;
    forget(e, WICK_BY_COLUMN << e->window);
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
        return fabsl(number_of(dtype, a) - number_of(dtype, b));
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

/* Adds a node's own error. A tuned body may flush a subnormal result to 0. */
static ball round_ball(const evaluator *e, const wick_node *node, ball x) {
    if (!is_float(node->dtype) || node->roundings == 0 || !isfinite(x.centre.f) ||
        is_exact(e, node, x))
        return x;
    const long double size = fabsl(x.centre.f) + x.radius;
    const precision p = precision_of(node->dtype);
    const long double roundings = node->roundings * (e->carried ? REORDERED : 1);
    const bool is_call = node->kind == WICK_NODE_CALL;
    if (e->keeps_range && !is_call && size < p.least * p.epsilon / 2)
        return (ball){{.f = copysignl(0, x.centre.f)}, 0};
    x.radius +=
        roundings * p.epsilon * (size + p.least) + (is_call ? 2 * p.least : 0) + node->absolute;
    if (e->keeps_range && fabsl(x.centre.f) - x.radius > 2 * p.greatest)
        return (ball){{.f = copysignl(INFINITY, x.centre.f)}, 0};
    const long double reach = is_call || node->roundings > 1 ? fabsl(x.centre.f) + x.radius : size;
    x.radius = reach >= 2 * p.greatest * (1 - p.epsilon / 4) ? INFINITY : x.radius;
    return x;
}

/* A rule's arguments, and its result at their centres. */
typedef struct application {
    const wick_node *node;
    wick_exact centres[MAX_ARGS], result;
    long double radii[MAX_ARGS]; /* 0 where an argument repeats the one before */
} application;

/* The result if an argument moves, in each of the places that it has. */
static wick_exact moved(const application *a, int arg, long double shift) {
    wick_exact args[MAX_ARGS];
    for (int i = 0; i < a->node->arg_count; i++) {
        args[i] = a->centres[i];
        if (a->node->args[i] == a->node->args[arg])
            args[i].f += shift;
    }
    return a->node->rule(args);
}

/* Whether a wavy rule turns, jumps or has a pole within an argument's ball. */
static bool may_turn(const application *a, int arg, long double above, long double below) {
    const wick_exact *centres = a->centres;
    const long double period = a->node->arg_count == 2 ? fabsl(centres[1].f) : 1;
    const long double phase = a->radii[arg] * (arg == 0 ? 1 : fabsl(centres[0].f) / period);
    const long double bend = fabsl(above + below - 2 * a->result.f);
    const long double noise = precision_of(a->node->dtype).epsilon * fabsl(a->result.f);
    const long double rounding = rounded(a->node->dtype, centres[arg]).f - centres[arg].f;
    return phase > period / 4 || isinf(moved(a, arg, rounding).f) ||
           bend > fabsl(above - below) / 4 + noise;
}

/* How far the result moves as an argument goes to either end of its ball, or to a zero inside it.
 */
static long double sway(evaluator *e, const application *a, int arg) {
    const wick_dtype dtype = a->node->dtype;
    const long double radius = a->radii[arg], centre = a->centres[arg].f;
    if (isinf(radius) || !is_float(e->definition->nodes[a->node->args[arg]].dtype))
        return INFINITY;
    const wick_exact above = moved(a, arg, radius), below = moved(a, arg, -radius);
    if (a->node->trait == WICK_TRAIT_WAVY && may_turn(a, arg, above.f, below.f))
        return INFINITY;
    const long double up = distance(dtype, a->result, above),
                      down = distance(dtype, a->result, below);
    const long double most = fmaxl(up, down);
    e->is_on_step |= a->node->roundings == 0 && most > (is_float(dtype) ? 4 * fminl(up, down) : 0);
    return fabsl(centre) > radius ? most
                                  : fmaxl(most, distance(dtype, a->result, moved(a, arg, -centre)));
}

static bool is_product_of_totals(const wick_definition *definition, const wick_node *node) {
    return node->trait == WICK_TRAIT_PRODUCT && !definition->indexing &&
           definition->nodes[node->args[0]].varies & definition->nodes[node->args[1]].varies &
               WICK_BY_CARRY;
}

bool multiplies_totals(const wick_definition *definition) {
    for (int i = 0; i < definition->node_count; i++)
        if (is_product_of_totals(definition, &definition->nodes[i]))
            return true;
    return false;
}

/* Whether rounding could decide a comparison; or whether, in another grouping of a fold, a product
 * that has underflowed could meet an infinity. */
static bool is_in_doubt(const evaluator *e, const application *a) {
    const wick_node *node = a->node;
    if (is_product_of_totals(e->definition, node))
        return isinf(a->centres[0].f) || isinf(a->centres[1].f);
    if (node->dtype != WICK_BOOL || node->arg_count != 2 || node->args[0] == node->args[1])
        return false;
    const long double reach = a->radii[0] + a->radii[1];
    return reach > 0 && fabsl(a->centres[0].f - a->centres[1].f) <= reach;
}

static bool is_window_sum(const wick_definition *definition, int node) {
    const wick_node *total = &definition->nodes[node];
    return total->kind == WICK_NODE_TOTAL && definition->folds[total->index].shape == WICK_FOLD_SUM;
}

/* What an addition may lose in another grouping, where its terms don't cancel first. A bias is one
 * more term of an indexed sum. */
static long double regrouping_error(const evaluator *e, const application *a) {
    const wick_node *node = a->node;
    if (node->trait != WICK_TRAIT_SUM || !isfinite(a->result.f))
        return 0;
    const long double epsilon = precision_of(node->dtype).epsilon;
    if (!e->definition->indexing)
        return e->carried ? epsilon * (fabsl(a->centres[0].f) + fabsl(a->centres[1].f)) : 0;
    for (int i = 0; i < 2; i++) {
        const long double bias = fabsl(a->centres[1 - i].f), size = bias + e->term_sizes;
        const bool is_whole = a->radii[i] == 0 && bias == rintl(bias) && size * epsilon < 1;
        if (is_window_sum(e->definition, node->args[i]) && !is_whole && bias > 0)
            return (long double)e->length * epsilon * size;
    }
    return 0;
}

/* A product of doubles may look exact only as long double has rounded it, which a fused one
 * doesn't. */
static long double hidden_error(const application *a) {
    const long double product = a->result.f;
    const bool looks_exact = a->node->trait == WICK_TRAIT_PRODUCT && a->node->arg_count == 2 &&
                             a->node->dtype == WICK_F64 && isnormal(product) &&
                             product == (double)product;
    return looks_exact ? fabsl(fmal(a->centres[0].f, a->centres[1].f, -product)) : 0;
}

/* A kernel has a constant rounded to its dtype. */
static ball constant_ball(const wick_node *node) {
    return (ball){node->constant,
                  2 * distance(node->dtype, node->constant, rounded(node->dtype, node->constant))};
}

static ball apply_rule(evaluator *e, const wick_node *node) {
    application a = {.node = node};
    if (node->arg_count == 0)
        return constant_ball(node);
    for (int i = 0; i < node->arg_count; i++) {
        const ball arg = evaluate(e, node->args[i]);
        a.centres[i] = arg.centre;
        a.radii[i] = i > 0 && node->args[i] == node->args[i - 1] ? 0 : arg.radius;
    }
    a.result = node->rule(a.centres);
    ball result = {a.result,
                   is_in_doubt(e, &a) ? INFINITY : regrouping_error(e, &a) + hidden_error(&a)};
    for (int i = 0; i < node->arg_count; i++)
        result.radius += a.radii[i] > 0 ? sway(e, &a, i) : 0;
    return round_ball(e, node, result);
}

/* If the condition could go either way, so could the result. */
static ball choose(evaluator *e, const wick_node *node) {
    const ball condition = evaluate(e, node->args[0]);
    ball chosen = evaluate(e, node->args[condition.centre.u ? 1 : 2]);
    if (condition.radius > 0) {
        const ball other = evaluate(e, node->args[condition.centre.u ? 2 : 1]);
        e->is_on_step = true;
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
    t->count += shape != WICK_FOLD_SUM || value != 0 || term.radius > 0; /* adding 0 is exact */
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

static ball total_of(const evaluator *e, const tally *t, wick_fold_shape shape, wick_dtype dtype) {
    const precision p = precision_of(dtype);
    const bool is_sum = shape == WICK_FOLD_SUM, underflows = t->lowest < p.least;
    const long double depth =
        is_sum && !e->definition->indexing ? fminl(t->count, ROW_DEPTH) : t->count;
    ball total = t->total;
    if (t->highest > p.greatest || !isfinite(total.radius) ||
        (underflows && !isfinite(total.centre.f)))
        total.radius = INFINITY;
    else if (!isfinite(total.centre.f))
        total.radius = 0;
    else if (!t->is_whole || t->highest * p.epsilon > 1)
        total.radius += depth * p.epsilon * (is_sum ? t->highest : fabsl(total.centre.f)) +
                        t->count * (underflows ? p.least * t->highest : p.least);
    return total;
}

/* The column that a fold comes to after so many others, and so also the other way round. */
static size_t column_at(const evaluator *e, const wick_node_fold *fold, size_t turn) {
    return fold->is_reversed ? e->length - 1 - turn : turn;
}

static bool has_taken_too_long(const evaluator *e) {
    return e->definition->indexing && e->steps - e->steps_before_row > MOST_STEPS;
}

static void tally_row(evaluator *e, const wick_node_fold *fold, wick_dtype dtype, ball *totals) {
    tally t = {.total.centre.f = fold->shape == WICK_FOLD_PRODUCT, .lowest = 1, .is_whole = true};
    t.highest = t.total.centre.f;
    add_term(&t, fold->shape, evaluate(e, *fold->identities));
    for (size_t column = 0; column < e->length; column++) {
        if (has_taken_too_long(e)) {
            totals->radius = INFINITY;
            return;
        }
        move_to_column(e, column_at(e, fold, column));
        add_term(&t, fold->shape, evaluate(e, *fold->terms));
        if (fold->is_scan)
            totals[column] = total_of(e, &t, fold->shape, dtype);
    }
    totals[fold->is_scan ? e->length : 0] = total_of(e, &t, fold->shape, dtype);
    e->term_sizes += fold->shape == WICK_FOLD_SUM ? t.highest : 0;
}

/* In another grouping, a member that has overflowed may multiply any other. */
static void share_doubt(ball *members, size_t count) {
    bool is_unknown = false;
    for (size_t i = 0; i < count; i++)
        is_unknown |= isinf(members[i].radius);
    for (size_t i = 0; i < count && is_unknown; i++)
        members[i].radius = INFINITY;
}

static void combine_row(evaluator *e, const wick_node_fold *fold, ball *totals) {
    const bool multiplies = multiplies_totals(e->definition);
    const size_t members = (size_t)fold->members;
    ball *carried = allocate(2 * members, sizeof *carried);
    for (size_t i = 0; i < members; i++)
        totals[i] = carried[i] = evaluate(e, fold->identities[i]);
    for (size_t column = 0; column < e->length; column++) {
        ball *next = totals + (fold->is_scan ? column * members : 0);
        if (has_taken_too_long(e)) {
            totals->radius = INFINITY;
            share_doubt(totals, members);
            break;
        }
        move_to_column(e, column_at(e, fold, column));
        for (size_t i = 0; i < members; i++)
            carried[members + i] = evaluate(e, fold->terms[i]);
        e->carried = carried;
        e->members = fold->members;
        forget(e, WICK_BY_CARRY);
        for (size_t i = 0; i < members; i++)
            next[i] = evaluate(e, fold->combined[i]);
        e->carried = NULL;
        if (multiplies)
            share_doubt(next, members);
        memcpy(carried, next, members * sizeof *next);
    }
    free(carried);
}

/* It may be read inside another fold's term, or its function. */
static ball *take_fold(evaluator *e, const wick_node_fold *fold, wick_dtype dtype) {
    const evaluator outer = *e;
    if (e->definition->indexing)
        e->window = fold->window, e->length = e->lengths[fold->window];
    ball *totals =
        allocate((size_t)fold->members * (fold->is_scan ? e->length + 1 : 1), sizeof *totals);
    if (fold->shape != WICK_FOLD_ANY && is_float(dtype))
        tally_row(e, fold, dtype, totals);
    else
        combine_row(e, fold, totals);
    forget(e, WICK_BY_CARRY);
    move_to_column(e, outer.columns[e->window]);
    e->carried = outer.carried, e->members = outer.members;
    e->window = outer.window, e->column = outer.column, e->length = outer.length;
    return totals;
}

/* One inside a window may change within the row, so an indexed op's are kept only by their nodes.
 */
static ball read_total(evaluator *e, const wick_node *node) {
    const wick_node_fold *fold = &e->definition->folds[node->index];
    ball **totals = &e->totals[node->index];
    if (!*totals || e->definition->indexing) {
        ball *taken = take_fold(e, fold, node->dtype);
        free(*totals);
        *totals = taken;
    }
    const size_t turn = fold->is_scan ? column_at(e, fold, e->column) : 0;
    if (fold->is_exclusive && turn == 0)
        return evaluate(e, fold->identities[node->part]);
    return (*totals)[(turn - fold->is_exclusive) * (size_t)fold->members + (size_t)node->part];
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
