/* The part of a CUDA product's schedule that its kernel is compiled for. */
#ifndef WICK_TILING_H
#define WICK_TILING_H

#include "product_launch.h"

#ifdef __CUDACC__
#define WICK_SHARED_RULE static constexpr __host__ __device__
#else
#define WICK_SHARED_RULE static inline
#endif

enum {
    WICK_UNIT_TERMS = 32,
    WICK_RUN_TERMS = 2048,
    WICK_STAGED_UNIT_BYTES = 48, /* a quantized unit in shared memory: codes, and their scales */
    WICK_ROUNDED_AT_ONCE = 8,    /* elements of x, by a thread */
    WICK_ROUNDING_THREADS = 512  /* the most that share a row of x */
};

typedef struct wick_tile_size {
    int rows, columns, depth;
} wick_tile_size;

typedef struct wick_factor_tiling {
    wick_element element; /* of size 0 if it is known only at the launch */
    int is_turned;        /* it is copied and staged along its lines, rather than its depth */
    int width;            /* elements in each copy */
    int is_padded;
} wick_factor_tiling;

typedef struct wick_tiling {
    wick_tile_size tile; /* a block's, at each step */
    wick_tile_size part; /* of that: a warp's, or with no stages a thread's */
    int stages;
    int unit_bytes, sum_bytes; /* in shared memory: of 32 terms of a line, and of a sum */
    wick_factor_tiling factors[2];
    int out_along_rows, out_width;
    int run_terms;  /* the most that tiles sum one after another, or 0 for no limit */
    int is_large;   /* offsets have 64 bits */
    int is_general; /* the loops are known only at the launch */
    int in_groups;  /* of four warps, which multiply by wgmma */
    uint8_t first_loops[WICK_RANGES + 1];
} wick_tiling;

WICK_SHARED_RULE int wick_threads_of(wick_tiling t) {
    return t.tile.rows / t.part.rows * (t.tile.columns / t.part.columns) *
           (t.tile.depth / t.part.depth) * (t.stages ? 32 : 1);
}

WICK_SHARED_RULE int wick_staged_bytes(wick_tiling t) {
    return t.stages * (t.tile.rows + t.tile.columns) * t.tile.depth * t.unit_bytes /
           WICK_UNIT_TERMS;
}

/* Sums leave a block through shared memory, a slice of rows at a time. Where several warps share
 * the depth, each has a layer of its own. */

WICK_SHARED_RULE int wick_slice_rows(wick_tiling t) {
    const int all = t.tile.rows * t.tile.columns * t.sum_bytes;
    return t.stages && all >= wick_staged_bytes(t) ? t.part.rows : t.tile.rows;
}

WICK_SHARED_RULE int wick_sharers_in_warp(wick_tiling t) {
    const int sharers = t.tile.depth / t.part.depth, across = t.tile.columns / t.part.columns;
    const int room = !t.factors[WICK_W].is_turned ? 32 : across < 32 ? 32 / across : 1;
    return sharers < room ? sharers : room;
}

WICK_SHARED_RULE int wick_layers_of(wick_tiling t) {
    return t.tile.depth / t.part.depth / wick_sharers_in_warp(t);
}

/* In sums. The spare ones spread a warp's stores over the banks. */
WICK_SHARED_RULE int wick_slice_pitch(wick_tiling t) {
    const int spare = !t.stages ? 0 : t.out_along_rows || t.unit_bytes >= 128 ? 4 : 8;
    return (t.out_along_rows ? wick_slice_rows(t) : t.tile.columns) + spare;
}

WICK_SHARED_RULE int wick_layer_sums(wick_tiling t) {
    return wick_slice_pitch(t) * (t.out_along_rows ? t.tile.columns : wick_slice_rows(t));
}

WICK_SHARED_RULE int wick_shared_bytes(wick_tiling t) {
    const int sums = wick_layers_of(t) * wick_layer_sums(t) * t.sum_bytes;
    return sums > wick_staged_bytes(t) ? sums : wick_staged_bytes(t);
}

