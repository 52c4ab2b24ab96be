/* Fitting a scale and a bias to one group of elements. Each lane is a group of another block. */
#include "encode/batch.h"

/* Adding this rounds a float to an integer, and leaves that in its low bits. */
#define ROUNDER 12582912.0f

/* FOR_ELEMENTS loops over a multiple of four elements, as every group is. */
#ifdef __CUDACC__
#define UNROLLED _Pragma("unroll 1")
#define FOR_ELEMENTS(i, count) UNROLLED for (int i = 0; i < (count); i++)
#else
#define UNROLLED _Pragma("GCC unroll 4")
#define FOR_ELEMENTS(i, count)                                                                     \
    for (size_t four = 0, fours = (size_t)(count) / 4; four < fours; four++)                       \
    UNROLLED for (size_t k_ = 0, i = 4 * four; k_ < 4; k_++, i++)
#endif

typedef struct wick_encoding encoding;

typedef struct group {
    lanes *x;
    const lanes *importance;
    lanes low, high;
    lanes total, mean; /* of the importance, and of x by importance; only if there is a bias */
} group;

typedef struct fit {
    lanes scale, bias, error;
} fit;

/* Sums by importance of the error e of each element and of its level q, at a scale and a bias.
 * Levels count from `pivot`, which is the mean's. Sums of x itself, or of levels from 0, would
 * cancel where one element matters far more than the rest. */
typedef struct moments {
    lanes ee, eq, qq, e, q, pivot;
} moments;

/* CUDA has no compound literals. */
WICK_INLINE fit make_fit(lanes scale, lanes bias, lanes error) {
    const fit made = {scale, bias, error};
    return made;
}

WICK_INLINE lanes clamp(lanes x, lanes low, lanes high) {
    return lanes_min(lanes_max(x, low), high);
}

/* a / b, or 0 if b is too near 0 to mean anything. */
WICK_INLINE lanes ratio(lanes a, lanes b) {
    return lanes_if_less(lanes_abs(b), lanes_splat(0x1p-100f), lanes_splat(0), a / b);
}

WICK_INLINE lanes least_of_four(const lanes *x) {
    return lanes_min(lanes_min(x[0], x[1]), lanes_min(x[2], x[3]));
}

WICK_INLINE lanes round_product(lanes a, lanes b) {
    return lanes_mad(a, b, lanes_splat(ROUNDER)) - lanes_splat(ROUNDER);
}

/* The integer from low to high that is nearest to x * inverse. */
WICK_INLINE lanes nearest_integer(lanes x, lanes inverse, lanes low, lanes high) {
    const lanes rounder = lanes_splat(ROUNDER);
    return clamp(lanes_mad(x, inverse, rounder), low + rounder, high + rounder) - rounder;
}

WICK_INLINE lanes keep_bits(lanes x, uint32_t added, uint32_t mask) {
    return lanes_from_words(
        words_and(words_add(words_from_lanes(x), words_splat(added)), words_splat(mask)));
}

/* How far apart the small floats around x are. */
WICK_INLINE lanes step_at(const wick_small_float *form, lanes x) {
    return keep_bits(lanes_max(lanes_abs(x), lanes_splat(form->least_normal)),
                     0 - ((uint32_t)form->mantissa_bits << 23), 0x7f800000);
}

/* The nearest multiple of a power of two. */
WICK_INLINE lanes round_to_step(lanes x, lanes step) {
    const lanes rounder = step * lanes_splat(ROUNDER);
    return (x + rounder) - rounder;
}

WICK_INLINE lanes nearest_float(const wick_small_float *form, lanes x, lanes low, lanes high) {
    x = clamp(x, low, high);
    return round_to_step(x, step_at(form, x));
}

WICK_INLINE bool has_float_levels(const encoding *format) {
    return format->float_levels.least_normal > 0;
}

WICK_INLINE bool has_even_levels(const encoding *format) {
    return !format->table_size && !has_float_levels(format);
}

WICK_INLINE bool has_zeros(const encoding *format) {
    return format->zeros.lowest < format->zeros.highest;
}

/* What a scale can be multiplied by: the levels, less any zero. */
WICK_INLINE wick_integer_range reach_of(const encoding *format) {
    const wick_integer_range reach = {format->levels.lowest - format->zeros.highest,
                                      format->levels.highest - format->zeros.lowest, 0};
    return reach;
}

