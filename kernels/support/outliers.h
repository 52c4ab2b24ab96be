/* Splitting a row of activations into its outliers and the rest, by the rule in
 * rounding_rule.h, and adding outliers to sums. It suits every target, and follows words.h. */
#include "quantized.h"
#include "rounding_rule.h"

typedef int32_t wick_four_integers __attribute__((vector_size(16)));
typedef float wick_four_reals __attribute__((vector_size(16)));
typedef double wick_four_doubles __attribute__((vector_size(32)));

WICK_INLINE wick_four_reals wick_four_peaks(const wick_split_row *row, ptrdiff_t first) {
    return (wick_four_reals) * (const wick_any_piece *)(row->peaks + first);
}

/* The greatest size in each of four blocks, in the first lanes. The last of `count` is repeated. */
WICK_INLINE wick_reals wick_find_four_peaks(const float *x, ptrdiff_t block, ptrdiff_t count) {
    wick_lanes sizes[4] = {0};
    for (const float *end = x + block; x < end; x += 2 * WICK_LANES) {
        WICK_UNROLLED
        for (int i = 0; i < 8; i++) {
            const float *own = x + (i / 2 < count ? i / 2 : count - 1) * block + i % 2 * WICK_LANES;
            sizes[i / 2] = wick_greater_lanes(sizes[i / 2], wick_get_sizes(own));
        }
    }
    return (wick_reals)wick_greatest_lanes(sizes[0], sizes[1], sizes[2], sizes[3]);
}

/* The root mean square of the peaks that are not 0. It is NaN if all are, or any is not finite. */
WICK_INLINE float wick_row_peak(const wick_split_row *row) {
    wick_four_doubles squares = {0};
    wick_four_integers counts = {0};
    for (ptrdiff_t first = 0; first < row->blocks; first += 4) {
        const wick_four_reals own = wick_four_peaks(row, first);
        const wick_four_doubles wide = __builtin_convertvector(own, wick_four_doubles);
        squares += wide * wide;
        counts -= own > 0;
    }
    const double total = (squares[0] + squares[1]) + (squares[2] + squares[3]);
    const int64_t count = (int64_t)counts[0] + counts[1] + counts[2] + counts[3];
    return total < INFINITY ? (float)sqrt(total / (double)count) : NAN;
}

/* All ones in the lanes whose size is at least `least`, and is not 0. */
WICK_INLINE wick_lanes wick_reaches(const float *x, float least) {
    const int32_t bits = (int32_t)(wick_word){.f32 = least}.u32;
    return (wick_lanes)((wick_signed_lanes)wick_get_sizes(x) > bits - (bits > 0));
}

/* Counts such elements, but may stop once it has `enough`. It tries the first `likely` first. */
WICK_INLINE ptrdiff_t wick_count_from(const float *x, ptrdiff_t length, float least,
                                      ptrdiff_t enough, ptrdiff_t likely) {
    ptrdiff_t count = 0;
    for (ptrdiff_t done = 0, end = likely; done < length && count < enough; end = length) {
        wick_lanes counts = {0};
        for (end = end - done > 1 << 30 ? done + (1 << 30) : end; done < end; done += WICK_UNIT) {
            WICK_UNROLLED
            for (int i = 0; i < WICK_UNIT; i += WICK_LANES)
                counts -= wick_reaches(x + done + i, least);
        }
        count += wick_sum_lanes(counts)[0];
    }
    return count;
}

/* Takes the number of elements that are not 0, or more. What is likely is for ordinary rows. */
WICK_INLINE bool wick_is_even(const float *x, ptrdiff_t length, float peak, ptrdiff_t nonzero) {
    const ptrdiff_t loud = WICK_LOUD_COUNT(nonzero), clear = WICK_CLEAR_COUNT(nonzero);
    return isnan(peak) ||
           (wick_count_from(x, length, peak * WICK_LOUD_SHARE, loud, length / 8 * 3) >= loud &&
            wick_count_from(x, length, peak * WICK_CLEAR_SHARE, clear, length / 4 * 3) >= clear);
}

WICK_INLINE bool wick_rounds_exactly(const wick_split_row *row, float peak) {
    for (ptrdiff_t i = 0; i < row->blocks; i++) {
        const float own = row->peaks[i], scale = own / 127, multiplier = 127 / own;
        if (own > 0 && own < peak * WICK_EXACT_SHARE)
            return false;
        for (int k = 0; k < row->block && own > 0; k += WICK_LANES) {
            const wick_reals x = wick_get_reals(row->x + i * row->block + k);
            const wick_reals rounded = (x * multiplier + 0x1.8p23f - 0x1.8p23f) * scale;
            if (wick_sum_lanes((wick_lanes)(rounded != x))[0])
                return false;
        }
    }
    return true;
}

