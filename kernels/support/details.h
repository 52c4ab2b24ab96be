/* What the generator tells a planner about an op, whatever the signature: its `details`. */
#ifndef WICK_SUPPORT_DETAILS_H
#define WICK_SUPPORT_DETAILS_H

#include <wick/leaf.h>

/* The table of an op that has no code, as its planner uses only the library's kernels. */
struct wick_planned {
    char unused;
};

/* Of an op on rows. */
typedef struct wick_fold_details {
    int axis, keepdims, groups; /* which parameter each is, or -1 */
    bool is_ordered;            /* a row's elements must be taken in row-major order */
    bool needs_elements;        /* an empty row is an error */
} wick_fold_details;

/* Of a backward op, which is also a map or an op on rows. */
typedef struct wick_gradient_details {
    wick_fold_details rows; /* first, where the planner of ops on rows looks; zeros for a map */
    int results;            /* how many of the inputs are the gradients of its results */
    uint32_t row_results;   /* a bit for each of those that is one value for a row */
    uint8_t operands[WICK_MAX_OPERANDS]; /* the input that each output is the gradient of */
} wick_gradient_details;

#endif
