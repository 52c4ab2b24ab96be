/* Checking a map: the parts that make samples, run them, and judge the results. */
#ifndef TOOLS_CHECK_MAPS_H
#define TOOLS_CHECK_MAPS_H

#include "check.h"

/* One signature of an op with one choice of parameters, and inputs to try it on. */
typedef struct trial {
    const wick_op *op;
    wick_op_info info;
    wick_signature_info signature;
    wick_reference *reference;
    const wick_range *ranges;
    wick_exact params[WICK_MAX_PARAMS];
    wick_param named[WICK_MAX_PARAMS];
    size_t count;
    char *inputs[WICK_MAX_OPERANDS]; /* `count` elements each */
} trial;

/* The defaults; or if `varied`, values beside them, so that a default of 0 or 1 hides nothing. */
void choose_params(trial *t, bool varied);

/* Special values, crossed between inputs, and then random ones at many scales. */
void choose_inputs(trial *t, size_t count, uint64_t seed);

/* Runs on arrays of `count` adjacent elements: the inputs, then the outputs. */
bool run_contiguous(const trial *t, const runner *where, char *const *arrays, size_t count);

/* Whether tails, strides and broadcasts give the bits of a contiguous call, and touch nothing else.
 * If not, names the layout that didn't. */
bool check_layouts(const trial *t, const runner *where, const char **culprit);

/* One result, and how wrong it is. */
typedef struct finding {
    double share; /* of the bound: above 1 fails */
    double ulps;
    wick_target target;
    int output;
    wick_exact inputs[WICK_MAX_OPERANDS], params[WICK_MAX_PARAMS], got, wanted;
} finding;

typedef struct verdict {
    finding worst;
    size_t on_steps; /* results left out, as a rounding decides a comparison or a whole number */
    size_t extremes; /* results past the default bound, just as the formula is in this precision */
    finding extreme; /* the first of those */
} verdict;

/* Adds one target's outputs to a verdict. `wanted` holds each sample's outputs from `evaluate_all`.
 */
wick_exact *evaluate_all(const trial *t);
void judge(const trial *t, wick_target target, char *const *outputs, const wick_exact *wanted,
           verdict *result);

#endif
