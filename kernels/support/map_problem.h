/* A map on CUDA, as its planner describes it to the kernel. */
#ifndef WICK_MAP_PROBLEM_H
#define WICK_MAP_PROBLEM_H

#include <wick/arguments.h>

enum {
    WICK_PACK_BYTES = 16 /* the most of one operand that a thread moves at a time */
};

/* Axes run from the innermost, whose size is counted in packs. Offsets wrap, and end up signed.
 * Bit i of `wide` is set if operand i's packs are adjacent elements, and aligned. The planner has
 * room for any op's operands, and a kernel takes only its own. */
#define WICK_MAP_PROBLEM(Index, operands)                                                          \
    Index packs, columns, rank, wide;                                                              \
    Index size[WICK_MAX_RANK], multiplier[WICK_MAX_RANK], shift[WICK_MAX_RANK];                    \
    Index stride[operands][WICK_MAX_RANK]

#endif
