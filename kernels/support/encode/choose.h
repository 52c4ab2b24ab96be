/* Choosing a block's reals, and each group's factors, given the groups' ideal fits. */
#include "encode/store.h"

/* The groups that share reals. It is a whole block, unless each group has its own. */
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
    return widest * lanes_splat(1 / widest_in(&form->factors));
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

/* Takes `tried` where its error is under `least`. */
WICK_ROUTINE void take_if_under(const block *b, const choice *tried, lanes least, choice *best) {
    const lanes error = tried->error;
    best->scale.real = lanes_if_less(error, least, tried->scale.real, best->scale.real);
    best->bias.real = lanes_if_less(error, least, tried->bias.real, best->bias.real);
    for (int i = 0; i < b->count; i++) {
        lanes *scale = &best->scale.factors[i], *bias = &best->bias.factors[i];
        *scale = lanes_if_less(error, least, tried->scale.factors[i], *scale);
        *bias = lanes_if_less(error, least, tried->bias.factors[i], *bias);
    }
    best->error = lanes_if_less(error, least, error, best->error);
}

WICK_INLINE void keep_better(const block *b, const choice *tried, choice *best) {
    take_if_under(b, tried, best->error, best);
}

WICK_INLINE lanes storable(const wick_coefficient *form, const block *b, lanes real, rounding way) {
    return form->kind ? round_real(form, real * b->unit, way) * b->per_unit : lanes_splat(0);
}

/* An element is fitted by s times the scale's real and b times the bias's, where s is its level
 * times a factor, and b is minus a factor. Its error is e. These are sums by importance of those
 * three, each times one thing. */
typedef struct terms {
    lanes s, b, e;
} terms;

typedef struct block_moments {
    terms times_s, times_b, times_one, times_x; /* x counts from its mean if there is a bias */
    lanes ee, total, xx;
} block_moments;

WICK_INLINE void add_terms(terms *sums, lanes multiple, lanes s, lanes b, lanes e) {
    sums->s = lanes_mad(multiple, s, sums->s);
    sums->b = lanes_mad(multiple, b, sums->b);
    sums->e = lanes_mad(multiple, e, sums->e);
}

WICK_INLINE void measure_block(const search *s, const block *b, const choice *c,
                               block_moments *sums) {
    const lanes zero = lanes_splat(0);
    lanes total = zero, sum = zero;
    for (const group *g = b->groups; g < b->groups + b->count; g++) {
        total = total + g->total;
        sum = lanes_mad(g->total, g->mean, sum);
    }
    const lanes mean = s->format->bias.kind ? sum / total : zero;
    const terms none = {zero, zero, zero};
    sums->times_s = sums->times_b = sums->times_one = sums->times_x = none;
    sums->ee = sums->xx = zero;
    sums->total = total;
    for (int i = 0; i < b->count; i++) {
        const group *g = &b->groups[i];
        const lanes f = c->scale.factors[i], h = c->bias.factors[i];
        const lanes scale = f * c->scale.real, bias = h * c->bias.real;
        const moments m = measure(s, g, scale, bias);
        const lanes levels = m.q + m.pivot * g->total, origin = scale * m.pivot - bias - mean;
        const lanes x = origin * g->total + scale * m.q + m.e;
        const lanes xq = origin * m.q + scale * m.qq + m.eq;
        const lanes xe = origin * m.e + scale * m.eq + m.ee;
        add_terms(&sums->times_s, f, f * (m.qq + m.pivot * (m.q + levels)), -h * levels,
                  m.eq + m.pivot * m.e);
        add_terms(&sums->times_b, -h, f * levels, -h * g->total, m.e);
        add_terms(&sums->times_one, lanes_splat(1), f * levels, -h * g->total, m.e);
        add_terms(&sums->times_x, lanes_splat(1), f * (xq + m.pivot * x), -h * x, xe);
        sums->ee = sums->ee + m.ee;
        sums->xx = sums->xx + origin * x + scale * xq + xe;
    }
}

/* Moves the reals to where the least squares are. It is damped, since an element that matters far
 * more than the rest leaves the two undetermined. */
WICK_INLINE void solve_reals(const encoding *format, const block *b, const block_moments *m,
                             rounding way, choice *c) {
    const terms *by_s = &m->times_s, *by_b = &m->times_b;
    if (!format->bias.kind) {
        c->scale.real = storable(&format->scale, b, c->scale.real + ratio(by_s->e, by_s->s), way);
        return;
    }
    const lanes share = is_coarse(&format->bias) /* and so unlikely to move */
                            ? lanes_splat(0)
                            : ratio(by_s->b, by_b->b * lanes_splat(1 + 0x1p-10f));
    const lanes more = ratio(by_s->e - share * by_b->e, by_s->s - share * by_b->s);
    const lanes scale = storable(&format->scale, b, c->scale.real + more, way);
    const lanes left = by_b->e - by_b->s * (scale - c->scale.real);
    c->scale.real = scale;
    c->bias.real = storable(&format->bias, b, c->bias.real + ratio(left, by_b->b), way);
}

