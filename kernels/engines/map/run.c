/* Running a map: walking its tiles, staging what the kernel cannot reach, and calling the kernel.
 */
#include "map.h"
#include "stream.h"

/* Arrays by operand are filled only as far as the map's count, which the analyzer cannot see stays
 * the same from one loop to the next. Clearing them would cost more than a small tile's work.
 * NOLINTBEGIN(clang-analyzer-core.UndefinedBinaryOperatorResult,clang-analyzer-core.CallAndMessage)
 */

typedef struct job {
    const wick_map *map;
    const wick_word *params;
    char *origins[WICK_MAX_OPERANDS];
    bool streams;
    ptrdiff_t skew; /* the first tile of a row is this much narrower, which aligns the others */
    ptrdiff_t column_tiles, row_tiles;
} job;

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

static void divide_stage(const wick_map *map, stage *s) {
    ptrdiff_t used = 0;
    for (int i = 0; i < map->layout.axes.operands; i++) {
        const ptrdiff_t pitch = map->tile_columns * map->layout.sizes[i];
        s->parts[i] = (struct part){.data = s->space + used, .pitch = pitch};
        if (wick_is_staged(map->routes[i]))
            used += wick_round_up(pitch * map->tile_rows, WICK_LINE_BYTES);
    }
}

static void move_tile(const wick_map *map, int operand, char *corner, const struct part *part,
                      ptrdiff_t rows, ptrdiff_t columns) {
    const wick_layout *layout = &map->layout;
    const wick_region region = {.data = corner,
                                .size = layout->sizes[operand],
                                .pitch = layout->axes.at[map->row_axis].strides[operand],
                                .rows = rows,
                                .axes = &layout->axes,
                                .operand = operand,
                                .columns = columns,
                                .stage = {part->data, part->pitch, layout->sizes[operand]}};
    wick_move_region(map->context->movers, &region,
                     operand < layout->inputs ? WICK_TO_STAGE : WICK_FROM_STAGE);
}

static void stage_input(const wick_map *map, int operand, char *corner, struct part *part,
                        ptrdiff_t rows, ptrdiff_t columns) {
    /* A broadcast input often stages the same elements as it did for the last tile. */
    if (part->source == corner && rows <= part->rows && columns <= part->columns)
        return;
    *part = (struct part){part->data, part->pitch, corner, rows, columns};
    move_tile(map, operand, corner, part, rows, columns);
}

static void run_kernel(const job *j, wick_tile *tile) {
    const wick_layout *layout = &j->map->layout;
    tile->stream = false;
    if (j->streams)
        wick_stream_tile(j->map->kernel, tile, layout->inputs, layout->axes.operands,
                         layout->sizes);
    else
        j->map->kernel(tile);
}

static void run_tile(const job *j, stage *s, char *const *corners, ptrdiff_t rows,
                     ptrdiff_t columns) {
    const wick_map *map = j->map;
    const wick_layout *layout = &map->layout;
    const ptrdiff_t *pitches = layout->axes.at[map->row_axis].strides;
    if (map->skips_kernel) {
        const struct part output = {.data = corners[1], .pitch = pitches[1]};
        move_tile(map, 0, corners[0], &output, rows, columns);
        return;
    }
    wick_tile tile;
    tile.rows = map->joins_rows ? 1 : (size_t)rows;
    tile.columns = (size_t)(map->joins_rows ? rows * columns : columns);
    tile.params = j->params;
    for (int i = 0; i < layout->axes.operands; i++) {
        const wick_route route = map->routes[i];
        tile.operands[i] = wick_is_staged(route)
                               ? (wick_rows){s->parts[i].data, s->parts[i].pitch, 1}
                               : (wick_rows){corners[i], pitches[i], route == WICK_ROUTE_DIRECT};
        if (wick_is_staged(route) && i < layout->inputs)
            stage_input(map, i, corners[i], &s->parts[i], rows, columns);
    }
    run_kernel(j, &tile);
    for (int i = layout->inputs; i < layout->axes.operands; i++)
        if (wick_is_staged(map->routes[i]))
            move_tile(map, i, corners[i], &s->parts[i], rows, columns);
}

