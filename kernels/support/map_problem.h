/* A map on CUDA, as its planner describes it to the kernel. */
#ifndef WICK_MAP_PROBLEM_H
#define WICK_MAP_PROBLEM_H

#include "divisor.h"

enum {
    WICK_PACK_BYTES = 16,   /* the most of one operand that a thread moves at a time */
    WICK_MAP_THREADS = 256, /* the most in a block */
    WICK_MAP_STEPS = 4      /* the most packs that a thread loads before it uses any */
};

/* A kernel with 32-bit indices reads only the low half. */
typedef union wick_stride {
    int64_t whole;
    int32_t low;
} wick_stride;

/* Axes run from the innermost, whose size is counted in packs. Strides are in elements. Offsets
 * wrap, and end up signed. Bit i of `wide` is set if operand i's packs are adjacent elements, and
 * aligned; and of `level`, if it is constant along them. Other inputs are gathered.
 *
 * A row's first pack starts a few lanes before it, so as to be aligned: `lead`, plus the output's
 * offset, under `lead_mask`. The planner has room for any op's operands, and a kernel takes only
 * its own. */
#define WICK_MAP_PROBLEM(operands)                                                                 \
    uint64_t packs, columns;                                                                       \
    uint32_t rank, wide, level, lead, lead_mask;                                                   \
    wick_divisor axes[WICK_MAX_RANK];                                                              \
    wick_stride stride[operands][WICK_MAX_RANK]

/* A transposition moves squares of elements: single ones, or as many to a side as this. */
#define WICK_SQUARE_SIDE(widest) ((widest) > 4 ? 2 : 4)

/* The words of shared memory that hold an input's square. */
#define WICK_SQUARE_WORDS(side, size) ((side) * (((side) * (size) + 3) / 4))

/* Given those of all the inputs, the most squares that a thread takes, and a block's threads. */
#define WICK_SQUARE_STEPS(words)                                                                   \
    ((words) <= 1 ? 16 : (words) <= 2 ? 8 : (words) <= 4 ? 4 : (words) <= 8 ? 2 : 1)
#define WICK_SQUARE_THREADS(words) ((words) <= 32 ? WICK_MAP_THREADS : WICK_MAP_THREADS / 2)
#define WICK_MOST_SQUARE_WORDS 64

/* One of the two axes of a transposition's tiles, counted in squares. */
typedef struct wick_tile_axis {
    uint32_t extent, side;
    uint32_t pitch, skew; /* place p on it adds p * pitch + (p >> skew) to a square's cell */

    /* When a block goes along it, threads are numbered in runs. */
    uint32_t run,
        inverse; /* the high half of a product with the second is a quotient by the first */
    uint32_t step_axis, step, step_cells; /* from one of a thread's squares to the next */
} wick_tile_axis;

/* The outputs are nearest along axis 0, and the inputs that have a bit in `turned` along axis 1.
 * `wide` is as above, on an operand's own axis. The sizes of those two are counted in tiles.
 * Strides are in bytes. */
#define WICK_TRANSPOSE_PROBLEM(operands)                                                           \
    wick_tile_axis tile[2];                                                                        \
    uint32_t rank, wide, turned;                                                                   \
    wick_divisor axes[WICK_MAX_RANK];                                                              \
    struct {                                                                                       \
        int32_t tile[2];                                                                           \
        int64_t outer[WICK_MAX_RANK - 2];                                                          \
    } stride[operands]

#endif
