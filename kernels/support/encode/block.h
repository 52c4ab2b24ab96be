/* The encoder of every format. It takes one block in each lane, and so reads like scalar code.
 * skeletons/encode.lua defines `lanes`, `words` and their operations for the target. */
#include "encode/store.h"

typedef struct block {
    int count; /* of groups */
    group groups[WICK_MAX_GROUPS];
    fit fits[WICK_MAX_GROUPS];
    lanes unit, per_unit; /* a power of two near the largest element, so that no square overflows */
} block;

typedef struct choice {
    coefficient scale, bias;
    lanes error;
} choice;

/* The first lane in which x is not 0, or -1. */
static int first_lane(lanes x) {
    float values[sizeof x / sizeof(float)];
    memcpy(values, &x, sizeof x);
    if (!lanes_any(x))
        return -1;
    int lane = 0;
    while (values[lane] == 0)
        lane++;
    return lane;
}

/* Finds the least and the greatest, and returns NaN where one is not finite, and 0 elsewhere. */
WICK_INLINE lanes find_ends(const lanes *x, int count, lanes *low, lanes *high) {
    const lanes zero = lanes_splat(0);
    lanes least = x[0], most = x[0], poison = zero;
    for (int i = 0; i < count; i += 2) {
        least = lanes_min(least, lanes_min(x[i], x[i + 1]));
        most = lanes_max(most, lanes_max(x[i], x[i + 1]));
        poison = poison + lanes_mad(x[i], zero, x[i + 1] * zero);
    }
    *low = least;
    *high = most;
    return poison;
}

WICK_INLINE lanes unit_near(lanes x) {
    return keep_bits(clamp(x, lanes_splat(0x1p-126f), lanes_splat(0x1p126f)), 0, 0x7f800000);
}

/* Splits a block into groups, in its own unit. Returns what is not 0 where it is not finite. */
static lanes read_block(const wick_encode_batch *batch, block *b) {
    const int length = batch->encoding->group;
    lanes poison = lanes_splat(0), largest = poison;
    b->count = batch->encoding->block / length;
    for (int i = 0; i < b->count; i++) {
        group *g = &b->groups[i];
        g->x = (lanes *)batch->fields + i * length;
        g->importance = (const lanes *)batch->importance + i * length;
        poison = poison + find_ends(g->x, length, &g->low, &g->high);
        largest = lanes_max(largest, lanes_max(g->high, -g->low));
    }
    b->unit = unit_near(largest);
    const lanes per_unit = b->per_unit = lanes_splat(1) / b->unit;
    for (group *g = b->groups; g < b->groups + b->count; g++) {
        g->low = g->low * per_unit;
        g->high = g->high * per_unit;
        for (lanes *x = g->x, *end = x + length; x < end; x++)
            *x = *x * per_unit;
    }
    return poison;
}

/* Brings the importance near 1, and above 0, so that elements which don't matter still get fair
 * codes. Returns what is not 0 where it is negative or not finite. */
static lanes read_importance(lanes *importance, int count) {
    lanes low, high;
    const lanes poison = find_ends(importance, count, &low, &high);
    const lanes per_unit = lanes_splat(1) / unit_near(high);
    for (int i = 0; i < count; i++)
        importance[i] = lanes_mad(importance[i], per_unit, lanes_splat(0x1p-26f));
    return poison + lanes_min(low, lanes_splat(0));
}

static void find_mean(group *g, int length) {
    lanes total = lanes_splat(0), sum = total;
    for (int i = 0; i < length; i++) {
        total = total + g->importance[i];
        sum = lanes_mad(g->importance[i], g->x[i], sum);
    }
    g->total = total;
    g->mean = sum / total;
}

/* 1 where a coefficient is more than the block can hold, and 0 elsewhere. */
WICK_INLINE lanes exceeds(const wick_coefficient *form, const block *b, lanes x) {
    return lanes_if_less(lanes_splat(form->most),
                         lanes_abs(x) * lanes_splat(1 / fabsf(widest_factor(form))) * b->unit,
                         lanes_splat(1), lanes_splat(0));
}

