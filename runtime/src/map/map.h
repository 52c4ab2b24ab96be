/* Maps on the CPU: cutting a layout into tiles, and feeding them to a kernel. */
#ifndef WICK_SRC_MAP_MAP_H
#define WICK_SRC_MAP_MAP_H

#include <wick/plan.h>

#include "../context.h"
#include "../layout.h"

enum {
    WICK_STAGE_BYTES = 40 * 1024, /* of each thread's stack, for all of a tile's staged operands */
    WICK_CYCLES_PER_THREAD = 40000, /* less work than this doesn't repay waking a thread */
};

/* How a tile of one operand reaches the kernel. */
typedef enum wick_route {
    WICK_ROUTE_DIRECT,    /* where it lies */
    WICK_ROUTE_SPLAT,     /* it is constant along a row: as a short block of that value */
    WICK_ROUTE_TRANSPOSE, /* its columns are adjacent elements: transposed into the stage */
    WICK_ROUTE_MOVE       /* copied to or from the stage, element by element */
} wick_route;

/* A tile is some rows of some columns. Columns run along axis 0, and rows along axis 1. When rows
 * are short they are joined: the kernel sees a tile as one long row, and then columns may cover
 * several small axes, with rows along the next. */
typedef struct wick_schedule {
    wick_map_kernel *kernel;
    int level, threads;
    bool is_single; /* one call of the kernel does it all, with nothing staged */
    bool is_staged, joins_rows, streams;
    int row_axis;
    ptrdiff_t columns, tile_columns, tile_rows;
    wick_route routes[WICK_MAX_OPERANDS];
} wick_schedule;

/* The highest level at which a signature has a kernel for a context. */
static inline int wick_kernel_level(const wick_context *context, const wick_signature *signature) {
    int level = context->level;
    while (!signature->kernels[level])
        level--;
    return level;
}

/* The bytes of stage that each row of an operand's tile takes. */
static inline ptrdiff_t wick_stage_pitch(wick_route route, ptrdiff_t row_bytes) {
    if (route == WICK_ROUTE_SPLAT && row_bytes > WICK_SPLAT_BYTES)
        return WICK_SPLAT_BYTES;
    return route == WICK_ROUTE_DIRECT ? 0 : row_bytes;
}

void wick_map_schedule(wick_plan *plan);
void wick_map_run(const wick_plan *plan, void *const *data);

/* Runs a request at once if it is small, valid and contiguous, and returns whether it did. */
bool wick_map_run_small(const wick_context *context, const wick_request *request);

const char *wick_map_variant(const wick_plan *plan);
void wick_map_explain(const wick_plan *plan, wick_text *text);

#endif
