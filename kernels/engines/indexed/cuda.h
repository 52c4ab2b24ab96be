/* What the CUDA halves of the indexed and update planners share. */
#ifndef WICK_ENGINES_INDEXED_CUDA_H
#define WICK_ENGINES_INDEXED_CUDA_H

#include "schedule.h"

/* problem.c. Fills in all but the axes. */
void wick_describe_indexed(const wick_plan *plan, const wick_run *run, wick_indexed_problem *call);

/* Cuts an axis into quarters, so that a lane has a point in each. */
void wick_hold_along(wick_indexed_problem *call, wick_axes *axes, int axis);

/* Sets the axes, whose ranges the call's outline has already. */
void wick_set_indexed_axes(wick_indexed_problem *call, const wick_axes *axes);

/* Of a size, all that a kernel is told is whether it fits in 32 bits. Small settings it knows. */
void wick_know_values(const int8_t *settings, const int64_t *values, uint8_t *known);

/* Writes a `wick_indexed_constants`. */
void wick_write_known(const void *data, wick_text *text);

/* Whether a launch that visits so many points, or taps, has a kernel of its own. */
bool wick_is_specialised(const wick_plan *plan, double visits);

typedef struct wick_indexed_launch {
    const char *variant;
    bool is_specialised;
    bool holds_many; /* a thread takes WICK_MOST_HELD points at a time, as only such a kernel can */
    ptrdiff_t blocks;
    unsigned shared_bytes;
} wick_indexed_launch;

wick_status wick_launch_indexed(const wick_plan *plan, const wick_run *run,
                                wick_indexed_problem *call, wick_indexed_launch launch);

/* cuda.c. A launch that computes each element, which access 0 writes. */
typedef struct wick_elements {
    const char *variant;
    const char *packs; /* the variant for 16 bytes at a time, if it only copies; or null */
    ptrdiff_t size;    /* of an element */
    int64_t taps;

    /* The access that most is read through, or 0; how far it moves along each axis; and the union
     * of the strides that subscripts move it by. */
    int source;
    size_t distances[WICK_MAX_RANK];
    uint64_t strides;
} wick_elements;

/* It chooses how to walk the axes, and changes them. */
wick_status wick_launch_elements(const wick_plan *plan, const wick_run *run,
                                 wick_indexed_problem *call, wick_axes *axes,
                                 const wick_elements *elements);

#endif
