/* The leaves of sort, argsort and topk. templates/sort.lua has their parameters. */
#ifndef WICK_SUPPORT_SORT_H
#define WICK_SUPPORT_SORT_H

#include <wick/leaf.h>

#include "network.h"

/* Keys are i64 for 64-bit dtypes, and i32 for the rest. What an op has no use for is null. */
struct wick_sort_leaves {
    /* From elements to keys. A second output flags, for sort, the floats that `decode` would not
     * give back; and for topk, the keys below a bound. */
    wick_map_kernel *encode;
    wick_map_kernel *decode;
    uint64_t infinity; /* its bits, if the dtype is a float */

    /* For words of 32 and of 64 bits: from keys to words, and from words to indices. */
    wick_map_kernel *tag32, *tag64, *untag32, *untag64;
    const wick_network *network32, *network64;
};

#endif
