/* A task: one thread's block of a product's output, summed over the whole depth. */
#ifndef WICK_ENGINES_PRODUCT_GEMM_TASK_H
#define WICK_ENGINES_PRODUCT_GEMM_TASK_H

#include "gemm.h"

typedef struct wick_gemm_task {
    const wick_gemm *gemm;
    const wick_microkernel *kernels;
    const wick_plan *plan;
    const wick_run *run;
    char *workspace; /* the thread's part */
    wick_block block;
    wick_grid a, b, sums, bias;  /* from the block's corner; the rows of a and b are their lines */
    const char *next_a, *next_b; /* the corners of the block after this one */
    const char *copied_b;        /* a whole b that the workspace holds, or null */
    int least_copied;            /* the least exponent in that copy */
    const char *screened_a;      /* the corner of a that the last block had */
    int least_of_a;              /* the least exponent that has been seen in those rows */
} wick_gemm_task;

/* Adds part of the depth to the sums with the microkernel, and if it is the last, finishes. */
void wick_multiply_panels(wick_gemm_task *task, ptrdiff_t k, ptrdiff_t depth);

/* Computes the matrices from `first` to `end` of a product that `is_small`. */
void wick_multiply_small(wick_gemm_task *task, ptrdiff_t first, ptrdiff_t end);

/* Points the task at its block of the output and of the bias, if the kernels use those. */
static inline void wick_find_sums(wick_gemm_task *task) {
    const wick_output *output = &task->gemm->output;
    if (task->gemm->in_output)
        wick_output_locate(output, WICK_OUTPUT_OUT, task->run->data[task->plan->op->input_count],
                           &task->block, &task->sums);
    if (task->gemm->adds_bias)
        wick_output_locate(output, WICK_OUTPUT_BIAS,
                           task->run->data[task->gemm->product.operands[WICK_BIAS]], &task->block,
                           &task->bias);
}

/* Rows of a as the kernels read them. If they must be copied, `copied_rows` of them are. */
static inline wick_grid wick_rows_of_a(const wick_gemm_task *task, ptrdiff_t row, ptrdiff_t k,
                                       ptrdiff_t depth) {
    const wick_gemm *gemm = task->gemm;
    const wick_grid from = wick_grid_at(task->a, row, k);
    if (gemm->copied_rows == 0)
        return from;
    wick_grid_widen(task->plan->context->movers, task->kernels, task->workspace, gemm->a_pitch,
                    from, gemm->a.dtype, wick_lesser(task->block.rows - row, gemm->copied_rows),
                    depth);
    return (wick_grid){task->workspace, gemm->a_pitch, task->kernels->size};
}

/* Gives the block's rows from `first` to `end` to the output stage, if it has anything to do. */
static inline void wick_finish_rows(const wick_gemm_task *task, ptrdiff_t first, ptrdiff_t end,
                                    char *sums) {
    if (!task->gemm->needs_output)
        return;
    wick_block block = task->block;
    block.row += first;
    block.rows = end - first;
    wick_output_write(&task->gemm->output, task->plan, task->run, block, sums, task->sums.pitch);
}

#endif
