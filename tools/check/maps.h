/* Checking a map: the parts that make samples, run them, and judge the results. */
#ifndef TOOLS_CHECK_MAPS_H
#define TOOLS_CHECK_MAPS_H

#include "check.h"
#include "evaluate.h"

/* One signature of an op with one choice of parameters, and inputs to try it on. */
typedef struct trial {
    const wick_op *op;
    wick_op_info info;
    wick_signature_info signature;
    wick_reference *reference;
    const wick_definition *definition; /* may be null */
    const wick_range *ranges;
    bool has_odd_params;
    wick_exact params[WICK_MAX_PARAMS];
    wick_param named[WICK_MAX_PARAMS];
    size_t count;
    char *inputs[WICK_MAX_OPERANDS]; /* `count` elements each */
} trial;

typedef enum param_choice {
    DEFAULTS,
    BESIDE_DEFAULTS, /* so that a default of 0 or 1 hides nothing */
    ODD_PARAMS       /* about half are far from their defaults */
} param_choice;

void choose_params(trial *t, param_choice choice, uint64_t *state);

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
    bool follows_formula; /* it is past the bound, but so is the formula in this precision */
    wick_exact inputs[WICK_MAX_OPERANDS], params[WICK_MAX_PARAMS], got, wanted;
} finding;

/* Results of one kind, and the first of them. */
typedef struct remark {
    size_t count;
    finding first;
} remark;

typedef struct verdict {
    finding worst;
    coverage seen;
    size_t undecided; /* results left out, as a rounding decides a comparison or the like */
    remark extremes;  /* past the default bound, just as the formula is in this precision */
    remark near_zero; /* within only its absolute part */
} verdict;

/* bounds.c: the default bound of a finding that has its `wanted`, for a trial with a definition. */

/* The share that any result may be off by. */
long double relative_part(const trial *t, const finding *f);

/* The formula as a kernel evaluates it, with its overflows. */
typedef struct as_written {
    ball value;
    bool is_on_step;
} as_written;

as_written follow_formula(const trial *t, const finding *f);

/* What the formula's roundings may add, unless it magnifies them beyond reason. */
long double rounding_part(const trial *t, const finding *f, ball formula);

/* What a tuned body may add, where the result is small beside those near it. */
long double absolute_part(const trial *t, const finding *f);

/* Whether the formula must keep to the bound for these inputs, whatever its steps lose. */
bool is_ordinary(const trial *t, const finding *f);

/* judge.c */

/* Adds one target's outputs to a verdict. `wanted` holds each sample's outputs from `evaluate_all`.
 */
wick_exact *evaluate_all(const trial *t);
void judge(const trial *t, wick_target target, char *const *outputs, const wick_exact *wanted,
           verdict *result);

#endif
