/* A call of a recurrence, as its planner describes it for any device. */
#ifndef WICK_RECURRENCE_PROBLEM_H
#define WICK_RECURRENCE_PROBLEM_H

#ifndef __CUDACC__
#include <stdbool.h>
#endif

#include <wick/arguments.h>

/* The axes that are not batch. A lane has a row of the state, and no step reads another lane's. */
enum {
    WICK_STEPS,
    WICK_STATE_ROW,
    WICK_STATE_LANES,
    WICK_RECURRENCE_AXES
};

enum {
    WICK_MAX_BATCH = WICK_MAX_RANK - 2,
    WICK_MAX_WORDS = 32, /* values that a step makes of sizes and parameters */

    /* On CUDA a block has a warp for each part of its lanes' rows. */
    WICK_GPU_LANES = 32,
    WICK_MOST_ROW_PARTS = 16,
    WICK_MOST_IN_PART = 16, /* elements that a thread holds in registers */
    WICK_GATHERING_THREADS = 256
};

/* In bytes, and 0 along an axis that the operand lacks or is broadcast along. */
typedef struct wick_track_strides {
    int64_t along[WICK_RECURRENCE_AXES], batch[WICK_MAX_BATCH];
} wick_track_strides;

typedef struct wick_recurrence_problem {
    int64_t sizes[WICK_RECURRENCE_AXES];
    int64_t batch[WICK_MAX_BATCH]; /* from the innermost, and then ones */
    int64_t batch_count;
    int64_t tiles; /* that the lanes are cut into. A task is a tile of one of the batch. */
    int64_t chunk; /* steps from one checkpoint of a backward op to the next */
    wick_track_strides strides[WICK_MAX_OPERANDS];
    wick_word words[WICK_MAX_WORDS];
} wick_recurrence_problem;

/* The argument of the CUDA kernels. */
typedef struct wick_recurrence_call {
    wick_recurrence_problem problem;
    char *data[WICK_MAX_OPERANDS];     /* null for an input that is left out */
    char *partial[WICK_MAX_OPERANDS];  /* each task's share of a gradient */
    int64_t counts[WICK_MAX_OPERANDS]; /* of a gradient's elements */
    char *rows;                        /* each block's copies of its state, if it needs any */
    int64_t row_copies;
    int64_t in_part; /* elements of a row */
} wick_recurrence_call;

#ifdef __CUDACC__
#define WICK_ON_ANY_DEVICE static __device__ __forceinline__
#else
#define WICK_ON_ANY_DEVICE static inline
#endif

/* An operand's offset at a numbered position of the batch. */
WICK_ON_ANY_DEVICE int64_t wick_batch_offset(const wick_recurrence_problem *p, int operand,
                                             int64_t number) {
    int64_t offset = 0;
    for (int axis = 0; axis < WICK_MAX_BATCH && number > 0; axis++) {
        const int64_t size = p->batch[axis] > 0 ? p->batch[axis] : 1;
        offset += number % size * p->strides[operand].batch[axis];
        number /= size;
    }
    return offset;
}

/* How many positions of the batch share each element of an operand. */
WICK_ON_ANY_DEVICE int64_t wick_count_sharers(const wick_recurrence_problem *p, int operand) {
    int64_t count = 1;
    for (int axis = 0; axis < WICK_MAX_BATCH; axis++)
        count *= p->strides[operand].batch[axis] ? 1 : p->batch[axis];
    return count;
}

/* The number of one of those, given that of the operand's own position. */
WICK_ON_ANY_DEVICE int64_t wick_sharer(const wick_recurrence_problem *p, int operand, int64_t own,
                                       int64_t sharer) {
    int64_t number = 0, scale = 1;
    for (int axis = 0; axis < WICK_MAX_BATCH && (own > 0 || sharer > 0); axis++) {
        const int64_t size = p->batch[axis] > 0 ? p->batch[axis] : 1;
        const bool is_own = p->strides[operand].batch[axis] != 0;
        number += (is_own ? own : sharer) % size * scale;
        own /= is_own ? size : 1;
        sharer /= is_own ? 1 : size;
        scale *= size;
    }
    return number;
}

#endif
