/* What the generator tells a planner about an op, whatever the signature: its `details`. */
#ifndef WICK_SUPPORT_DETAILS_H
#define WICK_SUPPORT_DETAILS_H

#include <wick/leaf.h>
#include <wick/tensor.h>

/* The table of an op that has no code, as its planner uses only the library's kernels. */
struct wick_planned {
    char unused;
};

/* A tensor's number: the op's operands are first, and from WICK_MAX_OPERANDS its temporaries. */
typedef struct wick_stage_operand {
    uint8_t tensor;
    int8_t shift; /* how many columns on a temporary is read */
} wick_stage_operand;

/* An op on rows that does some of another's work, and has the same parameters. */
typedef struct wick_stage {
    const struct wick_op *op;
    bool is_reversed; /* it sees each row from its end */
    wick_stage_operand operands[WICK_MAX_OPERANDS];
} wick_stage;

typedef struct wick_stages {
    int count;
    const wick_stage *at;          /* only the last writes the op's outputs */
    const wick_dtype *temporaries; /* up to WICK_NO_DTYPE; each has an element for each column */
} wick_stages;

/* Of an op on rows. */
typedef struct wick_fold_details {
    int axis, keepdims, groups; /* which parameter each is, or -1 */
    bool is_ordered;            /* a row's elements must be taken in row-major order */
    bool needs_elements;        /* an empty row is an error */
    const wick_stages *stages;  /* for each signature; null if it is one kernel */
} wick_fold_details;

/* Of a backward op, which is also a map or an op on rows. */
typedef struct wick_gradient_details {
    wick_fold_details rows; /* first, where the planner of ops on rows looks; zeros for a map */
    int results;            /* how many of the inputs are the gradients of its results */
    uint32_t row_results;   /* a bit for each of those that is one value for a row */
    uint8_t operands[WICK_MAX_OPERANDS]; /* the input that each output is the gradient of */
} wick_gradient_details;

#endif
