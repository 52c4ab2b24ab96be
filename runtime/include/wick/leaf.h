/* The interface between the runtime and generated CPU kernels. Programs don't need it. */
#ifndef WICK_LEAF_H
#define WICK_LEAF_H

#include <stdbool.h>
#include <stddef.h>

#include <wick/arguments.h>

enum {
    WICK_LEAF_OPERANDS = 76, /* a leaf of an op on rows also has the values of each row */
    WICK_STEP_BYTES = 256,   /* the most that a kernel reads of one operand in one step */
    WICK_LINE_BYTES = 64     /* a cache line */
};

/* Rows of adjacent elements; or with step 0, an input that has one element for each row. */
typedef struct wick_rows {
    void *data;
    ptrdiff_t pitch; /* bytes from one row to the next */
    size_t step;     /* 1 or 0 */
} wick_rows;

typedef struct wick_tile {
    size_t rows, columns;
    const wick_word *params;
    /* The work is too large for the cache. A map then stores past it, and every output row starts
     * on a cache line; a fold may prefetch. */
    bool stream;
    wick_rows operands[WICK_LEAF_OPERANDS]; /* inputs, then outputs */
} wick_tile;

typedef void wick_map_kernel(const wick_tile *tile);

/* Elements in rows and columns, with both strides in bytes. */
typedef struct wick_grid {
    char *data;
    ptrdiff_t pitch, step;
} wick_grid;

/* What stages strided tiles for a target's kernels. Arrays are by log2 of the element size. */
typedef struct wick_movers {
    void (*move[4])(wick_grid to, wick_grid from, ptrdiff_t rows, ptrdiff_t columns);
    /* Turns `lines` lines of `length` elements into `length` rows, and prefetches `ahead` bytes on.
     * The lines come to whole blocks, and the length to whole vectors. Null if portable. */
    void (*transpose[4])(char *to, ptrdiff_t to_pitch, const char *from, ptrdiff_t from_pitch,
                         ptrdiff_t lines, ptrdiff_t length, ptrdiff_t ahead);
    ptrdiff_t lines[4]; /* in a block */
    ptrdiff_t vector_bytes;
    void (*fence)(void); /* ends streaming; null if the target cannot stream */
} wick_movers;

#endif
