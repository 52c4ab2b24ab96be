/* The path for products whose w is quantized, and the parts that run it. Such a product is one
 * matrix, with plain rows and no origins. Each row of the weight gives a column. */
#ifndef WICK_ENGINES_PRODUCT_QUANTIZED_PATH_H
#define WICK_ENGINES_PRODUCT_QUANTIZED_PATH_H

#include "panels.h"
#include "product/output.h"

/* The first hands plans on CUDA over to the second. */
extern const wick_planner wick_quantized_planner;

typedef enum wick_quantized_route {
    WICK_ROUTE_STAGED, /* panels are staged, for a band of rows to meet in the microkernel */
    WICK_ROUTE_PANELS, /* with few rows, each unpacks the panel for itself */
    WICK_ROUTE_SPREAD  /* the same from a format's own blocks, with a panel's rows far apart */
} wick_quantized_route;

/* All that is chosen for speed's sake on the CPU. No bit of the result depends on it. */
typedef struct wick_quantized_schedule {
    wick_quantized_route route;
    ptrdiff_t band_rows;    /* MC: a task is a band of rows by `task_panels` panels */
    ptrdiff_t task_panels;  /* NR, in panels */
    ptrdiff_t column_tasks; /* to a band */
    ptrdiff_t stage_blocks; /* KC, in blocks; or 0 */
    ptrdiff_t widened_rows; /* of x, that are made adjacent f32s together */
    int rounding_threads;
} wick_quantized_schedule;

typedef struct wick_quantized {
    wick_product product;
    wick_output output;
    wick_quantized_schedule schedule;
    const wick_format_readers *readers;
    const wick_format_unrounded *unrounded;
    const wick_format_dots *dots;
    const wick_format_microkernel *microkernel;
    const wick_rounder *rounder; /* that of the route's kernels */
    wick_panels weight;
    ptrdiff_t rows, columns, blocks, block;
    bool is_unrounded; /* all of x, by `precision`, or as it has no elements */

    /* In the workspace: each rounded row; and each thread's sums, stage and packed blocks. On the
     * spread route all threads share one row of sums for each row of x. */
    size_t rounded_at, scratch_at, scratch_bytes;
    ptrdiff_t rounded_pitch, sums_pitch;
    /* Then for each rounding thread, some rows of x in f32, each with its peaks and multipliers. */
    size_t wide_at;
    ptrdiff_t wide_pitch;
    /* And the outliers: each row's count and list, those lists sorted for each band, where each
     * unit starts in the one being sorted, and each wick_band. */
    size_t counts_at, found_at, sorted_at, starts_at, bands_at;
    ptrdiff_t most_outliers;
} wick_quantized;

typedef struct wick_quantized_job {
    const wick_quantized *state;
    const wick_plan *plan;
    const wick_run *run;
} wick_quantized_job;

enum {
    WICK_OUTPUT_PANELS = 8, /* whose sums go to the output together */
    WICK_WHOLE_ROW = -1     /* in place of a count of outliers: none of the row is rounded */
};

/* Some rows of x, and what their rounding leaves out. */
typedef struct wick_band {
    ptrdiff_t row, rows, whole_rows;
    const wick_outlier *first, *end;
} wick_band;

static inline ptrdiff_t *wick_outlier_counts(const wick_quantized_job *job) {
    return (ptrdiff_t *)(void *)(job->run->workspace + job->state->counts_at);
}

static inline wick_band *wick_bands(const wick_quantized_job *job) {
    return (wick_band *)(void *)(job->run->workspace + job->state->bands_at);
}

static inline char *wick_rounded_row(const wick_quantized_job *job, ptrdiff_t row) {
    return job->run->workspace + job->state->rounded_at + row * job->state->rounded_pitch;
}

/* gathering.c. The first rewrites the loops of a product that has just been described, on any
 * device, to read a copy of x. The second makes a row of that. */
void wick_plan_gathering(wick_plan *plan);
void wick_gather_row(const wick_quantized_job *job, ptrdiff_t row, char *to);

/* activations.c. The grid is of the rows that follow this one in the product's last loop of rows.
 */
wick_grid wick_activations_from(const wick_quantized_job *job, ptrdiff_t row);

/* Rounds all rows, and lists the bands. */
void wick_round_activations(const wick_quantized_job *job);

/* unrounded.c. These add to a band's sums, for some panels. */
void wick_add_outliers(const wick_quantized *s, const wick_band *band, const wick_panel *panels,
                       ptrdiff_t count, char *sums, ptrdiff_t pitch);
void wick_add_whole_rows(const wick_quantized_job *job, const wick_band *band,
                         const wick_panel *panels, ptrdiff_t count, char *sums, ptrdiff_t pitch);

/* multiply.c. Makes the output, once the activations are rounded. */
void wick_multiply_quantized(const wick_quantized_job *job);

#endif
