/* How generated code describes an indexed op that is a sum of products. Programs don't need it. */
#ifndef WICK_FORMULA_H
#define WICK_FORMULA_H

#include <stdbool.h>

#include <wick/tensor.h>

enum {
    WICK_MAX_LOOPS = 16
};

/* (offset + each loop's counter times its step) / divisor. */
typedef struct wick_affine {
    int64_t offset, divisor, steps[WICK_MAX_LOOPS];
} wick_affine;

typedef struct wick_access {
    int operand;    /* -1 for a bias that the formula doesn't have */
    bool is_padded; /* it gives 0 where an index is out of range, or not whole */
    wick_affine indices[WICK_MAX_RANK];
} wick_access;

/* out = bias + the sum of the factors' products, over the loops after the output's. An axis of the
 * output that the template divides, as into groups, is two loops. */
typedef struct wick_formula {
    int output_loops, loops;
    int64_t extents[WICK_MAX_LOOPS];
    wick_access factors[2], out, bias;
} wick_formula;

#endif
