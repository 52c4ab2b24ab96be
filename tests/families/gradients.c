/* Backward ops against central differences, in long double, of formulas for their forward ops. */
#include <stdio.h>

#include "families/family.h"
#include "oracle/oracle.h"

#define BACKWARD(name) #name "_backward"
#define FOUR(a, b, c, d) BACKWARD(a), BACKWARD(b), BACKWARD(c), BACKWARD(d)

FAMILY_OPS(FOUR(neg, abs, sqr, sqrt), FOUR(rsqrt, recip, cbrt, exp), FOUR(exp2, expm1, log, log2),
           FOUR(log10, log1p, sin, cos), FOUR(tan, asin, acos, atan), FOUR(sinh, cosh, tanh, asinh),
           FOUR(acosh, atanh, erf, erfc), FOUR(erfinv, relu, sigmoid, silu),
           FOUR(gelu, gelu_tanh, softplus, mish), FOUR(hardswish, elu, leaky_relu, swiglu),
           FOUR(geglu, add, sub, mul), FOUR(div, pow, atan2, minimum),
           FOUR(maximum, remainder, fmod, softmax),
           FOUR(log_softmax, rms_norm, layer_norm, group_norm),
           FOUR(cumsum, cumprod, cummax, cummin));

static const long double STEP = 0x1p-22L;

static long double unit_of(wick_dtype dtype) {
    return dtype == WICK_F64 ? 1e-11L : 0x1p-24L; /* in f64, the differences' own error */
}

/* The index in `part`, which broadcasts to `whole`, of one of its elements. */
static int64_t index_in(wick_tensor part, wick_tensor whole, int64_t index) {
    int64_t position[WICK_MAX_RANK], *own = position + (whole.rank - part.rank);
    position_of(whole, index, position);
    for (int axis = 0; axis < part.rank; axis++)
        own[axis] = part.shape[axis] == 1 ? 0 : own[axis];
    return index_of(part, own);
}

static long double forward(const oracle *formula, const long double *x) {
    const long double y = formula->real ? formula->real(x) : formula->real_in(x, false);
    return formula->gated ? y * x[1] : y;
}

/* NaN outside the op's domain, and where the two sides disagree, as they do at a kink. */
static long double slope(const oracle *formula, const long double *x, int which) {
    long double above[3], below[3];
    memcpy(above, x, sizeof above);
    memcpy(below, x, sizeof below);
    above[which] += STEP;
    below[which] -= STEP;
    const long double middle = forward(formula, x);
    const long double right = (forward(formula, above) - middle) / STEP;
    const long double left = (middle - forward(formula, below)) / STEP;
    return fabsl(right - left) <= 1e-5L * (1 + fabsl(right)) ? (right + left) / 2 : NAN;
}

/* Returns how many gradients it could judge. */
static int64_t check_map(const char *name, wick_tensor grad, const wick_tensor *operands) {
    const wick_op *op;
    wick_op_info info = {.size = sizeof info};
    check_ok(wick_find(name, &op));
    check_ok(wick_op_describe(op, &info));
    call asked = {name, .inputs = {grad}};
    for (int i = 0; i < info.output_count; i++) {
        asked.inputs[1 + i] = operands[i];
        asked.outputs[i] = strided_tensor(grad.dtype, shape_of(operands[i]));
    }
    wick_param_info param = {.size = sizeof param};
    if (info.param_count > 0) {
        check_ok(wick_op_param(op, 0, &param));
        asked.params[0] = (wick_param){param.name, wick_float(0.75)};
    }
    run_every_way(&asked);

    const oracle *formula = find_oracle(info.forward);
    int64_t judged = 0;
    for (int which = 0; which < info.output_count; which++) {
        const int64_t count = count_of(operands[which]);
        long double *sums = scratch(2 * (size_t)count + 1, sizeof *sums), *sizes = sums + count;
        for (int64_t i = 0; i < count_of(grad); i++) {
            long double x[3] = {0, 0.75L, 0};
            for (int j = 0; j < info.output_count; j++)
                x[j] = value_at(operands[j], index_in(operands[j], grad, i));
            const long double found = slope(formula, x, which);
            const int64_t own = index_in(operands[which], grad, i);
            sums[own] += value_at(grad, i) * found;
            sizes[own] += fabsl(value_at(grad, i)) * (1 + fabsl(found));
            if (formula->accuracy == EXACT) /* its formula is in f64, and the difference shows it */
                sizes[own] += fabsl(value_at(grad, i)) * 0x1p-53L / STEP *
                              (fabsl(forward(formula, x)) + fabsl(found * x[which])) /
                              (32 * unit_of(grad.dtype));
        }
        for (int64_t i = 0; i < count; i++)
            if (isfinite(sums[i]))
                check_close(asked.outputs[which], i, sums[i], 32 * unit_of(grad.dtype) * sizes[i]),
                    judged++;
    }
    return judged;
}

