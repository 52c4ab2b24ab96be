/* Adding what was not rounded to the sums, with the weights decoded to f32: outliers one by one,
 * and whole rows on the dense kernels. */
#include "encoding.h"

#include "path.h"

enum {
    PANEL = WICK_PANEL_ROWS,
    /* The most that a packed block of a panel takes, in any format: bytes of codes, and for every
     * 16 of them two factors and two floats. */
    PACKED_BYTES = (WICK_MAX_BLOCK + WICK_MAX_BLOCK_GROUPS * (2 + 2 * sizeof(float))) * PANEL,
    CROWD = 16, /* so many outliers repay decoding their unit */
    DECODED_PANELS = 4,
    DECODED_DEPTH = 128, /* so that those stay in the L1 cache */
    DECODED_PITCH = DECODED_PANELS * PANEL
};

/* Some elements of each row of a panel, in the packed form. */
typedef struct extract {
    wick_packed_panel packed;
    ptrdiff_t origin, end;
} extract;

/* All of a packed panel; or else the blocks that have some elements, or as many of them as fit
 * `spare`, which they are packed into. */
static extract read_from(const wick_quantized *s, const wick_panel *w, ptrdiff_t place,
                         ptrdiff_t end, char *spare) {
    if (w->packed.codes)
        return (extract){w->packed, 0, s->blocks * s->block};
    const ptrdiff_t first = place / s->block;
    const ptrdiff_t count =
        wick_lesser(wick_pieces(end, s->block) - first, WICK_MAX_BLOCK / s->block);
    return (extract){wick_packed_blocks(s->readers, w, s->block, first, count, spare),
                     first * s->block, (first + count) * s->block};
}

/* Outliers gather in some channels, and a unit that has many is worth decoding whole. */
static void add_outliers(const wick_quantized *s, const wick_band *band, const wick_panel *w,
                         char *sums, ptrdiff_t pitch) {
    _Alignas(WICK_LINE_BYTES) float weights[WICK_UNIT * PANEL];
    _Alignas(WICK_LINE_BYTES) char spare[PACKED_BYTES];
    extract part = {0};
    for (const wick_outlier *first = band->first, *end; first < band->end; first = end) {
        const bool is_crowded = first->run >= CROWD;
        if (first->place >= part.end)
            part = read_from(s, w, first->place, first->place + 1, spare);
        end = first + first->run;
        while (!is_crowded && end < band->end && end->run < CROWD && end->place < part.end)
            end += end->run;
        const wick_outlier_product product = {sums, pitch, first, end, part.packed, part.origin};
        const size_t unit = (size_t)(first->place - part.origin) / WICK_UNIT * WICK_UNIT;
        if (is_crowded) {
            s->unrounded->decode_panel(weights, PANEL, &part.packed, unit, unit + WICK_UNIT);
            s->unrounded->add_decoded(&product, weights);
        } else {
            s->unrounded->add_outliers(&product);
        }
    }
}

void wick_add_outliers(const wick_quantized *s, const wick_band *band, const wick_panel *panels,
                       ptrdiff_t count, char *sums, ptrdiff_t pitch) {
    for (ptrdiff_t i = 0; i < count && band->first < band->end; i++)
        add_outliers(s, band, &panels[i], sums + i * PANEL * (ptrdiff_t)sizeof(float), pitch);
}

static void decode(const wick_quantized *s, const wick_panel *w, ptrdiff_t first, ptrdiff_t end,
                   float *to) {
    _Alignas(WICK_LINE_BYTES) char spare[PACKED_BYTES];
    for (ptrdiff_t place = first, next; place < end; place = next) {
        const extract part = read_from(s, w, place, end, spare);
        next = wick_lesser(part.end, end);
        s->unrounded->decode_panel(to + (place - first) * DECODED_PITCH, DECODED_PITCH,
                                   &part.packed, (size_t)(place - part.origin),
                                   (size_t)(next - part.origin));
    }
}

/* Some elements of a row of x as adjacent f32s: where they lie, or else in `spare`. */
static const float *read_row(const wick_quantized_job *job, ptrdiff_t row, ptrdiff_t first,
                             ptrdiff_t count, float *spare) {
    const wick_quantized *s = job->state;
    const wick_dtype dtype = s->product.dtypes[WICK_X];
    const wick_grid x = wick_grid_at(wick_activations_from(job, row), 0, first);
    if (dtype == WICK_F32 && x.step == sizeof(float))
        return (const float *)(void *)x.data;
    wick_grid_widen(job->plan->context->movers, s->output.kernels, (char *)spare, 0, x, dtype, 1,
                    count);
    return spare;
}

