/* The direct path: the microkernel reads each patch where it lies, a run of it at a time. */
#include <string.h>

#include "task.h"

enum {
    BLOCK_RUNS = 64
};

/* A patch is some runs of evenly spaced words. */
typedef struct patches {
    const char *x;
    ptrdiff_t *rows, row_count, *runs, run_count; /* their offsets */
    ptrdiff_t length, step, row_pitch;
    ptrdiff_t lead; /* how far past the next micropanel's x to prefetch */
    int least_exponent;
    wick_grid ahead[2]; /* roughly where an epilogue's output and its first input are */
} patches;

/* Replaces each offset by `count` that are a stride apart, and returns how many there then are. */
static ptrdiff_t repeat(ptrdiff_t *offsets, ptrdiff_t filled, ptrdiff_t count, ptrdiff_t stride) {
    for (ptrdiff_t i = filled; i-- > 0;)
        for (ptrdiff_t j = count; j-- > 0;)
            offsets[i * count + j] = offsets[i] + j * stride;
    return filled * count;
}

static patches find_patches(wick_conv_task *task) {
    const wick_conv *conv = task->conv;
    const ptrdiff_t size = conv->kernels->size, kr = conv->kernels->kr;
    patches p = {.x = wick_stage_box(task, 0, 1),
                 .rows = (ptrdiff_t *)(void *)(task->own + conv->table_at),
                 .row_count = 1,
                 .run_count = 1,
                 .length = wick_steps(conv->kernels, conv->product.channels.extent),
                 .step = kr * size,
                 .row_pitch = conv->input.rows[conv->last] * size};
    int outer = conv->last + 1;
    p.rows[0] = 0;
    for (int i = 0; i < outer; i++)
        p.row_count = repeat(p.rows, p.row_count, task->count[i], conv->input.rows[i] * size);
    for (; outer > 0 && task->taps > 0; outer--) { /* taps that continue a run join it */
        const ptrdiff_t taps = task->axes[outer - 1].taps,
                        step = conv->input.taps[outer - 1] * size;
        if (p.length == 1 && kr == 1)
            p.step = step;
        /* Whether the outer taps of a staged box would join depends on the number of threads. */
        else if (taps > 1 &&
                 (step != p.length * p.step || (outer <= conv->last && !conv->in_place)))
            break;
        p.length *= taps;
    }
    p.runs = p.rows + p.row_count;
    p.runs[0] = 0;
    for (int i = 0; i < outer; i++)
        p.run_count = repeat(p.runs, p.run_count, task->axes[i].taps, conv->input.taps[i] * size);
    if (conv->kernels->careful && task->taps > 0)
        p.least_exponent = wick_screen_box(task, 0, p.x);
    if (conv->kernels->careful && conv->in_place) /* the screen has fetched this box */
        p.lead = p.row_count * p.row_pitch;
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

/* Prefetches a micropanel's rows of a grid, if their elements are adjacent. */
static void prefetch_rows(wick_grid grid, ptrdiff_t first, ptrdiff_t columns) {
    uintptr_t row = (uintptr_t)grid.data + (uintptr_t)first * (uintptr_t)grid.pitch;
    if (grid.step <= 0 || grid.step > (ptrdiff_t)sizeof(double) || grid.pitch == 0)
        return;
    for (int i = 0; i < WICK_MR; i++, row += (uintptr_t)grid.pitch)
        for (ptrdiff_t byte = 0; byte < columns * grid.step; byte += WICK_LINE_BYTES)
            __builtin_prefetch((const void *)(row + (uintptr_t)byte), 1, 2);
}

/* Takes every row through the part of the depth that `call` holds, from a run and a word on. The
 * first micropanels prefetch the weights at `call.ahead`, and each later one the next one's x. */
static void multiply_rows(const wick_microkernel *kernels, wick_dtype b, const patches *p,
                          wick_micropanel call, ptrdiff_t run, ptrdiff_t word) {
    const char *pointers[BLOCK_RUNS * WICK_MR], *x = p->x + word * p->step;
    const ptrdiff_t calls = (p->row_count - 1) / kernels->mr + 1;
    const ptrdiff_t fewest = p->row_count / calls, longer = p->row_count % calls;
    const ptrdiff_t prefetches = call.taps * (call.depth / WICK_AHEAD_STEPS); /* in each panel */
    const ptrdiff_t fetching = call.ahead ? WICK_AHEAD_STEPS * call.b_pitch / WICK_LINE_BYTES : 0;
    const ptrdiff_t panels = (call.columns - 1) / kernels->nr + 1;
    const ptrdiff_t x_share = kernels->mr * p->row_pitch / panels;
    const ptrdiff_t x_step = prefetches ? x_share / prefetches : 0;
    call.a = pointers;
    call.ahead_step = WICK_LINE_BYTES;
    for (ptrdiff_t i = 0, row = 0; i < calls; i++) {
        const ptrdiff_t rows = fewest + (i < longer);
        point_at(p->rows + row, rows, p->runs + run, call.taps, x, pointers);
        row += rows;
        if (i >= fetching) {
            call.ahead =
                (uintptr_t)(x + p->runs[run + call.taps - 1] + p->rows[row - (i + 1 == calls)]) +
                (uintptr_t)p->lead;
            call.ahead_step = x_step;
            call.ahead_panel = x_share;
        }
        for (int j = 0; j < 2 && run == 0 && word == 0; j++)
            prefetch_rows(p->ahead[j], row, call.columns);
        kernels->multiply[b][rows - 1](&call);
        call.ahead += (uintptr_t)(prefetches * WICK_LINE_BYTES);
        call.out += rows * call.out_pitch;
        call.addend.data = (char *)call.addend.data + rows * call.addend.pitch;
    }
}

/* Takes the patches through a block's columns. Each row's sums go `pitch` after the last's, but the
 * last of them to `out`. A block of the depth is several whole runs, or part of one. */
static void sum_block(wick_conv_task *task, const patches *p, const wick_block *block, char *sums,
                      ptrdiff_t pitch, wick_grid out) {
    const wick_conv *conv = task->conv;
    const ptrdiff_t done = block->column - task->column, deepest = conv->schedule.block_depth;
    char *bias = task->own + conv->bias_at + done * conv->size;
    if (p->run_count == 0) { /* the phase has no taps */
        for (ptrdiff_t row = 0; row < p->row_count; row++)
            memcpy(sums + row * pitch, bias, (size_t)(block->columns * conv->size));
        return;
    }
    const wick_conv_panels w = wick_block_weights(task, block);
    const wick_microkernel *kernels =
        wick_screened(conv->kernels, p->least_exponent, w.least_exponent);
    const bool has_next = done + block->columns < task->columns && !conv->schedule.widens;
    const char *next_block = has_next ? w.data + block->columns / conv->width * w.stride : NULL;
    wick_micropanel call = {.a_step = p->step,
                            .b = w.data,
                            .b_pitch = w.pitch,
                            .b_panel = w.stride,
                            .columns = conv->in_output ? block->columns
                                                       : wick_round_up(block->columns, conv->lanes),
                            .out = sums,
                            .out_pitch = pitch,
                            .addend = {bias, 0, 1},
                            .ahead_panel = w.stride};
    const ptrdiff_t part = wick_even_piece(p->length, deepest);
    const ptrdiff_t most = wick_lesser(wick_greater(deepest / p->length, 1), BLOCK_RUNS);
    const ptrdiff_t runs = wick_even_piece(p->run_count, most);
    for (ptrdiff_t run = 0; run < p->run_count; run += runs) {
        for (ptrdiff_t word = 0; word < p->length; word += part) {
            const bool is_last = run + runs >= p->run_count && word + part >= p->length;
            call.taps = wick_lesser(runs, p->run_count - run);
            call.depth = wick_lesser(part, p->length - word);
            const char *next = call.b + call.taps * call.depth * call.b_pitch;
            call.ahead = (uintptr_t)(is_last ? next_block : next);
            if (is_last)
                call.out = out.data, call.out_pitch = out.pitch,
                call.narrows = out.step < conv->size;
            multiply_rows(kernels, w.dtype, p, call, run, word);
            call.b = next;
            call.addend = (wick_rows){sums, pitch, 1};
        }
    }
}

void wick_sum_box(wick_conv_task *task, const wick_block *block, char *sums, ptrdiff_t pitch) {
    const patches p = find_patches(task);
    sum_block(task, &p, block, sums, pitch, (wick_grid){sums, pitch, task->conv->size});
}

void wick_direct_task(wick_conv_task *task) {
    const wick_conv *conv = task->conv;
    const wick_product *product = &conv->product;
    patches p = find_patches(task);
    for (ptrdiff_t done = 0; done < task->columns; done += conv->schedule.block_columns) {
        wick_block block = wick_block_at(task, done);
        block.row = wick_row_number(task, task->first, conv->last + 1);
        block.rows = p.row_count;
        char *sums = task->own + conv->sums_at;
        const ptrdiff_t pitch = wick_round_up(block.columns, conv->lanes) * conv->size;
        if (conv->in_output) {
            const ptrdiff_t size = wick_dtype_bytes[product->dtypes[WICK_OUT]];
            const wick_grid out = {wick_output_at(task, task->first, block.column),
                                   product->windows[conv->last].rows.strides[WICK_OUT] * size,
                                   size};
            const bool holds_sums = size == conv->size;
            sum_block(task, &p, &block, holds_sums ? out.data : sums,
                      holds_sums ? out.pitch : pitch, out);
            continue;
        }
        if (product->epilogue.op)
            wick_output_locate(&task->output, WICK_OUTPUT_OUT,
                               task->run->data[product->operands[WICK_OUT]], &block, &p.ahead[0]);
        if (task->plan->extra_count > 0)
            wick_output_locate(&task->output, WICK_OUTPUT_EXTRAS,
                               wick_extra_data(task->plan, task->run, 0), &block, &p.ahead[1]);
        sum_block(task, &p, &block, sums, pitch, (wick_grid){sums, pitch, conv->size});
        wick_output_write(&task->output, task->plan, task->run, block, sums, pitch);
    }
}
