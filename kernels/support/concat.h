/* The leaf of concat. */
#ifndef WICK_SUPPORT_CONCAT_H
#define WICK_SUPPORT_CONCAT_H

#include <wick/leaf.h>

struct wick_concat_leaves {
    wick_map_kernel *copy;
};

#endif
