/* Quantized kernels on AVX2 and AVX-512: see lanes.h. */

#if WICK_VECTOR_BYTES == 32

/* A piece of every fourth row. */
WICK_INLINE wick_plain wick_join_rows(const char *const *rows, ptrdiff_t at, size_t bytes) {
    return _mm256_set_m128i((__m128i)wick_get_piece(rows[4] + at, bytes),
                            (__m128i)wick_get_piece(rows[0] + at, bytes));
}

WICK_INLINE __m128i wick_first_piece(wick_lanes x) {
    return _mm256_castsi256_si128((wick_plain)x);
}

/* Each lane's low one or two bytes, side by side. */
WICK_INLINE void wick_put_narrow(void *to, wick_lanes x, int size) {
    wick_store(to, wick_narrow_lanes((wick_plain)x, 4, size), (size_t)size * WICK_LANES);
}

WICK_INLINE wick_lanes wick_get_narrow(const void *from, int size) {
    const __m128i x = wick_load_small(from, (size_t)size * WICK_LANES);
    return (wick_lanes)(size == 1 ? _mm256_cvtepu8_epi32(x) : _mm256_cvtepu16_epi32(x));
}

WICK_INLINE wick_reals wick_get_halves(const void *from) {
    return _mm256_cvtph_ps(_mm_loadu_si128(from));
}

WICK_INLINE wick_reals wick_from_halves(wick_lanes x) {
    const __m128i high = _mm256_extracti128_si256((wick_plain)x, 1);
    return _mm256_cvtph_ps(_mm_packus_epi32(wick_first_piece(x), high));
}

/* The first 16 bytes, signed, from vector `part` on. */
WICK_INLINE wick_lanes wick_widen_levels(wick_lanes x, int part) {
    const __m128i levels = wick_first_piece(x);
    return (wick_lanes)_mm256_cvtepi8_epi32(part ? _mm_unpackhi_epi64(levels, levels) : levels);
}

/* Negates x where `signs` is negative. Where that is 0, the result is x or 0. */
WICK_INLINE wick_plain wick_apply_signs(wick_plain x, wick_plain signs) {
    return _mm256_sign_epi8(x, signs);
}

#define WICK_FOLD_LANES(name, combine)                                                             \
    WICK_INLINE uint32_t name(wick_lanes x) {                                                      \
        __m128i y = combine(wick_first_piece(x), _mm256_extracti128_si256((wick_plain)x, 1));      \
        y = combine(y, _mm_shuffle_epi32(y, 0x4e));                                                \
        return (uint32_t)_mm_cvtsi128_si32(combine(y, _mm_shuffle_epi32(y, 0xb1)));                \
    }
WICK_FOLD_LANES(wick_sum_lanes, _mm_add_epi32)
WICK_FOLD_LANES(wick_greatest_lane, _mm_max_epu32)

#else

WICK_INLINE wick_plain wick_join_rows(const char *const *rows, ptrdiff_t at, size_t bytes) {
    wick_plain x = _mm512_castsi128_si512((__m128i)wick_get_piece(rows[0] + at, bytes));
    x = _mm512_inserti32x4(x, (__m128i)wick_get_piece(rows[4] + at, bytes), 1);
    x = _mm512_inserti32x4(x, (__m128i)wick_get_piece(rows[8] + at, bytes), 2);
    return _mm512_inserti32x4(x, (__m128i)wick_get_piece(rows[12] + at, bytes), 3);
}

WICK_INLINE void wick_put_narrow(void *to, wick_lanes x, int size) {
    if (size == 1)
        _mm_storeu_si128(to, _mm512_cvtepi32_epi8((wick_plain)x));
    else
        _mm256_storeu_si256(to, _mm512_cvtepi32_epi16((wick_plain)x));
}

