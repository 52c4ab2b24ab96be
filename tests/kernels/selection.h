/* Chooses the kernels that a run tests. */
#ifndef TESTS_KERNELS_SELECTION_H
#define TESTS_KERNELS_SELECTION_H

#include "support/kernel.h"

/* Kernels in the registry's order. */
typedef struct selection {
    kernel *kernels;
    size_t count;
} selection;

/* The built-in kernels whose labels match a shell pattern. The caller frees them. */
selection select_matching(const char *pattern);

/* Keeps a few that reach every op, every dtype as an input and as an output, and the f32 form of
 * every op that approximates. */
void keep_cover(selection *chosen);

/* Keeps one for each way that element sizes combine, which is all that the planner sees. */
void keep_each_size(selection *chosen);

/* Of those, keeps the ones whose operands all have one size. */
void keep_each_uniform_size(selection *chosen);

#endif
