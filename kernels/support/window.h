/* The interface to the kernels for sliding windows, which gen/product/window.lua writes beside
 * the microkernels. They read and write whole vectors. Strides are in bytes. */
#ifndef WICK_WINDOW_H
#define WICK_WINDOW_H

#include <wick/leaf.h>

enum {
    WICK_DEPTHWISE_OUTPUTS = 8, /* that a kernel sums at once */
    WICK_DEPTHWISE_TAPS = 7,    /* the most in any kernel's line */
    WICK_DEPTHWISE_STEP = 2,
    WICK_LANEWISE_ROWS = 9
};

/* Evenly spaced vectors of x, of which only those from `first` to before `end` exist. */
typedef struct wick_depthwise_line {
    ptrdiff_t x, w; /* where its vector 0 and its first tap are, from the call's own */
    ptrdiff_t first, end;
} wick_depthwise_line;

/* Sums in which lanes never meet: output i is the bias, plus for each line and each of the kernel's
 * taps t, vector i * step + t of the line times that tap's weight. */
typedef struct wick_depthwise {
    const wick_depthwise_line *lines;
    ptrdiff_t line_count;
    ptrdiff_t first, end; /* every line has these */
    const char *x, *w, *bias;
    char *out;
    ptrdiff_t x_step, w_step, out_step, outputs;
    /* It is repeated for so many adjacent vectors of x and of the output. */
    ptrdiff_t vectors, w_vector, bias_vector;
} wick_depthwise;

/* The same kind of sums, but few and long. Each row's sum gains the products of its own vectors of
 * x with those of w, over some lines of steps. */
typedef struct wick_lanewise {
    const char *x[WICK_LANEWISE_ROWS], *w;
    char *sums;
    ptrdiff_t pitch; /* between rows of the sums, and between steps of w through all its lines */
    ptrdiff_t x_step, x_pitch, lines, steps;
    ptrdiff_t vectors; /* it is repeated for so many adjacent ones */
} wick_lanewise;

/* A grid of vectors for each of several tiles. */
typedef struct wick_grids {
    char *data;
    ptrdiff_t pitch, step, next;
} wick_grids;

/* to = M from M', for a constant matrix M, and for so many adjacent vectors of each tile. */
typedef struct wick_transform {
    wick_grids to, from;
    ptrdiff_t tiles, vectors;
    const char *bias; /* added by the transform of the output */
} wick_transform;

/* Finds which of some adjacent tiles may go through the transforms, whose rounding errors spread
 * from each pixel to the whole tile. Those errors follow the tile's load: its inputs' sizes, times
 * the most that a weight makes of them. That must not be far above any output's own sum of terms,
 * in which each weight is taken at its least. */
typedef struct wick_screening {
    wick_grids x;
    ptrdiff_t tiles, channels; /* the second is at least a vector */
    ptrdiff_t lines, columns;  /* of outputs that exist, from the first tile's corner on */
    const float *most, *least; /* of each channel's peaks, over the taps */
    bool *passes;
} wick_screening;

typedef void wick_depthwise_kernel(const wick_depthwise *call);
typedef void wick_lanewise_kernel(const wick_lanewise *call);
typedef void wick_transform_kernel(const wick_transform *transform);

/* Winograd's minimal filtering, for 3 by 3 taps and a square tile of outputs. */
typedef struct wick_winograd_kernels {
    wick_transform_kernel *weights, *input, *output;
    void (*screen)(const wick_screening *screening);
} wick_winograd_kernels;

typedef struct wick_window_kernels {
    /* By taps and step, or null. That for 1 and 1 is always there, and can do any line. */
    wick_depthwise_kernel *depthwise[WICK_DEPTHWISE_TAPS + 1][WICK_DEPTHWISE_STEP + 1];
    wick_lanewise_kernel *lanewise;    /* for floats */
    wick_winograd_kernels winograd[2]; /* for tiles of side 2 and 4, in f32 */
    /* The largest size in each row of a panel of weights, in the unit that `screen` takes. */
    void (*find_peaks)(float *peaks, const float *rows, ptrdiff_t count);
} wick_window_kernels;

#endif
