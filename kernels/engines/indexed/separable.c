/* A separable window, in two passes. The plain body folds its lines into one, at the width of the
 * input, and the shuffling body folds across that. So a 5x5 max_pool takes 10 taps, and not 25. */
#include "tiles.h"

static uint64_t line_bytes(const wick_indexed_schedule *s) {
    return wick_dense_bytes(s, s->nest->loads[0].access, s->nest->loads[0].slot);
}

/* The costs are in loads for each row. A shuffle counts as two, and a store as one. */
bool wick_is_worth_separating(const wick_indexed_schedule *s) {
    const wick_axis *columns = &s->axes.at[0];
    if (!s->nest->is_separable || s->taps == 0 || s->line_taps == 1 || line_bytes(s) == 0 ||
        columns->strides[s->nest->loads[0].access] != 0 ||
        columns->size > wick_column_limit(s, columns))
        return false;
    const size_t lanes = s->leaves->lanes, lines = s->taps / s->line_taps;
    const size_t inputs = (line_bytes(s) / (size_t)s->nest->loads[0].size + lanes - 1) / lanes;
    const size_t shuffling = 2 * (size_t)wick_pieces(columns->size, (ptrdiff_t)lanes);
    return (double)inputs * (double)(lines + 1) < (double)(shuffling * (s->taps - s->line_taps));
}

size_t wick_separated_pitch(const wick_indexed_schedule *s) {
    return (size_t)wick_round_up((ptrdiff_t)line_bytes(s), WICK_LINE_BYTES);
}

/* A row's pointers become: the output; the folded line, for each tap across it; and the window's
 * lines. The last of the second kind is also the first pass's output. */
static void rearrange_pointers(const wick_indexed_tile *tile, size_t lines, wick_word *pointers) {
    const wick_indexed_schedule *s = tile->schedule;
    const size_t taps = s->line_taps, pitch = wick_separated_pitch(s);
    uint64_t folded = (uintptr_t)(tile->workspace + s->lines_at);
    for (int64_t row = 0; row < tile->rows; row++, pointers += s->pointers, folded += pitch) {
        for (size_t line = 1; line <= lines; line++)
            pointers[taps + line] = pointers[taps * line];
        for (size_t i = 1; i < s->pointers; i++)
            if (i <= taps || i > taps + lines)
                pointers[i].u64 = folded;
    }
}

void wick_fold_lines(wick_indexed_tile *tile, wick_word *pointers) {
    const wick_indexed_schedule *s = tile->schedule;
    const size_t width = line_bytes(s) / (size_t)s->nest->loads[0].size, lanes = s->leaves->lanes;
    wick_indirect_tile down = tile->indirect;
    down.pointers += s->line_taps;
    down.taps /= s->line_taps;
    down.shifts[0] = 0;
    down.has_slack = false;
    if (!tile->located.is_shifted)
        rearrange_pointers(tile, down.taps, pointers);
    if (wick_overlaps_last_vector(s->leaves, (int64_t)width)) {
        down.end = width - width % lanes;
        s->leaves->body(&down);
        down.first = width - lanes;
    }
    down.end = width;
    s->leaves->body(&down);
    tile->indirect.taps = s->line_taps;
    tile->indirect.shifts[1] = 0;
}