/* A lone row meets the weights as they are decoded, and adds them up as the microkernel would. */
static void add_lone_row(const wick_quantized_job *job, ptrdiff_t row, const wick_panel *w,
                         float *sums) {
    const wick_quantized *s = job->state;
    const ptrdiff_t length = s->blocks * s->block;
    _Alignas(WICK_LINE_BYTES) float wide[DECODED_DEPTH];
    _Alignas(WICK_LINE_BYTES) char spare[PACKED_BYTES];
    extract part = {0};
    for (ptrdiff_t first = 0, end; first < length; first = end) {
        end = wick_lesser(first + DECODED_DEPTH, length);
        const float *x = read_row(job, row, first, end - first, wide);
        _Alignas(WICK_LINE_BYTES) float own[PANEL] = {0};
        for (ptrdiff_t place = first, next; place < end; place = next) {
            if (place >= part.end)
                part = read_from(s, w, place, length, spare);
            next = wick_lesser(part.end, end);
            s->unrounded->add_row(own, x + (place - first), &part.packed,
                                  (size_t)(place - part.origin), (size_t)(next - part.origin));
        }
        for (int i = 0; i < PANEL; i++)
            sums[i] += own[i];
    }
}

/* Takes the band's whole rows through `micropanel`, whose depth starts at element `first`. */
static void multiply_whole_rows(const wick_quantized_job *job, const wick_band *band,
                                wick_micropanel micropanel, ptrdiff_t first) {
    const wick_quantized *s = job->state;
    const ptrdiff_t *counts = wick_outlier_counts(job) + band->row;
    _Alignas(WICK_LINE_BYTES) float wide[WICK_MR][DECODED_DEPTH];
    const char *rows[WICK_MR];
    char *sums = micropanel.out;
    micropanel.a = rows;
    for (ptrdiff_t row = 0, count; row < band->rows; row += count + (count == 0)) {
        for (count = 0; count < wick_lesser(WICK_MR, band->rows - row) &&
                        counts[row + count] == WICK_WHOLE_ROW;
             count++)
            rows[count] = (const char *)read_row(job, band->row + row + count, first,
                                                 micropanel.depth, wide[count]);
        micropanel.addend.data = micropanel.out = sums + row * micropanel.out_pitch;
        if (count > 0)
            s->output.kernels->multiply[WICK_F32][count - 1](&micropanel);
    }
}

void wick_add_whole_rows(const wick_quantized_job *job, const wick_band *band,
                         const wick_panel *panels, ptrdiff_t count, char *sums, ptrdiff_t pitch) {
    const wick_quantized *s = job->state;
    const ptrdiff_t size = sizeof(float), length = s->blocks * s->block;
    _Alignas(WICK_LINE_BYTES) float weights[DECODED_DEPTH * DECODED_PITCH];
    for (ptrdiff_t row = 0; row < band->rows && band->whole_rows == 1; row++)
        for (ptrdiff_t i = 0;
             i < count && wick_outlier_counts(job)[band->row + row] == WICK_WHOLE_ROW; i++)
            add_lone_row(job, band->row + row, &panels[i],
                         (float *)(void *)(sums + row * pitch) + i * PANEL);
    for (ptrdiff_t panel = 0; panel < count && band->whole_rows > 1; panel += DECODED_PANELS) {
        const ptrdiff_t taken = wick_lesser(DECODED_PANELS, count - panel);
        for (ptrdiff_t first = 0; first < length; first += DECODED_DEPTH) {
            const ptrdiff_t depth = wick_lesser(DECODED_DEPTH, length - first);
            for (ptrdiff_t i = 0; i < taken; i++)
                decode(s, &panels[panel + i], first, first + depth, weights + i * PANEL);
            multiply_whole_rows(job, band,
                                (wick_micropanel){.a_step = size,
                                                  .taps = 1,
                                                  .depth = depth,
                                                  .b = (char *)weights,
                                                  .b_pitch = DECODED_PITCH * size,
                                                  .b_panel = s->output.kernels->nr * size,
                                                  .columns = taken * PANEL,
                                                  .out = sums + panel * PANEL * size,
                                                  .out_pitch = pitch,
                                                  .addend = {NULL, pitch, 1},
                                                  .ahead = (uintptr_t)weights},
                                first);
        }
    }
}
