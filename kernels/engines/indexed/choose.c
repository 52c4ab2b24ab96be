/* Choosing the axis that an indexed op's vectors run along, by the estimated cost of each. */
#include "tiles.h"

enum {
    PLAIN_COLUMNS = 16384,  /* in a tile that needs no row of its own */
    STAGED_COLUMNS = 1024,  /* in any other */
    ROW_BYTES = 256 * 1024, /* for what one row stages, or for its table */
    TABLE_BYTES = 32,       /* for each cell of each column, about */
    LEAST_COLUMNS = 16,
    RUN_CELLS = 16 /* an op with more is not searched for runs */
};

static bool is_along(const wick_indexed_schedule *s, const wick_loop_axis *axis) {
    return axis->loop >= 0 && axis->loop == s->nest->along;
}

static bool writes_directly(const wick_indexed_schedule *s, const wick_loop_axis *axis) {
    return axis->steps[0] == (uint64_t)s->nest->sites[0].size;
}

static wick_supply supply_along(const wick_indexed_schedule *s, const wick_loop_axis *axis,
                                const wick_feed *feed) {
    if (feed->is_tabulated && is_along(s, axis))
        return WICK_SUPPLY_TABULATED;
    if (feed->site < 0 || (axis->steps[feed->site] == 0 && feed->can_splat))
        return WICK_SUPPLY_SPLAT;
    return axis->steps[feed->site] == (uint64_t)feed->size ? WICK_SUPPLY_DIRECT : WICK_SUPPLY_MOVED;
}

/* How many of a row's cells may be staged. */
static size_t staged_cells(const wick_indexed_schedule *s, const wick_loop_axis *axis) {
    size_t count = 0;
    for (int i = 0; i < s->nest->feed_count; i++) {
        const wick_feed *feed = &s->nest->feeds[i];
        if (feed->site >= 0 && supply_along(s, axis, feed) >= WICK_SUPPLY_MOVED)
            count += wick_cells_of(s, feed);
    }
    return count;
}

int64_t wick_column_limit(const wick_indexed_schedule *s, const wick_loop_axis *axis) {
    const size_t bytes =
        is_along(s, axis) ? s->cells * TABLE_BYTES : staged_cells(s, axis) * s->widest;
    bool is_plain = bytes == 0 && writes_directly(s, axis);
    for (int i = 0; i < s->nest->site_count; i++)
        is_plain &= !s->nest->sites[i].is_padded;
    if (bytes <= ROW_BYTES / STAGED_COLUMNS)
        return is_plain ? PLAIN_COLUMNS : STAGED_COLUMNS;
    return (int64_t)(ROW_BYTES / bytes) & -LEAST_COLUMNS;
}

bool wick_is_steady(const wick_indexed_schedule *s, const wick_loop_axis *axis) {
    bool is_steady = axis->loop < 0 || !(s->nest->counted >> axis->loop & 1 || is_along(s, axis));
    for (int i = 0; i < s->nest->site_count; i++)
        is_steady &= !s->nest->sites[i].is_index || axis->steps[i] == 0;
    return is_steady;
}

bool wick_can_shuffle(const wick_indexed_schedule *s, const wick_loop_axis *axis,
                      const wick_feed *feed) {
    return feed->slot >= 0 && axis->steps[feed->site] == 0 &&
           wick_dense_bytes(s, feed->site, feed->slot) >= WICK_PIECE_BYTES;
}

/* Whether a vector body can take rows along an axis: each cell must serve a whole row. */
static bool suits_cells(const wick_indexed_schedule *s, const wick_loop_axis *axis) {
    const wick_index_nest *nest = s->nest;
    if (!(s->leaves->body || nest->is_copy) || s->cells > WICK_MAX_CELLS || axis->is_serial)
        return false;
    if (nest->updated >= 0 && (is_along(s, axis) || !writes_directly(s, axis)))
        return false;
    if (wick_column_limit(s, axis) < (wick_indexed_row_axis(s) >= 0 ? axis->extent : 1))
        return false;
    return is_along(s, axis) ? s->leaves->pick != NULL : wick_is_steady(s, axis);
}

/* The costs below are in cycles for each point. They need only be in the right order. */
static double scalar_cost(uint64_t step) {
    return wick_magnitude((ptrdiff_t)step) < WICK_LINE_BYTES ? 1.2 : 3;
}

static double cost_of_points(const wick_indexed_schedule *s, const wick_loop_axis *axis) {
    double cost = scalar_cost(axis->steps[0]) + 40.0 / (double)axis->extent;
    for (int i = 0; i < s->nest->feed_count; i++) {
        const wick_feed *feed = &s->nest->feeds[i];
        const uint64_t step = feed->site < 0 ? 0 : axis->steps[feed->site];
        cost += (double)wick_cells_of(s, feed) * (1.5 + scalar_cost(step));
    }
    return cost;
}

/* A window over adjacent elements is staged by transposing them. */
static double cost_of_moving(const wick_indexed_schedule *s, const wick_loop_axis *axis,
                             const wick_feed *feed) {
    const bool transposes = feed->is_in_window && feed->slot >= 0 && s->taps >= 8 &&
                            wick_dense_bytes(s, feed->site, feed->slot) > 0;
    return transposes ? 0.7 : scalar_cost(axis->steps[feed->site]);
}

