/* Running a map: walking its tiles, staging what the kernel cannot reach, and calling the kernel.
 */
#include "engine.h"

/* Arrays by operand are filled only as far as the plan's count, which the analyzer cannot see stays
 * the same from one loop to the next. Clearing them would cost more than a small tile's work.
 * NOLINTBEGIN(clang-analyzer-core.UndefinedBinaryOperatorResult,clang-analyzer-core.CallAndMessage)
 */

typedef struct run {
    const wick_plan *plan;
    char *origins[WICK_MAX_OPERANDS];
    bool streams;
    ptrdiff_t skew; /* the first tile of a row is this much narrower, which aligns the others */
    ptrdiff_t column_tiles, row_tiles;
} run;

/* One thread's staging space, and what each input's part of it was last filled from. */
typedef struct stage {
    _Alignas(WICK_LINE_BYTES) char space[WICK_STAGE_BYTES];
    struct part {
        char *data;
        ptrdiff_t pitch;
        const char *source;
        ptrdiff_t rows, columns;
    } parts[WICK_MAX_OPERANDS];
} stage;

static void divide_stage(const wick_plan *plan, stage *s) {
    ptrdiff_t used = 0;
    for (int i = 0; i < plan->layout.count; i++) {
        const ptrdiff_t pitch = plan->schedule.tile_columns * plan->layout.operands[i].size;
        s->parts[i] = (struct part){.data = s->space + used, .pitch = pitch};
        used += wick_is_staged(plan->schedule.routes[i]) ? pitch * plan->schedule.tile_rows : 0;
        used += -used & (WICK_LINE_BYTES - 1);
    }
}

/* Copies a tile between an operand and the stage. Joined rows go one column at a time, so that the
 * inner loop is the long one. */
static void move_tile(const wick_plan *plan, int operand, char *corner, const struct part *part,
                      ptrdiff_t rows, ptrdiff_t columns) {
    const wick_placement *placed = &plan->layout.operands[operand];
    const wick_schedule *schedule = &plan->schedule;
    const bool is_input = operand < plan->op->input_count;
    void (*const move)(wick_grid, wick_grid, ptrdiff_t, ptrdiff_t) =
        plan->context->movers->move[wick_log2(placed->size)];
    const ptrdiff_t pitch = placed->strides[schedule->row_axis];
    if (!schedule->joins_rows || (schedule->row_axis == 1 && columns > rows)) {
        const wick_grid far = {corner, pitch, placed->strides[0]};
        const wick_grid near = {part->data, part->pitch, placed->size};
        move(is_input ? near : far, is_input ? far : near, rows, columns);
        return;
    }
    const ptrdiff_t *shape = plan->layout.shape;
    for (ptrdiff_t column = 0; column < columns; column += shape[0]) {
        wick_grid far = {corner, placed->strides[0], pitch};
        const wick_grid near = {part->data + column * placed->size, placed->size, part->pitch};
        for (ptrdiff_t axis = 1, rest = column / shape[0]; rest > 0; rest /= shape[axis++])
            far.data += rest % shape[axis] * placed->strides[axis];
        move(is_input ? near : far, is_input ? far : near, shape[0], rows);
    }
}

static void stage_input(const wick_plan *plan, int operand, char *corner, struct part *part,
                        ptrdiff_t rows, ptrdiff_t columns) {
    /* A broadcast input often stages the same elements as it did for the last tile. */
    if (part->source == corner && rows <= part->rows && columns <= part->columns)
        return;
    *part = (struct part){part->data, part->pitch, corner, rows, columns};
    const wick_placement *placed = &plan->layout.operands[operand];
    if (plan->schedule.routes[operand] == WICK_ROUTE_TRANSPOSE)
        wick_move_grid(plan->context->movers, placed->size,
                       (wick_grid){part->data, part->pitch, placed->size},
                       (wick_grid){corner, placed->size, placed->strides[0]}, rows, columns);
    else
        move_tile(plan, operand, corner, part, rows, columns);
}

static void run_kernel(const run *r, wick_tile *tile) {
    const wick_plan *plan = r->plan;
    tile->stream = false;
    if (!r->streams) {
        plan->schedule.kernel(tile);
        return;
    }
    uint8_t sizes[WICK_MAX_OPERANDS];
    for (int i = 0; i < plan->layout.count; i++)
        sizes[i] = (uint8_t)plan->layout.operands[i].size;
    wick_stream_tile(plan->schedule.kernel, tile, plan->op->input_count, plan->layout.count, sizes);
}

