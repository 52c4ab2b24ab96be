/* The tiles of queries by keys in which a softmax's gradient is worked out: their sizes, their
 * order, and their slices of the whole tensors. No size depends on the number of threads. */
#include <string.h>

#include "parts.h"

enum {
    LONGEST_SIDE = 1024,
    GPU_SCORES = 1 << 24,
    SIDE_MULTIPLE = 16,
    FEW_SIDES = 4,
    SCORE_BYTES = 8, /* of the cache, for each score of a tile */
    LEAST_SIDE = 64  /* a shorter side still has its rows of queries or keys to hold */
};

const wick_tiling *wick_tiling_at(const wick_composition *composition, int part) {
    for (int i = 0; i < composition->tiling_count; i++)
        if (composition->tilings[i].parts[0] == part)
            return &composition->tilings[i];
    return NULL;
}

/* Whether a few tiles lie about a causal edge, so that smaller ones would waste much less. */
static bool skips_tiles(const wick_plan *plan, const wick_tiles *tiles, int64_t side) {
    const wick_tiling *tiling = tiles->tiling;
    const int64_t keys = tiles->sizes[tiles->levels - 1];
    if (tiling->loop_count < 2 || tiling->loops[tiling->loop_count - 2].reach != WICK_REACHES_SIDE)
        return false;
    const wick_tiled_loop *queries = &tiling->loops[tiling->loop_count - 2];
    int64_t values[WICK_MAX_VALUES];
    memcpy(values, wick_composite_of(plan)->geometry.values, sizeof values);
    values[queries->count] = 1;
    if (wick_indexed_base(plan)->rule->derive(plan->params, values) >= 0)
        return false;
    return keys <= FEW_SIDES * side && values[tiling->seen[1]] <= keys / 2;
}

/* The sides come first, in nearly equal pieces. The other levels fill what room they leave. */
static void choose_lengths(const wick_plan *plan, wick_tiles *tiles) {
    const bool is_cpu = plan->device.type == WICK_CPU;
    int64_t room = is_cpu ? plan->context->caches.second / SCORE_BYTES : GPU_SCORES;
    int64_t side = LEAST_SIDE;
    while (side < LONGEST_SIDE && 4 * side * side <= room)
        side *= 2;
    if (is_cpu && side > LEAST_SIDE && skips_tiles(plan, tiles, side))
        side /= 2;
    for (int i = tiles->levels; i-- > 0;) {
        const int reach =
            i < tiles->axes ? WICK_REACHES_ANY : (int)tiles->tiling->loops[i - tiles->axes].reach;
        const int64_t size = wick_greater(tiles->sizes[i], 1);
        const int64_t most = reach == WICK_REACHES_SIDE  ? side
                             : reach == WICK_REACHES_ANY ? wick_greater(room, 1)
                                                         : 1;
        const int64_t even = wick_even_piece(size, most);
        const bool is_side = reach == WICK_REACHES_SIDE;
        tiles->lengths[i] = is_side ? wick_lesser(wick_round_up(even, SIDE_MULTIPLE), size) : even;
        room /= is_side ? wick_greater(tiles->lengths[i], LEAST_SIDE) : even;
    }
}

/* The level that an axis of a slice follows, `back` from the end of its slot; or -1. */
static int level_of(const wick_tiles *tiles, const wick_temporary *own, int slot, int back) {
    if (own->slots.at[slot] < 0)
        return tiles->tiling->group < 0 ? -1 : tiles->axes - 1 - back;
    return own->slice->loops[slot] < 0 ? -1 : tiles->axes + own->slice->loops[slot];
}

