/* Compiled kernels on disk. The cache only saves time, so none of its failures is an error. */
#ifndef WICK_SRC_CUDA_CACHE_H
#define WICK_SRC_CUDA_CACHE_H

#include "nvrtc.h"

/* `key` is the whole text that the image depends on. Returns whether there is a sound entry. */
bool wick_cache_read(const char *key, wick_image *image);
void wick_cache_write(const char *key, const wick_image *image);

#endif
