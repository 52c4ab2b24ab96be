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

WICK_INLINE lanes keep_bits(lanes x, uint32_t added, uint32_t mask) {
    return lanes_from_words(
        words_and(words_add(words_from_lanes(x), words_splat(added)), words_splat(mask)));
}

/* Which real to take where those that a block can hold are far apart. Off a grid it is the next one
 * up in size, as a coarser step costs less than clipping does. */
typedef enum rounding {
    NEAREST,
    OUTWARD
} rounding;

WICK_ROUTINE lanes round_real(const wick_coefficient *form, lanes x, rounding way) {
    const lanes zero = lanes_splat(0);
    lanes size = clamp(lanes_abs(x), lanes_splat(form->least), lanes_splat(form->most));
    if (form->kind == WICK_REAL_F16)
        size = lanes_from_halves(
            halves_from_lanes(size + lanes_splat(way == OUTWARD ? 0x1.fp-26f : 0)));
    else if (form->kind == WICK_REAL_BF16)
        size = keep_bits(size, 0x8000, 0xffff0000);
    else if (form->kind == WICK_REAL_POWER)
        return keep_bits(size, way == OUTWARD ? 0x7fffff : 0x400000, 0x7f800000) *
               lanes_splat(form->is_negated ? -1 : 1);
    return lanes_if_less(x, zero, -size, size);
}

/* The fields hold integers as floats with ROUNDER added, and reals as they are stored. */
WICK_INLINE lanes integer_field(lanes x, const wick_integer_range *range) {
    return x + lanes_splat(ROUNDER - range->offset);
}

WICK_ROUTINE lanes real_field(const wick_coefficient *form, lanes real) {
    const lanes stored = form->is_negated ? -real : real;
    const words bits = words_from_lanes(stored);
    switch (form->kind) {
    case WICK_REAL_F16: return lanes_from_words(halves_from_lanes(stored));
    case WICK_REAL_BF16: return lanes_from_words(words_right(bits, words_splat(16)));
    case WICK_REAL_POWER:
        return lanes_from_words(words_add(words_right(bits, words_splat(23)),
                                          words_splat((uint32_t)(-127 - form->exponent_offset))));
    default: return stored;
    }
}

WICK_ROUTINE void put_coefficient(const wick_coefficient *form, const coefficient *c, int groups,
                                  lanes unit, lanes *fields) {
    fields[0] = real_field(form, c->real * unit);
    for (int g = 0; g < groups; g++)
        fields[1 + g] = integer_field(c->factors[g], &form->factors);
}

/* Replaces a group's elements by the codes of their nearest levels. */
WICK_ROUTINE void put_codes(const search *s, const group *g, lanes scale, lanes bias) {
    const encoding *format = s->format;
    const lanes inverse = ratio(lanes_splat(1), scale), low = s->lowest, high = s->highest;
    const int count = format->group;
    lanes *x = g->x;
    if (!format->table_size) {
        const lanes origin = integer_field(lanes_splat(0), &format->levels);
        FOR_ELEMENTS(i, count)
            x[i] = clamp(lanes_mad(x[i] + bias, inverse, origin), low + origin, high + origin);
        return;
    }
    lanes steps[32];
    make_steps(format, format->codes, steps);
    steps[0] = steps[0] + lanes_splat(ROUNDER);
    FOR_ELEMENTS(i, count)
        x[i] = (x[i] + bias) * inverse;
    for (int i = 0; i < count; i += 4)
        nearest_entries(format, steps, x + i);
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