TEST(every_map_has_its_derivative) {
    const char *const *names = family_ops;
    for (size_t i = 0; strcmp(names[i], "softmax_backward") != 0; i++) {
        FOR_CASES(6) {
            const shape sizes = SHAPE(2, 67);
            const wick_dtype dtype = random_dtype(names[i], FLOATS);
            const wick_tensor operands[] = {dense_tensor(dtype, sizes), dense_tensor(dtype, sizes)};
            fill_uniform(operands[0], -4, 4);
            fill_uniform(operands[1], -4, 4);
            assert_true(check_map(names[i], random_input(dtype, sizes), operands) > 10);
        }
    }
}

TEST(broadcast_axes_are_summed) {
    FOR_CASES(150) {
        const char *name = between(0, 1) ? "mul_backward" : "swiglu_backward";
        const wick_dtype dtype = random_dtype(name, FLOATS);
        const shape sizes = random_shape(dice, 600);
        wick_tensor operands[2];
        const int64_t whole = between(0, 1);
        operands[whole] = random_input(dtype, sizes);
        operands[1 - whole] = random_input(dtype, random_part(dice, &sizes));
        check_map(name, random_input(dtype, sizes), operands);
    }
}

TEST(large_sums_go_by_chunks) {
    need_effort(25);
    const shape sizes = SHAPE(301, 1000), parts[] = {SHAPE(1000), SHAPE(301, 1), NO_AXES};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const wick_dtype dtype = random_dtype("mul_backward", i == 0 ? HALVES : FLOATS);
        const wick_tensor operands[] = {random_input(dtype, i == 1 ? parts[0] : sizes),
                                        random_input(dtype, parts[i])};
        check_map("mul_backward", random_input(dtype, sizes), operands);
    }
}

typedef struct row_op {
    const char *name;
    int operands;
    bool exponentiates, centres;
} row_op;

/* The sum of grad times the result, over rows of `length`, with a weight for each `run` elements.
 */
static long double loss(const row_op *op, const long double *grad, long double *const *values,
                        int64_t count, int64_t length, int64_t weights, int64_t run) {
    long double total = 0;
    for (int64_t first = 0; first < count; first += length) {
        const long double *x = values[0] + first;
        long double mean = 0, spread = 0;
        for (int64_t i = 0; i < length && op->centres; i++)
            mean += x[i] / (long double)length;
        for (int64_t i = 0; i < length; i++)
            spread += op->exponentiates ? expl(x[i]) : (x[i] - mean) * (x[i] - mean);
        for (int64_t i = 0; i < length; i++) {
            const int64_t own = (first + i) / run % weights;
            long double y = x[i] - logl(spread);
            if (!op->exponentiates)
                y = (x[i] - mean) / sqrtl(spread / (long double)length + 0.25L) * values[1][own];
            y = strcmp(op->name, "softmax_backward") == 0 ? expl(y) : y;
            total += grad[first + i] * (op->operands == 3 ? y + values[2][own] : y);
        }
    }
    return total;
}

