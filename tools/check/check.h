/* wick check: what the checks of every kind share. */
#ifndef TOOLS_CHECK_CHECK_H
#define TOOLS_CHECK_CHECK_H

#include <wick/definition.h>

#include "common/element.h"
#include "common/view.h"
#include "subject.h"

/* Where a call runs. */
typedef struct runner {
    wick_target target;
    wick_context *context;
    wick_device device;
} runner;

typedef struct checker {
    subject opened;
    runner runners[32]; /* a set of targets has a bit for each */
    int runner_count;
    size_t samples;
    uint64_t seed;
    bool is_brief;            /* print a result only if it is a failure */
    int passed, failed, thin; /* the last are those that passed, but covered little */
} checker;

/* Each counts and prints a result for every signature. */
void check_map(checker *c, const wick_op *op);
void check_tensor_op(checker *c, const wick_op *op);

/* And one for a backward op's formula. */
void check_slopes(checker *c, const wick_op *op);

/* And for every op that takes the format. */
void check_format(checker *c, const wick_format *format);

/* Counts a result, and returns whether to print it. */
bool count_result(checker *c, bool has_passed);

/* Starts a result's line. */
void print_heading(bool has_passed, const char *what);

/* How much a signature's results could show. */
typedef struct coverage {
    double results;
    double left_out; /* or excused */
    double vague;    /* half of the result would pass for it */
    double nans;
} coverage;

/* Why a pass with such results says little, or null. */
const char *why_thin(const coverage *seen);

/* Counts and prints a result that passed as one that covered little, unless `reason` is null. */
void report_thin(checker *c, const char *reason);

/* An operand's memory on the host, and the view into it that the op is given. */
typedef struct operand {
    char *memory;
    size_t bytes;
    wick_tensor view;
} operand;

/* Memory for a view with its strides, and a margin on each side, all full of filler. */
operand new_operand(wick_tensor view);

/* Whether all but the view's elements is still filler. It is left all filler. */
bool clear_operand(const operand *x);

/* Calls an op with these operands in place of those in `args`, copying their memory to the runner's
 * device and back. With `packs`, the second input is packed first, if the op has a packed form. */
wick_status run_operands(const runner *where, const wick_op *op, const wick_args *args,
                         const operand *operands, bool packs);

/* Keeps a value that is in range. Any other becomes an end of the range, or a random point in it.
 */
wick_exact confine(wick_dtype dtype, wick_exact value, wick_range range, uint64_t *state);

/* A value at, beside or between the definition's landmarks, of which it must have some. */
wick_exact near_landmark(const wick_definition *definition, wick_dtype dtype, uint64_t *state);

/* A parameter's value that has nothing to do with its default. The definition may be null. */
wick_exact odd_param(const wick_definition *definition, wick_dtype dtype, wick_range range,
                     uint64_t *state);

typedef struct error {
    double ulps;
    double share;  /* of the bound: above 1 fails */
    bool is_vague; /* the bound is half of the result, or more */
} error;

/* The bound is the signature's if it declares one, and otherwise `allowed` and one ULP. */
error measure_error(const wick_signature_info *signature, wick_dtype dtype, wick_exact result,
                    wick_exact wanted, long double allowed, bool minds_zero_sign);

/* An exact value, with more digits than its dtype has if that is narrow. */
element_text format_wanted(wick_dtype dtype, wick_exact wanted);

#endif
