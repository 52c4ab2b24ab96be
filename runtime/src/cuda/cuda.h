/* What planners, and the rest of the runtime, need of CUDA. */
#ifndef WICK_SRC_CUDA_CUDA_H
#define WICK_SRC_CUDA_CUDA_H

#include "../planner.h"
#include "driver.h"

/* Checks that a plan's op can run on its device. */
wick_status wick_cuda_plan(const wick_plan *plan);

/* The GPU that a plan is for, in a planner's `plan` and `run`. It may be a nominal one. */
const wick_gpu *wick_gpu_of(const wick_plan *plan);

/* Whether kernels that are compiled for an architecture may use wgmma. Later ones lack it. */
static inline bool wick_has_warp_groups(int architecture) {
    return architecture / 10 == 9;
}

/* What a kernel is specialised on. Each value of the bytes, padding included, is a kernel of its
 * own. Only when one is compiled, `write` adds C++ between the prelude and the skeleton. */
typedef struct wick_constants {
    const void *data;
    size_t bytes;
    void (*write)(const void *data, wick_text *text);
} wick_constants;

/* False if the kernel will come from embedded PTX, for which a launch's constants are ignored.
 * A null `code` is that of the plan's signature. */
bool wick_cuda_specialises(const wick_plan *plan, const wick_cuda_code *code);

/* For a planner whose kernels heed WICK_NUMBERS: takes the numbers by value, if they can. */
void wick_take_numbers(wick_plan *plan, const wick_cuda_code *code);

typedef struct wick_launch {
    const wick_cuda_code *code; /* null for that of the plan's signature */
    const char *variant;        /* a string constant */
    wick_constants constants;   /* all zeros for none */
    uint32_t numbers;   /* the macro WICK_NUMBERS: which of its pointers are numbers instead */
    uint64_t blocks;    /* wanted: the kernel must loop, as it may be given fewer */
    bool is_whole_grid; /* it is given exactly that many, which is below 2^31 */
    unsigned threads;
    unsigned shared_bytes; /* dynamic; with the static ones, at most the GPU's shared_bytes */
    void **arguments;
} wick_launch;

/* Queues a kernel on the plan's stream, after loading it if this is its first use. */
wick_status wick_cuda_launch(const wick_plan *plan, const wick_run *run, const wick_launch *launch);

/* Runs a plan. If it lacks a workspace, one is allocated and freed in its stream's order. */
wick_status wick_cuda_execute(const wick_plan *plan, const wick_run *run);

/* Opens the library whose path is in an environment variable; or if that is not set, the one of a
 * name, on the loader's path or in a CUDA toolkit. Null if there is none. */
void *wick_toolkit_library(const char *variable, const char *name);

/* Adds bytes to a hash, which starts as 0. Its high bits are the best mixed. */
uint64_t wick_hash(uint64_t sum, const void *data, size_t bytes);

/* For n below 2^63, n / divisor is (the high half of n * multiplier, plus n) >> shift. */
void wick_invert(uint64_t divisor, uint64_t *multiplier, uint64_t *shift);

#endif
