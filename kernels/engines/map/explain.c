/* A map's schedule, in words. */
#include "map.h"

/* Whether a staged operand is the same in every tile along the rows. */
static bool is_reused(const wick_map *map, int operand) {
    return map->joins_rows && map->layout.axes.at[map->row_axis].strides[operand] == 0;
}

/* Gathering is slower than transposing, and so is the first to be blamed. */
void wick_judge_map(wick_plan *plan) {
    const wick_map *map = wick_map_of(plan);
    plan->variant = "strided";
    for (int i = 0; i < map->layout.axes.operands; i++)
        if (map->routes[i] == WICK_ROUTE_MOVE && !is_reused(map, i))
            wick_mark_slow(plan, i,
                           map->joins_rows
                               ? "is staged, as its rows are short and don't follow each other"
                               : WICK_STRIDED);
    for (int i = 0; i < map->layout.axes.operands; i++)
        if (map->routes[i] == WICK_ROUTE_TRANSPOSE)
            wick_mark_slow(plan, i, "is transposed, so it is turned a tile at a time");
}

static void explain_route(const wick_map *map, int operand, wick_text *text) {
    const bool is_input = operand < map->layout.inputs;
    const ptrdiff_t step = map->layout.axes.at[0].strides[operand] / map->layout.sizes[operand];
    if (map->routes[operand] == WICK_ROUTE_DIRECT)
        wick_append(text, "%s where it lies, as its elements are adjacent\n",
                    is_input ? "read" : "written");
    else if (map->routes[operand] == WICK_ROUTE_SPLAT)
        wick_append(text, "broadcast along each row, from a small block of one value\n");
    else if (map->routes[operand] == WICK_ROUTE_TRANSPOSE)
        wick_append(text, "transposed a tile at a time, as its stride along a row is %td\n", step);
    else if (is_reused(map, operand))
        wick_append(text, "repeated to fill a tile, which is then reused\n");
    else if (map->joins_rows)
        wick_append(text, "%s a tile at a time, as its rows don't follow each other\n",
                    is_input ? "gathered" : "scattered");
    else
        wick_append(text, "%s a tile at a time, as its stride along a row is %td\n",
                    is_input ? "gathered" : "scattered", step);
}

void wick_explain_map(const wick_plan *plan, wick_text *text) {
    const wick_map *map = wick_map_of(plan);
    if (map->is_staged || map->joins_rows)
        wick_append(text, "tiles:   %td x %td%s\n", map->tile_rows, map->tile_columns,
                    map->joins_rows ? "; short rows are joined to fill vectors" : "");
    for (int i = 0; i < map->layout.axes.operands; i++) {
        wick_append(text, "  %s: ", plan->op->operand_names[i]);
        explain_route(map, i, text);
    }
    if (map->streams)
        wick_append(text,
                    "stores:  past the cache, unless in place, as the call outgrows its %td MB\n",
                    plan->context->caches.last >> 20);
    else
        wick_append(text, "stores:  through the cache\n");
}
