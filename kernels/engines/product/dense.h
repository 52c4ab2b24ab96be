/* The planner of `linear`, as experts use it. */
#ifndef WICK_ENGINES_PRODUCT_DENSE_H
#define WICK_ENGINES_PRODUCT_DENSE_H

#include "problem.h"

extern WICK_API const wick_planner wick_linear_planner;

wick_status wick_infer_linear(const wick_request *request, const wick_plan *plan, wick_tensor *out);

/* The first half of its `plan`, after which wick_plan_product would follow. */
wick_status wick_describe_linear(const wick_request *request, wick_plan *plan);

#endif
