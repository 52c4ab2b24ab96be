/* Running one tile of an indexed op: point by point, or by locating its rows for a vector body. */
#include "tiles.h"

enum {
    WALKED_ROW_BYTES = 512,
    PEELED_ROW_BYTES = 1024 /* a shorter row isn't worth splitting so that it can stream */
};

static wick_grid grid_at(uint64_t address, ptrdiff_t pitch, ptrdiff_t step) {
    return (wick_grid){(char *)(uintptr_t)address, pitch, step};
}

void wick_aim_walk(wick_indexed_tile *tile, int axis, int64_t count) {
    tile->walk.count = count;
    tile->walk.loop = wick_loop_of(&tile->schedule->axes.at[axis]);
    tile->walk.steps = tile->schedule->axes.at[axis].strides;
}

void wick_step_walk(wick_indexed_tile *tile, int axis, int64_t distance) {
    const wick_axis *along = &tile->schedule->axes.at[axis];
    for (int i = 0; i < tile->schedule->nest->access_count; i++)
        tile->walk.origins[i] += (uint64_t)distance * (uint64_t)along->strides[i];
    if (wick_loop_of(along) >= 0)
        tile->walk.at[wick_loop_of(along)] += distance;
}

/* If the points of a row leap about one short row of an operand, fetches that of the next row. */
static void prefetch_next_row(const wick_indexed_tile *tile) {
    const wick_indexed_schedule *s = tile->schedule;
    for (int i = 0; i < s->nest->access_count; i++) {
        const int slot = (int)s->nest->accesses[i].chosen_slot;
        const uint64_t bytes = slot < 0 ? 0 : wick_dense_bytes(s, i, slot);
        if (s->axes.at[0].strides[i] == 0 && s->axes.at[1].strides[i] != 0 &&
            wick_is_worth_fetching(bytes, tile->columns))
            wick_prefetch_bytes(tile->walk.origins[i] + (uint64_t)s->axes.at[1].strides[i], bytes);
    }
}

/* Scalar code takes over at an index that is out of range, and finds the first. */
static bool fold_points(wick_indexed_tile *tile) {
    const wick_indexed_schedule *s = tile->schedule;
    const wick_folding *folding = s->nest->folding;
    wick_word *pointers = (wick_word *)(tile->workspace + s->pointers_at);
    tile->walk.along = tile->walk.others = UINT64_MAX;
    if (!folding->locate(&tile->walk, pointers))
        return s->nest->points(&tile->walk);
    s->leaves->folding_body(pointers, (size_t)tile->columns, (size_t)wick_folded_taps(s),
                            (size_t)s->values[folding->length]);
    return true;
}

/* Gathering code takes all of the rows at once, if they have the same subscripts. */
static bool run_points(wick_indexed_tile *tile, const wick_grid *buffer) {
    const wick_indexed_schedule *s = tile->schedule;
    const int64_t together = s->method == WICK_BY_GATHERING && s->steady_axes & 2 ? tile->rows : 1;
    ptrdiff_t steps[2][WICK_MAX_ACCESSES];
    wick_aim_walk(tile, 0, tile->columns);
    for (int i = 0; buffer && i < s->nest->access_count; i++) {
        steps[0][i] = i ? s->axes.at[0].strides[i] : buffer->step;
        steps[1][i] = i ? s->axes.at[1].strides[i] : buffer->pitch;
    }
    tile->walk.steps = buffer ? steps[0] : s->axes.at[0].strides;
    const ptrdiff_t *row_steps = buffer ? steps[1] : s->axes.at[1].strides;
    int64_t row = 0;
    for (; row < tile->rows; row += together, wick_step_walk(tile, 1, together)) {
        if (buffer)
            tile->walk.origins[0] = (uintptr_t)(buffer->data + row * buffer->pitch);
        prefetch_next_row(tile);
        const bool is_done = s->method == WICK_BY_POINTS ? s->nest->points(&tile->walk)
                             : s->method == WICK_BY_FOLDING
                                 ? fold_points(tile)
                                 : s->leaves->gather(&tile->walk, together, row_steps);
        if (!is_done)
            break;
    }
    tile->walk.steps = NULL;
    return row == tile->rows;
}

/* The portable target has no bodies, but a copy needs none. */
static void copy_rows(const wick_indexed_tile *tile, const wick_indirect_tile *rows) {
    const ptrdiff_t size = (ptrdiff_t)tile->schedule->nest->accesses[0].size;
    for (const wick_word *pointers = rows->pointers; pointers < rows->pointers + 2 * rows->rows;
         pointers += 2)
        tile->plan->context->movers->move[wick_log2(size)](
            grid_at(pointers[0].u64 + rows->shifts[0], 0, size),
            grid_at(pointers[1].u64 + rows->shifts[1], 0, size), 1, (ptrdiff_t)rows->end);
}

