/* Adding what was not rounded to the sums, with the weights decoded to f32: outliers one by one,
 * and whole rows on the dense kernels. */
#include "linear.h"

enum {
    PANEL = WICK_PANEL_ROWS,
    /* The most that a block of a panel takes, of any format. */
    CODES_BYTES = 8 * 256 * WICK_STREAM_BYTES,
    SCALES_BYTES = (2 * 256 / 16 + 2 * sizeof(float)) * PANEL,
    CROWD = 16, /* so many outliers repay decoding their unit */
    DECODED_PANELS = 4,
    DECODED_DEPTH = 128, /* so that those stay in the L1 cache */
    DECODED_PITCH = DECODED_PANELS * PANEL
};

typedef struct packed_block {
    _Alignas(WICK_LINE_BYTES) char codes[CODES_BYTES], scales[SCALES_BYTES];
} packed_block;

/* Some elements of each row of a panel, in the packed form. */
typedef struct extract {
    wick_packed_panel packed;
    ptrdiff_t origin, end;
} extract;

/* All of a packed panel; or else the block that has an element, which is packed into `spare`. */
static extract read_from(const wick_quantized_linear *s, const wick_panel *w, ptrdiff_t place,
                         packed_block *spare) {
    if (w->packed.codes)
        return (extract){w->packed, 0, s->blocks * s->block};
    const ptrdiff_t block = place / s->block;
    const extract found = {{spare->codes, spare->scales, s->block * WICK_STREAM_BYTES},
                           block * s->block,
                           (block + 1) * s->block};
    s->readers->pack(&found.packed, w->rows, block, 1);
    return found;
}

/* Outliers gather in some channels, and a unit that has many is worth decoding whole. */
void wick_add_outliers(const wick_quantized_linear *s, const wick_unrounded *band,
                       const wick_panel *w, char *sums, ptrdiff_t pitch) {
    _Alignas(WICK_LINE_BYTES) float weights[WICK_UNIT * PANEL];
    packed_block spare;
    extract part = {0};
    for (const wick_outlier *first = band->first, *end; first < band->end; first = end) {
        const bool is_crowded = first->run >= CROWD;
        if (first->place >= part.end)
            part = read_from(s, w, first->place, &spare);
        end = first + first->run;
        while (!is_crowded && end < band->end && end->run < CROWD && end->place < part.end)
            end += end->run;
        const wick_outlier_product product = {sums, pitch, first, end, part.packed, part.origin};
        const size_t unit = (size_t)(first->place - part.origin) / WICK_UNIT * WICK_UNIT;
        if (is_crowded) {
            s->products->decode_panel(weights, PANEL, &part.packed, unit, unit + WICK_UNIT);
            s->products->add_decoded(&product, weights);
        } else {
            s->products->add_outliers(&product);
        }
    }
}

static void decode(const wick_quantized_linear *s, const wick_panel *w, ptrdiff_t first,
                   ptrdiff_t end, float *to) {
    packed_block spare;
    for (ptrdiff_t place = first, next; place < end; place = next) {
        const extract part = read_from(s, w, place, &spare);
        next = wick_lesser(part.end, end);
        s->products->decode_panel(to + (place - first) * DECODED_PITCH, DECODED_PITCH, &part.packed,
                                  (size_t)(place - part.origin), (size_t)(next - part.origin));
    }
}

/* Takes the band's whole rows through `strip`, whose depth starts at element `first`. */
static void multiply_whole_rows(const wick_quantized_job *job, const wick_unrounded *band,
                                wick_micropanel strip, ptrdiff_t first) {
    const wick_quantized_linear *s = job->state;
    const ptrdiff_t *counts = wick_outlier_counts(job) + band->row;
    const wick_dtype dtype = job->plan->operands[WICK_LINEAR_X].dtype;
    _Alignas(WICK_LINE_BYTES) float wide[WICK_MR][DECODED_DEPTH];
    const char *rows[WICK_MR];
    char *sums = strip.out;
    strip.a = rows;
    for (ptrdiff_t row = 0, count; row < band->rows; row += count + (count == 0)) {
        for (count = 0; count < wick_lesser(WICK_MR, band->rows - row) &&
                        counts[row + count] == WICK_WHOLE_ROW;
             count++) {
            const wick_grid x =
                wick_grid_at(wick_activations_from(job, band->row + row + count), 0, first);
            const bool is_plain = dtype == WICK_F32 && x.step == sizeof(float);
            if (!is_plain)
                wick_grid_widen(job->plan->context->movers, s->output.kernels, (char *)wide[count],
                                0, x, dtype, 1, strip.depth);
            rows[count] = is_plain ? x.data : (char *)wide[count];
        }
        strip.addend.data = strip.out = sums + row * strip.out_pitch;
        if (count > 0)
            s->output.kernels->multiply[WICK_F32][count - 1](&strip);
    }
}

void wick_add_whole_rows(const wick_quantized_job *job, const wick_unrounded *band,
                         const wick_panel *panels, ptrdiff_t count, char *sums, ptrdiff_t pitch) {
    const wick_quantized_linear *s = job->state;
    const ptrdiff_t size = sizeof(float), length = s->blocks * s->block;
    _Alignas(WICK_LINE_BYTES) float weights[DECODED_DEPTH * DECODED_PITCH];
    for (ptrdiff_t panel = 0; panel < count; panel += DECODED_PANELS) {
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
                                                  .b_panel = s->output.kernels->width * size,
                                                  .columns = taken * PANEL,
                                                  .out = sums + panel * PANEL * size,
                                                  .out_pitch = pitch,
                                                  .addend = {NULL, pitch, 1},
                                                  .ahead = (uintptr_t)weights},
                                first);
        }
    }
}
