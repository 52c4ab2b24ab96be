/* What the rest of the runtime needs of CUDA. */
#ifndef WICK_SRC_CUDA_CUDA_H
#define WICK_SRC_CUDA_CUDA_H

#include <wick/plan.h>

#include "../error.h"

/* Whether there is a driver and a device. */
bool wick_cuda_available(void);

/* Checks that a plan's op can run on its device. */
wick_status wick_cuda_plan(const wick_plan *plan);

/* Loads the kernel that a plan will run if its pointers are aligned. */
wick_status wick_cuda_prepare(const wick_plan *plan);

/* Queues a plan's kernel on its context's stream. */
wick_status wick_cuda_run(const wick_plan *plan, void *const *data);

const char *wick_cuda_variant(const wick_plan *plan);
void wick_cuda_explain(const wick_plan *plan, wick_text *text);

#endif
