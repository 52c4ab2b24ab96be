/* Multiplying a block strip by strip. A strip of a stays in the first-level cache while the panels
 * of b stream past it from the second, and leaves whole rows of sums for the output stage. */
#include "task.h"

/* Some columns of a block of b, as a `wick_micropanel` takes them. */
typedef struct panels {
    wick_micropanel_kernel *const *kernels;
    const char *data;
    ptrdiff_t pitch, panel, columns;
} panels;

/* Copies the block's columns from `column` on. */
static void copy_b(wick_gemm_task *task, ptrdiff_t column, ptrdiff_t k, ptrdiff_t depth,
                   panels *copy) {
    const wick_gemm *gemm = task->gemm;
    const wick_microkernel *kernels = task->kernels;
    const ptrdiff_t width = kernels->width, pitch = width * kernels->size;
    const ptrdiff_t size = wick_dtype_bytes[gemm->b.dtype];
    const ptrdiff_t panel = (depth | 1) * pitch, columns = task->block.columns - column;
    const wick_grid from = wick_grid_at(task->b, column, k);
    char *to = task->workspace + gemm->b_offset;
    *copy = (panels){kernels->multiply[kernels->dtype], to, pitch, panel, columns};
    if (from.data == task->copied_b)
        return;
    task->copied_b = depth == gemm->depth && gemm->column_blocks == 1 ? from.data : NULL;
    if (wick_is_wide(&gemm->b)) {
        kernels->pack[gemm->b.dtype](
            &(wick_conversion){to, from.data, pitch, panel - pitch, from.step, depth, columns});
        return;
    }
    for (ptrdiff_t j = 0; j < columns; j += width, to += panel) {
        const wick_grid source = {from.data + j * from.pitch, from.step,
                                  gemm->b.in_panels ? size : from.pitch};
        wick_grid_widen(task->plan->context->movers, kernels, to, pitch, source, gemm->b.dtype,
                        depth, wick_lesser(columns - j, width));
    }
}

/* The columns that are read where they lie, and then those that are copied. Kernels read whole
 * vectors, so columns that don't fill one are always among the second. */
static void find_b(wick_gemm_task *task, ptrdiff_t k, ptrdiff_t depth, panels parts[2]) {
    const wick_factor *b = &task->gemm->b;
    const ptrdiff_t columns = task->block.columns;
    const ptrdiff_t direct = task->gemm->path == WICK_PATH_BLOCKS ? 0
                             : b->in_panels                       ? columns
                                                                  : columns & -task->kernels->lanes;
    parts[0] = (panels){task->kernels->multiply[b->dtype], task->b.data + k * b->step, b->step,
                        task->kernels->width * b->pitch, direct};
    parts[1].columns = 0;
    if (direct < columns)
        copy_b(task, direct, k, depth, &parts[1]);
}

/* An address that may lie outside every operand. */
static uintptr_t beyond(wick_grid grid, ptrdiff_t line, ptrdiff_t k) {
    return (uintptr_t)grid.data + (uintptr_t)line * (uintptr_t)grid.pitch +
           (uintptr_t)k * (uintptr_t)grid.step;
}

static void aim(wick_micropanel *strip, uintptr_t first, ptrdiff_t step, ptrdiff_t panel) {
    strip->ahead = first;
    strip->ahead_step = step;
    strip->ahead_panel = panel;
}

/* Has one of the last few strips fetch its part of the next block of b; or returns false. */
static bool fetch_b(const wick_gemm_task *task, ptrdiff_t row, ptrdiff_t k,
                    wick_micropanel *strip) {
    const bool is_deep = wick_is_deep(&task->gemm->b);
    const ptrdiff_t width = task->kernels->width, parts = is_deep ? width : WICK_AHEAD_STEPS;
    const ptrdiff_t strips = task->block.rows / WICK_MR;
    const ptrdiff_t part = row / WICK_MR - (strips > parts ? strips - parts : 0);
    if (part < 0 || part >= parts)
        return false;
    wick_grid b = task->b;
    k += strip->depth;
    if (k == task->gemm->depth)
        b.data = (char *)task->next_b, k = 0;
    if (is_deep)
        aim(strip, beyond(b, part, k), WICK_AHEAD_STEPS * b.step, width * b.pitch);
    else
        aim(strip, beyond(b, 0, k + part * (strip->depth / WICK_AHEAD_STEPS)), b.step,
            width * b.pitch);
    return true;
}

