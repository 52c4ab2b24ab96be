/* What the parts of attention's driver share. */
#ifndef WICK_DRIVERS_ATTENTION_DRIVER_H
#define WICK_DRIVERS_ATTENTION_DRIVER_H

#include "attention_launch.h"
#include "product/microkernels.h"

typedef struct wick_attention_problem wick_attention_problem;

/* The CPU takes a span of rows through a block of keys at a time. A task's spans share each block.
 * Offsets are into one thread's part of the workspace. */
typedef struct wick_attention_tiling {
    const wick_microkernel *kernels; /* of the dtype that it computes in */
    /* Those of the two products: the same, or ones that take words of narrower factors. */
    const wick_microkernel *scoring, *gathering;
    ptrdiff_t lanes; /* every row of a buffer holds a multiple of this many elements */
    bool is_along;   /* rows are too few to fill a vector, so a row's scores run along one */
    bool stages_keys, stages_values;
    ptrdiff_t span_rows, task_rows, block_keys;
    ptrdiff_t row_tasks; /* that cover a unit's rows */
    ptrdiff_t query_pitch, value_pitch;
    size_t queries, sums, peaks, totals, keys, values, scores, biases, scratch;
    size_t earlier, zeros, finite; /* a span's sums, one row, and a block's values: for hidden.c */
    size_t finite_panels;          /* and those values packed, if `gathering` takes words */
    size_t start, thread_bytes;
} wick_attention_tiling;

typedef struct wick_attention {
    wick_attention_problem problem;
    wick_attention_tiling tiling;

    /* On CUDA, where the kernel may be compiled for its block. */
    wick_attention_block block;
    struct wick_attention_grid grid;
    bool is_special;
} wick_attention;

static inline int64_t wick_unit_offset(const wick_attention_problem *problem, int operand,
                                       int64_t unit) {
    int64_t offset = 0;
    for (int64_t axis = problem->unit_rank; axis-- > 0; unit /= problem->unit_shape[axis])
        offset += unit % problem->unit_shape[axis] * problem->strides[operand].unit[axis];
    return offset;
}

static inline int64_t wick_row_offset(const wick_attention_problem *problem, int operand,
                                      int64_t row) {
    return row / problem->group * problem->strides[operand].line +
           row % problem->group * problem->strides[operand].head;
}

/* The end of the keys that a row may see, or `end` if that comes first. */
static inline int64_t wick_reach(const wick_attention_problem *problem, int64_t row, int64_t end) {
    const int64_t reach = problem->first_reach + row / problem->group;
    return reach < end ? reach : end;
}

/* Whether sums may be scaled afterwards, and stay in f32's range. */
static inline bool wick_is_plain_scale(double scale) {
    return scale >= 0x1p-16 && scale <= 0x1p16;
}

wick_status wick_attention_infer(const wick_request *request, const wick_plan *plan,
                                 wick_tensor *outputs);

/* Describes a call that `infer` has passed, with its keys in one run. */
void wick_attention_describe(const wick_request *request, const wick_plan *plan,
                             wick_attention_problem *problem);

/* Splits the keys into `wanted` runs, or as many as are no shorter than `shortest`. */
void wick_attention_split_keys(wick_plan *plan, ptrdiff_t wanted, ptrdiff_t shortest);

void wick_attention_run_cpu(const wick_plan *plan, const wick_run *run);

wick_status wick_attention_plan_cuda(wick_plan *plan);
wick_status wick_attention_run_cuda(const wick_plan *plan, const wick_run *run);
void wick_attention_explain_cuda(const wick_plan *plan, wick_text *text);

/* The places of the parameters. */
enum {
    WICK_ATTENTION_CAUSAL,
    WICK_ATTENTION_SCALE,
    WICK_ATTENTION_SOFTCAP
};

#endif
