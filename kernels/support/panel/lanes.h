/* What quantized kernels compute with. Each lane of a vector belongs to one row of a panel.
 *
 * A target's header follows this one. Beside its ways to move data, it has one or more methods M of
 * summing products of bytes, each with a type wick_M and these functions:
 *   wick_M_start(first)              sums that start from the word at `first`, or from 0 if null
 *   wick_M_add(sums, codes, x, k)    adds each lane's four codes times activations 4k to 4k + 3
 *   wick_M_factor(factors)           each lane's small integer, in the form that the next takes
 *   wick_M_total(totals, sums, f)    adds sums times factors to 32-bit totals */
#include "quantized.h"

typedef uint32_t wick_lanes __attribute__((vector_size(WICK_VECTOR_BYTES)));
typedef int32_t wick_signed_lanes __attribute__((vector_size(WICK_VECTOR_BYTES)));
typedef uint8_t wick_lane_bytes __attribute__((vector_size(WICK_VECTOR_BYTES)));
typedef float wick_reals __attribute__((vector_size(WICK_VECTOR_BYTES)));

enum {
    WICK_LANES = WICK_VECTOR_BYTES / 4
};

#define WICK_UNROLLED _Pragma("GCC unroll 64")

/* Up to four bytes as a number. */
WICK_INLINE uint32_t wick_read(const char *from, size_t bytes) {
    uint32_t word = 0;
    memcpy(&word, from, bytes);
    return word;
}

WICK_INLINE wick_lanes wick_each(uint32_t word) {
    return word - (wick_lanes){0};
}

WICK_INLINE wick_reals wick_each_real(const char *from) {
    float x;
    memcpy(&x, from, sizeof x);
    return x - (wick_reals){0};
}

WICK_INLINE wick_lanes wick_get_lanes(const void *from) {
    wick_lanes x;
    memcpy(&x, from, sizeof x);
    return x;
}

/* The bits of some floats' magnitudes, which order as those do, with NaN the greatest. */
WICK_INLINE wick_lanes wick_get_sizes(const float *from) {
    return wick_get_lanes(from) & 0x7fffffff;
}

WICK_INLINE void wick_put_lanes(void *to, wick_lanes x) {
    memcpy(to, &x, sizeof x);
}

WICK_INLINE wick_reals wick_get_reals(const void *from) {
    return (wick_reals)wick_get_lanes(from);
}

WICK_INLINE void wick_put_reals(void *to, wick_reals x) {
    memcpy(to, &x, sizeof x);
}

WICK_INLINE wick_reals wick_to_reals(wick_lanes x) {
    return __builtin_convertvector((wick_signed_lanes)x, wick_reals);
}

/* Reads the low bits of each lane as a signed number. */
WICK_INLINE wick_lanes wick_extend(wick_lanes x, int bits) {
    return (wick_lanes)((wick_signed_lanes)(x << (32 - bits)) >> (32 - bits));
}

WICK_INLINE wick_lanes wick_add_to_bytes(wick_lanes x, uint8_t amount) {
    return (wick_lanes)((wick_lane_bytes)x + amount);
}

/* In two factors, so that the result may be subnormal. */
WICK_INLINE wick_reals wick_two_to_the(wick_lanes n) {
    const wick_lanes half = (wick_lanes)((wick_signed_lanes)n >> 1);
    return (wick_reals)((half + 127) << 23) * (wick_reals)((n - half + 127) << 23);
}

/* Four bits from bit `from`, one to each byte, as its bit `to`. */
#define WICK_SPREAD(word, from, to) ((((word) >> (from)&15) * 0x00204081 & 0x01010101) << (to))

/* Up to 16 bytes, then zeros. */
typedef uint64_t wick_piece __attribute__((vector_size(16)));

WICK_INLINE wick_piece wick_get_piece(const char *from, size_t bytes) {
    wick_piece piece;
    if (bytes == sizeof piece)
        return *(wick_piece *)memcpy(&piece, from, sizeof piece);
    uint64_t low = 0, high = 0;
    memcpy(&low, from, bytes < 8 ? bytes : 8);
    if (bytes > 8)
        memcpy(&high, from + 8, bytes - 8);
    return (wick_piece){low, high};
}

typedef float wick_four_reals __attribute__((vector_size(16)));
typedef int32_t wick_four_integers __attribute__((vector_size(16)));

WICK_INLINE wick_four_reals wick_get_four(const float *from) {
    return (wick_four_reals)wick_get_piece((const char *)from, 16);
}

/* Four words of each row. */
typedef struct wick_quad {
    wick_lanes word[4];
} wick_quad;

/* Prefetching. Addresses are integers, as they may lie past the weight. */

enum {
    WICK_STREAM_LEAD = 512 /* bytes, which cover the latency of memory when there are several */
};

WICK_INLINE void wick_prefetch_streams(const char *first, ptrdiff_t pitch, int count) {
    WICK_UNROLLED
    for (int i = 0; i < count; i++)
        __builtin_prefetch((void *)((uintptr_t)first + (size_t)(i * pitch) + WICK_STREAM_LEAD));
}

/* A row needs a line only now and then, so they take turns. Returns whose is next. */
WICK_INLINE ptrdiff_t wick_prefetch_rows(const char *const *rows, ptrdiff_t at, ptrdiff_t turn,
                                         int count) {
    WICK_UNROLLED
    for (int i = 0; i < count; i++, turn = (turn + 1) & (WICK_LANES - 1))
        __builtin_prefetch((void *)((uintptr_t)rows[turn] + (size_t)at + WICK_STREAM_LEAD / 2));
    return turn;
}

/* Into the L2 cache, as the stage fills the L1. */
WICK_INLINE uintptr_t wick_prefetch_ahead(uintptr_t ahead, const wick_staged_product *product) {
    WICK_UNROLLED
    for (size_t i = 0; i < 4; i++)
        __builtin_prefetch((void *)(ahead + i * product->ahead_pitch), 0, 2);
    return ahead + product->ahead_step;
}
