/* Filling a slab with the part of x that a box reads, and the copies that this is made of. */
#include <stdlib.h>
#include <string.h>

#include "engine.h"
#include "slider.h"

enum {
    SHORT_AXIS = 8
};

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

static wick_copy_axis take_axis(wick_strided_copy *copy, int i) {
    if (copy->rank == 0)
        return (wick_copy_axis){1, 1, 1};
    const wick_copy_axis taken = copy->axes[i];
    for (copy->rank--; i < copy->rank; i++)
        copy->axes[i] = copy->axes[i + 1];
    return taken;
}

static int nearest_in_target(const wick_strided_copy *copy) {
    int best = 0;
    for (int i = 1; i < copy->rank; i++)
        best = copy->axes[i].to < copy->axes[best].to ? i : best;
    return best;
}

/* An axis too short for a vector gives way to a longer one. */
static int nearest_in_source(const wick_strided_copy *copy) {
    int best = 0;
    for (int i = 1; i < copy->rank; i++) {
        const wick_copy_axis *axis = &copy->axes[i], *rival = &copy->axes[best];
        if (axis->count < SHORT_AXIS || rival->count < SHORT_AXIS
                ? axis->count > rival->count
                : labs(axis->from) < labs(rival->from))
            best = i;
    }
    return best;
}

void wick_copy_axes(const wick_movers *movers, char *to, const char *from, ptrdiff_t size,
                    wick_strided_copy copy) {
    ptrdiff_t at[WICK_MAX_WINDOWS + 2] = {0}, counts[WICK_MAX_WINDOWS + 2];
    merge_axes(&copy);
    const wick_copy_axis columns = take_axis(&copy, nearest_in_target(&copy));
    const wick_copy_axis rows = take_axis(&copy, nearest_in_source(&copy));
    do {
        wick_grid target = {to, rows.to * size, columns.to * size};
        wick_grid source = {(char *)from, rows.from * size, columns.from * size};
        for (int i = 0; i < copy.rank; i++) {
            target.data += at[i] * copy.axes[i].to * size;
            source.data += at[i] * copy.axes[i].from * size;
            counts[i] = copy.axes[i].count;
        }
        wick_move_grid(movers, size, target, source, rows.count, columns.count);
    } while (wick_count_on(at, counts, copy.rank));
}

void wick_widen_all(const wick_microkernel *kernels, char *to, const char *from, wick_dtype dtype,
                    ptrdiff_t count) {
    kernels->widen[dtype](&(wick_conversion){.to = to, .from = from, .rows = 1, .columns = count});
}

wick_span wick_clip(ptrdiff_t start, ptrdiff_t step, ptrdiff_t count, ptrdiff_t size) {
    const ptrdiff_t first = step == 1 && start < 0 ? -start : wick_pieces(-start, step);
    const ptrdiff_t end = step == 1 ? size - start : wick_pieces(size - start, step);
    return (wick_span){first, wick_lesser(end, count)};
}

/* The places of x that a window's tap has in the slab, or that all have if it is not spread. */
typedef struct part {
    ptrdiff_t start, step, pitch;
    wick_span there;
} part;

static part part_of(const wick_slider_task *task, int i, ptrdiff_t tap) {
    const wick_phase_axis *axis = &task->phase.axes[i];
    const wick_slab *slab = &task->slider->slab;
    const bool is_spread = slab->is_spread[i];
    const ptrdiff_t start = axis->offset + task->first[i] * axis->step + tap * axis->dilation;
    const ptrdiff_t step = is_spread ? axis->step : 1;
    const ptrdiff_t places = is_spread ? task->count[i] : wick_reach(axis, task->count[i]);
    return (part){start, step, step == axis->step ? slab->rows[i] : slab->rows[i] / axis->step,
                  wick_clip(start, step, places, task->slider->product.windows[i].size)};
}

/* Copies what there is of the box. Returns how many elements of padding a bare slab leaves out
 * before its start. */
static ptrdiff_t copy_box(const wick_slider_task *task, wick_strided_copy copy, char *to,
                          const char *from, ptrdiff_t size) {
    const wick_product *product = &task->slider->product;
    const wick_slab *slab = &task->slider->slab;
    ptrdiff_t taps[WICK_MAX_WINDOWS] = {0}, parts[WICK_MAX_WINDOWS], left_out;
    do {
        ptrdiff_t to_offset = 0, from_offset = 0;
        bool is_there = true;
        left_out = 0;
        for (int i = 0; i < product->window_count; i++) {
            const part p = part_of(task, i, taps[i]);
            const ptrdiff_t count = p.there.end - p.there.first,
                            stride = product->windows[i].stride;
            parts[i] = slab->is_spread[i] ? task->phase.axes[i].taps : 1;
            is_there &= count > 0;
            if (count <= 0)
                continue;
            copy.axes[i] = (wick_copy_axis){count, p.pitch, count > 1 ? p.step * stride : 0};
            to_offset += taps[i] * slab->taps[i] + p.there.first * p.pitch;
            from_offset += (p.start + p.there.first * p.step) * stride;
            left_out += slab->is_bare && !slab->is_spread[i] ? p.there.first * p.pitch : 0;
        }
        if (is_there)
            wick_copy_axes(task->plan->context->movers, to + (to_offset - left_out) * size,
                           from + from_offset * size, size, copy);
    } while (wick_count_on(taps, parts, product->window_count));
    return left_out;
}

