/* Choosing a map's routes, tiles and threads. */
#include "map.h"

enum {
    SHORT_ROW = 16,        /* below this many elements, starting a row costs more than staging it */
    REPEATED_ROW = 256,    /* a row up to this long, if it repeats, is staged once and reused */
    JOINED_COLUMNS = 64,   /* small axes are gathered into columns up to this many */
    GATHERED_BYTES = 4096, /* of each staged operand, when nothing is transposed */
    SHARED_CYCLES = 4000   /* the work in a tile that exists only to be shared among threads */
};

/* Whether an operand has one step between all its elements on the first `count` axes. */
static bool is_even(const wick_layout *layout, int operand, int count, ptrdiff_t step) {
    for (int axis = 0; axis < count; step *= layout->axes.at[axis++].size)
        if (layout->axes.at[axis].strides[operand] != step)
            return false;
    return true;
}

static bool should_join_rows(const wick_layout *layout) {
    const wick_axis *at = layout->axes.at;
    if (layout->axes.rank == 1 || at[0].size < SHORT_ROW)
        return layout->axes.rank > 1;
    bool repeats = at[0].size <= REPEATED_ROW && at[0].size * at[1].size >= 2 * GATHERED_BYTES;
    for (int i = 0; repeats && i < layout->axes.operands; i++)
        repeats = at[1].strides[i] == 0 || is_even(layout, i, 2, layout->sizes[i]);
    return repeats;
}

static void route_joined(wick_map *map) {
    const wick_layout *layout = &map->layout;
    while (map->row_axis + 1 < layout->axes.rank &&
           layout->axes.at[map->row_axis].size <= JOINED_COLUMNS / map->columns)
        map->columns *= layout->axes.at[map->row_axis++].size;
    for (int i = 0; i < layout->axes.operands; i++)
        map->routes[i] = is_even(layout, i, map->row_axis + 1, layout->sizes[i]) ? WICK_ROUTE_DIRECT
                         : is_even(layout, i, map->row_axis + 1, 0)              ? WICK_ROUTE_SPLAT
                                                                                 : WICK_ROUTE_MOVE;
}

/* If an operand is far apart along a row but close along another axis, rows should run along that
 * axis, so that a tile uses up the cache lines that it touches. Returns whether they now do. */
static bool choose_row_axis(wick_axes *axes) {
    for (int i = 0; i < axes->operands; i++) {
        int closest = 0;
        for (int axis = 1; axis < axes->rank && axes->at[0].strides[i] != 0; axis++)
            if (wick_distance(&axes->at[axis], i) < wick_distance(&axes->at[closest], i))
                closest = axis;
        if (closest > 0) {
            wick_promote_axis(axes, closest, 1);
            return true;
        }
    }
    return false;
}

static void route_rows(wick_map *map) {
    const wick_layout *layout = &map->layout;
    for (int i = 0; i < layout->axes.operands; i++) {
        const ptrdiff_t step = layout->axes.at[0].strides[i], size = layout->sizes[i];
        const bool transposes = i < layout->inputs && layout->axes.at[1].strides[i] == size;
        map->routes[i] = step == size ? WICK_ROUTE_DIRECT
                         : step == 0  ? WICK_ROUTE_SPLAT
                         : transposes ? WICK_ROUTE_TRANSPOSE
                                      : WICK_ROUTE_MOVE;
    }
}

