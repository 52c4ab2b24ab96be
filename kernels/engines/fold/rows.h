/* Ops on rows: which axes a call folds, and how its operands lie along those and along the rest. */
#ifndef WICK_ENGINES_FOLD_ROWS_H
#define WICK_ENGINES_FOLD_ROWS_H

#include <fold.h>
#include <fold_problem.h>

#include "engine.h"

/* The inputs' common shape, and a bit for each of its axes that is folded. */
typedef struct wick_space {
    int rank;
    int64_t shape[WICK_MAX_RANK], groups;
    uint32_t folded;
    bool keeps_axes; /* a result for each row has them, with size 1 */
} wick_space;

typedef struct wick_axis {
    ptrdiff_t size, strides[WICK_MAX_OPERANDS]; /* in bytes */
} wick_axis;

/* Axis 0 is the innermost. There is at least one, and one of size 1 follows the last if it can. */
typedef struct wick_axes {
    int rank;
    ptrdiff_t count; /* the product of their sizes */
    wick_axis at[WICK_ROW_AXES];
} wick_axes;

/* A row is a place on the kept axes, and a column a place on the folded ones. */
typedef struct wick_row_layout {
    wick_axes kept, folded;
    ptrdiff_t origins[WICK_MAX_OPERANDS]; /* from each data pointer to where the walk starts */
    int leader;                           /* the input whose strides decided the order */
    wick_word params[WICK_FOLD_WORDS];    /* the op's, then the row's length */
} wick_row_layout;

static inline const wick_fold_details *wick_details_of(const wick_plan *plan) {
    return plan->op->details;
}

/* Whether an operand has an element for each column, as every input has. */
static inline bool wick_is_per_element(const wick_plan *plan, int operand) {
    return operand < plan->op->input_count || wick_details_of(plan)->element_outputs >> operand & 1;
}

/* How near its neighbours the leader's elements are on an axis. A broadcast one counts as far. */
static inline size_t wick_distance(const wick_row_layout *layout, const wick_axis *axis) {
    return (size_t)wick_magnitude(axis->strides[layout->leader]) - 1;
}

wick_status wick_find_space(const wick_request *request, const wick_plan *plan, wick_space *space);

wick_status wick_infer_rows(const wick_request *request, const wick_plan *plan,
                            wick_tensor *outputs);

/* Axes of size 1 are dropped, and the rest merged where every operand allows. They are sorted by
 * distance and walked upwards, except the folded ones of an op whose result depends on order. */
wick_status wick_lay_out_rows(const wick_request *request, const wick_plan *plan,
                              wick_row_layout *layout);

/* Moves an axis to the front. */
void wick_lead_with(wick_axes *axes, int axis);

#endif
