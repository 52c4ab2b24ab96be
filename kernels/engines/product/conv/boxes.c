/* Laying out a slider's slab, and finding the largest box of rows that it has room for. */
#include "slider.h"

#define MOST_ELEMENTS 0x1p56 /* no machine has a larger slab, and its strides could overflow */

/* How many places a window has in the slab. It decides whether the window is spread. */
static double count_places(wick_slider *slider, int i) {
    const wick_window *window = &slider->product.windows[i];
    const wick_phase_axis axis = wick_widest_axis(window);
    const ptrdiff_t reach = wick_reach(&axis, slider->box[i]);
    const double spread = (double)slider->box[i] * (double)axis.taps;
    const bool is_lanes =
        slider->path == WICK_SLIDER_ALONG && i == slider->product.window_count - 1;
    /* A step with one row, or a dilation with one tap, may be any size. */
    slider->slab.is_spread[i] = spread < (double)reach ||
                                wick_greater(axis.step, axis.dilation) > reach ||
                                (is_lanes && axis.step > 1);
    if (slider->slab.is_spread[i])
        return spread;
    return (double)(slider->slab.is_bare ? wick_lesser(reach, wick_greater(window->size, 1))
                                         : reach);
}

/* What the lanes run along is innermost: channels, groups, or the last window. */
void wick_lay_out_slab(wick_slider *slider) {
    const wick_product *product = &slider->product;
    wick_slab *slab = &slider->slab;
    const bool is_along = slider->path == WICK_SLIDER_ALONG;
    slab->is_bare = slider->path == WICK_SLIDER_ACROSS;
    slab->channel = slider->path == WICK_SLIDER_ACROSS ? slider->task_columns : 1;
    double elements = is_along ? 1 : (double)slab->channel * (double)product->channels.extent;
    for (int i = product->window_count; i-- > 0 && elements < MOST_ELEMENTS;) {
        const wick_phase_axis axis = wick_widest_axis(&product->windows[i]);
        const uint64_t pitch = (uint64_t)elements;
        elements *= count_places(slider, i);
        slab->rows[i] = (ptrdiff_t)(pitch * (uint64_t)(slab->is_spread[i] ? 1 : axis.step));
        slab->taps[i] =
            (ptrdiff_t)(pitch * (uint64_t)(slab->is_spread[i] ? slider->box[i] : axis.dilation));
    }
    if (is_along && elements < MOST_ELEMENTS) {
        slab->channel = (ptrdiff_t)elements;
        elements *= (double)product->channels.extent;
    }
    slab->elements = (ptrdiff_t)(elements < MOST_ELEMENTS ? elements : MOST_ELEMENTS);
}

void wick_view_in_place(wick_slider *slider) {
    const wick_product *product = &slider->product;
    slider->slab = (wick_slab){.channel = product->channels.strides[WICK_X], .is_bare = true};
    for (int i = 0; i < product->window_count; i++) {
        const wick_phase_axis axis = wick_widest_axis(&product->windows[i]);
        slider->slab.rows[i] = axis.step * product->windows[i].stride;
        slider->slab.taps[i] = axis.taps > 1 ? axis.dilation * product->windows[i].stride : 0;
    }
}

ptrdiff_t wick_box_rows(const wick_slider *slider) {
    ptrdiff_t rows = 1;
    for (int i = 0; i < slider->product.window_count; i++)
        rows *= slider->box[i];
    return rows;
}

static bool box_fits(wick_slider *slider, ptrdiff_t rows, ptrdiff_t bytes) {
    wick_lay_out_slab(slider);
    return wick_box_rows(slider) <= rows && slider->slab.elements * slider->kernels->size <= bytes;
}

/* The most rows of one window that fit, or else 1. */
static ptrdiff_t most_fitting(wick_slider *slider, int i, ptrdiff_t rows, ptrdiff_t bytes) {
    ptrdiff_t fitting = 1, failing = wick_lesser(slider->box[i], rows + 1);
    while (failing - fitting > 1) {
        slider->box[i] = (fitting + failing) / 2;
        if (box_fits(slider, rows, bytes))
            fitting = slider->box[i];
        else
            failing = slider->box[i];
    }
    return fitting;
}

/* A window shrinks only when those outside it have one row, so a box's rows are consecutive. */
void wick_choose_box(wick_slider *slider, ptrdiff_t rows, ptrdiff_t bytes) {
    const wick_product *product = &slider->product;
    for (int i = 0; i < product->window_count; i++)
        slider->box[i] = wick_widest_axis(&product->windows[i]).rows;
    slider->boxes = 1;
    for (int i = 0; i < product->window_count && !box_fits(slider, rows, bytes); i++) {
        const ptrdiff_t all = slider->box[i];
        slider->box[i] = wick_even_piece(all, most_fitting(slider, i, rows, bytes));
        if (slider->path == WICK_SLIDER_ALONG && i == product->window_count - 1)
            slider->box[i] = wick_round_up(slider->box[i], slider->kernels->lanes);
        slider->boxes *= wick_cover(all, slider->box[i]);
        if (slider->box[i] > 1)
            break;
    }
    wick_lay_out_slab(slider);
}