WICK_INLINE wick_lanes wick_get_narrow(const void *from, int size) {
    return (wick_lanes)(size == 1 ? _mm512_cvtepu8_epi32(_mm_loadu_si128(from))
                                  : _mm512_cvtepu16_epi32(_mm256_loadu_si256(from)));
}

WICK_INLINE wick_reals wick_get_halves(const void *from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256(from));
}

WICK_INLINE wick_reals wick_from_halves(wick_lanes x) {
    return _mm512_cvtph_ps(_mm512_cvtepi32_epi16((wick_plain)x));
}

WICK_INLINE wick_lanes wick_widen_levels(wick_lanes x, int part) {
    (void)part;
    return (wick_lanes)_mm512_cvtepi8_epi32(_mm512_castsi512_si128((wick_plain)x));
}

WICK_INLINE wick_plain wick_apply_signs(wick_plain x, wick_plain signs) {
    return _mm512_mask_sub_epi8(x, _mm512_movepi8_mask(signs), _mm512_setzero_si512(), x);
}

WICK_INLINE uint32_t wick_sum_lanes(wick_lanes x) {
    return (uint32_t)_mm512_reduce_add_epi32((wick_plain)x);
}

WICK_INLINE uint32_t wick_greatest_lane(wick_lanes x) {
    return _mm512_reduce_max_epu32((wick_plain)x);
}

#endif

/* Up to 16 bytes of each row, from byte `at`. */
WICK_INLINE wick_quad wick_get_quad(const char *const *rows, ptrdiff_t at, size_t bytes) {
    const wick_plain a = wick_join_rows(rows, at, bytes), b = wick_join_rows(rows + 1, at, bytes);
    const wick_plain c = wick_join_rows(rows + 2, at, bytes);
    const wick_plain d = wick_join_rows(rows + 3, at, bytes);
    const wick_plain low_ab = WICK_MM(unpacklo_epi32)(a, b), low_cd = WICK_MM(unpacklo_epi32)(c, d);
    const wick_plain top_ab = WICK_MM(unpackhi_epi32)(a, b), top_cd = WICK_MM(unpackhi_epi32)(c, d);
    return (wick_quad){{(wick_lanes)WICK_MM(unpacklo_epi64)(low_ab, low_cd),
                        (wick_lanes)WICK_MM(unpackhi_epi64)(low_ab, low_cd),
                        (wick_lanes)WICK_MM(unpacklo_epi64)(top_ab, top_cd),
                        (wick_lanes)WICK_MM(unpackhi_epi64)(top_ab, top_cd)}};
}

/* Fills each lane with the bytes of its own that `order` numbers. */
WICK_INLINE wick_lanes wick_pick_bytes(wick_lanes x, int order) {
    const __m128i picks =
        _mm_setr_epi32(order, order + 0x04040404, order + 0x08080808, order + 0x0c0c0c0c);
    return (wick_lanes)WICK_MM(shuffle_epi8)((wick_plain)x, wick_repeat(picks));
}

/* Replaces each byte, which is below 16, by an entry of a table. */
WICK_INLINE wick_lanes wick_look_up(wick_lanes x, const char *table) {
    return (wick_lanes)WICK_MM(shuffle_epi8)(wick_repeat(wick_load_small(table, 16)),
                                             (wick_plain)x);
}

/* WICK_SPREAD, for bits within one byte. */
WICK_INLINE wick_lanes wick_spread(wick_lanes x, int from, int to) {
    const wick_lanes bits = wick_each(0x08040201u << from % 8);
    const wick_lanes kept = wick_pick_bytes(x, from / 8 * 0x01010101) & bits;
    return (wick_lanes)((wick_lane_bytes)kept == (wick_lane_bytes)bits) & 0x01010101u << to;
}

WICK_INLINE wick_lanes wick_greater_lanes(wick_lanes a, wick_lanes b) {
    return (wick_lanes)WICK_MM(max_epu32)((wick_plain)a, (wick_plain)b);
}

