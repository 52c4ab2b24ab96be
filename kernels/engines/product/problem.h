/* A product: a sum of products with its loops sorted by what they index. It is the one description
 * of a matmul, a linear layer, a convolution or a user's variant of those, on any device.
 *
 *   out[batch, rows, column] = epilogue(bias[batch, column] + the sum over taps and channel of
 *       x[batch, rows + taps, channel] * w[batch, taps, channel, column])
 *
 * So the rows are M, the columns are N, and the taps and channels are K. Strides and origins count
 * elements. This also has the one entry that plans products, and what every path asks of their
 * loops. */
#ifndef WICK_ENGINES_PRODUCT_PROBLEM_H
#define WICK_ENGINES_PRODUCT_PROBLEM_H

#include "map/epilogue.h"
#include "product_roles.h"

#include "gathering.h"

enum {
    WICK_MAX_WINDOWS = 7,     /* any of the output's axes but one may be rows */
    WICK_MAX_BATCH_LOOPS = 10 /* all of them, with two split in two, as into groups */
};

/* An output loop steps `scale` along the output's axis `axis`. So an operand that is broadcast to
 * the output, as an epilogue's are, has the stride scale * strides[axis]. */
typedef struct wick_loop {
    int64_t extent, strides[WICK_ROLES];
    int64_t scale;
    int axis;
} wick_loop;

/* A loop of rows and a loop of taps that index one axis of x together, at
 * (offset + row * step + tap * dilation) / divisor. Where that is not a whole number from 0 to
 * below `size`, the term is 0. Step, dilation and divisor are positive. A plain loop of rows is a
 * window with one tap, and a plain loop of depth is one with one row. */
typedef struct wick_window {
    wick_loop rows, taps; /* their strides in x are 0 */
    int64_t offset, step, dilation, divisor;
    int64_t size, stride; /* of that axis */
} wick_window;

/* What takes the place of the multiply-add in a pairwise op. Of two, the second is for the
 * transposed product. */
typedef struct wick_planned_step {
    const struct wick_pairwise_leaves *leaves; /* null for a sum of products, which has no more */
    const struct wick_microkernel *kernels[2];
    const char *cuda[2];
    wick_word words[WICK_MAX_PARAMS];
} wick_planned_step;

typedef struct wick_product {
    int operands[WICK_ROLES]; /* each role's place among the op's; -1 if there is no bias */
    int64_t origins[WICK_ROLES];
    int batch_count, window_count;         /* there is at least one of each */
    wick_loop batch[WICK_MAX_BATCH_LOOPS]; /* outermost first, as are the windows */
    wick_window windows[WICK_MAX_WINDOWS];
    wick_loop columns;  /* x doesn't vary with these */
    wick_loop channels; /* nor out with these, of which there may be 0 */

    /* If this is not 0, w is a list of matrices, each for about so many rows. On a GPU each tile of
     * rows then picks one, by a table that is where the bias would be. */
    int64_t picked_rows, matrix_stride; /* the second in bytes */

    wick_dtype dtypes[WICK_ROLES];
    bool is_quantized;    /* w is in a block format, so its strides between columns count bytes */
    bool is_packed;       /* w lies as its path's packer wrote it, whatever its strides say */
    wick_dtype precision; /* what factors may be rounded to, if the call or `pack` gave that */
    wick_planned_epilogue epilogue;
    wick_planned_step step;

    /* If w has a column map, the loops are over a copy of x in the workspace, in w's order. */
    bool is_gathered;
    wick_gathering gathering;
    size_t gathered_at;
    ptrdiff_t gathered_bytes;
} wick_product;

enum {
    WICK_WEIGHT_OPERAND = 1 /* the one that wick_pack takes */
};

/* A path is a way to compute products: a planner with no `infer`, whose state starts with the
 * product. Every op has gemm, OpenBLAS and CUDA. It names the others if it can need them, so that a
 * static program links no more than those. */
typedef struct wick_product_paths {
    const wick_planner *conv, *quantized;
    const struct wick_pairwise_leaves *pairwise; /* which only gemm and CUDA's tiles can run */
} wick_product_paths;

