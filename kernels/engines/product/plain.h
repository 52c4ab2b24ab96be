/* Nests that are plain matrix products. */
#ifndef WICK_ENGINES_PRODUCT_PLAIN_H
#define WICK_ENGINES_PRODUCT_PLAIN_H

#include "problem.h"
#include "product/gemm/gemm.h"

/* Returns false if the tile engine cannot do the product as it lies. */
bool wick_as_matrices(const wick_product *product, const wick_plan *plan, wick_gemm_spec *spec);

#endif
