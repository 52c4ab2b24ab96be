/* What an op on rows should give: which elements make up each row, and its definition on those. */
#include <string.h>

#include "tensors.h"

/* The inputs' common shape, as the product of one that is kept and one that is folded. */
typedef struct space {
    const tensor_trial *t;
    wick_tensor whole, kept, folded; /* the last two have a size of 1 on each other's axes */
} space;

wick_tensor common_shape(const wick_definition *definition, const wick_tensor *inputs, int count) {
    wick_tensor whole = *inputs;
    for (const wick_tensor *x = inputs + 1; x < inputs + count; x++) {
        if (definition->groups >= 0 && x->rank == 1) /* it is per channel */
            continue;
        const wick_tensor shorter = x->rank < whole.rank ? *x : whole;
        if (x->rank >= whole.rank)
            whole = *x;
        for (int own = 0, axis = whole.rank - shorter.rank; own < shorter.rank; own++, axis++)
            whole.shape[axis] = whole.shape[axis] == 1 ? shorter.shape[own] : whole.shape[axis];
    }
    return whole;
}

/* A bit for each axis that the parameter `axis` names, or for all if it is left out. */
static unsigned folded_axes(const tensor_trial *t, int rank) {
    int param = 0;
    while (strcmp(describe_param(t->call.op, param).name, "axis") != 0)
        param++;
    int64_t axes[PHRASE_LIST];
    unsigned bits = value_of(t, param).kind == WICK_VALUE_DEFAULT ? ~0u : 0;
    for (int i = list_of(t, param, axes); i-- > 0 && rank > 0;)
        bits |= 1u << (axes[i] + rank) % rank;
    return bits;
}

static space space_of(const tensor_trial *t) {
    space s = {.t = t, .whole = common_shape(t->definition, t->call.inputs, t->info.input_count)};
    const int groups = t->definition->groups;
    const unsigned folded = groups < 0 ? folded_axes(t, s.whole.rank) : ~1u;
    s.kept = s.folded = s.whole;
    for (int axis = 0; axis < s.whole.rank; axis++)
        (folded >> axis & 1 ? &s.kept : &s.folded)->shape[axis] = 1;
    if (groups >= 0) {
        s.kept.shape[1] = (int64_t)param_ball(t, groups).centre.u;
        s.folded.shape[1] /= s.kept.shape[1];
    }
    return s;
}

/* Finds where the evaluator's row and column are, and returns that in row-major order too. */
static size_t locate(const evaluator *e, int64_t *coordinates) {
    const space *s = e->state;
    int64_t within[WICK_MAX_RANK], index = 0;
    coordinates_of(e->row, s->whole.rank, s->kept.shape, coordinates);
    coordinates_of(e->column, s->whole.rank, s->folded.shape, within);
    for (int axis = 0; axis < s->whole.rank; axis++) {
        coordinates[axis] = coordinates[axis] * s->folded.shape[axis] + within[axis];
        index = index * s->whole.shape[axis] + coordinates[axis];
    }
    return (size_t)index;
}

static ball read_element(const evaluator *e, int input) {
    const space *s = e->state;
    const wick_tensor *x = &s->t->operands[input].view;
    int64_t coordinates[WICK_MAX_RANK];
    locate(e, coordinates);
    const bool is_per_channel = s->t->definition->groups >= 0 && x->rank == 1;
    int64_t *own = coordinates + (is_per_channel ? 1 : s->whole.rank - x->rank);
    for (int axis = 0; axis < x->rank; axis++)
        own[axis] = x->shape[axis] == 1 ? 0 : own[axis];
    return element_ball(x, own);
}

static ball read_leaf(evaluator *e, const wick_node *node) {
    const space *s = e->state;
    switch (node->kind) {
    case WICK_NODE_PARAM: return param_ball(s->t, node->index);
    case WICK_NODE_ELEMENT: return read_element(e, node->index);
    case WICK_NODE_COLUMN: return (ball){{.u = e->column}, 0};
    default: return (ball){exact_from_value(node->dtype, wick_uint(e->length)), 0};
    }
}

static void expect_row(tensor_trial *t, evaluator *e, int output) {
    const int root = t->definition->roots[output];
    int64_t coordinates[WICK_MAX_RANK];
    if (!(t->definition->nodes[root].varies & WICK_BY_COLUMN)) {
        expect(t, output, e->row, evaluate(e, root));
        return;
    }
    for (size_t column = 0; column < e->length; column++) {
        move_to_column(e, column);
        expect(t, output, locate(e, coordinates), evaluate(e, root));
    }
}

void expect_rows(tensor_trial *t, size_t budget) {
    space s = space_of(t);
    const size_t rows = (size_t)wick_element_count(&s.kept);
    evaluator e = new_evaluator(t->definition, read_leaf, &s);
    e.length = (size_t)wick_element_count(&s.folded);
    t->longest_fold = e.length > t->longest_fold ? e.length : t->longest_fold;
    for (size_t turn = 0; turn < rows && e.steps < budget; turn++) {
        move_to_row(&e, row_at(turn, rows));
        for (int output = 0; output < t->info.output_count; output++)
            expect_row(t, &e, output);
    }
    free_evaluator(&e);
}
