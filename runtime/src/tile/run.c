/* Running a product: each task is a block of the output, summed over the whole depth. */
#include "engine.h"

#include <string.h>

typedef struct job {
    const wick_tiling *tiling;
    const wick_plan *plan;
    const wick_run *run;
} job;

typedef struct task {
    const wick_tiling *tiling;
    const wick_plan *plan;
    const wick_run *run;
    const wick_tile_kernels *kernels;
    char *workspace;
    wick_block block;
    wick_grid a, b, sums, bias; /* from the block's corner; a's and b's rows are their lines */
    const char *copied;         /* the part of b that the workspace holds, if known */
} task;

/* Finishes the rows up to `end`, once there are enough of them. Returns the first unfinished. */
static ptrdiff_t finish(const task *t, ptrdiff_t first, ptrdiff_t end, char *sums) {
    const wick_sink *sink = &t->tiling->sink;
    if (end < t->block.rows && end - first < t->tiling->finished_rows)
        return first;
    if (!t->tiling->in_output || sink->epilogue.op || (sink->bias && !sink->has_bias_already)) {
        wick_block block = t->block;
        block.row += first;
        block.rows = end - first;
        wick_sink_write(sink, t->plan, t->run, block, sums, t->sums.pitch);
    }
    return end;
}

/* Rows of a as the kernels read them. */
static wick_grid rows_of_a(const task *t, ptrdiff_t row, ptrdiff_t rows, ptrdiff_t k,
                           ptrdiff_t depth) {
    const wick_grid from = wick_grid_at(t->a, row, k);
    if (!t->tiling->copies_a)
        return from;
    wick_grid_widen(t->plan->context->movers, t->kernels, t->workspace, t->tiling->a_pitch, from,
                    t->tiling->a.dtype, rows, depth);
    return (wick_grid){t->workspace, t->tiling->a_pitch, t->kernels->size};
}

/* Part of a block of b, as a `wick_strip` takes it. */
typedef struct panels {
    wick_strip_kernel *const *kernels;
    const char *data;
    ptrdiff_t pitch, panel, columns;
} panels;

static panels copy_b(task *t, ptrdiff_t column, ptrdiff_t k, ptrdiff_t depth) {
    const wick_tile_kernels *kernels = t->kernels;
    const wick_factor *b = &t->tiling->b;
    const ptrdiff_t width = kernels->width, pitch = width * kernels->size;
    char *to = t->workspace + t->tiling->b_offset;
    const panels copy = {kernels->strips[kernels->dtype], to, pitch, depth * pitch,
                         t->block.columns - column};
    const wick_grid from = wick_grid_at(t->b, column, k);
    if (from.data == t->copied)
        return copy;
    /* With a stride of 0, different parts of b would start in one place. */
    t->copied = depth == t->tiling->depth && t->tiling->column_blocks == 1 ? from.data : NULL;
    if (!b->in_panels && from.pitch == wick_dtype_bytes[b->dtype]) {
        kernels->widen[b->dtype](
            &(wick_conversion){to, from.data, pitch, copy.panel, from.step, depth, copy.columns});
        return copy;
    }
    for (ptrdiff_t j = 0; j < copy.columns; j += width, to += copy.panel) {
        const wick_grid panel = {from.data + j * from.pitch, from.step,
                                 b->in_panels ? wick_dtype_bytes[b->dtype] : from.pitch};
        wick_grid_widen(t->plan->context->movers, kernels, to, pitch, panel, b->dtype, depth,
                        wick_lesser(copy.columns - j, width));
    }
    return copy;
}

/* Kernels read whole vectors, so columns that don't fill one are always copied. */
static void find_b(task *t, ptrdiff_t k, ptrdiff_t depth, panels *parts) {
    const wick_factor *b = &t->tiling->b;
    const ptrdiff_t columns = t->block.columns;
    const ptrdiff_t direct = t->tiling->path == WICK_PATH_BLOCKS ? 0
                             : b->in_panels                      ? columns
                                                                 : columns & -t->kernels->lanes;
    parts[0] = (panels){t->kernels->strips[b->dtype], wick_grid_at(t->b, 0, k).data, t->b.step,
                        t->kernels->width * t->b.pitch, direct};
    parts[1] = direct < columns ? copy_b(t, direct, k, depth) : (panels){0};
}

