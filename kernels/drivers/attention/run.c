/* Attention on the CPU: its tasks, from the queries to the result, and the merging of runs. */
#include <float.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "task.h"

enum {
    SHARED_MERGE_ROWS = 64 /* fewer do not repay waking the threads again */
};

typedef struct job {
    const wick_plan *plan;
    const wick_run *run;
} job;

static wick_attention_task begin_task(const job *work, size_t thread, ptrdiff_t unit) {
    const wick_plan *plan = work->plan;
    const wick_attention *state = (const wick_attention *)plan->state;
    const wick_attention_tiling *tiling = &state->tiling;
    wick_attention_task task = {.plan = plan,
                                .problem = &state->problem,
                                .tiling = tiling,
                                .leaves = plan->leaves,
                                .size = tiling->kernels->size,
                                .least_exponent = INT_MAX,
                                .buffers = work->run->workspace + tiling->start +
                                           thread * tiling->thread_bytes};
    for (int i = 0; i < WICK_ATTENTION_OPERANDS; i++)
        if (wick_element_count(&plan->operands[i]) > 0 && work->run->data[i])
            task.corners[i] = (char *)work->run->data[i] + wick_unit_offset(task.problem, i, unit);
    return task;
}

/* A peak starts here and not at -inf, so that a masked score less its peak is never NaN. */
static double lowest(const wick_attention_task *task) {
    return task->size == sizeof(double) ? -DBL_MAX : -FLT_MAX;
}

/* The span that starts `offset` rows into a task's. */
static wick_span find_span(const wick_attention_task *task, ptrdiff_t first, ptrdiff_t offset) {
    const wick_attention_tiling *tiling = task->tiling;
    const ptrdiff_t rows = wick_lesser(task->problem->rows - first - offset, tiling->span_rows);
    return (wick_span){.first = first + offset,
                       .rows = rows,
                       .width = wick_round_up(rows, tiling->lanes),
                       .queries = task->buffers + tiling->queries + offset * tiling->query_pitch,
                       .sums = task->buffers + tiling->sums + offset * tiling->value_pitch,
                       .peaks = task->buffers + tiling->peaks + offset * task->size,
                       .totals = task->buffers + tiling->totals + offset * task->size};
}

static void stage_queries(wick_attention_task *task, const wick_span *span) {
    const wick_attention_tiling *tiling = task->tiling;
    const wick_microkernel *kernels = tiling->scoring;
    const wick_movers *movers = task->plan->context->movers;
    const ptrdiff_t pitch = tiling->query_pitch, group = task->problem->group;
    const ptrdiff_t dim = task->problem->dim, word = kernels->kr * kernels->size;
    char *plain = tiling->is_along ? span->queries : task->buffers + tiling->scratch;
    for (ptrdiff_t head = 0, rows; head < wick_lesser(group, span->rows); head++) {
        const wick_grid from = wick_head_rows(task, span, WICK_ATTENTION_Q, head, &rows);
        wick_grid_widen(movers, kernels, plain + head * pitch, group * pitch, from,
                        task->plan->operands[WICK_ATTENTION_Q].dtype, rows, dim);
    }
    if (wick_scales_queries(task))
        wick_update_by(task, task->leaves->multiply, plain, pitch, task->problem->scale, span->rows,
                       dim);
    if (tiling->is_along)
        return;
    task->least_exponent = (int)wick_lesser(
        task->least_exponent, wick_least_exponent(kernels, plain, pitch, span->rows, dim));
    memset(plain + span->rows * pitch, 0, (size_t)((span->width - span->rows) * pitch));
    wick_move_grid(movers, word, (wick_grid){span->queries, span->width * word, word},
                   (wick_grid){plain, word, pitch}, wick_steps(kernels, dim), span->width);
}

static void begin_span(wick_attention_task *task, const wick_span *span) {
    if (task->problem->dim > 0)
        stage_queries(task, span);
    memset(span->sums, 0, (size_t)(span->rows * task->tiling->value_pitch));
    memset(span->totals, 0, (size_t)(span->width * task->size));
    wick_attention_fill(task, span->peaks, span->width, lowest(task));
}

