/* Choosing a slider's path from the structure of its product, and sizing its tasks and workspace.
 */
#include <stdlib.h>

#include "slider.h"

enum {
    NARROW_COLUMNS = 4,
    SHORT_ROWS = 40, /* below this, transposing groups into lanes beats handling each plane */
    TASKS_PER_THREAD = 4,
    LARGEST_SLAB_BYTES = 1 << 20,

    /* For strips. */
    SLAB_BYTES = 160 << 10, /* so that it stays in the second cache beside a block of weights */
    BLOCK_COLUMNS = 64,
    BOX_ROWS = 384,
    FEWEST_BOX_ROWS = 48, /* fewer don't repay fetching the weights */
    POINTS_BYTES = 1280 << 10,
    POINT_BYTES = 8 << 10, /* of weights that a task transforms: 36 such fit the second cache */

    /* For lanes, which do too little with an element to fetch it twice from far. */
    LANES_SLAB_BYTES = 48 << 10,
    SUMS_BYTES = 26 << 10,
    ADJACENT_GROUPS = 512,
    STAGED_GROUPS = 32
};

wick_arrangement wick_arrange(wick_product *product, const wick_microkernel *kernels,
                              int64_t winograd, wick_weight_form form) {
    wick_loop *groups = &product->batch[product->batch_count - 1];
    wick_arrangement weights = wick_choose_winograd(product, kernels, winograd, form);
    const bool has_peaks =
        form == WICK_UNPACKED ? weights.side > 0 : wick_may_take_winograd(product, kernels);
    weights.is_narrow = product->columns.extent <= wick_lesser(NARROW_COLUMNS, kernels->lanes);
    weights.is_grouped = weights.is_narrow && groups->extent > product->columns.extent;
    if (weights.is_grouped) {
        const wick_loop columns = product->columns;
        product->columns = *groups;
        *groups = columns;
    }
    weights.width = weights.is_narrow ? kernels->lanes : kernels->width;
    weights.panels = wick_cover(product->columns.extent, weights.width);
    const ptrdiff_t row_bytes = weights.width * kernels->size, channels = product->channels.extent;
    weights.point_rows =
        weights.is_transformed ? channels : wick_even_piece(channels, POINT_BYTES / row_bytes);
    weights.point_bytes = wick_point_bytes(weights.point_rows, row_bytes);
    if (weights.is_transformed)
        weights.plain_at = wick_points_of(weights.side) * weights.point_bytes;
    weights.panel_bytes = weights.plain_at + wick_product_depth(product) * row_bytes;
    if (has_peaks) {
        weights.peaks_at = weights.panel_bytes;
        weights.panel_bytes +=
            wick_round_up(wick_product_depth(product) * kernels->size, WICK_LINE_BYTES);
    }
    return weights;
}

static wick_slider_path choose_path(const wick_slider *slider) {
    const wick_product *product = &slider->product;
    const wick_window *last = &product->windows[product->window_count - 1];
    const ptrdiff_t lanes = slider->kernels->lanes, rows = wick_widest_axis(last).rows;
    if (!slider->weights.is_narrow)
        return slider->weights.side ? WICK_SLIDER_WINOGRAD : WICK_SLIDER_DIRECT;
    if (!slider->weights.is_grouped)
        return rows < lanes || product->columns.extent >= lanes ? WICK_SLIDER_DIRECT
                                                                : WICK_SLIDER_ALONG;
    const ptrdiff_t groups = product->columns.extent;
    if (labs(product->columns.strides[WICK_X]) <= labs(last->stride) && 2 * groups >= lanes)
        return WICK_SLIDER_ACROSS;
    return rows < (groups < lanes ? groups : SHORT_ROWS) ? WICK_SLIDER_ACROSS : WICK_SLIDER_ALONG;
}

static bool interleaves(const wick_product *product) {
    const wick_loop *batch = &product->batch[product->batch_count - 1];
    return batch->extent > 1 &&
           labs(batch->strides[WICK_X]) < labs(product->windows[product->window_count - 1].stride);
}

/* Whether the kernels can read x where it lies. So that no product of strides overflows, a window
 * must not step far beyond x. */
static bool reads_in_place(const wick_slider *slider, const wick_plan *plan) {
    const wick_product *product = &slider->product;
    bool pads = false, is_near = true;
    for (int i = 0; i < product->window_count; i++) {
        const wick_window *window = &product->windows[i];
        pads |= wick_is_padded(window);
        is_near &= window->step <= window->size &&
                   (window->taps.extent - 1) * window->dilation <= 2 * window->size;
    }
    if (!is_near || plan->operands[product->operands[WICK_X]].dtype != slider->kernels->dtype)
        return false;
    if (slider->path == WICK_SLIDER_ACROSS)
        return product->columns.strides[WICK_X] == 1 &&
               product->columns.extent % slider->kernels->lanes == 0;
    return slider->path == WICK_SLIDER_DIRECT && !pads &&
           (product->channels.strides[WICK_X] == 1 || product->channels.extent == 1);
}

/* Whether the kernels can write whole vectors of the output, which for a strip are evenly spaced.
 */
