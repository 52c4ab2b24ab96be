/* A map's schedule, in words. */
#include "engine.h"

const char *wick_map_variant(const wick_plan *plan) {
    return plan->schedule.is_staged ? "strided" : "contiguous";
}

wick_slowness wick_map_slowness(const wick_plan *plan) {
    const wick_schedule *schedule = &plan->schedule;
    wick_slowness found = {0};
    for (int i = 0; i < plan->layout.count; i++) {
        const bool is_reused =
            schedule->joins_rows && plan->layout.operands[i].strides[schedule->row_axis] == 0;
        if (schedule->routes[i] == WICK_ROUTE_MOVE && !is_reused)
            return (wick_slowness){
                schedule->joins_rows
                    ? "is staged, as its rows are short and don't follow each other"
                    : WICK_STRIDED,
                i};
        if (schedule->routes[i] == WICK_ROUTE_TRANSPOSE && !found.reason)
            found = (wick_slowness){"is transposed, so it is turned a tile at a time", i};
    }
    return found;
}

static void explain_route(const wick_plan *plan, int operand, wick_text *text) {
    const wick_placement *placed = &plan->layout.operands[operand];
    const wick_schedule *schedule = &plan->schedule;
    const bool is_input = operand < plan->op->input_count;
    const ptrdiff_t step = placed->strides[0] / placed->size;
    wick_append(text, "  %s: ", plan->op->operand_names[operand]);
    if (schedule->routes[operand] == WICK_ROUTE_DIRECT)
        wick_append(text, "%s where it lies, as its elements are adjacent\n",
                    is_input ? "read" : "written");
    else if (schedule->routes[operand] == WICK_ROUTE_SPLAT)
        wick_append(text, "broadcast along each row, from a small block of one value\n");
    else if (schedule->routes[operand] == WICK_ROUTE_TRANSPOSE)
        wick_append(text, "transposed a tile at a time, as its stride along a row is %td\n", step);
    else if (schedule->joins_rows && placed->strides[schedule->row_axis] == 0)
        wick_append(text, "repeated to fill a tile, which is then reused\n");
    else if (schedule->joins_rows)
        wick_append(text, "%s a tile at a time, as its rows don't follow each other\n",
                    is_input ? "gathered" : "scattered");
    else
        wick_append(text, "%s a tile at a time, as its stride along a row is %td\n",
                    is_input ? "gathered" : "scattered", step);
}

void wick_map_explain(const wick_plan *plan, wick_text *text) {
    const wick_schedule *schedule = &plan->schedule;
    const wick_context *context = plan->context;
    wick_append(text, "target:  %s, %s\n", wick_target_name(plan->target),
                context->is_capped ? "the best that the op has within the cap on targets"
                                   : "the best that the op has and this CPU runs");
    if (plan->target != WICK_TARGET_PORTABLE && plan->signature->lanewise[0])
        wick_append(text, "  one lane at a time: %s\n", plan->signature->lanewise);
    wick_append(text, "variant: %s", wick_map_variant(plan));
    if (schedule->is_staged)
        wick_append(text, ", in tiles of %td x %td", schedule->tile_rows, schedule->tile_columns);
    wick_append(text, schedule->joins_rows ? "; short rows are joined to fill vectors\n" : "\n");
    for (int i = 0; i < plan->layout.count; i++)
        explain_route(plan, i, text);
    wick_append(text, "threads: %d of %d%s\n", schedule->threads, context->threads,
                schedule->threads < context->threads ? ", as there is too little work for more"
                                                     : "");
    if (schedule->streams)
        wick_append(text,
                    "stores:  past the cache, unless in place, as the call outgrows its %zu MB\n",
                    (size_t)context->caches.last >> 20);
    else
        wick_append(text, "stores:  through the cache\n");
}
