/* Axes that several operands are walked along together, each with a stride of its own.
 *
 * To add a row of 3 to a matrix of 4 x 5 x 3, a planner adds three axes and merges them. That
 * leaves one of size 3, and one of size 20 on which the row's stride is 0. */
#ifndef WICK_WALK_AXES_H
#define WICK_WALK_AXES_H

#include <wick/tensor.h>

#include "planning.h"

enum {
    WICK_MAX_AXES =
        WICK_MAX_RANK + 4, /* a planner may split axes, as into groups, or make some up */
    WICK_MAX_STRIDES = 20  /* an operand that is read in two places has two */
};

typedef struct wick_axis {
    ptrdiff_t size;
    int label;                           /* axes merge only if theirs are equal */
    ptrdiff_t strides[WICK_MAX_STRIDES]; /* in bytes, by operand */
} wick_axis;

/* Axis 0 is the innermost. Positions are numbered along it first. */
typedef struct wick_axes {
    int rank, operands;
    ptrdiff_t count; /* of positions */
    wick_axis at[WICK_MAX_AXES];
} wick_axes;

static inline void wick_begin_axes(wick_axes *axes, int operands) {
    axes->rank = 0;
    axes->operands = operands;
    axes->count = 1;
}

/* Adds an axis outside the others, for the caller to give its strides. One of size 1 is dropped. */
static inline wick_axis *wick_add_axis(wick_axes *axes, int64_t size) {
    wick_axis *axis = &axes->at[axes->rank];
    axis->size = (ptrdiff_t)size;
    axis->label = 0;
    axes->count = (ptrdiff_t)((size_t)axes->count * (size_t)size); /* it wraps only before a 0 */
    axes->rank += size != 1;
    return axis;
}

/* Moves an axis to an earlier place. */
void wick_promote_axis(wick_axes *axes, int axis, int place);

/* How near to each other an operand's elements are along an axis. If it repeats, they are far. */
static inline size_t wick_distance(const wick_axis *axis, int operand) {
    return (size_t)wick_magnitude(axis->strides[operand]) - 1;
}

/* Puts the axes on which the leader's elements are nearest first. */
void wick_sort_axes(wick_axes *axes, int leader);

/* Reverses the axes on which the leader runs downwards, and moves each operand's origin to suit. */
void wick_turn_axes(wick_axes *axes, int leader, ptrdiff_t *origins);

/* Joins an axis to the one inside it, if every operand carries on there with the same stride. */
static inline bool wick_join_axes(wick_axis *inner, const wick_axis *outer, int operands) {
    bool continues = inner->label == outer->label;
    for (int i = 0; continues && i < operands; i++)
        continues = (size_t)outer->strides[i] == (size_t)inner->strides[i] * (size_t)inner->size;
    inner->size *= continues ? outer->size : 1;
    return continues;
}

/* Joins all that can be. Afterwards the rank is at least 1, and `at` has at least two axes: any
 * that are made up have size 1 and strides of 0. No positions leave no axes but those. */
void wick_merge_axes(wick_axes *axes);

/* How many positions, from a numbered one, follow each other along the innermost axis. */
static inline ptrdiff_t wick_run_from(const wick_axis *inner, ptrdiff_t number) {
    return inner->size - (number < inner->size ? number : number % inner->size);
}

/* An operand's offset at a numbered position of the axes from `first` on. */
static inline ptrdiff_t wick_offset_on(const wick_axes *axes, int first, int operand,
                                       ptrdiff_t number) {
    ptrdiff_t offset = 0;
    const wick_axis *axis = &axes->at[first];
    for (; number > 0 && number >= axis->size; number /= axis++->size)
        offset += number % axis->size * axis->strides[operand];
    return number > 0 ? offset + number * axis->strides[operand] : offset;
}

/* Moves every operand's pointer by that offset. An empty operand's may be null. */
static inline void wick_seek(const wick_axes *axes, int first, ptrdiff_t number, char **pointers) {
    for (const wick_axis *axis = &axes->at[first]; number > 0; axis++) {
        const ptrdiff_t rest = number < axis->size ? 0 : number / axis->size;
        const ptrdiff_t place = number - rest * axis->size;
        for (int i = 0; i < axes->operands; i++)
            /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): each has one */
            pointers[i] = (char *)((uintptr_t)pointers[i] + (uintptr_t)(place * axis->strides[i]));
        number = rest;
    }
}

/* The rest is for plain lists of sizes in a tensor's order, where the last axis is the innermost.
 */

/* The position with a number. */
static inline void wick_unravel(int64_t number, int rank, const int64_t *sizes, int64_t *position) {
    while (rank-- > 0) {
        /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): an empty axis has no positions */
        const int64_t rest = number < sizes[rank] ? 0 : number / sizes[rank];
        position[rank] = number - rest * sizes[rank];
        number = rest;
    }
}

/* Its offset, in the unit of the strides. */
static inline int64_t wick_offset_in(int rank, const int64_t *sizes, const int64_t *strides,
                                     int64_t number) {
    int64_t offset = 0;
    for (; number > 0 && number >= sizes[rank - 1]; number /= sizes[--rank])
        offset += number % sizes[rank - 1] * strides[rank - 1];
    return number > 0 ? offset + number * strides[rank - 1] : offset;
}

/* Steps to the next position. After the last it goes back to the first, and returns false. */
static inline bool wick_count_on(ptrdiff_t *position, const ptrdiff_t *sizes, int rank) {
    while (rank-- > 0) {
        if (++position[rank] < sizes[rank])
            return true;
        position[rank] = 0;
    }
    return false;
}

#endif
