/* The paths for products with few columns, as a depthwise convolution has. A vector holds adjacent
 * groups, or adjacent rows of the last window, and the kernel slides along another window. */
#include <string.h>

#include "task.h"

typedef struct walk {
    wick_conv_task *task;
    bool is_across;
    int slid;  /* the window that the kernel slides along, or -1 for vector after vector */
    int outer; /* how many windows come before the kernel's own */
    ptrdiff_t taps, step; /* of the kernel */
    ptrdiff_t rows[WICK_MAX_WINDOWS];
    wick_depthwise_line *lines;
    wick_depthwise call;
    wick_block summed; /* what the output stage has yet to be given */
} walk;

static void add_channels(walk *w, wick_depthwise_line line) {
    const wick_conv *conv = w->task->conv;
    const ptrdiff_t channels = conv->product.channels.extent, size = conv->size;
    w->call.first = wick_greater(w->call.first, line.first);
    w->call.end = wick_lesser(w->call.end, line.end);
    for (ptrdiff_t c = 0; c < channels; c++)
        w->lines[w->call.line_count++] = (wick_depthwise_line){
            (line.x + c * conv->input.channel) * size, (line.w * channels + c) * conv->lanes * size,
            line.first, line.end};
}

/* The line of some taps, in elements of x and taps of the weights. Across groups, the
 * padding's terms are left out. */
static wick_depthwise_line line_at(const walk *w, const ptrdiff_t *taps) {
    const wick_conv *conv = w->task->conv;
    wick_depthwise_line line = {.end = (w->call.outputs - 1) * w->step + w->taps};
    bool is_there = true;
    for (int i = 0; i < conv->product.window_count; i++) {
        const wick_phase_axis *axis = &w->task->axes[i];
        const ptrdiff_t start = axis->offset + w->rows[i] * axis->step + taps[i] * axis->dilation;
        const ptrdiff_t size = conv->product.windows[i].size;
        line.x += taps[i] * conv->input.taps[i];
        line.w = line.w * axis->taps + taps[i];
        if (w->is_across && i == w->slid) {
            const wick_interval span =
                wick_clip(start, w->taps > 1 ? 1 : axis->step, line.end, size);
            line.first = span.first;
            line.end = span.end;
        } else if (w->is_across) {
            is_there &= start >= 0 && start < size;
        }
    }
    return is_there ? line : (wick_depthwise_line){0};
}

static void find_lines(walk *w) {
    const int windows = w->task->conv->product.window_count;
    ptrdiff_t taps[WICK_MAX_WINDOWS] = {0}, counts[WICK_MAX_WINDOWS];
    for (int i = 0; i < windows; i++)
        counts[i] = i == w->slid && w->taps > 1 ? 1 : w->task->axes[i].taps;
    w->call.line_count = w->call.first = 0;
    w->call.end = PTRDIFF_MAX;
    for (bool more = w->task->taps > 0; more; more = wick_count_on(taps, counts, windows)) {
        const wick_depthwise_line line = line_at(w, taps);
        if (line.first < line.end)
            add_channels(w, line);
    }
}

/* Takes the kernel with the slid window's own taps and step, if there is one. */
static void choose_kernel(walk *w) {
    const wick_conv *conv = w->task->conv;
    const wick_phase_axis *axes = w->task->axes, *axis = &axes[w->slid];
    const ptrdiff_t size = conv->size;
    w->call.outputs = w->task->count[w->slid];
    w->call.x_step = conv->input.rows[w->slid] * size;
    if (conv->input.is_spread[w->slid] || axis->dilation != 1 || axis->taps > WICK_DEPTHWISE_TAPS ||
        axis->step > WICK_DEPTHWISE_STEP || !conv->windows->depthwise[axis->taps][axis->step])
        return;
    w->taps = axis->taps;
    w->step = axis->step;
    w->call.x_step /= axis->step;
    w->call.w_step = conv->product.channels.extent * conv->lanes * size;
    for (int i = w->slid + 1; i < conv->product.window_count; i++)
        w->call.w_step *= axes[i].taps;
}

static ptrdiff_t sums_pitch(const walk *w) {
    const wick_conv *conv = w->task->conv;
    return (w->slid < 0 ? w->call.outputs : w->call.vectors) * conv->lanes * conv->size;
}

static void hand_over(walk *w) {
    const wick_conv_task *task = w->task;
    if (w->summed.rows > 0)
        wick_output_write(&task->output, task->plan, task->run, w->summed,
                          task->own + task->conv->sums_at, sums_pitch(w));
    w->summed.rows = 0;
}

/* Aims the kernel at the sums. Short lines of groups are saved up, as the output stage may
 * transpose them. */
