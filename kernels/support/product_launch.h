/* What a product's CUDA kernel is given when it is launched. A kernel that is compiled for one call
 * has some of it as constants instead. docs/cuda-products.md explains the words. */
#ifndef WICK_PRODUCT_LAUNCH_H
#define WICK_PRODUCT_LAUNCH_H

#include <wick/arguments.h>

#include "divisor.h"
#include "product_roles.h"

/* After the roles come the position, which is no tensor, and the epilogue's further inputs. */
enum {
    WICK_POSITION = WICK_ROLES,
    WICK_FIRST_EXTRA,
    WICK_LAUNCH_OPERANDS = WICK_FIRST_EXTRA + WICK_MAX_OPERANDS - 2
};

/* A product's four ranges. The lines of factor f are those of WICK_ROWS + f. */
enum {
    WICK_BATCH,
    WICK_ROWS,
    WICK_COLUMNS,
    WICK_DEPTH,
    WICK_RANGES
};

/* A block's number runs through these, fastest first, and then the batch. A band is a few rows of
 * tiles, so that the blocks that run together share both factors in the cache. */
enum {
    WICK_SPLIT,
    WICK_TILE_IN_BAND,
    WICK_TILE_ACROSS,
    WICK_BAND,
    WICK_GRID_LOOPS
};

/* A kernel that is compiled for one call takes only as many as it needs. */
#ifndef WICK_LAUNCH_LOOPS
#define WICK_LAUNCH_LOOPS 18
#endif

/* How an operand's elements are converted to and from sums. */
enum wick_element_encoding {
    WICK_ENCODED_PLAIN,
    WICK_ENCODED_SIGNED,
    WICK_ENCODED_F64,
    WICK_ENCODED_F32,
    WICK_ENCODED_F16,
    WICK_ENCODED_BF16
};

typedef struct wick_element {
    uint8_t encoding, size;
} wick_element;

typedef struct wick_launch_loop {
    wick_divisor by;
    int64_t strides[WICK_LAUNCH_OPERANDS]; /* in bytes */
} wick_launch_loop;

/* What a quantized product knows of 32 elements of x, once they are rounded. */
typedef struct __attribute__((aligned(16))) wick_rounded_unit {
    uint32_t outliers; /* a bit for each element */
    float sums[2];     /* of the codes: of each half, or first of all if the format has no halves */
    float scale;
} wick_rounded_unit;

typedef struct wick_product_launch {
    char *data[WICK_LAUNCH_OPERANDS];       /* each operand's lowest byte */
    uint64_t origins[WICK_LAUNCH_OPERANDS]; /* and its first element, from there */
    wick_element elements[WICK_LAUNCH_OPERANDS];
    wick_element given; /* as the epilogue takes a sum */

    /* A bit for each operand: the factors whose elements are closest along their lines, and the
     * operands that can be read in the tiling's widths. */
    uint32_t along_lines, wide;

    /* The position has a field of bits for each padded window, holding its index plus a power of
     * two: its guard. So the guard is set if the index is not negative. */
    uint64_t guards, sizes;

    uint64_t extents[WICK_RANGES];
    wick_divisor grid[WICK_GRID_LOOPS];
    uint64_t first_block, split_depth;
    char *partial_sums; /* of each block, if the depth is split */
    uint32_t is_merging;

    /* Of experts: which of w's matrices each tile of rows has, or -1 if the tile is not needed. */
    const int32_t *picks;
    uint64_t matrix_stride;

    int8_t *codes; /* x, rounded */
    wick_rounded_unit *units;

    wick_word params[WICK_MAX_PARAMS];         /* the epilogue's */
    wick_word words[WICK_MAX_PARAMS];          /* of a pairwise op's step */
    uint8_t first_loops[WICK_RANGES + 1];      /* of each range, and then their count */
    wick_launch_loop loops[WICK_LAUNCH_LOOPS]; /* in each range, the fastest first */
} wick_product_launch;

#endif
