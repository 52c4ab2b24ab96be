/* From a call of a tile op to its nest, by way of what the generator wrote for the op. */
#ifndef WICK_SRC_NEST_DESCRIBE_H
#define WICK_SRC_NEST_DESCRIBE_H

#include "../plan.h"
#include "nest.h"

/* `is_sorted` is false if only the general kernel can do the call. */
wick_status wick_describe_call(const wick_request *request, const wick_plan *plan, wick_nest *nest,
                               bool *is_sorted);

/* The nest of any call with this weight and these parameters, but for its rows. It fails if there
 * is none in which that operand is w. */
wick_status wick_describe_weight(const wick_request *request, const wick_plan *plan, int operand,
                                 wick_nest *nest);

#endif