static void aim_at_sums(walk *w, ptrdiff_t column) {
    const wick_conv_task *task = w->task;
    const wick_conv *conv = task->conv;
    const int last = conv->last;

    const ptrdiff_t rows = w->slid < 0 ? 1 : task->count[w->slid];
    if (!w->is_across || w->summed.rows + rows > conv->schedule.block_rows)
        hand_over(w);
    if (w->summed.rows == 0)
        w->summed = w->is_across
                        ? (wick_block){task->batch, wick_row_number(task, w->rows, last + 1),
                                       column, 0, task->columns}
                        : (wick_block){task->batch * conv->product.columns.extent + column,
                                       wick_row_number(task, w->rows, last), task->first[last], 0,
                                       task->count[last]};
    w->call.out = task->own + conv->sums_at + w->summed.rows * sums_pitch(w);
    w->call.out_step = w->slid < 0 ? w->call.x_step : sums_pitch(w);
    w->summed.rows += rows;
}

static void aim_at_output(walk *w, ptrdiff_t column) {
    const wick_conv *conv = w->task->conv;
    w->call.out = wick_output_at(w->task, w->rows, column);
    w->call.out_step = w->call.x_step;
    if (w->slid >= 0) {
        const wick_window *window = &conv->product.windows[w->slid];
        w->call.out_step = window->rows.strides[WICK_OUT] *
                           wick_lesser(window->divisor, window->rows.extent) * conv->size;
    }
}

/* Runs the kernel at each row of the windows before its own. */
static void slide_box(walk *w, const char *x, ptrdiff_t column) {
    const wick_conv_task *task = w->task;
    const wick_conv *conv = task->conv;
    ptrdiff_t at[WICK_MAX_WINDOWS] = {0};
    do {
        uintptr_t start = (uintptr_t)x;
        for (int i = 0; i < w->outer; i++) {
            w->rows[i] = task->first[i] + at[i];
            start += (uintptr_t)at[i] * (uintptr_t)(conv->input.rows[i] * conv->size);
        }
        if (w->is_across)
            find_lines(w);
        w->call.x = (const char *)start;
        (conv->in_output ? aim_at_output : aim_at_sums)(w, column);
        conv->windows->depthwise[w->taps][w->step](&w->call);
    } while (wick_count_on(at, task->count, w->outer));
    hand_over(w);
}

/* Makes a vector of each of `count` elements, which are a vector apart. */
static void splat(const wick_microkernel *kernels, char *to, const char *from, ptrdiff_t count) {
    const ptrdiff_t bytes = kernels->lanes * kernels->size;
    for (ptrdiff_t i = 0; i < count * bytes; i += bytes) {
        char pair[8];
        memcpy(pair, from + i, 4);
        memcpy(pair + 4, from + i + kernels->size - 4, 4);
        for (ptrdiff_t j = 0; j < bytes; j += 8)
            memcpy(to + i + j, pair, 8);
    }
}

static void slide_across(walk *w, wick_conv_panels weights) {
    wick_conv_task *task = w->task;
    const wick_conv *conv = task->conv;
    w->slid = w->outer = conv->last;
    w->call.w = weights.data;
    w->call.bias = task->own + conv->bias_at;
    w->call.vectors = wick_pieces(task->columns, conv->lanes);
    w->call.w_vector = weights.stride;
    w->call.bias_vector = conv->lanes * conv->size;
    choose_kernel(w);

    slide_box(w, wick_stage_box(task, task->column, task->columns), task->column);
}

static void slide_along(walk *w, wick_conv_panels weights) {
    wick_conv_task *task = w->task;
    const wick_conv *conv = task->conv;
    const int last = conv->last;
    const ptrdiff_t lanes = conv->lanes, size = conv->size;
    const ptrdiff_t vectors = wick_pieces(task->count[last], lanes);
    char *splats = task->own + conv->spare_at;
    w->call.bias = splats;
    w->call.w = splats + lanes * size;
    if (last > 0 && task->count[last - 1] >= WICK_DEPTHWISE_OUTPUTS / 2) {
        w->slid = w->outer = last - 1;
        w->call.vectors = vectors;
        choose_kernel(w);
    } else {
        w->slid = -1;
        w->outer = last;
        w->call.vectors = 1;
        w->call.outputs = vectors;
        w->call.x_step = lanes * size;
    }
    find_lines(w);

    for (ptrdiff_t i = 0; i < task->columns; i++) {
        splat(conv->kernels, splats, task->own + conv->bias_at + i * size, 1);
        splat(conv->kernels, splats + lanes * size, weights.data + i * size,
              task->taps * conv->product.channels.extent);
        slide_box(w, wick_stage_box(task, task->column + i, 1), task->column + i);
    }
}

void wick_depthwise_task(wick_conv_task *task) {
    const wick_block block = wick_block_at(task, 0);
    walk w = {task, task->conv->schedule.path == WICK_CONV_ACROSS, .taps = 1, .step = 1};
    w.call.lines = w.lines = (wick_depthwise_line *)(void *)(task->own + task->conv->table_at);
    memcpy(w.rows, task->first, sizeof w.rows);
    (w.is_across ? slide_across : slide_along)(&w, wick_block_weights(task, &block));
}
