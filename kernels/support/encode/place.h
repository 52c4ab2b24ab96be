/* Placing a block's grids on the levels, given its reals. A miss is the square of how far that
 * moves a grid's ends, so no element is read. A lane whose limit is 0 takes no part. */
#include "encode/screen.h"

/* The biases that put a grid on a placement, or up to `slack` levels further on. */
typedef struct slide {
    lanes first, step, slack;
    lanes likeliest; /* move: encoders keep the bias as small as they can, but positive */
} slide;

typedef struct matcher {
    const search *s;
    const block *b;
    grid grids[WICK_MAX_BLOCK_GROUPS];
    slide slides[WICK_MAX_BLOCK_GROUPS]; /* under the scales found */
    lanes flat_factors;                  /* how many a flat group tries */
    float tolerance;                     /* a block's misses must come to less */
    int breadth;        /* how many of a grid's placements are tried, and of the moves of each */
    int factors, tries; /* how many are tried for each coefficient, and how many reals in all */
    bool is_exact;
    bool of_bias; /* which real is sought */
} matcher;

/* A rough match shares between both ends what the span misses by. */
WICK_INLINE slide begin_slide(const matcher *m, const grid *g, placement p, lanes scale) {
    const search *s = m->s;
    const lanes zero = lanes_splat(0), excess = lanes_mad(scale, p.extent, -g->span);
    const lanes start = lanes_mad(excess, lanes_splat(m->is_exact ? 0 : -0.5f), g->start);
    slide made = {lanes_mad(scale, p.first, -start), lanes_abs(scale), zero, zero};
    if (s->format->table_size)
        return made;
    made.first = lanes_mad(scale, lanes_if_less(scale, zero, s->highest, s->lowest), -start);
    made.slack = lanes_if_less(zero, made.step, s->highest - s->lowest - lanes_abs(p.extent), zero);
    made.likeliest = nearest_integer(lanes_mad(made.step, lanes_splat(0.49f), -made.first),
                                     ratio(lanes_splat(1), made.step), zero, made.slack);
    return made;
}

/* Move n of a slide: on from the likeliest, and then back from there. */
WICK_INLINE lanes bias_at(const slide *along, int n) {
    const lanes on = along->likeliest + lanes_splat((float)n);
    const lanes back = along->slack - lanes_splat((float)n);
    return lanes_mad(lanes_if_less(along->slack, on, back, on), along->step, along->first);
}

/* `tried` has a scale's factor and the span's miss, and gets the bias's factor for each move. */
WICK_INLINE fit slide_grid(const matcher *m, const slide *along, lanes real, lanes per_real,
                           fit tried, fit best) {
    const lanes miss = tried.error;
    for (int n = 0; n < m->breadth; n++) {
        const lanes limit = lanes_if_less(along->slack, lanes_splat((float)n), lanes_splat(0),
                                          to_beat(best.error, PERFECT));
        if (!lanes_any_less(miss, limit))
            break;
        const lanes bias = bias_at(along, n);
        tried.bias = factor_beside(&m->s->format->bias, bias, per_real, 0);
        const lanes off = lanes_mad(tried.bias, real, -bias);
        tried.error = lanes_mad(off, off, miss);
        best = fit_if_less(tried.error, limit, tried, best);
    }
    return best;
}

/* The factors with the least miss under a choice's reals, if that is under `limit`. Any scale suits
 * a flat group's span, so in place of placements it has every factor, from the nearest to 0. */
WICK_ROUTINE fit place_grid(const matcher *m, const grid *g, const choice *c, lanes limit) {
    const wick_coefficient *form = &m->s->format->scale;
    const lanes zero = lanes_splat(0), one = lanes_splat(1), never = lanes_splat(INFINITY);
    const lanes per_real = ratio(one, c->scale.real), highest = lanes_splat(form->factors.highest);
    const lanes count = lanes_if_less(zero, g->count, g->count, m->of_bias ? m->flat_factors : one);
    lanes flat = factor_beside(form, zero, zero, 0);
    fit best = make_fit(flat, lanes_splat(m->s->format->bias.factors.lowest), limit);
    for (int n = 0; n < m->breadth; n++) {
        limit = lanes_if_less(lanes_splat((float)n), count, to_beat(best.error, PERFECT), zero);
        if (!lanes_any_less(zero, limit))
            break;
        const placement p = find_placement(m->s, g, n);
        fit tried = best;
        tried.scale = lanes_if_less(
            zero, g->count, factor_beside(form, ratio(g->span, p.extent), per_real, 0), flat);
        flat = lanes_if_less(flat, highest, flat + one, lanes_splat(form->factors.lowest));
        const lanes scale = tried.scale * c->scale.real, off = lanes_mad(scale, p.extent, -g->span);
        tried.error =
            lanes_if_less(lanes_abs(p.extent), lanes_min(g->count, one), never, off * off);
        tried.error = lanes_if_less(zero, limit, tried.error, never);
        if (!m->of_bias) {
            best = fit_if_less(tried.error, limit, tried, best);
        } else if (lanes_any_less(tried.error, limit)) {
            const slide along = begin_slide(m, g, p, scale);
            best = slide_grid(m, &along, c->bias.real, ratio(one, c->bias.real), tried, best);
        }
    }
    return best;
}

/* Places each grid under the reals of `tried`, and takes that if it misses by less than `limit`. */
WICK_ROUTINE void try_reals(const matcher *m, choice *tried, lanes limit, choice *best) {
    const lanes zero = lanes_splat(0);
    lanes left = limit;
    tried->error = zero;
    for (int i = 0; i < m->b->count; i++) {
        if (!lanes_any_less(zero, left))
            return;
        const fit found = place_grid(m, &m->grids[i], tried, left);
        tried->scale.factors[i] = found.scale;
        tried->bias.factors[i] = found.bias;
        tried->error = tried->error + found.error;
        left = left - found.error;
    }
    take_if_under(m->b, tried, lanes_if_less(zero, left, limit, zero), best);
}

/* A quick bound on what a real must miss by. Each grid's step must be a multiple of the scale's,
 * if the levels are whole. The bias's must suit each grid that has only one size of scale. */
WICK_INLINE lanes least_miss(const matcher *m, lanes real, lanes limit) {
    const lanes zero = lanes_splat(0);
    const lanes per_real = ratio(lanes_splat(1), real);
    lanes miss = zero;
    for (int i = 0; i < m->b->count && lanes_any_less(miss, limit); i++) {
        const grid *g = &m->grids[i];
        if (m->of_bias) {
            const lanes left = lanes_if_less(lanes_abs(g->count - lanes_splat(2)), lanes_splat(1),
                                             limit - miss, zero);
            const fit none = make_fit(zero, zero, lanes_max(left, zero));
            miss = miss +
                   slide_grid(m, &m->slides[i], real, per_real, make_fit(zero, zero, zero), none)
                       .error;
        } else if (!m->s->format->has_fractions) {
            const lanes multiple = round_product(g->step, per_real);
            const lanes off = lanes_mad(multiple, real, -g->step) * g->steps;
            miss = lanes_mad(off, off, miss);
        }
    }
    return miss;
}
