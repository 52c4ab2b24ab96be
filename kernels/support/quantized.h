/* The interface between the quantized ops' drivers and the kernels that are derived from a format.
 *
 * Products go by panels of 16 weight rows, with one row to each lane of a vector. A panel is read
 * from the format's own blocks, from its packed form, or from a stage that holds it unpacked.
 * Activations come as one record for each block. All three routes give the same bits. */
#ifndef WICK_QUANTIZED_H
#define WICK_QUANTIZED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    WICK_PANEL_ROWS = 16,
    WICK_UNIT = 32 /* elements; every block is whole units */
};

/* A packed panel, from some block on. Its codes are dealt among streams, one for each bit of a
 * code, that each get a cache line for every 32 elements. A core reads memory up to twice as fast
 * from several places at once as from one. */
typedef struct wick_packed_panel {
    char *codes, *scales;
    ptrdiff_t stream_pitch;
} wick_packed_panel;

/* Some rows of activations by a staged panel. It adds to 16 sums for each. Pitches are in bytes. */
typedef struct wick_staged_product {
    char *sums;
    const char *records, *stage;
    ptrdiff_t sums_pitch, record_pitch, blocks;
    /* Four places to prefetch meanwhile, which need not exist, and how far they move for every 32
     * elements. The kernel leaves `ahead` where it stopped. */
    uintptr_t ahead;
    size_t ahead_pitch, ahead_step;
} wick_staged_product;

/* An activation that was left out of its record, to be multiplied as it is. */
typedef struct wick_outlier {
    ptrdiff_t place; /* in its row */
    int16_t row;     /* in its band */
    int16_t run;     /* once they are sorted: how many from this one on are in its unit */
    float value;
} wick_outlier;

/* A row of activations, being split into its outliers and the rest. */
typedef struct wick_split_row {
    const float *x; /* becomes `spare`, with zeros for the outliers, if there are any */
    float *spare;   /* may be x from the start */
    float *peaks;   /* gets each block's greatest size; it has room for a multiple of four */
    wick_outlier *outliers;
    ptrdiff_t blocks, room, count;
} wick_split_row;

/* Some outliers by a packed panel that starts at the place `origin`. Each adds to its row's 16
 * sums. */
typedef struct wick_outlier_product {
    char *sums;
    ptrdiff_t sums_pitch;
    const wick_outlier *first, *end;
    wick_packed_panel panel;
    ptrdiff_t origin;
} wick_outlier_product;

/* How a route takes its activations. Here and below, functions work along `blocks` blocks. */
typedef struct wick_records {
    ptrdiff_t bytes;
    void (*write)(char *records, const float *x, const float *peaks, ptrdiff_t blocks);
} wick_records;

/* In wick_format.kernels. */
typedef struct wick_format_products {
    /* These write a panel's 16 sums for one row of activations. */
    wick_records direct_records;
    void (*multiply_blocks)(float *sums, const char *records, const char *const *rows,
                            ptrdiff_t blocks);
    void (*multiply_packed)(float *sums, const char *records, const wick_packed_panel *panel,
                            ptrdiff_t blocks);

    wick_records staged_records;
    ptrdiff_t staged_bytes, tile_rows; /* of a panel's block; of activations */
    void (*stage)(char *stage, const wick_packed_panel *panel, ptrdiff_t blocks);
    void (*multiply_tile)(wick_staged_product *product);
    void (*multiply_row)(wick_staged_product *product);

    bool (*split)(wick_split_row *row); /* false if none of the row is to be rounded */
    void (*add_outliers)(const wick_outlier_product *product);
    /* The same bits, for outliers of one unit, from its weights as `decode_panel` writes them. */
    void (*add_decoded)(const wick_outlier_product *product, const float *weights);
    /* Writes the 16 weights at each place, `pitch` floats after those of the one before.
     * The places are whole units. */
    void (*decode_panel)(float *to, ptrdiff_t pitch, const wick_packed_panel *panel, size_t first,
                         size_t end);
} wick_format_products;

/* In wick_format.readers. The packed form is the same on every target. */
typedef struct wick_format_readers {
    ptrdiff_t streams, scale_bytes; /* the second of a panel's block */
    void (*pack)(const wick_packed_panel *panel, const char *const *rows, ptrdiff_t first,
                 ptrdiff_t blocks);
    void (*decode)(float *values, const char *block, ptrdiff_t blocks);
} wick_format_readers;

#endif
