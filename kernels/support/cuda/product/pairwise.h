/* The kernels of a pairwise op. They are always compiled for one call, which gives their tiling. */
#include "cuda/product/kernel.h"

#define WICK_pairwise_tiles(Op)                                                                    \
    WICK_PRODUCT_KERNEL(                                                                           \
        Op##_pairwise_tiles, wick_tiling{},                                                        \
        wick_register_tiles<Task, wick_fold_step::Sum,                                             \
                            wick_dense_packer<Task, WICK_W, wick_fold_step::W, false>,             \
                            wick_dense_packer<Task, WICK_X, wick_fold_step::X, false>>)
#define WICK_pairwise_dots(Op)                                                                     \
    WICK_PRODUCT_KERNEL(                                                                           \
        Op##_pairwise_dots, wick_tiling{},                                                         \
        wick_dots<Task, wick_patch_multiplier<Task, wick_fold_step::Sum,                           \
                                              wick_dense_patch<Task, WICK_W, wick_fold_step::W>,   \
                                              wick_dense_patch<Task, WICK_X, wick_fold_step::X>>>)
