/* Running a product: walking its blocks, and the depth of each. */
#include <limits.h>
#include <string.h>

#include "task.h"

typedef struct job {
    const wick_gemm *gemm;
    const wick_plan *plan;
    const wick_run *run;
} job;

/* With several groups of rows, each takes a few columns in turn, while they are in the cache, and
 * prefetches its share of the next few. */
static void multiply_dots(const wick_gemm_task *task, ptrdiff_t k, ptrdiff_t depth) {
    wick_dots_kernel *const *kernels = task->kernels->dots[task->gemm->b.dtype];
    const ptrdiff_t rows = task->block.rows, columns = task->block.columns;
    const ptrdiff_t groups = wick_pieces(rows, WICK_DOT_ROWS);
    const ptrdiff_t span = groups == 1 ? columns : WICK_DOT_COLUMNS;
    const wick_grid a = wick_rows_of_a(task, 0, k, depth);
    wick_dots dots = {.a_pitch = a.pitch,
                      .b_pitch = task->b.pitch,
                      .depth = depth,
                      .out_pitch = task->sums.pitch,
                      .adds = k > 0,
                      .words = task->gemm->product.step.words};
    for (ptrdiff_t column = 0; column < columns; column += span) {
        dots.b = wick_grid_at(task->b, column, k).data;
        dots.columns = wick_lesser(columns - column, span);
        for (ptrdiff_t row = 0, left = groups; row < rows; row += WICK_DOT_ROWS) {
            dots.a = wick_grid_at(a, row, 0).data;
            dots.out = wick_grid_at(task->sums, row, column).data;
            dots.ahead = (WICK_DOT_COLUMNS >> --left) * task->b.pitch;
            kernels[wick_lesser(rows - row, WICK_DOT_ROWS) - 1](&dots);
        }
    }
    if (k + depth == task->gemm->depth)
        wick_finish_rows(task, 0, rows, task->sums.data);
}

/* An empty depth leaves zeros, or a fold's identity, which still get their bias and epilogue. */
static void finish_empty(const wick_gemm_task *task) {
    const wick_planned_step *step = &task->gemm->product.step;
    for (ptrdiff_t row = 0, end; row < task->block.rows; row = end) {
        end = wick_lesser(task->block.rows, row + task->gemm->finished_rows);
        const ptrdiff_t bytes = (end - row) * task->sums.pitch;
        memset(task->sums.data, 0, (size_t)bytes);
        for (ptrdiff_t at = 0; step->leaves && at < bytes; at += task->sums.step)
            memcpy(task->sums.data + at, step->words, (size_t)task->sums.step);
        wick_finish_rows(task, row, end, task->sums.data);
    }
}

static void copy_bias(wick_gemm_task *task) {
    const wick_output *output = &task->gemm->output;
    char *to = task->workspace + task->gemm->bias_offset;
    wick_grid_widen(task->plan->context->movers, output->kernels, to, 0, task->bias,
                    output->dtypes[WICK_OUTPUT_BIAS], 1, task->block.columns);
    task->bias = (wick_grid){to, 0, output->kernels->size};
}

static void run_block(wick_gemm_task *task) {
    const wick_gemm *gemm = task->gemm;
    const wick_output *output = &gemm->output;
    task->block.rows = wick_lesser(output->rows.size - task->block.row, gemm->schedule.block_rows);
    task->block.columns =
        wick_lesser(output->columns.size - task->block.column, gemm->schedule.block_columns);
    wick_find_sums(task);
    if (gemm->copies_bias)
        copy_bias(task);
    if (task->screened_a != task->a.data)
        task->least_of_a = INT_MAX;
    if (gemm->depth == 0)
        finish_empty(task);
    for (ptrdiff_t k = 0; k < gemm->depth; k += gemm->schedule.block_depth) {
        const ptrdiff_t depth = wick_lesser(gemm->depth - k, gemm->schedule.block_depth);
        if (gemm->schedule.variant == WICK_GEMM_DOTS)
            multiply_dots(task, k, depth);
        else
            wick_multiply_panels(task, k, depth);
    }
    task->screened_a = gemm->row_blocks == 1 ? task->a.data : NULL;
}