/* Returns what is not 0 where even a group's plain fit cannot be stored. */
static lanes fit_groups(const search *s, block *b) {
    const encoding *format = s->format;
    lanes overflows = lanes_splat(0);
    for (int i = 0; i < b->count; i++) {
        lanes other = lanes_splat(0);
        const fit plain = cover(s, &b->groups[i], &other);
        overflows = overflows + exceeds(&format->scale, b, plain.scale);
        if (format->bias.kind) {
            overflows = overflows + exceeds(&format->bias, b, plain.bias);
            find_mean(&b->groups[i], format->group);
        }
        b->fits[i] = fit_group(s, &b->groups[i], plain, other);
    }
    return overflows;
}

/* The real that gives the widest factor to the greatest of the groups' scales or biases. */
static lanes widest_real(const wick_coefficient *form, const block *b, bool of_bias) {
    lanes widest = lanes_splat(0);
    for (int i = 0; i < b->count; i++) {
        const lanes x = of_bias ? b->fits[i].bias : b->fits[i].scale;
        widest = lanes_if_less(lanes_abs(widest), lanes_abs(x), x, widest);
    }
    return widest * lanes_splat(1 / widest_factor(form));
}

WICK_INLINE bool has_factors(const wick_coefficient *form) {
    return form->factors.lowest < form->factors.highest;
}

/* The nearest factor to x / real + side / 2. */
WICK_INLINE lanes factor_beside(const wick_coefficient *form, lanes x, lanes per_real, int side) {
    return nearest_integer(lanes_mad(x, per_real, lanes_splat(0.5f * (float)side)), lanes_splat(1),
                           lanes_splat(form->factors.lowest), lanes_splat(form->factors.highest));
}

/* Given the reals, tries the factors on either side of each group's fit. */
static void choose_factors(const search *s, const block *b, choice *c) {
    const encoding *format = s->format;
    const lanes per_scale = ratio(lanes_splat(1), c->scale.real);
    const lanes per_bias = ratio(lanes_splat(1), c->bias.real);
    const int scale_side = has_factors(&format->scale), bias_side = has_factors(&format->bias);
    c->error = lanes_splat(0);
    for (int i = 0; i < b->count; i++) {
        const group *g = &b->groups[i];
        const fit *ideal = &b->fits[i];
        /* A change of scale is offset by the bias, so that the mean keeps its level. */
        const lanes level =
            format->bias.kind ? ratio(g->mean + ideal->bias, ideal->scale) : c->error;
        fit best = {ideal->scale, ideal->bias, lanes_splat(INFINITY)};
        for (int j = -scale_side; j <= scale_side; j += 2) {
            fit tried;
            tried.scale = factor_beside(&format->scale, ideal->scale, per_scale, j);
            const lanes scale = tried.scale * c->scale.real;
            const lanes bias = lanes_mad(scale - ideal->scale, level, ideal->bias);
            for (int k = -bias_side; k <= bias_side; k += 2) {
                tried.bias = factor_beside(&format->bias, bias, per_bias, k);
                tried.error = measure(s, g, scale, tried.bias * c->bias.real).ee;
                best = fit_if_less(tried.error, best.error, tried, best);
            }
        }
        c->scale.factors[i] = best.scale;
        c->bias.factors[i] = best.bias;
        c->error = c->error + best.error;
    }
}

static void keep_better(const block *b, const choice *tried, choice *best) {
    const lanes error = tried->error, least = best->error;
    best->scale.real = lanes_if_less(error, least, tried->scale.real, best->scale.real);
    best->bias.real = lanes_if_less(error, least, tried->bias.real, best->bias.real);
    for (int i = 0; i < b->count; i++) {
        lanes *scale = &best->scale.factors[i], *bias = &best->bias.factors[i];
        *scale = lanes_if_less(error, least, tried->scale.factors[i], *scale);
        *bias = lanes_if_less(error, least, tried->bias.factors[i], *bias);
    }
    best->error = lanes_min(error, least);
}

