/* Finding a format's kernels. */
#ifndef WICK_DRIVERS_QUANTIZED_LADDER_H
#define WICK_DRIVERS_QUANTIZED_LADDER_H

#include <wick/abi.h>

#include "quantized.h"

/* The highest level, up to `level`, that has kernels. Every format has portable ones. */
static inline int wick_ladder_level(const wick_leaves *ladder, int level) {
    while (!ladder[level].table)
        level--;
    return level;
}

static inline const wick_format_readers *wick_readers_of(const wick_format *format, int level) {
    return format->readers[wick_ladder_level(format->readers, level)].table;
}

#endif
