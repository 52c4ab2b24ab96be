/* How generated code describes an indexed op that is a sum of products. */
#ifndef WICK_FORMULA_H
#define WICK_FORMULA_H

#include <wick/tensor.h>

#include "indexed_leaves.h"

enum {
    WICK_MAX_LOOPS =
        2 * WICK_MAX_RANK + 2 /* the output's, of which two may be split, and the sum's */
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

/* Fills in a formula that starts as zeros, with divisors of 1, from the values of the shape rule.
 * Here a group of axes is one loop, with no extent, and one index of each access that has it. */
typedef void wick_describer(const wick_word *params, const int64_t *values, wick_formula *formula);

/* What a tile op adds to its portable `wick_indexed_leaves`. */
typedef struct wick_formula_leaves {
    wick_describer *describe;
    int groups[WICK_MAX_LOOPS];         /* the group that each loop stands for, or -1 */
    const wick_shape_rule *weight_rule; /* with only the checks that need no other operand */
} wick_formula_leaves;

#endif
