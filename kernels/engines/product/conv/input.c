/* Staging the part of x that a box reads. */
#include <limits.h>
#include <string.h>

#include "task.h"

#define MOST_ELEMENTS 0x1p56 /* no machine could stage more, and the strides could overflow */

/* How many places of x some rows of an axis cover. */
static ptrdiff_t reach_of(const wick_phase_axis *axis, ptrdiff_t rows) {
    return (rows - 1) * axis->step + (axis->taps - 1) * axis->dilation + 1;
}

wick_interval wick_clip(ptrdiff_t start, ptrdiff_t step, ptrdiff_t count, ptrdiff_t size) {
    const ptrdiff_t first = step == 1 && start < 0 ? -start : wick_pieces(-start, step);
    const ptrdiff_t end = step == 1 ? size - start : wick_pieces(size - start, step);
    return (wick_interval){first, wick_lesser(end, count)};
}

/* Laying out */

/* Zeros fill the last word of each pixel. */
static ptrdiff_t whole_channels(const wick_conv *conv) {
    return wick_round_up(conv->product.channels.extent, conv->kernels->kr);
}

/* Decides whether a window is spread, and returns how many places it has. */
static double lay_out_window(wick_conv *conv, int i, uint64_t pitch) {
    const wick_window *window = &conv->product.windows[i];
    const wick_phase_axis axis = wick_widest_axis(window);
    const wick_conv_path path = conv->schedule.path;
    const ptrdiff_t rows = conv->schedule.box[i], reach = reach_of(&axis, rows);
    const double spread = (double)rows * (double)axis.taps;
    /* A step with one row, or a dilation with one tap, may be any size. */
    const bool is_spread = spread < (double)reach ||
                           wick_greater(axis.step, axis.dilation) > reach ||
                           (path == WICK_CONV_ALONG && i == conv->last && axis.step > 1);
    conv->input.is_spread[i] = is_spread;
    const bool is_apart = is_spread && !conv->in_place;
    pitch = conv->in_place ? (uint64_t)window->stride : pitch;
    conv->input.rows[i] = (ptrdiff_t)(pitch * (uint64_t)(is_apart ? 1 : axis.step));
    conv->input.taps[i] =
        axis.taps > 1 ? (ptrdiff_t)(pitch * (uint64_t)(is_apart ? rows : axis.dilation)) : 0;
    const ptrdiff_t most = path == WICK_CONV_ACROSS ? wick_greater(window->size, 1) : reach;
    return is_spread ? spread : (double)wick_lesser(reach, most);
}

/* What the lanes run along is innermost: channels, groups, or the last window. */
ptrdiff_t wick_lay_out_input(wick_conv *conv) {
    const wick_conv_schedule *schedule = &conv->schedule;
    const bool is_along = schedule->path == WICK_CONV_ALONG;
    const double channels = (double)whole_channels(conv);
    ptrdiff_t rows = 1;
    conv->input.channel = schedule->path == WICK_CONV_ACROSS ? schedule->task_columns : 1;
    double elements = is_along ? 1 : (double)conv->input.channel * channels;
    for (int i = conv->last; i >= 0; i--) {
        elements *= elements < MOST_ELEMENTS ? lay_out_window(conv, i, (uint64_t)elements) : 1;
        rows *= schedule->box[i];
    }
    if (is_along && elements < MOST_ELEMENTS) {
        conv->input.channel = (ptrdiff_t)elements;
        elements *= channels;
    }
    if (conv->in_place)
        conv->input.channel = conv->product.channels.strides[WICK_X];
    conv->input.elements = (ptrdiff_t)(elements < MOST_ELEMENTS ? elements : MOST_ELEMENTS);
    return rows;
}

ptrdiff_t wick_count_boxes(const wick_conv *conv) {
    if (conv->schedule.side)
        return conv->schedule.tile_splits;
    ptrdiff_t count = 1;
    for (int i = 0; i <= conv->last; i++)
        count *=
            wick_pieces(wick_widest_axis(&conv->product.windows[i]).rows, conv->schedule.box[i]);
    return count;
}