WICK_INLINE lanes storable(const wick_coefficient *form, const block *b, lanes real) {
    return form->kind ? round_real(form, real * b->unit) * b->per_unit : lanes_splat(0);
}

static void choose_coefficients(const search *s, const block *b, choice *best) {
    const encoding *format = s->format;
    const lanes scale = widest_real(&format->scale, b, false);
    best->scale.real = storable(&format->scale, b, scale);
    best->bias.real = storable(&format->bias, b, widest_real(&format->bias, b, true));
    const bool is_power = format->scale.kind == WICK_REAL_POWER;
    if (!is_power && !has_factors(&format->scale) && !has_factors(&format->bias)) {
        for (int i = 0; i < b->count; i++) {
            best->scale.factors[i] = lanes_splat(format->scale.factors.lowest);
            best->bias.factors[i] = lanes_splat(format->bias.factors.lowest);
        }
        return;
    }
    choose_factors(s, b, best);
    if (is_power) {
        choice lower;
        lower.scale.real = storable(&format->scale, b, scale * lanes_splat(0.5f));
        lower.bias.real = best->bias.real;
        choose_factors(s, b, &lower);
        keep_better(b, &lower, best);
    }
}

/* How many fits to start from. Evenly spaced levels under a float of their own gain little from a
 * second, unless some elements matter more; and under a power of two, nothing. */
static int count_tries(const encoding *format, bool has_importance) {
    const bool is_rounded = has_factors(&format->scale);
    if (format->scale.kind == WICK_REAL_POWER && !is_rounded)
        return 1;
    if (!has_importance && !is_rounded && !format->table_size)
        return 1;
    if (!format->table_size && format->levels.highest - format->levels.lowest > 64)
        return 3;
    return (has_importance ? 14 : 6) + (format->bias.kind ? 4 : 0);
}

static void begin_search(const wick_encode_batch *batch, search *s) {
    const encoding *format = s->format = batch->encoding;
    const wick_integer_range *levels = &format->levels;
    const float count =
        format->table_size ? (float)format->table_size : levels->highest - levels->lowest + 1;
    s->lowest = lanes_splat(levels->lowest);
    s->highest = lanes_splat(levels->highest);
    make_steps(format, format->table, s->steps);
    s->tries = count_tries(format, batch->has_importance);
    /* Clipping more than a level or two never pays. */
    s->stretch = count > 8 ? 2.8f / count : 0.35f;
    s->shrink = count > 32 ? 6.4f / count : 0.2f;
}

static wick_encode_fault wick_encode(const wick_encode_batch *batch, int *lane) {
    const encoding *format = batch->encoding;
    search s;
    block b;
    choice best;
    begin_search(batch, &s);
    if ((*lane = first_lane(read_block(batch, &b))) >= 0)
        return WICK_NOT_FINITE;
    if (batch->has_importance &&
        (*lane = first_lane(read_importance(batch->importance, format->block))) >= 0)
        return WICK_BAD_IMPORTANCE;
    if ((*lane = first_lane(fit_groups(&s, &b))) >= 0)
        return WICK_OVERFLOWS;
    choose_coefficients(&s, &b, &best);

    for (int i = 0; i < b.count; i++)
        put_codes(&s, &b.groups[i], best.scale.real * best.scale.factors[i],
                  best.bias.real * best.bias.factors[i]);
    lanes *rest = (lanes *)batch->fields + format->block;
    put_coefficient(&format->scale, &best.scale, b.count, b.unit, rest);
    put_coefficient(&format->bias, &best.bias, b.count, b.unit, rest + WICK_COEFFICIENT_FIELDS);
    write_blocks(format, batch->fields, batch->words);
    return WICK_ENCODED;
}