static void run_tile(const run *r, stage *s, char *const *corners, ptrdiff_t rows,
                     ptrdiff_t columns) {
    const wick_plan *plan = r->plan;
    const wick_schedule *schedule = &plan->schedule;
    if (schedule->skips_kernel) {
        struct part output = {.data = corners[1],
                              .pitch = plan->layout.operands[1].strides[schedule->row_axis]};
        stage_input(plan, 0, corners[0], &output, rows, columns);
        return;
    }
    wick_tile tile;
    tile.rows = schedule->joins_rows ? 1 : (size_t)rows;
    tile.columns = (size_t)(schedule->joins_rows ? rows * columns : columns);
    tile.params = plan->params;
    for (int i = 0; i < plan->layout.count; i++) {
        const wick_route route = schedule->routes[i];
        tile.operands[i] = wick_is_staged(route)
                               ? (wick_rows){s->parts[i].data, s->parts[i].pitch, 1}
                               : (wick_rows){corners[i], plan->layout.operands[i].strides[1],
                                             route == WICK_ROUTE_DIRECT};
        if (wick_is_staged(route) && i < plan->op->input_count)
            stage_input(plan, i, corners[i], &s->parts[i], rows, columns);
    }
    run_kernel(r, &tile);
    for (int i = plan->op->input_count; i < plan->layout.count; i++)
        if (wick_is_staged(schedule->routes[i]))
            move_tile(plan, i, corners[i], &s->parts[i], rows, columns);
}

/* Tiles are numbered along a row first, then down the rows, then through the outer axes. */
static void run_tiles(const void *argument, size_t thread, size_t first, size_t end) {
    (void)thread;
    const run *r = argument;
    const wick_layout *layout = &r->plan->layout;
    const wick_schedule *schedule = &r->plan->schedule;
    const int row_axis = schedule->row_axis;
    stage s;
    divide_stage(r->plan, &s);
    for (ptrdiff_t next = (ptrdiff_t)first; next < (ptrdiff_t)end;) {
        ptrdiff_t across = next % r->column_tiles, rest = next / r->column_tiles;
        const ptrdiff_t row = rest % r->row_tiles * schedule->tile_rows;
        ptrdiff_t rows = layout->shape[row_axis] - row;
        rows = rows < schedule->tile_rows ? rows : schedule->tile_rows;
        char *starts[WICK_MAX_OPERANDS], *corners[WICK_MAX_OPERANDS];
        for (int i = 0; i < layout->count; i++)
            starts[i] = r->origins[i] + row * layout->operands[i].strides[row_axis];
        rest /= r->row_tiles;
        for (int axis = row_axis + 1; rest > 0; rest /= layout->shape[axis++])
            for (int i = 0; i < layout->count; i++)
                starts[i] += rest % layout->shape[axis] * layout->operands[i].strides[axis];

        for (; across < r->column_tiles && next < (ptrdiff_t)end; across++, next++) {
            const ptrdiff_t column = across ? across * schedule->tile_columns - r->skew : 0;
            ptrdiff_t stop = (across + 1) * schedule->tile_columns - r->skew;
            stop = stop < schedule->columns ? stop : schedule->columns;
            for (int i = 0; i < layout->count; i++)
                corners[i] = starts[i] + column * layout->operands[i].strides[0];
            run_tile(r, &s, corners, rows, stop - column);
        }
    }
    if (r->streams)
        r->plan->context->movers->fence();
}

/* An output that is also an input is in the cache already, and gains nothing from streaming. */
static bool is_in_place(const wick_plan *plan, void *const *data) {
    for (int output = plan->op->input_count; output < plan->layout.count; output++)
        for (int input = 0; input < plan->op->input_count; input++)
            if (data[input] == data[output])
                return true;
    return false;
}

__attribute__((noinline)) static void run_tiled(const wick_plan *plan, void *const *data) {
    const wick_layout *layout = &plan->layout;
    const wick_schedule *schedule = &plan->schedule;
    run r = {.plan = plan, .streams = schedule->streams && !is_in_place(plan, data)};
    for (int i = 0; i < layout->count; i++)
        r.origins[i] = (char *)data[i] + layout->operands[i].origin;
    if (r.streams && schedule->tile_columns < schedule->columns) {
        const int out = plan->op->input_count;
        const ptrdiff_t head = wick_until_line(r.origins[out], layout->operands[out].size);
        r.skew = (schedule->tile_columns - head % schedule->tile_columns) % schedule->tile_columns;
    }
    r.column_tiles = (schedule->columns + r.skew - 1) / schedule->tile_columns + 1;
    r.row_tiles = (layout->shape[schedule->row_axis] - 1) / schedule->tile_rows + 1;
    ptrdiff_t tiles = r.column_tiles * r.row_tiles;
    for (int axis = schedule->row_axis + 1; axis < layout->rank; axis++)
        tiles *= layout->shape[axis];
    wick_share_work(plan->context, schedule->threads, (size_t)tiles, run_tiles, &r);
}

void wick_map_run(const wick_plan *plan, void *const *data) {
    if (!plan->schedule.is_single ||
        !wick_map_run_direct(plan, (const void *const *)data, data + plan->op->input_count))
        run_tiled(plan, data);
}

/* NOLINTEND(clang-analyzer-core.UndefinedBinaryOperatorResult,clang-analyzer-core.CallAndMessage)
 */