/* Has a strip fetch a later one, a row during each panel, or more if there are few panels. If the
 * rows lie side by side and are copied, it takes its part of the next lot instead. */
static void fetch_a(const wick_gemm_task *task, ptrdiff_t row, ptrdiff_t k, ptrdiff_t copied,
                    wick_micropanel *strip) {
    const wick_gemm *gemm = task->gemm;
    const wick_grid a = task->a;
    const ptrdiff_t depth = strip->depth, pace = gemm->rows_per_panel;
    if (gemm->copied_rows > 0 && wick_is_wide(&gemm->a)) {
        const ptrdiff_t part = row / WICK_MR % WICK_AHEAD_STEPS;
        aim(strip, beyond(a, copied, k + part * (depth / WICK_AHEAD_STEPS)), a.step,
            WICK_AHEAD_STEPS * a.pitch);
        return;
    }
    const ptrdiff_t next = row + gemm->rows_ahead;
    aim(strip,
        next < task->block.rows   ? beyond(a, next, k)
        : k + depth < gemm->depth ? beyond(a, 0, k + depth)
                                  : (uintptr_t)task->next_a,
        pace * WICK_AHEAD_STEPS * a.step, pace * a.pitch);
}

/* Runs the kernels on a strip whose `a`, depth and prefetching are set. */
static void multiply_strip(wick_micropanel *strip, ptrdiff_t rows, const panels parts[2],
                           wick_grid sums, wick_grid addend) {
    strip->out_pitch = sums.pitch;
    strip->addend.pitch = addend.pitch;
    strip->addend.step = addend.step != 0;
    for (ptrdiff_t i = 0, column = 0; i < 2; column += parts[i++].columns) {
        if (parts[i].columns == 0)
            continue;
        strip->b = parts[i].data;
        strip->b_pitch = parts[i].pitch;
        strip->b_panel = parts[i].panel;
        strip->columns = parts[i].columns;
        strip->out = sums.data + column * sums.step;
        strip->addend.data = addend.data ? addend.data + column * addend.step : NULL;
        parts[i].kernels[rows - 1](strip);
    }
}

void wick_multiply_panels(wick_gemm_task *task, ptrdiff_t k, ptrdiff_t depth) {
    const wick_gemm *gemm = task->gemm;
    const bool keeps_all = gemm->in_output || gemm->block_depth < gemm->depth;
    panels parts[2];
    find_b(task, k, depth, parts);
    const char *rows[WICK_MR];
    wick_micropanel strip;
    strip.a = rows, strip.taps = 1, strip.b_skip = 0, strip.depth = depth;
    wick_grid a = task->a;
    for (ptrdiff_t row = 0, end, finished = 0, copied = 0; row < task->block.rows; row = end) {
        end = wick_lesser(task->block.rows, row + WICK_MR);
        a = row < copied ? wick_grid_at(a, WICK_MR, 0) : wick_rows_of_a(task, row, k, depth);
        copied = row < copied ? copied : row + gemm->copied_rows;
        for (ptrdiff_t i = 0; i < end - row; i++)
            rows[i] = a.data + i * a.pitch;
        strip.a_step = a.step;
        if (!fetch_b(task, row, k, &strip))
            fetch_a(task, row, k, copied, &strip);

        const wick_grid sums = wick_grid_at(task->sums, keeps_all ? row : row - finished, 0);
        const wick_grid bias = task->bias.data ? wick_grid_at(task->bias, row, 0) : task->bias;
        multiply_strip(&strip, end - row, parts, sums, k > 0 ? sums : bias);
        if (k + depth == gemm->depth &&
            (end == task->block.rows || end - finished == gemm->finished_rows)) {
            wick_finish_rows(task, finished, end, sums.data - (row - finished) * sums.pitch);
            finished = end;
        }
    }
}
