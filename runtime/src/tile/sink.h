/* A sink takes blocks of finished sums, adds the bias, applies the epilogue, and stores them in an
 * output of any dtype and layout. It sees that output as a batch of matrices. */
#ifndef WICK_SRC_TILE_SINK_H
#define WICK_SRC_TILE_SINK_H

#include "../epilogue.h"
#include "kernels.h"

enum {
    WICK_SINK_OUT = 0, /* places among a sink's operands */
    WICK_SINK_BIAS = 1,
    WICK_SINK_EXTRAS = 2,
    WICK_SINK_AXES = WICK_MAX_RANK + 2
};

/* The axes that a batch, row or column number runs through, the last one fastest. A step along one
 * is `step` steps along the output's axis `of`. With none, the only number is 0. */
typedef struct wick_sink_axes {
    int count;
    struct wick_sink_axis {
        ptrdiff_t size, step;
        int of;
    } at[WICK_MAX_RANK];
} wick_sink_axes;

typedef struct wick_sink_spec {
    wick_sink_axes batch, rows, columns; /* together, at most WICK_SINK_AXES */
    int64_t start[WICK_MAX_RANK];        /* the output's index where all three numbers are 0 */
    int bias;                            /* the operand that is added to the sums, or 0 for none */
    int bias_axis; /* the output's axis that the bias runs along, unless it is one element */
} wick_sink_spec;

typedef struct wick_sink_range {
    int first, count; /* among the sink's axes, where the fastest comes first; at least one */
    ptrdiff_t size;
} wick_sink_range;

typedef struct wick_sink {
    wick_planned_epilogue epilogue;
    const wick_tile_kernels *kernels;
    int bias, count;
    bool has_bias_already; /* set it, after laying out, if the sums will include the bias */
    wick_sink_range batch, rows, columns;
    ptrdiff_t shape[WICK_SINK_AXES + 2];
    struct wick_sink_operand {
        wick_dtype dtype;
        ptrdiff_t origin, strides[WICK_SINK_AXES + 2]; /* in bytes */
    } operands[WICK_MAX_OPERANDS];
} wick_sink;

/* Lays out a sink, whose `epilogue` wick_plan_epilogue has filled, over the plan's first output.
 * The sums have the kernels' dtype. It may be done again, also during a run. */
void wick_sink_lay_out(const wick_plan *plan, const wick_tile_kernels *kernels,
                       const wick_sink_spec *spec, wick_sink *sink);

/* Whether sums can be kept in the output until they are finished. If so it has one axis of columns
 * and one of rows, whose strides come first, in that order. */
bool wick_sink_holds_sums(const wick_sink *sink);

/* A block of one matrix. */
typedef struct wick_block {
    ptrdiff_t batch, row, column, rows, columns;
} wick_block;

/* One of the sink's operands from a block's corner, as far as the fastest row and column axes go.
 */
void wick_sink_locate(const wick_sink *sink, int operand, const void *data, const wick_block *block,
                      wick_grid *grid);

/* Finishes a block from rows of adjacent sums, which it may overwrite. Each element of the output
 * must be written once, as it may be an input of the epilogue. Any thread may call this. */
void wick_sink_write(const wick_sink *sink, const wick_plan *plan, const wick_run *run,
                     wick_block block, char *sums, ptrdiff_t pitch);

#endif
