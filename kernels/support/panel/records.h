/* Rounding activations to bytes, and turning levels into values. It follows a target's header. */

/* A record holds a block's codes, their scale, and then two lists of words. Either may be empty. */
typedef struct wick_record {
    int block;
    /* Unsigned codes lack the least level, so each run's sums start from it times the activations.
     * With pairs, those are two 16-bit sums. */
    int least, run;
    bool is_paired;
    /* A bias is multiplied by the sum of each group's rounded activations, which is a float. */
    int group;
} wick_record;

/* The scale of a block, and what to multiply it by to round it. Comparing the floats' bits finds a
 * NaN too. The multiplier is a little short of 127, so that no rounding mode reaches 128. */
WICK_INLINE float wick_block_scale(const float *x, int block, float *multiplier) {
    wick_lanes sizes = {0};
    WICK_UNROLLED
    for (int i = 0; i < block; i += WICK_LANES)
        sizes = wick_greater_lanes(sizes, wick_get_lanes(x + i) & 0x7fffffff);
    const wick_word greatest = {.u32 = wick_greatest_lane(sizes)};
    const float size = greatest.f32 > 0x1p-119f ? greatest.f32 : 0x1p-119f;
    *multiplier = 126.9999f / size;
    return greatest.u32 == 0 ? 0 : greatest.u32 >= 0x7f800000 ? NAN : size / 127;
}

/* Rounds `count` activations. Returns the sum of the first two of each four codes, plus 2^16 times
 * that of the others. */
WICK_INLINE uint32_t wick_round_run(char *codes, const float *x, int count, float multiplier) {
    const float rounder = 0x1.8p23f;
    wick_lanes sums = {0}, is_second;
    WICK_UNROLLED
    for (int i = 0; i < WICK_LANES; i++)
        is_second[i] = i & 2 ? UINT32_MAX : 0;
    WICK_UNROLLED
    for (int i = 0; i < count; i += WICK_LANES) {
        const wick_lanes rounded = (wick_lanes)(wick_get_reals(x + i) * multiplier + rounder);
        wick_put_narrow(codes + i, rounded, 1);
        sums += rounded - (wick_word){.f32 = rounder}.u32;
    }
    return wick_sum_lanes(sums << 16 & is_second | sums & ~is_second);
}

WICK_INLINE void wick_write_record(char *record, const float *x, wick_record form) {
    float multiplier;
    const float scale = wick_block_scale(x, form.block, &multiplier);
    char *starts = (char *)memcpy(record + form.block, &scale, 4) + 4;
    char *group_sums = starts + (form.least ? 4 * form.block / form.run : 0);
    for (int i = 0, total = 0; i < form.block; i += form.run) {
        const uint32_t both = wick_round_run(record + i, x + i, form.run, multiplier);
        const int first = (int16_t)both, second = (int16_t)((both - (uint32_t)first) >> 16);
        const uint32_t start =
            form.is_paired ? (uint16_t)(first * form.least) | (uint32_t)(second * form.least) << 16
                           : (uint32_t)((first + second) * form.least);
        if (form.least)
            memcpy(starts + 4 * (i / form.run), &start, 4);
        total += first + second;
        if (form.group && (i + form.run) % form.group == 0) {
            memcpy(group_sums + 4 * (i / form.group), &(float){(float)total * scale}, 4);
            total = 0;
        }
    }
}

/* Writes the values of the first 16 levels. Less a bias of +0, a zero keeps its sign. */
WICK_INLINE void wick_put_values(float *to, wick_lanes levels, wick_reals scale, wick_reals bias) {
    WICK_UNROLLED
    for (int part = 0; part < 16 / WICK_LANES; part++)
        wick_put_reals(to + part * WICK_LANES,
                       wick_to_reals(wick_widen_levels(levels, part)) * scale - bias);
}

/* Sixteen bytes, in the first lanes. */
WICK_INLINE wick_lanes wick_get_sixteen(const char *from) {
#if WICK_VECTOR_BYTES == 16
    return wick_get_lanes(from);
#else
    return (wick_lanes)wick_load(from, 16);
#endif
}
