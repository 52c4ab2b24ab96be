/* Running one tile of an indexed op: by scalar code, or by locating its rows for a vector body. */
#include "tiles.h"
#include "../move.h"

enum {
    PEELED_ROW_BYTES = 1024, /* a shorter row isn't worth splitting so that it can stream */
    PREFETCHED_BYTES = 256   /* of a row that an index chose; after that the hardware follows it */
};

static wick_grid grid_at(uint64_t address, uint64_t pitch, uint64_t step) {
    return (wick_grid){(char *)(uintptr_t)address, (ptrdiff_t)pitch, (ptrdiff_t)step};
}

static void aim_walk(wick_indexed_tile *tile, int axis, int64_t count) {
    tile->walk.count = count;
    tile->walk.loop = tile->schedule->axes[axis].loop;
    tile->walk.steps = tile->schedule->axes[axis].steps;
}

/* Moves the walk's first point along an axis. */
static void step_walk(wick_indexed_tile *tile, int axis, int64_t distance) {
    const wick_loop_axis *along = &tile->schedule->axes[axis];
    for (int i = 0; i < tile->schedule->nest->site_count; i++)
        tile->walk.origins[i] += (uint64_t)distance * along->steps[i];
    if (along->loop >= 0)
        tile->walk.at[along->loop] += distance;
}

/* If the points of a row leap about one short row of an operand, fetches that of the next row. */
static void prefetch_next_row(const wick_indexed_tile *tile) {
    const wick_indexed_schedule *s = tile->schedule;
    for (int i = 0; i < s->nest->site_count; i++) {
        const int slot = s->nest->sites[i].chosen_slot;
        const uint64_t bytes = slot < 0 ? 0 : wick_dense_bytes(s, i, slot);
        if (s->axes[0].steps[i] == 0 && s->axes[1].steps[i] != 0 &&
            wick_is_worth_fetching(bytes, tile->columns))
            wick_prefetch_bytes(tile->walk.origins[i] + s->axes[1].steps[i], bytes);
    }
}

static bool run_points(wick_indexed_tile *tile, const wick_grid *buffer) {
    const wick_indexed_schedule *s = tile->schedule;
    uint64_t steps[WICK_MAX_SITES];
    aim_walk(tile, 0, tile->columns);
    for (int i = 0; buffer && i < s->nest->site_count; i++)
        steps[i] = i ? s->axes[0].steps[i] : (uint64_t)buffer->step;
    tile->walk.steps = buffer ? steps : s->axes[0].steps;
    int64_t row = 0;
    for (; row < tile->rows; row++, step_walk(tile, 1, 1)) {
        if (buffer)
            tile->walk.origins[0] = (uintptr_t)(buffer->data + row * buffer->pitch);
        prefetch_next_row(tile);
        if (!s->nest->points(&tile->walk))
            break;
    }
    tile->walk.steps = NULL;
    return row == tile->rows;
}

/* Along a steady axis, each row's cells follow from those of the first. */
static void repeat_first_row(const wick_indexed_tile *tile, wick_word *cells) {
    const wick_indexed_schedule *s = tile->schedule;
    const size_t stride = s->cells;
    for (size_t cell = 0; cell < stride; cell++) {
        const int site = cell == 0 ? 0 : s->nest->feeds[wick_feed_of(s, cell)].site;
        uint64_t word = cells[cell].u64;
        const bool stays =
            site < 0 || (s->nest->sites[site].is_padded && word == tile->walk.pads[site]);
        const uint64_t step = stays ? 0 : s->axes[1].steps[site];
        wick_word *at = &cells[cell];
        for (int64_t left = tile->rows; left > 1; left--)
            (at += stride)->u64 = word += step;
    }
}

bool wick_locate_rows(wick_indexed_tile *tile, wick_word *cells) {
    const wick_indexed_schedule *s = tile->schedule;
    const bool repeats = tile->rows > 1 && wick_is_steady(s, &s->axes[1]);
    tile->walk.along = s->is_tabulated ? 0 : UINT64_MAX;
    tile->walk.others = UINT64_MAX;
    aim_walk(tile, 1, repeats ? 1 : tile->rows);
    if (!s->nest->locate(&tile->walk, cells))
        return false;
    if (repeats)
        repeat_first_row(tile, cells);
    return true;
}

