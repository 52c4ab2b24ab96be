/* The backward ops of indexed ops, against differences of their forward ops. Those are linear in
 * each input, or piecewise so, and the inputs are small whole numbers, so a large step is right. */
#include <stdio.h>

#include "families/family.h"

FAMILY_OPS("linear_backward", "conv1d_backward", "conv2d_backward", "conv_transpose1d_backward",
           "conv_transpose2d_backward", "max_pool1d_backward", "max_pool2d_backward",
           "avg_pool1d_backward", "avg_pool2d_backward", "upsample_nearest1d_backward",
           "upsample_nearest2d_backward", "upsample_bilinear2d_backward", "index_select_backward",
           "gather_backward", "rope_backward");

static const long double STEP = 0.5L;

static bool is_differentiated(wick_tensor x) {
    return is_in(x.dtype, FLOATS);
}

static wick_tensor whole_numbers(wick_dtype dtype, shape sizes, int64_t least, int64_t most) {
    const wick_tensor x = strided_tensor(dtype, sizes);
    for (int64_t i = 0; i < count_of(x); i++)
        set_value(x, i, (long double)between(least, most));
    return x;
}

static wick_tensor small(wick_dtype dtype, shape sizes) {
    return whole_numbers(dtype, sizes, -3, 3);
}

/* No two are equal, so a step changes no maximum's place. */
static wick_tensor distinct(wick_dtype dtype, shape sizes) {
    const wick_tensor x = strided_tensor(dtype, sizes);
    for (int64_t i = 0; i < count_of(x); i++) {
        const int64_t other = between(0, i);
        set_value(x, i, other < i ? value_at(x, other) : 0);
        set_value(x, other, (long double)i);
    }
    return x;
}

/* Moves one element of an input, and compares the change in the sum of grad times the result. */
static void check_element(const call *forward, const long double *before, wick_tensor grad,
                          wick_tensor input, wick_tensor gradient) {
    const int64_t element = between(0, count_of(input) - 1);
    const long double kept = value_at(input, element);
    set_value(input, element, kept + STEP);
    run_call(forward);
    set_value(input, element, kept);
    long double change = 0, size = 0;
    for (int64_t i = 0; i < count_of(grad); i++) {
        const long double moved = value_at(forward->outputs[0], i) - before[i];
        change += value_at(grad, i) * moved;
        size += moved != 0 ? fabsl(value_at(grad, i)) * (3 + fabsl(before[i])) : 0;
    }
    const bool rounds = strstr(forward->op, "avg_") || strstr(forward->op, "bilinear");
    const long double unit = grad.dtype == WICK_F64 ? 0x1p-53L : 0x1p-24L;
    check_close(gradient, element, change / STEP, rounds ? 16 * unit * size / STEP : 0);
}

static void check_backward(call forward, shape result) {
    const wick_dtype dtype = forward.inputs[0].dtype;
    char name[64];
    snprintf(name, sizeof name, "%s_backward", forward.op);
    call backward = {name, .inputs = {small(dtype, result)}};
    memcpy(backward.params, forward.params, sizeof backward.params);
    for (int i = 0, outputs = 0; forward.inputs[i].dtype; i++) {
        backward.inputs[1 + i] = forward.inputs[i];
        if (is_differentiated(forward.inputs[i]))
            backward.outputs[outputs++] = strided_tensor(dtype, shape_of(forward.inputs[i]));
    }
    run_every_way(&backward);

    forward.outputs[0] = dense_tensor(dtype, result);
    run_call(&forward);
    const long double *before = values_of(forward.outputs[0]);
    for (int i = 0, outputs = 0; forward.inputs[i].dtype; i++) {
        for (int sample = 0; sample < 4 && is_differentiated(forward.inputs[i]); sample++)
            check_element(&forward, before, backward.inputs[0], forward.inputs[i],
                          backward.outputs[outputs]);
        outputs += is_differentiated(forward.inputs[i]);
    }
}

#define CHECK_BACKWARD(result, ...) check_backward((call){.op = __VA_ARGS__}, result)

static wick_dtype wide_float(const char *op) {
    return random_dtype(op, FLOATS & ~HALVES);
}

/* A tensor of images, or of lines if `is_line`. */
static shape images(bool is_line, int64_t count, int64_t channels, int64_t side) {
    return is_line ? SHAPE(count, channels, side) : SHAPE(count, channels, side, side);
}

