/* The direct path: the tile engine's strips read each patch in the slab, a run of it at a time. */
#include <string.h>

#include "slider.h"

enum {
    BLOCK_DEPTH = 768, /* a strip's patches stay in the first cache, and a block in the second */
    BLOCK_RUNS = 64
};

/* A patch is some runs of evenly spaced elements. */
typedef struct patches {
    const char *x;
    ptrdiff_t *rows, row_count, *runs, run_count; /* their offsets */
    ptrdiff_t length, step, row_pitch;
    wick_grid ahead[2]; /* roughly where the block's output is, and an epilogue's input */
} patches;

/* Replaces each offset by `count` that are a stride apart, and returns how many there then are. */
static ptrdiff_t repeat(ptrdiff_t *offsets, ptrdiff_t filled, ptrdiff_t count, ptrdiff_t stride) {
    for (ptrdiff_t i = filled; i-- > 0;)
        for (ptrdiff_t j = count; j-- > 0;)
            offsets[i * count + j] = offsets[i] + j * stride;
    return filled * count;
}

static patches find_patches(wick_slider_task *task) {
    const wick_slider *slider = task->slider;
    const ptrdiff_t size = slider->kernels->size;
    patches p = {.x = wick_stage(task, 0, 1),
                 .rows = (ptrdiff_t *)(void *)(task->own + slider->at_table),
                 .row_count = 1,
                 .run_count = 1,
                 .length = slider->product.channels.extent,
                 .step = slider->slab.channel * size,
                 .row_pitch = slider->slab.rows[slider->product.window_count - 1] * size};
    int outer = slider->product.window_count;
    p.rows[0] = 0;
    for (int i = 0; i < outer; i++)
        p.row_count = repeat(p.rows, p.row_count, task->count[i], slider->slab.rows[i] * size);
    for (; outer > 0 && task->phase.taps > 0; outer--) { /* taps that continue a run join it */
        const ptrdiff_t taps = task->phase.axes[outer - 1].taps;
        /* Whether these would join depends on the box, and so on the number of threads. */
        if (taps > 1 && p.length > 1 && outer < slider->product.window_count && !slider->in_place)
            break;
        if (p.length == 1)
            p.step = slider->slab.taps[outer - 1] * size;
        if (taps > 1 && slider->slab.taps[outer - 1] * size != p.length * p.step)
            break;
        p.length *= taps;
    }
    p.runs = p.rows + p.row_count;
    p.runs[0] = 0;
    for (int i = 0; i < outer; i++)
        p.run_count =
            repeat(p.runs, p.run_count, task->phase.axes[i].taps, slider->slab.taps[i] * size);
    return p;
}

static void point_at(const ptrdiff_t *offsets, ptrdiff_t rows, const ptrdiff_t *runs,
                     ptrdiff_t run_count, const char *x, const char **pointers) {
    ptrdiff_t starts[WICK_MR];
    for (int row = 0; row < WICK_MR; row++)
        starts[row] = offsets[row < rows ? row : 0];
    for (ptrdiff_t run = 0; run < run_count; run++, pointers += WICK_MR)
#pragma GCC unroll 6
        for (int row = 0; row < WICK_MR; row++)
            pointers[row] = x + runs[run] + starts[row];
}

/* Prefetches a strip's rows of a grid, if their elements are adjacent. */
static void prefetch_strip(wick_grid grid, ptrdiff_t size, ptrdiff_t first, ptrdiff_t columns) {
    uintptr_t row = (uintptr_t)grid.data + (uintptr_t)first * (uintptr_t)grid.pitch;
    if (grid.step != size || grid.pitch == 0)
        return;
    for (int i = 0; i < WICK_MR; i++, row += (uintptr_t)grid.pitch)
        for (ptrdiff_t byte = 0; byte < columns * size; byte += WICK_LINE_BYTES)
            __builtin_prefetch((const void *)(row + (uintptr_t)byte), 1, 2);
}

/* Takes every row through the part of the depth that `strip` holds, from a run and an element on.
 * The first strips prefetch the weights at `strip.ahead`, and each later one the next one's x. */
static void multiply_rows(const wick_microkernel *kernels, const patches *p, wick_micropanel strip,
                          ptrdiff_t run, ptrdiff_t element) {
    const char *pointers[BLOCK_RUNS * WICK_MR], *x = p->x + element * p->step;
    const ptrdiff_t strips = wick_cover(p->row_count, WICK_MR);
    const ptrdiff_t fewest = p->row_count / strips, longer = p->row_count % strips;
    const ptrdiff_t prefetches = strip.taps * (strip.depth / 4); /* in each panel */
    const ptrdiff_t fetching = strip.ahead ? 4 * strip.b_pitch / WICK_LINE_BYTES : 0;
    const ptrdiff_t x_share = WICK_MR * p->row_pitch / wick_cover(strip.columns, kernels->width);
    const ptrdiff_t x_step = prefetches ? x_share / prefetches : 0;
    strip.a = pointers;
    strip.ahead_step = WICK_LINE_BYTES;
    for (ptrdiff_t i = 0, row = 0; i < strips; i++) {
        const ptrdiff_t rows = fewest + (i < longer);
        point_at(p->rows + row, rows, p->runs + run, strip.taps, x, pointers);
        row += rows;
        if (i >= fetching) {
            strip.ahead =
                (uintptr_t)(x + p->runs[run + strip.taps - 1] + p->rows[row - (i + 1 == strips)]);
            strip.ahead_step = x_step;
            strip.ahead_panel = x_share;
        }
        for (int j = 0; j < 2 && run == 0 && element == 0; j++)
            prefetch_strip(p->ahead[j], kernels->size, row, strip.columns);
        kernels->multiply[kernels->dtype][rows - 1](&strip);
        strip.ahead += (uintptr_t)(prefetches * WICK_LINE_BYTES);
        strip.out += rows * strip.out_pitch;
        strip.addend.data = (char *)strip.addend.data + rows * strip.addend.pitch;
    }
}