static void write_result(const wick_attention_task *task, const wick_span *span) {
    const ptrdiff_t pitch = task->tiling->value_pitch, group = task->problem->group;
    wick_update(task->leaves->normalize, span->sums, pitch,
                (wick_rows){span->totals, task->size, 0}, span->rows, task->problem->value_dim);
    for (ptrdiff_t head = 0, rows; head < wick_lesser(group, span->rows); head++) {
        const wick_grid to = wick_head_rows(task, span, WICK_ATTENTION_OUT, head, &rows);
        wick_grid_narrow(task->plan->context->movers, task->tiling->kernels, to,
                         task->plan->operands[WICK_ATTENTION_OUT].dtype, span->sums + head * pitch,
                         group * pitch, rows, task->problem->value_dim);
    }
}

static void write_partials(const wick_attention_task *task, const wick_span *span, char *workspace,
                           ptrdiff_t unit, ptrdiff_t run) {
    const wick_attention_problem *problem = task->problem;
    const ptrdiff_t size = task->size, bytes = problem->value_dim * size;
    for (ptrdiff_t row = 0; row < span->rows; row++) {
        const ptrdiff_t slot = (unit * problem->rows + span->first + row) * problem->runs + run;
        char *partial = workspace + problem->partials + slot * (bytes + size);
        memcpy(workspace + problem->peaks + slot * size, span->peaks + row * size, (size_t)size);
        memcpy(partial, span->sums + row * task->tiling->value_pitch, (size_t)bytes);
        memcpy(partial + bytes, span->totals + row * size, (size_t)size);
    }
}

static wick_grid lines_from(const wick_attention_task *task, int operand, ptrdiff_t first) {
    const struct wick_attention_strides *strides = &task->problem->strides[operand];
    return (wick_grid){task->corners[operand] + first * strides->line, strides->line,
                       strides->column};
}

static void read_keys(const wick_attention_task *task, wick_key_block *block) {
    const wick_attention_tiling *tiling = task->tiling;
    const wick_microkernel *kernels = tiling->scoring;
    const ptrdiff_t dim = task->problem->dim;
    block->keys = lines_from(task, WICK_ATTENTION_K, block->first);
    if (tiling->stages_keys) {
        const wick_grid to = {task->buffers + tiling->keys, tiling->query_pitch, kernels->size};
        wick_grid_widen(task->plan->context->movers, kernels, to.data, to.pitch, block->keys,
                        block->key_dtype, block->count, dim);
        block->keys = to;
        block->key_dtype = kernels->dtype;
    }
    const int least =
        wick_least_exponent(kernels, block->keys.data, block->keys.pitch, block->count, dim);
    block->scoring = wick_screened(kernels, least, task->least_exponent);
}

static wick_key_block read_block(const wick_attention_task *task, ptrdiff_t first, ptrdiff_t end) {
    const wick_attention_tiling *tiling = task->tiling;
    wick_key_block block = {.first = first,
                            .count = wick_lesser(end - first, tiling->block_keys),
                            .values = lines_from(task, WICK_ATTENTION_V, first),
                            .key_dtype = task->plan->operands[WICK_ATTENTION_K].dtype,
                            .value_dtype = task->plan->operands[WICK_ATTENTION_V].dtype};
    if (task->problem->dim > 0)
        read_keys(task, &block);
    if (tiling->gathering != tiling->kernels)
        wick_pack_values(task, &block, tiling->values);
    else if (tiling->stages_values)
        wick_stage_values(task, &block, tiling->kernels, tiling->values);
    return block;
}

static void attend(const wick_attention_task *task, ptrdiff_t first_row, ptrdiff_t rows,
                   ptrdiff_t first_key) {
    const wick_attention_problem *problem = task->problem;
    const ptrdiff_t end = wick_reach(problem, first_row + rows - 1,
                                     wick_lesser(first_key + problem->run_keys, problem->keys));
    for (ptrdiff_t key = first_key; key < end; key += task->tiling->block_keys) {
        const wick_key_block block = read_block(task, key, end);
        for (ptrdiff_t row = 0; row < rows; row += task->tiling->span_rows) {
            const wick_span span = find_span(task, first_row, row);
            wick_key_block seen = block;
            seen.count = wick_keys_seen(task, span.first + span.rows - 1, &block);
            if (seen.count > 0)
                wick_attend_block(task, &span, &seen);
        }
    }
}

