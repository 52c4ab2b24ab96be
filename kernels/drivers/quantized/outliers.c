/* Rounding a row of activations, apart from those that are too large to share a scale with their
 * neighbours. Those are found by the rule in quantized_problem.h, and listed for the products. */
#include <math.h>
#include <string.h>

#include "linear.h"
#include "quantized_problem.h"

/* A row whose records have been written from `x`. */
typedef struct rounded_row {
    const wick_quantized_linear *s;
    char *records;
    const float *x;
} rounded_row;

/* The largest size in a block. */
static double peak_of(const rounded_row *r, ptrdiff_t block) {
    float scale;
    memcpy(&scale, r->records + block * r->s->records->bytes + r->s->records->scale_at,
           sizeof scale);
    return 127.0 * scale;
}

static bool is_even(const rounded_row *r) {
    const ptrdiff_t length = r->s->blocks * r->s->block;
    ptrdiff_t (*const count_from)(const float *, ptrdiff_t, float) = r->s->products->count_from;
    double squares = 0;
    ptrdiff_t blocks = 0;
    for (ptrdiff_t block = 0; block < r->s->blocks; block++) {
        const double peak = peak_of(r, block);
        squares += peak * peak;
        blocks += peak > 0;
    }
    if (!(squares > 0)) /* a row of zeros, or one whose results are NaN */
        return true;
    const double peak = sqrt(squares / (double)blocks);
    const float loud = (float)(peak * WICK_LOUD_SHARE), clear = (float)(peak * WICK_CLEAR_SHARE);
    const ptrdiff_t clear_count = count_from(r->x, length, clear);
    /* Half of an ordinary row has enough, even if none of the rest is 0. */
    const ptrdiff_t half = length / 64 * 32, early = count_from(r->x, half, loud);
    if (WICK_IS_EVEN(early, clear_count, length))
        return true;
    const ptrdiff_t loud_count = early + count_from(r->x + half, length - half, loud);
    const ptrdiff_t nonzero = count_from(r->x, length, 0);
    return WICK_IS_EVEN(loud_count, clear_count, nonzero);
}

/* Moves the largest elements of x to the list, and rounds their blocks again. Returns the list's
 * new length, or WICK_WHOLE_ROW if it has no room. */
static ptrdiff_t peel(const rounded_row *r, float *x, wick_outlier *list, ptrdiff_t count) {
    const wick_quantized_linear *s = r->s;
    double highest = 0;
    for (ptrdiff_t block = 0; block < s->blocks; block++)
        highest = peak_of(r, block) > highest ? peak_of(r, block) : highest;
    const float limit = (float)(highest * WICK_PEELED_SHARE);
    for (ptrdiff_t block = 0; block < s->blocks; block++) {
        if (peak_of(r, block) < limit)
            continue;
        for (ptrdiff_t place = block * s->block; place < (block + 1) * s->block; place++) {
            if (fabsf(x[place]) < limit)
                continue;
            if (count == s->most_outliers)
                return WICK_WHOLE_ROW;
            list[count++] = (wick_outlier){.place = place, .value = x[place]};
            x[place] = 0;
        }
        s->records->write(r->records + block * s->records->bytes, x + block * s->block, 1);
    }
    return count;
}

static wick_outlier *list_of(const wick_quantized_job *job, size_t lists_at, ptrdiff_t row) {
    return (wick_outlier *)(void *)(job->run->workspace + lists_at) +
           row * job->state->most_outliers;
}

void wick_round_row(const wick_quantized_job *job, ptrdiff_t row, const float *x, float *spare) {
    const wick_quantized_linear *s = job->state;
    rounded_row r = {s, job->run->workspace + s->records_at + row * s->record_pitch, x};
    ptrdiff_t count = 0;
    s->records->write(r.records, x, s->blocks);
    while (!is_even(&r)) {
        const ptrdiff_t before = count;
        if (r.x != spare)
            r.x = memcpy(spare, x, (size_t)(s->blocks * s->block) * sizeof *x);
        count = peel(&r, spare, list_of(job, s->found_at, row), count);
        if (count <= before) /* the list is full, or the elements are too tiny to set a scale */
            break;
    }
    if (count == WICK_WHOLE_ROW)
        memset(r.records, 0, (size_t)s->record_pitch);
    wick_outlier_counts(job)[row] = count;
}

/* Lists a band's outliers by their blocks, so that each block of the weight is visited once. */
static void sort_outliers(const wick_quantized_job *job, const wick_unrounded *band) {
    const wick_quantized_linear *s = job->state;
    const ptrdiff_t *counts = wick_outlier_counts(job) + band->row;
    wick_outlier *sorted = list_of(job, s->sorted_at, band->row);
    ptrdiff_t *starts =
        memset(job->run->workspace + s->starts_at, 0, (size_t)(s->blocks + 1) * sizeof *starts);
    for (ptrdiff_t row = 0; row < band->rows; row++)
        for (ptrdiff_t i = 0; i < counts[row]; i++)
            starts[list_of(job, s->found_at, band->row + row)[i].place / s->block + 1]++;
    for (ptrdiff_t block = 0; block < s->blocks; block++)
        starts[block + 1] += starts[block];
    for (ptrdiff_t row = 0; row < band->rows; row++) {
        for (ptrdiff_t i = 0; i < counts[row]; i++) {
            wick_outlier own = list_of(job, s->found_at, band->row + row)[i];
            own.row = (int32_t)row;
            sorted[starts[own.place / s->block]++] = own;
        }
    }
}

void wick_list_unrounded(const wick_quantized_job *job) {
    const wick_quantized_linear *s = job->state;
    wick_unrounded *band = wick_unrounded_bands(job);
    for (ptrdiff_t first = 0; first < s->rows; first += s->band_rows, band++) {
        const wick_outlier *list = list_of(job, s->sorted_at, first);
        *band = (wick_unrounded){first, wick_lesser(s->band_rows, s->rows - first), 0, list, list};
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
