/* How generated code describes a composite op: an indexed op that is cut into parts, which are ops
 * too. Its tensors are numbered: its operands from 0, and its temporaries from WICK_MAX_OPERANDS.
 */
#ifndef WICK_COMPOSITE_H
#define WICK_COMPOSITE_H

#include <wick/abi.h>

#include "details.h"
#include "indexed_leaves.h"

enum {
    WICK_MAX_PARTS = 128,
    WICK_MAX_TEMPORARIES = 96
};

/* A tile's view of another tensor. */
typedef struct wick_slice {
    int8_t whole, stand_in; /* the second is a zero, for when the first is left out */
    /* The tiled loop that each slot follows, or -1. With an inner one too, the slot has a run of
     * that loop's size for each step, and the tile has one element of each run. */
    int8_t loops[WICK_MAX_SLOTS], inner[WICK_MAX_SLOTS];
} wick_slice;

/* A tensor in the workspace. Each slot here is -1 if it has none such. */
typedef struct wick_temporary {
    wick_dtype dtype;
    wick_slots slots;
    int8_t slab;    /* the slot along which several parts each write one place */
    int8_t chunked; /* the slot of which only one chunk is kept */
    bool has_lanes; /* updates can use vectors only along its first slot, which a CPU puts last */

    /* Its axes lie in the order that they have in another tensor, where they have a slot there. */
    int8_t like, like_slots[WICK_MAX_SLOTS];

    bool is_tiled;           /* it is for one tile */
    const wick_slice *slice; /* if it then has no memory of its own */
} wick_temporary;

/* An operand of a part that another engine runs: a tensor, as a view with the axes of some slots.
 */
typedef struct wick_part_view {
    wick_slots space;
    int8_t places[WICK_MAX_SLOTS]; /* the one of those that each of its own slots lies along */
    bool stretches;                /* as in a wick_pattern */
} wick_part_view;

typedef struct wick_part {
    const wick_op *op;
    int8_t tensors[WICK_MAX_OPERANDS],
        chunked_slots[WICK_MAX_OPERANDS]; /* of each operand, or -1 */
    int8_t slab;                          /* which one it writes, or -1 */
    bool is_chunked; /* it runs for each chunk, after all the parts that don't */
    bool is_copy;    /* if its input has its output's shape, the two can be one tensor */
    bool decodes;    /* likewise, unless its input is quantized */
    const wick_part_view *views; /* null for an indexed op */
    uint8_t
        folded; /* of an op on rows: a bit for each slot of a row, beside those its output lacks */

    /* The part before it is a product, whose sums no other reads. That can do this one's work too,
     * with an epilogue of those sums and then this one's other accesses; or with none. */
    bool is_fused;
    const wick_op *epilogue;

    /* Of the first parameters of that, or of a part with views: a value's place, or ~ a
     * parameter's. */
    int source_count;
    int8_t sources[WICK_MAX_PARAMS];
} wick_part;

typedef struct wick_tiled_loop {
    int8_t size, first, count; /* places among the values; a tile sets the last two */
    enum {
        WICK_REACHES_ONE,  /* a tile has one step of it */
        WICK_REACHES_SIDE, /* it is the queries or the keys */
        WICK_REACHES_ANY   /* a tile has as many as those leave room for */
    } reach;
} wick_tiled_loop;

/* Some parts that run for each tile of queries by keys, and add to slices of the gradients. */
typedef struct wick_tiling {
    int parts[2], temporaries[2]; /* the first of its own, and the end */
    int group;                    /* whose axes are tiled too; or -1 */
    uint32_t groups;              /* a bit for that one, and each that is broadcast to it */
    int8_t seen[2]; /* the places of the first key that a tile's queries can see, and of the end */
    int loop_count;
    const wick_tiled_loop *loops; /* outermost first; the last is the keys */
} wick_tiling;

typedef struct wick_composition {
    const wick_slots *outputs;
    int temporary_count;
    const wick_temporary *temporaries;
    int part_count;
    const wick_part *parts; /* each after those that it reads */
    int tiling_count;
    const wick_tiling *tilings;
    int chunk; /* the place of the length of a chunk of the output's last axis; or -1 */

    /* With at most so many rows, a CPU takes another, which stores no computed weight. */
    int few_rows;
    const struct wick_composition *for_few_rows;
} wick_composition;

typedef struct wick_composite_details {
    wick_gradient_details gradient; /* zeros unless it is a backward op */
    const wick_composition *signatures;
} wick_composite_details;

#endif
