/* Support for the portable target. */
#define WICK_VECTOR_BYTES 16
#include "common.h"

WICK_INLINE uint32_t wick_f32_bits(float x) {
    return (wick_word){.f32 = x}.u32;
}

WICK_INLINE uint64_t wick_f64_bits(double x) {
    return (wick_word){.f64 = x}.u64;
}

WICK_INLINE float wick_f32_of(uint32_t bits) {
    return (wick_word){.u32 = bits}.f32;
}

WICK_INLINE double wick_f64_of(uint64_t bits) {
    return (wick_word){.u64 = bits}.f64;
}

WICK_INLINE double wick_fused(double a, double b, double c) {
    return fma(a, b, c);
}

/* Without FMA hardware fmaf is very slow. In doubles the product is exact, and rounding the sum
 * twice goes wrong only if it lands on a tie, which has at most 25 significant bits. */
WICK_INLINE float wick_fusedf(float a, float b, float c) {
#ifndef FP_FAST_FMAF
    const double sum = (double)a * b + c;
    if (!WICK_RARELY((wick_f64_bits(sum) & 0xfffffff) == 0 && (float)sum != sum))
        return (float)sum;
#endif
    return fmaf(a, b, c);
}

/* An output is either exactly an input or apart from it, so iterations are independent. */
#if defined(__clang__)
#define WICK_INDEPENDENT
#else
#define WICK_INDEPENDENT _Pragma("GCC ivdep")
#endif
