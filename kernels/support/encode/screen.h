/* A quick test of whether a block may lie on grids, which spares ordinary data the search. */
#include "encode/grid.h"

/* On a grid, two elements are equal or at least a step apart. `clearance` falls below 0 if a gap is
 * some part of a step, so that its square is within `reach` of `middle`. */
typedef struct gap_test {
    lanes middle, reach, clearance;
} gap_test;

WICK_INLINE bool is_any_clear(lanes clearance) {
    return lanes_any_less(lanes_splat(-0x1p-126f), clearance);
}

WICK_INLINE gap_test begin_gap_test(lanes step, float least, float most, lanes clearance) {
    const gap_test made = {step * step * lanes_splat((most * most + least * least) / 2),
                           step * step * lanes_splat((most * most - least * least) / 2), clearance};
    return made;
}

WICK_INLINE void test_gaps(gap_test *test, const lanes *gaps) {
    lanes off[4];
    FOR_ELEMENTS(i, 4)
        off[i] = lanes_abs(lanes_mad(gaps[i], gaps[i], -test->middle));
    test->clearance = lanes_min(test->clearance, least_of_four(off) - test->reach);
}

/* With few levels, some two neighbours in ordinary data soon differ by a part of a step. */
WICK_INLINE lanes screen_pairs(const search *s, const group *g, lanes step, lanes clearance) {
    const int length = s->format->group;
    gap_test test = begin_gap_test(step, 0x1p-9f, 0.72f, clearance);
    for (int apart = 1; apart <= 8 && is_any_clear(test.clearance); apart += 2)
        for (const lanes *x = g->x; x + 4 + apart < g->x + length; x += 4) {
            lanes gaps[4];
            FOR_ELEMENTS(i, 4)
                gaps[i] = x[i] - x[i + apart];
            test_gaps(&test, gaps);
            FOR_ELEMENTS(i, 4)
                gaps[i] = x[i] - x[i + apart + 1];
            test_gaps(&test, gaps);
        }
    return test.clearance;
}

/* How far the nearest element is from the start, of those that are more than `near` from it. */
WICK_INLINE lanes find_nearest(const search *s, const group *g, lanes start, lanes near) {
    const lanes far = lanes_splat(4);
    lanes least = far;
    for (const lanes *x = g->x; x < g->x + s->format->group; x += 4) {
        lanes sizes[4];
        FOR_ELEMENTS(i, 4)
            sizes[i] = lanes_if_less(near, lanes_abs(x[i] - start), lanes_abs(x[i] - start), far);
        least = lanes_min(least, least_of_four(sizes));
    }
    return least;
}

/* With many, that is rare. But the element nearest the start is a few steps from it, and the others
 * often lie a part of a step from a multiple of that. Rounding to bf16 blurs this too much, so a
 * group also passes if it uses few of the levels. */
WICK_INLINE lanes screen_multiples(const search *s, const group *g, const grid *ends, lanes step,
                                   lanes clearance) {
    const lanes nearest = find_nearest(s, g, ends->start, step * lanes_splat(0.5f));
    const lanes inverse = lanes_splat(1) / nearest;
    gap_test test = begin_gap_test(step, 0.13f, 0.87f, clearance);
    for (const lanes *x = g->x; x < g->x + s->format->group; x += 4) {
        lanes gaps[4];
        FOR_ELEMENTS(i, 4) {
            const lanes from_start = x[i] - ends->start;
            gaps[i] = lanes_mad(-round_product(from_start, inverse), nearest, from_start);
        }
        test_gaps(&test, gaps);
    }
    const lanes coarse = lanes_abs(ends->span) * lanes_splat(1 / 8.25f); /* as in 4 bits */
    return lanes_max(test.clearance,
                     screen_pairs(s, g, coarse, lanes_min(clearance, nearest - coarse)));
}

/* Returns 1 where a block may lie on grids, or else 0. */
WICK_ROUTINE lanes screen_block(const search *s, const block *b) {
    const lanes zero = lanes_splat(0), share = lanes_splat(s->gap / widest_extent(s->format));
    const lanes blur = lanes_splat(0x1p-19f); /* of a step, by rounding to f32 */
    lanes clearance = zero;
    for (const group *g = b->groups; g < b->groups + b->count && is_any_clear(clearance); g++) {
        grid ends;
        find_span(s, g, lanes_splat(INFINITY), &ends);
        const lanes step = lanes_max(lanes_mad(lanes_abs(ends.span), share, -blur), zero);
        clearance = has_many_levels(s->format) ? screen_multiples(s, g, &ends, step, clearance)
                                               : screen_pairs(s, g, step, clearance);
    }
    return lanes_if_less(clearance, zero, zero, lanes_splat(1));
}
