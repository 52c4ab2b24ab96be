/* Rounding x, from any dtype and layout, and listing the outliers that this leaves out. */
#include <string.h>

#include "path.h"

wick_grid wick_activations_from(const wick_quantized_job *job, ptrdiff_t row) {
    const wick_product *product = &job->state->product;
    const ptrdiff_t size = wick_dtype_bytes[product->dtypes[WICK_X]];
    char *x = product->is_gathered ? job->run->workspace + product->gathered_at
                                   : job->run->data[product->operands[WICK_X]];
    return (wick_grid){x + wick_offset_of_row(product, row) * size,
                       product->windows[product->window_count - 1].stride * size,
                       product->channels.strides[WICK_X] * size};
}

static wick_outlier *list_of(const wick_quantized_job *job, size_t lists_at, ptrdiff_t row) {
    return (wick_outlier *)(void *)(job->run->workspace + lists_at) +
           row * job->state->most_outliers;
}

/* `spare` has room for a row, its peaks and its multipliers, and may be x itself. */
static void round_row(const wick_quantized_job *job, ptrdiff_t row, const float *x, float *spare) {
    const wick_quantized *s = job->state;
    float *peaks = spare + s->blocks * s->block;
    wick_split_row split = {.x = x,
                            .spare = spare,
                            .peaks = peaks,
                            .multipliers = peaks + wick_round_up(s->blocks, 4),
                            .outliers = list_of(job, s->found_at, row),
                            .block = s->block,
                            .blocks = s->blocks,
                            .room = s->most_outliers};
    const bool is_split = s->unrounded->split(&split);
    if (is_split)
        s->rounder->round(wick_rounded_row(job, row), &split);
    else
        memset(wick_rounded_row(job, row), 0, (size_t)s->rounded_pitch);
    wick_outlier_counts(job)[row] = is_split ? split.count : WICK_WHOLE_ROW;
}

/* Rows that are not adjacent f32s are made so first, in the thread's own memory. */
static void round_rows(const void *argument, size_t thread, size_t first, size_t end) {
    const wick_quantized_job *job = argument;
    const wick_quantized *s = job->state;
    const wick_dtype dtype = s->product.dtypes[WICK_X];
    const ptrdiff_t height = s->product.windows[s->product.window_count - 1].rows.extent;
    const ptrdiff_t most = s->schedule.widened_rows;
    char *wide = job->run->workspace + s->wide_at + (ptrdiff_t)thread * most * s->wide_pitch;
    for (ptrdiff_t row = (ptrdiff_t)first, rows; row < (ptrdiff_t)end; row += rows) {
        const wick_grid from = wick_activations_from(job, row);
        const bool is_plain = dtype == WICK_F32 && from.step == sizeof(float);
        rows = wick_lesser(wick_lesser(height - row % height, most), (ptrdiff_t)end - row);
        if (!is_plain)
            wick_grid_widen(job->plan->context->movers, s->output.kernels, wide, s->wide_pitch,
                            from, dtype, rows, s->blocks * s->block);
        for (ptrdiff_t i = 0; i < rows; i++) {
            float *own = (float *)(void *)(wide + i * s->wide_pitch);
            round_row(job, row + i, is_plain ? (const float *)(void *)from.data : own, own);
        }
    }
}

/* Only a row that is not rounded needs a place of its own in the copy of x. The others pass through
 * that of the last, which so stays in the cache. */
static void gather_rows(const void *argument, size_t thread, size_t first, size_t end) {
    const wick_quantized_job *job = argument;
    const wick_quantized *s = job->state;
    const wick_dtype dtype = s->product.dtypes[WICK_X];
    const wick_grid last = wick_activations_from(job, (ptrdiff_t)end - 1);
    char *wide = job->run->workspace + s->wide_at + (ptrdiff_t)thread * s->wide_pitch;
    for (ptrdiff_t row = (ptrdiff_t)first; row < (ptrdiff_t)end; row++) {
        if (!s->is_unrounded) {
            wick_gather_row(job, row, last.data);
            if (dtype != WICK_F32)
                wick_grid_widen(job->plan->context->movers, s->output.kernels, wide, 0, last, dtype,
                                1, s->blocks * s->block);
            round_row(job, row, (void *)(dtype == WICK_F32 ? last.data : wide), (void *)wide);
        }
        if (s->is_unrounded || wick_outlier_counts(job)[row] == WICK_WHOLE_ROW)
            wick_gather_row(job, row, wick_activations_from(job, row).data);
    }
}

/* Lists a band's outliers by their units, so that each part of the weight is visited once. */
static void sort_outliers(const wick_quantized_job *job, const wick_band *band) {
    const wick_quantized *s = job->state;
    const ptrdiff_t *counts = wick_outlier_counts(job) + band->row;
    const ptrdiff_t units = s->blocks * s->block / WICK_UNIT;
    wick_outlier *sorted = list_of(job, s->sorted_at, band->row);
    ptrdiff_t *starts =
        memset(job->run->workspace + s->starts_at, 0, (size_t)units * sizeof *starts);
    for (ptrdiff_t row = 0; row < band->rows; row++)
        for (ptrdiff_t i = 0; i < counts[row]; i++)
            starts[list_of(job, s->found_at, band->row + row)[i].place / WICK_UNIT]++;
    for (ptrdiff_t unit = 0, before = 0; unit < units; unit++) {
        const ptrdiff_t count = starts[unit];
        starts[unit] = before;
        before += count;
    }
    for (ptrdiff_t row = 0; row < band->rows; row++) {
        for (ptrdiff_t i = 0; i < counts[row]; i++) {
            wick_outlier own = list_of(job, s->found_at, band->row + row)[i];
            own.row = (int16_t)row;
            sorted[starts[own.place / WICK_UNIT]++] = own;
        }
    }
    for (ptrdiff_t i = 0; i < band->end - band->first; i++) /* each start has become an end */
        sorted[i].run = (int16_t)(starts[sorted[i].place / WICK_UNIT] - i);
}

static void list_bands(const wick_quantized_job *job) {
    const wick_quantized *s = job->state;
    wick_band *band = wick_bands(job);
    for (ptrdiff_t first = 0; first < s->rows; first += s->schedule.band_rows, band++) {
        const wick_outlier *list = list_of(job, s->sorted_at, first);
        *band =
            (wick_band){first, wick_lesser(s->schedule.band_rows, s->rows - first), 0, list, list};
        for (ptrdiff_t row = first; row < first + band->rows; row++) {
            ptrdiff_t *count = &wick_outlier_counts(job)[row];
            *count = s->is_unrounded ? WICK_WHOLE_ROW : *count;
            band->whole_rows += *count == WICK_WHOLE_ROW;
            band->end += *count > 0 ? *count : 0;
        }
        if (band->end > list)
            sort_outliers(job, band);
    }
}

void wick_round_activations(const wick_quantized_job *job) {
    const wick_quantized *s = job->state;
    if (!s->is_unrounded || s->product.is_gathered)
        wick_share_work(job->plan->context, s->schedule.rounding_threads, (size_t)s->rows,
                        s->product.is_gathered ? gather_rows : round_rows, job);
    list_bands(job);
}
