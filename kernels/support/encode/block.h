/* The encoder of every format. It takes one block in each lane, and so reads like scalar code.
 * skeletons/encode.lua defines `lanes`, `words` and their operations for the target. */
#include "encode/match.h"

/* The first lane in which x is not 0, or -1. */
WICK_INLINE int first_lane(lanes x) {
    if (!WICK_RARELY(lanes_any(x)))
        return -1;
    float values[sizeof x / sizeof(float)];
    memcpy(values, &x, sizeof x);
    int lane = 0;
    while (values[lane] == 0)
        lane++;
    return lane;
}

/* Finds the least and the greatest, and returns NaN where one is not finite, and 0 elsewhere. */
WICK_INLINE lanes find_ends(const lanes *x, int count, lanes *low, lanes *high) {
    const lanes zero = lanes_splat(0);
    lanes least = x[0], most = x[0], poison = zero;
    for (const lanes *end = x + count; x < end; x += 4) {
        least = lanes_min(least, least_of_four(x));
        most = lanes_max(most, lanes_max(lanes_max(x[0], x[1]), lanes_max(x[2], x[3])));
        poison = poison + (zero * x[0] * x[1] * x[2] * x[3]);
    }
    *low = least;
    *high = most;
    return poison;
}

WICK_INLINE lanes unit_near(lanes x) {
    return keep_bits(clamp(x, lanes_splat(0x1p-126f), lanes_splat(0x1p126f)), 0, 0x7f800000);
}

/* Splits a section into groups, in its own unit. Returns what is not 0 where it is not finite. */
WICK_ROUTINE lanes read_block(const wick_encode_batch *batch, int start, block *b) {
    const int length = batch->encoding->group;
    lanes poison = lanes_splat(0), largest = poison;
    b->count = batch->encoding->section / length;
    for (int i = 0; i < b->count; i++) {
        group *g = &b->groups[i];
        g->x = (lanes *)batch->fields + start + i * length;
        g->total = g->mean = lanes_splat(0);
        g->importance = (const lanes *)batch->importance + start + i * length;
        poison = poison + find_ends(g->x, length, &g->low, &g->high);
        largest = lanes_max(largest, lanes_max(g->high, -g->low));
    }
    b->unit = unit_near(largest);
    const lanes per_unit = b->per_unit = lanes_splat(1) / b->unit;
    for (group *g = b->groups; g < b->groups + b->count; g++) {
        g->low = g->low * per_unit;
        g->high = g->high * per_unit;
        lanes *x = g->x;
        FOR_ELEMENTS(k, length)
            x[k] = x[k] * per_unit;
    }
    return poison;
}

/* Brings the importance near 1, and above 0, so that elements which don't matter still get fair
 * codes. Returns what is not 0 where it is negative or not finite. */
WICK_ROUTINE lanes read_importance(lanes *importance, int count) {
    lanes low, high;
    const lanes poison = find_ends(importance, count, &low, &high);
    const lanes per_unit = lanes_splat(1) / unit_near(high);
    FOR_ELEMENTS(i, count)
        importance[i] = lanes_mad(importance[i], per_unit, lanes_splat(0x1p-26f));
    return poison + lanes_min(low, lanes_splat(0));
}

WICK_ROUTINE void find_mean(const search *s, group *g) {
    const int length = s->format->group;
    lanes sum = lanes_splat(0), total = s->has_importance ? sum : lanes_splat((float)length);
    for (const lanes *x = g->x, *w = g->importance; x < g->x + length; x += 4, w += 4) {
        if (s->has_importance) {
            total = total + ((w[0] + w[1]) + (w[2] + w[3]));
            sum = sum + (lanes_mad(w[0], x[0], w[1] * x[1]) + lanes_mad(w[2], x[2], w[3] * x[3]));
        } else {
            sum = sum + ((x[0] + x[1]) + (x[2] + x[3]));
        }
    }
    g->total = total;
    g->mean = sum / total;
}

/* 1 where a coefficient is more than the block can hold, and 0 elsewhere. */
WICK_INLINE lanes exceeds(const wick_coefficient *form, const block *b, lanes x) {
    return lanes_if_less(lanes_splat(form->most),
                         lanes_abs(x) * lanes_splat(1 / fabsf(widest_in(&form->factors))) * b->unit,
                         lanes_splat(1), lanes_splat(0));
}

/* Levels such as -128 to 127 lose next to nothing without the odd one. The widest element then has
 * the level that other encoders give it, so their blocks are found again even through bf16. */
WICK_INLINE bool is_nearly_symmetric(const encoding *format) {
    return has_many_levels(format) && !format->bias.kind &&
           format->levels.lowest + format->levels.highest == -1;
}

/* Returns what is not 0 where even a group's plain fit cannot be stored. */
WICK_ROUTINE lanes fit_groups(const search *s, block *b) {
    const encoding *format = s->format;
    lanes overflows = lanes_splat(0);
    for (int i = 0; i < b->count; i++) {
        lanes other = lanes_splat(0);
        fit plain = cover(s, &b->groups[i], &other);
        overflows = overflows + exceeds(&format->scale, b, plain.scale);
        if (format->bias.kind) {
            overflows = overflows + exceeds(&format->bias, b, plain.bias);
            find_mean(s, &b->groups[i]);
        }
        if (s->is_plain && is_nearly_symmetric(format))
            plain.scale = other;
        b->fits[i] = fit_group(s, &b->groups[i], plain, other);
    }
    return overflows;
}