/* Starts to fetch every row that an index chose, so that their waits overlap. */
static void prefetch_chosen_rows(const wick_indexed_tile *tile, const wick_cell_tile *rows) {
    const wick_indexed_schedule *s = tile->schedule;
    for (size_t cell = 1; cell <= s->outer_feeds; cell++) {
        const wick_feed *feed = &s->nest->feeds[cell - 1];
        const size_t bytes = rows->end * (size_t)feed->size;
        if (feed->site < 0 || s->nest->sites[feed->site].chosen_slot < 0)
            continue;
        for (size_t row = 0; row < rows->rows; row++)
            wick_prefetch_bytes(rows->cells[row * s->cells + cell].u64,
                                bytes < PREFETCHED_BYTES ? bytes : PREFETCHED_BYTES);
    }
}

/* The portable target has no bodies, but a copy needs none. */
static void copy_rows(const wick_indexed_tile *tile, const wick_cell_tile *rows) {
    const uint64_t size = (uint64_t)tile->schedule->nest->sites[0].size;
    for (const wick_word *cells = rows->cells; cells < rows->cells + 2 * rows->rows; cells += 2)
        tile->plan->context->movers->move[wick_log2((ptrdiff_t)size)](
            grid_at(cells[0].u64, 0, size), grid_at(cells[1].u64, 0, rows->splats ? 0 : size), 1,
            (ptrdiff_t)rows->end);
}

/* Streaming needs rows that start on a cache line, so long rows that don't are split at one. */
static void run_body(const wick_indexed_tile *tile, wick_cell_tile *rows, bool may_stream) {
    const wick_indexed_schedule *s = tile->schedule;
    const size_t size = (size_t)s->nest->sites[0].size, end = rows->end;
    const size_t head = -rows->cells->u64 % WICK_LINE_BYTES;
    if (may_stream && s->axes[1].steps[0] % WICK_LINE_BYTES == 0 &&
        (head == 0 || end * size >= PEELED_ROW_BYTES)) {
        rows->end = head / size;
        if (head > 0)
            s->leaves->body(rows);
        rows->first = rows->end;
        rows->end = end;
        rows->stream = true;
    }
    s->leaves->body(rows);
}

/* Runs the columns from `first` of every row, to the end of the tile or of a run. */
static bool run_columns(wick_indexed_tile *tile, const wick_grid *buffer, int64_t first,
                        int64_t count) {
    const wick_indexed_schedule *s = tile->schedule;
    wick_word *cells = (wick_word *)(tile->workspace + s->cells_at);
    if (!(wick_has_table(s) ? wick_stage_tile : wick_locate_rows)(tile, cells))
        return false;
    for (int64_t row = 0; buffer && row < tile->rows; row++)
        cells[(size_t)row * s->cells].u64 =
            (uintptr_t)(buffer->data + row * buffer->pitch + first * buffer->step);
    wick_cell_tile rows = {.rows = (size_t)tile->rows,
                           .taps = s->taps,
                           .cells_per_row = s->cells,
                           .end = (size_t)count,
                           .cells = cells,
                           .splats = s->splats};
    if (!wick_has_table(s))
        prefetch_chosen_rows(tile, &rows);
    if (s->leaves->body)
        run_body(tile, &rows, s->streams && !buffer);
    else
        copy_rows(tile, &rows);
    return true;
}

static bool run_cells(wick_indexed_tile *tile, const wick_grid *buffer) {
    const int64_t run = tile->schedule->run;
    for (int64_t first = 0, count; first < tile->columns; first += count) {
        const int64_t left = tile->columns - first;
        count = run ? run - (tile->corner[0] + first) % run : left;
        count = count < left ? count : left;
        if (!run_columns(tile, buffer, first, count))
            return false;
        step_walk(tile, 0, count);
    }
    return true;
}

bool wick_run_indexed_tile(wick_indexed_tile *tile) {
    const wick_indexed_schedule *s = tile->schedule;
    const int size = s->nest->sites[0].size;
    const wick_grid out = grid_at(tile->walk.origins[0], s->axes[1].steps[0], s->axes[0].steps[0]);
    if (!tile->is_in_place && (!s->uses_cells || out.step == size))
        return (s->uses_cells ? run_cells : run_points)(tile, NULL);
    const wick_grid buffer = {tile->workspace + s->buffer_at, (ptrdiff_t)s->pitch, size};
    if (!(s->uses_cells ? run_cells : run_points)(tile, &buffer))
        return false;
    wick_move_grid(tile->plan->context->movers, size, out, buffer, tile->rows, tile->columns);
    return true;
}
