/* Rounding reals to what a block can hold, and writing the block's fields. */
#include "encode/fit.h"

/* A block's scale or its bias, in units of the block's own. */
typedef struct coefficient {
    lanes real;
    lanes factors[WICK_MAX_BLOCK_GROUPS];
} coefficient;

/* The integer of greatest magnitude. */
WICK_INLINE float widest_in(const wick_integer_range *range) {
    return -range->lowest > range->highest ? range->lowest : range->highest;
}

/* Which real to take where those that a block can hold are far apart. Off a grid it is the next one
 * up in size, as a coarser step costs less than clipping does. */
typedef enum rounding {
    INWARD = -1, /* only where they are coarse */
    NEAREST,
    OUTWARD
} rounding;

/* Whether its reals are too few to be fitted, so that they are tried one by one. */
WICK_INLINE bool is_coarse(const wick_coefficient *form) {
    return form->kind == WICK_REAL_POWER ||
           (form->kind == WICK_REAL_SMALL && form->small.mantissa_bits <= 3);
}

WICK_INLINE lanes round_size(const wick_coefficient *form, lanes size, rounding way) {
    switch (form->kind) {
    case WICK_REAL_F16:
        return lanes_from_halves(
            halves_from_lanes(size + lanes_splat(way == OUTWARD ? 0x1.fp-26f : 0)));
    case WICK_REAL_BF16: return keep_bits(size, 0x8000, 0xffff0000);
    case WICK_REAL_POWER:
        return keep_bits(size,
                         way == OUTWARD   ? 0x7fffff
                         : way == NEAREST ? 0x400000
                                          : 0,
                         0x7f800000);
    case WICK_REAL_SMALL: {
        const lanes step = step_at(&form->small, size);
        return round_to_step(lanes_mad(step, lanes_splat(0.499f * (float)way), size), step);
    }
    default: return size;
    }
}

WICK_ROUTINE lanes round_real(const wick_coefficient *form, lanes x, rounding way) {
    const float unit = fabsf(form->multiple);
    lanes size = clamp(lanes_abs(x), lanes_splat(form->least), lanes_splat(form->most));
    size = round_size(form, size * lanes_splat(1 / unit), way) * lanes_splat(unit);
    return lanes_if_less(form->has_sign ? x : lanes_splat(form->multiple), lanes_splat(0), -size,
                         size);
}

/* The fields hold integers as floats with ROUNDER added, and reals as they are stored. */
WICK_INLINE lanes integer_field(lanes x, const wick_integer_range *range) {
    return x + lanes_splat(ROUNDER - range->offset);
}

/* Subnormals are moved to the binade under the least normal one, which the bits count from. */
WICK_INLINE lanes small_field(const wick_small_float *form, lanes x) {
    const lanes half = lanes_splat(0.5f), origin = lanes_splat(form->least_normal) * half;
    const lanes size = lanes_max(lanes_abs(x), lanes_mad(lanes_abs(x), half, origin));
    const words bits = words_subtract(words_from_lanes(size), words_from_lanes(origin));
    const words sign = words_right(words_from_lanes(x), words_splat(24));
    return lanes_from_words(
        words_or(words_right(bits, words_splat((uint32_t)(23 - form->mantissa_bits))),
                 words_and(sign, words_splat(0x80))));
}

WICK_ROUTINE lanes real_field(const wick_coefficient *form, lanes real) {
    const lanes stored = real * lanes_splat(1 / form->multiple);
    const words bits = words_from_lanes(stored);
    switch (form->kind) {
    case WICK_REAL_F16: return lanes_from_words(halves_from_lanes(stored));
    case WICK_REAL_BF16: return lanes_from_words(words_right(bits, words_splat(16)));
    case WICK_REAL_POWER:
        return lanes_from_words(words_add(words_right(bits, words_splat(23)),
                                          words_splat((uint32_t)(-127 - form->exponent_offset))));
    case WICK_REAL_SMALL:
        return small_field(&form->small, form->has_sign ? stored : lanes_abs(stored));
    default: return stored;
    }
}

