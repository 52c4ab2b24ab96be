/* A product with sliding windows, on the CPU. A task takes a box of rows and some columns. It
 * stages the part of x that they read, with its padding, and the kernels read each patch where it
 * lies there. So an element is copied once, and not once for each tap. */
#ifndef WICK_ENGINES_PRODUCT_CONV_CONV_H
#define WICK_ENGINES_PRODUCT_CONV_CONV_H

#include "../output.h"

typedef enum wick_conv_path {
    WICK_CONV_DIRECT,  /* the microkernel, on rows by columns */
    WICK_CONV_ACROSS,  /* a group in each lane */
    WICK_CONV_ALONG,   /* a row of the last window in each lane */
    WICK_CONV_WINOGRAD /* the microkernel, between transforms */
} wick_conv_path;

/* Every choice that is made for speed. The rest of a wick_conv follows from it. */
typedef struct wick_conv_schedule {
    wick_conv_path path;
    const wick_microkernel *kernels;
    int threads;
    bool widens; /* packed weights a block at a time, so that the kernels read their own dtype */
    bool boxes_first;                    /* a box goes through every batch before the next does */
    ptrdiff_t pass_batches, pass_panels; /* of the weights that a call packs at once */
    ptrdiff_t box[WICK_MAX_WINDOWS];     /* a task's rows, in each window */
    ptrdiff_t task_columns;              /* in whole panels, as are a block's */
    ptrdiff_t block_columns;
    ptrdiff_t block_depth; /* in steps, for direct sums */
    ptrdiff_t block_rows;  /* that `across` gives the output stage at once */

    /* Winograd's path alone. Its box is as many of a task's tiles as lie side by side. */
    int side;              /* of a tile */
    bool transforms_ahead; /* the weights; if not, each task does, `block_channels` at a time */
    ptrdiff_t block_channels;
    ptrdiff_t tile_splits; /* how many tasks share an image's tiles */
} wick_conv_schedule;

/* The weights, as panels of `width` columns for each batch. A panel has, in this order:
 * - if it is transformed, a matrix for each of Winograd's points, with a row for each channel;
 * - its plain rows, tap by tap and phase by phase, with a row for each word of channels;
 * - their least exponent, if the microkernel needs a screen for subnormals;
 * - the peak of each tap and channel, if Winograd's path may read it. */
typedef struct wick_conv_weights {
    const wick_microkernel *packer;
    wick_dtype dtype; /* of the plain rows */
    int side;         /* that it is transformed for, or 0 */
    ptrdiff_t pitch, tap_bytes, panel_bytes, panels;
    ptrdiff_t plain_at, exponent_at, peaks_at; /* the last is 0 if there are none */
} wick_conv_weights;

/* Where the kernels find x, in elements. A window whose taps or rows are far apart is spread when
 * it is staged: each tap has a copy of what it reads. */
typedef struct wick_conv_input {
    ptrdiff_t rows[WICK_MAX_WINDOWS], taps[WICK_MAX_WINDOWS], channel;
    ptrdiff_t elements; /* that a box has, if it is staged */
    bool is_spread[WICK_MAX_WINDOWS];
    bool is_raw_first; /* it is staged in its own dtype, and then converted */
} wick_conv_input;

typedef struct wick_conv {
    wick_product product;
    wick_conv_schedule schedule;

    const wick_microkernel *kernels; /* the schedule's; until there is one, the packer's */
    const struct wick_window_kernels *windows;
    ptrdiff_t size, lanes; /* of the sums */
    ptrdiff_t width;       /* of a panel */
    int last;              /* among the windows */
    int winograd;          /* the op's parameter */
    bool is_narrow;        /* a group has too few columns to fill a vector */
    bool is_grouped;       /* so the last batch loop has become the columns, and x varies with it */
    wick_conv_weights weights;
    wick_conv_input input;
    bool in_place;  /* x is not staged */
    bool in_output; /* sums skip the output stage */
    ptrdiff_t phases, boxes;

    /* The workspace has a pass's weights, unless they were packed, and then each thread's part. */
    size_t threads_at, thread_bytes;
    size_t staged_at, raw_at, sums_at, bias_at, table_at, spare_at, widened_at; /* in that part */
} wick_conv;

/* An op has Winograd's path only if it declares this parameter, as that path rounds differently. */
wick_status wick_read_winograd(const wick_plan *plan, int *asked);

extern const wick_planner wick_conv_planner;
extern const wick_packer wick_conv_packer;

#endif
