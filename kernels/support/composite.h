/* How generated code describes a composite op: an indexed op that is cut into parts, which are ops
 * too. Its tensors are numbered: its operands from 0, and its temporaries from WICK_MAX_OPERANDS. */
#ifndef WICK_COMPOSITE_H
#define WICK_COMPOSITE_H

#include <wick/abi.h>

#include "indexed_leaves.h"

enum {
    WICK_MAX_PARTS = 64,
    WICK_MAX_TEMPORARIES = 32
};

/* A tensor in the workspace. Each slot here is -1 if it has none such. */
typedef struct wick_temporary {
    wick_dtype dtype;
    wick_slots slots;
    int8_t slab;    /* the slot along which several parts each write one place */
    int8_t chunked; /* the slot of which only one chunk is kept */

    /* Its axes lie in the order that they have in another tensor, where they have a slot there. */
    int8_t like, like_slots[WICK_MAX_SLOTS];
} wick_temporary;

typedef struct wick_part {
    const wick_op *op;
    int8_t tensors[WICK_MAX_INDEXED], chunked_slots[WICK_MAX_INDEXED]; /* of each operand */
    int8_t slab;     /* which one it writes, or -1 */
    bool is_chunked; /* it runs for each chunk, after all the parts that don't */

    /* The part before it is a product, whose sums no other reads. That can do this one's work too,
     * with an epilogue of those sums and then this one's other accesses; or with none. */
    bool is_fused;
    const wick_op *epilogue;
    int8_t sources[WICK_MAX_PARAMS]; /* of its parameters: a value's place, or ~ a parameter's */
} wick_part;

typedef struct wick_composition {
    int temporary_count;
    const wick_temporary *temporaries;
    int part_count;
    const wick_part *parts; /* each after those that it reads */
    int chunk; /* the place of the length of a chunk of the output's last axis; or -1 */
} wick_composition;

typedef struct wick_composite_details {
    const wick_composition *signatures;
} wick_composite_details;

#endif
