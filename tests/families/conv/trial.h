/* A convolution of any geometry, with operands, and an oracle of plain loops. */
#ifndef TESTS_FAMILIES_CONV_TRIAL_H
#define TESTS_FAMILIES_CONV_TRIAL_H

#include "families/family.h"

/* One axis of the image. A stride or dilation of 0 stands for 1. */
typedef struct extent {
    int64_t size, taps, stride, dilation, before, after, extra;
} extent;

typedef enum layout {
    ANY_STRIDES,
    CHANNELS_FIRST,
    CHANNELS_LAST
} layout;

typedef struct geometry {
    int rank; /* 1 or 2 */
    bool is_transposed;
    int64_t images;                    /* 0 for no such axis */
    int64_t groups, channels, filters; /* the last two in each group */
    extent axes[2];
} geometry;

typedef struct trial {
    geometry is;
    call call; /* its last parameter is `winograd`, if the op has it */
    int params;
} trial;

/* Draws the axes of a geometry that has the rest. */
void draw_axes(geometry *g, int64_t largest);

wick_dtype draw_dtype(const geometry *g, dtype_set dtypes);

/* Draws dtypes, values, and whether there is a bias and the weight is packed. */
trial draw_trial(geometry g, layout x, layout out);

/* The same with given dtypes. `winograd` is 0. */
trial make_trial(geometry g, wick_dtype dtype, wick_dtype weights, layout x, layout out);

wick_tensor filled(wick_tensor x);
wick_tensor image_tensor(wick_dtype dtype, shape sizes, layout how, int rank);

/* Each output's exact value, and the sum of its terms' magnitudes. */
typedef struct expectation {
    long double *values, *magnitudes;
    long double unit; /* the rounding error of the dtype that sums are kept in */
    int64_t terms;
} expectation;

expectation expect(const trial *t);

/* Runs it every way, and holds it to the bound for direct sums. */
void check_trial(const trial *t);

#endif