/* A unit's last rows come first, as under a causal mask they have the most to do. */
static void run_tasks(const void *argument, size_t thread, size_t first, size_t end) {
    const job *work = argument;
    const wick_attention *state = (const wick_attention *)work->plan->state;
    const wick_attention_problem *problem = &state->problem;
    const ptrdiff_t task_rows = state->tiling.task_rows, down = state->tiling.row_tasks;
    for (ptrdiff_t i = (ptrdiff_t)first; i < (ptrdiff_t)end; i++) {
        const ptrdiff_t unit = i / down / problem->runs, run = i / down % problem->runs;
        const ptrdiff_t first_row = (down - 1 - i % down) * task_rows;
        const ptrdiff_t rows = wick_lesser(problem->rows - first_row, task_rows);
        wick_attention_task task = begin_task(work, thread, unit);
        for (ptrdiff_t row = 0; row < rows; row += state->tiling.span_rows) {
            const wick_span span = find_span(&task, first_row, row);
            begin_span(&task, &span);
        }
        attend(&task, first_row, rows, run * problem->run_keys);
        for (ptrdiff_t row = 0; row < rows; row += state->tiling.span_rows) {
            const wick_span span = find_span(&task, first_row, row);
            if (problem->runs == 1)
                write_result(&task, &span);
            else
                write_partials(&task, &span, work->run->workspace, unit, run);
        }
    }
}

/* Merging is attention once more, with the runs' peaks as scores and their partials as values. */
static void merge_row(const wick_attention_task *task, const char *peaks, const char *partials,
                      ptrdiff_t row) {
    const wick_microkernel *kernels = task->tiling->kernels;
    const ptrdiff_t runs = task->problem->runs, size = task->size, width = task->problem->value_dim;
    const ptrdiff_t length = wick_round_up(runs, task->tiling->lanes);
    char *weights = task->buffers + task->tiling->scratch;
    wick_span span = find_span(task, row, 0);
    wick_attention_fill(task, weights, length, -INFINITY);
    memcpy(weights, peaks, (size_t)(runs * size));
    wick_attention_fill(task, span.peaks, 1, lowest(task));
    wick_attention_fill(task, span.totals, 1, 0);
    task->leaves->peak_along(&(wick_sweep){weights, 1, (size_t)length, NULL, span.peaks});
    task->leaves->weigh_along(&(wick_sweep){weights, 1, (size_t)length, span.peaks, span.totals});
    kernels->multiply[kernels->dtype][0](&(wick_micropanel){.a = (const char *[]){weights},
                                                            .a_step = size,
                                                            .taps = 1,
                                                            .depth = runs,
                                                            .b = partials,
                                                            .b_pitch = (width + 1) * size,
                                                            .b_panel = kernels->nr * size,
                                                            .columns = width + 1,
                                                            .out = span.sums,
                                                            .ahead = (uintptr_t)weights});
    span.rows = 1;
    span.totals = span.sums + width * size;
    write_result(task, &span);
}

static void merge_rows(const void *argument, size_t thread, size_t first, size_t end) {
    const job *work = argument;
    const wick_attention_problem *problem = &((const wick_attention *)work->plan->state)->problem;
    for (ptrdiff_t i = (ptrdiff_t)first; i < (ptrdiff_t)end; i++) {
        const wick_attention_task task = begin_task(work, thread, i / problem->rows);
        const ptrdiff_t offset = i * problem->runs * task.size;
        merge_row(&task, work->run->workspace + problem->peaks + offset,
                  work->run->workspace + problem->partials + offset * (problem->value_dim + 1),
                  i % problem->rows);
    }
}

void wick_attention_run_cpu(const wick_plan *plan, const wick_run *run) {
    const wick_attention *state = (const wick_attention *)plan->state;
    const wick_attention_problem *problem = &state->problem;
    const job work = {plan, run};
    const ptrdiff_t down = state->tiling.row_tasks;
    const ptrdiff_t rows = problem->units * problem->rows;
    wick_share_work(plan->context, plan->threads, (size_t)(problem->units * problem->runs * down),
                    run_tasks, &work);
    if (problem->runs > 1)
        wick_share_work(plan->context, rows > SHARED_MERGE_ROWS ? plan->threads : 1, (size_t)rows,
                        merge_rows, &work);
}
