/* Running one tile: locating its rows, staging those that a body cannot reach, and calling it. */
#include "tiles.h"

enum {
    PEELED_ROW_BYTES = 1024 /* a shorter row isn't worth splitting so that it can stream */
};

static wick_grid grid_at(uint64_t address, uint64_t pitch, uint64_t step) {
    return (wick_grid){(char *)(uintptr_t)address, (ptrdiff_t)pitch, (ptrdiff_t)step};
}

static void move(const wick_indexed_tile *tile, wick_grid to, wick_grid from, int64_t rows,
                 int size) {
    tile->plan->context->movers->move[wick_log2(size)](to, from, rows, tile->columns);
}

static bool run_points(wick_indexed_tile *tile, wick_grid to) {
    const wick_indexed_schedule *s = tile->schedule;
    wick_walk *walk = &tile->walk;
    uint64_t steps[WICK_MAX_SITES];
    for (int i = 0; i < s->nest->site_count; i++)
        steps[i] = i ? s->axes[0].steps[i] : (uint64_t)to.step;
    walk->origins[0] = (uintptr_t)to.data;
    walk->count = tile->columns;
    walk->loop = s->axes[0].loop;
    walk->steps = steps;
    int64_t row = 0;
    for (; row < tile->rows && s->nest->points(walk); row++) {
        for (int i = 0; i < s->nest->site_count; i++)
            walk->origins[i] += i ? s->axes[1].steps[i] : (uint64_t)to.pitch;
        if (s->axes[1].loop >= 0)
            walk->at[s->axes[1].loop]++;
    }
    walk->steps = NULL;
    return row == tile->rows;
}

/* Stages one cell of every row, and points it there. Padding needs no staging, and nor does a row
 * that repeats the last. Returns where the next cell's rows go. */
static char *stage_cell(const wick_indexed_tile *tile, size_t cell, size_t feed, wick_word *cells,
                        char *stage) {
    const wick_indexed_schedule *s = tile->schedule;
    const int site = s->nest->feeds[feed].site, size = s->nest->feeds[feed].size;
    const uint64_t pad = tile->walk.pads[site], pitch = s->pitch;
    const size_t stride = s->cells;
    uint64_t sources[WICK_TILE_ROWS], last = 0, staged = (uintptr_t)stage - pitch;
    size_t count = 0;
    for (wick_word *at = cells + cell, *end = at + (size_t)tile->rows * stride; at < end;
         at += stride) {
        if (at->u64 == pad)
            continue;
        if (at->u64 != last) {
            sources[count++] = last = at->u64;
            staged += pitch;
        }
        at->u64 = staged;
    }
    if (s->supplies[feed] == WICK_SUPPLY_TABULATED)
        wick_stage_tabulated(tile, cell, stage, sources, count);
    for (size_t i = 0; s->supplies[feed] == WICK_SUPPLY_MOVED && i < count; i++)
        move(tile, (wick_grid){stage + i * pitch, 0, size},
             grid_at(sources[i], 0, s->axes[0].steps[site]), 1, size);
    return stage + count * pitch;
}

/* Points a tabulated cell of every row at what needs no staging, if it is so. */
static bool redirect_cell(const wick_indexed_tile *tile, size_t cell, size_t feed,
                          wick_word *cells) {
    const wick_indexed_schedule *s = tile->schedule;
    const wick_table_entry *entry = &((wick_table *)(tile->workspace + s->table_at))->entries[cell];
    if (entry->kind > WICK_ENTRY_ADJACENT)
        return false;
    const uint64_t shift = ((wick_word *)(tile->workspace + s->columns_at))[cell].u64;
    for (int64_t row = 0; row < tile->rows; row++, cells += s->cells) {
        if (entry->kind == WICK_ENTRY_VALUES)
            cells[cell].u64 = (uintptr_t)entry->data;
        else if (cells[cell].u64 != tile->walk.pads[s->nest->feeds[feed].site])
            cells[cell].u64 += shift;
    }
    return true;
}

/* Returns the feeds that are splats. */
static uint32_t supply_feeds(const wick_indexed_tile *tile, wick_word *cells) {
    const wick_indexed_schedule *s = tile->schedule;
    const size_t feeds = (size_t)s->nest->feed_count, inner = feeds - s->outer_feeds;
    char *stage = tile->workspace + s->stage_at;
    uint32_t splats = 0;
    for (size_t feed = 0; feed < feeds; feed++) {
        const wick_supply supply = s->supplies[feed];
        const size_t count = supply < WICK_SUPPLY_MOVED ? 0 : feed < s->outer_feeds ? 1 : s->taps;
        splats |= (uint32_t)(supply == WICK_SUPPLY_SPLAT) << feed;
        for (size_t tap = 0, cell = 1 + feed; tap < count; tap++, cell += inner)
            if (supply == WICK_SUPPLY_MOVED || !redirect_cell(tile, cell, feed, cells))
                stage = stage_cell(tile, cell, feed, cells, stage);
    }
    return splats;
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

/* The portable target has no bodies, but a copy needs none. */
static void copy_rows(const wick_indexed_tile *tile, const wick_cell_tile *rows) {
    const int size = tile->schedule->nest->sites[0].size;
    for (const wick_word *cells = rows->cells; cells < rows->cells + 2 * rows->rows; cells += 2)
        move(tile, grid_at(cells[0].u64, 0, (uint64_t)size),
             grid_at(cells[1].u64, 0, rows->splats ? 0 : (uint64_t)size), 1, size);
}

static bool run_cells(wick_indexed_tile *tile, wick_grid to, bool is_buffered) {
    const wick_indexed_schedule *s = tile->schedule;
    wick_word *cells = (wick_word *)(tile->workspace + s->cells_at);
    wick_walk *walk = &tile->walk;
    if (s->is_tabulated && !wick_tabulate(tile))
        return false;
    walk->along = s->is_tabulated ? 0 : UINT64_MAX;
    walk->others = UINT64_MAX;
    walk->count = tile->rows;
    walk->loop = s->axes[1].loop;
    walk->steps = s->axes[1].steps;
    if (!s->nest->locate(walk, cells))
        return false;
    for (int64_t row = 0; is_buffered && row < tile->rows; row++)
        cells[(size_t)row * s->cells].u64 = (uintptr_t)(to.data + row * to.pitch);
    wick_cell_tile rows = {.rows = (size_t)tile->rows,
                           .taps = s->taps,
                           .cells_per_row = s->cells,
                           .end = (size_t)tile->columns,
                           .cells = cells,
                           .splats = supply_feeds(tile, cells)};
    if (s->leaves->body)
        run_body(tile, &rows, s->streams && !is_buffered);
    else
        copy_rows(tile, &rows);
    return true;
}

bool wick_run_indexed_tile(wick_indexed_tile *tile) {
    const wick_indexed_schedule *s = tile->schedule;
    const int size = s->nest->sites[0].size;
    const wick_grid out = grid_at(tile->walk.origins[0], s->axes[1].steps[0], s->axes[0].steps[0]);
    const bool is_buffered = tile->is_in_place || (s->uses_cells && out.step != size);
    const wick_grid to =
        is_buffered ? (wick_grid){tile->workspace + s->buffer_at, (ptrdiff_t)s->pitch, size} : out;
    if (!(s->uses_cells ? run_cells(tile, to, is_buffered) : run_points(tile, to)))
        return false;
    if (is_buffered)
        move(tile, out, to, tile->rows, size);
    return true;
}