/* A bit for each level along which a slice moves. */
static uint32_t levels_of(const wick_tensors *tensors, const wick_tiles *tiles,
                          const wick_temporary *own) {
    const wick_geometry *geometry = &wick_composite_of(tensors->plan)->geometry;
    const wick_slots *slots = wick_slots_of(tensors->plan, own->slice->whole);
    uint32_t levels = 0;
    for (int slot = 0; slot < slots->count; slot++) {
        const wick_group axes = wick_slot_axes(geometry, slots->at[slot]);
        for (int axis = 0; axis < axes.rank; axis++) {
            const int level = level_of(tiles, own, slot, axes.rank - 1 - axis);
            levels |= level >= 0 && axes.sizes[axis] > 1 ? 1u << level : 0;
        }
    }
    return levels;
}

static void find_tasks(const wick_tensors *tensors, wick_tiles *tiles) {
    const wick_plan *plan = tensors->plan;
    const wick_composite *state = wick_composite_of(plan);
    tiles->apart = ~0u;
    for (int i = tiles->tiling->parts[0]; i < tiles->tiling->parts[1]; i++) {
        const wick_part *part = &state->composition->parts[i];
        const wick_temporary *out = wick_temporary_of(plan, part->tensors[part->op->input_count]);
        if (out->slice && state->ways[i] != WICK_SKIPPED)
            tiles->apart &= levels_of(tensors, tiles, out);
    }
    tiles->tasks = tiles->run = 1;
    for (int i = 0; i < tiles->levels; i++)
        *(tiles->apart >> i & 1 ? &tiles->tasks : &tiles->run) *=
            (uint64_t)wick_pieces(tiles->sizes[i], tiles->lengths[i]);
    const int threads = plan->device.type == WICK_CPU ? plan->context->threads : 1;
    tiles->is_shared = threads > 1 && tiles->tasks >= (uint64_t)threads;
}

wick_tiles wick_cut_tiles(const wick_tensors *tensors, const wick_tiling *tiling) {
    const wick_geometry *geometry = &wick_composite_of(tensors->plan)->geometry;
    wick_tiles tiles = {tiling,
                        .axes = tiling->group < 0 ? 0 : geometry->groups[tiling->group].rank};
    tiles.levels = tiles.axes + tiling->loop_count;
    for (int i = 0; i < tiles.levels; i++)
        tiles.sizes[i] = i < tiles.axes ? geometry->groups[tiling->group].sizes[i]
                                        : geometry->values[tiling->loops[i - tiles.axes].size];
    choose_lengths(tensors->plan, &tiles);
    find_tasks(tensors, &tiles);
    return tiles;
}

void wick_find_tile(const wick_tiles *tiles, int64_t task, int64_t number, int64_t *firsts) {
    for (int i = tiles->levels; i-- > 0;) {
        const int64_t pieces = wick_greater(wick_pieces(tiles->sizes[i], tiles->lengths[i]), 1);
        int64_t *rest = tiles->apart >> i & 1 ? &task : &number;
        firsts[i] = *rest % pieces * tiles->lengths[i];
        *rest /= pieces;
    }
}

static int64_t count_along(const wick_tiles *tiles, const int64_t *firsts, int level) {
    return wick_lesser(tiles->lengths[level], tiles->sizes[level] - firsts[level]);
}

static wick_status measure(wick_tensors *tensors, const wick_tiles *tiles, const int64_t *firsts) {
    const wick_plan *plan = tensors->plan;
    const wick_tiling *tiling = tiles->tiling;
    wick_geometry *geometry = &tensors->geometry;
    *geometry = wick_composite_of(plan)->geometry;
    for (int i = 0, level = tiles->axes; i < tiling->loop_count; i++, level++) {
        geometry->values[tiling->loops[i].first] = firsts[level];
        geometry->values[tiling->loops[i].count] = count_along(tiles, firsts, level);
    }
    for (int i = 0; i < WICK_MAX_GROUPS; i++) {
        wick_group *group = &geometry->groups[i];
        const int rank = tiling->groups >> i & 1 ? group->rank : 0;
        for (int back = 1; back <= rank && back <= tiles->axes; back++)
            if (group->sizes[rank - back] != 1)
                group->sizes[rank - back] = count_along(tiles, firsts, tiles->axes - back);
    }
    return wick_indexed_base(plan)->rule->derive(plan->params, geometry->values) < 0
               ? WICK_OK
               : wick_fail(WICK_ERROR_SHAPE, "%s: its sizes and parameters overflow 64 bits",
                           plan->op->name);
}

