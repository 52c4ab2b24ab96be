/* Finding a row's peaks and its outliers, by the rule in quantized_problem.h. It follows a target's
 * header. Peaks go four at a time, and those past the last block are 0. */
#include "quantized_problem.h"

typedef double wick_four_doubles __attribute__((vector_size(32)));

/* The greatest size in each lane of a block. */
WICK_INLINE wick_lanes wick_block_sizes(const float *x, int block) {
    wick_lanes sizes = wick_get_sizes(x);
    WICK_UNROLLED
    for (int i = WICK_LANES; i < block; i += WICK_LANES)
        sizes = wick_greater_lanes(sizes, wick_get_sizes(x + i));
    return sizes;
}

WICK_INLINE void wick_find_block_peaks(float *peaks, const float *x, ptrdiff_t blocks, int block) {
    for (ptrdiff_t first = 0; first < blocks; first += 4) {
        wick_quad sizes = {0};
        WICK_UNROLLED
        for (int i = 0; i < 4; i++)
            if (first + i < blocks)
                sizes.word[i] = wick_block_sizes(x + (first + i) * block, block);
        const wick_piece found = wick_greatest_lanes(sizes);
        memcpy(peaks + first, &found, sizeof found);
    }
}

/* The root mean square of those that are not 0. It is NaN if all are, or if any is not finite. */
WICK_INLINE float wick_row_peak(const float *peaks, ptrdiff_t blocks) {
    wick_four_doubles squares = {0};
    wick_four_integers counts = {0};
    for (ptrdiff_t first = 0; first < blocks; first += 4) {
        const wick_four_reals own = wick_get_four(peaks + first);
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
        count += wick_sum_lanes(counts);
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

WICK_INLINE bool wick_rounds_exactly(const wick_split_row *row, float peak, int block) {
    for (ptrdiff_t i = 0; i < row->blocks; i++) {
        const float own = row->peaks[i], scale = own / 127, multiplier = 127 / own;
        if (own > 0 && own < peak * WICK_EXACT_SHARE)
            return false;
        for (int k = 0; k < block && own > 0; k += WICK_LANES) {
            const wick_reals x = wick_get_reals(row->x + i * block + k);
            if (wick_greatest_lane(
                    (wick_lanes)((x * multiplier + 0x1.8p23f - 0x1.8p23f) * scale != x)))
                return false;
        }
    }
    return true;
}

/* Moves the elements of a block that reach `limit` to the list. Returns false if it has no room. */
WICK_INLINE bool wick_peel_block(wick_split_row *row, ptrdiff_t first, float limit, int block) {
    wick_lanes bits;
    WICK_UNROLLED
    for (int i = 0; i < WICK_LANES; i++)
        bits[i] = 1u << i;
    float *x = row->spare;
    for (ptrdiff_t unit = first; unit < first + block; unit += WICK_UNIT) {
        wick_lanes found = {0};
        WICK_UNROLLED
        for (int i = 0; i < WICK_UNIT; i += WICK_LANES)
            found |= wick_reaches(x + unit + i, limit) & bits << i;
        for (uint32_t left = wick_sum_lanes(found); left; left &= left - 1) {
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
WICK_INLINE bool wick_peel(wick_split_row *row, int block) {
    float *peaks = row->peaks;
    uint32_t highest = 0;
    for (ptrdiff_t i = 0; i < row->blocks; i++) {
        const uint32_t size = (wick_word){.f32 = peaks[i]}.u32;
        highest = size > highest ? size : highest;
    }
    const float limit = (wick_word){.u32 = highest}.f32 * WICK_PEELED_SHARE;
    if (row->x != row->spare)
        row->x = memcpy(row->spare, row->x, (size_t)(row->blocks * block) * sizeof(float));
    for (ptrdiff_t i = 0; i < row->blocks; i++) {
        if (peaks[i] < limit)
            continue;
        if (!wick_peel_block(row, i * block, limit, block))
            return false;
        peaks[i] =
            (wick_word){.u32 = wick_greatest_lane(wick_block_sizes(row->x + i * block, block))}.f32;
    }
    return true;
}

WICK_INLINE bool wick_split(wick_split_row *row, int block) {
    const ptrdiff_t blocks = row->blocks, length = blocks * block;
    wick_find_block_peaks(row->peaks, row->x, blocks, block);
    for (ptrdiff_t nonzero = -1;;) { /* which an ordinary row need not count */
        const float peak = wick_row_peak(row->peaks, blocks);
        if (wick_is_even(row->x, length, peak, nonzero < 0 ? length : nonzero - row->count) ||
            wick_rounds_exactly(row, peak, block))
            return !WICK_IS_EXTREME(peak);
        if (nonzero < 0 && (nonzero = wick_count_from(row->x, length, 0, length, length)) < length)
            continue;
        if (!wick_peel(row, block))
            return false;
    }
}
