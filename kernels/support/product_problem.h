/* A product: a sum of products with its loops sorted by what they index. It is the one description
 * of a matmul, a linear layer, a convolution or a user's variant of those, on any device.
 *
 *   out[batch, rows, column] = epilogue(bias[batch, column] + the sum over taps and channel of
 *       x[batch, rows + taps, channel] * w[batch, taps, channel, column])
 *
 * So the rows are M, the columns are N, and the taps and channels are K. Strides and origins count
 * elements. CUDA kernels take this struct too, so this file includes nothing. */

typedef enum wick_role {
    WICK_X,
    WICK_W,
    WICK_OUT,
    WICK_BIAS,
    WICK_ROLES
} wick_role;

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

typedef struct wick_product {
    int operands[WICK_ROLES]; /* each role's place among the op's; -1 if there is no bias */
    int64_t origins[WICK_ROLES];
    int batch_count, window_count;         /* there is at least one of each */
    wick_loop batch[WICK_MAX_BATCH_LOOPS]; /* outermost first, as are the windows */
    wick_window windows[WICK_MAX_WINDOWS];
    wick_loop columns;  /* x doesn't vary with these */
    wick_loop channels; /* nor out with these, of which there may be 0 */

#ifndef __cplusplus /* The rest chooses a kernel, and so is not passed to one. */
    wick_dtype dtypes[WICK_ROLES];
    bool is_quantized;    /* w is in a block format, so its strides between columns count bytes */
    bool is_packed;       /* w lies as its path's packer wrote it, whatever its strides say */
    wick_dtype precision; /* what factors may be rounded to, if the call or `pack` gave that */
    wick_planned_epilogue epilogue;
#endif
} wick_product;
