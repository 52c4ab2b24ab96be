/* The plug-in of plain loops: what a competent user would write, at -O3 -march=native. */
#include <math.h>
#include <stdint.h>

#include <wick/status.h>

#include "peers/plug_in.h"

typedef uint8_t u8, boolean;
typedef int32_t i32;
typedef int64_t i64;
typedef float f32;
typedef double f64;
typedef uint16_t bf16;

#ifdef __FLT16_MAX__
__extension__ typedef _Float16 f16;
#define IF_F16(...) __VA_ARGS__
#else
#define IF_F16(...)
#endif

static inline f32 from_bf16(bf16 x) {
    uint32_t bits = (uint32_t)x << 16;
    f32 value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline bf16 to_bf16(f32 x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    uint32_t rounded = bits + 0x7fff + (bits >> 16 & 1);
    return (bf16)((isnan(x) ? bits | 0x400000 : rounded) >> 16);
}

/* A saturating cast, since C leaves the plain one undefined out of range. */
static inline i32 to_i32(f32 x) {
    return x >= 0x1p31f ? INT32_MAX : x >= -0x1p31f ? (i32)x : isnan(x) ? 0 : INT32_MIN;
}

static inline u8 to_u8(f32 x) {
    f32 positive = x > 0 ? x : 0;
    return (u8)(positive < 255 ? positive : 255);
}

/* Loads both sides first: otherwise the compiler must branch. */
#define SELECT(type)                                                                               \
    static inline type select_##type(int condition, type a, type b) {                              \
        return condition ? a : b;                                                                  \
    }
SELECT(f32)
SELECT(u8)

/* For positive divisors, which is all that the cases have. */
#define FLOOR_DIV(a, b) ((a) / (b) - ((a) % (b) < 0))