/* Streaming needs rows that start on a cache line, so long rows that don't are split at one; but
 * not if they are tabulated, as their shuffles count from the first column. */
static void run_body(const wick_indexed_tile *tile, wick_indirect_tile *rows, bool may_stream) {
    const wick_indexed_schedule *s = tile->schedule;
    const size_t size = (size_t)s->nest->accesses[0].size, end = rows->end;
    const size_t head = -(rows->pointers->u64 + rows->shifts[0]) % WICK_LINE_BYTES;
    const uint64_t pitches = (uint64_t)s->axes.at[1].strides[0] | (s->runs > 1 ? end * size : 0);
    if (may_stream && pitches % WICK_LINE_BYTES == 0 &&
        (head == 0 || (end * size >= PEELED_ROW_BYTES && !s->is_tabulated))) {
        rows->end = head / size;
        if (head > 0)
            s->leaves->body(rows);
        rows->first = rows->end;
        rows->end = end;
        rows->has_slack &= head == 0;
        rows->stream = true;
    }
    tile->body(rows);
}

/* A shuffling body takes several rows at a time, and makes up their number with the last one. */
static void repeat_last_row(const wick_indirect_tile *rows, wick_word *pointers) {
    const size_t count = rows->pointers_per_row;
    for (size_t row = rows->rows; row % WICK_SHUFFLED_ROWS != 0; row++)
        memcpy(pointers + row * count, pointers + (row - 1) * count, count * sizeof *pointers);
}

/* Short rows cost as much to locate as to copy, so the two are done together. */
static bool copies_as_it_walks(const wick_indexed_tile *tile) {
    const wick_indexed_schedule *s = tile->schedule;
    return s->nest->copy_rows && s->routes[0] == WICK_LOAD_DIRECT && s->runs == 1 &&
           !(s->steady_axes & 2) && tile->columns * s->nest->accesses[0].size <= WALKED_ROW_BYTES;
}

/* To a body, each run of a row is a row of its own. */
static bool run_vectors(wick_indexed_tile *tile, const wick_grid *buffer) {
    const wick_indexed_schedule *s = tile->schedule;
    wick_word *pointers = (wick_word *)(tile->workspace + s->pointers_at);
    if (!buffer && copies_as_it_walks(tile)) {
        wick_aim_walk(tile, 1, tile->rows);
        return s->nest->copy_rows(&tile->walk, (size_t)(tile->columns * s->nest->accesses[0].size));
    }
    wick_indirect_tile *rows = &tile->indirect;
    rows->rows = (size_t)tile->rows * s->runs;
    rows->taps = s->taps;
    rows->line_taps = s->line_taps;
    rows->pointers_per_row = s->pointers;
    rows->first = 0;
    rows->end = (size_t)tile->columns / s->runs;
    rows->pointers = pointers;
    rows->splats = s->splats;
    rows->has_slack = s->stages_all;
    rows->stream = false;
    tile->body = s->leaves->body;
    if ((s->is_tabulated && !wick_tabulate(tile)) || !wick_aim_pointers(tile, pointers))
        return false;
    if (s->staged_pointers > 0)
        wick_stage_rows(tile, pointers);
    if (s->is_separated)
        wick_fold_lines(tile, pointers);
    wick_word *to = pointers;
    for (ptrdiff_t row = 0; buffer && row < tile->rows; row++)
        for (size_t run = 0; run < s->runs; run++, to += s->pointers)
            to->u64 = (uintptr_t)(buffer->data + row * buffer->pitch) +
                      run * rows->end * (size_t)buffer->step - rows->shifts[0];
    if (s->is_tabulated)
        repeat_last_row(rows, pointers);
    if (tile->body)
        run_body(tile, rows, tile->plan->streams && !buffer);
    else
        copy_rows(tile, rows);
    return true;
}

bool wick_run_indexed_tile(wick_indexed_tile *tile) {
    const wick_indexed_schedule *s = tile->schedule;
    const int size = (int)s->nest->accesses[0].size;
    const wick_grid out =
        grid_at(tile->walk.origins[0], s->axes.at[1].strides[0], s->axes.at[0].strides[0]);
    if (!tile->is_in_place && !wick_is_buffered(s))
        return (s->method == WICK_BY_ROWS ? run_vectors : run_points)(tile, NULL);
    const wick_grid buffer = {tile->workspace + s->buffer_at, (ptrdiff_t)s->pitch, size};
    if (!(s->method == WICK_BY_ROWS ? run_vectors : run_points)(tile, &buffer))
        return false;
    wick_move_grid(tile->plan->context->movers, size, out, buffer, tile->rows, tile->columns);
    return true;
}