/* Makes the part of the error that lies along one direction count more times over. `square` is that
 * of the direction's length. */
WICK_INLINE void penalize(block_moments *m, const terms *along, lanes square, lanes times) {
    const lanes weight = ratio(times, square);
    add_terms(&m->times_s, weight * along->s, along->s, along->b, along->e);
    add_terms(&m->times_b, weight * along->b, along->s, along->b, along->e);
}

/* Heavier ones cost much error where a block's factors leave little freedom. */
enum {
    GAIN_PENALTY = 15,
    MEAN_PENALTY = 7
};

typedef enum aim {
    LEAST_SQUARES, /* which alone can meet closely an element that matters far more than the rest */
    NO_SHRINKAGE
} aim;

/* Finds the reals that best suit a choice's factors and the levels that they give.
 *
 * Least squares shrinks the elements by the share of them that it misses. A dot product adds that
 * up, as it does an error in their mean, where it averages out the rest. So NO_SHRINKAGE puts a
 * penalty on both. */
WICK_ROUTINE void refit_reals(const search *s, const block *b, aim goal, rounding way, choice *c) {
    block_moments m;
    measure_block(s, b, c, &m);
    if (goal == NO_SHRINKAGE) {
        /* If an important element is out of reach, stretching the rest would only do harm. */
        const lanes is_usual =
            lanes_if_less(m.ee, m.xx * lanes_splat(s->most_missed), lanes_splat(1), lanes_splat(0));
        penalize(&m, &m.times_x, m.xx, is_usual * lanes_splat(GAIN_PENALTY));
        if (s->format->bias.kind)
            penalize(&m, &m.times_one, m.total, is_usual * lanes_splat(MEAN_PENALTY));
    }
    solve_reals(s->format, b, &m, way, c);
}

/* Starts from a multiple of the reals that give the widest factors. */
WICK_ROUTINE void begin_choice(const encoding *format, const block *b, float multiple, choice *c) {
    const lanes scale = widest_real(&format->scale, b, false) * lanes_splat(multiple);
    const lanes bias = widest_real(&format->bias, b, true) * lanes_splat(multiple);
    c->scale.real = storable(&format->scale, b, scale, OUTWARD);
    c->bias.real = storable(&format->bias, b, bias, OUTWARD);
}

WICK_ROUTINE void try_choice(const search *s, const block *b, float multiple, choice *c) {
    begin_choice(s->format, b, multiple, c);
    choose_factors(s, b, c);
    if (!s->has_importance && !is_coarse(&s->format->bias))
        return;
    choice refitted = *c;
    refit_reals(s, b, LEAST_SQUARES, OUTWARD, &refitted);
    choose_factors(s, b, &refitted);
    keep_better(b, &refitted, c);
}

/* Tries the scale's reals over a binade, from the greatest. A small float may do better well above
 * the fit, where other levels take the widest elements. */
WICK_ROUTINE void try_coarse_reals(const search *s, const block *b, choice *best) {
    const wick_coefficient *form = &s->format->scale;
    const int bits = form->small.mantissa_bits, count = bits > 1 ? 1 << bits : 2;
    begin_choice(s->format, b, 1, best);
    if (count > 2)
        best->scale.real =
            storable(form, b, widest_real(form, b, false) * lanes_splat(1.5f), OUTWARD);
    choose_factors(s, b, best);
    choice other = *best;
    for (int k = 1; k < count; k++) {
        other.scale.real = storable(form, b, other.scale.real * lanes_splat(0.98f), INWARD);
        choose_factors(s, b, &other);
        keep_better(b, &other, best);
    }
}

WICK_ROUTINE void choose_coefficients(const search *s, const block *b, choice *best) {
    const encoding *format = s->format;
    if (is_coarse(&format->scale)) {
        try_coarse_reals(s, b, best);
        return;
    }
    if (!is_coarse(&format->bias) && !has_factors(&format->scale) && !has_factors(&format->bias)) {
        begin_choice(format, b, 1, best);
        for (int i = 0; i < b->count; i++) {
            best->scale.factors[i] = lanes_splat(format->scale.factors.lowest);
            best->bias.factors[i] = lanes_splat(format->bias.factors.lowest);
        }
        return;
    }
    try_choice(s, b, 1, best);
    /* With importance, other reals may meet what matters most by luck, which two sets of factors
     * leave more room for. A coarse bias lies beyond its fit, and so may need a greater scale. */
    const int others = (s->has_importance && format->bias.kind) || is_coarse(&format->bias) ? 3 : 0;
    for (int k = 1; k <= others; k++) {
        choice other;
        try_choice(s, b, 1 + 0.023f * (float)k, &other);
        keep_better(b, &other, best);
    }
}
