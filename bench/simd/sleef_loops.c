/* Loops around SLEEF's vector functions, which arrive as pointers: SLEEF is found at run time. */
#include "simd/simd.h"
#include "simd/vector.h"

typedef f32_vector f32_unary(f32_vector);
typedef f64_vector f64_unary(f64_vector);
typedef f32_vector f32_binary(f32_vector, f32_vector);
typedef f64_vector f64_binary(f64_vector, f64_vector);

/* In a formula, a, b and c are the inputs, and f and g are SLEEF's functions. Unused inputs repeat
 * the first, and their loads are dropped. Lengths are multiples of the vector's. */
#define VECTOR_LOOP(name, dtype, scalar, arity, formula)                                           \
    static void name##_##dtype(const bench_loop_args *args) {                                      \
        dtype##_##arity *f = (dtype##_##arity *)args->functions[0];                                \
        dtype##_##arity *g = (dtype##_##arity *)args->functions[1];                                \
        const char *first = args->inputs[0], *second = args->inputs[1], *third = args->inputs[2];  \
        char *output = args->output;                                                               \
        size_t bytes = args->rows * sizeof(scalar);                                                \
        for (size_t at = 0; at < bytes; at += VECTOR_BYTES) {                                      \
            dtype##_vector a, b, c;                                                                \
            memcpy(&a, first + at, VECTOR_BYTES);                                                  \
            memcpy(&b, second + at, VECTOR_BYTES);                                                 \
            memcpy(&c, third + at, VECTOR_BYTES);                                                  \
            dtype##_vector result = (formula);                                                     \
            memcpy(output + at, &result, VECTOR_BYTES);                                            \
        }                                                                                          \
        (void)g;                                                                                   \
    }

#define BOTH_LOOPS(name, arity, formula)                                                           \
    VECTOR_LOOP(name, f32, float, arity, formula)                                                  \
    VECTOR_LOOP(name, f64, double, arity, formula)

BOTH_LOOPS(unary, unary, f(a))
BOTH_LOOPS(binary, binary, f(a, b))
BOTH_LOOPS(sigmoid, unary, 1 / (1 + f(-a)))
BOTH_LOOPS(silu, unary, a / (1 + f(-a)))
VECTOR_LOOP(gelu, f32, float, unary, 0.5f * a * (1 + f(a * 0.70710678f)))
VECTOR_LOOP(gelu, f64, double, unary, 0.5 * a * (1 + f(a * 0.7071067811865476)))
VECTOR_LOOP(gelu_tanh, f32, float, unary,
            0.5f * a * (1 + f(0.79788456f * (a + 0.044715f * a * a * a))))
VECTOR_LOOP(softplus, f32, float, unary, g(f(a)))
VECTOR_LOOP(swiglu, f32, float, unary, a / (1 + f(-a)) * b)
VECTOR_LOOP(silu_mul_add, f32, float, unary, a / (1 + f(-a)) * b + c)

const bench_named_loop WITH_WIDTH(bench_sleef_loops)[] = {
    {"unary.f32", unary_f32},
    {"unary.f64", unary_f64},
    {"binary.f32", binary_f32},
    {"binary.f64", binary_f64},
    {"sigmoid.f32", sigmoid_f32},
    {"sigmoid.f64", sigmoid_f64},
    {"silu.f32", silu_f32},
    {"silu.f64", silu_f64},
    {"gelu.f32", gelu_f32},
    {"gelu.f64", gelu_f64},
    {"gelu_tanh.f32", gelu_tanh_f32},
    {"softplus.f32", softplus_f32},
    {"swiglu.f32", swiglu_f32},
    {"silu_mul_add.f32", silu_mul_add_f32},
    {NULL, NULL},
};
