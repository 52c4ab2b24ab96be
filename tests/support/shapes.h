/* Seeded shapes, and ways to lay them out in memory. None of these allocates an image. */
#ifndef TESTS_SUPPORT_SHAPES_H
#define TESTS_SUPPORT_SHAPES_H

#include "support/samples.h"

/* A view, and an image of the buffer around it. Both count in elements. */
typedef struct operand {
    wick_tensor view; /* its data and device are filled in for each call */
    size_t offset;    /* of the view's first element */
    size_t length;
    void *image;
} operand;

typedef struct shape {
    int rank;
    int64_t sizes[WICK_MAX_RANK];
} shape;

/* What to do to a row-major layout. */
typedef struct arrangement {
    int order[WICK_MAX_RANK]; /* the axes, from the slowest in memory to the fastest */
    int64_t
        steps[WICK_MAX_RANK];    /* by axis: 1 is dense, -2 every second one backwards, 0 repeats */
    int64_t gaps[WICK_MAX_RANK]; /* by axis: elements of padding after each run of it */
    int64_t alignment;           /* a power of two that divides each run's pitch */
    size_t before, after;        /* elements around the view */
} arrangement;

arrangement row_major(void);

/* Any rank, sometimes empty, with up to about `limit` elements. */
shape random_shape(random_state *random, int64_t limit);

/* A shape that broadcasts to `full`. */
shape random_part(random_state *random, const shape *full);

/* Rows that suit wide loads, though they may have any length. */
arrangement aligned_rows(void);

arrangement random_arrangement(random_state *random, int rank, bool may_repeat);

operand arrange(wick_dtype dtype, const shape *sizes, const arrangement *how);

#endif
