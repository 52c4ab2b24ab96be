/* From a call of a tile op to its product, by way of what the generator wrote for the op. */
#ifndef WICK_ENGINES_PRODUCT_DESCRIBE_H
#define WICK_ENGINES_PRODUCT_DESCRIBE_H

#include "formula.h"
#include "problem.h"

/* Returns false if the formula is no product, or might index an operand out of range where it is
 * not padded. `operands` are the op's, with no dtype if left out. A sum with no terms has 0
 * channels, and no strides in x and w. */
bool wick_sort_loops(const wick_formula *formula, const wick_tensor *operands,
                     wick_product *product);

/* `is_sorted` is false if only the general kernel can do the call. */
wick_status wick_describe_call(const wick_request *request, const wick_plan *plan,
                               wick_product *product, bool *is_sorted);

/* The product of any call with this weight and these parameters, but for its rows. It fails if
 * there is none in which that operand is w. */
wick_status wick_describe_weight(const wick_request *request, const wick_plan *plan, int operand,
                                 wick_product *product);

#endif
