/* What the built-in cases should compute, in long double. Only the cases' own inputs matter here:
 * special values are the tests' business. */
#include "maps/reference.h"

#include <math.h>
#include <string.h>

#include "harness.h"

static long double sigmoid(long double x) {
    return 1 / (1 + expl(-x));
}

#define LIBM(X, name) X(name, name##l(x[0]))

/* clang-format off */
#define REFERENCES(X)                                                                              \
    X(copy, x[0])                                                                                  \
    X(cast, x[0])                                                                                  \
    X(add, x[0] + x[1])                                                                            \
    X(mul, x[0] * x[1])                                                                            \
    X(div, x[0] / x[1])                                                                            \
    X(trunc_div, truncl(x[0] / x[1]))                                                              \
    X(floor_div, floorl(x[0] / x[1]))                                                              \
    X(shift_right, floorl(x[0] / exp2l(x[1])))                                                     \
    X(maximum, fmaxl(x[0], x[1]))                                                                  \
    X(lt, x[0] < x[1])                                                                             \
    X(where, x[0] != 0 ? x[1] : x[2])                                                              \
    X(affine, x[0] * x[1] + x[2])                                                                  \
    X(pow, powl(x[0], x[1]))                                                                       \
    X(atan2, atan2l(x[0], x[1]))                                                                   \
    X(fmod, fmodl(x[0], x[1]))                                                                     \
    X(rsqrt, 1 / sqrtl(x[0]))                                                                      \
    X(relu, fmaxl(x[0], 0))                                                                        \
    X(elu, x[0] > 0 ? x[0] : expm1l(x[0]))                                                         \
    X(sigmoid, sigmoid(x[0]))                                                                      \
    X(silu, x[0] * sigmoid(x[0]))                                                                  \
    X(swiglu, x[0] * sigmoid(x[0]) * x[1])                                                         \
    X(silu_mul_add, x[0] * sigmoid(x[0]) * x[1] + x[2])                                            \
    X(gelu, x[0] * erfcl(-x[0] / sqrtl(2)) / 2)                                                    \
    X(gelu_tanh, x[0] * sigmoid(sqrtl(8 / acosl(-1)) * (x[0] + 0.044715L * powl(x[0], 3))))        \
    X(softplus, log1pl(expl(x[0])))                                                                \
    X(mish, x[0] * tanhl(log1pl(expl(x[0]))))                                                      \
    LIBM(X, sqrt) LIBM(X, cbrt) LIBM(X, exp) LIBM(X, exp2) LIBM(X, expm1) LIBM(X, log)             \
    LIBM(X, log2) LIBM(X, log10) LIBM(X, log1p) LIBM(X, sin) LIBM(X, cos) LIBM(X, tan)             \
    LIBM(X, asin) LIBM(X, acos) LIBM(X, atan) LIBM(X, sinh) LIBM(X, cosh) LIBM(X, tanh)            \
    LIBM(X, asinh) LIBM(X, acosh) LIBM(X, atanh) LIBM(X, erf) LIBM(X, erfc)
/* clang-format on */

#define DEFINE_REFERENCE(name, formula)                                                            \
    static long double reference_##name(const long double *x) {                                    \
        return formula;                                                                            \
    }
REFERENCES(DEFINE_REFERENCE)

#define TABLE_ENTRY(name, formula) {#name, reference_##name},
static const struct {
    const char *op;
    bench_reference *reference;
} references[] = {REFERENCES(TABLE_ENTRY)};

bench_reference *bench_find_reference(const char *op) {
    for (size_t i = 0; i < BENCH_COUNT(references); i++)
        if (strcmp(references[i].op, op) == 0)
            return references[i].reference;
    return NULL;
}
