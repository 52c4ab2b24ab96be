/* The leaves of uniform and normal. */
#ifndef WICK_SUPPORT_RANDOM_H
#define WICK_SUPPORT_RANDOM_H

#include <wick/leaf.h>

enum {
    WICK_COUNTED_STEP = 32 /* a counted kernel may round its count up to a multiple of this */
};

/* Writes two words for each of `count` values of a counter. */
typedef void wick_counted_kernel(uint64_t *out, uint64_t first, size_t count,
                                 const wick_word *params);

struct wick_random_leaves {
    wick_counted_kernel *bits; /* its one parameter is the seed */
    wick_map_kernel *shape;    /* from a word of them to an element */
};

#endif
