/* Choosing which axis an indexed op's vectors run along, and its tiles and threads. */
#include "tiles.h"

enum {
    MOST_CELLS = 16384,      /* for one row; a larger window is left to scalar code */
    TILE_CELLS = 1024,       /* for all of a tile's rows, if more than one */
    TILE_POINTS = 16384,     /* a larger tile would leave threads too few to share */
    STAGED_COLUMNS = 1024,   /* also the length of a row of padding */
    STAGE_BYTES = 20 * 1024, /* what a tile stages should stay in the L1 cache */
    ROW_BYTES = 256 * 1024,  /* but one row, or its table, may take this much */
    LEAST_COLUMNS = 16,
    SHARED_COLUMNS = 64 /* rows are not cut shorter than this for the sake of threads */
};

static int64_t at_most(int64_t x, int64_t limit) {
    return x < limit ? x : limit;
}

static int64_t at_least(int64_t x, int64_t limit) {
    return x > limit ? x : limit;
}

static wick_supply supply_along(const wick_indexed_schedule *s, const wick_loop_axis *axis,
                                const wick_feed *feed) {
    if (feed->is_tabulated && axis->loop == s->nest->along)
        return WICK_SUPPLY_TABULATED;
    if (feed->site < 0 || axis->steps[feed->site] == 0)
        return WICK_SUPPLY_SPLAT;
    return axis->steps[feed->site] == (uint64_t)feed->size ? WICK_SUPPLY_DIRECT : WICK_SUPPLY_MOVED;
}

static size_t cells_of(const wick_indexed_schedule *s, const wick_feed *feed) {
    return feed->is_in_window ? s->taps : 1;
}

static int64_t widest_feed(const wick_index_nest *nest) {
    int64_t widest = nest->sites[0].size;
    for (int i = 0; i < nest->feed_count; i++)
        widest = at_least(widest, nest->feeds[i].size);
    return widest;
}

/* How many of a row's cells may be staged. */
static int64_t staged_cells(const wick_indexed_schedule *s, const wick_loop_axis *axis) {
    size_t count = 0;
    for (const wick_feed *feed = s->nest->feeds; feed < s->nest->feeds + s->nest->feed_count;
         feed++)
        if (feed->site >= 0 && supply_along(s, axis, feed) >= WICK_SUPPLY_MOVED)
            count += cells_of(s, feed);
    return (int64_t)count;
}

static bool is_along(const wick_indexed_schedule *s, const wick_loop_axis *axis) {
    return axis->loop >= 0 && axis->loop == s->nest->along;
}

/* The most columns that a tile can have. */
static int64_t column_limit(const wick_indexed_schedule *s, const wick_loop_axis *axis) {
    const int64_t staged = is_along(s, axis) ? (int64_t)s->cells : staged_cells(s, axis);
    bool is_plain = staged == 0 && axis->steps[0] == (uint64_t)s->nest->sites[0].size;
    for (int i = 0; i < s->nest->site_count; i++)
        is_plain &= !s->nest->sites[i].is_padded;
    const int64_t bytes = at_least(staged, 1) * (is_along(s, axis) ? 32 : widest_feed(s->nest));
    return is_plain ? TILE_POINTS : at_most(STAGED_COLUMNS, ROW_BYTES / bytes & -LEAST_COLUMNS);
}

/* Whether a vector body can take rows along an axis: each cell must serve a whole row. */
static bool suits_cells(const wick_indexed_schedule *s, const wick_loop_axis *axis) {
    const wick_index_nest *nest = s->nest;
    if (!(s->leaves->body || nest->is_copy) || s->cells > MOST_CELLS || axis->is_serial)
        return false;
    if (nest->updated >= 0 &&
        (is_along(s, axis) || axis->steps[0] != (uint64_t)nest->sites[0].size))
        return false;
    if (column_limit(s, axis) < (wick_indexed_row_axis(s) >= 0 ? axis->extent : 1))
        return false;
    if (is_along(s, axis))
        return s->leaves->pick != NULL;
    bool is_steady = axis->loop < 0 || !(nest->counted >> axis->loop & 1);
    for (int i = 0; i < nest->site_count; i++)
        is_steady &= !nest->sites[i].is_index || axis->steps[i] == 0;
    return is_steady;
}

/* The estimates below are in cycles for each point. Only their order matters. */
static double scalar_cost(uint64_t step) {
    return wick_magnitude((ptrdiff_t)step) < WICK_LINE_BYTES ? 1.2 : 3;
}

static double cost_of_points(const wick_indexed_schedule *s, const wick_loop_axis *axis) {
    double cost = scalar_cost(axis->steps[0]) + 40.0 / (double)axis->extent;
    for (const wick_feed *feed = s->nest->feeds; feed < s->nest->feeds + s->nest->feed_count;
         feed++)
        cost += (double)cells_of(s, feed) *
                (1.5 + scalar_cost(feed->site < 0 ? 0 : axis->steps[feed->site]));
    return cost;
}

static double cost_of_cells(const wick_indexed_schedule *s, const wick_loop_axis *axis) {
    const double vector = 0.04 * s->nest->sites[0].size, rows = (double)(s->points / axis->extent);
    double per_row = 16 + 5 * (double)s->cells + 10 * (double)staged_cells(s, axis);
    double cost =
        axis->steps[0] == (uint64_t)s->nest->sites[0].size ? vector : scalar_cost(axis->steps[0]);
    for (const wick_feed *feed = s->nest->feeds; feed < s->nest->feeds + s->nest->feed_count;
         feed++) {
        const wick_supply supply = supply_along(s, axis, feed);
        double each = vector;
        if (supply == WICK_SUPPLY_MOVED)
            each += scalar_cost(axis->steps[feed->site]);
        if (supply == WICK_SUPPLY_TABULATED && feed->site >= 0)
            each += wick_can_shuffle(s, axis, feed) ? 2 * vector : 2;
        cost += each * (double)cells_of(s, feed);
    }
    return cost + per_row / (double)axis->extent +
           (is_along(s, axis) ? 6 * (double)s->cells / rows : 0);
}

