/* Whether the indices in a call's data are in range, without working out any element. Tiles may
 * read a key that a condition hides, so each subscript is tried on both sides of every choice. */
#include <stdlib.h>

#include "command.h"
#include "walk.h"

typedef struct survey {
    walk *w;
    evaluator *e;
    size_t points;
    bool *is_seen; /* for each node */
} survey;

enum {
    READS_DATA = 1 << WICK_MAX_RANK
};

/* A bit for each of the root's loops that a node needs, and READS_DATA. */
static unsigned needs_of(const wick_definition *definition, int number) {
    const wick_node *node = &definition->nodes[number];
    unsigned needs = node->kind == WICK_NODE_INDEX    ? 1u << node->index
                     : node->kind == WICK_NODE_ACCESS ? READS_DATA
                     : node->kind == WICK_NODE_TOTAL  ? 2 * READS_DATA - 1
                                                      : 0;
    for (int i = 0; node->varies && i < node->arg_count; i++)
        needs |= needs_of(definition, node->args[i]);
    return needs;
}

static void try_windows(const survey *s, int node, uint64_t size, int window) {
    const int later = s->e->definition->nodes[node].varies / WICK_BY_COLUMN >> window;
    if (!later) {
        s->w->is_out_of_range |= evaluate(s->e, node).centre.u >= size;
        return;
    }
    for (size_t column = 0; column < (later & 1 ? s->e->lengths[window] : 1); column++) {
        s->e->window = window;
        move_to_column(s->e, column);
        try_windows(s, node, size, window + 1);
    }
}

static void try_subscript(const survey *s, int node, uint64_t size) {
    const unsigned needs = needs_of(s->e->definition, node);
    const int loops = s->w->indexing->loops[s->w->root].count;
    for (size_t point = 0; needs & READS_DATA && point < s->points; point++) {
        bool is_new = !s->w->is_out_of_range;
        move_to(s->w->loops, loops, point);
        for (int i = 0; i < loops; i++)
            for (int axis = 0; axis < s->w->loops[i].rank; axis++)
                is_new &= needs >> i & 1 || s->w->loops[i].at[axis] == 0;
        if (!is_new)
            continue;
        move_to_row(s->e, point);
        try_windows(s, node, size, 0);
    }
}

static void visit(const survey *s, int number) {
    const wick_node *node = &s->e->definition->nodes[number];
    if (s->is_seen[number])
        return;
    s->is_seen[number] = true;
    for (int i = 0; i < node->arg_count; i++)
        visit(s, node->args[i]);
    if (node->kind == WICK_NODE_TOTAL)
        for (int i = 0; i < s->e->definition->folds[node->index].members; i++)
            visit(s, s->e->definition->folds[node->index].terms[i]);
    if (node->kind == WICK_NODE_COUNT)
        try_subscript(s, number, UINT64_MAX);
    if (node->kind != WICK_NODE_ACCESS)
        return;
    const wick_slot_list *slots = &s->w->indexing->inputs[node->index].slots;
    for (int i = 0; node->arg_count == slots->count && i < slots->count; i++)
        if (slots->at[i] >= 0)
            try_subscript(s, node->args[i], (uint64_t)s->w->slots[node->index][i].sizes[0]);
}

void try_subscripts(walk *w, evaluator *e, size_t points) {
    const survey s = {w, e, points, allocate((size_t)e->definition->node_count, sizeof(bool))};
    visit(&s, e->definition->roots[w->root]);
    free(s.is_seen);
}
