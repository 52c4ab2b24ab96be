/* A product with sliding windows on the CPU. A task takes a box of rows and some columns. It copies
 * the part of x that they read into a slab, with its padding, and the kernels read each patch where
 * it lies there. So an element is copied once, and not once for each tap. */
#ifndef WICK_ENGINES_PRODUCT_CONV_SLIDER_H
#define WICK_ENGINES_PRODUCT_CONV_SLIDER_H

#include "product/output.h"
#include "product/problem.h"
#include "window.h"

enum {
    WICK_PASS_BYTES = 4 << 20, /* of weights that a call arranges at once */
    WICK_TASK_POINTS =
        36 * 36 /* Winograd's: 36 tiles of side 4, or as much memory in smaller ones */
};

typedef enum wick_weight_form {
    WICK_UNPACKED,
    WICK_PACKED,      /* as the call's parameters would have it */
    WICK_PACKED_PLAIN /* without Winograd's transform, whatever they say */
} wick_weight_form;

/* The weights, as panels of `width` columns for each batch. A panel has a row for each step of the
 * depth, phase by phase. If it is transformed, a row for each channel, point by point, comes before
 * those. If Winograd's path may read it, each plain row's peak comes after them. */
typedef struct wick_arrangement {
    int side; /* of Winograd's tile, or 0 */
    bool
        is_transformed; /* for that side; if not, tasks transform `point_rows` channels at a time */
    bool is_narrow;     /* the product has too few columns to fill a vector */
    bool is_grouped;    /* so its last batch loop has become its columns, and x varies with them */
    ptrdiff_t width, panels, panel_bytes, point_rows, point_bytes;
    ptrdiff_t plain_at, peaks_at; /* in a panel; the second is 0 if there are none */
} wick_arrangement;

typedef enum wick_slider_path {
    WICK_SLIDER_DIRECT,  /* register tiles of rows by columns */
    WICK_SLIDER_ACROSS,  /* a group in each lane */
    WICK_SLIDER_ALONG,   /* a row of the last window in each lane */
    WICK_SLIDER_WINOGRAD /* register tiles between transforms */
} wick_slider_path;

/* Where the kernels find x, in elements: in the slab, or in x itself. A window whose taps or rows
 * are far apart is spread in the slab: each tap has a copy of what it reads. */
typedef struct wick_slab {
    ptrdiff_t rows[WICK_MAX_WINDOWS], taps[WICK_MAX_WINDOWS], channel, elements;
    bool is_spread[WICK_MAX_WINDOWS];
    bool is_bare; /* it has no padding, as the kernels leave those terms out */
} wick_slab;

typedef struct wick_slider {
    wick_product product;
    const wick_microkernel *kernels;
    wick_arrangement weights;
    wick_slider_path path;
    bool in_place;    /* x needs no slab */
    bool in_output;   /* sums need no output stage */
    bool interleaves; /* batches read the same cache lines of x, as groups do if last */
    wick_slab slab;
    ptrdiff_t box[WICK_MAX_WINDOWS];
    ptrdiff_t phases, boxes; /* for Winograd, each box is a run of `task_tiles` */
    ptrdiff_t task_columns, block_columns, block_rows, task_tiles;

    /* Weights that were not packed are arranged a pass at a time, at the workspace's start. */
    ptrdiff_t pass_batches, pass_panels;
    /* Each thread's part of the workspace, and the offsets in it. */
    size_t threads_offset, thread_bytes;
    size_t at_slab, at_raw, at_sums, at_bias, at_table, at_spare;
} wick_slider;

/* With a divisor, the rows that are equal modulo it meet the same taps. Each such phase is a
 * problem with no divisor, whose row i is the window's row `start` + i * divisor. */
typedef struct wick_phase_axis {
    ptrdiff_t start, rows, first_tap, taps, offset, step, dilation;
} wick_phase_axis;

typedef struct wick_phase {
    wick_phase_axis axes[WICK_MAX_WINDOWS];
    ptrdiff_t taps, taps_before; /* in all its windows, and in the panel's earlier phases */
} wick_phase;

typedef struct wick_slider_task {
    const wick_slider *slider;
    const wick_plan *plan;
    const wick_run *run;
    char *own; /* the thread's workspace */
    wick_phase phase;
    wick_output output;
    ptrdiff_t batch, box, column, columns;
    ptrdiff_t first[WICK_MAX_WINDOWS], count[WICK_MAX_WINDOWS]; /* the box's rows */
    const char *panels;  /* of the weights, from its first column on */
    const float *peaks;  /* of all the panels that its batch has in this pass */
    struct wick_staged { /* what the slab holds, which the next task may want too */
        const char *x, *start;
        ptrdiff_t columns, first[WICK_MAX_WINDOWS];
    } staged;
} wick_slider_task;

/* Like wick_pieces, for a count that is not 0. So it may be divided by. */
static inline ptrdiff_t wick_cover(ptrdiff_t count, ptrdiff_t size) {
    return (count - 1) / size + 1;
}

/* How many places of x some rows of an axis cover. */
static inline ptrdiff_t wick_reach(const wick_phase_axis *axis, ptrdiff_t rows) {
    return (rows - 1) * axis->step + (axis->taps - 1) * axis->dilation + 1;
}

/* planner.c. */
extern const wick_planner wick_conv_planner;
extern const wick_packer wick_conv_packer;
wick_status wick_read_winograd(const wick_plan *plan, int64_t *asked);

