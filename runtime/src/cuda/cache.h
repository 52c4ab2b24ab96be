/* Compiled kernels on disk. The cache only saves time, so none of its failures is an error. */
#ifndef WICK_SRC_CUDA_CACHE_H
#define WICK_SRC_CUDA_CACHE_H

#include "nvrtc.h"

/* Adds bytes to a hash, which starts as 0. Its high bits are the best mixed. */
uint64_t wick_hash(uint64_t sum, const void *data, size_t bytes);

/* `key` is the whole text that the image depends on. Returns whether there is a sound entry. */
bool wick_cache_read(const char *key, wick_image *image);
void wick_cache_write(const char *key, const wick_image *image);

#endif