static bool writes_in_place(const wick_slider *slider, const wick_plan *plan) {
    const wick_product *product = &slider->product;
    const wick_window *last = &product->windows[product->window_count - 1];
    const wick_loop *lanes = slider->path == WICK_SLIDER_ALONG ? &last->rows : &product->columns;
    bool fits = !product->epilogue.op &&
                plan->operands[product->operands[WICK_OUT]].dtype == slider->kernels->dtype &&
                lanes->strides[WICK_OUT] == 1 && lanes->extent % slider->kernels->lanes == 0;
    if (slider->path != WICK_SLIDER_DIRECT)
        return fits && (slider->path != WICK_SLIDER_ALONG || last->divisor == 1);
    ptrdiff_t pitch = last->rows.strides[WICK_OUT];
    for (int i = product->window_count; fits && i-- > 0;) {
        const wick_loop *rows = &product->windows[i].rows;
        fits = product->windows[i].divisor == 1 &&
               (rows->extent == 1 || rows->strides[WICK_OUT] == pitch);
        pitch *= fits ? rows->extent : 0;
    }
    return fits;
}

/* Splits the columns, if there would otherwise be too few tasks. */
static void share_columns(wick_slider *slider, ptrdiff_t tasks) {
    const ptrdiff_t have = slider->pass_batches * slider->phases * slider->boxes;
    const ptrdiff_t panels = wick_lesser(slider->task_columns / slider->weights.width,
                                         wick_cover(slider->pass_panels, wick_cover(tasks, have)));
    slider->task_columns = wick_even_piece(slider->pass_panels, panels) * slider->weights.width;
    slider->block_columns = wick_lesser(slider->task_columns, BLOCK_COLUMNS);
}

/* The bytes of the parts of a thread's workspace that depend on the path. */
typedef struct needs {
    ptrdiff_t slab, sums, table;
} needs;

static needs size_direct(wick_slider *slider, ptrdiff_t tasks) {
    const wick_product *product = &slider->product;
    const ptrdiff_t wanted = wick_product_rows(product) * slider->pass_batches / tasks;
    const ptrdiff_t weights = slider->pass_panels * slider->weights.panel_bytes;
    wick_choose_box(slider,
                    wick_lesser(slider->interleaves ? BOX_ROWS / 2 : BOX_ROWS,
                                wick_greater(wanted, 2 * FEWEST_BOX_ROWS)),
                    wick_lesser(wick_greater(SLAB_BYTES, weights / 2), LARGEST_SLAB_BYTES));
    share_columns(slider, tasks);
    const ptrdiff_t offsets =
        wick_box_rows(slider) + wick_product_depth(product) / product->channels.extent;
    return (needs){.sums = wick_box_rows(slider) * slider->block_columns * slider->kernels->size,
                   .table = offsets * (ptrdiff_t)sizeof(ptrdiff_t)};
}

/* A task takes many groups if they are adjacent, and otherwise as many as a transposition needs. */
static void choose_lanes(wick_slider *slider, ptrdiff_t tasks) {
    const wick_product *product = &slider->product;
    const ptrdiff_t lanes = slider->kernels->lanes, size = slider->kernels->size;
    const bool is_across = slider->path == WICK_SLIDER_ACROSS;
    const ptrdiff_t columns = slider->in_place ? ADJACENT_GROUPS
                              : is_across      ? STAGED_GROUPS
                                               : lanes;
    slider->task_columns = wick_even_piece(slider->pass_panels, columns / lanes) * lanes;
    const ptrdiff_t chunks =
        slider->pass_batches * wick_cover(slider->pass_panels * lanes, slider->task_columns);
    /* Along the rows, a box's shape sets the order of its sums, so the threads must not shape it.
     */
    const ptrdiff_t boxes = is_across ? wick_cover(tasks, chunks) : 1;
    ptrdiff_t rows = wick_greater(wick_product_rows(product) / boxes, FEWEST_BOX_ROWS);
    const ptrdiff_t summed = SUMS_BYTES / size / (is_across ? slider->task_columns : 1);
    slider->block_rows = wick_greater(summed, 2 * WICK_SLIDE_OUTPUTS);
    if (!slider->in_output && wick_widest_axis(&product->windows[product->window_count - 1]).rows >
                                  2 * slider->block_rows)
        rows = wick_lesser(rows, slider->block_rows);
    const ptrdiff_t patch =
        wick_lesser(wick_product_depth(product), LARGEST_SLAB_BYTES) * lanes * size;
    const ptrdiff_t bytes = wick_greater(LANES_SLAB_BYTES, 2 * WICK_SLIDE_OUTPUTS * patch);
    wick_choose_box(slider, rows,
                    slider->in_place ? LARGEST_SLAB_BYTES : wick_lesser(bytes, LARGEST_SLAB_BYTES));
}

static needs size_lanes(wick_slider *slider, ptrdiff_t tasks) {
    const int last = slider->product.window_count - 1;
    choose_lanes(slider, tasks);
    const ptrdiff_t sums =
        slider->path == WICK_SLIDER_ACROSS
            ? wick_greater(slider->block_rows, slider->box[last]) * slider->task_columns
            : wick_round_up(slider->box[last], slider->kernels->lanes) *
                  (last > 0 ? slider->box[last - 1] : 1);
    return (needs){.sums = slider->in_output ? 0 : sums * slider->kernels->size,
                   .table = wick_product_depth(&slider->product) * (ptrdiff_t)sizeof(wick_line)};
}

