/* Multiplying a block, a micropanel of MR rows at a time. That stays in the first-level cache while
 * the panels of b stream past it from the second, and leaves whole rows for the output stage. */
#include <limits.h>

#include "task.h"

/* Some columns of a block of b, as a `wick_micropanel` takes them. */
typedef struct panels {
    wick_b_panels at;
    ptrdiff_t pitch, columns;
    int least_exponent;
} panels;

/* Copies the block's columns from `column` on. */
static panels copy_b(wick_gemm_task *task, ptrdiff_t column, ptrdiff_t k, ptrdiff_t depth) {
    const wick_gemm *gemm = task->gemm;
    const wick_microkernel *kernels = task->kernels;
    const wick_dtype dtype = wick_panel_dtype(kernels, gemm->b.dtype);
    const ptrdiff_t pitch = wick_panel_pitch(kernels, dtype), steps = wick_steps(kernels, depth);
    const ptrdiff_t columns = task->block.columns - column;
    const wick_b_panels to = {task->workspace + gemm->b_offset, (steps | 1) * pitch, dtype};
    const wick_grid from = wick_grid_at(task->b, column, k);
    if (from.data != task->copied_b) {
        task->copied_b = depth == gemm->depth && gemm->column_blocks == 1 ? from.data : NULL;
        /* A packed b is a matrix for each panel. */
        const ptrdiff_t span = gemm->b.in_panels ? kernels->nr : columns;
        const ptrdiff_t step = gemm->b.in_panels ? wick_dtype_bytes[gemm->b.dtype] : from.pitch;
        wick_b_panels next = to;
        for (ptrdiff_t j = 0; j < columns; j += span, next.data += to.stride)
            wick_pack_panels(task->plan->context->movers, kernels, next,
                             (wick_grid){from.data + j * from.pitch, from.step, step},
                             gemm->b.dtype, depth, wick_lesser(columns - j, span));
        task->least_copied =
            kernels->careful ? wick_least_exponent_in(kernels, to, steps, columns) : 0;
    }
    return (panels){to, pitch, columns, task->least_copied};
}

/* The least exponent in the block's panels of a packed weight, which each has at its end. */
static int least_packed(const wick_gemm_task *task, panels b) {
    const char *note = task->b.data + b.at.stride - b.pitch;
    ptrdiff_t least = INT_MAX;
    for (ptrdiff_t j = 0; j < b.columns; j += task->kernels->nr, note += b.at.stride)
        least = wick_lesser(least, *(const int *)(const void *)note);
    return (int)least;
}

/* The columns that are read where they lie, and then those that are copied. Kernels read whole
 * vectors, so columns that don't fill one are always among the second. */
static void find_b(wick_gemm_task *task, ptrdiff_t k, ptrdiff_t depth, panels parts[2]) {
    const wick_microkernel *kernels = task->kernels;
    const wick_factor *b = &task->gemm->b;
    const ptrdiff_t columns = task->block.columns;
    const ptrdiff_t direct = task->gemm->schedule.variant == WICK_GEMM_BLOCKS ? 0
                             : b->in_panels                                   ? columns
                                            : columns & -kernels->lanes;
    parts[0] = (panels){{task->b.data + k * b->step, kernels->nr * b->pitch, b->dtype},
                        b->step * kernels->kr,
                        direct,
                        0};
    if (kernels->careful && direct > 0)
        parts[0].least_exponent = least_packed(task, parts[0]);
    parts[1].columns = 0;
    if (direct < columns)
        parts[1] = copy_b(task, direct, k, depth);
}

/* An address that may lie outside every operand. */
static uintptr_t beyond(wick_grid grid, ptrdiff_t line, ptrdiff_t k) {
    return (uintptr_t)grid.data + (uintptr_t)line * (uintptr_t)grid.pitch +
           (uintptr_t)k * (uintptr_t)grid.step;
}

static void aim(wick_micropanel *call, uintptr_t first, ptrdiff_t step, ptrdiff_t panel) {
    call->ahead = first;
    call->ahead_step = step;
    call->ahead_panel = panel;
    call->more_ahead = 0;
}

