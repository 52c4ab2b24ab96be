/* Ops on rows: which axes a call folds, and how its operands lie along those and along the rest. */
#ifndef WICK_ENGINES_FOLD_ROWS_H
#define WICK_ENGINES_FOLD_ROWS_H

#include <details.h>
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

/* Null unless it is a backward op. */
static inline const wick_gradient_details *wick_gradient_of(const wick_op *op) {
    return op->forward ? op->details : NULL;
}

/* Whether an operand has an element for each column, as every input has. */
static inline bool wick_is_per_element(const wick_plan *plan, int operand) {
    return operand < plan->op->input_count ||
           !(plan->op->row_outputs >> (operand - plan->op->input_count) & 1);
}

/* It also serves a backward op that is a map, whose space has nothing folded. */
wick_status wick_find_space(const wick_request *request, const wick_plan *plan, wick_space *space);

wick_status wick_infer_rows(const wick_request *request, const wick_plan *plan,
                            wick_tensor *outputs);

/* An operand's stride in bytes on one axis of the space. */
ptrdiff_t wick_stride_on(const wick_plan *plan, const wick_space *space, int operand, int axis);

/* Axes of size 1 are dropped, and the rest merged where every operand allows. They are sorted by
 * distance and walked upwards, except the folded ones of an op whose result depends on order. */
wick_status wick_lay_out_rows(const wick_request *request, const wick_plan *plan,
                              wick_row_layout *layout);

#endif
