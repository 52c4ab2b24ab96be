/* What AVX2 and AVX-512 share. The including header defines wick_plain, and WICK_MM and WICK_SI to
 * spell an intrinsic at its width. */

#define WICK_NEAREST (_MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)
#define WICK_TOWARD_ZERO (_MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC)
#define WICK_DOWN (_MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)
#define WICK_UP (_MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC)

/* sum += a * b, in the form that keeps a sum in its register. Given the intrinsic, GCC overwrites
 * whichever operand dies, and with every register in use, ends by spilling sums. */
#define WICK_ACCUMULATE(instruction, sum, a, b)                                                    \
    __asm__(instruction " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))

/* A test may define these first, as models for a CPU that lacks them. */
#ifndef WICK_VPDPBUSD
#ifdef __AVX512F__
#define WICK_VPDPBUSD(sum, a, b) WICK_ACCUMULATE("vpdpbusd", sum, a, b)
#else
#define WICK_VPDPBUSD(sum, a, b) WICK_ACCUMULATE("%{vex%} vpdpbusd", sum, a, b)
#endif
#define WICK_VDPBF16PS(sum, a, b) WICK_ACCUMULATE("vdpbf16ps", sum, a, b)
#endif

/* Loads and stores of 4, 8 or 16 bytes. */
WICK_INLINE __m128i wick_load_small(const void *from, size_t bytes) {
    int word = 0;
    if (bytes == 4)
        memcpy(&word, from, 4);
    return bytes == 16  ? _mm_loadu_si128(from)
           : bytes == 8 ? _mm_loadl_epi64(from)
                        : _mm_cvtsi32_si128(word);
}

WICK_INLINE void wick_store_small(void *to, __m128i x, size_t bytes) {
    const int word = _mm_cvtsi128_si32(x);
    if (bytes == 16)
        _mm_storeu_si128(to, x);
    else if (bytes == 8)
        _mm_storel_epi64(to, x);
    else
        memcpy(to, &word, 4);
}

WICK_INLINE void wick_stream_small(void *to, __m128i x, size_t bytes) {
    if (bytes == 16)
        _mm_stream_si128(to, x);
    else if (bytes == 8)
        _mm_stream_si64(to, _mm_cvtsi128_si64(x));
    else
        _mm_stream_si32(to, _mm_cvtsi128_si32(x));
}

/* Streamed stores are weakly ordered: this makes them visible before any later store. */
WICK_INLINE void wick_fence(void) {
    _mm_sfence();
}

/* x86 cannot multiply or shift bytes, so these work on pairs and mask what crosses over. */
WICK_INLINE wick_plain wick_mul8(wick_plain a, wick_plain b) {
    const wick_plain low = WICK_MM(set1_epi16)(0xff);
    const wick_plain even = WICK_MM(mullo_epi16)(a, b);
    const wick_plain odd = WICK_MM(mullo_epi16)(WICK_MM(srli_epi16)(a, 8), WICK_SI(andnot)(low, b));
    return WICK_SI(or)(WICK_SI(and)(even, low), odd);
}

WICK_INLINE wick_plain wick_shl8(wick_plain x, int count) {
    return WICK_SI(and)(WICK_MM(slli_epi16)(x, count), WICK_MM(set1_epi8)((char)(0xff << count)));
}

WICK_INLINE wick_plain wick_srl8(wick_plain x, int count) {
    return WICK_SI(and)(WICK_MM(srli_epi16)(x, count), WICK_MM(set1_epi8)((char)(0xff >> count)));
}

WICK_INLINE wick_plain wick_sra8(wick_plain x, int count) {
    const wick_plain sign = WICK_MM(set1_epi8)((char)(0x80 >> count));
    return WICK_MM(sub_epi8)(WICK_SI(xor)(wick_srl8(x, count), sign), sign);
}

WICK_INLINE wick_plain wick_popcount8(wick_plain x) {
    const wick_plain counts =
        wick_repeat(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    const wick_plain low = WICK_SI(and)(x, WICK_MM(set1_epi8)(15));
    return WICK_MM(add_epi8)(WICK_MM(shuffle_epi8)(counts, low),
                             WICK_MM(shuffle_epi8)(counts, wick_srl8(x, 4)));
}

WICK_INLINE wick_plain wick_popcount16(wick_plain x) {
    return WICK_MM(maddubs_epi16)(wick_popcount8(x), WICK_MM(set1_epi8)(1));
}

WICK_INLINE wick_plain wick_popcount32(wick_plain x) {
    return WICK_MM(madd_epi16)(wick_popcount16(x), WICK_MM(set1_epi16)(1));
}

WICK_INLINE wick_plain wick_popcount64(wick_plain x) {
    return WICK_MM(sad_epu8)(wick_popcount8(x), WICK_SI(setzero)());
}
