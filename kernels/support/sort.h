/* The leaves of sort, argsort and topk. kernels/drivers/sort.lua has their parameters. */
#ifndef WICK_SUPPORT_SORT_H
#define WICK_SUPPORT_SORT_H

#include <wick/leaf.h>

#include "network.h"

enum {
    WICK_GROUP = 8,       /* the inputs of `least` */
    WICK_DOUBLE_BITS = 62 /* that a tagged 64-bit word holds, as it must be a normal double */
};

/* Keys are i64 for 64-bit dtypes, and i32 for the rest. What an op has no use for is null. */
struct wick_sort_leaves {
    /* From elements to keys. For sort, a second output flags floats that `decode` would alter. */
    wick_map_kernel *encode, *decode;
    uint64_t infinity; /* its bits, if the dtype is a float */

    /* For words of 32 and of 64 bits: from keys to words; from words to indices; and whether two
     * hold the same part of a key. */
    wick_map_kernel *tag32, *tag64, *untag32, *untag64, *tied32, *tied64;
    const wick_network *network32, *network64;

    /* For topk: the least key of some elements, or of some keys; and whether a key meets a bound.
     */
    wick_map_kernel *least, *least_key, *meets;
    const wick_network *key_network;
};

#endif