WICK_ROUTINE void put_coefficient(const wick_coefficient *form, const coefficient *c, int groups,
                                  lanes unit, lanes *fields) {
    fields[0] = real_field(form, c->real * unit);
    for (int g = 0; g < groups; g++)
        fields[WICK_FACTOR_FIELDS + g] = integer_field(c->factors[g], &form->factors);
}

/* Replaces a group's elements by the codes of their nearest levels, and returns its zero's field.
 */
WICK_ROUTINE lanes put_codes(const search *s, const group *g, lanes scale, lanes bias) {
    const encoding *format = s->format;
    const lanes inverse = ratio(lanes_splat(1), scale), low = s->lowest, high = s->highest;
    const lanes zero = has_zeros(format) ? find_zero(format, g, inverse) : lanes_splat(0);
    const int count = format->group;
    lanes *x = g->x;
    if (has_even_levels(format)) {
        const lanes origin = integer_field(lanes_splat(0), &format->levels);
        FOR_ELEMENTS(i, count)
            x[i] =
                clamp(lanes_mad(x[i] + bias, inverse, origin + zero), low + origin, high + origin);
    } else if (has_float_levels(format)) {
        const wick_small_float form = format->float_levels;
        FOR_ELEMENTS(i, count)
            x[i] = small_field(&form, nearest_float(&form, (x[i] + bias) * inverse, low, high));
    } else {
        lanes steps[2 * WICK_MAX_TABLE];
        make_steps(format, format->codes, steps);
        steps[0] = steps[0] + lanes_splat(ROUNDER);
        FOR_ELEMENTS(i, count)
            x[i] = (x[i] + bias) * inverse;
        for (int i = 0; i < count; i += 4)
            nearest_entries(format, steps, x + i);
    }
    return integer_field(zero, &format->zeros);
}

/* Adds up the levels of the block's codes. */
WICK_ROUTINE void put_sums(const encoding *format, lanes scale, lanes *fields) {
    const lanes origin = integer_field(lanes_splat(0), &format->levels), *x = fields;
    lanes *sums = fields + format->block + WICK_SUM_FIELDS;
    for (int n = 0; n < format->sum_count; n++) {
        lanes sum = lanes_splat(0);
        for (const lanes *end = x + format->block / format->sum_count; x < end; x += 4)
            sum = sum + (((x[0] - origin) + (x[1] - origin)) + ((x[2] - origin) + (x[3] - origin)));
        const lanes rounder = lanes_splat(ROUNDER);
        if (format->sum_kind == WICK_REAL_NONE)
            sums[n] = lanes_from_words(
                words_subtract(words_from_lanes(sum + rounder), words_from_lanes(rounder)));
        else if (format->sum_kind == WICK_REAL_F16)
            sums[n] = lanes_from_words(halves_from_lanes(sum * scale));
        else
            sums[n] = sum * scale;
    }
}

/* A byte is its digits' fraction, a whole number of 243rds, rounded up to 256ths. */
WICK_ROUTINE void join_digits(const encoding *format, lanes *fields) {
    const lanes rounder = lanes_splat(ROUNDER);
    for (const wick_digits *d = format->digits; d < format->digits + format->digit_bytes; d++) {
        lanes number = lanes_splat(0);
        for (int k = 0; k < 5; k++)
            number = lanes_mad(number, lanes_splat(3),
                               (d->codes[k] < 0 ? rounder : fields[d->codes[k]]) - rounder);
        fields[d->field] =
            lanes_mad(number, lanes_splat(256 / 243.0f), lanes_splat(0.498f)) + rounder;
    }
}

WICK_ROUTINE void write_blocks(const encoding *format, const lanes *fields, words *blocks) {
    const wick_bit_run *run = format->runs;
    for (int i = 0; i < format->words; i++) {
        words word = words_splat(0);
        UNROLLED for (const wick_bit_run *end = run + format->run_counts[i]; run < end; run++) {
            words low = words_from_lanes(fields[run->field]);
            if (run->from)
                low = words_right(low, words_splat(run->from));
            word = words_or(
                word, words_and(words_left(low, words_splat(run->to)), words_splat(run->mask)));
        }
        blocks[i] = word;
    }
}