#define LIBM(X, name)                                                                              \
    X(#name ".f32", name##_f32, f32, f32, f32, name##f(a[i]))                                      \
    X(#name ".f64", name##_f64, f64, f64, f64, name(a[i]))

/* The key, the function, the types of a, of b and c, and of the output; then element i. */
/* clang-format off */
#define VECTOR_LOOPS(X)                                                                            \
    X("copy.f32", copy_f32, f32, f32, f32, a[i])                                                   \
    X("copy.f32.step2", copy_step, f32, f32, f32, a[i * stride])                                   \
    X("copy.f32.reversed", copy_reversed, f32, f32, f32, a[-i])                                    \
    X("add.f32", add_f32, f32, f32, f32, a[i] + b[i])                                              \
    X("add.f32.scalar", add_scalar, f32, f32, f32, a[i] + b[0])                                    \
    X("add.f32.step2", add_step, f32, f32, f32, a[i * stride] + b[i])                              \
    X("add.f32.reversed", add_reversed, f32, f32, f32, a[-i] + b[i])                               \
    X("add.f32.in_place", add_in_place, f32, f32, f32, output[i] + b[i])                           \
    X("add.f64", add_f64, f64, f64, f64, a[i] + b[i])                                              \
    X("add.bf16", add_bf16, bf16, bf16, bf16, to_bf16(from_bf16(a[i]) + from_bf16(b[i])))          \
    X("add.u8", add_u8, u8, u8, u8, a[i] + b[i])                                                   \
    X("add.i64", add_i64, i64, i64, i64, a[i] + b[i])                                              \
    X("mul.u8", mul_u8, u8, u8, u8, a[i] * b[i])                                                   \
    X("mul.i64", mul_i64, i64, i64, i64, a[i] * b[i])                                              \
    X("div.f32", div_f32, f32, f32, f32, a[i] / b[i])                                              \
    X("maximum.f32", maximum_f32, f32, f32, f32,                                                   \
      select_f32(isnan(a[i]) | (a[i] > b[i]), a[i], b[i]))                                         \
    X("maximum.u8", maximum_u8, u8, u8, u8, a[i] > b[i] ? a[i] : b[i])                             \
    X("shift_right.u8", shift_right_u8, u8, u8, u8, a[i] >> b[i])                                  \
    X("trunc_div.u8", trunc_div_u8, u8, u8, u8, a[i] / b[i])                                       \
    X("trunc_div.i32", trunc_div_i32, i32, i32, i32, a[i] / b[i])                                  \
    X("floor_div.i32", floor_div_i32, i32, i32, i32, FLOOR_DIV(a[i], b[i]))                        \
    X("floor_div.i64", floor_div_i64, i64, i64, i64, FLOOR_DIV(a[i], b[i]))                        \
    X("lt.f32", lt_f32, f32, f32, boolean, a[i] < b[i])                                            \
    X("lt.i64", lt_i64, i64, i64, boolean, a[i] < b[i])                                            \
    X("where.f32", where_f32, boolean, f32, f32, select_f32(a[i], b[i], c[i]))                     \
    X("where.u8", where_u8, boolean, u8, u8, select_u8(a[i], b[i], c[i]))                          \
    X("relu.f32", relu_f32, f32, f32, f32, a[i] < 0 ? 0 : a[i])                                    \
    X("affine.f32", affine_f32, f32, f32, f32, a[i] * scale + shift)                               \
    X("affine.f32.in_place", affine_in_place, f32, f32, f32, output[i] * scale + shift)            \
    X("cast.f32.f64", cast_f32_f64, f32, f32, f64, a[i])                                           \
    X("cast.f64.f32", cast_f64_f32, f64, f64, f32, a[i])                                           \
    X("cast.f32.bf16", cast_f32_bf16, f32, f32, bf16, to_bf16(a[i]))                               \
    X("cast.bf16.f32", cast_bf16_f32, bf16, bf16, f32, from_bf16(a[i]))                            \
    X("cast.f32.i32", cast_f32_i32, f32, f32, i32, to_i32(a[i]))                                   \
    X("cast.f32.u8", cast_f32_u8, f32, f32, u8, to_u8(a[i]))                                       \
    X("cast.u8.f32", cast_u8_f32, u8, u8, f32, a[i])                                               \
    X("cast.i64.f32", cast_i64_f32, i64, i64, f32, a[i])                                           \
    IF_F16(X("add.f16", add_f16, f16, f16, f16, (f32)a[i] + (f32)b[i]))                            \
    IF_F16(X("cast.f32.f16", cast_f32_f16, f32, f32, f16, a[i]))                                   \
    IF_F16(X("cast.f16.f32", cast_f16_f32, f16, f16, f32, a[i]))                                   \
    X("rsqrt.f32", rsqrt_f32, f32, f32, f32, 1 / sqrtf(a[i]))                                      \
    X("pow.f32", pow_f32, f32, f32, f32, powf(a[i], b[i]))                                         \
    X("pow.f64", pow_f64, f64, f64, f64, pow(a[i], b[i]))                                          \
    X("atan2.f32", atan2_f32, f32, f32, f32, atan2f(a[i], b[i]))                                   \
    X("fmod.f32", fmod_f32, f32, f32, f32, fmodf(a[i], b[i]))                                      \
    X("sigmoid.f32", sigmoid_f32, f32, f32, f32, 1 / (1 + expf(-a[i])))                            \
    X("sigmoid.f64", sigmoid_f64, f64, f64, f64, 1 / (1 + exp(-a[i])))                             \
    X("silu.f32", silu_f32, f32, f32, f32, a[i] / (1 + expf(-a[i])))                               \
    X("silu.f64", silu_f64, f64, f64, f64, a[i] / (1 + exp(-a[i])))                                \
    X("gelu.f32", gelu_f32, f32, f32, f32, 0.5f * a[i] * (1 + erff(a[i] * (f32)M_SQRT1_2)))        \
    X("gelu.f64", gelu_f64, f64, f64, f64, 0.5 * a[i] * (1 + erf(a[i] * M_SQRT1_2)))               \
    X("gelu_tanh.f32", gelu_tanh_f32, f32, f32, f32,                                               \
      0.5f * a[i] * (1 + tanhf(0.79788456f * (a[i] + 0.044715f * a[i] * a[i] * a[i]))))            \
    X("softplus.f32", softplus_f32, f32, f32, f32, log1pf(expf(a[i])))                             \
    X("mish.f32", mish_f32, f32, f32, f32, a[i] * tanhf(log1pf(expf(a[i]))))                       \
    X("elu.f32", elu_f32, f32, f32, f32, a[i] > 0 ? a[i] : expm1f(a[i]))                           \
    X("swiglu.f32", swiglu_f32, f32, f32, f32, a[i] / (1 + expf(-a[i])) * b[i])                    \
    X("silu_mul_add.f32", silu_mul_add_f32, f32, f32, f32, a[i] / (1 + expf(-a[i])) * b[i] + c[i]) \
    LIBM(X, sqrt) LIBM(X, cbrt) LIBM(X, exp) LIBM(X, exp2) LIBM(X, expm1) LIBM(X, log)             \
    LIBM(X, log2) LIBM(X, log10) LIBM(X, log1p) LIBM(X, sin) LIBM(X, cos) LIBM(X, tan)             \
    LIBM(X, asin) LIBM(X, acos) LIBM(X, atan) LIBM(X, sinh) LIBM(X, cosh) LIBM(X, tanh)            \
    LIBM(X, asinh) LIBM(X, acosh) LIBM(X, atanh) LIBM(X, erf) LIBM(X, erfc)
/* clang-format on */

#define DEFINE_VECTOR_LOOP(key, name, first, others, result, element)                              \
    static void name(const bench_loop_args *args) {                                                \
        __attribute__((unused)) const first *a = args->inputs[0];                                  \
        __attribute__((unused)) const others *b = args->inputs[1], *c = args->inputs[2];           \
        __attribute__((unused)) const f32 scale = args->params[0], shift = args->params[1];        \
        __attribute__((unused)) const ptrdiff_t stride = args->row_stride;                         \
        const ptrdiff_t length = (ptrdiff_t)args->rows;                                            \
        typedef result output_type;                                                                \
        output_type *output = args->output;                                                        \
        for (ptrdiff_t i = 0; i < length; i++)                                                     \
            output[i] = (output_type)(element);                                                    \
    }
VECTOR_LOOPS(DEFINE_VECTOR_LOOP)

static void add_row(const bench_loop_args *args) {
    const f32 *a = args->inputs[0], *b = args->inputs[1];
    f32 *output = args->output;
    for (size_t i = 0; i < args->rows; i++)
        for (size_t j = 0; j < args->columns; j++)
            output[i * args->columns + j] = a[i * args->columns + j] + b[j];
}

static void add_column(const bench_loop_args *args) {
    const f32 *a = args->inputs[0], *b = args->inputs[1];
    f32 *output = args->output;
    for (size_t i = 0; i < args->rows; i++) {
        f32 value = b[i];
        for (size_t j = 0; j < args->columns; j++)
            output[i * args->columns + j] = a[i * args->columns + j] + value;
    }
}

enum {
    BLOCK = 16
};

static inline size_t block_end(size_t start, size_t length) {
    return start + BLOCK < length ? start + BLOCK : length;
}

/* In blocks, as anyone who has once timed a transpose would write it. `b` may be null. */
static inline void transpose_plus(const bench_loop_args *args, const f32 *b) {
    const f32 *a = args->inputs[0];
    f32 *output = args->output;
    size_t rows = args->rows, columns = args->columns, pitch = (size_t)args->column_stride;
    for (size_t top = 0; top < rows; top += BLOCK)
        for (size_t left = 0; left < columns; left += BLOCK)
            for (size_t i = top; i < block_end(top, rows); i++)
                for (size_t j = left; j < block_end(left, columns); j++)
                    output[i * columns + j] =
                        b ? a[j * pitch + i] + b[i * columns + j] : a[j * pitch + i];
}

static void copy_transposed(const bench_loop_args *args) {
    transpose_plus(args, NULL);
}

static void add_transposed(const bench_loop_args *args) {
    transpose_plus(args, args->inputs[1]);
}

static void add_then_relu(const bench_loop_args *args) {
    bench_loop_args producer = *args, consumer = *args;
    consumer.inputs[0] = producer.output = args->temporary;
    add_f32(&producer);
    relu_f32(&consumer);
}

#define TABLE_ENTRY(key, name, ...) {key, name},
static const bench_named_loop loops[] = {
    {"add.f32.unaligned", add_f32},         {"add.f32.row", add_row},
    {"add.f32.column", add_column},         {"copy.f32.transposed", copy_transposed},
    {"add.f32.transposed", add_transposed}, {"add+relu.f32", add_then_relu},
    VECTOR_LOOPS(TABLE_ENTRY){NULL, NULL},
};

#define SPELL_TOKEN(token) #token
#define SPELL_MACRO(macro, name) SPELL_TOKEN(macro),
static const char *const extensions[] = {BENCH_EXTENSIONS(SPELL_MACRO) NULL};

WICK_API const bench_plug_in wick_bench_plug_in = {WICK_VERSION, BENCH_COMPILER, extensions, loops};
