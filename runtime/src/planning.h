/* All that engines and drivers see of the runtime.
 *
 * An op names its planner. The runtime checks a call's tensors, dtypes and parameters, and then
 * asks the planner for the outputs' shapes, for a plan, and to run that. */
#ifndef WICK_SRC_PLANNING_H
#define WICK_SRC_PLANNING_H

/* Being a planner. */
#include "plan.h"    /* what it fills in: variant, threads, workspace and its own state */
#include "planner.h" /* its functions */
#include "request.h" /* a call's operands and parameters */
#include "weights.h" /* quantized operands, and packing */

/* Checking a call. */
#include <wick/failure.h> /* failing with a message */

#include "shapes.h" /* naming an axis, and broadcasting */

/* The machine. */
#include "context.h"    /* the CPU's features, caches and threads */
#include "cuda/cuda.h"  /* launching a kernel */
#include "cuda/fault.h" /* errors that a kernel finds in its data */
#include "integers.h"   /* cutting counts into pieces */
#include "library.h"    /* functions from a library that is loaded at run time */

/* What the runtime needs in return. */
#include "supplied.h"

#endif