static bool meets_padding(const wick_slider_task *task) {
    bool meets = false;
    for (int i = 0; i < task->slider->product.window_count; i++) {
        const wick_phase_axis *axis = &task->phase.axes[i];
        const ptrdiff_t start = axis->offset + task->first[i] * axis->step;
        meets |= start < 0 ||
                 start + wick_reach(axis, task->count[i]) > task->slider->product.windows[i].size;
    }
    return meets;
}

/* Clears what surrounds x along window i and those within it. A spread one must have one tap. */
static void clear_margins(const wick_slider_task *task, int i, char *to, ptrdiff_t size) {
    const part p = part_of(task, i, 0);
    const ptrdiff_t pitch = p.pitch * size, all = wick_reach(&task->phase.axes[i], task->count[i]);
    const ptrdiff_t first = wick_lesser(p.there.first, all), end = wick_greater(p.there.end, first);
    if (first > 0)
        memset(to, 0, (size_t)(first * pitch));
    if (end < all)
        memset(to + end * pitch, 0, (size_t)((all - end) * pitch));
    for (ptrdiff_t at = first; at < end && i + 1 < task->slider->product.window_count; at++)
        clear_margins(task, i + 1, to + at * pitch, size);
}

static uintptr_t fill_slab(const wick_slider_task *task, const char *x, ptrdiff_t columns) {
    const wick_slider *slider = task->slider;
    const wick_product *product = &slider->product;
    const wick_dtype dtype = task->plan->operands[product->operands[WICK_X]].dtype;
    const ptrdiff_t size = wick_dtype_bytes[dtype];
    char *slab = task->own + slider->at_slab;
    char *raw = dtype == slider->kernels->dtype ? slab : task->own + slider->at_raw;
    wick_strided_copy copy = {.rank = product->window_count + 2};
    copy.axes[product->window_count] = (wick_copy_axis){
        product->channels.extent, slider->slab.channel, product->channels.strides[WICK_X]};
    copy.axes[product->window_count + 1] =
        (wick_copy_axis){columns, 1, product->columns.strides[WICK_X]};
    if (slider->path == WICK_SLIDER_WINOGRAD)
        clear_margins(task, 0, raw, size);
    else if (!slider->slab.is_bare && meets_padding(task))
        memset(raw, 0, (size_t)(slider->slab.elements * size));
    const ptrdiff_t left_out = task->phase.taps > 0 ? copy_box(task, copy, raw, x, size) : 0;
    if (raw != slab)
        wick_widen_all(slider->kernels, slab, raw, dtype, slider->slab.elements);
    return (uintptr_t)slab - (uintptr_t)(left_out * slider->kernels->size);
}

static const char *stage_once(wick_slider_task *task, const char *x, ptrdiff_t columns) {
    struct wick_staged *staged = &task->staged;
    const size_t bytes = (size_t)task->slider->product.window_count * sizeof *task->first;
    if (!staged->start || staged->x != x || staged->columns != columns ||
        memcmp(staged->first, task->first, bytes) != 0) {
        staged->x = x;
        staged->columns = columns;
        staged->start = (const char *)fill_slab(task, x, columns);
        memcpy(staged->first, task->first, bytes);
    }
    return staged->start;
}

const char *wick_stage(wick_slider_task *task, ptrdiff_t column, ptrdiff_t columns) {
    const wick_product *product = &task->slider->product;
    const int operand = product->operands[WICK_X];
    const uintptr_t size = wick_dtype_bytes[task->plan->operands[operand].dtype];
    const ptrdiff_t offset =
        wick_batch_offset(product, WICK_X, task->batch) + column * product->columns.strides[WICK_X];
    uintptr_t x = (uintptr_t)task->run->data[operand] + (uintptr_t)offset * size;
    if (!task->slider->in_place)
        return stage_once(task, (const char *)x, columns);
    for (int i = 0; i < product->window_count; i++) {
        const wick_phase_axis *axis = &task->phase.axes[i];
        x += (uintptr_t)(axis->offset + task->first[i] * axis->step) *
             (uintptr_t)product->windows[i].stride * size;
    }
    return (const char *)x;
}