/* The ways to multiply. The last two are for a w in a block format. */
enum wick_arithmetic_kind {
    WICK_TENSOR_CORES,
    WICK_MULTIPLY_ADDS, /* of factors that are converted to the sums' type */
    WICK_ROUNDED,       /* x is rounded to bytes, which meet w's codes on tensor cores */
    WICK_DECODED        /* w is decoded to f32 */
};

typedef struct wick_arithmetic {
    int kind;
    wick_element staged[2]; /* each factor, as it is multiplied */
} wick_arithmetic;

/* What the planner knows of one. The generator lists those of dense products, best first. */
typedef struct wick_arithmetic_record {
    wick_arithmetic arithmetic;
    int architecture;        /* the oldest that runs its tiles */
    int has_groups;          /* wgmma takes it, where there is that */
    const char *variants[4]; /* at 2 * is_dots + is_wide */
} wick_arithmetic_record;

#define WICK_ROUNDED_ARITHMETIC                                                                    \
    {                                                                                              \
        WICK_ROUNDED, {                                                                            \
            {WICK_ENCODED_SIGNED, 1}, {                                                            \
                WICK_ENCODED_SIGNED, 1                                                             \
            }                                                                                      \
        }                                                                                          \
    }
#define WICK_DECODED_ARITHMETIC                                                                    \
    {                                                                                              \
        WICK_DECODED, {                                                                            \
            {WICK_ENCODED_F32, 4}, {                                                               \
                WICK_ENCODED_F32, 4                                                                \
            }                                                                                      \
        }                                                                                          \
    }

/* The widest load that suits every block of a format, if its rows are aligned for that. Blocks that
 * are not whole words can still be read by the words that they overlap, if the tensor is. */
WICK_SHARED_RULE int wick_widest_load(int block_bytes) {
    return block_bytes % 16 == 0 ? 16 : block_bytes % 4 == 0 ? 4 : 1;
}

/* Integers are exact. A format's few levels repeat, and so do their rounding errors. */
WICK_SHARED_RULE int wick_run_terms(wick_arithmetic a) {
    const int terms = a.kind == WICK_DECODED ? 64 : WICK_RUN_TERMS;
    return a.staged[WICK_X].encoding < WICK_ENCODED_F64 ? 0 : terms;
}

/* The tiling of a kernel that serves any sizes and strides, and so may be compiled ahead of time.
 * A wide one needs both factors adjacent along the depth, aligned, and of the staged type. */
WICK_SHARED_RULE wick_tiling wick_general_tiling(wick_arithmetic a, int is_dots, int is_wide) {
    const int size = a.staged[WICK_W].size, width = is_wide ? 16 / size : 1;
    const int terms = a.kind >= WICK_ROUNDED ? WICK_UNIT_TERMS : 16 / size;
    const int depth = a.kind == WICK_DECODED ? terms : 4 * terms;
    const int rows = a.kind == WICK_DECODED ? 1 : 4;
    const wick_tile_size sizes[2][2] = {{{64, 64, depth}, {32, 32, depth}},
                                        {{rows, 8, 32 * terms}, {rows, 2, terms}}};
    const wick_element any = {0, 0};
    const int converts = a.kind != WICK_TENSOR_CORES && !is_wide && size < 8;
    const wick_tiling t = {sizes[is_dots][0],
                           sizes[is_dots][1],
                           is_dots ? 0 : 2,
                           a.kind == WICK_ROUNDED ? WICK_STAGED_UNIT_BYTES : WICK_UNIT_TERMS * size,
                           size == 8 ? 8 : 4,
                           {{converts ? any : a.staged[WICK_X], 0, width, a.kind < WICK_ROUNDED},
                            {converts ? any : a.staged[WICK_W], 0, width, 0}},
                           0,
                           1,
                           wick_run_terms(a),
                           1,
                           1,
                           0,
                           {0}};
    return t;
}

#endif
