/* An indexed op's tiles on the CPU: their size, their order, their threads and their workspace. */
#include "table.h"

enum {
    TILE_ROWS = 64,
    TILE_POINTERS = 2048,
    TILE_POINTS = 16384, /* a larger tile would leave threads too few to share */
    STAGE_BYTES =
        48 * 1024, /* if no two pointers shared a row; what is used should fit the L1 cache */
    MOVED_BYTES = 16 * 1024, /* for one row, whose columns can be cut at no cost */
    ALIASED_BYTES = 512, /* rows at a multiple of this pitch would share a few sets of the cache */
    MOST_LAG = 16,
    TABULATED_ROWS = 4, /* at least, since each shuffle is loaded once for a tile */
    SHARED_COLUMNS = 64 /* rows are not cut shorter than this for the sake of threads */
};

static void count_pointers(wick_indexed_schedule *s) {
    const wick_index_nest *nest = s->nest;
    s->taps = (size_t)wick_lesser(s->values[nest->taps], INT32_MAX);
    s->outer_loads = 0;
    s->pointers = 1;
    s->widest = (size_t)nest->accesses[0].size;
    for (int i = 0; i < nest->load_count; i++) {
        s->outer_loads += !nest->loads[i].is_in_window;
        s->pointers += wick_pointers_of(s, &nest->loads[i]);
        s->widest = (size_t)wick_greater((int64_t)s->widest, nest->loads[i].size);
    }
}

static int64_t count_tasks(const wick_indexed_schedule *s) {
    int64_t count = 1;
    for (int axis = 0; axis < s->axes.rank; axis++)
        count *= wick_blocks_of(s, axis);
    return count;
}

static void choose_tile(wick_indexed_schedule *s, int threads) {
    const wick_axis *columns = &s->axes.at[0], *rows = &s->axes.at[1];
    for (int axis = 2; axis < s->axes.rank; axis++)
        s->blocks[axis] = 1;
    const bool is_whole = wick_is_serial(columns) || s->runs > 1 || wick_indexed_row_axis(s) >= 0;
    int64_t limit = s->uses_vectors ? wick_column_limit(s, columns) : TILE_POINTS;
    if (s->staged_pointers > 0 && !s->is_tabulated)
        limit = wick_lesser(
            limit,
            wick_greater(MOVED_BYTES / (int64_t)(s->staged_pointers * s->widest) & -SHARED_COLUMNS,
                         SHARED_COLUMNS));
    s->blocks[0] = is_whole ? columns->size : wick_lesser(columns->size, limit);
    const int64_t staged = (int64_t)(s->staged_pointers * s->widest) * s->blocks[0];
    int64_t fitting = wick_lesser(TILE_POINTS / s->blocks[0], TILE_ROWS);
    if (s->uses_vectors)
        fitting = wick_lesser(fitting, wick_lesser(TILE_POINTERS / (int64_t)(s->runs * s->pointers),
                                                   STAGE_BYTES / (staged + 1)));
    s->blocks[1] =
        wick_even_piece(rows->size, wick_greater(fitting, s->is_tabulated ? TABULATED_ROWS : 1));

    /* Each task of an update walks all of its serial axes, so it is cut no more than it must be. */
    const int64_t wanted = threads == 1 ? 1 : s->nest->updated < 0 ? 4 * threads : threads;
    while (count_tasks(s) < wanted && s->blocks[1] > 1 && !wick_is_serial(rows))
        s->blocks[1] = (s->blocks[1] + 1) / 2;
    while (count_tasks(s) < wanted && s->blocks[0] > SHARED_COLUMNS && !is_whole)
        s->blocks[0] = wick_round_up(s->blocks[0] / 2, SHARED_COLUMNS);
}

/* Tiles follow the output. But if they are staged, they go along the steady axes first, where each
 * can reuse the last one's pointers; and along tabulated columns last. */
static void choose_order(wick_indexed_schedule *s) {
    int count = 0;
    for (int pass = 0; pass < 3; pass++) {
        for (int axis = 0; axis < s->axes.rank; axis++) {
            const bool is_early = axis != 1 && wick_is_steady(s, &s->axes.at[axis]);
            const int due = !wick_has_table(s) || is_early ? 0 : axis > 0 ? 1 : 2;
            if (due == pass)
                s->order[count++] = (int8_t)axis;
        }
    }
}

