/* The interface between the engines and the kernels that are derived from a format.
 *
 * Products go by panels of 16 weight rows, with one row to each lane of a vector. A panel is read
 * from the format's own blocks, from its packed form, or from a stage that holds it unpacked. All
 * three routes give the same bits. */
#ifndef WICK_QUANTIZED_H
#define WICK_QUANTIZED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    WICK_PANEL_ROWS = 16,
    WICK_FEW_ROWS = 4, /* of activations: so many repay staging a panel, on any target */
    WICK_UNIT = 32     /* elements; every block is whole units */
};

/* A packed panel, from some block on. Its codes are dealt among streams, one for each bit of a
 * code, that each get a cache line for every 32 elements. A core reads memory up to twice as fast
 * from several places at once as from one. */
typedef struct wick_packed_panel {
    char *codes, *scales;
    ptrdiff_t stream_pitch;
} wick_packed_panel;

/* Some rows of activations by NR staged columns. It adds to their sums. Pitches are in bytes. */
typedef struct wick_staged_product {
    char *sums;
    const char *rounded, *stage;
    ptrdiff_t sums_pitch, rounded_pitch, blocks;
    /* Four places to prefetch meanwhile, which need not exist, and how far they move for every 32
     * elements. The kernel leaves `ahead` where it stopped. */
    uintptr_t ahead;
    size_t ahead_pitch, ahead_step;
} wick_staged_product;

/* An activation that is not rounded, but multiplied as it is. */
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
    /* These get each block's scale, which at first is its greatest size, and the factor that rounds
     * it. Both have room for a multiple of four. */
    float *peaks, *multipliers;
    wick_outlier *outliers;
    ptrdiff_t block, blocks, room, count;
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

/* The packer of a kernel's first factor, which rounds a row that has been split. */
typedef struct wick_rounder {
    ptrdiff_t bytes; /* of a rounded block */
    void (*round)(char *rounded, const wick_split_row *row);
} wick_rounder;

/* wick_format lists each of the next four structs for the targets that have one of their own.
 * Their functions work along `blocks` blocks. */

/* The packed form is the same on every target. */
typedef struct wick_format_readers {
    ptrdiff_t streams, scale_bytes; /* the second of a panel's block */
    void (*pack)(const wick_packed_panel *panel, const char *const *rows, ptrdiff_t first,
                 ptrdiff_t blocks);
    void (*decode)(float *values, const char *block, ptrdiff_t blocks);
    const struct wick_line_kernels *lines; /* null for large blocks, and in portable code */
} wick_format_readers;

/* For activations that are multiplied as they are. If the format has no `dots`, all of them are,
 * and the first three are null. */
typedef struct wick_format_unrounded {
    bool (*split)(wick_split_row *row); /* false if none of the row is to be rounded */
    void (*add_outliers)(const wick_outlier_product *product);
    /* The same bits, for outliers of one unit, from its weights as `decode_panel` writes them. */
    void (*add_decoded)(const wick_outlier_product *product, const float *weights);
    /* Writes the 16 weights at each place, `pitch` floats after those of the one before.
     * The places are whole units. */
    void (*decode_panel)(float *to, ptrdiff_t pitch, const wick_packed_panel *panel, size_t first,
                         size_t end);
    /* Adds to 16 sums the products of those weights with an element of x each, in order. */
    void (*add_row)(float *sums, const float *x, const wick_packed_panel *panel, size_t first,
                    size_t end);
} wick_format_unrounded;

/* These write a panel's 16 sums for one row of activations. */
typedef struct wick_format_dots {
    wick_rounder a;
    void (*multiply_blocks)(float *sums, const char *rounded, const char *const *rows,
                            ptrdiff_t blocks);
    void (*multiply_packed)(float *sums, const char *rounded, const wick_packed_panel *panel,
                            ptrdiff_t blocks);
} wick_format_dots;

/* The record of a microkernel of MR rows by NR columns, which are one panel or more. */
typedef struct wick_format_microkernel {
    const char *instruction;
    ptrdiff_t mr, nr;
    ptrdiff_t edge_rows;  /* 1 or 2, that `multiply_edge` takes. With pitches of 0, it takes 1. */
    ptrdiff_t least_rows; /* that repay staging */
    wick_rounder a;
    /* The packer of the second factor. A stage has the first block of each panel, then the second
     * of each, and so on. */
    ptrdiff_t staged_bytes; /* of a panel's block */
    void (*stage)(char *stage, const wick_packed_panel *panel, ptrdiff_t blocks);
    void (*multiply)(wick_staged_product *product);
    void (*multiply_edge)(wick_staged_product *product);
} wick_format_microkernel;

#endif
