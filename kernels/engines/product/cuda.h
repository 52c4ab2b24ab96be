/* Products on CUDA: matmul, the convolutions and users' variants of them, and quantized ones. */
#ifndef WICK_ENGINES_PRODUCT_CUDA_H
#define WICK_ENGINES_PRODUCT_CUDA_H

#include "problem.h"

extern const wick_planner wick_cuda_product_planner;

/* False for padded windows so long that their indices together need more than 64 bits. */
bool wick_cuda_takes(const wick_product *product);

/* Of a plan that this has made. */
int wick_cuda_tile_rows(const wick_plan *plan);

/* A convolution's packer's `reorder`. */
wick_status wick_reorder_cuda_weight(wick_context *context, const wick_packing *packing,
                                     wick_tensor *copy);

#endif
