/* Staging the rows of a tile that are not adjacent. Each is staged once, however many pointers lead
 * to it; and a tile that keeps the last one's pointers stages only what has moved. */
#include "tiles.h"

/* Where a source is, or belongs, in a leader's list. Offsets are signed. */
static size_t find_source(const wick_staged_rows *staged, uint64_t offset) {
    size_t low = 0, high = staged->count;
    if (high == 0 || (int64_t)staged->sources[high - 1] < (int64_t)offset)
        return high;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if ((int64_t)staged->sources[middle] < (int64_t)offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_source(wick_staged_rows *staged, uint64_t offset) {
    const size_t place = find_source(staged, offset), later = staged->count - place;
    if (later > 0 && staged->sources[place] == offset)
        return;
    if (later > 0)
        memmove(&staged->sources[place + 1], &staged->sources[place], later * sizeof offset);
    staged->sources[place] = offset;
    staged->count++;
}

/* Lists the rows that a leader stages, and aims its followers' pointers at where they will be. */
static void gather_sources(const wick_indexed_tile *tile, int leader, wick_staged_rows *staged,
                           wick_word *pointers) {
    const wick_indexed_schedule *s = tile->schedule;
    const int access = (int)s->nest->loads[leader].access;
    const wick_word *end = pointers + (size_t)tile->rows * s->pointers;
    for (int is_listed = 0; is_listed < 2; is_listed++) {
        for (wick_word *row = pointers; row < end; row += s->pointers) {
            int load = leader;
            for (wick_word *at = row + 1 + leader; at < row + s->pointers; at++) {
                const uint64_t offset = at->u64 - tile->walk.origins[access];
                const bool follows =
                    s->leaders[load] == leader && !wick_is_padding(tile, access, at->u64);
                if (follows && is_listed)
                    at->u64 = (uintptr_t)staged->stage + find_source(staged, offset) * s->pitch;
                else if (follows)
                    add_source(staged, offset);
                load = load + 1 < s->nest->load_count ? load + 1 : (int)s->outer_loads;
            }
        }
    }
}

/* Evenly spaced rows move together, so that adjacent ones are transposed. */
static void move_sources(const wick_indexed_tile *tile, const wick_row_load *load,
                         const wick_staged_rows *staged) {
    const wick_indexed_schedule *s = tile->schedule;
    const uint64_t *sources = staged->sources;
    for (size_t first = 0, end = 1; first < staged->count; first = end++) {
        const uint64_t pitch = end < staged->count ? sources[end] - sources[first] : 0;
        while (end < staged->count && sources[end] - sources[end - 1] == pitch)
            end++;
        const wick_grid to = {staged->stage + first * s->pitch, (ptrdiff_t)s->pitch, load->size};
        const wick_grid from = {(char *)(uintptr_t)(staged->origin + sources[first]),
                                (ptrdiff_t)pitch, s->axes.at[0].strides[load->access]};
        wick_move_grid(tile->plan->context->movers, load->size, to, from, (ptrdiff_t)(end - first),
                       staged->columns);
    }
}

void wick_stage_rows(const wick_indexed_tile *tile, wick_word *pointers) {
    const wick_indexed_schedule *s = tile->schedule;
    wick_staged_rows *staged = (wick_staged_rows *)(tile->workspace + s->staged_at);
    size_t rows = 0;
    for (int i = 0; i < s->nest->load_count; i++, staged++) {
        const wick_row_load *load = &s->nest->loads[i];
        if (s->leaders[i] != i)
            continue;
        if (!tile->located.is_shifted) {
            *staged = (wick_staged_rows){(uint64_t *)(tile->workspace + s->sources_at) + rows,
                                         .stage = tile->workspace + s->stage_at + rows * s->pitch};
            gather_sources(tile, i, staged, pointers);
            rows += staged->count;
        }
        if (staged->origin == tile->walk.origins[load->access] && staged->columns == tile->columns)
            continue;
        staged->origin = tile->walk.origins[load->access];
        staged->columns = tile->columns;
        move_sources(tile, load, staged);
    }
}