/* A group's zero follows from its scale: it puts the group in the middle of the levels. */
WICK_INLINE lanes find_zero(const encoding *format, const group *g, lanes inverse) {
    const lanes ends = lanes_splat(format->levels.lowest + format->levels.highest);
    return nearest_integer(lanes_mad(-inverse, g->low + g->high, ends), lanes_splat(0.5f),
                           lanes_splat(format->zeros.lowest), lanes_splat(format->zeros.highest));
}

/* For four vectors at once, the entry of `values` for the table's level that is nearest. */
WICK_INLINE void nearest_entries(const encoding *format, const lanes *steps, lanes *x) {
    lanes found[4] = {steps[0], steps[0], steps[0], steps[0]};
    for (int k = 1; k < format->table_size; k++) {
        FOR_ELEMENTS(i, 4)
            found[i] =
                found[i] + lanes_if_less(steps[WICK_MAX_TABLE + k], x[i], steps[k], lanes_splat(0));
    }
    memcpy(x, found, sizeof found);
}

/* A table as a staircase: what each step adds to `values`, and after those, where each step is. */
WICK_ROUTINE void make_steps(const encoding *format, const float *values, lanes *steps) {
    for (int k = 0; k < format->table_size; k++) {
        steps[k] = lanes_splat(values[k] - (k ? values[k - 1] : 0));
        steps[WICK_MAX_TABLE + k] =
            lanes_splat(k ? (format->table[k - 1] + format->table[k]) / 2 : 0);
    }
}

/* What stays the same for a batch. */
typedef struct search {
    const encoding *format;
    lanes lowest, highest; /* levels */
    lanes steps[2 * WICK_MAX_TABLE];
    float gap;         /* the least between two levels */
    float most_missed; /* the share of the squares that rounding to these levels can well miss */
    bool has_importance;
    bool is_special; /* the format has zeros, or levels that are small floats */
    int tries;
    bool is_plain;         /* a group's one fit is final, and so must not shrink it */
    float stretch, shrink; /* how far a try may put a group's ends outside the levels, or inside */
} search;

/* Finds each element's nearest level, counted from the one whose value is `origin`. */
WICK_INLINE void find_levels(const search *s, const lanes *x, lanes inverse, lanes origin,
                             lanes pivot, bool has_bias, bool is_special, lanes *__restrict q) {
    const lanes low = s->lowest - pivot, high = s->highest - pivot;
    if (is_special && has_float_levels(s->format)) {
        const wick_small_float form = s->format->float_levels;
        FOR_ELEMENTS(i, s->format->group)
            q[i] = nearest_float(&form, (has_bias ? x[i] - origin : x[i]) * inverse, low, high);
        return;
    }
    if (!s->format->table_size) {
        FOR_ELEMENTS(i, s->format->group)
            q[i] = nearest_integer(has_bias ? x[i] - origin : x[i], inverse, low, high);
        return;
    }
    for (const lanes *end = x + s->format->group; x < end; x += 4, q += 4) {
        FOR_ELEMENTS(i, 4)
            q[i] = (has_bias ? x[i] - origin : x[i]) * inverse;
        nearest_entries(s->format, s->steps, q);
    }
}

WICK_INLINE void add_moments(moments *m, lanes e, lanes q, lanes importance, bool has_bias) {
    const lanes we = importance * e, wq = importance * q;
    m->ee = lanes_mad(we, e, m->ee);
    m->eq = lanes_mad(we, q, m->eq);
    m->qq = lanes_mad(wq, q, m->qq);
    if (has_bias) {
        m->e = m->e + we;
        m->q = m->q + wq;
    }
}

/* In two passes and two sets of sums, which keeps the chains of dependent instructions short. */
WICK_INLINE moments measure_as(const search *s, const group *g, lanes scale, lanes bias,
                               bool has_bias, bool has_importance, bool is_special) {
    const lanes zero = lanes_splat(0), one = lanes_splat(1), inverse = ratio(one, scale);
    const lanes pivot = has_bias && !is_special && !s->format->table_size
                            ? nearest_integer(g->mean + bias, inverse, s->lowest, s->highest)
                            : zero;
    const lanes origin = scale * pivot - bias, *x = g->x;
    lanes q[WICK_MAX_BLOCK];
    const lanes from =
        is_special && has_zeros(s->format) ? find_zero(s->format, g, inverse) : pivot;
    find_levels(s, x, inverse, origin, from, has_bias, is_special, q);
    moments even = {zero, zero, zero, zero, zero, pivot}, odd = even;
    FOR_ELEMENTS(i, s->format->group) {
        const lanes e = lanes_mad(-scale, q[i], has_bias ? x[i] - origin : x[i]);
        add_moments(i % 2 ? &odd : &even, e, q[i], has_importance ? g->importance[i] : one,
                    has_bias);
    }
    const moments both = {even.ee + odd.ee, even.eq + odd.eq, even.qq + odd.qq,
                          even.e + odd.e,   even.q + odd.q,   pivot};
    return both;
}

