/* Choosing a map's routes, tiles and threads. */
#include "engine.h"

enum {
    SHORT_ROW = 16,        /* below this many elements, starting a row costs more than staging it */
    REPEATED_ROW = 256,    /* a row up to this long, if it repeats, is staged once and reused */
    JOINED_COLUMNS = 64,   /* small axes are gathered into columns up to this many */
    GATHERED_BYTES = 4096, /* of each staged operand, when nothing is transposed */
    SHARED_CYCLES = 4000   /* the work in a tile that exists only to be shared among threads */
};

static ptrdiff_t at_most(ptrdiff_t x, ptrdiff_t limit) {
    return x < limit ? x : limit;
}

static ptrdiff_t at_least(ptrdiff_t x, ptrdiff_t limit) {
    return x > limit ? x : limit;
}

/* Whether an operand's elements follow each other through the first `axes` axes. */
static bool is_dense(const wick_layout *layout, const wick_placement *placed, int axes) {
    ptrdiff_t expected = placed->size;
    for (int axis = 0; axis < axes; expected *= layout->shape[axis++])
        if (placed->strides[axis] != expected)
            return false;
    return true;
}

static bool is_constant(const wick_placement *placed, int axes) {
    for (int axis = 0; axis < axes; axis++)
        if (placed->strides[axis] != 0)
            return false;
    return true;
}

static bool should_join_rows(const wick_layout *layout) {
    if (layout->rank == 1 || layout->shape[0] < SHORT_ROW)
        return layout->rank > 1;
    bool repeats = layout->shape[0] <= REPEATED_ROW &&
                   layout->shape[0] * layout->shape[1] >= 2 * GATHERED_BYTES;
    for (int i = 0; i < layout->count; i++)
        repeats &= layout->operands[i].strides[1] == 0 || is_dense(layout, &layout->operands[i], 2);
    return repeats;
}

static void route_joined(const wick_layout *layout, wick_schedule *schedule) {
    while (schedule->row_axis + 1 < layout->rank &&
           layout->shape[schedule->row_axis] <= JOINED_COLUMNS / schedule->columns)
        schedule->columns *= layout->shape[schedule->row_axis++];
    for (int i = 0; i < layout->count; i++) {
        const wick_placement *placed = &layout->operands[i];
        schedule->routes[i] = is_dense(layout, placed, schedule->row_axis + 1) ? WICK_ROUTE_DIRECT
                              : is_constant(placed, schedule->row_axis + 1)    ? WICK_ROUTE_SPLAT
                                                                               : WICK_ROUTE_MOVE;
    }
}

/* If an operand is far apart along a row but close along another axis, rows should run along that
 * axis, so that a tile uses up the cache lines that it touches. Returns whether they now do. */
static bool choose_row_axis(wick_layout *layout) {
    for (int i = 0; i < layout->count; i++) {
        const ptrdiff_t *strides = layout->operands[i].strides;
        int closest = 0;
        for (int axis = 1; axis < layout->rank; axis++)
            if (strides[axis] != 0 &&
                wick_magnitude(strides[axis]) < wick_magnitude(strides[closest]))
                closest = axis;
        if (closest > 0) {
            wick_promote_axis(layout, closest, 1);
            return true;
        }
    }
    return false;
}

static void route_rows(const wick_plan *plan, wick_schedule *schedule) {
    for (int i = 0; i < plan->layout.count; i++) {
        const wick_placement *placed = &plan->layout.operands[i];
        const bool transposes = i < plan->op->input_count && plan->layout.rank > 1 &&
                                placed->strides[1] == placed->size;
        schedule->routes[i] = placed->strides[0] == placed->size ? WICK_ROUTE_DIRECT
                              : placed->strides[0] == 0          ? WICK_ROUTE_SPLAT
                              : transposes                       ? WICK_ROUTE_TRANSPOSE
                                                                 : WICK_ROUTE_MOVE;
    }
}

