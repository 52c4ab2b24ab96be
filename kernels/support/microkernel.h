/* The interface between the tile engine and its kernels, which gen/product/records.lua writes once
 * for each target and each type that sums are kept in. Strides are in bytes. */
#ifndef WICK_MICROKERNEL_H
#define WICK_MICROKERNEL_H

#include <wick/features.h>
#include <wick/tensor.h>

enum {
    WICK_MR = 6,          /* the most that a kernel multiplies at once */
    WICK_AHEAD_STEPS = 4, /* of the depth, to each prefetch */
    WICK_DOT_ROWS = 3,
    WICK_DOT_COLUMNS = 4,
    WICK_EXACT_TERMS = 256, /* products of bytes that cannot add up to more than 2^24 */
    WICK_FACTOR_DTYPES = WICK_F64 + 1
};

/* A few rows of a product, of any width: out = addend + a b. Each sum starts from zero, runs
 * through the depth in order, and then gets its addend. */
typedef struct wick_micropanel {
    /* The depth is `taps` runs of `depth` elements. Row i of run t starts at
     * a[t * WICK_MR + i]. Both counts are at least 1. */
    const char *const *a;
    ptrdiff_t a_step, taps, depth;

    /* Element (k, j) is in panel j / width, at row k and place j % width. Whole vectors are read,
     * even past `columns`. A plain matrix is one whose panels are `width` elements apart. */
    const char *b;
    ptrdiff_t b_pitch, b_panel, columns;
    ptrdiff_t b_skip; /* a further step from each run's rows to the next run's */

    char *out;
    ptrdiff_t out_pitch;
    wick_rows addend; /* its data may be null, or `out` */

    /* Memory to prefetch meanwhile: a line for every four steps of the depth. Each panel starts
     * `ahead_panel` further on. It need not exist. */
    uintptr_t ahead;
    ptrdiff_t ahead_step, ahead_panel;
} wick_micropanel;

/* The same product where both operands have adjacent elements along the depth. It reads no element
 * past the depth or the columns. */
typedef struct wick_dots {
    const char *a, *b;
    ptrdiff_t a_pitch, b_pitch, depth, columns;
    ptrdiff_t b_skip; /* a further step after each WICK_DOT_COLUMNS */
    ptrdiff_t ahead;  /* how far past each load of b to prefetch */
    char *out;
    ptrdiff_t out_pitch;
    bool adds; /* to what `out` holds */
} wick_dots;

/* Rows of adjacent elements to convert. Each `width` of them go `to_panel` further on. */
typedef struct wick_conversion {
    char *to;
    const char *from;
    ptrdiff_t to_pitch, to_panel, from_pitch, rows, columns;
} wick_conversion;

typedef void wick_micropanel_kernel(const wick_micropanel *strip);
typedef void wick_dots_kernel(const wick_dots *dots);
typedef void wick_conversion_kernel(const wick_conversion *conversion);

/* Arrays by dtype have null where there is no kernel. */
typedef struct wick_microkernel {
    wick_features needs;
    wick_target target;
    wick_dtype dtype; /* of `a`, and as a rule of the sums: f32, f64, i32 or i64 */
    ptrdiff_t size;   /* of that dtype */
    ptrdiff_t lanes;  /* in a vector */
    ptrdiff_t width;  /* of a panel, in elements */
    /* By b's dtype, and then by the number of rows less one. */
    wick_micropanel_kernel *const *multiply[WICK_FACTOR_DTYPES];
    wick_dots_kernel *const *dots[WICK_FACTOR_DTYPES];
    wick_conversion_kernel *widen[WICK_FACTOR_DTYPES]; /* fills a row's last vector with zeros */

    /* These same kernels, or for bytes, which are multiplied as floats, those of i32. Then a strip
     * or a lane may have only WICK_EXACT_TERMS, and what follows here is null. */
    const struct wick_microkernel *sums;
    wick_conversion_kernel *narrow[WICK_FACTOR_DTYPES]; /* writes no more than the columns */
    wick_map_kernel *add;
    const struct wick_window_kernels *windows; /* for floats */
} wick_microkernel;

#endif