WICK_INLINE moments measure_kind(const search *s, const group *g, lanes scale, lanes bias,
                                 bool is_special) {
    if (s->format->bias.kind)
        return s->has_importance ? measure_as(s, g, scale, bias, true, true, is_special)
                                 : measure_as(s, g, scale, bias, true, false, is_special);
    return s->has_importance ? measure_as(s, g, scale, bias, false, true, is_special)
                             : measure_as(s, g, scale, bias, false, false, is_special);
}

/* This is kept out of line, as it would slow the other formats. */
WICK_OUTLINE moments measure_special(const search *s, const group *g, lanes scale, lanes bias) {
    return measure_kind(s, g, scale, bias, true);
}

/* Rounds each element to its nearest level. Most of an encoder's time is spent here. */
WICK_ROUTINE moments measure(const search *s, const group *g, lanes scale, lanes bias) {
    return s->is_special ? measure_special(s, g, scale, bias)
                         : measure_kind(s, g, scale, bias, false);
}

/* The fit that keeps these levels, with more scale, and with the pivot's value raised. */
WICK_INLINE fit move_fit(const moments *m, const group *g, fit from, lanes more, lanes raise) {
    const lanes two = lanes_splat(2);
    const lanes error = m->ee + more * (more * m->qq + two * (raise * m->q - m->eq)) +
                        raise * (raise * g->total - two * m->e);
    return make_fit(from.scale + more, from.bias + more * m->pivot - raise, error);
}

/* Where a is less than b, `yes`; elsewhere `no`. */
WICK_INLINE fit fit_if_less(lanes a, lanes b, fit yes, fit no) {
    return make_fit(lanes_if_less(a, b, yes.scale, no.scale),
                    lanes_if_less(a, b, yes.bias, no.bias),
                    lanes_if_less(a, b, yes.error, no.error));
}

/* What to add to a scale, given sums of the errors and the levels. Least squares leaves no error
 * along the levels. A plain fit leaves none along the elements, so that they keep their size. */
WICK_INLINE lanes change_of_scale(const search *s, lanes scale, lanes ee, lanes eq, lanes qq) {
    return s->is_plain ? ratio(lanes_mad(scale, eq, ee), lanes_mad(scale, qq, eq)) : ratio(eq, qq);
}

/* Rounds to the levels that `from` gives, and finds their best scale and bias. */
WICK_ROUTINE fit refit(const search *s, const group *g, fit from) {
    const moments m = measure(s, g, from.scale, from.bias);
    if (!s->format->bias.kind) {
        const lanes more = change_of_scale(s, from.scale, m.ee, m.eq, m.qq);
        return make_fit(from.scale + more, from.bias, m.ee + more * (more * m.qq - (m.eq + m.eq)));
    }
    const lanes middle = m.q / g->total, raise = m.e / g->total, spread = m.qq - middle * m.q;
    const lanes change =
        change_of_scale(s, from.scale, m.ee - raise * m.e, m.eq - middle * m.e, spread);
    const lanes more = lanes_if_less(m.qq * lanes_splat(0x1p-16f), spread, change, lanes_splat(0));
    const fit free = move_fit(&m, g, from, more, raise - more * middle);
    if (s->format->bias.sign == 0)
        return free;
    /* A bias of the wrong sign cannot be stored, and then 0 is the best. */
    const lanes levels = m.q + m.pivot * g->total;
    const lanes alone =
        ratio(m.eq + m.pivot * m.e - from.bias * levels, m.qq + m.pivot * (m.q + levels));
    const fit unbiased = move_fit(&m, g, from, alone, alone * m.pivot + from.bias);
    return fit_if_less(free.bias * lanes_splat(s->format->bias.sign), lanes_splat(0), unbiased,
                       free);
}

