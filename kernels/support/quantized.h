/* The interface between the quantized ops' drivers and the kernels that are derived from a format.
 *
 * Products go by panels of 16 weight rows, with one row to each lane of a vector. A panel is read
 * from the format's own blocks, from its packed form, or from a stage in which each code is a byte.
 * Activations come as one record for each block. All three routes give the same bits. */
#ifndef WICK_QUANTIZED_H
#define WICK_QUANTIZED_H

#include <stddef.h>
#include <stdint.h>

enum {
    WICK_PANEL_ROWS = 16
};

/* Up to 16 rows of a format's blocks. Past the last row, `rows` repeats it. */
typedef struct wick_panel_rows {
    const char *rows[WICK_PANEL_ROWS];
    uintptr_t ahead; /* as many bytes as are read are prefetched from here; they need not exist */
} wick_panel_rows;

/* Some rows of activations by a staged panel. It adds to 16 sums for each. Pitches are in bytes. */
typedef struct wick_staged_product {
    char *sums;
    const char *records, *stage;
    ptrdiff_t sums_pitch, record_pitch, blocks;
    uintptr_t ahead; /* memory to prefetch meanwhile, `ahead_bytes` for each block */
    ptrdiff_t ahead_bytes;
} wick_staged_product;

/* In wick_format.kernels. Each function works along `blocks` blocks. */
typedef struct wick_format_products {
    ptrdiff_t record_bytes, staged_bytes; /* for each block: of a row; of a panel */
    ptrdiff_t tile_rows;                  /* of activations */
    void (*quantize)(char *records, const float *x, ptrdiff_t blocks);

    /* These write a panel's 16 sums for one row of activations. */
    void (*multiply_blocks)(float *sums, const char *records, const wick_panel_rows *panel,
                            ptrdiff_t blocks);
    void (*multiply_packed)(float *sums, const char *records, const char *panel, ptrdiff_t blocks);

    void (*stage)(char *stage, const char *panel, ptrdiff_t blocks);
    void (*multiply_tile)(const wick_staged_product *product);
    void (*multiply_row)(const wick_staged_product *product);
} wick_format_products;

/* In wick_format.readers. The packed form is the same on every target. */
typedef struct wick_format_readers {
    ptrdiff_t packed_bytes; /* of a panel, for each block */
    void (*pack)(char *packed, const wick_panel_rows *panel, ptrdiff_t first, ptrdiff_t blocks);
    void (*decode)(float *values, const char *block, ptrdiff_t blocks);
} wick_format_readers;

#endif
