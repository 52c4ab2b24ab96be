/* What the rest of the runtime needs of CUDA. */
#ifndef WICK_SRC_CUDA_CUDA_H
#define WICK_SRC_CUDA_CUDA_H

#include "../planner.h"

/* Whether there is a driver and a device. */
bool wick_cuda_available(void);

/* Checks that a plan's op can run on its device. */
wick_status wick_cuda_plan(const wick_plan *plan);

typedef struct wick_launch {
    const wick_cuda_code *code; /* null for that of the plan's signature */
    const char *variant;        /* a string constant */
    uint64_t blocks;            /* wanted: the kernel must loop, as it may be given fewer */
    unsigned threads, shared_bytes;
    void **arguments;
} wick_launch;

/* Queues a kernel on the plan's stream, after loading it if this is its first use. */
wick_status wick_cuda_launch(const wick_plan *plan, const wick_run *run, const wick_launch *launch);

/* Runs a plan with a workspace that is allocated and freed in its stream's order. */
wick_status wick_cuda_execute_once(const wick_plan *plan, wick_run *run);

/* For n below 2^(bits - 1), n / divisor is (the high half of n * multiplier, plus n) >> shift. */
void wick_invert(uint64_t divisor, int bits, uint64_t *multiplier, uint64_t *shift);

#endif
