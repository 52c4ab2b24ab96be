/* Searching for the reals that hold the grids of all a block's groups: first the scale's, by their
 * spans, and then the bias's. `hope` is 1 in the lanes that take part, and 0 in the rest. */
#include "encode/place.h"

enum {
    MOST_SCALES = 6, /* exact ones, for which a bias is sought */
    BIAS_SOURCES = 3 /* groups whose biases are tried */
};

/* The search for one real, which must be some group's coefficient over its factor. */
typedef struct trial {
    choice tried, best;
    lanes tries;  /* that are left */
    lanes passed; /* the number of the last real that was tried, so that it can go on from there */
} trial;

WICK_INLINE void begin_trial(const matcher *m, const choice *from, trial *t) {
    t->tried = t->best = *from;
    t->tries = lanes_splat((float)m->tries);
    t->passed = lanes_splat(-1);
}

/* Forgets the best so far. Only lanes with hope look for another. */
WICK_INLINE void renew_trial(const matcher *m, lanes hope, trial *t) {
    t->tries = t->tries * hope;
    t->best.error = lanes_splat(m->tolerance);
}

/* The first exact scale ends a turn, so that the next is not passed over. A bias may be so small
 * that a wrong one is exact too. */
WICK_INLINE lanes limit_of(const matcher *m, const trial *t) {
    const float enough = m->of_bias ? PERFECT : EXACT * (float)m->b->count;
    const lanes limit = to_beat(t->best.error, enough) * lanes_splat(0.9f);
    return lanes_if_less(lanes_splat(0), t->tries, limit, lanes_splat(0));
}

/* Tries a real that misses by at least `miss`, and its opposite if factors have both signs, as
 * their range is not symmetric. */
WICK_ROUTINE void try_real(const matcher *m, trial *t, lanes real, lanes miss, int number) {
    const wick_coefficient *form = m->of_bias ? &m->s->format->bias : &m->s->format->scale;
    const lanes zero = lanes_splat(0), own = lanes_splat((float)number);
    miss = lanes_if_less(t->passed, own, miss, lanes_splat(INFINITY));
    for (int turn = 0; turn <= (form->factors.lowest < 0); turn++) {
        lanes limit = lanes_if_less(miss, limit_of(m, t), limit_of(m, t), zero);
        limit = lanes_if_less(least_miss(m, real, limit), limit, limit, zero);
        if (lanes_any(limit)) {
            *(m->of_bias ? &t->tried.bias.real : &t->tried.scale.real) = real;
            try_reals(m, &t->tried, limit, &t->best);
            t->tries = lanes_if_less(zero, limit, t->tries - lanes_splat(1), t->tries);
            t->passed = lanes_if_less(zero, limit, own, t->passed);
        } else if (!m->of_bias) {
            return; /* that bound is the same for the opposite */
        }
        real = storable(form, m->b, -real, NEAREST);
    }
}

/* Tries coefficient n over each factor: 1, and then from the widest down. An error in it, times
 * `weight`, moves its grid's end. Lanes with no weight have no such coefficient. */
WICK_ROUTINE void try_factors(const matcher *m, trial *t, int n, lanes ideal, lanes weight) {
    const wick_coefficient *form = m->of_bias ? &m->s->format->bias : &m->s->format->scale;
    const lanes zero = lanes_splat(0), square = weight * weight;
    const int widest = (int)widest_in(&form->factors), sign = widest < 0 ? -1 : 1;
    for (int k = 0; k < widest * sign && k < m->factors; k++) {
        const lanes limit = lanes_if_less(zero, square, limit_of(m, t), zero);
        if (!lanes_any_less(zero, limit))
            return;
        const float factor = (float)(k ? widest - sign * (k - 1) : sign);
        const lanes real = storable(form, m->b, ideal * lanes_splat(1 / factor), NEAREST);
        /* By size alone, as a power has its own sign and then the factor takes the other. */
        const lanes off = lanes_abs(real * lanes_splat(factor)) - lanes_abs(ideal);
        const lanes miss = off * off * square;
        if (lanes_any_less(miss, limit))
            try_real(m, t, real, lanes_if_less(miss, limit, miss, lanes_splat(INFINITY)),
                     n * widest * sign + k);
    }
}

