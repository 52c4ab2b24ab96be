/* Holds one element of a result to the documented bounds, and to those its kernel declares. */
#ifndef TESTS_ORACLE_JUDGE_H
#define TESTS_ORACLE_JUDGE_H

#include <math.h>

#include "support/kernel.h"

/* What the oracle makes of one element's arguments. It serves every target. */
typedef struct expectation {
    long double value;    /* before the last rounding */
    long double absolute; /* an error this small is allowed, whatever it comes to in ULP */
    double ulp;
    const uint64_t *arguments;
    uint64_t bits; /* the value, rounded */
    bool exact;    /* only those bits will do, or any NaN for a NaN */
} expectation;

typedef struct verdict {
    const char *fault; /* null if the result is right */
    double ulp;        /* the error */
    double absolute;
} verdict;

/* `arguments` must outlive the expectation. */
expectation expect(const kernel *subject, const uint64_t *arguments);

/* The same for a float op whose formula has been evaluated already. */
expectation expect_near(const kernel *subject, const uint64_t *arguments, long double value);

/* The same bits, or two NaNs from arithmetic. Which of two NaN operands survives depends on their
 * order in an instruction, and compilers swap them freely. */
bool same_result(const kernel *subject, uint64_t a, uint64_t b);

verdict judge(const kernel *subject, const expectation *expected, uint64_t result,
              wick_target target);

/* The index of the first of `count` elements at which two outputs differ, or else `count`. */
size_t first_difference(const kernel *subject, const void *a, const void *b, size_t count);

/* Says what went in, what came out and what should have. */
void explain(const kernel *subject, const expectation *expected, uint64_t result, verdict ruling,
             char *text, size_t capacity);

/* The absolute error that an activation is allowed at x, where its true result is `value`. */
static inline double allowance(const kernel *subject, double x, double value) {
    if (subject->oracle->gelu_allowance && subject->output != WICK_F64 && x < -1)
        return 2e-7;
    return subject->oracle->accuracy == ACTIVATION && fabs(value) <= 1e-30 ? 1e-30 : 0;
}

#endif
