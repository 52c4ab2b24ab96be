/* Support for the reference target, which evaluates definitions in long double. */
#include <wick/notes.h>

#include "portable.h"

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

typedef int wick_bit_reader(const uint8_t *block, int position);

WICK_INLINE int wick_held_bit(const uint8_t *block, int position) {
    return position >= 0 && block[position / 8] >> position % 8 & 1;
}

/* The integer that some bits of a block spell, from its lowest. */
WICK_INLINE int64_t wick_read_bits(wick_bit_reader *read, const uint8_t *block,
                                   const int *positions, int count, bool is_signed) {
    int64_t value = 0;
    for (int i = count; i-- > 0;) {
        const int bit = read(block, positions[i]);
        value = 2 * value + (is_signed && i == count - 1 ? -bit : bit);
    }
    return value;
}

/* For each byte, whether it has an odd number of ones. */
WICK_INLINE uint32_t wick_parities(uint32_t bytes) {
    uint32_t odd = 0;
    for (int bit = 0; bit < 32; bit++)
        odd ^= (bytes >> bit & 1) << bit / 8 * 8;
    return odd;
}

/* For each byte, the first digit in base 3 of its fraction of 256, times n. */
WICK_INLINE uint32_t wick_trits(uint32_t bytes, uint32_t n) {
    uint32_t digits = 0;
    for (int shift = 0; shift < 32; shift += 8)
        digits |= (bytes >> shift) % 256 * n * 3 / 256 % 3 << shift;
    return digits;
}