/* Where a is less than b, copies a struct that holds only lanes. */
WICK_INLINE void copy_if_less(lanes a, lanes b, const void *from, void *to, size_t size) {
    for (size_t i = 0; i < size / sizeof a; i++)
        ((lanes *)to)[i] = lanes_if_less(a, b, ((const lanes *)from)[i], ((lanes *)to)[i]);
}

/* Tries the scales of each placement of the widest grid. If even that is flat, the scale is 0. */
WICK_ROUTINE void seek_scale(matcher *m, trial *t) {
    const lanes zero = lanes_splat(0), one = lanes_splat(1);
    m->of_bias = false;
    grid widest = m->grids[0];
    for (const grid *g = m->grids + 1; g < m->grids + m->b->count; g++)
        copy_if_less(lanes_abs(widest.span), lanes_abs(g->span), g, &widest, sizeof widest);
    try_factors(m, t, 0, zero, lanes_if_less(zero, widest.count, zero, one));
    for (int n = 0; n < m->breadth; n++) {
        if (!lanes_any_less(lanes_splat((float)n),
                            lanes_if_less(zero, limit_of(m, t), widest.count, zero)))
            break;
        const lanes extent = find_placement(m->s, &widest, n).extent;
        try_factors(m, t, n, ratio(widest.span, extent), extent);
    }
}

/* The slide of the placement that suits a scale best. */
WICK_ROUTINE slide find_slide(const matcher *m, const grid *g, lanes scale) {
    placement best = find_placement(m->s, g, 0);
    for (int n = 1; n < m->breadth && lanes_any_less(lanes_splat((float)n), g->count); n++) {
        const placement p = find_placement(m->s, g, n);
        copy_if_less(lanes_abs(lanes_mad(scale, p.extent, -g->span)),
                     lanes_abs(lanes_mad(scale, best.extent, -g->span)), &p, &best, sizeof p);
    }
    return begin_slide(m, g, best, scale);
}

/* Tries each move of the few grids whose likeliest biases are widest. One is not always enough, as
 * it may have had another scale. */
WICK_ROUTINE void seek_bias(matcher *m, trial *t) {
    const lanes zero = lanes_splat(0);
    const coefficient *scale = &t->best.scale;
    slide *slides = m->slides;
    m->of_bias = true;
    for (int i = 0; i < m->b->count; i++)
        slides[i] = find_slide(m, &m->grids[i], scale->real * scale->factors[i]);
    lanes ceiling = lanes_splat(INFINITY);
    for (int turn = 0; turn < BIAS_SOURCES && lanes_any_less(zero, limit_of(m, t)); turn++) {
        slide widest = {zero, zero, lanes_splat(-1), zero};
        lanes most = lanes_splat(-1);
        for (int i = 0; i < m->b->count; i++) {
            lanes size = lanes_abs(bias_at(&slides[i], 0));
            size = lanes_if_less(size, ceiling, size, most);
            copy_if_less(most, size, &slides[i], &widest, sizeof widest);
            most = lanes_max(most, size);
        }
        ceiling = most;
        for (int n = 0; n < m->breadth; n++) {
            const lanes weight =
                lanes_if_less(widest.slack, lanes_splat((float)n), zero, lanes_splat(1));
            if (!lanes_any(weight * limit_of(m, t)))
                break;
            try_factors(m, t, turn * m->breadth + n, bias_at(&widest, n), weight);
        }
    }
}

WICK_INLINE lanes where_inexact(const matcher *m, const choice *c, lanes hope) {
    return lanes_if_less(c->error, lanes_splat(EXACT * (float)m->b->count), lanes_splat(0), hope);
}

/* Takes a match that is exact, or else the best of as few as encoders choose among. Several scales
 * may suit the spans exactly, and only one of them leave room for an exact bias. */
WICK_ROUTINE void match_grids(matcher *m, bool is_exact, lanes hope, choice *best) {
    const bool has_bias = m->s->format->bias.kind;
    m->is_exact = is_exact;
    m->tolerance = is_exact ? 4 * EXACT * (float)m->b->count : 1;
    m->breadth = is_exact ? 512 : 8;
    m->factors = is_exact ? 512 : 64;
    m->tries = is_exact ? 256 : 24;
    const lanes tolerance = lanes_splat(m->tolerance);
    trial scales, biases;
    begin_trial(m, best, &scales);
    for (int turn = 0; turn < (has_bias && is_exact ? MOST_SCALES : 1) && lanes_any(hope); turn++) {
        renew_trial(m, hope, &scales);
        seek_scale(m, &scales);
        hope = lanes_if_less(scales.best.error, tolerance, hope, lanes_splat(0));
        if (!lanes_any(hope))
            return;
        if (has_bias) {
            begin_trial(m, &scales.best, &biases);
            renew_trial(m, hope, &biases);
            seek_bias(m, &biases);
        }
        take_if_under(m->b, has_bias ? &biases.best : &scales.best,
                      hope * lanes_min(tolerance, best->error), best);
        hope = where_inexact(m, best, hope);
    }
}

