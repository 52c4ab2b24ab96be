/* A radix sort on CUDA, as its planner describes it to the kernels. */
#ifndef WICK_RADIX_PROBLEM_H
#define WICK_RADIX_PROBLEM_H

#include "divisor.h"

enum {
    WICK_DIGIT_BITS = 8,
    WICK_DIGITS = 1 << WICK_DIGIT_BITS, /* and threads in a block */
    WICK_RADIX_TILE = 8 * WICK_DIGITS,  /* the items that a block ranks at a time */
    WICK_FEW_PARTS = 32                 /* whose counts a block sums for itself, with no scan */
};

/* The items are cut into rows, which are sorted separately, and each row into parts, one for a
 * block. The last of either may be shorter. */
typedef struct wick_radix_problem {
    char *buffers[2]; /* pass p moves items from buffer p % 2 to the other */
    uint64_t *counts; /* by row, part and digit; after a scan, a further part has the totals */
    uint64_t items, rows, length, span;
    wick_divisor parts;
    uint32_t first_pass, end_pass; /* of this launch, which has several only if a row is one part */
    uint32_t passes;
} wick_radix_problem;

#endif
