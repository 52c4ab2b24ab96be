/* Maps: cutting a layout into tiles, and giving them to a kernel. */
#ifndef WICK_ENGINES_MAP_MAP_H
#define WICK_ENGINES_MAP_MAP_H

#include "engine.h"

enum {
    WICK_STAGE_BYTES = 40 * 1024, /* of each thread's stack, for a tile's staged operands */
    WICK_UNSHARED_ELEMENTS = 1024 /* so few are not worth weighing against threads */
};

/* How a tile of one operand reaches the kernel. The last two go by way of the stage. */
typedef enum wick_route {
    WICK_ROUTE_DIRECT,    /* where it lies */
    WICK_ROUTE_SPLAT,     /* it is constant along a row, and the kernel repeats it */
    WICK_ROUTE_TRANSPOSE, /* its columns are adjacent elements, and vector code turns them */
    WICK_ROUTE_MOVE       /* gathered or scattered */
} wick_route;

static inline bool wick_is_staged(wick_route route) {
    return route >= WICK_ROUTE_TRANSPOSE;
}

/* A CPU kernel, and what scheduling needs to know of it. */
typedef struct wick_map_leaf {
    wick_map_kernel *kernel;
    uint32_t cost; /* this and the next are as in a wick_signature */
    bool is_copy, can_stream;
} wick_map_leaf;

/* A map op's plan has one as its state, and other planners make their own to copy or convert.
 *
 * A tile is some rows of some columns. Columns run along axis 0, and rows along axis 1. When rows
 * are short they are joined: the kernel sees a tile as one long row, and then columns may cover
 * several small axes, with rows along the next. */
typedef struct wick_map {
    wick_layout layout;

    /* The rest is for the CPU. */
    const wick_context *context;
    wick_map_kernel *kernel;
    int threads;
    bool is_single;    /* one call of the kernel does it all, with nothing staged */
    bool skips_kernel; /* the op is a copy, so its input is staged straight into its output */
    bool is_staged, joins_rows, streams;
    int row_axis;
    ptrdiff_t columns, tile_columns, tile_rows;
    wick_route routes[WICK_MAX_OPERANDS];
} wick_map;

_Static_assert(sizeof(wick_map) <= WICK_STATE_BYTES, "it must fit a plan");

extern WICK_API const wick_planner wick_map_planner;

static inline const wick_map *wick_map_of(const wick_plan *plan) {
    return (const wick_map *)plan->state;
}

/* schedule.c and run.c. The map has its layout. */
void wick_schedule_map(wick_map *map, const wick_context *context, wick_map_leaf leaf);
void wick_run_map(const wick_map *map, const wick_word *params, void *const *data);

/* An operand of a map that `is_single`, as its kernel takes it. */
static inline wick_rows wick_whole_operand(const wick_map *map, int operand, const void *data) {
    return (wick_rows){(char *)data + map->layout.origins[operand],
                       map->layout.axes.at[1].strides[operand],
                       map->routes[operand] == WICK_ROUTE_DIRECT};
}

/* Runs its kernel on a tile that has those operands. */
static inline void wick_run_whole(const wick_map *map, const wick_word *params, wick_tile *tile) {
    tile->rows = (size_t)map->layout.axes.at[1].size;
    tile->columns = (size_t)map->layout.axes.at[0].size;
    tile->params = params;
    tile->stream = false;
    map->kernel(tile);
}

/* direct.c: the planner's two shortcuts. The second is for a map that `is_single`. */
wick_call_shortcut wick_call_map_directly;
wick_run_shortcut *wick_direct_run_for(const wick_op *op);

/* explain.c */
void wick_judge_map(wick_plan *plan);
void wick_explain_map(const wick_plan *plan, wick_text *text);

/* cuda.c. The plan's kernel runs on any layout of its operands. */
void wick_judge_cuda_map(wick_plan *plan);
void wick_explain_cuda_map(const wick_plan *plan, wick_text *text);
wick_status wick_run_cuda_map(const wick_plan *plan, const wick_layout *layout,
                              const wick_run *run);

#endif
