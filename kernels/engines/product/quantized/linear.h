/* The plan of `linear` with a quantized weight, and the parts that run it. */
#ifndef WICK_ENGINES_PRODUCT_QUANTIZED_LINEAR_H
#define WICK_ENGINES_PRODUCT_QUANTIZED_LINEAR_H

#include "panels.h"
#include "product/output.h"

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
    wick_product product;
    wick_output output;
    wick_quantized_route route;
    const wick_format_products *products;
    const wick_format_readers *readers;
    const wick_records *records;
    wick_panels weight;
    ptrdiff_t rows, columns, blocks, block;
    bool is_unrounded; /* all of x, by `precision`, or as it has no elements */
    ptrdiff_t panels, band_rows, stage_blocks;
    int rounding_threads;

    /* In the workspace: each row's records; and each thread's sums, stage and packed blocks. On the
     * spread route all threads share one row of sums for each row of x. */
    size_t records_at, scratch_at, scratch_bytes;
    ptrdiff_t record_pitch, sums_pitch;
    /* Then for each rounding thread, some rows of x in f32, each with its peaks. */
    size_t wide_at;
    ptrdiff_t wide_rows, wide_pitch;
    /* And the outliers: each row's count and list, those lists sorted for each band, where each
     * unit starts in the one being sorted, and each band's wick_unrounded. */
    size_t counts_at, found_at, sorted_at, starts_at, bands_at;
    ptrdiff_t most_outliers;
} wick_quantized_linear;

typedef struct wick_quantized_job {
    const wick_quantized_linear *state;
    const wick_plan *plan;
    const wick_run *run;
} wick_quantized_job;

enum {
    WICK_FEW_ROWS = 4,     /* with fewer, unpacking for each row costs less than staging */
    WICK_STRIP_PANELS = 8, /* whose sums go to the output together */
    WICK_WHOLE_ROW = -1    /* in place of a count of outliers: none of the row is rounded */
};

typedef struct wick_panel {
    _Alignas(WICK_LINE_BYTES) const char *rows[WICK_PANEL_ROWS];
    wick_packed_panel packed; /* if it has no codes, the blocks are in `rows` */
} wick_panel;

/* What the records of a band of rows leave out. */
typedef struct wick_unrounded {
    ptrdiff_t row, rows, whole_rows;
    const wick_outlier *first, *end;
} wick_unrounded;

static inline ptrdiff_t *wick_outlier_counts(const wick_quantized_job *job) {
    return (ptrdiff_t *)(void *)(job->run->workspace + job->state->counts_at);
}

static inline wick_unrounded *wick_unrounded_bands(const wick_quantized_job *job) {
    return (wick_unrounded *)(void *)(job->run->workspace + job->state->bands_at);
}

extern const wick_planner wick_quantized_linear_planner;

/* Whether the call, or the packing of its weight, asks for a precision. */
bool wick_keeps_activations(const wick_plan *plan);

/* activations.c. The grid is of the rows that follow this one on x's last axis but one. */
wick_grid wick_activations_from(const wick_quantized_job *job, ptrdiff_t row);

/* Writes the records of all rows, and lists what they leave out. */
void wick_round_activations(const wick_quantized_job *job);

/* unrounded.c. These add to the band's sums, for one panel or for several. */
void wick_add_outliers(const wick_quantized_linear *s, const wick_unrounded *band,
                       const wick_panel *w, char *sums, ptrdiff_t pitch);
void wick_add_whole_rows(const wick_quantized_job *job, const wick_unrounded *band,
                         const wick_panel *panels, ptrdiff_t count, char *sums, ptrdiff_t pitch);

/* multiply.c. Makes the output, once the activations are rounded. */
void wick_multiply_quantized(const wick_quantized_job *job);

#endif
