/* Nests that are plain matrix products. */
#ifndef WICK_SRC_NEST_PLAIN_H
#define WICK_SRC_NEST_PLAIN_H

#include "../tile/engine.h"
#include "nest.h"

/* Returns false if the tile engine cannot do the nest as it lies. */
bool wick_as_matrices(const wick_nest *nest, const wick_plan *plan, wick_tiling_spec *spec);

#endif
