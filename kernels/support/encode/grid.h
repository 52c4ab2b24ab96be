/* Finding whether a group's elements lie on a grid, and every way to place that on the levels.
 * Loops end once no lane needs them, but a lane's result never depends on the others. */
#include "encode/choose.h"

/* The squares of what rounding to f32 and to bf16 can leave, where the largest element is near 1.
 */
#define EXACT 0x1p-42f
#define NOISE 0x1p-15f
#define PERFECT 0x1p-50f /* past which no search goes on */

enum {
    TABLE_PLACEMENTS = 16,
    MOST_NARROW_LEVELS = 64
};

/* A group runs from `start` to `start + span`: from its least element to its greatest, or with no
 * bias, from 0 to its widest. */
typedef struct grid {
    lanes start, span, per_span;
    lanes steps, step; /* the fewest that make up the span, and their size; a table's has one */
    lanes count;       /* of placements, or 0 if the group is flat */
    lanes misfit;      /* the mean square of the elements' distances from it */
    lanes other;       /* with no bias, the group's other end, over the span */
    lanes firsts[TABLE_PLACEMENTS], extents[TABLE_PLACEMENTS]; /* a table's placements */
} grid;

/* The span covers `extent` levels, or it is 0 and this is no placement. Even levels let it begin
 * anywhere, but in a table it begins at `first`. */
typedef struct placement {
    lanes first, extent;
} placement;

/* The most that the levels of a span's ends can differ by. */
WICK_INLINE float widest_extent(const encoding *format) {
    const wick_integer_range reach = reach_of(format);
    return format->bias.kind ? reach.highest - reach.lowest : fabsf(widest_in(&reach));
}

WICK_INLINE bool has_many_levels(const encoding *format) {
    return !format->table_size &&
           format->levels.highest - format->levels.lowest > MOST_NARROW_LEVELS;
}

WICK_INLINE float least_gap(const encoding *format) {
    float least = format->table_size ? 255 : 1;
    for (int k = 1; k < format->table_size; k++) {
        const float gap = format->table[k] - format->table[k - 1];
        least = gap < least ? gap : least;
    }
    return least;
}

/* With a bias, the start is no more than `latest_start`. */
WICK_INLINE void find_span(const search *s, const group *g, lanes latest_start, grid *found) {
    const bool has_bias = s->format->bias.kind;
    found->start = has_bias ? lanes_min(g->low, latest_start) : lanes_splat(0);
    found->span =
        has_bias ? g->high - found->start : lanes_if_less(g->high, -g->low, g->low, g->high);
    found->per_span = ratio(lanes_splat(1), found->span);
}

/* The mean square of the elements' errors, if the span's start has the level `first` and its end is
 * `extent` further on. It is infinite unless it is under `limit`, and small beside a step. */
WICK_INLINE lanes misfit(const search *s, const group *g, const grid *ends, float first,
                         float extent, lanes limit) {
    const encoding *format = s->format;
    const lanes scale = ends->span * lanes_splat(1 / extent);
    const lanes inverse = ends->per_span * lanes_splat(extent), offset = lanes_splat(first);
    const float blur = has_many_levels(format) ? 1 / 400.0f : 1 / 24.0f; /* of a step, squared */
    const lanes weight = scale * scale * lanes_splat(1 / (float)format->group);
    limit = lanes_min(limit, lanes_mad(scale * scale, lanes_splat(s->gap * s->gap * blur),
                                       lanes_splat(EXACT / 4)));
    lanes sum = lanes_splat(0);
    for (const lanes *x = g->x; x < g->x + format->group; x += 4) {
        if ((x - g->x) % 8 == 0 && !lanes_any_less(sum * weight, limit))
            break;
        lanes ideal[4], level[4];
        FOR_ELEMENTS(i, 4) {
            ideal[i] = lanes_mad(x[i] - ends->start, inverse, offset);
            level[i] = format->table_size ? ideal[i] : round_product(ideal[i], lanes_splat(1));
        }
        if (format->table_size)
            nearest_entries(format, s->steps, level);
        FOR_ELEMENTS(i, 4)
            sum = lanes_mad(ideal[i] - level[i], ideal[i] - level[i], sum);
    }
    return lanes_if_less(sum * weight, limit, sum * weight, lanes_splat(INFINITY));
}

/* The limit for a further try, which is 0 once a miss is under `enough`. */
WICK_INLINE lanes to_beat(lanes miss, float enough) {
    return lanes_if_less(miss, lanes_splat(enough), lanes_splat(0), miss);
}