/* Tiles are numbered along a row first, then down the rows, then through the outer axes. */
static void run_tiles(const void *argument, size_t thread, size_t first, size_t end) {
    (void)thread;
    const job *j = argument;
    const wick_map *map = j->map;
    const wick_axes *axes = &map->layout.axes;
    const wick_axis *down = &axes->at[map->row_axis];
    stage s;
    divide_stage(map, &s);
    for (ptrdiff_t next = (ptrdiff_t)first; next < (ptrdiff_t)end;) {
        ptrdiff_t across = next % j->column_tiles;
        const ptrdiff_t rest = next / j->column_tiles, row = rest % j->row_tiles * map->tile_rows;
        const ptrdiff_t rows = wick_lesser(down->size - row, map->tile_rows);
        char *starts[WICK_MAX_OPERANDS], *corners[WICK_MAX_OPERANDS];
        for (int i = 0; i < axes->operands; i++)
            starts[i] = j->origins[i] + row * down->strides[i];
        wick_seek(axes, map->row_axis + 1, rest / j->row_tiles, starts);

        for (; across < j->column_tiles && next < (ptrdiff_t)end; across++, next++) {
            const ptrdiff_t column = across ? across * map->tile_columns - j->skew : 0;
            const ptrdiff_t stop =
                wick_lesser((across + 1) * map->tile_columns - j->skew, map->columns);
            for (int i = 0; i < axes->operands; i++)
                corners[i] = starts[i] + column * axes->at[0].strides[i];
            run_tile(j, &s, corners, rows, stop - column);
        }
    }
    if (j->streams)
        map->context->movers->fence();
}

/* An output that is also an input is in the cache already, and gains nothing from streaming. */
static bool is_in_place(const wick_layout *layout, void *const *data) {
    for (int output = layout->inputs; output < layout->axes.operands; output++)
        for (int input = 0; input < layout->inputs; input++)
            if (data[input] == data[output])
                return true;
    return false;
}

__attribute__((noinline)) static void run_tiled(const wick_map *map, const wick_word *params,
                                                void *const *data) {
    const wick_layout *layout = &map->layout;
    job j;
    j.map = map;
    j.params = params;
    j.streams = map->streams && !is_in_place(layout, data);
    j.skew = 0;
    wick_find_origins(layout, data, j.origins);
    if (j.streams && map->tile_columns < map->columns) {
        const int out = layout->inputs;
        const ptrdiff_t head = wick_until_line(j.origins[out], layout->sizes[out]);
        j.skew = (map->tile_columns - head % map->tile_columns) % map->tile_columns;
    }
    j.column_tiles = wick_pieces(map->columns + j.skew, map->tile_columns);
    j.row_tiles = wick_pieces(layout->axes.at[map->row_axis].size, map->tile_rows);
    ptrdiff_t tiles = j.column_tiles * j.row_tiles;
    for (int axis = map->row_axis + 1; axis < layout->axes.rank; axis++)
        tiles *= layout->axes.at[axis].size;
    wick_share_work(map->context, map->threads, (size_t)tiles, run_tiles, &j);
}

void wick_run_map(const wick_map *map, const wick_word *params, void *const *data) {
    if (!map->is_single) {
        run_tiled(map, params, data);
        return;
    }
    wick_tile tile;
    for (int i = 0; i < map->layout.axes.operands; i++)
        tile.operands[i] = wick_whole_operand(map, i, data[i]);
    wick_run_whole(map, params, &tile);
}

/* NOLINTEND(clang-analyzer-core.UndefinedBinaryOperatorResult,clang-analyzer-core.CallAndMessage)
 */
