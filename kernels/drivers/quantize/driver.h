/* What the parts of the planner of `quantize` share. */
#ifndef WICK_DRIVERS_QUANTIZE_DRIVER_H
#define WICK_DRIVERS_QUANTIZE_DRIVER_H

#include "encode/leaves.h"
#include "engine.h"

enum {
    X,
    IMPORTANCE,
    OUT
};

typedef struct schedule {
    wick_tensor importance; /* broadcast to x */
    ptrdiff_t blocks, row_blocks;

    /* On the CPU. */
    const struct wick_quantize_leaves *leaves;
    ptrdiff_t lanes;
    size_t buffer_bytes;

    /* On a GPU: the encoding's tables, which are copied to the workspace. */
    size_t runs, counts_at, digits_at;
} schedule;

static inline const schedule *schedule_of(const wick_plan *plan) {
    return (const schedule *)plan->state;
}

void wick_quantize_plan_cpu(wick_plan *plan, schedule *s);
wick_status wick_quantize_run_cpu(const wick_plan *plan, const wick_run *run);

wick_status wick_quantize_plan_cuda(wick_plan *plan, schedule *s);
wick_status wick_quantize_run_cuda(const wick_plan *plan, const wick_run *run);

/* `element` is what to call the element of x that has the fault. */
wick_status wick_quantize_refuse(wick_encode_fault fault, const char *element, float value,
                                 const wick_format *format);

#endif
