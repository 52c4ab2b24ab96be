/* An indexed op on CUDA, as its planner describes it to the kernel. */
#ifndef WICK_INDEXED_PROBLEM_H
#define WICK_INDEXED_PROBLEM_H

#include <wick/arguments.h>
#include <wick/fault.h>

#include "divisor.h"

/* Its limits, on any device. */
enum {
    WICK_MAX_INDEXED = 8, /* operands */
    WICK_MAX_SLOTS = 8,
    WICK_MAX_GROUPS = 16,
    WICK_MAX_WINDOWS_OF_OP = 24,
    WICK_MAX_VALUES = 80,
    WICK_MAX_ACCESSES = 20,
    WICK_MAX_LOADS = 32,
    WICK_MAX_DIVISORS = 8 /* that a GPU divides by with a multiplication */
};

enum {
    WICK_INDEXED_THREADS = 256,
    WICK_MOST_HELD = 4, /* points, by a thread */
    WICK_UPDATE_SLOTS =
        WICK_MOST_HELD * WICK_INDEXED_THREADS, /* the terms that a block gathers at a time */
    WICK_LONG_WINDOW = 16384                   /* whose sums are made in blocks */
};

/* The axes come in ranges, each from its innermost. Only a sorted update has a batch, and only an
 * update has serial axes. */
enum {
    WICK_LANE_AXES,   /* along which a sorted update's places don't change */
    WICK_BATCH_AXES,  /* along which they do, but no two points can meet */
    WICK_SERIAL_AXES, /* along which they can */
    WICK_AXIS_RANGES
};

typedef struct wick_indexed_axis {
    wick_divisor by;
    int64_t loop;
    uint64_t steps[WICK_MAX_ACCESSES];
} wick_indexed_axis;

/* How the axes are arranged. */
typedef struct wick_indexed_outline {
    uint8_t firsts[WICK_AXIS_RANGES + 1]; /* each range's first axis, and then their count */
    uint8_t strip_bits; /* if not 0, strips of axis 1 come before axis 0; it counts whole strips */
    uint8_t held_axis;  /* plus 1, if a thread takes a point in each quarter of it; it counts one */

    /* Of a sorted update. */
    uint8_t place_rank, has_narrow_items;
    uint8_t width_bits; /* a block takes 2^width_bits lanes */
} wick_indexed_outline;

/* What a kernel may know of one of the shape rule's values. */
enum {
    WICK_ANY_VALUE,
    WICK_NARROW_VALUE, /* it fits in 32 bits */
    WICK_SHORT_VALUE,  /* it is from 0 to below WICK_LONG_WINDOW */
    WICK_EXACT_VALUE   /* plus the value */
};

/* What a kernel is specialised on. It is all bytes, and all zeros if nothing is known. */
typedef struct wick_indexed_constants {
    uint8_t is_known;
    uint8_t is_narrow; /* counts of points, and offsets, are below 2^31 */
    uint8_t has_small_indices;
    uint8_t held; /* the points that a thread takes at a time */
    wick_indexed_outline outline;
    uint8_t loops[WICK_MAX_RANK];     /* each axis's, plus 1 */
    uint8_t moves[WICK_MAX_ACCESSES]; /* a bit for each axis on which its step is not 0 */
    uint8_t dense[WICK_MAX_INDEXED];  /* a bit for each slot whose elements are adjacent */
    uint8_t values[WICK_MAX_VALUES];
} wick_indexed_constants;

/* A sorted update's item has a point's position on the serial axes. Its key is the position in the
 * batch, above `place_bits` that number the element which the point's subscripts choose. */
typedef struct wick_sorted_update {
    char *items;
    uint64_t count, place_bits;
    wick_divisor sizes[WICK_MAX_SLOTS]; /* of those subscripts, from the last */
    uint64_t strides[WICK_MAX_SLOTS];
    wick_divisor tasks; /* along a strip of lanes if that has only one, and else across strips */
} wick_sorted_update;

typedef struct wick_indexed_problem {
    int64_t values[WICK_MAX_VALUES];
    wick_divisor divisors[WICK_MAX_DIVISORS];
    uint64_t strides[WICK_MAX_INDEXED][WICK_MAX_SLOTS];
    wick_word params[WICK_MAX_PARAMS];
    char *origins[WICK_MAX_ACCESSES];
    wick_indexed_axis axes[WICK_MAX_RANK];
    wick_indexed_outline outline;
    uint64_t lanes;      /* the positions on the first range of axes */
    uint64_t strips_end; /* the size of the axis that is cut into strips */
    uint64_t held_end;   /* and of the one that is cut into quarters */
    wick_divisor serial; /* the positions on the last range */
    wick_sorted_update sorted;

    /* For an op that runs in place: the points in a block's whole rows, and where long ones wait.
     */
    uint64_t span;
    char *buffer;

    /* For reporting an index that is out of range. */
    wick_fault_target fault;
    int8_t operands[WICK_MAX_ACCESSES];
    int8_t starts[WICK_MAX_INDEXED][WICK_MAX_SLOTS], places[WICK_MAX_INDEXED][WICK_MAX_SLOTS];

    uint32_t numbers; /* the accesses whose origins are a number's bits, for WICK_NUMBERS */
} wick_indexed_problem;

#endif
