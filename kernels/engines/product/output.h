/* An output stage takes blocks of finished sums, adds the bias, applies the epilogue, and stores
 * them in an output of any dtype and layout. It sees that output as a batch of matrices. */
#ifndef WICK_ENGINES_PRODUCT_OUTPUT_H
#define WICK_ENGINES_PRODUCT_OUTPUT_H

#include "engine.h"
#include "microkernels.h"

enum {
    WICK_OUTPUT_OUT = 0, /* places among an output stage's operands */
    WICK_OUTPUT_BIAS = 1,
    WICK_OUTPUT_EXTRAS = 2,
    WICK_OUTPUT_AXES = WICK_MAX_RANK + 2
};

/* The axes that a batch, row or column number runs through, the last one fastest. A step along one
 * is `step` steps along the output's axis `of`. With none, the only number is 0. */
typedef struct wick_output_axes {
    int count;
    struct wick_output_axis {
        ptrdiff_t size, step;
        int of;
    } at[WICK_MAX_RANK];
} wick_output_axes;

typedef struct wick_output_spec {
    wick_output_axes batch, rows, columns; /* together, at most WICK_OUTPUT_AXES */
    int64_t start[WICK_MAX_RANK];          /* the output's index where all three numbers are 0 */
    int bias;      /* the operand that is added to the sums, or 0 for none */
    int bias_axis; /* the output's axis that the bias runs along, unless it is one element */
} wick_output_spec;

typedef struct wick_output_range {
    int first,
        count; /* among the output stage's axes, where the fastest comes first; at least one */
    ptrdiff_t size;
} wick_output_range;

typedef struct wick_output {
    wick_planned_epilogue epilogue;
    const wick_microkernel *kernels;
    int bias, count;
    bool has_bias_already; /* set it, after laying out, if the sums will include the bias */
    wick_output_range batch, rows, columns;
    ptrdiff_t shape[WICK_OUTPUT_AXES + 2];
    struct wick_output_operand {
        wick_dtype dtype;
        ptrdiff_t origin, strides[WICK_OUTPUT_AXES + 2]; /* in bytes */
    } operands[WICK_MAX_OPERANDS];
} wick_output;

/* Lays out an output stage, whose `epilogue` wick_plan_epilogue has filled, over the plan's first
 * output. The sums have the kernels' dtype. It may be done again, also during a run. */
void wick_output_lay_out(const wick_plan *plan, const wick_microkernel *kernels,
                         const wick_output_spec *spec, wick_output *output);

/* Whether sums can be kept in the output until they are finished. If so it has one axis of columns
 * and one of rows, whose strides come first, in that order. */
bool wick_output_holds_sums(const wick_output *output);

/* A block of one matrix. */
typedef struct wick_block {
    ptrdiff_t batch, row, column, rows, columns;
} wick_block;

/* One of the output stage's operands from a block's corner, as far as the fastest row and column
 * axes go.
 */
void wick_output_locate(const wick_output *output, int operand, const void *data,
                        const wick_block *block, wick_grid *grid);

/* Finishes a block from rows of adjacent sums, which it may overwrite. Each element of the output
 * must be written once, as it may be an input of the epilogue. Any thread may call this. */
void wick_output_write(const wick_output *output, const wick_plan *plan, const wick_run *run,
                       wick_block block, char *sums, ptrdiff_t pitch);

#endif
