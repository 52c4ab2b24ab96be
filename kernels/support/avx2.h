/* Support for the AVX2 target. Compile with -mavx2 -mfma -mf16c. */
#include <immintrin.h>

#define WICK_VECTOR_BYTES 32
#include "common.h"

typedef __m256i wick_plain;
#define WICK_MM(name) _mm256_##name
#define WICK_SI(name) _mm256_##name##_si256

WICK_INLINE wick_plain wick_repeat(__m128i x) {
    return _mm256_broadcastsi128_si256(x);
}

#include "x86.h"

/* A vector whose low half is x, and the reverse. GCC folds these into a widening load, as it won't
 * the casts, and Zen 3 widens f16 three times as fast from memory as from a register. */
#if __GNUC__ >= 12
WICK_INLINE wick_plain wick_raise(__m128i x) {
    return __builtin_shufflevector(x, x, 0, 1, -1, -1);
}

WICK_INLINE __m128i wick_low(wick_plain x) {
    return __builtin_shufflevector(x, x, 0, 1);
}
#else
#define wick_raise _mm256_castsi128_si256
#define wick_low _mm256_castsi256_si128
#endif

/* Whole loads and stores: `bytes` is a constant power of two. */
WICK_INLINE wick_plain wick_load(const void *from, size_t bytes) {
    return bytes == 32 ? _mm256_loadu_si256(from) : wick_raise(wick_load_small(from, bytes));
}

WICK_INLINE void wick_store(void *to, wick_plain x, size_t bytes) {
    if (bytes == 32)
        _mm256_storeu_si256(to, x);
    else
        wick_store_small(to, _mm256_castsi256_si128(x), bytes);
}

WICK_INLINE void wick_stream(void *to, wick_plain x, size_t bytes) {
    if (bytes == 32)
        _mm256_stream_si256(to, x);
    else
        wick_stream_small(to, _mm256_castsi256_si128(x), bytes);
}

/* Stores the 16 bytes of x that `piece` numbers. */
WICK_INLINE void wick_store_piece(void *to, wick_plain x, int piece) {
    _mm_storeu_si128(to, piece ? _mm256_extracti128_si256(x, 1) : _mm256_castsi256_si128(x));
}

#include "partial.h"

/* The first `count` elements of a vector that holds `whole` bytes. Masks cover only 32-bit words.
 */
WICK_INLINE wick_plain wick_first_words(size_t bytes) {
    static const int32_t edge[16] __attribute__((aligned(64))) = {-1, -1, -1, -1, -1, -1, -1, -1};
    return wick_load((const char *)edge + 32 - bytes, 32);
}

WICK_INLINE wick_plain wick_load_part(const void *from, size_t count, size_t size, size_t whole) {
    return count * size == whole ? wick_load(from, whole)
           : size >= 4           ? _mm256_maskload_epi32(from, wick_first_words(count * size))
                                 : wick_load_few(from, count * size);
}

/* In pieces, since a masked store takes dozens of cycles on many cores. */
WICK_INLINE void wick_store_words(char *to, wick_plain x, size_t bytes) {
    __m128i rest = _mm256_castsi256_si128(x);
    if (bytes & 16) {
        _mm_storeu_si128((__m128i *)to, rest);
        rest = _mm256_extracti128_si256(x, 1);
    }
    if (bytes & 8) {
        _mm_storel_epi64((__m128i *)(to + (bytes & 16)), rest);
        rest = _mm_srli_si128(rest, 8);
    }
    if (bytes & 4)
        wick_store_small(to + (bytes & 24), rest, 4);
}

WICK_INLINE void wick_store_part(void *to, wick_plain x, size_t count, size_t size, size_t whole) {
    if (count * size == whole)
        wick_store(to, x, whole);
    else if (size >= 4)
        wick_store_words(to, x, count * size & (whole - 1));
    else
        wick_store_few(to, x, count * size);
}

WICK_INLINE wick_plain wick_select(wick_plain mask, wick_plain yes, wick_plain no) {
    return _mm256_blendv_epi8(no, yes, mask);
}

WICK_INLINE __m256 wick_select_f32(wick_plain mask, __m256 yes, __m256 no) {
    return _mm256_blendv_ps(no, yes, _mm256_castsi256_ps(mask));
}

