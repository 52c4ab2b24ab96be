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
} walk;

static void add_channels(walk *w, wick_line line) {
    const wick_slider *slider = w->task->slider;
    const ptrdiff_t channels = slider->nest.channels.extent, size = slider->kernels->size;
    w->slide.first = line.first > w->slide.first ? line.first : w->slide.first;
    w->slide.end = wick_lesser(w->slide.end, line.end);
    for (ptrdiff_t c = 0; c < channels; c++)
        w->lines[w->slide.line_count++] = (wick_line){
            (line.x + c * slider->slab.channel) * size,
            (line.w * channels + c) * slider->kernels->lanes * size, line.first, line.end};
}

/* The line of some taps, in elements of x and taps of the weights. Where x is read in place, the
 * padding's terms are left out. */
static wick_line line_at(const walk *w, const ptrdiff_t *taps) {
    const wick_slider *slider = w->task->slider;
    wick_line line = {.end = (w->slide.outputs - 1) * w->step + w->taps};
    bool is_there = true;
    for (int i = 0; i < slider->nest.window_count; i++) {
        const wick_axis *axis = &w->task->phase.axes[i];
        const ptrdiff_t start = axis->offset + w->rows[i] * axis->step + taps[i] * axis->dilation;
        const ptrdiff_t size = slider->nest.windows[i].size;
        line.x += taps[i] * slider->slab.taps[i];
        line.w = line.w * axis->taps + taps[i];
        if (slider->in_place && i == w->slid) {
            const wick_span span = wick_clip(start, w->taps > 1 ? 1 : axis->step, line.end, size);
            line.first = span.first;
            line.end = span.end;
        } else if (slider->in_place) {
            is_there &= start >= 0 && start < size;
        }
    }
    return is_there ? line : (wick_line){0};
}

static void find_lines(walk *w) {
    const int windows = w->task->slider->nest.window_count;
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
    const wick_axis *axes = w->task->phase.axes, *axis = &axes[w->slid];
    const ptrdiff_t size = slider->kernels->size;
    w->slide.outputs = w->task->count[w->slid];
    w->slide.x_step = slider->slab.rows[w->slid] * size;
    if (slider->slab.is_spread[w->slid] || axis->dilation != 1 || axis->taps > WICK_SLIDE_TAPS ||
        axis->step > WICK_SLIDE_STEP || !slider->kernels->windows->slides[axis->taps][axis->step])
        return;
    w->taps = axis->taps;
    w->step = axis->step;
    w->slide.x_step /= axis->step;
    w->slide.w_step = slider->nest.channels.extent * slider->kernels->lanes * size;
    for (int i = w->slid + 1; i < slider->nest.window_count; i++)
        w->slide.w_step *= axes[i].taps;
}

/* Sums the rows of the kernel's own windows, at the outer rows in `w->rows`. */
static void slide_once(walk *w, ptrdiff_t column) {
    wick_slider_task *task = w->task;
    const wick_slider *slider = task->slider;
    const wick_nest *nest = &slider->nest;
    const int last = nest->window_count - 1;
    const ptrdiff_t size = slider->kernels->size;
    const ptrdiff_t pitch = w->slide.vectors * slider->kernels->lanes * size;
    w->slide.out =
        slider->in_output ? wick_output_at(task, w->rows, column) : task->own + slider->at_sums;
    w->slide.out_step =
        slider->in_output && w->slid >= 0
            ? nest->windows[w->slid].rows.strides[WICK_OUT] * nest->windows[w->slid].divisor * size
            : pitch;
    slider->kernels->windows->slides[w->taps][w->step](&w->slide);
    if (slider->in_output)
        return;
    const wick_block block =
        slider->path == WICK_SLIDER_ACROSS
            ? (wick_block){task->batch, wick_row_number(task, w->rows, last + 1), column,
                           task->count[last], task->columns}
            : (wick_block){task->batch * nest->columns.extent + column,
                           wick_row_number(task, w->rows, last), task->first[last],
                           w->slid < 0 ? 1 : task->count[w->slid], task->count[last]};
    wick_sink_write(&task->sink, task->plan, task->run, block, w->slide.out, pitch);
}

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
        if (slider->in_place)
            find_lines(w);
        w->slide.x = (const char *)start;
        slide_once(w, column);
    } while (wick_count_on(at, task->count, w->outer));
}

/* Makes a vector of each of `count` elements, which are a vector apart. */
static void splat(const wick_tile_kernels *kernels, char *to, const char *from, ptrdiff_t count) {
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
    const wick_slider_task *task = w->task;
    const wick_slider *slider = task->slider;
    w->slid = w->outer = slider->nest.window_count - 1;
    w->slide.w = task->weights;
    w->slide.bias = task->own + slider->at_bias;
    w->slide.vectors = wick_pieces(task->columns, slider->kernels->lanes);
    w->slide.w_vector = slider->weights.panel_bytes;
    w->slide.bias_vector = slider->kernels->lanes * slider->kernels->size;
    choose_kernel(w);
    if (!slider->in_place)
        find_lines(w);
    slide_box(w, wick_stage(task, task->column, task->columns), task->column);
}

static void slide_along(walk *w) {
    const wick_slider_task *task = w->task;
    const wick_slider *slider = task->slider;
    const int last = slider->nest.window_count - 1;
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
    const char *x = NULL;
    for (ptrdiff_t i = 0; i < task->columns; i++) {
        const char *weights =
            task->weights + i / lanes * slider->weights.panel_bytes + i % lanes * size;
        splat(slider->kernels, splats, task->own + slider->at_bias + i * size, 1);
        splat(slider->kernels, splats + lanes * size, weights,
              task->phase.taps * slider->nest.channels.extent);
        if (i == 0 || slider->weights.is_grouped)
            x = wick_stage(task, task->column + i, 1);
        slide_box(w, x, task->column + i);
    }
}

void wick_lanes_task(wick_slider_task *task) {
    walk w = {.task = task, .taps = 1, .step = 1};
    w.slide.lines = w.lines = (wick_line *)(void *)(task->own + task->slider->at_table);
    memcpy(w.rows, task->first, sizeof w.rows);
    (task->slider->path == WICK_SLIDER_ACROSS ? slide_across : slide_along)(&w);
}
