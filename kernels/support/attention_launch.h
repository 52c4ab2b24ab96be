/* What a softmax's CUDA kernels are compiled for, and what they are given besides the problem. */
#ifndef WICK_ATTENTION_LAUNCH_H
#define WICK_ATTENTION_LAUNCH_H

#include "attention_problem.h"
#include "indexed_problem.h"
#include "tiling.h"

enum {
    WICK_ATTENTION_MERGE_THREADS = 128,
    WICK_ATTENTION_MERGERS = 8, /* threads that share an element's runs */
    WICK_DECODING_WARPS = 4,
    WICK_DEALT_CODES = 8, /* of a quantized unit, to each of four lanes */
    WICK_ANY_VARIANT = -1
};

/* A block's number runs through these, fastest first, and then the bands. A place is some columns
 * of the values in a run of a unit, and a band is as many places as keep their keys in the cache.
 */
struct wick_attention_grid {
    wick_divisor in_band, down;
    wick_divisor across, runs, units[WICK_MAX_RANK]; /* which make a place */
    wick_divisor group;                              /* which parts a row's number */
    uint64_t blocks;
};

struct wick_attention_call {
    /* What generated code reads, as in a `wick_indexed_problem`. */
    int64_t values[WICK_MAX_VALUES];
    wick_divisor divisors[WICK_MAX_DIVISORS];
    uint64_t strides[WICK_MAX_INDEXED][WICK_MAX_SLOTS];
    wick_word params[WICK_MAX_PARAMS];
    char *origins[WICK_ATTENTION_ACCESSES]; /* null for a result that the op lacks */
    wick_fault_target fault, length_fault;
    int8_t operands[WICK_ATTENTION_ACCESSES];
    int8_t starts[WICK_MAX_INDEXED][WICK_MAX_SLOTS], places[WICK_MAX_INDEXED][WICK_MAX_SLOTS];

    int64_t least_length; /* 0, unless the template counts fewer keys than none */
    char *workspace;
    int64_t wide; /* a bit for each access whose lines suit the widest loads or stores */
    struct wick_attention_grid grid;
};

/* What a block of threads takes on. */
typedef struct wick_attention_block {
    int rows, keys, dim, values; /* the sizes of its tiles; in decoding, a thread has those keys */
    int terms;                   /* how much of that dim is multiplied */
    int is_deep;                 /* the call's dim may be longer */
    int variant;                 /* of the hook; or WICK_ANY_VARIANT */
    int has_plain_scale;         /* so it may wait until the exponential */
    int pieces;                  /* the halves whose sum stands for a weight */
    int in_groups;               /* of four warps, which multiply by wgmma */
    int resident;                /* blocks that a multiprocessor's registers must hold */
    int lanes;                   /* that share a key, in decoding; or 0 */
    int wide; /* the call's, for the inputs that are not copied to tiles as they are */
} wick_attention_block;

WICK_SHARED_RULE int wick_attention_threads(wick_attention_block block) {
    return block.lanes ? 32 * WICK_DECODING_WARPS : 2 * block.rows;
}

/* That of a kernel that serves any call, and so may be compiled ahead of time. The size is the
 * greatest of an element in its tiles. */
WICK_SHARED_RULE wick_attention_block wick_general_attention_block(int size) {
    const int dim = 128 / size;
    const wick_attention_block block = {64, 32, dim, 2 * dim, dim, 1, WICK_ANY_VARIANT,
                                        0,  2,  0,   1,       0,   0};
    return block;
}

#endif