static double cost_of_cells(const wick_indexed_schedule *s, const wick_loop_axis *axis) {
    const double vector = 0.04 * s->nest->sites[0].size, cells = (double)s->cells;
    const double columns = (double)axis->extent, rows = (double)s->points / columns;
    double cost = writes_directly(s, axis) ? vector : scalar_cost(axis->steps[0]);
    for (int i = 0; i < s->nest->feed_count; i++) {
        const wick_feed *feed = &s->nest->feeds[i];
        const wick_supply supply = supply_along(s, axis, feed);
        double each = vector;
        if (supply == WICK_SUPPLY_MOVED)
            each += cost_of_moving(s, axis, feed);
        if (supply == WICK_SUPPLY_TABULATED && feed->site >= 0)
            each += wick_can_shuffle(s, axis, feed) ? vector : 2;
        cost += each * (double)wick_cells_of(s, feed);
    }
    return cost + (24 + 4 * cells) / columns + (is_along(s, axis) ? 12 * cells / rows : 0);
}

/* Whether, from one column to the next, each tabulated site moves on by one element, and each
 * tabulated value stays as it was. */
static bool runs_on(const wick_indexed_schedule *s, const wick_word *last, const wick_word *next) {
    for (size_t cell = 1; cell < s->cells; cell++) {
        const wick_feed *feed = &s->nest->feeds[wick_feed_of(s, cell)];
        const uint64_t due = feed->site < 0 ? 0 : (uint64_t)feed->size;
        if (feed->is_tabulated && next[cell].u64 - last[cell].u64 != due)
            return false;
    }
    return true;
}

/* How many equal runs the columns fall into, if they are long; or 0. */
static size_t count_runs(const wick_plan *plan, const wick_indexed_schedule *s) {
    const wick_loop_axis *axis = &s->axes[0];
    bool is_plain =
        s->cells <= RUN_CELLS && axis->extent <= STAGED_COLUMNS && wick_is_steady(s, &s->axes[1]);
    for (int i = 0; i < s->nest->site_count; i++)
        is_plain &= !s->nest->sites[i].is_padded && !s->nest->sites[i].is_index;
    for (int i = 0; i < s->nest->feed_count; i++)
        is_plain &= s->supplies[i] != WICK_SUPPLY_MOVED;
    wick_walk walk = {.params = plan->params,
                      .values = s->values,
                      .strides = s->strides,
                      .steps = axis->steps,
                      .along = UINT64_MAX,
                      .loop = axis->loop};
    wick_word cells[(LEAST_COLUMNS + 1) * RUN_CELLS] = {0};
    int64_t length = 0;
    for (int64_t first = 0; is_plain && first + 1 < axis->extent; first += LEAST_COLUMNS) {
        walk.at[axis->loop] = first;
        walk.count =
            axis->extent - first > LEAST_COLUMNS ? LEAST_COLUMNS + 1 : axis->extent - first;
        is_plain = s->nest->locate(&walk, cells);
        for (size_t i = 1; is_plain && i < (size_t)walk.count; i++) {
            const int64_t column = first + (int64_t)i;
            if (runs_on(s, &cells[(i - 1) * s->cells], &cells[i * s->cells]))
                continue;
            length = length ? length : column;
            is_plain =
                length >= LEAST_COLUMNS && column % length == 0 && axis->extent % length == 0;
        }
    }
    return !is_plain ? 0 : length ? (size_t)(axis->extent / length) : 1;
}

/* Columns that fall into runs need no table: each run is read in place. */
static void supply_feeds(const wick_plan *plan, wick_indexed_schedule *s) {
    const wick_index_nest *nest = s->nest;
    for (int i = 0; i < nest->feed_count; i++)
        s->supplies[i] = (uint8_t)supply_along(s, &s->axes[0], &nest->feeds[i]);
    const size_t runs = is_along(s, &s->axes[0]) ? count_runs(plan, s) : 0;
    s->runs = runs ? runs : 1;
    s->is_tabulated = is_along(s, &s->axes[0]) && runs == 0;
    s->staged_cells = runs ? 0 : staged_cells(s, &s->axes[0]);
    s->stages_all = s->taps > 1;
    for (int i = 0; i < nest->feed_count; i++) {
        if (runs && s->supplies[i] == WICK_SUPPLY_TABULATED)
            s->supplies[i] = nest->feeds[i].site < 0 ? WICK_SUPPLY_SPLAT : WICK_SUPPLY_DIRECT;
        s->splats |= (uint32_t)(s->supplies[i] == WICK_SUPPLY_SPLAT) << i;
        s->stages_all &= s->supplies[i] != WICK_SUPPLY_DIRECT;
    }
}

/* Of an update's serial axes only the innermost may come first, as they keep their order. */
double wick_choose_columns(const wick_plan *plan, wick_indexed_schedule *s) {
    const int forced = wick_indexed_row_axis(s);
    double least = 0;
    int best = -1;
    bool has_serial = false;
    for (int i = 0; i < s->rank; has_serial |= s->axes[i++].is_serial) {
        const wick_loop_axis *axis = &s->axes[i];
        if ((forced >= 0 && i != forced) || (axis->is_serial && has_serial))
            continue;
        const double points = cost_of_points(s, axis);
        const double cells = suits_cells(s, axis) ? cost_of_cells(s, axis) : points;
        if (best < 0 || points < least || cells < least) {
            best = i;
            s->uses_cells = cells < points;
            least = s->uses_cells ? cells : points;
        }
    }
    wick_indexed_promote(s, best, 0);
    for (int i = 2; i < s->rank && s->axes[1].extent < 4 && s->nest->updated < 0; i++)
        if (s->axes[i].extent > s->axes[1].extent)
            wick_indexed_promote(s, i, 1);
    s->is_tabulated = false;
    s->staged_cells = s->splats = 0;
    s->runs = 1;
    if (s->uses_cells)
        supply_feeds(plan, s);
    return least;
}
