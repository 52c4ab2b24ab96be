/* Quantized kernels on NEON: see lanes.h, and x86.h for what each function does. */

WICK_INLINE wick_quad wick_get_quad(const char *const *rows, ptrdiff_t at, size_t bytes) {
    const uint32x4_t a = (uint32x4_t)wick_get_piece(rows[0] + at, bytes);
    const uint32x4_t b = (uint32x4_t)wick_get_piece(rows[1] + at, bytes);
    const uint32x4_t c = (uint32x4_t)wick_get_piece(rows[2] + at, bytes);
    const uint32x4_t d = (uint32x4_t)wick_get_piece(rows[3] + at, bytes);
    const uint64x2_t low_ab = (uint64x2_t)vzip1q_u32(a, b), low_cd = (uint64x2_t)vzip1q_u32(c, d);
    const uint64x2_t top_ab = (uint64x2_t)vzip2q_u32(a, b), top_cd = (uint64x2_t)vzip2q_u32(c, d);
    return (wick_quad){
        {(wick_lanes)vzip1q_u64(low_ab, low_cd), (wick_lanes)vzip2q_u64(low_ab, low_cd),
         (wick_lanes)vzip1q_u64(top_ab, top_cd), (wick_lanes)vzip2q_u64(top_ab, top_cd)}};
}

WICK_INLINE void wick_put_narrow(void *to, wick_lanes x, int size) {
    const wick_plain halves = (wick_plain)vuzp1q_u16((uint16x8_t)x, (uint16x8_t)x);
    wick_store(to, size == 1 ? vuzp1q_u8(halves, halves) : halves, (size_t)size * WICK_LANES);
}

WICK_INLINE wick_lanes wick_get_narrow(const void *from, int size) {
    const wick_plain x = wick_load(from, (size_t)size * WICK_LANES);
    const uint16x8_t halves = size == 1 ? vmovl_u8(vget_low_u8(x)) : (uint16x8_t)x;
    return (wick_lanes)vmovl_u16(vget_low_u16(halves));
}

WICK_INLINE wick_reals wick_get_halves(const void *from) {
    return (wick_reals)vcvt_f32_f16((float16x4_t)vld1_u8(from));
}

WICK_INLINE wick_reals wick_from_halves(wick_lanes x) {
    return (wick_reals)vcvt_f32_f16((float16x4_t)vmovn_u32((uint32x4_t)x));
}

WICK_INLINE wick_lanes wick_widen_levels(wick_lanes x, int part) {
    const int16x8_t y =
        part < 2 ? vmovl_s8(vget_low_s8((int8x16_t)x)) : vmovl_high_s8((int8x16_t)x);
    return (wick_lanes)(part % 2 ? vmovl_high_s16(y) : vmovl_s16(vget_low_s16(y)));
}

WICK_INLINE uint32_t wick_sum_lanes(wick_lanes x) {
    return vaddvq_u32((uint32x4_t)x);
}

WICK_INLINE uint32_t wick_greatest_lane(wick_lanes x) {
    return vmaxvq_u32((uint32x4_t)x);
}

WICK_INLINE wick_lanes wick_greater_lanes(wick_lanes a, wick_lanes b) {
    return (wick_lanes)vmaxq_u32((uint32x4_t)a, (uint32x4_t)b);
}

WICK_INLINE wick_lanes wick_lesser_lanes(wick_lanes a, wick_lanes b) {
    return (wick_lanes)vminq_u32((uint32x4_t)a, (uint32x4_t)b);
}

WICK_INLINE wick_piece wick_greatest_lanes(wick_quad x) {
    return (wick_piece)vpmaxq_u32(vpmaxq_u32((uint32x4_t)x.word[0], (uint32x4_t)x.word[1]),
                                  vpmaxq_u32((uint32x4_t)x.word[2], (uint32x4_t)x.word[3]));
}

WICK_INLINE wick_lanes wick_look_up(wick_lanes x, const char *table) {
    return (wick_lanes)vqtbl1q_u8(wick_load(table, 16), (wick_plain)x);
}

WICK_INLINE wick_lanes wick_spread(wick_lanes x, int from, int to) {
    const wick_lanes picks = (wick_lanes){0, 4, 8, 12} * 0x01010101 + from / 8 * 0x01010101u;
    const wick_plain bits = (wick_plain)wick_each(0x08040201u << from % 8);
    const wick_plain set = vtstq_u8(vqtbl1q_u8((wick_plain)x, (wick_plain)picks), bits);
    return (wick_lanes)set & 0x01010101u << to;
}

WICK_INLINE wick_reals wick_add_product(wick_reals sum, wick_reals a, wick_reals b) {
    return (wick_reals)vfmaq_f32((float32x4_t)sum, (float32x4_t)a, (float32x4_t)b);
}

typedef int8x16_t wick_activations;

WICK_INLINE wick_activations wick_get_activations(const char *from) {
    return vld1q_s8((const int8_t *)from);
}

/* Singles: four 16-bit sums to a lane, of signed codes. */
typedef struct wick_singles {
    int16x8_t low, high;
} wick_singles;

#define wick_singles_start(first) ((wick_singles){0})
#define wick_singles_factor(factors) (factors)

WICK_INLINE wick_singles wick_singles_add(wick_singles sums, wick_lanes codes, wick_activations x,
                                          int k) {
    const int8x16_t four = (int8x16_t)wick_each(((wick_lanes)x)[k]);
    return (wick_singles){vmlal_s8(sums.low, vget_low_s8((int8x16_t)codes), vget_low_s8(four)),
                          vmlal_high_s8(sums.high, (int8x16_t)codes, four)};
}

WICK_INLINE wick_lanes wick_singles_total(wick_lanes totals, wick_singles sums,
                                          wick_lanes factors) {
    return totals + (wick_lanes)vpaddq_s32(vpaddlq_s16(sums.low), vpaddlq_s16(sums.high)) * factors;
}

#ifdef __ARM_FEATURE_DOTPROD

/* Fours: one 32-bit sum to a lane, of signed codes. The instruction's lane must be a literal. */
typedef int32x4_t wick_fours;

#define wick_fours_start(first) vdupq_n_s32(0)
#define wick_fours_factor(factors) (factors)
#define wick_fours_add(sums, codes, x, k) vdotq_laneq_s32(sums, (int8x16_t)(codes), x, k)

WICK_INLINE wick_lanes wick_fours_total(wick_lanes totals, wick_fours sums, wick_lanes factors) {
    return totals + (wick_lanes)sums * factors;
}

#endif