/* Copying */

/* The places of x that are staged for one of a window's taps, or for all if it is not spread. */
typedef struct part {
    ptrdiff_t start, step, pitch, places;
    wick_interval there;
} part;

static part part_of(const wick_conv_task *task, int i, ptrdiff_t tap) {
    const wick_phase_axis *axis = &task->axes[i];
    const wick_conv_input *input = &task->conv->input;
    part p = {axis->offset + task->first[i] * axis->step + tap * axis->dilation, axis->step,
              input->rows[i], .places = task->count[i]};
    if (!input->is_spread[i])
        p = (part){p.start, 1, p.pitch / axis->step, .places = reach_of(axis, p.places)};
    p.there = wick_clip(p.start, p.step, p.places, task->conv->product.windows[i].size);
    return p;
}

static ptrdiff_t count_parts(const wick_conv_task *task, int i) {
    return task->conv->input.is_spread[i] ? task->axes[i].taps : 1;
}

/* Copies what there is of the box. Returns how many elements of padding it left out before them. */
static ptrdiff_t copy_box(const wick_conv_task *task, char *to, const char *from, wick_dtype dtype,
                          ptrdiff_t columns) {
    const wick_product *product = &task->conv->product;
    const wick_conv_input *input = &task->conv->input;
    const bool omits_padding = task->conv->schedule.path == WICK_CONV_ACROSS;
    const wick_dtype given = product->dtypes[WICK_X];
    const ptrdiff_t size = wick_dtype_bytes[given], to_size = wick_dtype_bytes[dtype];
    const int windows = product->window_count;
    ptrdiff_t taps[WICK_MAX_WINDOWS] = {0}, parts[WICK_MAX_WINDOWS], left_out;
    do {
        ptrdiff_t to_offset = 0, from_offset = 0;
        wick_axes axes;
        wick_begin_axes(&axes, 2);
        wick_add_copy_axis(&axes, columns, to_size, product->columns.strides[WICK_X] * size);
        wick_add_copy_axis(&axes, product->channels.extent, input->channel * to_size,
                           product->channels.strides[WICK_X] * size);
        left_out = 0;
        for (int i = windows; i-- > 0;) {
            const part p = part_of(task, i, taps[i]);
            const ptrdiff_t count = wick_greater(p.there.end - p.there.first, 0);
            const ptrdiff_t stride = product->windows[i].stride;
            parts[i] = count_parts(task, i);
            wick_add_copy_axis(&axes, count, p.pitch * to_size,
                               count > 1 ? p.step * stride * size : 0);
            if (count == 0)
                continue;
            to_offset += taps[i] * input->taps[i] + p.there.first * p.pitch;
            from_offset += (p.start + p.there.first * p.step) * stride;
            left_out += omits_padding && !input->is_spread[i] ? p.there.first * p.pitch : 0;
        }
        if (axes.count > 0)
            wick_copy_axes(task->plan->context->movers, to + (to_offset - left_out) * to_size,
                           from + from_offset * size, size, &axes,
                           dtype == given ? NULL : task->conv->kernels->widen[given]);
    } while (wick_count_on(taps, parts, windows));
    return left_out;
}

/* Whether the box reaches beyond x, along window i or one within it. */
static bool meets_padding(const wick_conv_task *task, int i) {
    bool meets = false;
    for (; i <= task->conv->last; i++) {
        const wick_phase_axis *axis = &task->axes[i];
        const ptrdiff_t start = axis->offset + task->first[i] * axis->step;
        meets |= start < 0 ||
                 start + reach_of(axis, task->count[i]) > task->conv->product.windows[i].size;
    }
    return meets;
}