static void check_row_op(const row_op *op, shape sizes, int64_t groups) {
    const wick_dtype dtype = random_dtype(op->name, FLOATS);
    const wick_dtype own = is_in(dtype, HALVES) && between(0, 1) ? WICK_F32 : dtype;
    const int64_t weights = sizes.sizes[groups ? 1 : 2], run = groups ? sizes.sizes[2] : 1;
    const int64_t length = groups ? weights / groups * run : weights;
    call asked = {op->name, .inputs = {random_input(dtype, sizes)}};
    long double none = 0, *values[3] = {&none, &none, &none};
    for (int i = 0; i < op->operands; i++) {
        asked.inputs[1 + i] = random_input(i ? own : dtype, i ? SHAPE(weights) : sizes);
        asked.outputs[i] = strided_tensor(i ? own : dtype, i ? SHAPE(weights) : sizes);
        values[i] = values_of(asked.inputs[1 + i]);
    }
    if (!op->exponentiates)
        asked.params[0] = (wick_param){"eps", wick_float(0.25)};
    if (groups)
        asked.params[1] = (wick_param){"groups", wick_int(groups)};
    run_every_way(&asked);

    const long double *grad = values_of(asked.inputs[0]);
    const int64_t count = count_of(asked.inputs[0]);
    for (int sample = 0; sample < 3 * op->operands; sample++) {
        const int which = sample % op->operands;
        const int64_t i = between(0, count_of(asked.outputs[which]) - 1);
        const long double step = which ? 1 : 0x1p-18L, kept = values[which][i];
        values[which][i] = kept + step;
        const long double above = loss(op, grad, values, count, length, weights, run);
        values[which][i] = kept - step;
        const long double below = loss(op, grad, values, count, length, weights, run);
        values[which][i] = kept;
        check_close(asked.outputs[which], i, (above - below) / (2 * step),
                    32 * unit_of(dtype) * (long double)(which ? count / weights : 4));
    }
}

static const row_op row_ops[] = {{"softmax_backward", 1, true, false},
                                 {"log_softmax_backward", 1, true, false},
                                 {"rms_norm_backward", 2, false, false},
                                 {"layer_norm_backward", 3, false, true},
                                 {"group_norm_backward", 3, false, true}};

TEST(row_ops_have_their_derivatives_and_their_weights) {
    for (size_t i = 0; i < COUNT_OF(row_ops); i++) {
        FOR_CASES(20) {
            const int64_t groups = i == 4 ? between(1, 3) : 0;
            check_row_op(
                &row_ops[i],
                SHAPE(between(1, 3), between(1, 5) * (groups ? groups : 1), between(1, 70)),
                groups);
        }
    }
    need_effort(100);
    check_row_op(&row_ops[3], SHAPE(1, 300, 500), 0);
    check_row_op(&row_ops[4], SHAPE(40, 8, 500), 2);
}

/* The slope of a scan's total at `last` by the element at `own`. Of equal ones the latest wins. */
static long double scan_slope(const char *name, const long double *x, int64_t own, int64_t last) {
    const long double sign = strcmp(name, "cummax_backward") == 0 ? 1 : -1;
    long double found = 1;
    for (int64_t i = 0; i <= last && strcmp(name, "cumsum_backward") != 0; i++)
        if (strcmp(name, "cumprod_backward") == 0)
            found *= i == own ? 1 : x[i];
        else
            found *= i <= own ? sign * x[i] <= sign * x[own] : sign * x[i] < sign * x[own];
    return found;
}

TEST(scans_have_their_derivatives) {
    const char *const names[] = {FOUR(cumsum, cumprod, cummax, cummin)};
    for (size_t n = 0; n < COUNT_OF(names); n++) {
        FOR_CASES(10) {
            const wick_dtype dtype = random_dtype(names[n], FLOATS);
            const int64_t length = between(1, 5) * 9;
            const shape sizes = SHAPE(between(1, 20), length / 9, 9);
            const wick_tensor grad = random_input(dtype, sizes), x = strided_tensor(dtype, sizes);
            const wick_tensor out = strided_tensor(dtype, sizes);
            for (int64_t i = 0; i < count_of(x); i++)
                set_value(x, i, (long double)between(-12, 12) / 8);
            RUN_EVERY_WAY(names[n], .inputs = {grad, x}, .outputs = {out},
                          .params = {{"axis", LIST(1, 2)}});
            const long double *grads = values_of(grad), *all = values_of(x);
            for (int64_t i = 0; i < count_of(x); i++) {
                const int64_t own = i % length, first = i - own;
                long double total = 0, size = 0;
                for (int64_t last = own; last < length; last++) {
                    const long double term =
                        grads[first + last] * scan_slope(names[n], all + first, own, last);
                    total += term, size += fabsl(term);
                }
                check_close(out, i, total, 2 * (long double)length * unit_of(dtype) * size);
            }
        }
    }
}

