/* From a call of a tile op to its product, by way of what the generator wrote for the op. */
#ifndef WICK_ENGINES_PRODUCT_DESCRIBE_H
#define WICK_ENGINES_PRODUCT_DESCRIBE_H

#include "engine.h"
#include "problem.h"

/* `is_sorted` is false if only the general kernel can do the call. */
wick_status wick_describe_call(const wick_request *request, const wick_plan *plan,
                               wick_product *product, bool *is_sorted);

/* The product of any call with this weight and these parameters, but for its rows. It fails if
 * there is none in which that operand is w. */
wick_status wick_describe_weight(const wick_request *request, const wick_plan *plan, int operand,
                                 wick_product *product);

#endif
