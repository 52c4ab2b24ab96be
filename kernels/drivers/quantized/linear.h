/* The plan of `linear` with a quantized weight, and the parts that run it. */
#ifndef WICK_DRIVERS_QUANTIZED_LINEAR_H
#define WICK_DRIVERS_QUANTIZED_LINEAR_H

#include "panels.h"
#include "tile/sink.h"

enum {
    WICK_LINEAR_X,
    WICK_LINEAR_WEIGHT,
    WICK_LINEAR_BIAS,
    WICK_LINEAR_OUT
};

typedef enum wick_quantized_route {
    WICK_ROUTE_TILES,  /* each panel is staged, for a band of rows */
    WICK_ROUTE_PANELS, /* with few rows, each unpacks the panel for itself */
    WICK_ROUTE_SPREAD  /* the same from a format's own blocks, with a panel's rows far apart */
} wick_quantized_route;

/* On the CPU. Rows are x's, over all of its leading axes. Each row of the weight gives a column. A
 * task is one panel by one band of rows. */
typedef struct wick_quantized_linear {
    wick_sink sink;
    wick_quantized_route route;
    const wick_format_products *products;
    const wick_format_readers *readers;
    const wick_records *records;
    wick_panels weight;
    ptrdiff_t rows, columns, blocks;
    ptrdiff_t panels, band_rows, stage_blocks;
    int rounding_threads;

    /* In the workspace: each row's records; and each thread's sums, stage and packed blocks. On the
     * spread route all threads share one row of sums for each row of x. */
    size_t records_at, scratch_at, scratch_bytes;
    ptrdiff_t record_pitch, sums_pitch;
} wick_quantized_linear;

typedef struct wick_quantized_job {
    const wick_quantized_linear *state;
    const wick_plan *plan;
    const wick_run *run;
} wick_quantized_job;

enum {
    WICK_STRIP_PANELS = 8 /* whose sums go to the output together */
};

/* Writes the records of all rows. */
void wick_round_activations(const wick_quantized_job *job);

/* Makes the output from them. */
void wick_multiply_quantized(const wick_quantized_job *job);

#endif
