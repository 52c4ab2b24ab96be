/* How generated code describes a pairwise op: a fold of two factors that is not a sum of products.
 * Its step takes the place of the multiply-add in a product's tiles. */
#ifndef WICK_PAIRWISE_H
#define WICK_PAIRWISE_H

#include "formula.h"
#include "microkernel.h"

/* What such an op adds to each `wick_indexed_leaves`. Of two, the first is for tiles whose rows are
 * those of the formula's first factor, and the second for the transposed ones. */
typedef struct wick_pairwise_leaves {
    /* In the portable code. */
    wick_formula_leaves formula;
    /* Works out the step's words for a call: the identity, and what else is known at plan time. */
    void (*prepare)(const wick_word *params, const int64_t *values, wick_word *words);
    int first_operand; /* the one that the first factor reads */
    wick_dtype total;  /* of 32 or 64 bits */
    bool is_sum;
    bool is_ordered; /* its terms must be taken one after another, so its records have no dots */
    int operations;  /* in a step */
    const char *cuda[2]; /* the source of the struct that cuda/product/task.h takes */

    /* For every target. */
    const wick_microkernel *kernels[2];
} wick_pairwise_leaves;

#endif
