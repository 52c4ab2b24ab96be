/* Between the planner of `quantize` and its leaves. */
#ifndef WICK_ENCODER_H
#define WICK_ENCODER_H

#include <wick/encoding.h>
#include <wick/leaf.h>

typedef enum wick_encode_fault {
    WICK_ENCODED = 0,
    WICK_NOT_FINITE,
    WICK_BAD_IMPORTANCE,
    WICK_OVERFLOWS
} wick_encode_fault;

/* As many blocks as a vector has lanes, one to a lane. Each array is of aligned vectors. */
typedef struct wick_encode_batch {
    const struct wick_encoding *encoding;
    void *fields;     /* the elements, with room for all of a block's fields, which replace them */
    void *importance; /* of each element; it is rescaled */
    bool has_importance; /* if not, `importance` holds ones */
    void *words;         /* receives the blocks */
} wick_encode_batch;

/* Returns the first lane's fault, if any has one, and sets `lane`. */
typedef wick_encode_fault wick_encode_kernel(const wick_encode_batch *batch, int *lane);

struct wick_quantize_leaves {
    wick_encode_kernel *encode;
    wick_map_kernel *widen; /* x's dtype to f32 */
};

#endif
