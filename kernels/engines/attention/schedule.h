/* The plan of a softmax that runs on tiles, as attention does. */
#ifndef WICK_ENGINES_ATTENTION_SCHEDULE_H
#define WICK_ENGINES_ATTENTION_SCHEDULE_H

#include "attention.h"
#include "attention_launch.h"
#include "indexed/indexed.h"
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
    /* With few rows, what multiplies the keys, the values, and lines that are staged. They are all
     * null in f64, and if a line is no whole vectors. */
    const wick_line_kernels *lines[3];
    ptrdiff_t span_rows, task_rows, block_keys;
    ptrdiff_t row_tasks; /* that cover a unit's rows */
    ptrdiff_t query_pitch, value_pitch;
    size_t queries, sums, peaks, totals, sights, reaches, pages, list, keys, values, scores,
        scratch;
    size_t tables[WICK_HOOK_INPUTS], stages[WICK_HOOK_INPUTS]; /* of the hook's inputs */
    size_t kept, zeros, finite; /* a tile's scores, one row, and a block's values: for hidden.c */
    size_t finite_panels;       /* and those values packed, if `gathering` takes words */
    size_t start, thread_bytes;
} wick_attention_tiling;

typedef struct wick_attention {
    const wick_attention_form *form;
    wick_attention_problem problem;
    int8_t operands[WICK_ATTENTION_ACCESSES]; /* of each access; or -1 */

    /* What generated code reads, as it does for any indexed op. */
    int64_t values[WICK_MAX_VALUES];
    uint64_t strides[WICK_MAX_OPERANDS][WICK_MAX_SLOTS];
    int8_t starts[WICK_MAX_OPERANDS][WICK_MAX_SLOTS];

    wick_attention_tiling tiling;

    /* On CUDA, where the kernel may be compiled for its block. */
    wick_attention_block block;
    struct wick_attention_grid grid;
    bool is_special;
} wick_attention;

static inline const wick_attention *wick_attention_of(const wick_plan *plan) {
    return (const wick_attention *)plan->state;
}

static inline const wick_attention_leaves *wick_attention_leaves_of(const wick_plan *plan) {
    return ((const struct wick_indexed_leaves *)plan->leaves)->special;
}

/* The tensor that an access is to; one of zeros if there is none. */
static inline const wick_tensor *wick_accessed(const wick_plan *plan, int access) {
    static const wick_tensor none;
    const int operand = (int)wick_attention_of(plan)->operands[access];
    return operand < 0 ? &none : &plan->operands[operand];
}

static inline bool wick_has_formats(const wick_plan *plan) {
    return wick_accessed(plan, WICK_ATTENTION_K)->format ||
           wick_accessed(plan, WICK_ATTENTION_V)->format;
}

static inline int64_t wick_row_offset(const wick_attention_problem *problem, int access,
                                      int64_t row) {
    return row / problem->group * problem->strides[access].query +
           row % problem->group * problem->strides[access].head;
}

/* Whether sums may be scaled afterwards, and stay in f32's range. */
static inline bool wick_is_plain_scale(double scale) {
    return scale >= 0x1p-16 && scale <= 0x1p16;
}

/* problem.c */
wick_status wick_attention_infer(const wick_request *request, const wick_plan *plan,
                                 wick_tensor *outputs);

/* Describes a call that `infer` has passed, with its keys in one run. */
wick_status wick_attention_describe(const wick_request *request, wick_plan *plan);

/* A walk that has what is the same for every row. */
void wick_begin_attention_walk(const wick_plan *plan, wick_walk *walk);

/* Its numbers are a length and how many keys there are. */
wick_status wick_refuse_length(const wick_op *op, const int64_t *numbers);

/* planner.c. Splits the keys into `wanted` runs, or as many as are no shorter than `shortest`. */
void wick_attention_split_keys(wick_plan *plan, ptrdiff_t wanted, ptrdiff_t shortest);

/* tiling.c */
void wick_attention_plan_cpu(wick_plan *plan);
void wick_attention_explain_cpu(const wick_plan *plan, wick_text *text);

/* run.c */
wick_status wick_attention_run_cpu(const wick_plan *plan, const wick_run *run);

/* cuda.c */
wick_status wick_attention_plan_cuda(wick_plan *plan);
int wick_attention_shared_bytes(const wick_plan *plan, wick_attention_block block);
void wick_attention_explain_cuda(const wick_plan *plan, wick_text *text);

/* launch.c */
wick_status wick_attention_run_cuda(const wick_plan *plan, const wick_run *run);

#endif
