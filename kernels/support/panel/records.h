/* Rounding activations to bytes, and turning levels into values. It follows a target's header. */

/* A record holds a block's codes, their scale, and then two lists of words. Either may be empty. */
typedef struct wick_record {
    int block, bytes;
    /* First, what each run's sums start from. Unsigned codes lack the least level, so it is that
     * times the activations: with pairs, as two 16-bit sums. Crossed codes take two bytes. */
    int least, run;
    bool is_paired, is_crossed;
    /* Then the sum of each group's rounded activations, as a float, for the bias. */
    int group;
} wick_record;

/* Rounds a run of activations, and finds its start. Returns the sum of the codes. */
WICK_INLINE uint32_t wick_round_run(char *codes, const float *x, float multiplier, wick_record form,
                                    uint32_t *start) {
    const wick_word rounder = {.f32 = 0x1.8p23f};
    wick_lanes sums = {0}, own = {0}, is_second;
    WICK_UNROLLED
    for (int i = 0; i < WICK_LANES; i++)
        is_second[i] = i & 2 ? UINT32_MAX : 0;
    WICK_UNROLLED
    for (int i = 0; i < form.run; i += WICK_LANES) {
        const wick_lanes rounded =
            (wick_lanes)wick_add_product((wick_reals)wick_each(rounder.u32), wick_get_reals(x + i),
                                         multiplier - (wick_reals){0}) -
            rounder.u32;
        wick_put_narrow(codes + (i << form.is_crossed), rounded, 1 << form.is_crossed);
        sums += rounded;
#ifdef WICK_HAS_CROSSED
        own += wick_own_products(rounded);
#endif
    }
    if (!form.is_paired) {
        const uint32_t sum = wick_sum_lanes(sums);
        *start = form.is_crossed ? -wick_sum_lanes(own) : sum * (uint32_t)form.least;
        return sum;
    }
    const uint32_t both = wick_sum_lanes((sums << 16 & is_second) | (sums & ~is_second));
    const int first = (int16_t)both, second = (int16_t)((both - (uint32_t)first) >> 16);
    *start = (uint16_t)(first * form.least) | (uint32_t)(second * form.least) << 16;
    return (uint32_t)(first + second);
}

WICK_INLINE void wick_write_record(char *record, const float *x, float scale, float multiplier,
                                   wick_record form) {
    const bool has_starts = form.least || form.is_crossed;
    char *starts = (char *)memcpy(record + (form.block << form.is_crossed), &scale, 4) + 4;
    char *sums = starts + (has_starts ? 4 * form.block / form.run : 0);
    uint32_t sum = 0; /* which may wrap beside a NaN */
    for (int run = 0, i = 0; i < form.block; run++, i += form.run) {
        uint32_t start;
        sum += wick_round_run(record + (i << form.is_crossed), x + i, multiplier, form, &start);
        if (has_starts)
            memcpy(starts + 4 * run, &start, 4);
        if (form.group && (i + form.run) % form.group == 0) {
            memcpy(sums + 4 * (i / form.group), &(float){(float)(int32_t)sum * scale}, 4);
            sum = 0;
        }
    }
}

/* Each block's scale, and what to multiply it by to round it, come from its peak, four at a time.
 * The multiplier is a little short, so that no rounding mode reaches 128. */
WICK_INLINE void wick_write_records(char *records, const float *x, const float *peaks,
                                    ptrdiff_t blocks, wick_record form) {
    const int32_t least = (int32_t)(wick_word){.f32 = 0x1p-119f}.u32;
    float scales[16], multipliers[16];
    for (int count; blocks > 0; blocks -= count, peaks += count) {
        count = blocks < 16 ? (int)blocks : 16;
        for (int i = 0; i < count; i += 4) {
            const wick_four_integers peak = (wick_four_integers)wick_get_four(peaks + i);
            const wick_four_integers is_tiny = peak < least, is_odd = peak >= 0x7f800000;
            const wick_four_reals size = (wick_four_reals)((peak & ~is_tiny) | (least & is_tiny));
            const wick_four_integers scale =
                ((wick_four_integers)(size / 127) & (peak > 0)) | is_odd;
            const wick_four_reals multiplier = 126.9999f / size;
            memcpy(scales + i, &scale, sizeof scale);
            memcpy(multipliers + i, &multiplier, sizeof multiplier);
        }
        for (int i = 0; i < count; i++, records += form.bytes, x += form.block)
            wick_write_record(records, x, scales[i], multipliers[i], form);
    }
}

/* The value of one of the four levels in each lane. */
WICK_INLINE wick_reals wick_value_of(wick_lanes levels, uint32_t byte, wick_reals scale,
                                     wick_reals bias) {
    return wick_to_reals((wick_lanes)((wick_signed_lanes)(levels << (24 - 8 * byte)) >> 24)) *
               scale -
           bias;
}

WICK_INLINE void wick_put_four_values(float *to, ptrdiff_t pitch, wick_lanes levels,
                                      wick_reals scale, wick_reals bias) {
    WICK_UNROLLED
    for (int byte = 0; byte < 4; byte++)
        wick_put_reals(to + byte * pitch, wick_value_of(levels, byte, scale, bias));
}

WICK_INLINE void wick_add_scaled(char *sums, const float *x, wick_reals weights) {
    wick_put_reals(
        sums, wick_add_product(wick_get_reals(sums), wick_each_real((const char *)x), weights));
}

WICK_INLINE void wick_add_decoded(const wick_outlier_product *given, const float *weights) {
    const wick_outlier_product product = *given;
    for (const wick_outlier *at = product.first; at < product.end; at++) {
        const float *own = weights + (size_t)at->place % WICK_UNIT * WICK_PANEL_ROWS;
        char *sums = product.sums + at->row * product.sums_pitch;
        WICK_UNROLLED
        for (int i = 0; i < WICK_PANEL_ROWS; i += WICK_LANES)
            wick_add_scaled(sums + 4 * i, &at->value, wick_get_reals(own + i));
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