/* A block of the depth is several whole runs, or part of one. */
static void multiply_block(const wick_microkernel *kernels, const patches *p, wick_micropanel strip,
                           const char *next_block) {
    const ptrdiff_t part = wick_even_piece(p->length, BLOCK_DEPTH);
    const ptrdiff_t most = part < p->length ? 1 : wick_lesser(BLOCK_DEPTH / part, BLOCK_RUNS);
    const ptrdiff_t runs = wick_even_piece(p->run_count, most);
    for (ptrdiff_t run = 0; run < p->run_count; run += runs) {
        for (ptrdiff_t element = 0; element < p->length; element += part) {
            const bool is_last = run + runs >= p->run_count && element + part >= p->length;
            strip.taps = wick_lesser(runs, p->run_count - run);
            strip.depth = wick_lesser(part, p->length - element);
            const char *next = strip.b + strip.taps * strip.depth * strip.b_pitch;
            strip.ahead = (uintptr_t)(is_last ? next_block : next);
            multiply_rows(kernels, p, strip, run, element);
            strip.b = next;
            strip.addend = (wick_rows){strip.out, strip.out_pitch, 1};
        }
    }
}

/* Takes the patches through a block's columns. Each row's sums go `pitch` after the last's. */
static void sum_block(const wick_slider_task *task, const patches *p, const wick_block *block,
                      char *sums, ptrdiff_t pitch) {
    const wick_slider *slider = task->slider;
    const ptrdiff_t size = slider->kernels->size, width = slider->weights.width;
    const ptrdiff_t panel_bytes = slider->weights.panel_bytes, done = block->column - task->column;
    const wick_micropanel strip = {.a_step = p->step,
                                   .b = wick_task_weights(task) + done / width * panel_bytes,
                                   .b_pitch = width * size,
                                   .b_panel = panel_bytes,
                                   .columns = wick_round_up(block->columns, slider->kernels->lanes),
                                   .out = sums,
                                   .out_pitch = pitch,
                                   .addend = {task->own + slider->at_bias + done * size, 0, 1},
                                   .ahead_panel = panel_bytes};
    const bool has_next = done + block->columns < task->columns;
    if (p->run_count > 0)
        multiply_block(slider->kernels, p, strip,
                       has_next ? strip.b + block->columns / width * panel_bytes : NULL);
    for (ptrdiff_t row = 0; p->run_count == 0 && row < p->row_count; row++) /* it has no taps */
        memcpy(sums + row * pitch, strip.addend.data, (size_t)(block->columns * size));
}

void wick_sum_box(wick_slider_task *task, const wick_block *block, char *sums, ptrdiff_t pitch) {
    const patches p = find_patches(task);
    sum_block(task, &p, block, sums, pitch);
}

/* Gives the strips their place to sum in, and finds what they should prefetch. */
static wick_grid aim(const wick_slider_task *task, const wick_block *block, wick_grid *ahead) {
    const wick_slider *slider = task->slider;
    const wick_product *product = &slider->product;
    const ptrdiff_t size = slider->kernels->size;
    if (slider->in_output) {
        const ptrdiff_t pitch =
            product->windows[product->window_count - 1].rows.strides[WICK_OUT] * size;
        return ahead[0] =
                   (wick_grid){wick_output_at(task, task->first, block->column), pitch, size};
    }
    wick_output_locate(&task->output, WICK_OUTPUT_OUT, task->run->data[product->operands[WICK_OUT]],
                       block, &ahead[0]);
    if (task->plan->extra_count > 0)
        wick_output_locate(&task->output, WICK_OUTPUT_EXTRAS,
                           wick_extra_data(task->plan, task->run, 0), block, &ahead[1]);
    return (wick_grid){task->own + slider->at_sums, slider->block_columns * size, size};
}

void wick_direct_task(wick_slider_task *task) {
    const wick_slider *slider = task->slider;
    const ptrdiff_t first_row = wick_row_number(task, task->first, slider->product.window_count);
    patches p = find_patches(task);
    for (ptrdiff_t done = 0; done < task->columns; done += slider->block_columns) {
        const wick_block block = {task->batch, first_row, task->column + done, p.row_count,
                                  wick_lesser(slider->block_columns, task->columns - done)};
        const wick_grid sums = aim(task, &block, p.ahead);
        sum_block(task, &p, &block, sums.data, sums.pitch);
        if (!slider->in_output)
            wick_output_write(&task->output, task->plan, task->run, block, sums.data, sums.pitch);
    }
}
