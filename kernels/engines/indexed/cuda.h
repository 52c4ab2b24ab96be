/* What the CUDA halves of the indexed and update planners share. */
#ifndef WICK_ENGINES_INDEXED_CUDA_H
#define WICK_ENGINES_INDEXED_CUDA_H

#include "schedule.h"

/* problem.c. Fills in all but the axes. */
void wick_describe_indexed(const wick_plan *plan, const wick_run *run, wick_indexed_problem *call);

/* Sets the axes, whose ranges the call's outline has already. */
void wick_set_indexed_axes(wick_indexed_problem *call, const wick_axes *axes);

typedef struct wick_indexed_launch {
    const char *variant;
    double visits;    /* a kernel is specialised only for many */
    bool holds_many;  /* if it is, a thread takes several of the things at a time */
    ptrdiff_t things; /* for each of which there is a thread */
    ptrdiff_t blocks; /* in their place, for a kernel that shares out its work in another way */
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