WICK_INLINE wick_lanes wick_lesser_lanes(wick_lanes a, wick_lanes b) {
    return (wick_lanes)WICK_MM(min_epu32)((wick_plain)a, (wick_plain)b);
}

/* The greatest lane of each of four vectors. */
WICK_INLINE wick_piece wick_greatest_lanes(wick_quad x) {
    const wick_plain a = (wick_plain)x.word[0], b = (wick_plain)x.word[1];
    const wick_plain c = (wick_plain)x.word[2], d = (wick_plain)x.word[3];
    const wick_plain ab =
        WICK_MM(max_epu32)(WICK_MM(unpacklo_epi32)(a, b), WICK_MM(unpackhi_epi32)(a, b));
    const wick_plain cd =
        WICK_MM(max_epu32)(WICK_MM(unpacklo_epi32)(c, d), WICK_MM(unpackhi_epi32)(c, d));
    const wick_plain all =
        WICK_MM(max_epu32)(WICK_MM(unpacklo_epi64)(ab, cd), WICK_MM(unpackhi_epi64)(ab, cd));
#if WICK_VECTOR_BYTES == 32
    const __m256i two = all;
#else
    const __m256i two =
        _mm256_max_epu32(_mm512_castsi512_si256(all), _mm512_extracti64x4_epi64(all, 1));
#endif
    return (wick_piece)_mm_max_epu32(_mm256_castsi256_si128(two), _mm256_extracti128_si256(two, 1));
}

WICK_INLINE wick_reals wick_add_product(wick_reals sum, wick_reals a, wick_reals b) {
    return WICK_MM(fmadd_ps)(a, b, sum);
}

/* Sixteen activations. Loading and broadcasting four is one instruction, so they stay in memory. */
typedef const char *wick_activations;

WICK_INLINE wick_activations wick_get_activations(const char *from) {
    return from;
}

WICK_INLINE wick_plain wick_four_activations(wick_activations x, int k) {
    return (wick_plain)wick_each(wick_read(x + 4 * k, 4));
}

/* Stops the compiler from reordering a chain of additions, which makes it run out of registers. */
WICK_INLINE wick_plain wick_in_order(wick_plain x) {
    __asm__("" : "+v"(x));
    return x;
}

/* Pairs: two 16-bit sums to a lane, of unsigned codes up to 128. They may wrap on the way. */
typedef wick_plain wick_pairs;

WICK_INLINE wick_pairs wick_pairs_start(const char *first) {
    return (wick_plain)wick_each(first ? wick_read(first, 4) : 0);
}

WICK_INLINE wick_pairs wick_pairs_add(wick_pairs sums, wick_lanes codes, wick_activations x,
                                      int k) {
    const wick_plain pairs = WICK_MM(maddubs_epi16)((wick_plain)codes, wick_four_activations(x, k));
    return wick_in_order(WICK_MM(add_epi16)(sums, pairs));
}

WICK_INLINE wick_lanes wick_pairs_factor(wick_lanes factors) {
    const bool is_known = __builtin_constant_p(factors[0]);
    return is_known ? (factors & 0xffff) | factors << 16 : wick_pick_bytes(factors, 0x01000100);
}

WICK_INLINE wick_lanes wick_pairs_total(wick_lanes totals, wick_pairs sums, wick_lanes factors) {
    const wick_lanes terms = (wick_lanes)WICK_MM(madd_epi16)(sums, (wick_plain)factors);
    return (wick_lanes)wick_in_order((wick_plain)(totals + terms));
}

/* Signs: the same for any signed codes, whose signs are moved to the activations. */
typedef wick_pairs wick_signs;
#define wick_signs_start wick_pairs_start
#define wick_signs_factor wick_pairs_factor
#define wick_signs_total wick_pairs_total

