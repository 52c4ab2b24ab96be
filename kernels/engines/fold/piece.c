/* Running one pass on one piece of a tile: staging what its leaf cannot reach, and calling that. */
#include "map/stream.h"
#include "tile.h"

typedef struct piece {
    char *corners[WICK_MAX_OPERANDS];
    ptrdiff_t first, columns;
} piece;

static void locate(const wick_row_tile *tile, ptrdiff_t index, piece *p) {
    const wick_fold_schedule *s = wick_schedule_of(tile->plan);
    const wick_axis *cut = &s->layout.folded.at[s->cut];
    const int operands = wick_operand_count(tile->plan->op);
    const ptrdiff_t rest = index < s->spans ? 0 : index / s->spans;
    const ptrdiff_t place = (index - rest * s->spans) * s->span;
    p->columns = wick_lesser(cut->size - place, s->span) * s->width;
    p->first = (rest * cut->size + place) * s->width;
    for (int i = 0; i < operands; i++)
        p->corners[i] = tile->corners[i] + place * cut->strides[i];
    wick_seek(&s->layout.folded, s->cut + 1, rest, p->corners);
}

/* An array of elements that is laid out for the leaves, and has room for `columns`. */
static wick_grid near_grid(const wick_fold_schedule *s, char *data, int slot, ptrdiff_t columns) {
    const ptrdiff_t size = s->leaves->slots[slot].size;
    return s->is_across ? (wick_grid){data, size, s->tile_rows * size}
                        : (wick_grid){data, columns * size, size};
}

static wick_grid stage_of(const wick_row_tile *tile, int operand) {
    const wick_fold_schedule *s = wick_schedule_of(tile->plan);
    return near_grid(s, tile->own + s->offsets[operand], operand, s->span * s->width);
}

static void move(const wick_row_tile *tile, const piece *p, int operand, wick_direction direction) {
    const wick_fold_schedule *s = wick_schedule_of(tile->plan);
    const wick_region region = {.data = p->corners[operand],
                                .size = s->leaves->slots[operand].size,
                                .pitch = s->layout.kept.at[0].strides[operand],
                                .rows = tile->rows,
                                .axes = &s->layout.folded,
                                .operand = operand,
                                .columns = p->columns,
                                .stage = stage_of(tile, operand)};
    wick_move_region(tile->plan->context->movers, &region, direction);
}

static char *number_columns(const wick_row_tile *tile, const piece *p, int slot) {
    const wick_fold_schedule *s = wick_schedule_of(tile->plan);
    char *data = tile->own + s->offsets[slot];
    for (ptrdiff_t i = 0; i < (s->is_across ? p->columns : 1); i++)
        if (s->leaves->slots[slot].size == 4)
            ((int32_t *)data)[i] = (int32_t)(p->first + i);
        else
            ((int64_t *)data)[i] = p->first + i;
    return data;
}

/* Where a slot's elements are, with a pitch for the op's rows and a step for its columns. */
static wick_grid find_slot(const wick_row_tile *tile, const wick_fold_pass *pass, const piece *p,
                           int slot, int level) {
    const wick_fold_schedule *s = wick_schedule_of(tile->plan);
    const ptrdiff_t size = s->leaves->slots[slot].size;
    switch ((wick_fold_role)s->leaves->slots[slot].role) {
    case WICK_ROLE_OPERAND:
        return (wick_grid){p->corners[slot], s->layout.kept.at[0].strides[slot],
                           s->layout.folded.at[0].strides[slot]};
    case WICK_ROLE_KEPT: {
        wick_grid kept = near_grid(s, tile->home + s->offsets[slot], slot, s->layout.folded.count);
        kept.data += p->first * kept.step;
        return kept;
    }
    case WICK_ROLE_COLUMN: return (wick_grid){number_columns(tile, p, slot), 0, size};
    default: break;
    }
    const bool is_running = pass->states > 0 && slot >= pass->first_state;
    return (wick_grid){is_running ? wick_slot_array(tile, tile->own, slot, level)
                                  : tile->home + s->offsets[slot],
                       size, 0};
}

void wick_run_piece(wick_row_tile *tile, const wick_fold_pass *pass, ptrdiff_t index, int level,
                    bool only_totals) {
    const wick_fold_schedule *s = wick_schedule_of(tile->plan);
    const wick_fold_slots *slots = &pass->slots;
    const int operands = wick_operand_count(tile->plan->op);
    piece p;
    wick_tile call;
    locate(tile, index, &p);
    call.rows = (size_t)(s->is_across ? p.columns : tile->rows);
    call.columns = (size_t)(s->is_across ? tile->rows : p.columns);
    call.params = s->layout.params;
    ptrdiff_t sizes[WICK_LEAF_OPERANDS];
    for (int i = 0; i < slots->count; i++) {
        const int slot = slots->at[i];
        const uint32_t bit = slot < operands ? UINT32_C(1) << slot : 0;
        const bool is_read = i < slots->reads;
        if (s->staged & bit & ~tile->loaded && is_read)
            move(tile, &p, slot, WICK_TO_STAGE);
        tile->loaded |= s->pieces == 1 ? bit : 0;
        const wick_grid grid = s->staged & bit || (bit && only_totals && !is_read)
                                   ? stage_of(tile, slot)
                                   : find_slot(tile, pass, &p, slot, level);
        const bool varies =
            bit ? !(s->splatted & bit) : (s->is_across ? grid.pitch : grid.step) != 0;
        call.operands[i] = (wick_rows){grid.data, s->is_across ? grid.step : grid.pitch, varies};
        sizes[i] = s->leaves->slots[slot].size;
    }
    call.stream = tile->streams && !pass->map;
    if (pass->map && tile->streams)
        wick_stream_tile(pass->map, &call, slots->reads, slots->count, sizes);
    else
        (pass->map ? pass->map : s->is_across ? pass->across : pass->along)(&call);

    const bool is_needed = pass->is_last || s->pieces > 1;
    for (int i = slots->reads; i < slots->count && !only_totals; i++)
        if (slots->at[i] < operands && s->staged >> slots->at[i] & 1 && is_needed)
            move(tile, &p, slots->at[i], WICK_FROM_STAGE);
}