/* Shrinks the tile until what it stages fits. */
static void fit_stage(const wick_layout *layout, wick_schedule *schedule, bool is_crosswise) {
    ptrdiff_t moved = 0, widest = 1, staged = 0;
    for (int i = 0; i < layout->count; i++) {
        staged += wick_is_staged(schedule->routes[i]);
        moved += wick_is_staged(schedule->routes[i]) ? layout->operands[i].size : 0;
        widest = at_least(widest, layout->operands[i].size);
    }
    const ptrdiff_t all = WICK_STAGE_BYTES - staged * WICK_LINE_BYTES; /* each part is aligned */
    const ptrdiff_t room =
        (is_crosswise ? all : at_most(all, staged * GATHERED_BYTES)) / at_least(moved, 1);
    const ptrdiff_t line = WICK_LINE_BYTES >> wick_log2(widest);
    if (!schedule->joins_rows) {
        const ptrdiff_t step = WICK_STEP_BYTES >> wick_log2(widest); /* whole steps of any kernel */
        const ptrdiff_t rows = is_crosswise ? at_most(layout->shape[1], 8 * line) : 1;
        schedule->tile_columns =
            at_most(schedule->tile_columns, at_least(room / rows & -step, step));
    }
    const ptrdiff_t rows = at_least(room / schedule->tile_columns, 1);
    if (rows < schedule->tile_rows)
        schedule->tile_rows = rows > line ? rows & -line : rows;
}

static void choose_threads(const wick_plan *plan, wick_schedule *schedule) {
    ptrdiff_t bytes = 0; /* staging an element costs about as much as moving 16 more bytes */
    for (int i = 0; i < plan->layout.count; i++)
        if (schedule->routes[i] != WICK_ROUTE_SPLAT)
            bytes += plan->layout.operands[i].size + 16 * wick_is_staged(schedule->routes[i]);
    const ptrdiff_t cycles = wick_cycles_per_64(plan->context, plan->signature, bytes);
    schedule->threads = wick_threads_worth(plan->context, plan->layout.elements, cycles);
    if (schedule->threads == 1 || schedule->is_staged)
        return;
    const ptrdiff_t tile = (SHARED_CYCLES / cycles / 4 + 1) * 256;
    if (schedule->tile_columns > 2 * tile)
        schedule->tile_columns = tile;
    schedule->tile_rows = at_most(schedule->tile_rows, tile / schedule->tile_columns + 1);
}

/* Stores bypass the cache only if the call would push its own output out of it anyway. */
static bool should_stream(const wick_plan *plan, const wick_schedule *schedule) {
    size_t touched = 0;
    for (int i = 0; i < plan->layout.count; i++) {
        const wick_placement *placed = &plan->layout.operands[i];
        if (i >= plan->op->input_count && schedule->routes[i] != WICK_ROUTE_DIRECT)
            return false;
        const ptrdiff_t bytes =
            at_most(placed->high - placed->low, plan->layout.elements * placed->size);
        touched += (size_t)at_most(bytes, PTRDIFF_MAX / WICK_MAX_OPERANDS);
    }
    return plan->target != WICK_TARGET_PORTABLE && plan->context->movers->fence &&
           touched > (size_t)plan->context->caches.last;
}

void wick_map_schedule(wick_plan *plan) {
    wick_schedule *schedule = &plan->schedule;
    wick_layout *layout = &plan->layout;
    const wick_cpu_code *code = wick_best_code(plan->signature->cpu, plan->context->features);
    plan->target = code->target;
    schedule->kernel = code->map;
    schedule->row_axis = 1;
    schedule->columns = layout->shape[0];
    schedule->joins_rows = should_join_rows(layout);
    const bool is_crosswise = !schedule->joins_rows && choose_row_axis(layout);
    if (schedule->joins_rows)
        route_joined(layout, schedule);
    else
        route_rows(plan, schedule);

    schedule->is_staged = false;
    for (int i = 0; i < layout->count; i++)
        schedule->is_staged |= wick_is_staged(schedule->routes[i]);
    schedule->tile_columns = schedule->columns;
    schedule->tile_rows = layout->shape[schedule->row_axis];
    if (schedule->is_staged)
        fit_stage(layout, schedule, is_crosswise);
    choose_threads(plan, schedule);
    schedule->streams = should_stream(plan, schedule);
    schedule->is_single = !schedule->is_staged && !schedule->streams && schedule->threads == 1 &&
                          layout->rank <= 2 && layout->elements > 0;
    schedule->skips_kernel = plan->signature->is_copy && !schedule->streams &&
                             wick_is_staged(schedule->routes[0]) &&
                             schedule->routes[1] == WICK_ROUTE_DIRECT;
}
