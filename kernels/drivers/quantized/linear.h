/* The plan of `linear` with a quantized weight, and the parts that run it. */
#ifndef WICK_DRIVERS_QUANTIZED_LINEAR_H
#define WICK_DRIVERS_QUANTIZED_LINEAR_H

#include "ladder.h"
#include "tile/sink.h"

enum {
    WICK_LINEAR_X,
    WICK_LINEAR_WEIGHT,
    WICK_LINEAR_BIAS,
    WICK_LINEAR_OUT
};

/* Rows are x's, over all of its leading axes. Each row of the weight gives a column. */
typedef struct wick_quantized_linear {
    wick_sink sink;
    ptrdiff_t rows, columns, blocks;
    size_t records; /* their offset in the workspace */

    /* On the CPU. A task is a panel of the weight by a band of rows. */
    const wick_format_products *products;
    const wick_format_readers *readers;
    ptrdiff_t record_pitch, panels, band_rows;
    ptrdiff_t stage_blocks; /* that are staged at a time, or 0 if there are too few rows to stage */
    int rounding_threads;
    size_t scratch, scratch_bytes; /* the offset of each thread's memory, and its size */
} wick_quantized_linear;

/* These take a plan whose state has the sizes and the epilogue. */
void wick_quantized_schedule(wick_plan *plan);
void wick_quantized_multiply(const wick_plan *plan, const wick_run *run);

/* The packed form is whole panels, and then any rows that are left, as they were. */
size_t wick_quantized_packed_bytes(const wick_tensor *weight);
void wick_quantized_pack(const wick_context *context, const wick_tensor *weight, char *packed);

#endif