/* Moves the elements of a block that reach `limit` to the list. Returns false if it has no room. */
WICK_INLINE bool wick_peel_block(wick_split_row *row, ptrdiff_t first, float limit) {
    wick_lanes bits;
    WICK_UNROLLED
    for (int i = 0; i < WICK_LANES; i++)
        bits[i] = 1u << i;
    float *x = row->spare;
    for (ptrdiff_t unit = first, end = first + row->block; unit < end; unit += WICK_UNIT) {
        wick_lanes found = {0};
        WICK_UNROLLED
        for (int i = 0; i < WICK_UNIT; i += WICK_LANES)
            found |= wick_reaches(x + unit + i, limit) & bits << i;
        for (uint32_t left = wick_sum_lanes(found)[0]; left; left &= left - 1) {
            const ptrdiff_t place = unit + __builtin_ctz(left);
            if (row->count == row->room)
                return false;
            row->outliers[row->count++] = (wick_outlier){.place = place, .value = x[place]};
            x[place] = 0;
        }
    }
    return true;
}

/* Peels off the largest elements. */
WICK_INLINE bool wick_peel(wick_split_row *row) {
    float *peaks = row->peaks;
    uint32_t highest = 0;
    for (ptrdiff_t i = 0; i < row->blocks; i++) {
        const uint32_t size = (wick_word){.f32 = peaks[i]}.u32;
        highest = size > highest ? size : highest;
    }
    const float limit = (wick_word){.u32 = highest}.f32 * WICK_PEELED_SHARE;
    if (row->x != row->spare)
        row->x = memcpy(row->spare, row->x, (size_t)(row->blocks * row->block) * sizeof(float));
    for (ptrdiff_t i = 0; i < row->blocks; i++) {
        if (peaks[i] < limit)
            continue;
        if (!wick_peel_block(row, i * row->block, limit))
            return false;
        peaks[i] = wick_find_four_peaks(row->x + i * row->block, row->block, 1)[0];
    }
    return true;
}

/* Replaces each peak by its block's scale, and finds what to multiply the block by to round it. */
WICK_INLINE void wick_find_scales(wick_split_row *row) {
    const int32_t least = (int32_t)(wick_word){.f32 = WICK_LEAST_PEAK}.u32;
    for (ptrdiff_t first = 0; first < row->blocks; first += 4) {
        const wick_four_integers peak = (wick_four_integers)wick_four_peaks(row, first);
        const wick_four_integers is_tiny = peak < least, is_odd = peak >= 0x7f800000;
        const wick_four_reals size = (wick_four_reals)((peak & ~is_tiny) | (least & is_tiny));
        const wick_four_integers scale = ((wick_four_integers)(size / 127) & (peak > 0)) | is_odd;
        const wick_four_reals multiplier = WICK_ROUNDED_PEAK / size;
        memcpy(row->peaks + first, &scale, sizeof scale);
        memcpy(row->multipliers + first, &multiplier, sizeof multiplier);
    }
}

static bool wick_split(wick_split_row *row) {
    const ptrdiff_t block = row->block, blocks = row->blocks, length = blocks * block;
    for (ptrdiff_t i = 0; i < blocks; i += 4) {
        const wick_reals peaks = wick_find_four_peaks(row->x + i * block, block, blocks - i);
        wick_store(row->peaks + i, (wick_plain)peaks, 4 * sizeof(float));
    }
    for (ptrdiff_t i = blocks; i % 4; i++)
        row->peaks[i] = 0;
    for (ptrdiff_t nonzero = -1;;) { /* which an ordinary row need not count */
        const float peak = wick_row_peak(row);
        if (wick_is_even(row->x, length, peak, nonzero < 0 ? length : nonzero - row->count) ||
            wick_rounds_exactly(row, peak)) {
            wick_find_scales(row);
            return !WICK_IS_EXTREME(peak);
        }
        if (nonzero < 0 && (nonzero = wick_count_from(row->x, length, 0, length, length)) < length)
            continue;
        if (!wick_peel(row))
            return false;
    }
}

static void wick_add_decoded(const wick_outlier_product *given, const float *weights) {
    const wick_outlier_product product = *given;
    for (const wick_outlier *at = product.first; at < product.end; at++) {
        const float *own = weights + (size_t)at->place % WICK_UNIT * WICK_PANEL_ROWS;
        const wick_reals x = at->value - (wick_reals){0};
        float *sums = (float *)(product.sums + at->row * product.sums_pitch);
        WICK_UNROLLED
        for (int i = 0; i < WICK_PANEL_ROWS; i += WICK_LANES) {
            const wick_reals sum =
                wick_add_product(wick_get_reals(sums + i), x, wick_get_reals(own + i));
            memcpy(sums + i, &sum, sizeof sum);
        }
    }
}
