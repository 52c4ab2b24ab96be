/* A task: one thread's block of a product's output, summed over the whole depth. */
#ifndef WICK_SRC_TILE_TASK_H
#define WICK_SRC_TILE_TASK_H

#include "engine.h"

typedef struct wick_tile_task {
    const wick_tiling *tiling;
    const wick_tile_kernels *kernels;
    const wick_plan *plan;
    const wick_run *run;
    char *workspace; /* the thread's part */
    wick_block block;
    wick_grid a, b, sums, bias;  /* from the block's corner; the rows of a and b are their lines */
    const char *next_a, *next_b; /* the corners of the block after this one */
    const char *copied_b;        /* a whole b that the workspace holds, or null */
} wick_tile_task;

/* Adds part of the depth to the sums with the strip kernels, and if it is the last, finishes. */
void wick_multiply_strips(wick_tile_task *task, ptrdiff_t k, ptrdiff_t depth);

/* Computes the matrices from `first` to `end` of a product that `is_small`. */
void wick_multiply_small(wick_tile_task *task, ptrdiff_t first, ptrdiff_t end);

/* Points the task at its block of the output and of the bias, if the kernels use those. */
static inline void wick_find_sums(wick_tile_task *task) {
    const wick_sink *sink = &task->tiling->sink;
    if (task->tiling->in_output)
        wick_sink_locate(sink, WICK_SINK_OUT, task->run->data[task->plan->op->input_count],
                         &task->block, &task->sums);
    if (sink->has_bias_already)
        wick_sink_locate(sink, WICK_SINK_BIAS, task->run->data[sink->bias], &task->block,
                         &task->bias);
}

/* Rows of a as the kernels read them. If they must be copied, `copied_rows` of them are. */
static inline wick_grid wick_rows_of_a(const wick_tile_task *task, ptrdiff_t row, ptrdiff_t k,
                                       ptrdiff_t depth) {
    const wick_tiling *tiling = task->tiling;
    const wick_grid from = wick_grid_at(task->a, row, k);
    if (tiling->copied_rows == 0)
        return from;
    wick_grid_widen(task->plan->context->movers, task->kernels, task->workspace, tiling->a_pitch,
                    from, tiling->a.dtype, wick_lesser(task->block.rows - row, tiling->copied_rows),
                    depth);
    return (wick_grid){task->workspace, tiling->a_pitch, task->kernels->size};
}

/* Gives the block's rows from `first` to `end` to the sink, if it has anything to do. */
static inline void wick_finish_rows(const wick_tile_task *task, ptrdiff_t first, ptrdiff_t end,
                                    char *sums) {
    if (!task->tiling->needs_sink)
        return;
    wick_block block = task->block;
    block.row += first;
    block.rows = end - first;
    wick_sink_write(&task->tiling->sink, task->plan, task->run, block, sums, task->sums.pitch);
}

#endif
