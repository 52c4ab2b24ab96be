/* An output stage takes blocks of finished sums, adds the bias, applies the epilogue, and stores
 * them in an output of any dtype and layout. It sees that output as a batch of matrices. */
#ifndef WICK_ENGINES_PRODUCT_OUTPUT_H
#define WICK_ENGINES_PRODUCT_OUTPUT_H

#include "microkernels.h"
#include "problem.h"

enum {
    WICK_OUTPUT_OUT = 0, /* places among an output stage's operands */
    WICK_OUTPUT_BIAS = 1,
    WICK_OUTPUT_EXTRAS = 2
};

_Static_assert(WICK_MAX_BATCH_LOOPS + 2 <= WICK_MAX_AXES, "two of three ranges may have a spare");

/* What the columns of the sums run along, which is where a path has its vectors. */
typedef enum wick_orientation {
    WICK_ALONG_COLUMNS,
    WICK_ALONG_ROWS,       /* the sums are transposed */
    WICK_ALONG_LAST_WINDOW /* the product's columns are then the fastest loop of the batch */
} wick_orientation;

/* The axes that a batch, row or column number runs through, the fastest first. */
typedef struct wick_output_range {
    int first, count; /* at least one */
    ptrdiff_t size;
} wick_output_range;

typedef struct wick_output {
    const wick_microkernel *kernels; /* of the sums */
    const wick_microkernel *results; /* the same, or those of f32 if integer sums become floats */
    const wick_microkernel *stores;  /* those, or ones with a quicker way to the output's dtype */
    bool adds_bias; /* clear it, after laying out, if the sums will include the bias */
    wick_output_range batch, rows, columns;
    wick_dtype dtypes[WICK_MAX_OPERANDS];
    ptrdiff_t origins[WICK_MAX_OPERANDS]; /* in bytes */
    wick_axes axes;
} wick_output;

/* An operand's stride, in bytes, along the fastest axis of a range. */
static inline ptrdiff_t wick_output_stride(const wick_output *output, int operand,
                                           wick_output_range range) {
    return output->axes.at[range.first].strides[operand];
}

/* Lays out the output stage of the plan's product, for sums of the kernels' dtype. Where windows
 * have divisors it covers one phase: the rows that are a divisor apart, from `first_rows`, which is
 * otherwise null. It may be done again, also during a run. */
void wick_output_lay_out(const wick_plan *plan, const wick_microkernel *kernels,
                         wick_orientation orientation, const ptrdiff_t *first_rows,
                         wick_output *output);

/* Whether sums can be kept in the output until they are finished. If so it has one axis of columns
 * and one of rows, whose strides come first, in that order. */
bool wick_output_holds_sums(const wick_output *output);

/* A block of one matrix. */
typedef struct wick_block {
    ptrdiff_t batch, row, column, rows, columns;
} wick_block;

/* An operand from a block's corner, as far as the fastest row and column axes go. */
void wick_output_locate(const wick_output *output, int operand, const void *data,
                        const wick_block *block, wick_grid *grid);

/* Finishes a block from rows of adjacent sums, which it may overwrite. Each element of the output
 * must be written once, as it may be an input of the epilogue. Any thread may call this. */
void wick_output_write(const wick_output *output, const wick_plan *plan, const wick_run *run,
                       wick_block block, char *sums, ptrdiff_t pitch);

#endif