/* Brings the cheapest axis to the front, and returns its cost. Of an update's serial axes only the
 * innermost may come first, as they keep their order. */
static double choose_columns(wick_indexed_schedule *s) {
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
    return least;
}

static int64_t count_tiles(const wick_indexed_schedule *s) {
    int64_t count = 1;
    for (const wick_loop_axis *axis = s->axes; axis < s->axes + s->rank; axis++)
        count *= axis->is_serial ? 1 : (axis->extent - 1) / axis->block + 1;
    return count;
}

static void choose_tile(wick_indexed_schedule *s, int threads) {
    wick_loop_axis *columns = &s->axes[0], *rows = &s->axes[1];
    const bool is_whole = columns->is_serial || wick_indexed_row_axis(s) >= 0;
    const int64_t limit = s->uses_cells ? column_limit(s, columns) : TILE_POINTS;
    columns->block = is_whole ? columns->extent : at_most(columns->extent, limit);
    int64_t fitting = at_most(TILE_POINTS / columns->block, WICK_TILE_ROWS);
    if (s->uses_cells) {
        const int64_t staged = staged_cells(s, columns) * columns->block * widest_feed(s->nest);
        fitting =
            at_most(fitting, at_most(TILE_CELLS / (int64_t)s->cells, STAGE_BYTES / (staged + 1)));
    }
    rows->block = at_most(rows->extent, at_least(fitting, s->is_tabulated ? 4 : 1));

    /* An update's threads each walk all of its serial axes, so it is cut no more than it must be.
     */
    const int64_t wanted = threads == 1 ? 1 : s->nest->updated < 0 ? 4 * threads : threads;
    while (count_tiles(s) < wanted && rows->block > 1 && !rows->is_serial)
        rows->block = (rows->block + 1) / 2;
    while (count_tiles(s) < wanted && columns->block > SHARED_COLUMNS && !is_whole)
        columns->block = (columns->block / 2 + SHARED_COLUMNS - 1) & -SHARED_COLUMNS;
}

/* Lays out one thread's part of the workspace as if it were all of it, and then repeats it. */
static void reserve_workspace(wick_plan *plan, wick_indexed_schedule *s) {
    const size_t columns = (size_t)s->axes[0].block, rows = (size_t)s->axes[1].block;
    const size_t widest = (size_t)(s->uses_cells ? widest_feed(s->nest) : s->nest->sites[0].size);
    s->pitch = (columns * widest + WICK_PICK_BYTES - 1) & -(size_t)WICK_PICK_BYTES;
    size_t padded = 0;
    for (int i = 0; i < s->nest->site_count; i++)
        padded += s->uses_cells && s->nest->sites[i].is_padded;
    s->pads = wick_reserve(plan, padded, s->pitch);
    s->threads = plan->workspace;
    plan->workspace = 0;
    const bool is_strided =
        s->uses_cells && s->axes[0].steps[0] != (uint64_t)s->nest->sites[0].size;
    if (s->uses_cells) {
        const size_t tabulated = s->is_tabulated ? s->cells : 0;
        s->table_at = wick_reserve(plan, s->is_tabulated, wick_table_bytes(s));
        s->columns_at = wick_reserve(plan, tabulated * columns, sizeof(wick_word));
        s->cells_at = wick_reserve(plan, rows * s->cells, sizeof(wick_word));
        s->stage_at = wick_reserve(plan, rows * (size_t)staged_cells(s, &s->axes[0]), s->pitch);
    }
    if (is_strided || wick_indexed_row_axis(s) >= 0)
        s->buffer_at = wick_reserve(plan, rows, s->pitch);
    s->per_thread = plan->workspace;
    plan->workspace = s->threads;
    wick_reserve(plan, (size_t)plan->threads, s->per_thread);
}

void wick_indexed_schedule_cpu(wick_plan *plan, wick_indexed_schedule *s) {
    const wick_index_nest *nest = s->nest;
    s->leaves = plan->signature->kernels[plan->level].table;
    s->taps = (size_t)at_most(s->values[nest->taps], INT32_MAX);
    s->outer_feeds = 0;
    s->cells = 1;
    for (int i = 0; i < nest->feed_count; i++) {
        s->outer_feeds += !nest->feeds[i].is_in_window;
        s->cells += cells_of(s, &nest->feeds[i]);
    }
    const double worth = choose_columns(s) * (double)s->points / WICK_CYCLES_PER_THREAD;
    s->is_tabulated = s->uses_cells && is_along(s, &s->axes[0]);
    for (int i = 0; i < nest->feed_count; i++)
        s->supplies[i] = (uint8_t)supply_along(s, &s->axes[0], &nest->feeds[i]);
    const int threads = worth < 2                        ? 1
                        : worth < plan->context->threads ? (int)worth
                                                         : plan->context->threads;
    choose_tile(s, threads);
    plan->threads = (int)at_most(threads, count_tiles(s));
    s->streams = s->uses_cells && nest->updated < 0 && plan->level > 0 &&
                 plan->context->movers->fence &&
                 (size_t)s->points > plan->context->cache_bytes / 2 / (size_t)nest->sites[0].size;
    plan->variant = !s->uses_cells                 ? "scalar"
                    : s->is_tabulated              ? "tabulated"
                    : staged_cells(s, &s->axes[0]) ? "strided"
                                                   : "contiguous";
    reserve_workspace(plan, s);
}
