/* What the parts of a convolution share. */
#ifndef WICK_ENGINES_PRODUCT_CONV_TASK_H
#define WICK_ENGINES_PRODUCT_CONV_TASK_H

#include "conv.h"
#include "product/phases.h"
#include "window.h"

enum {
    WICK_PASS_BYTES = 4 << 20, /* of weights that a call packs at once */
    WICK_NARROW_COLUMNS = 4,   /* with no more in a group, lanes hold something else */
    WICK_WINOGRAD_TAPS = 9,
    WICK_TASK_POINTS = 36 * 36 /* 36 of Winograd's tiles of side 4, or as much in smaller ones */
};

typedef struct wick_conv_task {
    const wick_conv *conv;
    const wick_plan *plan;
    const wick_run *run;
    char *own; /* the thread's workspace */

    wick_phase_axis axes[WICK_MAX_WINDOWS]; /* of its phase */
    ptrdiff_t taps, taps_before;            /* in all its windows, and in the earlier phases */
    wick_output output;

    ptrdiff_t batch, box, column, columns;
    ptrdiff_t first[WICK_MAX_WINDOWS], count[WICK_MAX_WINDOWS]; /* the box's rows */
    const char *panels; /* of the weights, from its first column on */
    const float *peaks; /* of all the panels that its batch has in this pass */

    /* What the workspace holds, which the next task may want too. */
    const char *widened;
    struct wick_staged_box {
        const char *x, *start;
        ptrdiff_t columns, first[WICK_MAX_WINDOWS];
    } staged;
} wick_conv_task;

/* schedule.c. The path comes first, with its kernels, as the layouts and sizes depend on it. */
void wick_choose_conv_path(wick_conv *conv, const wick_context *context);
void wick_choose_conv_sizes(wick_conv *conv, const wick_context *context);
int wick_side_to_pack(const wick_conv *conv, wick_dtype precision);

/* Makes the last loop of the batch the columns, and the other way round. x then varies with them.
 */
static inline void wick_swap_in_groups(wick_product *product) {
    const wick_loop columns = product->columns;
    product->columns = product->batch[product->batch_count - 1];
    product->batch[product->batch_count - 1] = columns;
}

/* lanewise.c has a planner of its own, to which such a product is handed over. */
bool wick_suits_lanewise(const wick_product *product);
extern const wick_planner wick_lanewise_planner;

/* phase.c */
void wick_enter_phase(wick_conv_task *task, ptrdiff_t number);

/* The number that the output stage gives a row, in the first `count` windows. */
ptrdiff_t wick_row_number(const wick_conv_task *task, const ptrdiff_t *rows, int count);
char *wick_output_at(const wick_conv_task *task, const ptrdiff_t *rows, ptrdiff_t column);

/* input.c. It lays x out for the schedule's box, and returns that box's rows. */
ptrdiff_t wick_lay_out_input(wick_conv *conv);
ptrdiff_t wick_count_boxes(const wick_conv *conv);

/* Returns where the first tap of the box's first row is, after staging x if it must be. That may be
 * in padding that doesn't exist, as the path `across` leaves those terms out. */
const char *wick_stage_box(wick_conv_task *task, ptrdiff_t column, ptrdiff_t columns);

/* The least exponent of the box, from there, along window i and those within it. */
int wick_screen_box(const wick_conv_task *task, int i, const char *x);

/* The steps i from 0 to `count` for which start + i * step is from 0 to below `size`. */
typedef struct wick_interval {
    ptrdiff_t first, end;
} wick_interval;

wick_interval wick_clip(ptrdiff_t start, ptrdiff_t step, ptrdiff_t count, ptrdiff_t size);

/* copy.c. It reorders the axes, whose first operand is the target, and may zero its gaps. With
 * `convert`, the nearest axis must be whole vectors of adjacent elements. */
void wick_copy_axes(const wick_movers *movers, char *to, const char *from, ptrdiff_t size,
                    wick_axes *axes, wick_conversion_kernel *convert);

static inline void wick_add_copy_axis(wick_axes *axes, ptrdiff_t size, ptrdiff_t to,
                                      ptrdiff_t from) {
    wick_axis *axis = wick_add_axis(axes, size);
    axis->strides[0] = to, axis->strides[1] = from;
}

/* Converts adjacent elements to the kernels' dtype. */
static inline void wick_widen_all(const wick_microkernel *kernels, char *to, const char *from,
                                  wick_dtype dtype, ptrdiff_t count) {
    kernels->widen[dtype](&(wick_conversion){.to = to, .from = from, .rows = 1, .columns = count});
}

/* weights.c. A pass is some batches' panels. */
typedef struct wick_pass {
    const wick_conv *conv;
    const wick_context *context;
    const char *from;
    char *to, *spare; /* each thread's spare bytes are `thread_bytes` after the last's */
    ptrdiff_t batch, batches, panel, panels;
} wick_pass;

void wick_lay_out_weights(wick_conv *conv, const wick_microkernel *packer, wick_dtype dtype,
                          int side, bool has_peaks);
size_t wick_spare_bytes(const wick_conv *conv);
void wick_pack_pass(const wick_pass *pass, int threads);

/* Panels of plain rows. */
typedef struct wick_conv_panels {
    const char *data;
    wick_dtype dtype;
    ptrdiff_t pitch, stride; /* to the next row, and the next panel */
    int least_exponent;
} wick_conv_panels;

/* Those of the task's phase for a block of its columns, widened if the schedule says so. */
wick_conv_panels wick_block_weights(wick_conv_task *task, const wick_block *block);

/* run.c, and its paths. */
wick_status wick_run_conv(const wick_plan *plan, const wick_run *run);
void wick_direct_task(wick_conv_task *task);
void wick_depthwise_task(wick_conv_task *task);
void wick_winograd_task(wick_conv_task *task);

/* The block that starts so many columns into a task. It has no rows yet. */
static inline wick_block wick_block_at(const wick_conv_task *task, ptrdiff_t done) {
    const ptrdiff_t columns = wick_lesser(task->conv->schedule.block_columns, task->columns - done);
    return (wick_block){task->batch, 0, task->column + done, 0, columns};
}

/* Sums the box directly, for a block's columns. Each row goes `pitch` after the last. */
void wick_sum_box(wick_conv_task *task, const wick_block *block, char *sums, ptrdiff_t pitch);

/* winograd.c. Whether a weight of this shape could take it, with some stride and dilation. */
bool wick_may_take_winograd(const wick_conv *conv);
ptrdiff_t wick_count_tiles(const wick_conv *conv, int side);

/* From some channels of a panel's plain rows, in f32, to a matrix for each point. */
void wick_transform_weights(const wick_conv *conv, int side, char *to, ptrdiff_t point_bytes,
                            const char *plain, ptrdiff_t channels);

/* Replaces the first panel's peaks by what screening needs of them all: each channel's greatest
 * over the taps, and then each one's least. */
void wick_merge_peaks(const wick_conv *conv, char *panels, ptrdiff_t count);

static inline ptrdiff_t wick_points_of(ptrdiff_t side) {
    return (side + 2) * (side + 2);
}

/* The bytes from one point's matrix to the next. */
static inline ptrdiff_t wick_point_bytes(const wick_conv *conv, ptrdiff_t rows, ptrdiff_t columns) {
    const ptrdiff_t pitch = wick_round_up(columns, conv->lanes) * conv->size;
    return wick_odd_pitch(rows * pitch);
}

#endif
