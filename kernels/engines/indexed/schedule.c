/* An indexed op's tiles on the CPU: their size, their order, their threads and their workspace. */
#include "tiles.h"

enum {
    TILE_ROWS = 256,
    TILE_POINTERS = 2048,
    TILE_POINTS = 16384, /* a larger tile would leave threads too few to share */
    STAGE_BYTES =
        48 * 1024, /* if no two pointers shared a row; what is used should fit the L1 cache */
    MOVED_BYTES = 16 * 1024, /* for one row, whose columns can be cut at no cost */
    ALIASED_BYTES = 512, /* rows at a multiple of this pitch would share a few sets of the cache */
    SHARED_COLUMNS = 64  /* rows are not cut shorter than this for the sake of threads */
};

static void count_pointers(wick_indexed_schedule *s) {
    const wick_index_nest *nest = s->nest;
    s->taps = (size_t)wick_lesser(s->values[nest->taps], INT32_MAX);
    s->line_taps = nest->line_taps < 0 ? 1 : (size_t)s->values[nest->line_taps];
    s->outer_loads = 0;
    s->pointers = 1;
    s->widest = (size_t)nest->accesses[0].size;
    for (int i = 0; i < nest->load_count; i++) {
        s->outer_loads += !nest->loads[i].is_in_window;
        s->pointers += wick_pointers_of(s, &nest->loads[i]);
        s->widest = (size_t)wick_greater((int64_t)s->widest, nest->loads[i].size);
    }
}

static int64_t count_folded_pointers(const wick_indexed_schedule *s) {
    const wick_folding *folding = s->nest->folding;
    return 1 + folding->outer_loads + folding->inner_loads * wick_folded_taps(s);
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
    const bool is_whole =
        wick_is_serial(columns) || s->runs > 1 || s->is_separated || wick_indexed_row_axis(s) >= 0;
    const bool shares_rows = s->method == WICK_BY_GATHERING && s->steady_axes & 2;
    const int64_t together = shares_rows       ? WICK_GATHERED_ROWS
                             : s->is_tabulated ? WICK_SHUFFLED_ROWS
                                               : 1;
    int64_t limit =
        s->method == WICK_BY_ROWS ? wick_column_limit(s, columns) : TILE_POINTS / together;
    if (s->method == WICK_BY_FOLDING)
        limit = wick_greater(TILE_POINTERS / count_folded_pointers(s), 1);
    if (s->staged_pointers > 0)
        limit = wick_lesser(
            limit,
            wick_greater(MOVED_BYTES / (int64_t)(s->staged_pointers * s->widest) & -SHARED_COLUMNS,
                         SHARED_COLUMNS));
    s->blocks[0] = is_whole ? columns->size : wick_lesser(columns->size, limit);
    const int64_t staged = s->is_separated
                               ? (int64_t)wick_separated_pitch(s)
                               : (int64_t)(s->staged_pointers * s->widest) * s->blocks[0];
    int64_t fitting = wick_lesser(TILE_POINTS / s->blocks[0], TILE_ROWS);
    if (s->method == WICK_BY_ROWS)
        fitting = wick_lesser(fitting, wick_lesser(TILE_POINTERS / (int64_t)(s->runs * s->pointers),
                                                   STAGE_BYTES / (staged + 1)));
    const int64_t groups = shares_rows ? 1 : wick_greater(fitting / together, 1);
    s->blocks[1] = wick_lesser(
        wick_even_piece(wick_pieces(rows->size, together), groups) * together, rows->size);

    /* Each task of an update walks all of its serial axes, so it is cut no more than it must be. */
    const int64_t wanted = threads == 1 ? 1 : s->nest->updated < 0 ? 4 * threads : threads;
    while (count_tasks(s) < wanted && s->blocks[1] > together && !wick_is_serial(rows))
        s->blocks[1] = wick_round_up((s->blocks[1] + 1) / 2, together);
    const int64_t least = s->method == WICK_BY_FOLDING ? 1 : SHARED_COLUMNS;
    while (count_tasks(s) < wanted && s->blocks[0] > least && !is_whole)
        s->blocks[0] = wick_round_up(s->blocks[0] / 2, least);
}

/* Tiles follow the output. But if their pointers are prepared, they go along the steady axes first,
 * where each can reuse the last one's; and along tabulated columns last. Rows that are gathered
 * together come last too, so that they stay in the cache. */
static int due_pass(const wick_indexed_schedule *s, int axis) {
    const bool is_steady = s->steady_axes >> axis & 1;
    if (s->method == WICK_BY_GATHERING)
        return axis == 1 && is_steady;
    return !wick_is_prepared(s) || (axis != 1 && is_steady) ? 0 : axis > 0 ? 1 : 2;
}

static void choose_order(wick_indexed_schedule *s) {
    int count = 0;
    for (int pass = 0; pass < 3; pass++)
        for (int axis = 0; axis < s->axes.rank; axis++)
            if (due_pass(s, axis) == pass)
                s->order[count++] = axis;
}

