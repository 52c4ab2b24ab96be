/* Maps on the CPU: cutting a layout into tiles, and feeding them to a kernel. */
#ifndef WICK_ENGINES_MAP_MAP_H
#define WICK_ENGINES_MAP_MAP_H

#include <wick/plan.h>

#include "context.h"
#include "layout.h"
#include "planner.h"

enum {
    WICK_STAGE_BYTES = 40 * 1024,  /* of each thread's stack, for a tile's staged operands */
    WICK_CYCLES_PER_THREAD = 10000 /* less work than this doesn't repay waking a thread */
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

/* A tile is some rows of some columns. Columns run along axis 0, and rows along axis 1. When rows
 * are short they are joined: the kernel sees a tile as one long row, and then columns may cover
 * several small axes, with rows along the next. */
typedef struct wick_schedule {
    wick_map_kernel *kernel;
    int threads;
    bool is_single;    /* one call of the kernel does it all, with nothing staged */
    bool skips_kernel; /* the op is a copy, so its input is staged straight into its output */
    bool is_staged, joins_rows, streams;
    int row_axis;
    ptrdiff_t columns, tile_columns, tile_rows;
    wick_route routes[WICK_MAX_OPERANDS];
} wick_schedule;

/* A rough count of the cycles that 64 elements take, if `bytes` are moved for each. */
static inline ptrdiff_t wick_cycles_per_64(const wick_context *context,
                                           const wick_signature *signature, ptrdiff_t bytes) {
    const ptrdiff_t vector = context->movers->vector_bytes;
    return ((ptrdiff_t)signature->cost * 24 >> wick_log2(vector ? vector : 4)) + 2 * bytes + 1;
}

static inline int wick_threads_worth(const wick_context *context, ptrdiff_t elements,
                                     ptrdiff_t cycles_per_64) {
    const double worth =
        (double)elements * (double)cycles_per_64 * (1.0 / 64 / WICK_CYCLES_PER_THREAD);
    return worth < 2 ? 1 : worth < context->threads ? (int)worth : context->threads;
}

void wick_map_schedule(wick_plan *plan);
void wick_map_run(const wick_plan *plan, void *const *data);

/* Runs a request at once if it is small, valid and contiguous, and returns whether it did. */
bool wick_map_call_direct(const wick_context *context, const wick_request *request);

/* The same for a plan that `is_single`, if its operands are plainly apart. */
bool wick_map_run_direct(const wick_plan *plan, const void *const *inputs, void *const *outputs);

const char *wick_map_variant(const wick_plan *plan);
wick_slowness wick_map_slowness(const wick_plan *plan);
void wick_map_explain(const wick_plan *plan, wick_text *text);

#endif
