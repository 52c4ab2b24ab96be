/* Vectors as wide as this file's compiler flags allow. The loops in this directory are compiled
 * once for each width, and WITH_WIDTH keeps their names apart. */
#ifndef BENCH_SIMD_VECTOR_H
#define BENCH_SIMD_VECTOR_H

#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#define JOIN_TOKENS(a, b) a##_##b
#define JOIN(a, b) JOIN_TOKENS(a, b)
#define WITH_WIDTH(name) JOIN(name, VECTOR_BYTES)

typedef float f32_vector __attribute__((vector_size(VECTOR_BYTES)));
typedef double f64_vector __attribute__((vector_size(VECTOR_BYTES)));
typedef long long bit_vector __attribute__((vector_size(VECTOR_BYTES), may_alias));

/* Stores past the cache, where the CPU can. */
static inline void stream_vector(bit_vector *to, bit_vector value) {
#if VECTOR_BYTES == 64
    _mm512_stream_si512((void *)to, value);
#elif VECTOR_BYTES == 32
    _mm256_stream_si256((__m256i *)to, value);
#elif defined(__x86_64__)
    _mm_stream_si128((__m128i *)to, value);
#elif defined(__aarch64__)
    __asm__("stnp %d1, %d2, %0" : "=Q"(*to) : "w"(value[0]), "w"(value[1]));
#else
    *to = value;
#endif
}

static inline void finish_streaming(void) {
#if defined(__x86_64__)
    _mm_sfence();
#endif
}

#endif
