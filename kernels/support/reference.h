/* Support for the reference target, which evaluates definitions in long double. */
#include <wick/notes.h>

#include "portable.h"

WICK_INLINE long double wick_step32(const wick_evaluation *state, long double x) {
    return state->stepwise ? (float)x : x;
}

WICK_INLINE long double wick_step64(const wick_evaluation *state, long double x) {
    return state->stepwise ? (double)x : x;
}

WICK_INLINE long double wick_nudge(const wick_evaluation *state, long double x, int bits) {
    const wick_float_format format = {bits == 32 ? 8 : 11, bits == 32 ? 23 : 52, false};
    if (state->nudge == 0 || x == 0 || !isfinite(x))
        return x;
    return x + ldexpl(state->nudge, wick_last_place(x, format));
}

/* These two note an outcome where the result jumps, and pass it on. */
WICK_INLINE uint64_t wick_decide(wick_evaluation *state, uint64_t outcome) {
    state->path = (state->path ^ outcome ^ outcome >> 32) * 0x100000001b3u + 1;
    return outcome;
}

WICK_INLINE long double wick_decide_float(wick_evaluation *state, long double x) {
    wick_decide(state, isnan(x) ? 0 : wick_f64_bits((double)x));
    return x;
}

WICK_INLINE long double wick_least(long double a, long double b) {
    return isnan(a) || a < b || (a == b && signbit(a)) ? a : b;
}

WICK_INLINE long double wick_greatest(long double a, long double b) {
    return -wick_least(-a, -b);
}

WICK_INLINE uint64_t wick_saturate(long double x, int bits, bool is_signed) {
    const uint64_t highest = UINT64_MAX >> (64 - bits + is_signed);
    const uint64_t lowest = is_signed ? ~highest : 0;
    if (isnan(x))
        return 0;
    if (x >= (long double)highest)
        return highest;
    if (x <= (long double)(int64_t)lowest)
        return lowest;
    return is_signed ? (uint64_t)(int64_t)x : (uint64_t)x;
}

/* The integer that some bits of a block spell, from its lowest. */
WICK_INLINE int64_t wick_read_bits(const uint8_t *block, const short *positions, int count,
                                   bool is_signed) {
    int64_t value = 0;
    for (int i = count; i-- > 0;) {
        const int bit = block[positions[i] / 8] >> positions[i] % 8 & 1;
        value = 2 * value + (is_signed && i == count - 1 ? -bit : bit);
    }
    return value;
}
