/* The oracle's rows for math functions and activations, from libm. */
#include "oracle/oracle.h"

#include <tgmath.h>

#define SQRT_HALF 0.707106781186547524400844362104849039L
#define HALF_SQRT_PI 0.886226925452758013649083741670572591L
#define SQRT_8_OVER_PI 1.59576912160573071175978423973752747L

/* A constant in the precision of the formula that it is in. */
#define CONSTANT(value) ((__typeof__(+x[0]))(value))

/* How far erf(y) is past p. Near 1 only the complement keeps its digits. */
#define ERF_EXCESS(y, p) ((p) < 0.5 ? erf(y) - (p) : (1 - (p)) - erfc(y))

/* Halley's method, from the inverse of erf(y) ~ sqrt(1 - exp(-4 y^2 / pi)). */
static double erfinv_quick(const double *x) {
    const double scale = (double)HALF_SQRT_PI;
    double p = fabs(x[0]);
    if (!(p < 1))
        return p == 1 ? x[0] * INFINITY : NAN;
    if (p < 0x1p-27)
        return x[0] * scale;
    double y = scale * sqrt(p < 0.5 ? -log1p(-p * p) : -log((1 - p) * (1 + p)));
    for (int i = 0; i < 100; i++) {
        double newton = ERF_EXCESS(y, p) * scale * exp(y * y);
        double step = newton / (1 + y * newton);
        y -= step;
        if (fabs(step) < 0x1p-30 * y)
            break;
    }
    return copysign(y, x[0]);
}

/* One Newton step doubles the digits of the result in double. */
static long double erfinv_real(const long double *x) {
    long double p = fabs(x[0]);
    long double y = erfinv_quick(&(double){(double)p});
    if (p < 1)
        y -= ERF_EXCESS(y, p) * HALF_SQRT_PI * exp(y * y);
    return copysign(y, x[0]);
}

FORMULA(sqr, x[0] * x[0])
FORMULA(rsqrt, 1 / sqrt(x[0]))
FORMULA(recip, 1 / x[0])
FORMULA(cbrt, cbrt(x[0]))
FORMULA(exp, exp(x[0]))
FORMULA(exp2, exp2(x[0]))
FORMULA(expm1, expm1(x[0]))
FORMULA(log, log(x[0]))
FORMULA(log2, log2(x[0]))
FORMULA(log10, log10(x[0]))
FORMULA(log1p, log1p(x[0]))
FORMULA(sin, sin(x[0]))
FORMULA(cos, cos(x[0]))
FORMULA(tan, tan(x[0]))
FORMULA(asin, asin(x[0]))
FORMULA(acos, acos(x[0]))
FORMULA(atan, atan(x[0]))
FORMULA(sinh, sinh(x[0]))
FORMULA(cosh, cosh(x[0]))
FORMULA(tanh, tanh(x[0]))
FORMULA(asinh, asinh(x[0]))
FORMULA(acosh, acosh(x[0]))
FORMULA(atanh, atanh(x[0]))
FORMULA(erf, erf(x[0]))
FORMULA(erfc, erfc(x[0]))
/* glibc's powl is wrong for -inf to the power -2^63, and special values need no precision. */
FORMULA(pow, isinf(x[0]) ? pow((double)x[0], (double)x[1]) : pow(x[0], x[1]))
FORMULA(atan2, atan2(x[0], x[1]))

static integer sqr_whole(const integer *x, wick_dtype dtype) {
    (void)dtype;
    uint64_t wrapped = (uint64_t)x[0] * (uint64_t)x[0];
    return wrapped;
}

static integer pow_whole(const integer *x, wick_dtype dtype) {
    (void)dtype;
    if (x[1] < 0)
        return x[0] == -1 ? (x[1] % 2 ? -1 : 1) : x[0] == 1;
    uint64_t power = 1;
    for (int bit = 63; bit >= 0; bit--)
        power *= power * (x[1] >> bit & 1 ? (uint64_t)x[0] : 1);
    return power;
}

#define SIGMOID(v) (1 / (1 + exp(-(v))))
#define SOFTPLUS(v) (fmax(v, 0) + log1p(exp(-fabs(v))))

/* x times a gate that closes towards -inf, where the limit is 0. */
#define TIMES_X(gate) (x[0] == -INFINITY ? 0 : x[0] * (gate))

FORMULA(sigmoid, SIGMOID(x[0]))
FORMULA(silu, TIMES_X(SIGMOID(x[0])))
FORMULA(gelu, TIMES_X(erfc(-x[0] * CONSTANT(SQRT_HALF)) / 2))
/* (1 + tanh(u)) / 2 is sigmoid(2 u), which does not cancel. */
FORMULA(gelu_tanh,
        TIMES_X(SIGMOID(CONSTANT(SQRT_8_OVER_PI) * x[0] * (1 + CONSTANT(0.044715L) * x[0] * x[0]))))
