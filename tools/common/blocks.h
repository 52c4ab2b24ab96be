/* Random blocks of any quantized format, made with no encoder and no knowledge of its layout. */
#ifndef TOOLS_COMMON_BLOCKS_H
#define TOOLS_COMMON_BLOCKS_H

#include <wick/weights.h>

/* Writes the magnitude of each element of a block. */
typedef void block_measure(const void *how, const uint8_t *block, float *sizes);

/* The one that uses `dequantize`, and whose `how` is the format. */
block_measure measure_by_dequantizing;

/* Fills `bytes` with blocks whose largest magnitude is from 1/4 to 16, so that none is lost in a
 * sum. A format that has few such blocks, or none, may get others. */
void draw_blocks(const wick_format *format, void *blocks, size_t bytes, block_measure *measure,
                 const void *how, uint64_t *state);

#endif
