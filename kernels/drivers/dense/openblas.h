/* OpenBLAS as the provider of f32 and f64 products, for contexts that choose it. */
#ifndef WICK_DRIVERS_DENSE_OPENBLAS_H
#define WICK_DRIVERS_DENSE_OPENBLAS_H

#include "tile/engine.h"

/* Whether OpenBLAS can compute a product that wick_begin_tiling has described, and is of any use.
 */
bool wick_suits_openblas(const wick_tiling *tiling);

/* Loads the library if need be, and hands the plan, whose state is such a tiling, over to it. */
wick_status wick_plan_openblas(wick_plan *plan);

#endif
