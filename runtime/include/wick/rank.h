/* The most axes that a tensor has. It stands alone so that CUDA sources can include it. */
#ifndef WICK_RANK_H
#define WICK_RANK_H

#define WICK_MAX_RANK 8

#endif
