/* A tile's pointers. If it is the last tile moved along steady axes, it keeps that one's, and the
 * body adds how far each access has moved. */
#include "tiles.h"

static int access_of(const wick_indexed_schedule *s, size_t pointer) {
    return pointer == 0 ? 0 : s->nest->loads[wick_load_of(s, pointer)].access;
}

/* Along a steady axis, each row's pointers follow from those of the first. */
static void repeat_first_row(const wick_indexed_tile *tile, wick_word *pointers) {
    const wick_indexed_schedule *s = tile->schedule;
    const size_t stride = s->runs * s->pointers;
    for (size_t i = 0, pointer = 0; i < stride;
         i++, pointer = pointer + 1 < s->pointers ? pointer + 1 : 0) {
        const int access = access_of(s, pointer);
        uint64_t word = pointers[i].u64;
        const bool stays = access < 0 || wick_is_padding(tile, access, word);
        const uint64_t step = stays ? 0 : (uint64_t)s->axes.at[1].strides[access];
        wick_word *at = &pointers[i];
        for (int64_t left = tile->rows; left > 1; left--)
            (at += stride)->u64 = word += step;
    }
}

static bool locate_rows(wick_indexed_tile *tile, wick_word *pointers) {
    const wick_indexed_schedule *s = tile->schedule;
    const bool repeats = s->steady_axes & 2;
    tile->walk.along = s->is_tabulated ? 0 : UINT64_MAX;
    tile->walk.others = UINT64_MAX;
    wick_aim_walk(tile, 1, repeats ? 1 : tile->rows);
    for (size_t run = 0; run < s->runs; run++) {
        if (run > 0)
            wick_step_walk(tile, 0, tile->columns / (int64_t)s->runs);
        if (!s->nest->locate(&tile->walk, pointers + run * s->pointers))
            return false;
    }
    if (repeats && tile->rows > 1)
        repeat_first_row(tile, pointers);
    return true;
}

static bool follows_located(const wick_indexed_tile *tile) {
    const wick_indexed_schedule *s = tile->schedule;
    bool follows = tile->located.rows == tile->rows;
    for (int axis = 0; follows && axis < s->axes.rank; axis++)
        follows = tile->located.corner[axis] == tile->corner[axis] || s->steady_axes >> axis & 1;
    return follows;
}

/* Lists the pointers that lead to padding. An op that is padded has one run. */
static size_t find_padding(const wick_indexed_tile *tile, const wick_word *pointers,
                           wick_padding_pointer *found) {
    const wick_indexed_schedule *s = tile->schedule;
    size_t count = 0;
    for (size_t pointer = 1; pointer < s->pointers; pointer++) {
        const int access = access_of(s, pointer);
        if (access < 0 || !s->nest->accesses[access].is_padded)
            continue;
        for (size_t at = pointer; at < (size_t)tile->rows * s->pointers; at += s->pointers)
            if (wick_is_padding(tile, access, pointers[at].u64))
                found[count++] =
                    (wick_padding_pointer){(uint32_t)at, (uint32_t)wick_load_of(s, pointer)};
    }
    return count;
}

/* Padding stays where it is, so its pointers go back by as much as the others go on. */
static void shift_pointers(wick_indexed_tile *tile, wick_word *pointers) {
    const wick_indexed_schedule *s = tile->schedule;
    wick_located *located = &tile->located;
    wick_padding_pointer *padding = (wick_padding_pointer *)(tile->workspace + s->padding_at);
    if (!located->is_shifted)
        located->padding_count = find_padding(tile, pointers, padding);
    located->is_shifted = true;
    for (size_t i = 0; i <= (size_t)s->nest->load_count; i++) {
        const int access = i == 0 ? 0 : s->nest->loads[i - 1].access;
        const bool stays = access < 0 || (i > 0 && s->routes[i - 1] == WICK_LOAD_MOVED);
        tile->indirect.shifts[i] =
            stays ? 0 : tile->walk.origins[access] - located->origins[access];
    }
    for (size_t i = 0; i < located->padding_count; i++)
        pointers[padding[i].at].u64 = tile->walk.pads[s->nest->loads[padding[i].load].access] -
                                      tile->indirect.shifts[1 + padding[i].load];
}

bool wick_aim_pointers(wick_indexed_tile *tile, wick_word *pointers) {
    wick_located *located = &tile->located;
    if (follows_located(tile)) {
        shift_pointers(tile, pointers);
        return true;
    }
    if (located->is_shifted)
        memset(tile->indirect.shifts, 0, sizeof tile->indirect.shifts);
    located->is_shifted = false;
    located->rows = tile->rows;
    memcpy(located->corner, tile->corner, sizeof located->corner);
    memcpy(located->origins, tile->walk.origins, sizeof located->origins);
    return locate_rows(tile, pointers);
}