static void clear_padding(const wick_conv_task *task, int i, char *to, ptrdiff_t size) {
    const wick_conv *conv = task->conv;
    const bool pads_within = meets_padding(task, i + 1);
    for (ptrdiff_t tap = 0; tap < count_parts(task, i); tap++) {
        const part p = part_of(task, i, tap);
        const ptrdiff_t pitch = p.pitch * size, first = wick_lesser(p.there.first, p.places);
        const ptrdiff_t end = wick_greater(p.there.end, first);
        char *start = to + tap * conv->input.taps[i] * size;
        if (first > 0)
            memset(start, 0, (size_t)(first * pitch));
        if (end < p.places)
            memset(start + end * pitch, 0, (size_t)((p.places - end) * pitch));
        for (ptrdiff_t at = first; at < end && pads_within; at++)
            clear_padding(task, i + 1, start + at * pitch, size);
    }
}

static const char *stage(const wick_conv_task *task, const char *x, ptrdiff_t columns) {
    const wick_conv *conv = task->conv;
    const wick_conv_path path = conv->schedule.path;
    const wick_dtype dtype =
        conv->input.is_raw_first ? conv->product.dtypes[WICK_X] : conv->kernels->dtype;
    const ptrdiff_t size = wick_dtype_bytes[dtype];
    char *staged = task->own + conv->staged_at;
    char *raw = conv->input.is_raw_first ? task->own + conv->raw_at : staged;
    if (task->taps == 0)
        return staged;
    if (path == WICK_CONV_ALONG ? meets_padding(task, 0)
                                : whole_channels(conv) > conv->product.channels.extent)
        memset(raw, 0, (size_t)(conv->input.elements * size)); /* the gaps are many, and short */
    else if (path == WICK_CONV_DIRECT || path == WICK_CONV_WINOGRAD)
        clear_padding(task, 0, raw, size);
    const ptrdiff_t left_out = copy_box(task, raw, x, dtype, columns);
    if (raw != staged)
        wick_widen_all(conv->kernels, staged, raw, dtype, conv->input.elements);
    return (const char *)((uintptr_t)staged - (uintptr_t)(left_out * conv->size));
}

const char *wick_stage_box(wick_conv_task *task, ptrdiff_t column, ptrdiff_t columns) {
    const wick_product *product = &task->conv->product;
    const size_t bytes = (size_t)product->window_count * sizeof *task->first;
    uintptr_t offset = (uintptr_t)(wick_batch_offset(product, WICK_X, task->batch) +
                                   column * product->columns.strides[WICK_X]);
    for (int i = 0; task->conv->in_place && i < product->window_count; i++)
        offset += (uintptr_t)(task->axes[i].offset + task->first[i] * task->axes[i].step) *
                  (uintptr_t)product->windows[i].stride;
    const char *x = (const char *)((uintptr_t)task->run->data[product->operands[WICK_X]] +
                                   offset * wick_dtype_bytes[product->dtypes[WICK_X]]);
    struct wick_staged_box *staged = &task->staged;
    if (task->conv->in_place)
        return x;
    if (!staged->start || staged->x != x || staged->columns != columns ||
        memcmp(staged->first, task->first, bytes) != 0) {
        *staged = (struct wick_staged_box){x, stage(task, x, columns), columns, {0}};
        memcpy(staged->first, task->first, bytes);
    }
    return staged->start;
}

int wick_screen_box(const wick_conv_task *task, int i, const char *x) {
    const wick_conv *conv = task->conv;
    const ptrdiff_t size = conv->kernels->size, channels = whole_channels(conv);
    ptrdiff_t least = INT_MAX;
    for (ptrdiff_t tap = 0; tap < count_parts(task, i); tap++) {
        const part p = part_of(task, i, tap);
        const char *start = x + tap * conv->input.taps[i] * size;
        const ptrdiff_t joined = p.pitch == channels ? p.places : 1;
        if (i == conv->last)
            least = wick_lesser(least, conv->kernels->least_exponent(start, p.pitch * size,
                                                                     p.places / joined,
                                                                     joined * channels));
        for (ptrdiff_t at = 0; i < conv->last && at < p.places; at++)
            least = wick_lesser(least, wick_screen_box(task, i + 1, start + at * p.pitch * size));
    }
    return (int)least;
}
