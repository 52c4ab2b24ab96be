/* Support for the AVX-512 target. Compile with -mavx512f -mavx512bw -mavx512dq -mavx512vl -mbmi2.
 */
#include <immintrin.h>

#define WICK_VECTOR_BYTES 64
#include "common.h"

typedef __m512i wick_plain;
#define WICK_MM(name) _mm512_##name
#define WICK_SI(name) _mm512_##name##_si512

WICK_INLINE wick_plain wick_repeat(__m128i x) {
    return _mm512_broadcast_i32x4(x);
}

#include "x86.h"

/* Whole loads and stores: `bytes` is a constant power of two. */
WICK_INLINE wick_plain wick_load(const void *from, size_t bytes) {
    return bytes == 64   ? _mm512_loadu_si512(from)
           : bytes == 32 ? _mm512_castsi256_si512(_mm256_loadu_si256(from))
                         : _mm512_castsi128_si512(wick_load_small(from, bytes));
}

WICK_INLINE void wick_store(void *to, wick_plain x, size_t bytes) {
    if (bytes == 64)
        _mm512_storeu_si512(to, x);
    else if (bytes == 32)
        _mm256_storeu_si256(to, _mm512_castsi512_si256(x));
    else
        wick_store_small(to, _mm512_castsi512_si128(x), bytes);
}

WICK_INLINE void wick_stream(void *to, wick_plain x, size_t bytes) {
    if (bytes == 64)
        _mm512_stream_si512(to, x);
    else if (bytes == 32)
        _mm256_stream_si256(to, _mm512_castsi512_si256(x));
    else
        wick_stream_small(to, _mm512_castsi512_si128(x), bytes);
}

/* Stores the 16 bytes of x that `piece` numbers. */
WICK_INLINE void wick_store_piece(void *to, wick_plain x, int piece) {
    _mm_storeu_si128(to, piece == 0   ? _mm512_castsi512_si128(x)
                         : piece == 1 ? _mm512_extracti32x4_epi32(x, 1)
                         : piece == 2 ? _mm512_extracti32x4_epi32(x, 2)
                                      : _mm512_extracti32x4_epi32(x, 3));
}

WICK_INLINE __mmask64 wick_first_bytes(size_t bytes) {
    return _bzhi_u64(UINT64_MAX, (unsigned)bytes);
}

/* The first `count` elements of a vector that holds `whole` bytes. The rest cannot fault. */
WICK_INLINE wick_plain wick_load_part(const void *from, size_t count, size_t size, size_t whole) {
    return count * size == whole ? wick_load(from, whole)
                                 : _mm512_maskz_loadu_epi8(wick_first_bytes(count * size), from);
}

WICK_INLINE void wick_store_part(void *to, wick_plain x, size_t count, size_t size, size_t whole) {
    if (count * size == whole)
        wick_store(to, x, whole);
    else
        _mm512_mask_storeu_epi8(to, wick_first_bytes(count * size), x);
}

WICK_INLINE bool wick_any_lane(uint64_t mask, int lanes) {
    return (mask & UINT64_MAX >> (64 - lanes)) != 0;
}

/* wick_next, while asking for what lies `ahead`, if that is not 0. It need not exist. */
WICK_INLINE const void *wick_next_fetching(const char **at, size_t stride, size_t ahead) {
    if (WICK_SELDOM(ahead))
        __builtin_prefetch((const void *)((uintptr_t)*at + ahead), 0, 2);
    return wick_next(at, stride);
}
