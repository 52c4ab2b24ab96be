/* Products of a few rows of f32 with lines that may lie anywhere, and are decoded in registers, as
 * a token's keys and values are. gen/product/lines.lua writes the kernels. */
#ifndef WICK_LINES_H
#define WICK_LINES_H

#include <stddef.h>

enum {
    WICK_LINE_ROWS = 4,
    WICK_LINES_AT_ONCE = 4,
    WICK_LINE_COLUMNS = 16 /* a line has a multiple of so many, and whole blocks of any format */
};

typedef struct wick_line_product {
    const char *const *lines;
    const char *const *ahead; /* as many others, to prefetch meanwhile */
    ptrdiff_t count, columns;
    const char *rows;
    char *out;
    ptrdiff_t row_pitch, out_pitch; /* in bytes */
} wick_line_product;

typedef void wick_line_kernel(const wick_line_product *product);

/* Each is by the number of rows less one. */
typedef struct wick_line_kernels {
    /* A row has an element for each column, and `out` gets its product with each line. The count is
     * rounded up to a multiple of WICK_LINES_AT_ONCE. */
    wick_line_kernel *dot[WICK_LINE_ROWS];
    /* A row has a weight for each line. Their sum starts from zero, and is then added to `out`. */
    wick_line_kernel *weigh[WICK_LINE_ROWS];
} wick_line_kernels;

#endif