/* One row is so large that it must be rescaled. */
static void check_weight_gradients(wick_dtype dtype, int64_t rows, int64_t length) {
    const wick_tensor x = dense_tensor(dtype, SHAPE(rows, length)), grad = copy_of(x);
    const wick_tensor weight = dense_tensor(dtype, SHAPE(length));
    const wick_tensor by[] = {copy_of(x), copy_of(weight), copy_of(weight)};
    fill_uniform(x, -1, 2);
    fill_uniform(grad, -1, 1);
    fill_uniform(weight, 1, 1);
    for (int64_t i = 0; i < length && dtype != WICK_F16; i++)
        set_value(x, length + i, ldexpl(value_at(x, i), dtype == WICK_F64 ? 1000 : 100));
    RUN_EVERY_WAY("layer_norm_backward", .inputs = {grad, x, weight, weight},
                  .outputs = {by[0], by[1], by[2]}, .params = {{"eps", wick_float(0)}});

    long double *sums = scratch(2 * (size_t)length, sizeof *sums);
    const long double *all = values_of(x), *grads = values_of(grad), n = (long double)length;
    for (int64_t first = 0; first < rows * length; first += length) {
        const long double *row = all + first, *own = grads + first;
        long double mean = 0, squares = 0, level = 0, slant = 0;
        for (int64_t i = 0; i < length; i++)
            mean += row[i] / n, level += own[i] / n;
        for (int64_t i = 0; i < length; i++)
            squares += (row[i] - mean) * (row[i] - mean), slant += own[i] * (row[i] - mean) / n;
        const long double scale = 1 / sqrtl(squares / n);
        for (int64_t i = 0; i < length; i++) {
            const long double normal = (row[i] - mean) * scale;
            check_close(by[0], first + i, (own[i] - level - normal * slant * scale) * scale,
                        64 * unit_of(dtype) * scale);
            sums[i] += own[i] * normal;
            sums[length + i] += own[i];
        }
    }
    for (int64_t i = 0; i < 2 * length; i++)
        check_close(by[1 + i / length], i % length, sums[i],
                    32 * unit_of(dtype) * (long double)rows);
}

/* CUDA sums these in registers, with several rows to a warp, or several warps to a row. */
TEST(every_row_adds_to_the_gradient_of_a_weight) {
    need_effort(4);
    FOR_DTYPES(dtype, "layer_norm_backward", FLOATS) {
        check_weight_gradients(dtype, 1003, 24);
        check_weight_gradients(dtype, 11, dtype == WICK_F32 ? 5000 : 1000);
    }
}

TEST(kinks_and_infinities_have_their_documented_values) {
    const wick_tensor one = TENSOR(WICK_F32, NO_AXES, 1), out = dense_tensor(WICK_F32, SHAPE(3));
    const wick_tensor x = TENSOR(WICK_F32, SHAPE(3), -INFINITY, 0, INFINITY), other = copy_of(x);
    const struct {
        const char *op;
        long double slopes[3];
    } known[] = {{"relu_backward", {0, 0, 1}},    {"abs_backward", {-1, 0, 1}},
                 {"silu_backward", {0, 0.5, 1}},  {"gelu_backward", {0, 0.5, 1}},
                 {"elu_backward", {0, 1, 1}},     {"gelu_tanh_backward", {0, 0.5, 1}},
                 {"mish_backward", {0, 0.6L, 1}}, {"hardswish_backward", {0, 0.5, 1}}};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        RUN(known[i].op, .inputs = {one, x}, .outputs = {out});
        for (int64_t j = 0; j < 3; j++)
            check_close(out, j, known[i].slopes[j], 2e-7L);
    }
    RUN("maximum_backward", .inputs = {one, x, TENSOR(WICK_F32, SHAPE(3), 0, 0, 0)},
        .outputs = {out, other});
    CHECK_VALUES(out, 0, 0.5, 1);
    CHECK_VALUES(other, 1, 0.5, 0);
}