/* An axis that the whole tensor lacks, or has one of, repeats. */
static wick_status lay_out_slice(wick_tensors *tensors, const wick_tiles *tiles,
                                 const int64_t *firsts, int tensor) {
    const wick_temporary *own = wick_temporary_of(tensors->plan, tensor);
    const wick_slice *slice = own->slice;
    const wick_tensor *whole = &tensors->views[slice->whole];
    const int8_t *whole_starts = tensors->starts[slice->whole];
    int8_t *starts = tensors->starts[tensor];
    wick_tensor *x = &tensors->views[tensor];
    wick_place *place = &tensors->places[tensor];
    wick_group shape;
    WICK_TRY(wick_join_slots(tensors->plan->op, "a tile", &own->slots, &tensors->geometry, &shape,
                             starts));
    *x = (wick_tensor){.dtype = own->dtype, .device = tensors->plan->device, .rank = shape.rank};
    memcpy(x->shape, shape.sizes, (size_t)shape.rank * sizeof *x->shape);
    *place = tensors->places[whole->dtype ? slice->whole : slice->stand_in];
    for (int slot = 0; slot < own->slots.count; slot++) {
        const int rank = wick_slot_axes(&tensors->geometry, own->slots.at[slot]).rank;
        const int inner = slice->inner[slot] < 0 ? -1 : tiles->axes + slice->inner[slot];
        const uint64_t step = inner < 0 ? 1 : (uint64_t)tiles->sizes[inner];
        for (int i = 0; whole_starts[slot] >= 0 && i < rank; i++) {
            const int axis = whole_starts[slot] + i,
                      level = level_of(tiles, own, slot, rank - 1 - i);
            const uint64_t stride = whole->shape[axis] > 1 ? (uint64_t)whole->strides[axis] : 0;
            const uint64_t first = (level < 0 ? 0 : (uint64_t)firsts[level] * step) +
                                   (inner < 0 ? 0 : (uint64_t)firsts[inner]);
            x->strides[starts[slot] + i] = (int64_t)(stride * step);
            place->offset += (ptrdiff_t)(first * stride * wick_dtype_bytes[x->dtype]);
        }
    }
    return WICK_OK;
}

wick_status wick_enter_tile(wick_tensors *tensors, const wick_tiles *tiles, const int64_t *firsts,
                            bool *is_seen) {
    const wick_tiling *tiling = tiles->tiling;
    const int64_t *values = tensors->geometry.values;
    const int keys = tiles->levels - 1, first = WICK_MAX_OPERANDS + tiling->temporaries[0],
              end = WICK_MAX_OPERANDS + tiling->temporaries[1];
    WICK_TRY(measure(tensors, tiles, firsts));
    tensors->is_shared = tiles->is_shared;
    if (is_seen)
        *is_seen =
            wick_greater(firsts[keys], values[tiling->seen[0]]) <
            wick_lesser(firsts[keys] + count_along(tiles, firsts, keys), values[tiling->seen[1]]);
    if (is_seen && !*is_seen)
        return WICK_OK;
    for (int tensor = first; tensor < end; tensor++)
        WICK_TRY(wick_temporary_of(tensors->plan, tensor)->slice
                     ? lay_out_slice(tensors, tiles, firsts, tensor)
                     : wick_lay_out_temporary(tensors, tensor));
    for (int tensor = first; tensor < end; tensor++)
        if (!wick_temporary_of(tensors->plan, tensor)->slice)
            wick_go_home(tensors, tensor);
    return WICK_OK;
}

void wick_leave_tiles(wick_tensors *tensors) {
    tensors->geometry = wick_composite_of(tensors->plan)->geometry;
    tensors->is_shared = false;
}