static inline const wick_product *wick_product_of(const wick_plan *plan) {
    return (const wick_product *)plan->state;
}

/* For an op's `infer`: checks the precision and the epilogue, given the result's shape. */
wick_status wick_check_product(const wick_request *request, const wick_plan *plan,
                               const wick_tensor *result);

/* The first of those alone, which is all that a packer can check. */
wick_status wick_check_precision(const wick_request *request, const wick_plan *plan);

/* For an op's `plan`, once that has put the product's operands, origins and loops at the start of
 * the plan's state. This fills in the rest, picks a path, and hands the plan over to it. */
wick_status wick_plan_product(const wick_request *request, wick_plan *plan,
                              wick_product_paths paths);

/* For a packer too: fills in what follows from w: its dtype, its storage and the precision. */
void wick_describe_w(const wick_plan *plan, const wick_tensor *w, wick_product *product);

/* The line with which any device explains what a quantized product does to x. */
void wick_explain_rounding(const wick_plan *plan, wick_text *text);

/* Makes a window of its `rows` alone, which step through x and never leave it. */
static inline void wick_make_plain(wick_window *window) {
    window->taps = (wick_loop){.extent = 1};
    window->offset = 0;
    window->step = window->dilation = window->divisor = 1;
    window->size = window->rows.extent;
    window->stride = window->rows.strides[WICK_X];
    window->rows.strides[WICK_X] = 0;
}

/* Whether any of its terms may be 0 for want of an element. */
static inline bool wick_is_padded(const wick_window *window) {
    const int64_t reach =
        (window->rows.extent - 1) * window->step + (window->taps.extent - 1) * window->dilation;
    return window->divisor > 1 || window->offset < 0 || window->offset + reach >= window->size;
}

static inline int64_t wick_product_batches(const wick_product *product) {
    int64_t count = 1;
    for (int i = 0; i < product->batch_count; i++)
        count *= product->batch[i].extent;
    return count;
}

static inline int64_t wick_product_rows(const wick_product *product) {
    int64_t count = 1;
    for (int i = 0; i < product->window_count; i++)
        count *= product->windows[i].rows.extent;
    return count;
}

static inline int64_t wick_product_depth(const wick_product *product) {
    int64_t count = product->channels.extent;
    for (int i = 0; i < product->window_count; i++)
        count *= product->windows[i].taps.extent;
    return count;
}

/* Where one of the batch's matrices starts in an operand. */
static inline int64_t wick_batch_offset(const wick_product *product, wick_role role,
                                        int64_t batch) {
    int64_t offset = product->origins[role];
    for (int i = product->batch_count - 1; i > 0; batch /= product->batch[i--].extent)
        offset += batch % product->batch[i].extent * product->batch[i].strides[role];
    return offset + batch * product->batch[0].strides[role];
}

/* Where a row starts in x, within its matrix, if every window is plain. */
static inline int64_t wick_offset_of_row(const wick_product *product, int64_t row) {
    int64_t offset = 0;
    for (int i = product->window_count - 1; i > 0; row /= product->windows[i--].rows.extent)
        offset += row % product->windows[i].rows.extent * product->windows[i].stride;
    return offset + row * product->windows[0].stride;
}

/* An epilogue's input's stride, in bytes, along an axis of the output. */
static inline ptrdiff_t wick_extra_stride(const wick_plan *plan, size_t extra, int axis) {
    const int back = plan->operands[plan->op->input_count].rank - axis;
    return back > 0 ? wick_stride_from_end(&plan->extras[extra], back) : 0;
}

/* A multiply and an add for each term, padding included. */
static inline double wick_product_operations(const wick_product *product) {
    double count = 2 * (double)wick_product_batches(product) * (double)wick_product_rows(product) *
                   (double)product->columns.extent * (double)wick_product_depth(product);
    for (int i = 0; i < product->window_count; i++)
        if (product->windows[i].divisor > 1)
            count /= (double)product->windows[i].divisor;
    return count;
}

#endif