/* The least scale of a sign at which no element lies beyond the levels, with no bias. */
WICK_ROUTINE lanes covering_scale(const search *s, const group *g, float sign) {
    const wick_integer_range reach = reach_of(s->format);
    const float above = sign > 0 ? reach.highest : -reach.lowest;
    const float below = sign > 0 ? reach.lowest : -reach.highest;
    lanes size = lanes_max(g->high * lanes_splat(above > 0 ? 1 / above : 0),
                           g->low * lanes_splat(below < 0 ? 1 / below : 0));
    if (has_zeros(s->format))
        size = lanes_max(size, (g->high - g->low) / (s->highest - s->lowest));
    return lanes_splat(sign) * size;
}

/* The fit that puts a group's ends `under` and `over` the ends of the levels. */
WICK_INLINE fit span_levels(const search *s, const group *g, float under, float over) {
    const encoding *format = s->format;
    const float lowest = format->levels.lowest - under, highest = format->levels.highest + over;
    const lanes low = format->bias.sign > 0 && format->levels.lowest >= 0
                          ? lanes_min(g->low, lanes_splat(0))
                          : g->low;
    const bool is_reversed = format->scale.sign < 0;
    const lanes scale = (g->high - low) * lanes_splat((is_reversed ? -1 : 1) / (highest - lowest));
    return make_fit(scale, scale * lanes_splat(is_reversed ? highest : lowest) - low,
                    lanes_splat(INFINITY));
}

/* The plain fit, in which the levels just cover the group. `other` gets the scale of the other
 * sign that does so, where the format allows one. */
WICK_ROUTINE fit cover(const search *s, const group *g, lanes *other) {
    const float sign = s->format->scale.sign;
    if (s->format->bias.kind)
        return span_levels(s, g, 0, 0);
    const lanes a = covering_scale(s, g, sign != 0 ? sign : 1);
    const lanes b = sign != 0 || reach_of(s->format).lowest >= 0 ? a : covering_scale(s, g, -1);
    *other = lanes_if_less(lanes_abs(b), lanes_abs(a), a, b);
    return make_fit(lanes_if_less(lanes_abs(b), lanes_abs(a), b, a), lanes_splat(0),
                    lanes_splat(INFINITY));
}

/* Term k of a sequence that fills the span from -shrink to stretch evenly at any length. */
WICK_INLINE float spread_out(const search *s, int k, uint32_t stride) {
    const float part = (float)((uint32_t)k * stride >> 8) * 0x1p-24f;
    return part * (s->stretch + s->shrink) - s->shrink;
}

/* What try k multiplies a scale by, where there is no bias. Floats lose nothing under a greater
 * scale, so the widest element takes each of the top ones in turn. One of those is exact if the
 * elements were floats under a scale before. */
WICK_INLINE float multiple_for(const search *s, int k) {
    if (!has_float_levels(s->format))
        return 1 / (1 + spread_out(s, k, 0x9e3779b9));
    const int least = 1 << s->format->float_levels.mantissa_bits;
    float top = s->format->levels.highest;
    while (top >= (float)(2 * least))
        top /= 2;
    const float mantissa = top - (float)k;
    return top / (mantissa < (float)least ? (mantissa + (float)least) / 2 : mantissa);
}

/* The error is a sawtooth in the scale and the bias, and least squares finds only the nearest
 * tooth's bottom. So this starts from several fits around the plain one, and keeps the best. */
WICK_ROUTINE fit fit_group(const search *s, const group *g, fit plain, lanes other) {
    const wick_integer_range *levels = &s->format->levels;
    const float range = levels->highest - levels->lowest;
    fit best = refit(s, g, plain);
    lanes best_start = plain.scale;
    for (int k = 1; k < s->tries; k++) {
        fit start = plain;
        if (s->format->bias.kind)
            start = span_levels(s, g, spread_out(s, k, 0xc13fa9a9) * range / 2,
                                spread_out(s, k, 0x91e10da5) * range / 2);
        else
            start.scale = (k % 4 == 3 ? other : plain.scale) * lanes_splat(multiple_for(s, k));
        const fit found = refit(s, g, start);
        best_start = lanes_if_less(found.error, best.error, start.scale, best_start);
        best = fit_if_less(found.error, best.error, found, best);
    }
    if (s->tries == 1)
        return best;
    fit last = refit(s, g, best);
    /* A refitted scale may give another zero, and a worse one. So the scale that picked the best
     * levels is kept, and the block's last fit moves it. */
    if (has_zeros(s->format))
        last.scale = lanes_if_less(last.error, best.error, best.scale, best_start);
    return last;
}
