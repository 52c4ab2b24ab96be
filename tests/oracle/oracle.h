/* What each op must compute, written from the documented behaviour and not from the templates. */
#ifndef TESTS_ORACLE_ORACLE_H
#define TESTS_ORACLE_ORACLE_H

#include "oracle/number.h"

typedef enum accuracy {
    EXACT,     /* correctly rounded, with the sign of zero */
    MOVED,     /* an input's own bits, even a NaN's */
    FUSED,     /* exact in f32 and f64, and within 1 ULP in the halves */
    FUNCTION,  /* within a few ULP, with the special values of C's Annex F */
    ACTIVATION /* within 8 ULP where the result is not tiny, with the limits at infinity */
} accuracy;

/* The dtypes of an op's operands, given one that it is made for. */
typedef enum typing {
    UNIFORM,   /* all the same */
    PREDICATE, /* the output is bool */
    SELECTION, /* the first input is bool */
    CONVERSION /* the output is any dtype */
} typing;

/* Each function takes the op's inputs, then its parameters. */
typedef struct oracle {
    const char *name;
    dtype_set dtypes; /* those that it must have */
    accuracy accuracy;
    typing typing;

    long double (*real)(const long double *x);
    double (*quick)(const double *x); /* the same in double, which is enough to judge f32 */
    long double (*real_in)(const long double *x, bool f32); /* for `real`, if the type matters */
    integer (*whole)(const integer *x, wick_dtype dtype);

    /* A second right answer: anywhere, or only on a target without FMA. */
    long double (*also)(const long double *x, bool f32);
    long double (*unfused)(const long double *x, bool f32);

    double ulp;            /* a FUNCTION's bound, if it is not the usual one */
    int parity;            /* 1 if even and -1 if odd, which halves a sweep's work */
    bool zero_is_ordinary; /* Annex F does not fix the value at zero */
    bool gelu_allowance;   /* an absolute bound holds below -1 */
    bool gated;            /* the result is `real` times the second input */
} oracle;

/* Each table ends with a row that has no name. */
extern const oracle arithmetic_oracles[], function_oracles[];

/* The rows of all tables, then null. */
const oracle *oracle_at(size_t index);

/* Null if the op has no row. */
const oracle *find_oracle(const char *name);

/* Defines a row's `real` and `quick` from one expression in x, with <tgmath.h>'s functions. */
#define FORMULA(name, expression)                                                                  \
    static long double name##_real(const long double *x) {                                         \
        return (long double)(expression);                                                          \
    }                                                                                              \
    static double name##_quick(const double *x) {                                                  \
        return (double)(expression);                                                               \
    }

/* Starts the row of an op that has a FORMULA. */
#define ROW(op, set) .name = #op, .dtypes = (set), .real = op##_real, .quick = op##_quick

#endif
