/* Calling a map kernel so that its stores bypass the cache. */
#ifndef WICK_ENGINES_MAP_STREAM_H
#define WICK_ENGINES_MAP_STREAM_H

#include "engine.h"

/* How many elements there are before the next cache line. */
static inline ptrdiff_t wick_until_line(const void *data, ptrdiff_t size) {
    return (ptrdiff_t)(-(uintptr_t)data % WICK_LINE_BYTES) >> wick_log2(size);
}

/* The tile has `count` operands, of which `inputs` are read, with elements of `sizes` bytes. The
 * caller ends with the movers' fence. */
void wick_stream_tile(wick_map_kernel *kernel, wick_tile *tile, int inputs, int count,
                      const ptrdiff_t *sizes);

#endif