static size_t whole_shuffles(size_t bytes) {
    return (size_t)wick_round_up((ptrdiff_t)bytes, WICK_SHUFFLE_BYTES);
}

/* Lays out one thread's part of the workspace as if it were all of it, and then repeats it. */
static void reserve_workspace(wick_plan *plan, wick_indexed_schedule *s) {
    const size_t columns = (size_t)s->blocks[0], rows = (size_t)s->blocks[1];
    const bool is_strided = s->axes.at[0].strides[0] != s->nest->accesses[0].size;
    s->most_lag =
        s->is_tabulated && s->stages_all ? (size_t)wick_lesser((int64_t)s->taps - 1, MOST_LAG) : 0;
    s->pitch = whole_shuffles(columns * s->widest) + whole_shuffles(s->most_lag * s->widest);
    s->pitch += s->pitch % ALIASED_BYTES == 0 ? WICK_LINE_BYTES : 0;
    size_t padded = 0;
    for (int i = 0; i < s->nest->access_count; i++)
        padded += s->uses_vectors && s->nest->accesses[i].is_padded;
    s->pads = wick_reserve(plan, padded, s->pitch);
    s->threads = plan->workspace;
    plan->workspace = 0;
    if (s->uses_vectors) {
        s->table_at = wick_reserve(plan, wick_has_table(s), wick_table_bytes(s));
        s->columns_at = wick_reserve(plan, s->is_tabulated * (columns + s->most_lag) * s->pointers,
                                     sizeof(wick_word));
        s->pointers_at = wick_reserve(plan, rows * s->runs * s->pointers, sizeof(wick_word));
        s->sources_at = wick_reserve(plan, rows * s->staged_pointers, sizeof(uint64_t));
        s->stage_at = wick_reserve(plan, rows * s->staged_pointers, s->pitch);
    }
    if ((s->uses_vectors && is_strided) || wick_indexed_row_axis(s) >= 0)
        s->buffer_at = wick_reserve(plan, rows, s->pitch);
    s->per_thread = plan->workspace;
    plan->workspace = s->threads;
    wick_reserve(plan, (size_t)plan->threads, s->per_thread);
}

/* As for a map, stores bypass the cache only if the call would push them out of it anyway. */
static bool should_stream(const wick_plan *plan, const wick_indexed_schedule *s) {
    const size_t most_points =
        (size_t)plan->context->caches.last / 2 / (size_t)s->nest->accesses[0].size;
    return s->uses_vectors && s->nest->updated < 0 && wick_can_stream(plan) &&
           (size_t)s->axes.count > most_points;
}

/* A window's table and stage are its usual way, and so are not counted. */
static void say_why_slow(wick_plan *plan, const wick_indexed_schedule *s) {
    if (!s->uses_vectors && plan->target != WICK_TARGET_PORTABLE)
        wick_mark_slow(plan, -1, "it runs one element at a time, as no axis suits vectors");
    for (int i = 0; s->uses_vectors && s->taps == 1 && i < s->nest->load_count; i++)
        if (s->routes[i] == WICK_LOAD_MOVED && s->nest->loads[i].access >= 0)
            wick_mark_slow(plan, s->nest->accesses[s->nest->loads[i].access].operand, WICK_STRIDED);
}

void wick_indexed_schedule_cpu(wick_plan *plan, wick_indexed_schedule *s) {
    s->leaves = plan->leaves;
    s->leaves = s->is_wide ? s->leaves->wide : s->leaves;
    count_pointers(s);
    const int threads =
        wick_threads_worth(plan->context, wick_choose_columns(plan, s) * (double)s->axes.count);
    choose_tile(s, threads);
    choose_order(s);
    s->tasks = (size_t)count_tasks(s);
    plan->streams = should_stream(plan, s);
    plan->threads = (int)wick_lesser(threads, (int64_t)s->tasks);
    plan->variant = !s->uses_vectors     ? "scalar"
                    : s->is_tabulated    ? "tabulated"
                    : s->staged_pointers ? "strided"
                                         : "contiguous";
    say_why_slow(plan, s);
    reserve_workspace(plan, s);
}