TEST(a_linear_layer_has_three_gradients) {
    FOR_CASES(20) {
        const wick_dtype t = wide_float("linear_backward");
        const int64_t rows = between(1, 20), depth = between(1, 70), columns = between(1, 70);
        CHECK_BACKWARD(SHAPE(2, rows, columns), "linear",
                       .inputs = {small(t, SHAPE(2, rows, depth)), small(t, SHAPE(columns, depth)),
                                  small(t, SHAPE(columns))});
    }
}

TEST(convolutions_have_three_gradients) {
    static const char *const names[] = {"conv2d", "conv1d", "conv_transpose2d", "conv_transpose1d"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        FOR_CASES(12) {
            const bool is_line = i % 2, is_transposed = i / 2;
            const wick_dtype t = wide_float("conv2d_backward");
            const int64_t groups = between(1, 2), in = between(1, 9), out = between(1, 9);
            const int64_t taps = between(1, 3), stride = between(1, 2), dilation = between(1, 2);
            const int64_t side = between(5, 8), padding = between(0, 1);
            const int64_t reach = (taps - 1) * dilation + 1 - 2 * padding;
            const int64_t result =
                is_transposed ? (side - 1) * stride + reach : (side - reach) / stride + 1;
            const shape filters = is_transposed ? images(is_line, groups * in, out, taps)
                                                : images(is_line, groups * out, in, taps);
            call forward = {names[i],
                            .inputs = {small(t, images(is_line, 2, groups * in, side)),
                                       small(t, filters), small(t, SHAPE(groups * out))},
                            .params = {{"stride", wick_int(stride)},
                                       {"padding", wick_int(padding)},
                                       {"dilation", wick_int(dilation)},
                                       {"groups", wick_int(groups)}}};
            if (!is_line)
                forward.params[4] = (wick_param){"winograd", wick_int(0)};
            check_backward(forward, images(is_line, 2, groups * out, result));
        }
    }
}

TEST(a_pool_gives_its_gradient_to_its_window) {
    static const char *const names[] = {"max_pool2d", "max_pool1d", "avg_pool2d", "avg_pool1d"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        FOR_CASES(12) {
            const wick_dtype t = wide_float("max_pool2d_backward");
            const int64_t channels = between(1, 20), side = between(3, 11), taps = between(2, 3);
            const int64_t stride = between(1, 3), padding = between(0, 1);
            CHECK_BACKWARD(images(i % 2, 2, channels, (side + 2 * padding - taps) / stride + 1),
                           names[i], .inputs = {distinct(t, images(i % 2, 2, channels, side))},
                           .params = {{"kernel", wick_int(taps)},
                                      {"stride", wick_int(stride)},
                                      {"padding", wick_int(padding)}});
        }
    }
}

TEST(resizing_gives_its_gradient_to_the_sources) {
    static const char *const names[] = {"upsample_nearest2d", "upsample_nearest1d",
                                        "upsample_bilinear2d"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        FOR_CASES(12) {
            const wick_dtype t = wide_float("upsample_nearest2d_backward");
            const int64_t channels = between(1, 20), size = between(1, 13);
            CHECK_BACKWARD(images(i % 2, 2, channels, size), names[i],
                           .inputs = {small(t, images(i % 2, 2, channels, between(1, 9)))},
                           .params = {{"size", wick_int(size)}});
        }
    }
}

TEST(repeated_indices_add_their_gradients) {
    FOR_CASES(20) {
        const wick_dtype t = wide_float("gather_backward");
        const int64_t rows = between(1, 9), picks = between(1, 30), width = between(1, 40);
        const wick_tensor x = small(t, SHAPE(rows, width));
        CHECK_BACKWARD(SHAPE(picks, width), "index_select",
                       .inputs = {x, whole_numbers(WICK_I64, SHAPE(picks), 0, rows - 1)},
                       .params = {{"axis", wick_int(0)}});
        CHECK_BACKWARD(SHAPE(rows, picks), "gather",
                       .inputs = {x, whole_numbers(WICK_I64, SHAPE(rows, picks), 0, width - 1)},
                       .params = {{"axis", wick_int(1)}});
    }
}

TEST(rope_sums_its_angles_gradients_over_heads) {
    FOR_CASES(20) {
        const wick_dtype t = wide_float("rope_backward");
        const int64_t tokens = between(1, 6), half = between(1, 20);
        const shape sizes = SHAPE(3, tokens, 2 * half), angles = SHAPE(tokens, half);
        CHECK_BACKWARD(sizes, "rope",
                       .inputs = {small(t, sizes), small(t, angles), small(t, angles)},
                       .params = {{"interleaved", wick_int(between(0, 1))}});
    }
}