/* Shrinks the tile until what it stages fits. */
static void fit_stage(wick_map *map, bool is_crosswise) {
    const wick_layout *layout = &map->layout;
    ptrdiff_t moved = 0, widest = 1, staged = 0;
    for (int i = 0; i < layout->axes.operands; i++) {
        staged += wick_is_staged(map->routes[i]);
        moved += wick_is_staged(map->routes[i]) ? layout->sizes[i] : 0;
        widest = wick_greater(widest, layout->sizes[i]);
    }
    const ptrdiff_t all = WICK_STAGE_BYTES - staged * WICK_LINE_BYTES; /* each part is aligned */
    const ptrdiff_t room =
        (is_crosswise ? all : wick_lesser(all, staged * GATHERED_BYTES)) / wick_greater(moved, 1);
    const ptrdiff_t line = WICK_LINE_BYTES >> wick_log2(widest);
    if (!map->joins_rows) {
        const ptrdiff_t step = WICK_STEP_BYTES >> wick_log2(widest); /* whole steps of any kernel */
        const ptrdiff_t rows = is_crosswise ? wick_lesser(layout->axes.at[1].size, 8 * line) : 1;
        map->tile_columns = wick_lesser(map->tile_columns, wick_greater(room / rows & -step, step));
    }
    const ptrdiff_t rows = wick_greater(room / map->tile_columns, 1);
    if (rows < map->tile_rows)
        map->tile_rows = rows > line ? rows & -line : rows;
}

static void choose_threads(wick_map *map, uint32_t cost) {
    const wick_layout *layout = &map->layout;
    ptrdiff_t bytes = 0; /* staging an element costs about as much as moving 16 more bytes */
    for (int i = 0; i < layout->axes.operands; i++)
        if (map->routes[i] != WICK_ROUTE_SPLAT)
            bytes += layout->sizes[i] + 16 * wick_is_staged(map->routes[i]);
    const double cycles = wick_cycles_per_element(map->context, cost, bytes);
    map->threads = wick_threads_worth(map->context, (double)layout->axes.count * cycles);
    if (map->threads == 1 || map->is_staged)
        return;
    const ptrdiff_t tile = ((ptrdiff_t)(SHARED_CYCLES / cycles) / 256 + 1) * 256;
    if (map->tile_columns > 2 * tile)
        map->tile_columns = tile;
    map->tile_rows = wick_lesser(map->tile_rows, tile / map->tile_columns + 1);
}

/* Stores bypass the cache only if the call would push its own output out of it anyway. */
static bool should_stream(const wick_map *map) {
    const wick_layout *layout = &map->layout;
    ptrdiff_t room = map->context->caches.last;
    if (layout->axes.count <= room / (8 * WICK_MAX_OPERANDS))
        return false;
    for (int i = 0; i < layout->axes.operands; i++) {
        if (i >= layout->inputs && map->routes[i] != WICK_ROUTE_DIRECT)
            return false;
        if (room >= 0)
            room -=
                wick_lesser(wick_bytes_spanned(layout, i), layout->axes.count * layout->sizes[i]);
    }
    return room < 0;
}

void wick_schedule_map(wick_map *map, const wick_context *context, wick_map_leaf leaf) {
    wick_axes *axes = &map->layout.axes;
    map->context = context;
    map->kernel = leaf.kernel;
    map->row_axis = 1;
    map->columns = axes->at[0].size;
    map->joins_rows = should_join_rows(&map->layout);
    const bool is_crosswise = !map->joins_rows && choose_row_axis(axes);
    (map->joins_rows ? route_joined : route_rows)(map);

    map->is_staged = false;
    for (int i = 0; i < axes->operands; i++)
        map->is_staged |= wick_is_staged(map->routes[i]);
    map->tile_columns = map->columns;
    map->tile_rows = axes->at[map->row_axis].size;
    if (map->is_staged)
        fit_stage(map, is_crosswise);
    map->threads = 1;
    if (axes->count > WICK_UNSHARED_ELEMENTS)
        choose_threads(map, leaf.cost);
    map->streams = leaf.can_stream && should_stream(map);
    map->is_single = !map->is_staged && !map->streams && map->threads == 1 && axes->rank <= 2;
    map->skips_kernel = leaf.is_copy && !map->streams && wick_is_staged(map->routes[0]) &&
                        map->routes[1] == WICK_ROUTE_DIRECT;
}