const char *wick_factor_at(const wick_gemm *gemm, const wick_run *run, const wick_factor *factor,
                           ptrdiff_t batch, ptrdiff_t line) {
    const wick_product *product = &gemm->product;
    return (const char *)run->data[product->operands[factor->role]] +
           (wick_batch_offset(product, factor->role, batch) * wick_dtype_bytes[factor->dtype] +
            line * factor->pitch);
}

static void find_next(wick_gemm_task *task, ptrdiff_t batch, ptrdiff_t row, ptrdiff_t column) {
    const wick_gemm *gemm = task->gemm;
    if (gemm->depth == 0 || batch == gemm->output.batch.size)
        return;
    task->next_a = wick_factor_at(gemm, task->run, &gemm->a, batch, row);
    task->next_b = wick_factor_at(gemm, task->run, &gemm->b, batch, column);
}

/* Field by field, as clearing the whole task would show in the time of a tiny product. */
static void begin_task(const job *j, size_t thread, wick_gemm_task *task) {
    const wick_gemm *gemm = j->gemm;
    task->gemm = gemm, task->kernels = gemm->schedule.kernels;
    task->plan = j->plan, task->run = j->run;
    task->a = (wick_grid){NULL, gemm->a.pitch, gemm->a.step};
    task->b = (wick_grid){NULL, gemm->b.pitch, gemm->b.step};
    task->sums = (wick_grid){NULL, gemm->sums_pitch, gemm->output.kernels->size};
    task->bias = (wick_grid){0};
    task->next_a = task->next_b = task->copied_b = task->screened_a = task->workspace = NULL;
    if (gemm->thread_bytes == 0)
        return;
    task->workspace = j->run->workspace + gemm->workspace + thread * gemm->thread_bytes;
    task->sums.data = task->workspace + gemm->sums_offset;
}

/* Blocks are numbered down the rows first, then along the columns, then through the batch. */
static void run_blocks(const void *argument, size_t thread, size_t first, size_t end) {
    wick_gemm_task task;
    begin_task(argument, thread, &task);
    const wick_gemm *gemm = task.gemm;
    if (gemm->is_small) {
        wick_multiply_small(&task, (ptrdiff_t)first, (ptrdiff_t)end);
        return;
    }
    const ptrdiff_t rows = gemm->output.rows.size, columns = gemm->output.columns.size;
    ptrdiff_t batch = 0, row = 0, column = 0;
    if (first > 0) {
        const ptrdiff_t rest = (ptrdiff_t)first / gemm->row_blocks;
        row = (ptrdiff_t)first % gemm->row_blocks * gemm->schedule.block_rows;
        column = rest % gemm->column_blocks * gemm->schedule.block_columns;
        batch = rest / gemm->column_blocks;
    }
    for (find_next(&task, batch, row, column); first < end; first++) {
        task.block.batch = batch, task.block.row = row, task.block.column = column;
        task.a.data = (char *)task.next_a, task.b.data = (char *)task.next_b;
        row = row + gemm->schedule.block_rows < rows ? row + gemm->schedule.block_rows : 0;
        column += row == 0 ? gemm->schedule.block_columns : 0;
        batch += column >= columns;
        column = column < columns ? column : 0;
        find_next(&task, batch, row, column);
        run_block(&task);
    }
}

wick_status wick_gemm_run(const wick_plan *plan, const wick_run *run) {
    const wick_gemm *gemm = (const wick_gemm *)plan->state;
    const ptrdiff_t blocks = gemm->output.batch.size * gemm->row_blocks * gemm->column_blocks;
    wick_share_work(plan->context, plan->threads, (size_t)blocks, run_blocks,
                    &(job){gemm, plan, run});
    return WICK_OK;
}