/* While a strip is multiplied, memory is idle: so it fetches what will be read next. */
static void look_ahead(const task *t, ptrdiff_t row, ptrdiff_t k, wick_strip *strip) {
    const wick_grid next = t->a;
    strip->ahead =
        (uintptr_t)next.data + (uintptr_t)((row + WICK_STRIP_ROWS) * next.pitch + k * next.step);
    strip->ahead_step = 4 * next.step;
    strip->ahead_panel = next.pitch;
}

static void multiply_strips(task *t, ptrdiff_t k, ptrdiff_t depth) {
    const wick_tiling *tiling = t->tiling;
    const bool is_last = k + depth == tiling->depth;
    const bool keeps_all = tiling->in_output || tiling->block_depth < tiling->depth;
    panels parts[2];
    find_b(t, k, depth, parts);
    const char *rows[WICK_STRIP_ROWS];
    wick_strip strip;
    strip.a = rows, strip.taps = 1, strip.depth = depth, strip.out_pitch = t->sums.pitch;
    for (ptrdiff_t row = 0, finished = 0; row < t->block.rows; row += WICK_STRIP_ROWS) {
        const ptrdiff_t count = wick_lesser(t->block.rows - row, WICK_STRIP_ROWS);
        const wick_grid a = rows_of_a(t, row, count, k, depth);
        const wick_grid sums = wick_grid_at(t->sums, keeps_all ? row : row - finished, 0);
        const wick_grid addend = k > 0          ? sums
                                 : t->bias.data ? wick_grid_at(t->bias, row, 0)
                                                : t->bias;
        for (ptrdiff_t i = 0; i < count; i++)
            rows[i] = a.data + i * a.pitch;
        strip.a_step = a.step;
        look_ahead(t, row, k, &strip);
        for (ptrdiff_t i = 0, column = 0; i < 2; column += parts[i++].columns) {
            if (parts[i].columns == 0)
                continue;
            strip.b = parts[i].data, strip.b_pitch = parts[i].pitch;
            strip.b_panel = parts[i].panel, strip.columns = parts[i].columns;
            strip.out = sums.data + column * sums.step;
            strip.addend = (wick_rows){addend.data ? addend.data + column * addend.step : NULL,
                                       addend.pitch, addend.step != 0};
            parts[i].kernels[count - 1](&strip);
        }
        if (is_last)
            finished = finish(t, finished, row + count, sums.data - (row - finished) * sums.pitch);
    }
}

/* With several groups of rows, each takes a few columns in turn, while they are in the cache. */
static void multiply_dots(const task *t, ptrdiff_t k, ptrdiff_t depth) {
    const ptrdiff_t rows = t->block.rows, columns = t->block.columns;
    const ptrdiff_t span = rows > WICK_DOT_ROWS ? WICK_DOT_COLUMNS : columns;
    const wick_grid a = rows_of_a(t, 0, rows, k, depth);
    wick_dots dots = {.a_pitch = a.pitch,
                      .b_pitch = t->b.pitch,
                      .depth = depth,
                      .ahead = WICK_DOT_COLUMNS * t->b.pitch,
                      .out_pitch = t->sums.pitch,
                      .adds = k > 0};
    for (ptrdiff_t column = 0; column < columns; column += span) {
        dots.b = wick_grid_at(t->b, column, k).data;
        dots.columns = wick_lesser(columns - column, span);
        for (ptrdiff_t row = 0; row < rows; row += WICK_DOT_ROWS) {
            dots.a = wick_grid_at(a, row, 0).data;
            dots.out = wick_grid_at(t->sums, row, column).data;
            t->kernels->dots[t->tiling->b.dtype][wick_lesser(rows - row, WICK_DOT_ROWS) - 1](&dots);
        }
    }
    if (k + depth == t->tiling->depth)
        finish(t, 0, rows, t->sums.data);
}