WICK_INLINE __m256d wick_select_f64(wick_plain mask, __m256d yes, __m256d no) {
    return _mm256_blendv_pd(no, yes, _mm256_castsi256_pd(mask));
}

WICK_INLINE bool wick_any_lane(wick_plain mask, int bytes) {
    return ((uint32_t)_mm256_movemask_epi8(mask) << (32 - bytes)) != 0;
}

/* Keeps the low `to` bytes of each lane of `from` bytes. */
WICK_INLINE wick_plain wick_narrow_lanes(wick_plain x, int from, int to) {
    if (from == 8 && to == 4)
        return _mm256_permutevar8x32_epi32(x, _mm256_setr_epi32(0, 2, 4, 6, 0, 2, 4, 6));
#define WICK_PICK(i) (char)(((i) / to * from + (i) % to) & 15)
    const __m128i order =
        _mm_setr_epi8(WICK_PICK(0), WICK_PICK(1), WICK_PICK(2), WICK_PICK(3), WICK_PICK(4),
                      WICK_PICK(5), WICK_PICK(6), WICK_PICK(7), 0, 0, 0, 0, 0, 0, 0, 0);
#undef WICK_PICK
    const wick_plain picked = _mm256_shuffle_epi8(x, wick_repeat(order));
    if (from == 2 * to)
        return _mm256_permute4x64_epi64(picked, 0x08);
    const __m128i low = _mm256_castsi256_si128(picked), high = _mm256_extracti128_si256(picked, 1);
    return _mm256_castsi128_si256(from == 4 * to ? _mm_unpacklo_epi32(low, high)
                                                 : _mm_unpacklo_epi16(low, high));
}

WICK_INLINE wick_plain wick_mul64(wick_plain a, wick_plain b) {
    const wick_plain cross = _mm256_add_epi64(_mm256_mul_epu32(a, _mm256_srli_epi64(b, 32)),
                                              _mm256_mul_epu32(_mm256_srli_epi64(a, 32), b));
    return _mm256_add_epi64(_mm256_mul_epu32(a, b), _mm256_slli_epi64(cross, 32));
}

WICK_INLINE wick_plain wick_sra64(wick_plain x, int count) {
    const wick_plain sign = _mm256_set1_epi64x((int64_t)(UINT64_C(1) << (63 - count)));
    return _mm256_sub_epi64(_mm256_xor_si256(_mm256_srli_epi64(x, count), sign), sign);
}

/* Each lane by its own count, which AVX2 can do only for whole words. 16-bit lanes go as the halves
 * of words. Bytes go by 4, 2 and 1 places, with each bit of the count moved up to choose. */
#define WICK_SHIFTS(name, word_shift, byte_shift, beyond)                                          \
    WICK_INLINE wick_plain wick_##name##v16(wick_plain x, wick_plain count) {                      \
        const wick_plain low = _mm256_set1_epi32(0xffff);                                          \
        const wick_plain even =                                                                    \
            word_shift(_mm256_slli_epi32(x, 16), _mm256_and_si256(count, low));                    \
        const wick_plain odd =                                                                     \
            word_shift(_mm256_andnot_si256(low, x), _mm256_srli_epi32(count, 16));                 \
        return _mm256_blend_epi16(_mm256_srli_epi32(even, 16), odd, 0xaa);                         \
    }                                                                                              \
    WICK_INLINE wick_plain wick_##name##v8(wick_plain x, wick_plain count) {                       \
        x = wick_select(_mm256_slli_epi16(count, 5), byte_shift(x, 4), x);                         \
        x = wick_select(_mm256_slli_epi16(count, 6), byte_shift(x, 2), x);                         \
        x = wick_select(_mm256_slli_epi16(count, 7), byte_shift(x, 1), x);                         \
        return wick_select(_mm256_adds_epu8(count, _mm256_set1_epi8(128 - 8)), beyond, x);         \
    }

WICK_SHIFTS(shl, _mm256_sllv_epi32, wick_shl8, _mm256_setzero_si256())
WICK_SHIFTS(srl, _mm256_srlv_epi32, wick_srl8, _mm256_setzero_si256())
WICK_SHIFTS(sra, _mm256_srav_epi32, wick_sra8, _mm256_cmpgt_epi8(_mm256_setzero_si256(), x))
