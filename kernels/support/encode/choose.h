/* Choosing a block's reals, and each group's factors, given the groups' ideal fits. */
#include "encode/store.h"

typedef struct block {
    int count; /* of groups */
    group groups[WICK_MAX_BLOCK_GROUPS];
    fit fits[WICK_MAX_BLOCK_GROUPS];
    lanes unit, per_unit; /* a power of two near the largest element, so that no square overflows */
} block;

typedef struct choice {
    coefficient scale, bias;
    lanes error;
} choice;

/* The real that gives the widest factor to the greatest of the groups' scales or biases. */
WICK_ROUTINE lanes widest_real(const wick_coefficient *form, const block *b, bool of_bias) {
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
WICK_ROUTINE void choose_factors(const search *s, const block *b, choice *c) {
    const encoding *format = s->format;
    const lanes per_scale = ratio(lanes_splat(1), c->scale.real);
    const lanes per_bias = ratio(lanes_splat(1), c->bias.real);
    const int scale_side = has_factors(&format->scale), bias_side = has_factors(&format->bias);
    c->error = lanes_splat(0);
    for (int i = 0; i < b->count; i++) {
        const group *g = &b->groups[i];
        const fit *ideal = &b->fits[i];
        /* A change of scale is offset by the bias, so that the mean keeps its level. */
        const lanes level = ratio(g->mean + ideal->bias, ideal->scale);
        fit best = {lanes_splat(1), lanes_splat(1), lanes_splat(INFINITY)}; /* of factors */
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

WICK_ROUTINE void keep_better(const block *b, const choice *tried, choice *best) {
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

/* The reals that best suit a choice's factors and the levels that they give, by least squares. An
 * element that matters far more than the rest can be met closely only in this way. */
WICK_ROUTINE void refit_reals(const search *s, const block *b, const choice *c, choice *next) {
    const encoding *format = s->format;
    lanes ss = lanes_splat(0), sb = ss, bb = ss, es = ss, eb = ss;
    for (int i = 0; i < b->count; i++) {
        const group *g = &b->groups[i];
        const lanes f = c->scale.factors[i], h = c->bias.factors[i];
        const moments m = measure(s, g, f * c->scale.real, h * c->bias.real);
        const lanes levels = m.q + m.pivot * g->total;
        ss = ss + f * f * (m.qq + m.pivot * (m.q + levels));
        es = es + f * (m.eq + m.pivot * m.e);
        sb = sb - f * h * levels;
        bb = bb + h * h * g->total;
        eb = eb - h * m.e;
    }
    /* Damped, since one such element leaves the two reals undetermined. */
    const lanes share = ratio(sb, bb * lanes_splat(1 + 0x1p-10f));
    const lanes more = ratio(es - share * eb, ss - share * sb);
    next->scale.real = storable(&format->scale, b, c->scale.real + more);
    const lanes left = eb - sb * (next->scale.real - c->scale.real);
    next->bias.real = storable(&format->bias, b, c->bias.real + ratio(left, bb));
}

/* Starts from a multiple of the reals that give the widest factors. */
WICK_ROUTINE void begin_choice(const encoding *format, const block *b, float multiple, choice *c) {
    const lanes scale = widest_real(&format->scale, b, false) * lanes_splat(multiple);
    const lanes bias =
        widest_real(&format->bias, b, true) * lanes_splat(multiple > 1 ? multiple : 1);
    c->scale.real = storable(&format->scale, b, scale);
    c->bias.real = storable(&format->bias, b, bias);
}

WICK_ROUTINE void try_choice(const search *s, const block *b, float multiple, choice *c) {
    begin_choice(s->format, b, multiple, c);
    choose_factors(s, b, c);
    if (!s->has_importance || s->format->scale.kind == WICK_REAL_POWER)
        return;
    choice refitted;
    refit_reals(s, b, c, &refitted);
    choose_factors(s, b, &refitted);
    keep_better(b, &refitted, c);
}

WICK_ROUTINE void choose_coefficients(const search *s, const block *b, choice *best) {
    const encoding *format = s->format;
    const bool is_power = format->scale.kind == WICK_REAL_POWER;
    if (!is_power && !has_factors(&format->scale) && !has_factors(&format->bias)) {
        begin_choice(format, b, 1, best);
        for (int i = 0; i < b->count; i++) {
            best->scale.factors[i] = lanes_splat(format->scale.factors.lowest);
            best->bias.factors[i] = lanes_splat(format->bias.factors.lowest);
        }
        return;
    }
    try_choice(s, b, 1, best);
    /* The power below may be better; and with importance, other reals may meet what matters most
     * by luck, which two sets of factors leave more room for. */
    const int others = is_power ? 1 : s->has_importance && format->bias.kind ? 3 : 0;
    for (int k = 1; k <= others; k++) {
        choice other;
        try_choice(s, b, is_power ? 0.5f : 1 + 0.023f * (float)k, &other);
        keep_better(b, &other, best);
    }
}