/* An empty depth leaves zeros, which still get their bias and epilogue. */
static void finish_zeros(const task *t) {
    for (ptrdiff_t row = 0; row < t->block.rows;) {
        const ptrdiff_t rows = wick_lesser(t->block.rows - row, t->tiling->finished_rows);
        memset(t->sums.data, 0, (size_t)(rows * t->sums.pitch));
        row = finish(t, row, row + rows, t->sums.data);
    }
}

static wick_grid lines_of(const task *t, const wick_factor *factor, ptrdiff_t line) {
    const wick_tiling *tiling = t->tiling;
    ptrdiff_t offset = factor->origin + line * factor->pitch, rest = t->block.batch;
    for (int axis = tiling->batch_rank - 1; axis > 0; rest /= tiling->batch_shape[axis--])
        offset += rest % tiling->batch_shape[axis] * factor->batch[axis];
    offset += tiling->batch_rank > 0 ? rest * factor->batch[0] : 0;
    return (wick_grid){(char *)t->run->data[factor->operand] + offset, factor->pitch, factor->step};
}

static void run_block(task *t) {
    const wick_tiling *tiling = t->tiling;
    const wick_sink *sink = &tiling->sink;
    t->block.rows = wick_lesser(sink->rows.size - t->block.row, tiling->block_rows);
    t->block.columns = wick_lesser(sink->columns.size - t->block.column, tiling->block_columns);
    if (tiling->in_output)
        t->sums = wick_sink_output(sink, t->plan, t->run, t->block);
    if (tiling->depth == 0) {
        finish_zeros(t);
        return;
    }
    if (sink->has_bias_already)
        t->bias = wick_sink_bias(sink, t->run, t->block);
    t->a = lines_of(t, &tiling->a, t->block.row);
    t->b = lines_of(t, &tiling->b, t->block.column);
    for (ptrdiff_t k = 0; k < tiling->depth; k += tiling->block_depth) {
        const ptrdiff_t depth = wick_lesser(tiling->depth - k, tiling->block_depth);
        if (tiling->path == WICK_PATH_DOTS)
            multiply_dots(t, k, depth);
        else
            multiply_strips(t, k, depth);
    }
}

/* Blocks are numbered down the rows first, then along the columns, then through the batch. */
static void run_blocks(const void *argument, size_t thread, size_t first, size_t end) {
    const job *j = argument;
    const wick_tiling *tiling = j->tiling;
    const wick_sink *sink = &tiling->sink;
    task t = {.tiling = tiling, .plan = j->plan, .run = j->run, .kernels = sink->kernels};
    if (tiling->thread_bytes > 0) {
        t.workspace = j->run->workspace + tiling->workspace + thread * tiling->thread_bytes;
        t.sums =
            (wick_grid){t.workspace + tiling->sums_offset, tiling->sums_pitch, t.kernels->size};
    }
    if (first > 0) {
        const ptrdiff_t rest = (ptrdiff_t)first / tiling->row_blocks;
        t.block.row = (ptrdiff_t)first % tiling->row_blocks * tiling->block_rows;
        t.block.column = rest % tiling->column_blocks * tiling->block_columns;
        t.block.batch = rest / tiling->column_blocks;
    }
    for (; first < end; first++) {
        run_block(&t);
        if ((t.block.row += tiling->block_rows) < sink->rows.size)
            continue;
        t.block.row = 0;
        if ((t.block.column += tiling->block_columns) < sink->columns.size)
            continue;
        t.block.column = 0;
        t.block.batch++;
    }
}

void wick_tiling_run(const wick_tiling *tiling, const wick_plan *plan, const wick_run *run) {
    const ptrdiff_t blocks = tiling->sink.batch.size * tiling->row_blocks * tiling->column_blocks;
    wick_share_work(plan->context, plan->threads, (size_t)blocks, run_blocks,
                    &(job){tiling, plan, run});
}