/* Where the block of b that is multiplied next lies, if this one's depth ends at `k`. */
static uintptr_t next_b(const wick_gemm_task *task, ptrdiff_t k) {
    return k == task->gemm->depth ? (uintptr_t)task->next_b : beyond(task->b, 0, k);
}

/* Has one of the first micropanels fetch some panels of the next block of b side by side, a part of
 * their depth during each panel; or returns false. Memory serves several streams faster than one.
 */
static bool hurry_b(const wick_gemm_task *task, ptrdiff_t number, ptrdiff_t k,
                    wick_micropanel *call) {
    const ptrdiff_t together = task->gemm->panels_ahead, first = number * together;
    if (first >= WICK_AHEAD_STEPS)
        return false;
    const ptrdiff_t pitch = task->kernels->kr * task->b.step;
    aim(call, next_b(task, k) + (uintptr_t)(first * task->kernels->nr * task->b.pitch), pitch,
        call->depth / WICK_AHEAD_STEPS * pitch);
    call->more_ahead = together - 1;
    return true;
}

/* Has one of the last few micropanels fetch its part of the block of b from `k` on; or returns
 * false. `left` is how many whole ones there are, from this one on. */
static bool fetch_b(const wick_gemm_task *task, ptrdiff_t number, ptrdiff_t left, ptrdiff_t k,
                    wick_micropanel *call) {
    const wick_factor *factor = &task->gemm->b;
    const ptrdiff_t nr = task->kernels->nr, kr = task->kernels->kr;
    const ptrdiff_t lines = factor->in_panels ? kr : 1; /* of the depth, that a prefetch takes */
    const ptrdiff_t parts =
        wick_is_deep(factor) ? nr : WICK_AHEAD_STEPS * (factor->in_panels ? 1 : kr);
    const ptrdiff_t part = wick_lesser(number, parts - left);
    if (part < 0 || part >= parts)
        return false;
    const wick_grid b = {(char *)next_b(task, k), task->b.pitch, task->b.step};
    if (wick_is_deep(factor))
        aim(call, beyond(b, part, 0), WICK_AHEAD_STEPS * kr * b.step, nr * b.pitch);
    else
        aim(call, beyond(b, 0, part * (call->depth / WICK_AHEAD_STEPS) * lines), lines * b.step,
            nr * b.pitch);
    return true;
}

/* Has a micropanel fetch a later one, a row during each panel, or more if there are few panels. If
 * the rows lie side by side and are copied, it takes its part of the next lot instead. */
static void fetch_a(const wick_gemm_task *task, ptrdiff_t number, ptrdiff_t k, ptrdiff_t depth,
                    ptrdiff_t copied, wick_micropanel *call) {
    const wick_gemm *gemm = task->gemm;
    const wick_grid a = task->a;
    const ptrdiff_t kr = task->kernels->kr, pace = gemm->rows_per_panel;
    if (gemm->copied_rows > 0 && wick_is_wide(&gemm->a)) {
        const ptrdiff_t part = number & (WICK_AHEAD_STEPS * kr - 1);
        aim(call, beyond(a, copied, k + part * (call->depth / WICK_AHEAD_STEPS)), a.step,
            WICK_AHEAD_STEPS * a.pitch);
        return;
    }
    const ptrdiff_t next = number * task->kernels->mr + gemm->rows_ahead;
    aim(call,
        next < task->block.rows   ? beyond(a, next, k)
        : k + depth < gemm->depth ? beyond(a, 0, k + depth)
                                  : (uintptr_t)task->next_a,
        pace * WICK_AHEAD_STEPS * kr * a.step, pace * a.pitch);
}

/* A least exponent for some rows of a. One that an earlier block found for all of its rows serves,
 * unless it would fail them. */
