/* Evaluating a definition, with a bound on how far a right kernel's result can be from it. */
#ifndef TOOLS_CHECK_EVALUATE_H
#define TOOLS_CHECK_EVALUATE_H

#include <wick/definition.h>

#include "common/element.h"

/* A kernel's value is within `radius` of the exact one. The radius is infinite if rounding decides
 * so much on the way, such as an overflow, that nothing can be said. */
typedef struct ball {
    wick_exact centre;
    long double radius;
} ball;

enum {
    MAX_WINDOWS = 25
};

typedef struct evaluator evaluator;

/* The value of a leaf, in the evaluator's row and column. */
typedef ball leaf_reader(evaluator *e, const wick_node *node);

struct evaluator {
    const wick_definition *definition;
    leaf_reader *read_leaf;
    void *state;
    size_t row, column, length;
    int window; /* of an indexed op: the one that those last two are of */
    size_t columns[MAX_WINDOWS], lengths[MAX_WINDOWS];
    size_t steps; /* how many times it has moved, as a measure of its work */
    size_t steps_before_row;
    bool keeps_range; /* a step overflows and underflows where a kernel's is sure to */
    bool is_on_step;  /* in this row, rounding could decide a comparison or a whole number */

    ball *values; /* of each node */
    bool *is_known;
    ball **totals;          /* of each fold in this row, or null; for a scan, in each column */
    long double term_sizes; /* the total of those of every sum so far in this row */
    const ball *carried;    /* the left members and then the right, inside a fold's function */
    int members;
};

evaluator new_evaluator(const wick_definition *definition, leaf_reader *read_leaf, void *state);
void free_evaluator(evaluator *e);

/* Whether a fold's function multiplies what it carries, as that of a recurrence does. */
bool multiplies_totals(const wick_definition *definition);

void move_to_row(evaluator *e, size_t row);
void move_to_column(evaluator *e, size_t column);
ball evaluate(evaluator *e, int node);

#endif