/* schedule.c. `winograd` is the op's parameter. */
wick_arrangement wick_arrange(wick_product *product, const wick_microkernel *kernels,
                              int64_t winograd, wick_weight_form form);
void wick_slider_schedule(wick_slider *slider, wick_plan *plan, bool is_packed);

/* boxes.c. A box has at most `rows`, and unless it is one row, a slab of at most `bytes`. */
void wick_choose_box(wick_slider *slider, ptrdiff_t rows, ptrdiff_t bytes);
ptrdiff_t wick_box_rows(const wick_slider *slider);
void wick_lay_out_slab(wick_slider *slider);
void wick_view_in_place(wick_slider *slider);

/* phase.c. Taps of one phase are a period apart. */
ptrdiff_t wick_period(const wick_window *window);
wick_phase_axis wick_widest_axis(const wick_window *window);
ptrdiff_t wick_count_phases(const wick_product *product);
void wick_enter_phase(wick_slider_task *task, ptrdiff_t number);

/* The number that the output stage gives a row, in the first `count` windows. */
ptrdiff_t wick_row_number(const wick_slider_task *task, const ptrdiff_t *rows, int count);
char *wick_output_at(const wick_slider_task *task, const ptrdiff_t *rows, ptrdiff_t column);

/* stage.c. A copy along several axes, with strides in elements. */
typedef struct wick_copy_axis {
    ptrdiff_t count, to, from;
} wick_copy_axis;

typedef struct wick_strided_copy {
    int rank;
    wick_copy_axis axes[WICK_MAX_WINDOWS + 2];
} wick_strided_copy;

void wick_copy_axes(const wick_movers *movers, char *to, const char *from, ptrdiff_t size,
                    wick_strided_copy copy);

/* Converts adjacent elements to the kernels' dtype. */
void wick_widen_all(const wick_microkernel *kernels, char *to, const char *from, wick_dtype dtype,
                    ptrdiff_t count);

/* The steps i from 0 to `count` for which start + i * step is from 0 to below `size`. */
typedef struct wick_span {
    ptrdiff_t first, end;
} wick_span;

wick_span wick_clip(ptrdiff_t start, ptrdiff_t step, ptrdiff_t count, ptrdiff_t size);

/* Returns where the first tap of the box's first row is, after filling the slab if there is one.
 * That may be in padding that doesn't exist. */
const char *wick_stage(wick_slider_task *task, ptrdiff_t column, ptrdiff_t columns);

/* weights.c. Some batches' panels. */
typedef struct wick_pass {
    ptrdiff_t batch, batches, panel, panels;
} wick_pass;

typedef struct wick_arranging {
    const wick_slider *slider;
    const wick_context *context;
    const char *w;
    wick_dtype dtype;
    wick_pass pass;
    char *to, *spare; /* each thread's spare bytes are `spare_pitch` after the last's */
    size_t spare_pitch;
} wick_arranging;

size_t wick_spare_bytes(const wick_product *product, const wick_arrangement *weights,
                        ptrdiff_t size);
void wick_arrange_pass(const wick_arranging *arranging, int threads);

/* From some channels of a plain panel to Winograd's points. */
void wick_transform_weights(const wick_slider *slider, char *to, const char *plain,
                            ptrdiff_t channels);

/* The plain weights of the task's first column, from its phase on. */
static inline const char *wick_task_weights(const wick_slider_task *task) {
    const wick_slider *slider = task->slider;
    return task->panels + slider->weights.plain_at +
           task->phase.taps_before * slider->product.channels.extent * slider->weights.width *
               slider->kernels->size;
}

/* The paths. */
void wick_direct_task(wick_slider_task *task);
void wick_lanes_task(wick_slider_task *task);
void wick_winograd_task(wick_slider_task *task);

/* Sums the box directly, for some of the task's columns. Each row goes `pitch` after the last. */
void wick_sum_box(wick_slider_task *task, const wick_block *block, char *sums, ptrdiff_t pitch);

/* Replaces the first panel's peaks by what screening needs of them all: each channel's greatest
 * over the taps, and then each one's least. */
void wick_merge_peaks(const wick_slider *slider, char *panels, ptrdiff_t count);

/* Whether a weight of this shape could take Winograd's path, with some stride and dilation. */
bool wick_may_take_winograd(const wick_product *product, const wick_microkernel *kernels);

/* Gives an arrangement with only its side, and whether it is transformed. */
wick_arrangement wick_choose_winograd(const wick_product *product, const wick_microkernel *kernels,
                                      int64_t asked, wick_weight_form form);
ptrdiff_t wick_count_tiles(const wick_product *product, int side);

static inline ptrdiff_t wick_points_of(ptrdiff_t side) {
    return side ? (side + 2) * (side + 2) : 0;
}

/* The bytes from one point's matrix to the next. Whole pages would crowd one set of the cache. */
static inline ptrdiff_t wick_point_bytes(ptrdiff_t rows, ptrdiff_t row_bytes) {
    return wick_round_up(rows * row_bytes, WICK_LINE_BYTES) | WICK_LINE_BYTES;
}

/* run.c and explain.c. */
void wick_slider_run(const wick_slider *slider, const wick_plan *plan, const wick_run *run);
void wick_slider_explain(const wick_slider *slider, wick_text *text);

#endif