/* Every element counts for something here, so that a grid wins even if few elements matter. */
WICK_ROUTINE lanes judge(const search *s, const block *b, const choice *c) {
    search even = *s;
    even.has_importance = false;
    lanes error = lanes_splat(0);
    for (int i = 0; i < b->count; i++) {
        const lanes scale = c->scale.real * c->scale.factors[i];
        const lanes bias = c->bias.real * c->bias.factors[i];
        error = error + measure(s, &b->groups[i], scale, bias).ee;
        if (s->has_importance)
            error = lanes_mad(measure(&even, &b->groups[i], scale, bias).ee, lanes_splat(1 / 64.0f),
                              error);
    }
    return error;
}

/* Returns `hope`, but with 0 where some group lies on no grid. If all of several groups are flat,
 * those above 0 are taken to start there, as only a scale can raise them, and the rest need none.
 */
WICK_ROUTINE lanes find_grids(matcher *m, lanes hope) {
    const lanes zero = lanes_splat(0);
    const block *b = m->b;
    lanes latest_start = lanes_splat(b->count > 1 ? 0 : INFINITY);
    for (const group *g = b->groups; g < b->groups + b->count; g++)
        latest_start = lanes_if_less(g->low, g->high, lanes_splat(INFINITY), latest_start);
    const wick_integer_range *factors = &m->s->format->scale.factors;
    m->flat_factors = lanes_if_less(
        zero, latest_start, lanes_splat(factors->highest - factors->lowest + 1), lanes_splat(1));
    for (int i = 0; i < b->count && lanes_any_less(zero, hope); i++)
        hope = find_grid(m->s, &b->groups[i], latest_start, hope, &m->grids[i]);
    return hope;
}

/* Finds the closest match that it can for lanes whose grids have none that is exact, and returns
 * the error that this must be under. It is refitted, since the elements may have been rounded to 16
 * bits, and then a grid's ends give only rough reals. */
WICK_ROUTINE lanes match_roughly(matcher *m, lanes hope, const choice *rival, choice *match) {
    match_grids(m, false, hope, match);
    choice refitted = *match;
    refit_reals(m->s, m->b, LEAST_SQUARES, NEAREST, &refitted);
    match->error = hope * judge(m->s, m->b, match);
    refitted.error = judge(m->s, m->b, &refitted);
    keep_better(m->b, &refitted, match);
    return judge(m->s, m->b, rival);
}

typedef struct reals {
    lanes scale, bias;
} reals;

/* Where a block lies on grids, and a match for those is exact or does better than `best`, it takes
 * its place and picks the levels. Returns 1 where it is exact, and 0 elsewhere. This is kept out of
 * line for the sake of its large frame. */
WICK_OUTLINE lanes prefer_grids(const search *s, const block *b, lanes hope, choice *best,
                                reals *picking) {
    const lanes zero = lanes_splat(0);
    matcher m;
    m.s = s, m.b = b;
    hope = find_grids(&m, hope);
    if (!lanes_any(hope))
        return zero;
    lanes is_sharp = hope;
    for (const grid *g = m.grids; g < m.grids + b->count; g++)
        is_sharp = lanes_if_less(g->misfit, lanes_splat(EXACT), is_sharp, zero);
    choice match = *best;
    match.error = lanes_splat(INFINITY);
    match_grids(&m, true, is_sharp, &match);
    const lanes rough = where_inexact(&m, &match, hope);
    const lanes least =
        lanes_any(rough) ? lanes_if_less(zero, rough, match_roughly(&m, rough, best, &match), hope)
                         : hope;
    take_if_under(b, &match, least, best);
    picking->scale = lanes_if_less(match.error, least, match.scale.real, picking->scale);
    picking->bias = lanes_if_less(match.error, least, match.bias.real, picking->bias);
    return hope - rough;
}