/* Finds the coarsest even grid, unless a finer one fits far better. */
WICK_ROUTINE void find_steps(const search *s, const group *g, lanes limit, grid *found) {
    const lanes zero = lanes_splat(0);
    const int most = (int)widest_extent(s->format);
    for (int k = 1; k <= most && lanes_any_less(zero, limit); k++) {
        const lanes error = misfit(s, g, found, 0, (float)k, limit);
        if (!lanes_any_less(error, limit))
            continue;
        const int multiples = most / k;
        found->count = lanes_if_less(error, limit, lanes_splat(2 * (float)multiples), found->count);
        found->misfit = lanes_if_less(error, limit, error, found->misfit);
        found->steps = lanes_if_less(error, limit, lanes_splat((float)k), found->steps);
        limit = lanes_if_less(error, limit, to_beat(error, EXACT / 4) * lanes_splat(0.25f), limit);
    }
}

/* Lists a table's placements that fit about as well as the best. */
WICK_ROUTINE void list_placements(const search *s, const group *g, lanes limit, grid *found) {
    const encoding *format = s->format;
    const lanes zero = lanes_splat(0), one = lanes_splat(1);
    const int size = format->table_size;
    for (int pair = 0; pair < (format->bias.kind ? size * size : size); pair++) {
        const float first = format->bias.kind ? format->table[pair / size] : 0;
        const float extent = format->table[size - 1 - pair % size] - first;
        const lanes error = extent != 0 ? misfit(s, g, found, first, extent, limit) : limit;
        if (!lanes_any_less(error, limit))
            continue;
        const lanes next = lanes_mad(error, lanes_splat(4), lanes_splat(EXACT));
        const lanes place = lanes_if_less(next * lanes_splat(4), limit, zero, found->count);
        const lanes taken = lanes_if_less(error, limit, one, zero);
        for (int n = 0; n < TABLE_PLACEMENTS; n++) {
            const lanes off = lanes_abs(place - lanes_splat((float)n));
            found->firsts[n] = lanes_if_less(off, taken, lanes_splat(first), found->firsts[n]);
            found->extents[n] = lanes_if_less(off, taken, lanes_splat(extent), found->extents[n]);
        }
        found->count = lanes_if_less(error, limit, place + one, found->count);
        found->misfit = lanes_if_less(error, limit, error, found->misfit);
        limit = lanes_min(limit, next);
    }
    found->count = lanes_min(found->count, lanes_splat(TABLE_PLACEMENTS));
}

/* Returns `hope`, but with 0 where the group lies on no grid. */
WICK_ROUTINE lanes find_grid(const search *s, const group *g, lanes latest_start, lanes hope,
                             grid *found) {
    const lanes zero = lanes_splat(0), size = lanes_max(g->high, -g->low);
    find_span(s, g, latest_start, found);
    found->steps = lanes_splat(1);
    found->count = found->misfit = zero;
    found->other = (g->low + g->high - found->span) * found->per_span;
    FOR_ELEMENTS(n, TABLE_PLACEMENTS)
        found->firsts[n] = found->extents[n] = zero;
    const lanes square = found->span * found->span, exact = lanes_splat(EXACT);
    const lanes limit = lanes_if_less(square, exact, zero, hope * size * size * lanes_splat(NOISE));
    if (s->format->table_size)
        list_placements(s, g, limit, found);
    else
        find_steps(s, g, limit, found);
    found->step = found->span / found->steps;
    return lanes_if_less(square, exact, hope, lanes_min(hope, found->count));
}

/* An even grid's placements are the multiples of its steps, each upward and then downward. The
 * steps themselves come first, which suits a grid that a person chose. The rest run down from the
 * greatest, which suits one that an encoder chose. */
WICK_INLINE placement find_placement(const search *s, const grid *g, int n) {
    const lanes zero = lanes_splat(0), number = lanes_splat((float)n), half = lanes_splat(0.5f);
    if (s->format->table_size) {
        const int slot = n % TABLE_PLACEMENTS;
        const placement listed = {lanes_if_less(zero, g->count, g->firsts[slot], s->lowest),
                                  lanes_if_less(number, g->count, g->extents[slot], zero)};
        return listed;
    }
    const int rank = n / 2;
    const lanes multiple =
        rank ? lanes_mad(g->count, half, lanes_splat(1 - (float)rank)) : lanes_splat(1);
    placement made = {
        zero, lanes_if_less(number, g->count, multiple * (n % 2 ? -g->steps : g->steps), zero)};
    if (s->format->bias.kind)
        return made;
    const lanes other = g->other * made.extent;
    const lanes top = lanes_max(other, made.extent), bottom = lanes_min(other, made.extent);
    const wick_integer_range reach = reach_of(s->format);
    const lanes beyond =
        lanes_max(lanes_max(top - lanes_splat(reach.highest), lanes_splat(reach.lowest) - bottom),
                  (top - bottom) - (s->highest - s->lowest));
    made.extent = lanes_if_less(beyond, half, made.extent, zero);
    return made;
}