static needs size_winograd(wick_slider *slider, ptrdiff_t threads) {
    const wick_product *product = &slider->product;
    const int side = slider->weights.side, last = product->window_count - 1;
    const ptrdiff_t points = (side + 2) * (side + 2), size = slider->kernels->size;
    const ptrdiff_t pitch = wick_round_up(product->channels.extent, slider->kernels->lanes) * size;
    const ptrdiff_t tiles = wick_count_tiles(product, side);
    const ptrdiff_t most =
        wick_greater(1, wick_lesser(WICK_TASK_POINTS / points, POINTS_BYTES / points / pitch));
    slider->boxes = wick_cover(tiles, most);
    if (slider->boxes > threads)
        slider->boxes = wick_lesser(tiles, wick_cover(slider->boxes, threads) * threads);
    slider->task_tiles = wick_cover(tiles, slider->boxes);
    share_columns(slider, threads);
    for (int i = 0; i <= last; i++)
        slider->box[i] = i < last - 1 ? 1 : side;
    slider->box[last] *=
        wick_lesser(slider->task_tiles, wick_cover(product->windows[last].rows.extent, side));
    wick_lay_out_slab(slider);
    return (needs){
        .slab = wick_box_rows(slider) * slider->block_columns * size, /* for the output */
        .sums = points * wick_point_bytes(slider->task_tiles, slider->block_columns * size),
        .table = points * wick_point_bytes(slider->task_tiles, pitch)};
}

static void reserve(wick_slider *slider, wick_plan *plan, needs need, bool is_packed) {
    const wick_product *product = &slider->product;
    const size_t size = (size_t)slider->kernels->size,
                 vector = (size_t)slider->kernels->lanes * size;
    const size_t elements = (size_t)slider->slab.elements;
    const bool converts = plan->operands[product->operands[WICK_X]].dtype != slider->kernels->dtype;
    const bool has_spare = !is_packed || slider->path != WICK_SLIDER_DIRECT;
    slider->at_slab = wick_reserve(
        plan, 1, (size_t)wick_greater((ptrdiff_t)(elements * size), need.slab) + vector);
    slider->at_raw = wick_reserve(plan, converts ? elements : 0, 2);
    slider->at_sums = wick_reserve(plan, 1, (size_t)need.sums);
    slider->at_bias = wick_reserve(plan, (size_t)slider->task_columns, size);
    slider->at_table = wick_reserve(plan, 1, (size_t)need.table);
    slider->at_spare =
        wick_reserve(plan, has_spare,
                     wick_spare_bytes(product, &slider->weights, slider->kernels->size) + vector);
    slider->thread_bytes = plan->workspace;
    plan->workspace = 0;
    wick_reserve(plan, is_packed ? 0 : (size_t)(slider->pass_batches * slider->pass_panels),
                 (size_t)slider->weights.panel_bytes);
    slider->threads_offset = wick_reserve(plan, (size_t)plan->threads, slider->thread_bytes);
}

static int threads_worth(const wick_slider *slider, const wick_plan *plan) {
    const wick_product *product = &slider->product;
    const double outputs = (double)wick_product_batches(product) *
                           (double)wick_product_rows(product) * (double)product->columns.extent;
    const double terms = (double)wick_product_depth(product) / (double)slider->phases + 8;
    return wick_threads_worth(plan->context,
                              outputs * terms / (double)(2 * slider->kernels->lanes));
}

void wick_slider_schedule(wick_slider *slider, wick_plan *plan, bool is_packed) {
    const wick_arrangement *weights = &slider->weights;
    const ptrdiff_t batches = wick_product_batches(&slider->product);
    const ptrdiff_t room =
        is_packed ? PTRDIFF_MAX : wick_greater(1, WICK_PASS_BYTES / weights->panel_bytes);
    slider->pass_panels = wick_even_piece(weights->panels, room);
    slider->pass_batches = wick_even_piece(batches, wick_greater(1, room / weights->panels));
    slider->phases = wick_count_phases(&slider->product);
    slider->path = choose_path(slider);
    slider->interleaves = interleaves(&slider->product);
    slider->in_place = reads_in_place(slider, plan);
    slider->in_output = writes_in_place(slider, plan);
    slider->task_columns = wick_lesser(slider->pass_panels, 1024) * weights->width;
    plan->threads = threads_worth(slider, plan);
    const ptrdiff_t tasks = plan->threads > 1 ? TASKS_PER_THREAD * plan->threads : 1;
    const needs need = slider->path == WICK_SLIDER_WINOGRAD ? size_winograd(slider, plan->threads)
                       : slider->path == WICK_SLIDER_DIRECT ? size_direct(slider, tasks)
                                                            : size_lanes(slider, tasks);
    if (slider->in_place)
        wick_view_in_place(slider);
    reserve(slider, plan, need, is_packed);
}
