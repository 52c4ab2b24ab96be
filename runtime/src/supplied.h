/* What the runtime needs from the library that it is linked into. */
#ifndef WICK_SRC_SUPPLIED_H
#define WICK_SRC_SUPPLIED_H

#include <wick/abi.h>

/* Null if the library has no kernels for the target. It is not asked about one that only adds
 * instructions to another. */
const wick_movers *wick_supplied_movers(wick_target target);

/* The planners that a loaded module may name, up to a null name. Only wick_module_load refers to
 * them, so that a static program has them all only if it loads modules. */
extern const wick_planner_link wick_supplied_planners[];

#endif