FORMULA(softplus, SOFTPLUS(x[0]))
FORMULA(mish, TIMES_X(tanh(SOFTPLUS(x[0]))))
FORMULA(hardswish, TIMES_X(fmin(fmax(x[0] + 3, 0), 6) / 6))
FORMULA(elu, x[0] > 0 ? x[0] : x[1] * expm1(x[0]))
FORMULA(leaky_relu, x[0] > 0 ? x[0] : x[1] * x[0])

/* With no slope, -inf is both a limit and 0 * inf. */
static long double leaky_relu_limit(const long double *x, bool f32) {
    (void)f32;
    return x[0] == -INFINITY && x[1] == 0 ? 0 : leaky_relu_real(x);
}

enum {
    ODD = -1,
    EVEN = 1
};

const oracle function_oracles[] = {
    {ROW(sqr, NUMBERS), .accuracy = FUNCTION, .whole = sqr_whole},
    {ROW(rsqrt, FLOATS), .accuracy = FUNCTION},
    {ROW(recip, FLOATS), .accuracy = FUNCTION, .parity = ODD},
    {ROW(cbrt, FLOATS), .accuracy = FUNCTION, .parity = ODD},
    {ROW(exp, FLOATS), .accuracy = FUNCTION, .ulp = 2},
    {ROW(exp2, FLOATS), .accuracy = FUNCTION},
    {ROW(expm1, FLOATS), .accuracy = FUNCTION},
    {ROW(log, FLOATS), .accuracy = FUNCTION},
    {ROW(log2, FLOATS), .accuracy = FUNCTION},
    {ROW(log10, FLOATS), .accuracy = FUNCTION},
    {ROW(log1p, FLOATS), .accuracy = FUNCTION},
    {ROW(sin, FLOATS), .accuracy = FUNCTION, .parity = ODD},
    {ROW(cos, FLOATS), .accuracy = FUNCTION, .parity = EVEN},
    {ROW(tan, FLOATS), .accuracy = FUNCTION, .parity = ODD},
    {ROW(asin, FLOATS), .accuracy = FUNCTION, .parity = ODD},
    {ROW(acos, FLOATS), .accuracy = FUNCTION, .zero_is_ordinary = true},
    {ROW(atan, FLOATS), .accuracy = FUNCTION, .parity = ODD},
    {ROW(sinh, FLOATS), .accuracy = FUNCTION, .parity = ODD},
    {ROW(cosh, FLOATS), .accuracy = FUNCTION, .parity = EVEN},
    {ROW(tanh, FLOATS), .accuracy = FUNCTION, .parity = ODD},
    {ROW(asinh, FLOATS), .accuracy = FUNCTION, .parity = ODD},
    {ROW(acosh, FLOATS), .accuracy = FUNCTION},
    {ROW(atanh, FLOATS), .accuracy = FUNCTION, .parity = ODD},
    {ROW(erf, FLOATS), .accuracy = FUNCTION, .parity = ODD},
    {ROW(erfc, FLOATS), .accuracy = FUNCTION, .zero_is_ordinary = true},
    {ROW(erfinv, FLOATS), .accuracy = FUNCTION, .parity = ODD},
    {ROW(pow, NUMBERS), .accuracy = FUNCTION, .whole = pow_whole},
    {ROW(atan2, FLOATS), .accuracy = FUNCTION},

    {ROW(sigmoid, FLOATS), .accuracy = ACTIVATION},
    {ROW(silu, FLOATS), .accuracy = ACTIVATION},
    {ROW(gelu, FLOATS), .accuracy = ACTIVATION, .gelu_allowance = true},
    {ROW(gelu_tanh, FLOATS), .accuracy = ACTIVATION, .gelu_allowance = true},
    {ROW(softplus, FLOATS), .accuracy = ACTIVATION},
    {ROW(mish, FLOATS), .accuracy = ACTIVATION},
    {ROW(hardswish, FLOATS), .accuracy = ACTIVATION},
    {ROW(elu, FLOATS), .accuracy = ACTIVATION},
    {ROW(leaky_relu, FLOATS), .accuracy = ACTIVATION, .also = leaky_relu_limit},
    {"swiglu", FLOATS, ACTIVATION, .real = silu_real, .gated = true},
    {"geglu", FLOATS, ACTIVATION, .real = gelu_real, .gated = true, .gelu_allowance = true},
    {0},
};
