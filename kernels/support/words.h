/* Vectors of 32-bit words in the C compiler's own notation, for C that is written once for every
 * target. gen/product/lanes.lua adds what that notation lacks: of those functions,
 * wick_sum_lanes and wick_greatest_lanes give a result for each argument, in their first lanes. */

typedef uint32_t wick_lanes __attribute__((vector_size(WICK_VECTOR_BYTES)));
typedef int32_t wick_signed_lanes __attribute__((vector_size(WICK_VECTOR_BYTES)));
typedef float wick_reals __attribute__((vector_size(WICK_VECTOR_BYTES)));

enum {
    WICK_LANES = WICK_VECTOR_BYTES / 4
};

#define WICK_UNROLLED _Pragma("GCC unroll 64")

typedef uint64_t wick_piece __attribute__((vector_size(16)));

/* To read these from any address. Kernels compile a tenth faster than with calls of memcpy. */
typedef uint16_t wick_any_u16 __attribute__((may_alias, aligned(1)));
typedef uint32_t wick_any_u32 __attribute__((may_alias, aligned(1)));
typedef float wick_any_f32 __attribute__((may_alias, aligned(1)));
typedef wick_piece wick_any_piece __attribute__((may_alias, aligned(1)));

WICK_INLINE wick_reals wick_get_reals(const float *from) {
    return (wick_reals)wick_load(from, WICK_VECTOR_BYTES);
}

/* The bits of some floats' magnitudes, which order as those do, with NaN the greatest. */
WICK_INLINE wick_lanes wick_get_sizes(const float *from) {
    return (wick_lanes)wick_get_reals(from) & 0x7fffffff;
}

/* Fewer than 16 bytes, then zeros. */
WICK_INLINE wick_piece wick_short_piece(const char *from, size_t bytes) {
    uint64_t low = 0, high = 0;
    memcpy(&low, from, bytes < 8 ? bytes : 8);
    if (bytes > 8)
        memcpy(&high, from + 8, bytes - 8);
    return (wick_piece){low, high};
}
