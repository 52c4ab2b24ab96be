/* An op on rows on CUDA, as its planner describes it to the kernel. */
#ifndef WICK_FOLD_PROBLEM_H
#define WICK_FOLD_PROBLEM_H

#include "map_problem.h"

enum {
    WICK_FOLD_AXES = WICK_MAX_RANK + 1, /* channels in groups count as two */
    WICK_ROW_THREADS = 256,             /* in a block */
    WICK_ROW_LANES = 8,                 /* the most in a pack */
    WICK_ROW_STEPS = 128,   /* that a total takes in, before it goes into an outer one */
    WICK_PARTIAL_BYTES = 64 /* room for a pass's states */
};

/* Axes run from the innermost. That of the folded ones is counted in packs. */
typedef struct wick_fold_axes {
    uint64_t count, rank, size[WICK_FOLD_AXES], multiplier[WICK_FOLD_AXES], shift[WICK_FOLD_AXES];
} wick_fold_axes;

/* `columns` is the size of the innermost folded axis, and `wide` is as a map's. Strides are in
 * bytes: on the kept axes, then on the folded ones. */
#define WICK_FOLD_PROBLEM(operands)                                                                \
    wick_fold_axes kept, folded;                                                                   \
    uint64_t columns, wide, members, is_across, parts, part_packs, launched_parts, launch;         \
    char *partials;                                                                                \
    int64_t stride[operands][2][WICK_FOLD_AXES]

#endif
