/* Indexed ops that compute each element, on CUDA: the launches of kernels/support/cuda/indexed.h.
 */
#include "cuda.h"

#include <string.h>

enum {
    SECTOR_BYTES = 32, /* the least that a GPU reads or writes */
    PACK_BYTES = 16,
    SHARED_BYTES = 32 * 1024, /* a longer row waits in the workspace when an op runs in place */
    LONG_ROW_BLOCKS = 64,
    SHORT_WINDOW = 9 /* taps, which are all in flight at once */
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

/* What the points along an axis have in common: their subscripts, and then their elements. Cutting
 * a short axis would idle threads, or if it is the innermost, part neighbours. */
static int likeness(const wick_indexed_problem *call, const wick_axes *axes, int axis) {
    const wick_axis *along = &axes->at[axis];
    const ptrdiff_t least = axis == 0 && call->outline.strip_bits == 0 ? 16 : 2;
    if (along->size < least * WICK_MOST_HELD || (axis == 1 && call->outline.strip_bits > 0))
        return 0;
    int score = wick_loop_of(along) < 0 ? 1 + WICK_MAX_ACCESSES : 1;
    for (int i = 0; i < axes->operands; i++)
        score += along->strides[i] == 0;
    return score;
}

/* Cuts one of the axes from `first` on into quarters, if any suits. */
static bool hold_many(wick_indexed_problem *call, wick_axes *axes, int first) {
    int best = 0, chosen = 0;
    for (int axis = first; axis < axes->rank; axis++) {
        const int score = likeness(call, axes, axis);
        if (score > best)
            best = score, chosen = axis;
    }
    if (best > 0)
        wick_hold_along(call, axes, chosen);
    return best > 0;
}

wick_status wick_launch_elements(const wick_plan *plan, const wick_run *run,
                                 wick_indexed_problem *call, wick_axes *axes,
                                 const wick_elements *elements) {
    const bool has_packs = take_packs(call, axes, elements);
    if (!has_packs)
        cut_strips(call, axes, elements);
    wick_indexed_launch launch = {
        .variant = has_packs ? elements->packs : elements->variant,
        .is_specialised = wick_is_specialised(plan, (double)axes->count * (double)elements->taps)};
    launch.holds_many =
        launch.is_specialised && elements->taps <= SHORT_WINDOW && hold_many(call, axes, 0);
    set_lanes(call, axes);
    launch.blocks = wick_pieces((ptrdiff_t)call->lanes, WICK_INDEXED_THREADS);
    return wick_launch_indexed(plan, run, call, launch);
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
    wick_take_numbers(plan, NULL);
    if (s->nest->updated >= 0) /* which is copied to the output first */
        plan->by_value &= ~(1u << s->nest->updated);
}

static wick_status overwrite_rows(const wick_plan *plan, const wick_run *run) {
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    wick_indexed_problem call;
    wick_axes axes = s->axes;
    wick_promote_axis(&axes, wick_indexed_row_axis(s), 0);
    wick_describe_indexed(plan, run, &call);
    const int64_t taps = s->values[s->nest->taps];
    const bool is_long = row_bytes(s) > SHARED_BYTES;
    wick_indexed_launch launch = {.variant = is_long ? "long_rows" : "short_rows",
                                  .is_specialised =
                                      wick_is_specialised(plan, (double)axes.count * (double)taps)};
    launch.holds_many = launch.is_specialised && taps <= SHORT_WINDOW &&
                        row_bytes(s) * WICK_MOST_HELD <= SHARED_BYTES && hold_many(&call, &axes, 1);
    set_lanes(&call, &axes);
    const ptrdiff_t length = axes.at[0].size, rows = wick_greater(WICK_INDEXED_THREADS / length, 1);
    call.span = (uint64_t)(rows * length);
    launch.blocks = wick_pieces((ptrdiff_t)call.lanes, rows * length);
    if (is_long) {
        launch.blocks = wick_lesser(launch.blocks, LONG_ROW_BLOCKS);
        call.buffer = (char *)((uintptr_t)run->workspace + s->buffer_at);
    } else {
        launch.shared_bytes =
            (unsigned)(rows * row_bytes(s) * (launch.holds_many ? WICK_MOST_HELD : 1));
    }
    return wick_launch_indexed(plan, run, &call, launch);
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
