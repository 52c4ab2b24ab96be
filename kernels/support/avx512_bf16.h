/* Support for AVX-512 with BF16. */
#include "avx512.h"

/* A test may define this first, as a model for a CPU that lacks it. */
#ifndef WICK_VCVTNEPS2BF16
#define WICK_VCVTNEPS2BF16(half, x) __asm__("vcvtneps2bf16 %1, %0" : "=v"(half) : "v"(x))
#endif

/* The instruction takes subnormals as zero, and keeps a NaN's sign and payload. A subnormal rounds
 * as it would with an exponent field of 1, so it is lent that. */
WICK_INLINE wick_plain wick_narrow_bf16(__m512 x) {
    enum {
        NANS = 0x81,
        SUBNORMALS = 0x20
    };
    __m256i half;
    if (WICK_RARELY(_mm512_fpclass_ps_mask(x, NANS | SUBNORMALS))) {
        const __mmask16 is_lent = _mm512_fpclass_ps_mask(x, SUBNORMALS);
        x = _mm512_mask_mov_ps(x, _mm512_fpclass_ps_mask(x, NANS), _mm512_set1_ps(NAN));
        WICK_VCVTNEPS2BF16(half, _mm512_mask_or_ps(x, is_lent, x, _mm512_set1_ps(0x1p-126f)));
        half = _mm256_mask_sub_epi16(half, is_lent, half, _mm256_set1_epi16(1 << 7));
    } else {
        WICK_VCVTNEPS2BF16(half, x);
    }
    return _mm512_castsi256_si512(half);
}
