/* Checking an op's epilogue, and choosing its kernel. */
#ifndef WICK_ENGINES_MAP_EPILOGUE_H
#define WICK_ENGINES_MAP_EPILOGUE_H

#include "engine.h"

/* Its further inputs are the plan's extras. Where the sums are f32 and the map has a signature with
 * f32 in place of every half, that one is chosen, so that the result is rounded once. Its first
 * input has the dtype of its output, or else is the i32 sums of 8-bit factors. */
typedef struct wick_planned_epilogue {
    const wick_op *op; /* null if there is none */
    const wick_signature *signature;
    wick_map_kernel *kernel; /* for the CPU */
    wick_word params[WICK_MAX_PARAMS];
} wick_planned_epilogue;

/* For a planner's `infer`: checks the request's epilogue, if any, against the result's shape. */
wick_status wick_check_epilogue(const wick_request *request, const wick_plan *plan,
                                const wick_tensor *result);

/* For a planner's `plan`, on any device. It lets the output be exactly an input of the epilogue. */
wick_status wick_plan_epilogue(const wick_request *request, wick_plan *plan,
                               wick_planned_epilogue *epilogue);

#endif
