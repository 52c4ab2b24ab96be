/* Running one tile of an indexed op: by scalar code, or by locating its rows for a vector body. */
#include "table.h"

enum {
    PEELED_ROW_BYTES = 1024 /* a shorter row isn't worth splitting so that it can stream */
};

static wick_grid grid_at(uint64_t address, ptrdiff_t pitch, ptrdiff_t step) {
    return (wick_grid){(char *)(uintptr_t)address, pitch, step};
}

static void aim_walk(wick_indexed_tile *tile, int axis, int64_t count) {
    tile->walk.count = count;
    tile->walk.loop = wick_loop_of(&tile->schedule->axes.at[axis]);
    tile->walk.steps = tile->schedule->axes.at[axis].strides;
}

/* Moves the walk's first point along an axis. */
static void step_walk(wick_indexed_tile *tile, int axis, int64_t distance) {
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

static bool run_points(wick_indexed_tile *tile, const wick_grid *buffer) {
    const wick_indexed_schedule *s = tile->schedule;
    ptrdiff_t steps[WICK_MAX_ACCESSES];
    aim_walk(tile, 0, tile->columns);
    for (int i = 0; buffer && i < s->nest->access_count; i++)
        steps[i] = i ? s->axes.at[0].strides[i] : buffer->step;
    tile->walk.steps = buffer ? steps : s->axes.at[0].strides;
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

/* Along a steady axis, each row's pointers follow from those of the first. */
static void repeat_first_row(const wick_indexed_tile *tile, wick_word *pointers) {
    const wick_indexed_schedule *s = tile->schedule;
    const size_t stride = s->runs * s->pointers;
    for (size_t i = 0, pointer = 0; i < stride;
         i++, pointer = pointer + 1 < s->pointers ? pointer + 1 : 0) {
        const int access = pointer == 0 ? 0 : s->nest->loads[wick_load_of(s, pointer)].access;
        uint64_t word = pointers[i].u64;
        const bool stays =
            access < 0 || (s->nest->accesses[access].is_padded && word == tile->walk.pads[access]);
        const uint64_t step = stays ? 0 : (uint64_t)s->axes.at[1].strides[access];
        wick_word *at = &pointers[i];
        for (int64_t left = tile->rows; left > 1; left--)
            (at += stride)->u64 = word += step;
    }
}

bool wick_locate_rows(wick_indexed_tile *tile, wick_word *pointers) {
    const wick_indexed_schedule *s = tile->schedule;
    const bool repeats = wick_is_steady(s, &s->axes.at[1]);
    tile->walk.along = s->is_tabulated ? 0 : UINT64_MAX;
    tile->walk.others = UINT64_MAX;
    aim_walk(tile, 1, repeats ? 1 : tile->rows);
    for (size_t run = 0; run < s->runs; run++) {
        if (run > 0)
            step_walk(tile, 0, tile->columns / (int64_t)s->runs);
        if (!s->nest->locate(&tile->walk, pointers + run * s->pointers))
            return false;
    }
    if (repeats && tile->rows > 1)
        repeat_first_row(tile, pointers);
    return true;
}

/* The portable target has no bodies, but a copy needs none. */
static void copy_rows(const wick_indexed_tile *tile, const wick_indirect_tile *rows) {
    const ptrdiff_t size = (ptrdiff_t)tile->schedule->nest->accesses[0].size;
    for (const wick_word *pointers = rows->pointers; pointers < rows->pointers + 2 * rows->rows;
         pointers += 2)
        tile->plan->context->movers->move[wick_log2(size)](grid_at(pointers[0].u64, 0, size),
                                                           grid_at(pointers[1].u64, 0, size), 1,
                                                           (ptrdiff_t)rows->end);
}

/* Streaming needs rows that start on a cache line, so long rows that don't are split at one. */
static void run_body(const wick_indexed_tile *tile, wick_indirect_tile *rows, bool may_stream) {
    const wick_indexed_schedule *s = tile->schedule;
    const size_t size = (size_t)s->nest->accesses[0].size, end = rows->end;
    const size_t head = -rows->pointers->u64 % WICK_LINE_BYTES;
    const uint64_t pitches = (uint64_t)s->axes.at[1].strides[0] | (s->runs > 1 ? end * size : 0);
    if (may_stream && pitches % WICK_LINE_BYTES == 0 &&
        (head == 0 || end * size >= PEELED_ROW_BYTES)) {
        rows->end = head / size;
        if (head > 0)
            s->leaves->body(rows);
        rows->first = rows->end;
        rows->end = end;
        rows->has_slack &= head == 0;
        rows->stream = true;
    }
    s->leaves->body(rows);
}

/* To a body, each run of a row is a row of its own. */
static bool run_vectors(wick_indexed_tile *tile, const wick_grid *buffer) {
    const wick_indexed_schedule *s = tile->schedule;
    wick_word *pointers = (wick_word *)(tile->workspace + s->pointers_at);
    if (!(wick_has_table(s) ? wick_stage_tile : wick_locate_rows)(tile, pointers))
        return false;
    wick_indirect_tile rows = {.rows = (size_t)tile->rows * s->runs,
                               .taps = s->taps,
                               .pointers_per_row = s->pointers,
                               .end = (size_t)tile->columns / s->runs,
                               .pointers = pointers,
                               .splats = s->splats,
                               .has_slack = s->stages_all};
    for (ptrdiff_t row = 0; buffer && row < tile->rows; row++)
        for (size_t run = 0; run < s->runs; run++, pointers += s->pointers)
            pointers->u64 = (uintptr_t)(buffer->data + row * buffer->pitch) +
                            run * rows.end * (size_t)buffer->step;
    if (s->leaves->body)
        run_body(tile, &rows, tile->plan->streams && !buffer);
    else
        copy_rows(tile, &rows);
    return true;
}

bool wick_run_indexed_tile(wick_indexed_tile *tile) {
    const wick_indexed_schedule *s = tile->schedule;
    const int size = (int)s->nest->accesses[0].size;
    const wick_grid out =
        grid_at(tile->walk.origins[0], s->axes.at[1].strides[0], s->axes.at[0].strides[0]);
    if (!tile->is_in_place && (!s->uses_vectors || out.step == size))
        return (s->uses_vectors ? run_vectors : run_points)(tile, NULL);
    const wick_grid buffer = {tile->workspace + s->buffer_at, (ptrdiff_t)s->pitch, size};
    if (!(s->uses_vectors ? run_vectors : run_points)(tile, &buffer))
        return false;
    wick_move_grid(tile->plan->context->movers, size, out, buffer, tile->rows, tile->columns);
    return true;
}