/* A row of padding is read as any other row would be: a shuffle may reach anywhere in it. */
static wick_byte_range measure_pad(const wick_indexed_schedule *s) {
    wick_byte_range pad = {0, (int64_t)s->pitch};
    for (int i = 0; i < s->nest->load_count; i++) {
        const wick_row_load *load = &s->nest->loads[i];
        if (s->routes[i] != WICK_LOAD_TABULATED || !wick_has_padding_rows(s, load))
            continue;
        const wick_byte_range row = wick_readable_row(s, &s->axes.at[0], load);
        pad.first = wick_lesser(pad.first, row.first & -(int64_t)WICK_LINE_BYTES);
        pad.end = wick_greater(pad.end, wick_round_up(row.end, WICK_LINE_BYTES));
    }
    return pad;
}

static void reserve_for_body(wick_plan *plan, wick_indexed_schedule *s, bool is_padded) {
    const size_t columns = (size_t)s->blocks[0], rows = (size_t)s->blocks[1];
    if (s->is_tabulated) {
        s->table_at = wick_reserve(plan, 1, wick_table_bytes(s));
        s->columns_at = wick_reserve(plan, columns * s->pointers, sizeof(wick_word));
    }
    const size_t repeats = s->is_tabulated ? -rows % WICK_SHUFFLED_ROWS : 0;
    s->pointers_at =
        wick_reserve(plan, (rows + repeats) * s->runs * s->pointers, sizeof(wick_word));
    s->padding_at =
        wick_reserve(plan, is_padded * rows * s->pointers, sizeof(wick_padding_pointer));
    if (s->is_separated)
        s->lines_at = wick_reserve(plan, rows, wick_separated_pitch(s));
    if (s->staged_pointers > 0) {
        s->staged_at = wick_reserve(plan, (size_t)s->nest->load_count, sizeof(wick_staged_rows));
        s->sources_at = wick_reserve(plan, rows * s->staged_pointers, sizeof(uint64_t));
        s->stage_at = wick_reserve(plan, rows * s->staged_pointers, s->pitch);
    }
}

/* Lays out one thread's part of the workspace as if it were all of it, and then repeats it. */
static void reserve_workspace(wick_plan *plan, wick_indexed_schedule *s) {
    s->pitch = (size_t)wick_round_up(s->blocks[0] * (ptrdiff_t)s->widest, WICK_SLACK_BYTES);
    s->pitch += s->pitch % ALIASED_BYTES == 0 ? WICK_LINE_BYTES : 0;
    size_t padded = 0;
    for (int i = 0; i < s->nest->access_count; i++)
        padded += s->method == WICK_BY_ROWS && s->nest->accesses[i].is_padded;
    s->pad = padded ? measure_pad(s) : (wick_byte_range){0, 0};
    s->pads = wick_reserve(plan, padded, (size_t)(s->pad.end - s->pad.first));
    s->threads = plan->workspace;
    plan->workspace = 0;
    if (s->method == WICK_BY_ROWS)
        reserve_for_body(plan, s, padded > 0);
    if (s->method == WICK_BY_FOLDING)
        s->pointers_at = wick_reserve(plan, (size_t)(s->blocks[0] * count_folded_pointers(s)),
                                      sizeof(wick_word));
    if (wick_is_buffered(s) || wick_indexed_row_axis(s) >= 0)
        s->buffer_at = wick_reserve(plan, (size_t)s->blocks[1], s->pitch);
    s->per_thread = plan->workspace;
    plan->workspace = s->threads;
    wick_reserve(plan, (size_t)plan->threads, s->per_thread);
}

/* As for a map, stores bypass the cache only if the call would push them out of it anyway. */
static bool should_stream(const wick_plan *plan, const wick_indexed_schedule *s) {
    const size_t most_points =
        (size_t)plan->context->caches.last / 2 / (size_t)s->nest->accesses[0].size;
    return s->method == WICK_BY_ROWS && s->nest->updated < 0 && wick_can_stream(plan) &&
           (size_t)s->axes.count > most_points;
}

/* A window's table and stage are its usual way, and so are not counted. */
static void say_why_slow(wick_plan *plan, const wick_indexed_schedule *s) {
    if (s->method == WICK_BY_POINTS && plan->target != WICK_TARGET_PORTABLE)
        wick_mark_slow(plan, -1, "it runs one element at a time, as no axis suits vectors");
    for (int i = 0; s->method == WICK_BY_ROWS && s->taps == 1 && i < s->nest->load_count; i++)
        if (s->routes[i] == WICK_LOAD_MOVED && s->nest->loads[i].access >= 0)
            wick_mark_slow(plan, s->nest->accesses[s->nest->loads[i].access].operand, WICK_STRIDED);
}

static const char *variant_of(const wick_indexed_schedule *s) {
    static const char *const names[] = {"scalar", "gathered", "folded", "contiguous"};
    return s->is_tabulated ? "tabulated" : s->staged_pointers ? "strided" : names[s->method];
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
    plan->variant = variant_of(s);
    say_why_slow(plan, s);
    reserve_workspace(plan, s);
}