WICK_INLINE float count_levels(const encoding *format) {
    return format->table_size ? (float)format->table_size
                              : format->levels.highest - format->levels.lowest + 1;
}

/* How many fits to start from. Evenly spaced levels under a float of their own gain little from a
 * second, unless some elements matter more; and under a coarse one, or as mere signs, nothing. */
WICK_ROUTINE int count_tries(const encoding *format, bool has_importance) {
    const bool is_rounded = has_factors(&format->scale);
    const bool are_signs = format->table_size == 2 && format->table[0] == -format->table[1];
    if ((is_coarse(&format->scale) && !is_rounded) || (are_signs && !format->bias.kind))
        return 1;
    if (has_float_levels(format))
        return 1 << format->float_levels.mantissa_bits;
    if (!has_importance && !is_rounded && !format->table_size && !has_zeros(format) &&
        count_levels(format) > 3)
        return 1;
    if (has_many_levels(format))
        return 3;
    return has_importance ? 18 : format->bias.kind ? 10 : 6;
}

/* Two levels miss so much that to keep the size would add a quarter to the error, so no share
 * counts as usual there. */
WICK_INLINE float share_missed(const encoding *format) {
    const float count = count_levels(format);
    if (has_float_levels(format))
        return 0.01f;
    return count > 4 ? 16 / (count * count) : count > 2 ? 1.2f / count : 0;
}

WICK_ROUTINE void begin_search(const wick_encode_batch *batch, search *s) {
    const encoding *format = s->format = batch->encoding;
    const float count = count_levels(format);
    s->lowest = lanes_splat(format->levels.lowest);
    s->highest = lanes_splat(format->levels.highest);
    make_steps(format, format->table, s->steps);
    s->gap = least_gap(format);
    s->most_missed = share_missed(format);
    s->has_importance = batch->has_importance;
    s->is_special = has_zeros(format) || has_float_levels(format);
    s->tries = count_tries(format, batch->has_importance);
    s->is_plain = s->tries == 1 && !is_coarse(&format->scale) && count > 2;
    /* Clipping more than a level or two pays only if the element clipped matters little, or if
     * there are so few levels that most elements would be 0. */
    const float clipped = batch->has_importance && !format->bias.kind ? 2.5f : 1.4f;
    s->stretch = count > 3 ? 2 * clipped / (count > 8 ? count : 8) : 2.5f;
    s->shrink = count > 32 ? 6.4f / count : 0.2f;
}

/* Writes the fields of a section, which starts at group `first`. */
WICK_INLINE void put_section(const search *s, const block *b, const choice *c, reals picking,
                             int first, lanes *fields) {
    const encoding *format = s->format;
    lanes *scale = fields + format->block + WICK_SCALE_FIELDS + first;
    lanes *bias = fields + format->block + WICK_BIAS_FIELDS + first;
    lanes *zeros = bias + WICK_FACTOR_FIELDS;
    for (int i = 0; i < b->count; i++)
        zeros[i] = put_codes(s, &b->groups[i], picking.scale * c->scale.factors[i],
                             picking.bias * c->bias.factors[i]);
    put_coefficient(&format->scale, &c->scale, b->count, b->unit, scale);
    if (format->bias.kind)
        put_coefficient(&format->bias, &c->bias, b->count, b->unit, bias);
    if (format->sum_count)
        put_sums(format, c->scale.real * b->unit, fields);
}

/* Encodes the section that starts at element `start`. */
WICK_ROUTINE wick_encode_fault encode_section(const search *s, const wick_encode_batch *batch,
                                              int start, int *lane) {
    const encoding *format = s->format;
    block b;
    choice best;
    if ((*lane = first_lane(read_block(batch, start, &b))) >= 0)
        return WICK_NOT_FINITE;
    lanes *importance = (lanes *)batch->importance + start;
    if (s->has_importance &&
        (*lane = first_lane(read_importance(importance, format->section))) >= 0)
        return WICK_BAD_IMPORTANCE;
    lanes overflows = fit_groups(s, &b);
    const lanes hope = has_float_levels(format) ? lanes_splat(0) : screen_block(s, &b);
    choose_coefficients(s, &b, &best);

    /* These pick the levels, since rounding anew after the last fit would shrink the elements
     * again. */
    reals picking = {best.scale.real, best.bias.real};
    if (!s->is_plain && !is_coarse(&format->scale))
        refit_reals(s, &b, NO_SHRINKAGE, NEAREST, &best);
    if (WICK_RARELY(lanes_any(hope)))
        overflows = overflows * (lanes_splat(1) - prefer_grids(s, &b, hope, &best, &picking));
    if ((*lane = first_lane(overflows)) >= 0)
        return WICK_OVERFLOWS;
    put_section(s, &b, &best, picking, start / format->group, (lanes *)batch->fields);
    return WICK_ENCODED;
}

WICK_ROUTINE wick_encode_fault wick_encode(const wick_encode_batch *batch, int *lane) {
    const encoding *format = batch->encoding;
    search s;
    begin_search(batch, &s);
    wick_encode_fault first = WICK_ENCODED;
    for (int start = 0; start < format->block; start += format->section) {
        int faulty;
        const wick_encode_fault fault = encode_section(&s, batch, start, &faulty);
        if (fault && (!first || faulty < *lane))
            first = fault, *lane = faulty;
    }
    if (first)
        return first;
    if (format->digit_bytes)
        join_digits(format, (lanes *)batch->fields);
    write_blocks(format, (lanes *)batch->fields, (words *)batch->words);
    return WICK_ENCODED;
}