TEST(only_the_result_can_overflow) {
    const long double big = 0x1p100L, small = 0x1p-100L, top = 0x1p127L;
    const struct {
        const char *op;
        long double grad, a, b, by_a, by_b;
    } known[] = {
        {"sqr", top, 0.25L, 0, top / 2, 0},
        {"rsqrt", small, small, 0, -0x1p49L, 0},
        {"recip", small, small, 0, -big, 0},
        {"sqrt", 0, 0, 0, 0, 0},
        {"sqrt", 1, -0.0L, 0, INFINITY, 0},
        {"log", 0, 0, 0, 0, 0},
        {"log10", big, top, 0, 0x1p-27L / logl(10), 0},
        {"asin", 0, 1, 0, 0, 0},
        {"erfinv", 0, 1, 0, 0, 0},
        {"exp", small, 128, 0, small * expl(128), 0},
        {"exp", 0, INFINITY, 0, 0, 0},
        {"expm1", small, 128, 0, small * expl(128), 0},
        {"exp2", small, 200, 0, big * logl(2), 0},
        {"sinh", small, -128, 0, small * coshl(128), 0},
        {"cosh", small, -128, 0, -small * sinhl(128), 0},
        {"atan", big, big, 0, small, 0},
        {"div", big, 0, small, INFINITY, 0},
        {"div", small, big, 0x1p-50L, 0x1p-50L, -big},
        {"div", 0, 1, 0, 0, 0},
        {"atan2", 1, 0, INFINITY, 0, 0},
        {"atan2", 1, -INFINITY, INFINITY, 0, 0},
        {"atan2", 1, 0, 0, 0, 0},
        {"atan2", big, top, top, 0x1p-28L, -0x1p-28L},
        {"atan2", small, 0, 0x1p-130L, 0x1p30L, 0},
        {"pow", 1, INFINITY, -2, 0, 0},
        {"pow", 1, 0.5L, INFINITY, 0, 0},
        {"pow", 1, 0, 1, 1, 0},
        {"pow", 1, small, 2, 2 * small, 0},
        {"pow", small, big, 2, 2, big * logl(big)},
        {"pow", 1, -1, 0x1p30L, -0x1p30L, NAN},
        {"remainder", 1, -1, INFINITY, 1, 1},
        {"remainder", 1, -1.5L * top, 1.25L * top, 1, 2},
        {"fmod", small, big, small, small, -big},
        {"swiglu", 4, 0, top / 2, top, 0},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        char name[32];
        const wick_op *op;
        wick_op_info info = {.size = sizeof info};
        snprintf(name, sizeof name, "%s_backward", known[i].op);
        const wick_dtype dtype = random_dtype(name, 1 << WICK_F32 | 1 << WICK_BF16);
        const wick_tensor grad = TENSOR(dtype, NO_AXES, known[i].grad), none = {0};
        check_ok(wick_find(name, &op));
        check_ok(wick_op_describe(op, &info));
        const bool is_binary = info.output_count == 2;
        const wick_tensor by_a = copy_of(grad), by_b = is_binary ? copy_of(grad) : none;
        RUN(name, .outputs = {by_a, by_b},
            .inputs = {grad, TENSOR(dtype, NO_AXES, known[i].a),
                       is_binary ? TENSOR(dtype, NO_AXES, known[i].b) : none});
        check_close(by_a, 0, known[i].by_a, fabsl(known[i].by_a) * 0x1p-19L);
        if (is_binary)
            check_close(by_b, 0, known[i].by_b, fabsl(known[i].by_b) * 0x1p-19L);
    }
}

