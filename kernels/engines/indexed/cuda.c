/* Indexed ops that compute each element, on CUDA: the launches of kernels/support/cuda/indexed.h.
 */
#include "cuda.h"

#include <string.h>

enum {
    SECTOR_BYTES = 32, /* the least that a GPU reads or writes */
    PACK_BYTES = 16,
    SHARED_BYTES = 32 * 1024, /* a longer row waits in the workspace when an op runs in place */
    LONG_ROW_BLOCKS = 64
};

static void set_lanes(wick_indexed_problem *call, const wick_axes *axes) {
    int rank = axes->rank;
    while (rank > 1 && axes->at[rank - 1].size == 1)
        rank--;
    memset(&call->outline.firsts[WICK_BATCH_AXES], rank, WICK_AXIS_RANGES);
    wick_set_indexed_axes(call, axes);
}

/* Makes the innermost axis count packs, if it runs along whole, aligned ones and nothing else. */
static bool take_packs(const wick_indexed_problem *call, wick_axes *axes,
                       const wick_elements *elements) {
    wick_axis *inner = &axes->at[0];
    const int source = elements->source;
    uint64_t offsets = (uintptr_t)call->origins[0] | (uintptr_t)call->origins[source] |
                       (uint64_t)(inner->size * elements->size) | elements->strides;
    for (int axis = 1; axis < axes->rank; axis++)
        offsets |= (uint64_t)(axes->at[axis].strides[0] | axes->at[axis].strides[source]);
    bool suits = elements->packs && wick_loop_of(inner) < 0 && offsets % PACK_BYTES == 0;
    for (int i = 0; suits && i < axes->operands; i++)
        suits = inner->strides[i] == (i == 0 || i == source ? elements->size : 0);
    if (suits) {
        inner->size = inner->size * elements->size / PACK_BYTES;
        inner->strides[0] = inner->strides[source] = PACK_BYTES;
    }
    return suits;
}

/* Threads follow the output. If the source is far apart that way, they take a sector's worth of the
 * output at a time, and then follow the source, so that a block uses whole sectors of both. */
static void cut_strips(wick_indexed_problem *call, wick_axes *axes, const wick_elements *elements) {
    const size_t *distances = elements->distances;
    int nearest = 0;
    for (int axis = 1; axis < axes->rank; axis++)
        nearest = distances[axis] - 1 < distances[nearest] - 1 ? axis : nearest;
    if (distances[0] < SECTOR_BYTES || distances[nearest] >= SECTOR_BYTES)
        return;
    const ptrdiff_t width = SECTOR_BYTES / elements->size, size = axes->at[0].size;
    wick_promote_axis(axes, nearest, size < 2 * width);
    if (size < 2 * width)
        return;
    call->outline.strip_bits = (uint8_t)wick_log2(width);
    call->strips_end = (uint64_t)size;
    axes->at[1].size = wick_pieces(size, width);
}

wick_status wick_launch_elements(const wick_plan *plan, const wick_run *run,
                                 wick_indexed_problem *call, wick_axes *axes,
                                 const wick_elements *elements) {
    const bool has_packs = take_packs(call, axes, elements);
    if (!has_packs)
        cut_strips(call, axes, elements);
    set_lanes(call, axes);
    return wick_launch_indexed(
        plan, run, call,
        (wick_indexed_launch){.variant = has_packs ? elements->packs : elements->variant,
                              .visits = (double)axes->count * (double)elements->taps,
                              .holds_many = elements->taps <= 1,
                              .things = (ptrdiff_t)call->lanes});
}

/* The access to the largest input that isn't an index; or for a copy, the one that is copied. */
static int find_source(const wick_plan *plan) {
    const wick_index_nest *nest = wick_indexed_state(plan)->nest;
    if (nest->is_copy)
        return (int)nest->loads[0].access;
    int source = 0;
    int64_t most = 0;
    for (int i = 1; i < nest->access_count; i++) {
        const int64_t count = wick_element_count(&plan->operands[nest->accesses[i].operand]);
        if (!nest->accesses[i].is_index && count > most)
            source = i, most = count;
    }
    return source;
}

/* A subscript that is worked out is taken to follow the loop in the same position, as a pool's do.
 */
static wick_elements elements_of(const wick_plan *plan) {
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    wick_elements made = {.variant = "elements",
                          .size = s->nest->accesses[0].size,
                          .taps = s->values[s->nest->taps],
                          .source = find_source(plan)};
    const wick_element_access *access = &s->nest->accesses[made.source];
    const int slots = s->rule->operands[access->operand].slots.count;
    made.packs = s->nest->is_copy && !access->is_padded ? "packs" : NULL;
    for (int slot = 0; slot < slots; slot++)
        made.strides |= access->loops[slot] < 0 ? s->strides[access->operand][slot] : 0;
    for (int axis = 0; made.source > 0 && axis < s->axes.rank; axis++) {
        const int loop = wick_loop_of(&s->axes.at[axis]);
        const bool is_followed = loop >= 0 && loop < slots && access->loops[loop] < 0;
        made.distances[axis] =
            (size_t)wick_magnitude(is_followed ? (ptrdiff_t)s->strides[access->operand][loop]
                                               : s->axes.at[axis].strides[made.source]);
    }
    return made;
}

static ptrdiff_t row_bytes(const wick_indexed_schedule *s) {
    return s->axes.at[wick_indexed_row_axis(s)].size * s->nest->accesses[0].size;
}

void wick_indexed_schedule_cuda(wick_plan *plan, wick_indexed_schedule *s) {
    if (wick_indexed_row_axis(s) >= 0 && row_bytes(s) > SHARED_BYTES)
        s->buffer_at = wick_reserve(plan, LONG_ROW_BLOCKS, (size_t)row_bytes(s));
    plan->variant = "elements";
}

static wick_status overwrite_rows(const wick_plan *plan, const wick_run *run) {
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    wick_indexed_problem call;
    wick_axes axes = s->axes;
    wick_promote_axis(&axes, wick_indexed_row_axis(s), 0);
    wick_describe_indexed(plan, run, &call);
    set_lanes(&call, &axes);
    const bool is_long = row_bytes(s) > SHARED_BYTES;
    const ptrdiff_t length = axes.at[0].size, rows = wick_greater(WICK_UPDATE_SLOTS / length, 1);
    ptrdiff_t blocks = wick_pieces(axes.count / length, rows);
    blocks = is_long ? wick_lesser(blocks, LONG_ROW_BLOCKS) : blocks;
    call.span = (uint64_t)(rows * length);
    call.buffer = (char *)((uintptr_t)run->workspace + (is_long ? s->buffer_at : 0));
    return wick_launch_indexed(
        plan, run, &call,
        (wick_indexed_launch){.variant = is_long ? "long_rows" : "short_rows",
                              .visits = (double)axes.count * (double)s->values[s->nest->taps],
                              .holds_many = s->values[s->nest->taps] <= 1,
                              .blocks = blocks,
                              .shared_bytes = is_long ? 0 : (unsigned)(rows * row_bytes(s))});
}

wick_status wick_indexed_run_cuda(const wick_plan *plan, const wick_run *run) {
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    if (wick_indexed_row_axis(s) >= 0 && (run->only_loads || wick_is_in_place(plan, run))) {
        WICK_TRY(overwrite_rows(plan, run));
        if (!run->only_loads)
            return WICK_OK;
    }
    wick_indexed_problem call;
    wick_axes axes = s->axes;
    const wick_elements elements = elements_of(plan);
    wick_describe_indexed(plan, run, &call);
    return wick_launch_elements(plan, run, &call, &axes, &elements);
}
