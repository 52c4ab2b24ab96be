/* Support for the NEON target, which every 64-bit Arm CPU has. */
#include <arm_neon.h>

#define WICK_VECTOR_BYTES 16
#include "common.h"

typedef uint8x16_t wick_plain;

/* Whole loads and stores: `bytes` is a constant power of two. */
WICK_INLINE wick_plain wick_load(const void *from, size_t bytes) {
    if (bytes == 16)
        return vld1q_u8(from);
    uint64_t low = 0;
    memcpy(&low, from, bytes);
    return vcombine_u8(vcreate_u8(low), vdup_n_u8(0));
}

WICK_INLINE void wick_store(void *to, wick_plain x, size_t bytes) {
    const uint64_t low = vgetq_lane_u64(vreinterpretq_u64_u8(x), 0);
    if (bytes == 16)
        vst1q_u8(to, x);
    else
        memcpy(to, &low, bytes);
}

/* Stores the 16 bytes of x that `piece` numbers: there is only one. */
WICK_INLINE void wick_store_piece(void *to, wick_plain x, int piece) {
    (void)piece;
    vst1q_u8(to, x);
}

#include "partial.h"

/* The first `count` elements of a vector that holds `whole` bytes. */
WICK_INLINE wick_plain wick_load_part(const void *from, size_t count, size_t size, size_t whole) {
    return count * size == whole ? wick_load(from, whole) : wick_load_few(from, count * size);
}

WICK_INLINE void wick_store_part(void *to, wick_plain x, size_t count, size_t size, size_t whole) {
    if (count * size == whole)
        wick_store(to, x, whole);
    else
        wick_store_few(to, x, count * size);
}

WICK_INLINE bool wick_any_lane(wick_plain mask, int bytes) {
    const uint64x2_t halves = vreinterpretq_u64_u8(mask);
    if (bytes == 16)
        return vgetq_lane_u64(vreinterpretq_u64_u8(vpmaxq_u8(mask, mask)), 0) != 0;
    return vgetq_lane_u64(halves, 0) << (64 - 8 * bytes) != 0;
}

/* Every byte of a mask's lane is the same, so bytes are simply repeated or dropped. */
WICK_INLINE wick_plain wick_resize_mask(wick_plain mask, int from, int to) {
#pragma GCC unroll 3
    for (; from < to; from *= 2)
        mask = vzip1q_u8(mask, mask);
#pragma GCC unroll 3
    for (; from > to; from /= 2)
        mask = vuzp1q_u8(mask, mask);
    return mask;
}

/* A shift reads only its count's low byte, as signed, so larger counts are cut to the width. */
WICK_INLINE int8x16_t wick_count8(uint8x16_t count) {
    return vreinterpretq_s8_u8(vminq_u8(count, vdupq_n_u8(8)));
}

WICK_INLINE int16x8_t wick_count16(uint16x8_t count) {
    return vreinterpretq_s16_u16(vminq_u16(count, vdupq_n_u16(16)));
}

WICK_INLINE int32x4_t wick_count32(uint32x4_t count) {
    return vreinterpretq_s32_u32(vminq_u32(count, vdupq_n_u32(32)));
}

WICK_INLINE int64x2_t wick_count64(uint64x2_t count) {
    const uint64x2_t width = vdupq_n_u64(64);
    return vreinterpretq_s64_u64(vbslq_u64(vcltq_u64(count, width), count, width));
}

WICK_INLINE uint8x16_t wick_popcount8(wick_plain x) {
    return vcntq_u8(x);
}

WICK_INLINE uint16x8_t wick_popcount16(wick_plain x) {
    return vpaddlq_u8(wick_popcount8(x));
}

WICK_INLINE uint32x4_t wick_popcount32(wick_plain x) {
    return vpaddlq_u16(wick_popcount16(x));
}

WICK_INLINE uint64x2_t wick_popcount64(wick_plain x) {
    return vpaddlq_u32(wick_popcount32(x));
}