static wick_tensor times_two_to(wick_tensor x, int power) {
    const wick_tensor scaled = copy_of(x);
    for (int64_t i = 0; i < count_of(x); i++)
        set_value(scaled, i, ldexpl(value_at(x, i), power));
    return scaled;
}

static wick_tensor row_gradient(const row_op *op, wick_tensor grad, wick_tensor x) {
    const wick_tensor one = TENSOR(x.dtype, SHAPE(1), 1);
    call asked = {op->name, .inputs = {grad, x}, .outputs = {copy_of(x)}};
    for (int i = 1; i < op->operands; i++)
        asked.inputs[1 + i] = one, asked.outputs[i] = copy_of(one);
    if (!op->exponentiates)
        asked.params[0] = (wick_param){"eps", wick_float(0)};
    run_every_way(&asked);
    return asked.outputs[0];
}

/* A gradient is linear in grad; and with no eps, a norm's is inversely so in x. */
TEST(row_gradients_scale_to_the_ends_of_the_range) {
    FOR_CASES(120) {
        const row_op *op = &row_ops[between(0, 3)];
        const wick_dtype dtype = random_dtype(op->name, 1 << WICK_F32 | 1 << WICK_F64);
        const int top = dtype == WICK_F64 ? 1020 : 124;
        const shape sizes = SHAPE(between(1, 20), between(20, 300));
        const wick_tensor grad = dense_tensor(dtype, sizes), x = dense_tensor(dtype, sizes);
        fill_uniform(grad, 1, 2);
        fill_uniform(x, op->exponentiates ? 0 : -1, 2);
        const int of_x = op->exponentiates ? 0 : (int)PICK(0, top, top / 2, -top / 3, -top);
        const int of_grad = of_x == 0 ? top : of_x > 0 ? top - (int)between(0, 20) : -top + 10;
        const wick_tensor plain = row_gradient(op, grad, x);
        const wick_tensor far =
            row_gradient(op, times_two_to(grad, of_grad), times_two_to(x, of_x));
        for (int64_t i = 0; i < count_of(x); i++)
            check_close(far, i, ldexpl(value_at(plain, i), of_grad - of_x),
                        ldexpl(dtype == WICK_F64 ? 0x1p-46L : 0x1p-17L, of_grad - of_x));
    }
}

TEST(masked_and_constant_rows_have_finite_gradients) {
    const wick_tensor grad = TENSOR(WICK_F32, SHAPE(2, 2), 1, 3, 1, 3), out = copy_of(grad);
    const wick_tensor masked = TENSOR(WICK_F32, SHAPE(2, 2), -INFINITY, 5, -INFINITY, -INFINITY);
    RUN("softmax_backward", .inputs = {grad, masked}, .outputs = {out});
    for (int64_t i = 0; i < 4; i++)
        check_close(out, i, 0, 0);
    RUN("log_softmax_backward", .inputs = {grad, masked}, .outputs = {out});
    CHECK_VALUES(out, 1, -1, 1, 3);
    const wick_tensor one = TENSOR(WICK_F32, SHAPE(2), 1, 1);
    RUN("layer_norm_backward", .outputs = {out, copy_of(one), copy_of(one)},
        .inputs = {grad, TENSOR(WICK_F32, SHAPE(2, 2), 3e38L, 3e38L, 7, 7), one, one},
        .params = {{"eps", wick_float(0.25)}});
    CHECK_VALUES(out, -2, 2, -2, 2);
}

TEST(wrong_shapes_are_named) {
    const wick_tensor matrix = random_input(WICK_F32, SHAPE(2, 3)),
                      row = random_input(WICK_F32, SHAPE(3));
    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(2, 3)), other = copy_of(out);
    REFUSED(WICK_ERROR_SHAPE, "grad has shape [2, 3], which does not broadcast to the result's [3]",
            "exp_backward", .inputs = {matrix, row}, .outputs = {out});
    REFUSED(WICK_ERROR_SHAPE, "grad_b has shape [2, 3], but the result has shape [3]",
            "mul_backward", .inputs = {matrix, matrix, row}, .outputs = {out, other});
}
