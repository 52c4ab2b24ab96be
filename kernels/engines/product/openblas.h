/* OpenBLAS as the provider of f32 and f64 products, for contexts that choose it. */
#ifndef WICK_ENGINES_PRODUCT_OPENBLAS_H
#define WICK_ENGINES_PRODUCT_OPENBLAS_H

#include "product/gemm/gemm.h"

/* Whether OpenBLAS can compute a product that wick_begin_gemm has described, and is of any use.
 */
bool wick_suits_openblas(const wick_gemm *gemm);

/* Loads the library if need be, and hands the plan, whose state is such a gemm, over to it. */
wick_status wick_plan_openblas(wick_plan *plan);

#endif
