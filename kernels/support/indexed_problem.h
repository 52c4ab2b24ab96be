/* An indexed op on CUDA, as its planner describes it to the kernel. */
#ifndef WICK_INDEXED_PROBLEM_H
#define WICK_INDEXED_PROBLEM_H

#include <wick/arguments.h>
#include <wick/fault.h>

/* Its limits, on any device. */
enum {
    WICK_MAX_INDEXED = 8, /* operands */
    WICK_MAX_SLOTS = 8,
    WICK_MAX_GROUPS = 16,
    WICK_MAX_VALUES = 80,
    WICK_MAX_ACCESSES = 20,
    WICK_MAX_LOADS = 32
};

typedef struct wick_indexed_axis {
    uint64_t extent, multiplier, shift;
    int64_t loop;
    uint64_t steps[WICK_MAX_ACCESSES];
} wick_indexed_axis;

/* Axes run from the innermost. An update's serial axes come last. */
typedef struct wick_indexed_problem {
    int64_t values[WICK_MAX_VALUES];
    uint64_t strides[WICK_MAX_INDEXED][WICK_MAX_SLOTS];
    wick_word params[WICK_MAX_PARAMS];
    uint64_t origins[WICK_MAX_ACCESSES];
    wick_indexed_axis axes[WICK_MAX_RANK];
    uint64_t rank, points;
    uint64_t parallel_axes, lanes, parts; /* of an update */
    uint64_t rows_per_block, buffer;      /* of an op that runs in place */

    /* For reporting an index that is out of range. */
    wick_fault_target fault;
    int8_t operands[WICK_MAX_ACCESSES];
    int8_t starts[WICK_MAX_INDEXED][WICK_MAX_SLOTS], places[WICK_MAX_INDEXED][WICK_MAX_SLOTS];
} wick_indexed_problem;

#endif