WICK_INLINE wick_signs wick_signs_add(wick_signs sums, wick_lanes codes, wick_activations x,
                                      int k) {
    const wick_plain turned = wick_apply_signs(wick_four_activations(x, k), (wick_plain)codes);
    const wick_plain sizes = WICK_MM(abs_epi8)((wick_plain)codes);
    return WICK_MM(add_epi16)(sums, WICK_MM(maddubs_epi16)(sizes, turned));
}

/* Crossed: Winograd's inner product, for codes that are too wide for pairs. It multiplies once for
 * two products, as (c0 + x2)(c2 + x0) is c0 x0 + c2 x2 + c0 c2 + x0 x2. The last two terms are each
 * of one operand, so they are found beforehand, and the sums start from less them. */
typedef wick_lanes wick_crossed;
#define WICK_HAS_CROSSED
#define wick_crossed_start(first, own) (wick_each(wick_read(first, 4)) - (own))
#define wick_crossed_factor(factors) (factors)
#define wick_crossed_total(totals, sums, factors) ((totals) + (sums) * (factors))

/* A lane's first two codes and its last two, in 16 bits each. They are staged a line apart. */
typedef struct wick_crossed_codes {
    wick_plain first, last;
} wick_crossed_codes;

WICK_INLINE wick_crossed_codes wick_get_crossed(const char *from) {
    return (wick_crossed_codes){(wick_plain)wick_get_lanes(from),
                                (wick_plain)wick_get_lanes(from + WICK_LINE_BYTES)};
}

WICK_INLINE void wick_put_crossed(char *to, wick_lanes codes) {
    WICK_UNROLLED
    for (int half = 0; half < 2; half++) {
        const wick_lanes doubled = wick_pick_bytes(codes, half ? 0x03030202 : 0x01010000);
        wick_put_lanes(to + half * WICK_LINE_BYTES,
                       (wick_lanes)WICK_MM(srai_epi16)((wick_plain)doubled, 8));
    }
}

WICK_INLINE void wick_put_own_products(char *to, const char *staged, int steps) {
    wick_lanes sums = {0};
    WICK_UNROLLED
    for (int step = 0; step < steps; step++) {
        const wick_crossed_codes codes = wick_get_crossed(staged + step * 2 * WICK_LINE_BYTES);
        sums += (wick_lanes)WICK_MM(madd_epi16)(codes.first, codes.last);
    }
    wick_put_lanes(to, sums);
}

/* The same terms of activations, which have a lane each. */
WICK_INLINE wick_lanes wick_own_products(wick_lanes x) {
    return (wick_lanes)WICK_MM(madd_epi16)((wick_plain)(x & 0xffff),
                                           WICK_MM(bsrli_epi128)((wick_plain)x, 8));
}

WICK_INLINE wick_crossed wick_crossed_add(wick_crossed sums, wick_crossed_codes codes,
                                          wick_activations x, int k) {
    const wick_plain a = WICK_MM(add_epi16)(codes.first, wick_four_activations(x, 2 * k + 1));
    const wick_plain b = WICK_MM(add_epi16)(codes.last, wick_four_activations(x, 2 * k));
    return (wick_lanes)wick_in_order(
        WICK_MM(add_epi32)((wick_plain)sums, WICK_MM(madd_epi16)(a, b)));
}

#ifdef __AVX512VNNI__

/* Fours: one 32-bit sum to a lane, of any unsigned codes. */
typedef wick_plain wick_fours;
#define wick_fours_start wick_pairs_start
#define wick_fours_factor(factors) (factors)

WICK_INLINE wick_fours wick_fours_add(wick_fours sums, wick_lanes codes, wick_activations x,
                                      int k) {
    return _mm512_dpbusd_epi32(sums, (wick_plain)codes, wick_four_activations(x, k));
}

WICK_INLINE wick_lanes wick_fours_total(wick_lanes totals, wick_fours sums, wick_lanes factors) {
    return (wick_lanes)wick_in_order((wick_plain)(totals + (wick_lanes)sums * factors));
}

#endif
