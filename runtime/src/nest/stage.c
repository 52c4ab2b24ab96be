/* Filling a slab with the part of x that a box reads, and the copies that this is made of. */
#include <stdlib.h>
#include <string.h>

#include "slider.h"

/* Drops axes of one element, and joins those that both sides step through evenly. */
static void merge_axes(wick_strided_copy *copy) {
    int rank = 0;
    for (int i = 0; i < copy->rank; i++) {
        const wick_copy_axis axis = copy->axes[i];
        wick_copy_axis *outer = &copy->axes[rank > 0 ? rank - 1 : 0];
        if (axis.count == 1)
            continue;
        if (rank > 0 && outer->to == axis.count * axis.to && outer->from == axis.count * axis.from)
            *outer = (wick_copy_axis){outer->count * axis.count, axis.to, axis.from};
        else
            copy->axes[rank++] = axis;
    }
    copy->rank = rank;
}

/* Removes and returns the axis with the least stride on one side. */
static wick_copy_axis take_nearest(wick_strided_copy *copy, bool in_source) {
    if (copy->rank == 0)
        return (wick_copy_axis){1, 1, 1};
    int best = copy->rank - 1;
    for (int i = 0; i < copy->rank; i++)
        if (in_source ? labs(copy->axes[i].from) < labs(copy->axes[best].from)
                      : copy->axes[i].to < copy->axes[best].to)
            best = i;
    const wick_copy_axis taken = copy->axes[best];
    for (copy->rank--; best < copy->rank; best++)
        copy->axes[best] = copy->axes[best + 1];
    return taken;
}

void wick_copy_axes(const wick_movers *movers, char *to, const char *from, ptrdiff_t size,
                    wick_strided_copy copy) {
    ptrdiff_t at[WICK_MAX_WINDOWS + 2] = {0};
    merge_axes(&copy);
    const wick_copy_axis columns = take_nearest(&copy, false), rows = take_nearest(&copy, true);
    for (int i = 0; i >= 0;) {
        wick_move_grid(movers, size, (wick_grid){to, rows.to * size, columns.to * size},
                       (wick_grid){(char *)from, rows.from * size, columns.from * size}, rows.count,
                       columns.count);
        for (i = copy.rank - 1; i >= 0; i--) {
            const ptrdiff_t move = at[i] + 1 < copy.axes[i].count ? 1 : -at[i];
            to += move * copy.axes[i].to * size;
            from += move * copy.axes[i].from * size;
            at[i] += move;
            if (move == 1)
                break;
        }
    }
}

void wick_widen_all(const wick_tile_kernels *kernels, char *to, const char *from, wick_dtype dtype,
                    ptrdiff_t count) {
    kernels->widen[dtype](&(wick_conversion){.to = to,
                                             .from = from,
                                             .to_panel = kernels->width * kernels->size,
                                             .rows = 1,
                                             .columns = count});
}

wick_span wick_clip(ptrdiff_t start, ptrdiff_t step, ptrdiff_t count, ptrdiff_t size) {
    const ptrdiff_t first = step == 1 && start < 0 ? -start : wick_pieces(-start, step);
    const ptrdiff_t end = step == 1 ? size - start : wick_pieces(size - start, step);
    return (wick_span){first, wick_lesser(end, count)};
}

/* How many places of x an axis covers in the box. */
static ptrdiff_t reach(const wick_axis *axis, ptrdiff_t rows) {
    return (rows - 1) * axis->step + (axis->taps - 1) * axis->dilation + 1;
}

/* Copies the part of x that is there. A spread window has a part for each of its taps. */
static void copy_box(const wick_slider_task *task, wick_strided_copy copy, char *to,
                     const char *from, ptrdiff_t size) {
    const wick_nest *nest = &task->slider->nest;
    const wick_slab *slab = &task->slider->slab;
    ptrdiff_t taps[WICK_MAX_WINDOWS] = {0}, parts[WICK_MAX_WINDOWS];
    do {
        ptrdiff_t to_offset = 0, from_offset = 0;
        bool is_there = true;
        for (int i = 0; i < nest->window_count; i++) {
            const wick_axis *axis = &task->phase.axes[i];
            const bool is_spread = slab->is_spread[i];
            const ptrdiff_t step = is_spread ? axis->step : 1, stride = nest->windows[i].stride;
            const ptrdiff_t pitch =
                is_spread || axis->step == 1 ? slab->rows[i] : slab->rows[i] / axis->step;
            const ptrdiff_t start =
                axis->offset + task->first[i] * axis->step + taps[i] * axis->dilation;
            const wick_span span =
                wick_clip(start, step, is_spread ? task->count[i] : reach(axis, task->count[i]),
                          nest->windows[i].size);
            const ptrdiff_t count = span.end - span.first;
            parts[i] = is_spread ? axis->taps : 1;
            is_there &= count > 0;
            copy.axes[i] = (wick_copy_axis){count, pitch, count > 1 ? step * stride : 0};
            to_offset += count > 0 ? taps[i] * slab->taps[i] + span.first * pitch : 0;
            from_offset += count > 0 ? (start + span.first * step) * stride : 0;
        }
        if (is_there)
            wick_copy_axes(task->plan->context->movers, to + to_offset * size,
                           from + from_offset * size, size, copy);
    } while (wick_count_on(taps, parts, nest->window_count));
}

static bool meets_padding(const wick_slider_task *task) {
    bool meets = false;
    for (int i = 0; i < task->slider->nest.window_count; i++) {
        const wick_axis *axis = &task->phase.axes[i];
        const ptrdiff_t start = axis->offset + task->first[i] * axis->step;
        meets |=
            start < 0 || start + reach(axis, task->count[i]) > task->slider->nest.windows[i].size;
    }
    return meets;
}

const char *wick_stage(const wick_slider_task *task, ptrdiff_t column, ptrdiff_t columns) {
    const wick_slider *slider = task->slider;
    const wick_nest *nest = &slider->nest;
    const wick_dtype dtype = task->plan->operands[nest->operands[WICK_X]].dtype;
    const ptrdiff_t size = wick_dtype_bytes[dtype], column_stride = nest->columns.strides[WICK_X];
    uintptr_t x =
        (uintptr_t)task->run->data[nest->operands[WICK_X]] +
        (uintptr_t)((wick_batch_offset(nest, WICK_X, task->batch) + column * column_stride) * size);
    if (slider->in_place) { /* the first tap may be in the padding, where it is not read */
        for (int i = 0; i < nest->window_count; i++)
            x += (uintptr_t)(task->phase.axes[i].offset +
                             task->first[i] * task->phase.axes[i].step) *
                 (uintptr_t)(nest->windows[i].stride * size);
        return (const char *)x;
    }
    char *slab = task->own + slider->at_slab;
    char *raw = dtype == slider->kernels->dtype ? slab : task->own + slider->at_raw;
    if (task->phase.taps == 0)
        return slab;
    wick_strided_copy copy = {.rank = nest->window_count + 2};
    copy.axes[nest->window_count] = (wick_copy_axis){nest->channels.extent, slider->slab.channel,
                                                     nest->channels.strides[WICK_X]};
    copy.axes[nest->window_count + 1] = (wick_copy_axis){columns, 1, column_stride};
    if (meets_padding(task))
        memset(raw, 0, (size_t)(slider->slab.elements * size));
    copy_box(task, copy, raw, (const char *)x, size);
    if (raw != slab)
        wick_widen_all(slider->kernels, slab, raw, dtype, slider->slab.elements);
    return slab;
}
