/* The paths for nests with few columns, as a depthwise convolution has. A vector holds adjacent
 * groups, or adjacent rows of the last window, and the kernel slides along another window. */
#include <string.h>

#include "slider.h"

typedef struct walk {
    wick_slider_task *task;
    int slid;  /* the window that the kernel slides along, or -1 for vector after vector */
    int outer; /* how many windows come before the kernel's own */
    ptrdiff_t taps, step; /* of the kernel */
    ptrdiff_t rows[WICK_MAX_WINDOWS];
    wick_line *lines;
    wick_slide slide;
    wick_block summed; /* what the output stage has yet to be given */
} walk;

static void add_channels(walk *w, wick_line line) {
    const wick_slider *slider = w->task->slider;
    const ptrdiff_t channels = slider->product.channels.extent, size = slider->kernels->size;
    w->slide.first = line.first > w->slide.first ? line.first : w->slide.first;
    w->slide.end = wick_lesser(w->slide.end, line.end);
    for (ptrdiff_t c = 0; c < channels; c++)
        w->lines[w->slide.line_count++] = (wick_line){
            (line.x + c * slider->slab.channel) * size,
            (line.w * channels + c) * slider->kernels->lanes * size, line.first, line.end};
}

/* The line of some taps, in elements of x and taps of the weights. In a bare slab the
 * padding's terms are left out. */
static wick_line line_at(const walk *w, const ptrdiff_t *taps) {
    const wick_slider *slider = w->task->slider;
    wick_line line = {.end = (w->slide.outputs - 1) * w->step + w->taps};
    bool is_there = true;
    for (int i = 0; i < slider->product.window_count; i++) {
        const wick_phase_axis *axis = &w->task->phase.axes[i];
        const ptrdiff_t start = axis->offset + w->rows[i] * axis->step + taps[i] * axis->dilation;
        const ptrdiff_t size = slider->product.windows[i].size;
        line.x += taps[i] * slider->slab.taps[i];
        line.w = line.w * axis->taps + taps[i];
        if (slider->slab.is_bare && i == w->slid) {
            const wick_span span = wick_clip(start, w->taps > 1 ? 1 : axis->step, line.end, size);
            line.first = span.first;
            line.end = span.end;
        } else if (slider->slab.is_bare) {
            is_there &= start >= 0 && start < size;
        }
    }
    return is_there ? line : (wick_line){0};
}

static void find_lines(walk *w) {
    const int windows = w->task->slider->product.window_count;
    ptrdiff_t taps[WICK_MAX_WINDOWS] = {0}, counts[WICK_MAX_WINDOWS];
    for (int i = 0; i < windows; i++)
        counts[i] = i == w->slid && w->taps > 1 ? 1 : w->task->phase.axes[i].taps;
    w->slide.line_count = w->slide.first = 0;
    w->slide.end = PTRDIFF_MAX;
    for (bool more = w->task->phase.taps > 0; more; more = wick_count_on(taps, counts, windows)) {
        const wick_line line = line_at(w, taps);
        if (line.first < line.end)
            add_channels(w, line);
    }
}

/* Takes the kernel with the slid window's own taps and step, if there is one. */
static void choose_kernel(walk *w) {
    const wick_slider *slider = w->task->slider;
    const wick_phase_axis *axes = w->task->phase.axes, *axis = &axes[w->slid];
    const ptrdiff_t size = slider->kernels->size;
    w->slide.outputs = w->task->count[w->slid];
    w->slide.x_step = slider->slab.rows[w->slid] * size;
    if (slider->slab.is_spread[w->slid] || axis->dilation != 1 || axis->taps > WICK_SLIDE_TAPS ||
        axis->step > WICK_SLIDE_STEP || !slider->kernels->windows->slides[axis->taps][axis->step])
        return;
    w->taps = axis->taps;
    w->step = axis->step;
    w->slide.x_step /= axis->step;
    w->slide.w_step = slider->product.channels.extent * slider->kernels->lanes * size;
    for (int i = w->slid + 1; i < slider->product.window_count; i++)
        w->slide.w_step *= axes[i].taps;
}

static ptrdiff_t sums_pitch(const walk *w) {
    const wick_microkernel *kernels = w->task->slider->kernels;
    const bool is_flat = w->slid < 0;
    return (is_flat ? w->slide.outputs : w->slide.vectors) * kernels->lanes * kernels->size;
}

static void hand_over(walk *w) {
    const wick_slider_task *task = w->task;
    if (w->summed.rows > 0)
        wick_output_write(&task->output, task->plan, task->run, w->summed,
                          task->own + task->slider->at_sums, sums_pitch(w));
    w->summed.rows = 0;
}

/* Aims the kernel at the sums. Short lines of groups are saved up, as the output stage may
 * transpose them.
 */