static int screen_a(wick_gemm_task *task, wick_grid a, ptrdiff_t rows, ptrdiff_t depth,
                    const panels parts[2]) {
    const wick_microkernel *kernels = task->kernels;
    const int least_of_b = parts[parts[0].columns == 0].least_exponent;
    if (task->screened_a == task->a.data &&
        wick_screened(kernels, task->least_of_a, least_of_b) == kernels)
        return task->least_of_a;
    const int least = wick_least_exponent(kernels, a.data, a.pitch, rows, depth);
    task->least_of_a = (int)wick_lesser(task->least_of_a, least);
    return least;
}

/* Runs the microkernel on a call whose depth and prefetching are set. */
static void multiply(wick_gemm_task *task, wick_micropanel *call, wick_grid a, ptrdiff_t rows,
                     const panels parts[2], wick_grid sums, wick_grid addend) {
    const wick_microkernel *kernels = task->kernels;
    const int least =
        kernels->careful ? screen_a(task, a, rows, call->depth * kernels->kr, parts) : 0;
    const char *starts[WICK_MR];
    for (ptrdiff_t i = 0; i < rows; i++)
        starts[i] = a.data + i * a.pitch;
    call->a = starts;
    call->a_step = a.step * kernels->kr;
    call->out_pitch = sums.pitch;
    call->addend.pitch = addend.pitch;
    call->addend.step = addend.step != 0;
    for (ptrdiff_t i = 0, column = 0; i < 2; column += parts[i++].columns) {
        const panels *b = &parts[i];
        if (b->columns == 0)
            continue;
        call->b = b->at.data;
        call->b_pitch = b->pitch;
        call->b_panel = b->at.stride;
        call->columns = b->columns;
        call->out = sums.data + column * sums.step;
        call->addend.data = addend.data ? addend.data + column * addend.step : NULL;
        wick_screened(kernels, least, b->least_exponent)->multiply[b->at.dtype][rows - 1](call);
    }
}

void wick_multiply_panels(wick_gemm_task *task, ptrdiff_t k, ptrdiff_t depth) {
    const wick_gemm *gemm = task->gemm;
    const bool keeps_all = gemm->in_output || gemm->schedule.block_depth < gemm->depth;
    const ptrdiff_t mr = task->kernels->mr, whole = task->block.rows / mr;
    const bool is_last = k + depth == gemm->depth;
    panels parts[2];
    find_b(task, k, depth, parts);
    wick_micropanel call;
    call.taps = 1, call.depth = wick_steps(task->kernels, depth);
    call.a_ahead = gemm->a_ahead, call.narrows = gemm->narrows && is_last;
    call.words = gemm->product.step.words;
    wick_grid out = task->sums;
    if (call.narrows)
        wick_output_locate(&gemm->output, WICK_OUTPUT_OUT,
                           task->run->data[task->plan->op->input_count], &task->block, &out);
    wick_grid a = task->a;
    for (ptrdiff_t number = 0, row = 0, end, finished = 0, copied = 0; row < task->block.rows;
         row = end, number++) {
        end = wick_lesser(task->block.rows, row + mr);
        a = row < copied ? wick_grid_at(a, mr, 0) : wick_rows_of_a(task, row, k, depth);
        copied = row < copied ? copied : row + gemm->copied_rows;
        const bool fetches_b = gemm->panels_ahead
                                   ? hurry_b(task, number, k + depth, &call)
                                   : fetch_b(task, number, whole - number, k + depth, &call);
        if (!fetches_b)
            fetch_a(task, number, k, depth, copied, &call);

        const wick_grid sums = wick_grid_at(task->sums, keeps_all ? row : row - finished, 0);
        const wick_grid bias = task->bias.data ? wick_grid_at(task->bias, row, 0) : task->bias;
        multiply(task, &call, a, end - row, parts, call.narrows ? wick_grid_at(out, row, 0) : sums,
                 k > 0 ? sums : bias);
        if (is_last && (end == task->block.rows || end - finished == gemm->finished_rows)) {
            if (!call.narrows)
                wick_finish_rows(task, finished, end, sums.data - (row - finished) * sums.pitch);
            finished = end;
        }
    }
}
