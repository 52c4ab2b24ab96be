/* An op on rows on CUDA, as its planner describes it to the kernel. */
#ifndef WICK_FOLD_PROBLEM_H
#define WICK_FOLD_PROBLEM_H

#include "map_problem.h"

enum {
    WICK_FOLD_AXES = WICK_MAX_RANK + 1, /* channels in groups count as two */
    WICK_ROW_THREADS = 256,             /* in a block, unless it needs more to hold a row */
    WICK_ROW_TERMS = 128,     /* that a total takes in, before it goes into an outer one */
    WICK_PARTIAL_BYTES = 160, /* room for a pass's states */
    WICK_ANY_ROW_LANES = 8,   /* the most in a pack, in the kernel for any rows */
    WICK_ANY_ROW_STEPS = 2    /* the packs that it loads at once */
};

/* Axes run from the innermost. That of the folded ones is counted in packs. */
typedef struct wick_fold_axes {
    uint64_t count;
    int32_t rank;
    wick_divisor at[WICK_FOLD_AXES];
} wick_fold_axes;

/* A thread's number is its row's in the block and its own among the row's members. The low
 * `inner_bits` are the first if it `is_across`, and otherwise the second. Members of one warp
 * differ in `warp_bits`, and a row has `warps`. */
typedef struct wick_row_sharing {
    uint32_t members, rows, is_across, inner_bits, warp_bits, warps;
} wick_row_sharing;

/* `columns` is the size of the innermost folded axis, and `wide` is as a map's. A row's first pack
 * starts a few lanes before it, so as to be aligned: `lead` more with each place on a kept axis.
 * Strides are in bytes: on the kept axes, and then on the folded ones. */
#define WICK_FOLD_PROBLEM(operands)                                                                \
    wick_fold_axes kept, folded;                                                                   \
    wick_divisor launched_parts;                                                                   \
    uint64_t columns, parts, part_packs, recalled_parts, first_block;                              \
    char *partials;                                                                                \
    wick_row_sharing sharing;                                                                      \
    uint32_t wide, launch, lead[WICK_FOLD_AXES];                                                   \
    wick_stride stride[operands][2][WICK_FOLD_AXES]

#endif
