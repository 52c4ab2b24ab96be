/* Moving lanes within a vector, for folds and scans. Include a vector target's header first.
 *
 * WICK_SLIDE_UP(x, fill, bytes) moves x's bytes up, and brings in the top ones of `fill`.
 * WICK_SLIDE_DOWN(x, bytes) brings the second `bytes` of x to the bottom, and leaves anything
 * above. They are macros since `bytes`, a power of two, must reach the instruction as a constant.
 */
#ifndef WICK_LANES_H
#define WICK_LANES_H

#define WICK_FOUR_FROM(n) (n), (n) + 1, (n) + 2, (n) + 3
#define WICK_SIXTEEN_FROM(n)                                                                       \
    WICK_FOUR_FROM(n), WICK_FOUR_FROM((n) + 4), WICK_FOUR_FROM((n) + 8), WICK_FOUR_FROM((n) + 12)

/* Each lane's number, at each width. */
static const int8_t wick_lanes8[] __attribute__((unused)) = {
    WICK_SIXTEEN_FROM(0), WICK_SIXTEEN_FROM(16), WICK_SIXTEEN_FROM(32), WICK_SIXTEEN_FROM(48)};
static const int16_t wick_lanes16[]
    __attribute__((unused)) = {WICK_SIXTEEN_FROM(0), WICK_SIXTEEN_FROM(16)};
static const int32_t wick_lanes32[] __attribute__((unused)) = {WICK_SIXTEEN_FROM(0)};
static const int64_t wick_lanes64[]
    __attribute__((unused)) = {WICK_FOUR_FROM(0), WICK_FOUR_FROM(4)};

#if WICK_VECTOR_BYTES == 64
#define WICK_SLIDE_UP(x, fill, bytes)                                                              \
    ((bytes) >= 4 ? _mm512_alignr_epi32(x, fill, (16 - (bytes) / 4) & 15)                          \
                  : _mm512_alignr_epi8(x, _mm512_alignr_epi32(x, fill, 12), (16 - (bytes)) & 15))
#define WICK_SLIDE_DOWN(x, bytes)                                                                  \
    ((bytes) >= 16 ? _mm512_alignr_epi32(x, x, (bytes) / 4) : _mm512_alignr_epi8(x, x, (bytes)&15))
#define WICK_PICK_WORDS(x, pair) _mm512_permutexvar_epi32(_mm512_set1_epi64(pair), x)
#elif WICK_VECTOR_BYTES == 32
#define WICK_SLIDE_UP(x, fill, bytes)                                                              \
    ((bytes) == 16 ? _mm256_permute2x128_si256(x, fill, 2)                                         \
                   : _mm256_alignr_epi8(x, _mm256_permute2x128_si256(x, fill, 2), 16 - (bytes)))
#define WICK_SLIDE_DOWN(x, bytes)                                                                  \
    ((bytes) == 16 ? _mm256_permute2x128_si256(x, x, 1) : _mm256_alignr_epi8(x, x, (bytes)&15))
#define WICK_PICK_WORDS(x, pair) _mm256_permutevar8x32_epi32(x, _mm256_set1_epi64x(pair))
#else
#define WICK_SLIDE_UP(x, fill, bytes) vextq_u8(fill, x, 16 - (bytes))
#define WICK_SLIDE_DOWN(x, bytes) vextq_u8(x, x, bytes)
#endif

/* One lane of `size` bytes, in every lane. */
WICK_INLINE wick_plain wick_fan_out(wick_plain x, int lane, int size) {
    const int first = lane * size;
#ifdef WICK_MM
    const int64_t word = first / 4;
    x = WICK_PICK_WORDS(x, word | (word + size / 8) << 32);
    if (size >= 4)
        return x;
    return WICK_MM(shuffle_epi8)(
        x, WICK_MM(set1_epi16)((int16_t)(first % 4 | (first % 4 + size - 1) << 8)));
#else
    const uint8x16_t within = vandq_u8(wick_load(wick_lanes8, 16), vdupq_n_u8((uint8_t)(size - 1)));
    return vqtbl1q_u8(x, vaddq_u8(within, vdupq_n_u8((uint8_t)first)));
#endif
}

WICK_INLINE void wick_store_lane(void *to, wick_plain x, size_t size) {
    memcpy(to, &x, size);
}

#endif