static void aim_at_sums(walk *w, ptrdiff_t column) {
    const wick_slider_task *task = w->task;
    const wick_slider *slider = task->slider;
    const int last = slider->product.window_count - 1;
    const bool is_across = slider->path == WICK_SLIDER_ACROSS;
    const ptrdiff_t rows = w->slid < 0 ? 1 : task->count[w->slid];
    if (!is_across || w->summed.rows + rows > slider->block_rows)
        hand_over(w);
    if (w->summed.rows == 0)
        w->summed = is_across ? (wick_block){task->batch, wick_row_number(task, w->rows, last + 1),
                                             column, 0, task->columns}
                              : (wick_block){task->batch * slider->product.columns.extent + column,
                                             wick_row_number(task, w->rows, last),
                                             task->first[last], 0, task->count[last]};
    w->slide.out = task->own + slider->at_sums + w->summed.rows * sums_pitch(w);
    w->slide.out_step = w->slid < 0 ? w->slide.x_step : sums_pitch(w);
    w->summed.rows += rows;
}

static void aim_at_output(walk *w, ptrdiff_t column) {
    const wick_slider *slider = w->task->slider;
    w->slide.out = wick_output_at(w->task, w->rows, column);
    w->slide.out_step = w->slide.x_step;
    if (w->slid >= 0) {
        const wick_window *window = &slider->product.windows[w->slid];
        w->slide.out_step = window->rows.strides[WICK_OUT] *
                            wick_lesser(window->divisor, window->rows.extent) *
                            slider->kernels->size;
    }
}

/* Runs the kernel at each row of the windows before its own. */
static void slide_box(walk *w, const char *x, ptrdiff_t column) {
    const wick_slider_task *task = w->task;
    const wick_slider *slider = task->slider;
    ptrdiff_t at[WICK_MAX_WINDOWS] = {0};
    do {
        uintptr_t start = (uintptr_t)x;
        for (int i = 0; i < w->outer; i++) {
            w->rows[i] = task->first[i] + at[i];
            start += (uintptr_t)at[i] * (uintptr_t)(slider->slab.rows[i] * slider->kernels->size);
        }
        if (slider->slab.is_bare)
            find_lines(w);
        w->slide.x = (const char *)start;
        (slider->in_output ? aim_at_output : aim_at_sums)(w, column);
        slider->kernels->windows->slides[w->taps][w->step](&w->slide);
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

static void slide_across(walk *w) {
    wick_slider_task *task = w->task;
    const wick_slider *slider = task->slider;
    w->slid = w->outer = slider->product.window_count - 1;
    w->slide.w = wick_task_weights(task);
    w->slide.bias = task->own + slider->at_bias;
    w->slide.vectors = wick_pieces(task->columns, slider->kernels->lanes);
    w->slide.w_vector = slider->weights.panel_bytes;
    w->slide.bias_vector = slider->kernels->lanes * slider->kernels->size;
    choose_kernel(w);

    slide_box(w, wick_stage(task, task->column, task->columns), task->column);
}

static void slide_along(walk *w) {
    wick_slider_task *task = w->task;
    const wick_slider *slider = task->slider;
    const int last = slider->product.window_count - 1;
    const ptrdiff_t lanes = slider->kernels->lanes, size = slider->kernels->size;
    const ptrdiff_t vectors = wick_pieces(task->count[last], lanes);
    char *splats = task->own + slider->at_spare;
    w->slide.bias = splats;
    w->slide.w = splats + lanes * size;
    if (last > 0 && task->count[last - 1] >= WICK_SLIDE_OUTPUTS / 2) {
        w->slid = w->outer = last - 1;
        w->slide.vectors = vectors;
        choose_kernel(w);
    } else {
        w->slid = -1;
        w->outer = last;
        w->slide.vectors = 1;
        w->slide.outputs = vectors;
        w->slide.x_step = lanes * size;
    }
    find_lines(w);

    for (ptrdiff_t i = 0; i < task->columns; i++) {
        const char *weights =
            wick_task_weights(task) + i / lanes * slider->weights.panel_bytes + i % lanes * size;
        splat(slider->kernels, splats, task->own + slider->at_bias + i * size, 1);
        splat(slider->kernels, splats + lanes * size, weights,
              task->phase.taps * slider->product.channels.extent);
        slide_box(w, wick_stage(task, task->column + i, 1), task->column + i);
    }
}

void wick_lanes_task(wick_slider_task *task) {
    walk w = {.task = task, .taps = 1, .step = 1};
    w.slide.lines = w.lines = (wick_line *)(void *)(task->own + task->slider->at_table);
    memcpy(w.rows, task->first, sizeof w.rows);
    (task->slider->path == WICK_SLIDER_ACROSS ? slide_across : slide_along)(&w);
}
