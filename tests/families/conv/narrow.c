/* Halves and bytes, which microkernels multiply a word of several channels at a time. */
#include "trial.h"

static const dtype_set bytes = 1 << WICK_U8 | 1 << WICK_I8;

static bool has_bf16_instructions(void) {
    return tested.target == WICK_TARGET_AVX512_BF16 || tested.target == WICK_TARGET_NEON_BF16;
}

/* Its channels seldom fill whole words, and half the time x could be read in place if they did. */
static geometry draw_dense(void) {
    geometry g = {2,
                  between(0, 4) == 0,
                  1,
                  PICK(1, 1, 2),
                  PICK(1, 2, 3, 4, 5, 7, 8, 9, 16, 33),
                  PICK(8, 17, 64, 70),
                  {{0}}};
    draw_axes(&g, PICK(4, 12));
    for (int i = between(0, 1) ? 0 : 2; i < 2; i++)
        g.axes[i] = (extent){between(3, 12), PICK(1, 3), .stride = PICK(1, 1, 2)};
    return g;
}

static trial draw_with(geometry g, wick_dtype x, wick_dtype weights) {
    const layout how = (layout)PICK(ANY_STRIDES, CHANNELS_FIRST, CHANNELS_LAST, CHANNELS_LAST);
    trial t = make_trial(g, x, weights, how, how);
    t.call.packs = between(0, 1);
    return t;
}

/* One whose elements can be set one by one, as no stride is 0. */
static trial draw_plain(wick_dtype x, wick_dtype weights) {
    const layout how = (layout)between(CHANNELS_FIRST, CHANNELS_LAST);
    trial t = make_trial(draw_dense(), x, weights, how, how);
    t.call.inputs[2] = (wick_tensor){0};
    t.call.packs = between(0, 1);
    return t;
}

TEST(bytes_pair_in_any_way_with_any_count_of_channels) {
    FOR_CASES(120) {
        const trial t =
            draw_with(draw_dense(), random_dtype("conv2d", bytes), random_dtype("conv2d", bytes));
        check_trial(&t);
    }
}

/* Pairs of these saturate 16 bits, and their sums outgrow what f32 holds exactly. */
TEST(extreme_bytes_are_summed_exactly_on_every_path) {
    const extent same = {4, 3, .before = 1, .after = 1}, row = {.size = 1, 1},
                 wide = {.size = 20, 3};
    const geometry all[] = {{2, false, 1, 1, 131, 9, {same, same}},
                            {2, false, 1, 1, 1100, 8, {row, {.size = 2, 1}}},
                            {2, false, 1, 16, 131, 1, {row, {.size = 5, 5}}},
                            {2, false, 1, 1, 301, 1, {row, wide}}};
    const int limits[2][2] = {{255, 253}, {-128, 127}};
    size_t i = 0;
    FOR_CASES(16 * COUNT_OF(all)) {
        const int signs[] = {(int)between(0, 1), (int)between(0, 1)};
        trial t = draw_with(all[i++ % COUNT_OF(all)], signs[0] ? WICK_I8 : WICK_U8,
                            signs[1] ? WICK_I8 : WICK_U8);
        for (int input = 0; input < 2; input++) {
            const int limit = limits[signs[input]][between(0, 1)];
            fill_uniform(t.call.inputs[input], limit, limit);
        }
        check_trial(&t);
    }
}

TEST(a_sum_of_bytes_wraps_as_i32_does) {
    const wick_tensor x = TENSOR(WICK_U8, SHAPE(1, 1, 2), 255, 255);
    const wick_tensor out = dense_tensor(WICK_I32, SHAPE(1, 1, 1));
    RUN("conv1d", .inputs = {x, x, TENSOR(WICK_I32, SHAPE(1), INT32_MAX)}, .outputs = {out});
    CHECK_VALUES(out, INT32_MIN + 2 * 255 * 255 - 1);
}

TEST(bytes_take_only_bytes_and_an_i32_bias) {
    const wick_tensor x = TENSOR(random_dtype("conv1d", 1 << WICK_U8), SHAPE(1, 1, 1), 1),
                      out = dense_tensor(WICK_I32, shape_of(x));
    REFUSED(WICK_ERROR_DTYPE, "weight is f32*u8 i8", "conv1d",
            .inputs = {x, TENSOR(WICK_F32, shape_of(x), 1)}, .outputs = {out});
    REFUSED(WICK_ERROR_DTYPE, "bias is u8*i32", "conv1d",
            .inputs = {x, x, TENSOR(WICK_U8, SHAPE(1), 1)}, .outputs = {out});
    REFUSED(WICK_ERROR_ARGUMENT, "precision", "conv1d", .inputs = {x, x}, .outputs = {out},
            .params = {{"precision", wick_dtype_value(WICK_BF16)}});
}

TEST(half_weights_serve_halves_and_f32_with_any_count_of_channels) {
    FOR_CASES(120) {
        const wick_dtype half = (wick_dtype)PICK(WICK_F16, WICK_BF16, WICK_BF16);
        const trial t = draw_with(draw_dense(), between(0, 2) ? half : WICK_F32, half);
        check_trial(&t);
    }
}

/* A zero that pads a word would make a NaN of the next pixel's infinity, if it met it. */
TEST(an_infinity_never_meets_the_padding_of_a_word) {
    FOR_CASES(40) {
        const trial t = draw_plain(between(0, 2) ? WICK_BF16 : WICK_F32, WICK_BF16);
        const wick_tensor x = t.call.inputs[0];
        set_value(x, between(0, count_of(x) - 1), between(0, 2) ? INFINITY : NAN);
        check_trial(&t);
    }
}

/* One element of a factor is tiny, and the rest of that factor is 0. So each output is one product,
 * and is lost if that element, or the product, is taken as 0 for being subnormal. */
TEST(subnormal_factors_and_products_count) {
    FOR_CASES(80) {
        const trial t = draw_plain(WICK_BF16, WICK_BF16);
        const int tiny = (int)between(0, 1);
        const bool is_in_product = between(0, 1);
        const wick_tensor sparse = t.call.inputs[tiny];
        const long double other = is_in_product ? 0x1p-60L : 0x1p30L;
        fill_uniform(sparse, 0, 0);
        fill_uniform(t.call.inputs[!tiny], other, other);
        set_value(sparse, between(0, count_of(sparse) - 1), is_in_product ? 0x1p-70L : 0x1p-130L);
        check_trial(&t);
    }
}

static void round_to_bf16(wick_tensor x) {
    const wick_tensor half = dense_tensor(WICK_BF16, SHAPE(1));
    for (int64_t i = 0; i < count_of(x); i++) {
        set_value(half, 0, value_at(x, i));
        set_value(x, i, value_at(half, 0));
    }
}

/* Each factor is within 2^-8 of itself. Factors that are bf16 already lose only what sums do, which
 * is twice as much as usual where an instruction rounds to odd. */
TEST(a_precision_of_bf16_rounds_nothing_but_the_factors) {
    FOR_CASES(60) {
        trial t = draw_plain(WICK_F32, between(0, 2) ? WICK_F32 : WICK_BF16);
        const bool is_rounded = between(0, 1);
        for (int input = 0; is_rounded && input < 2; input++)
            round_to_bf16(t.call.inputs[input]);
        t.call.params[t.params] = (wick_param){"precision", wick_dtype_value(WICK_BF16)};
        const expectation e = expect(&t);
        const long double bound = 2 * e.terms * e.unit + (is_rounded ? 0 : 0x1.01p-7L);
        run_every_way(&t.call);
        for (int64_t i = 0; i < count_of(t.call.outputs[0]); i++)
            check_close(t.call.outputs[0], i, e.values[i], bound * e.magnitudes[i]);
    }
}

TEST(f32_is_rounded_only_where_that_is_asked_for_and_pays) {
    if (tested.target == WICK_TARGET_CUDA)
        skip_test();
    const long double odd = 1 + 0x1p-10L;
    const extent three = {.size = 3, 3};
    for (int way = 0; way < 4; way++) {
        trial t = make_trial((geometry){2, false, 1, 1, 8, 8, {three, three}}, WICK_F32, WICK_F32,
                             CHANNELS_LAST, CHANNELS_LAST);
        fill_uniform(t.call.inputs[0], odd, odd);
        fill_uniform(t.call.inputs[1], 1, 1);
        t.call.inputs[2] = (wick_tensor){0};
        t.call.packs = way & 1;
        if (way & 2)
            t.call.params[t.params] = (wick_param){"precision", wick_dtype_value(WICK_BF16)};
        run_call(&t.call);
        check_exact(t.call.outputs[0], 0, way & 2 && has_bf16_instructions() ? 72 : 72 * odd);
    }
}

TEST(narrow_factors_take_the_best_instructions_that_there_are) {
    if (tested.target == WICK_TARGET_CUDA)
        skip_test();
    const extent same = {7, 3, .before = 1, .after = 1};
    const geometry g = {2, false, 1, 1, 64, 64, {same, same}};
    const wick_target target = tested.target;
    for (int packs = 0; packs < 2; packs++) {
        trial t = make_trial(g, WICK_U8, WICK_I8, CHANNELS_LAST, CHANNELS_LAST);
        t.call.packs = packs;
        assert_int_equal(route_of(&t.call).target,
                         target == WICK_TARGET_AVX512_BF16 ? WICK_TARGET_AVX512_VNNI
                         : target == WICK_TARGET_NEON_BF16 ? WICK_TARGET_NEON_I8MM
                                                           : target);
        t = make_trial(g, WICK_BF16, WICK_BF16, CHANNELS_LAST, CHANNELS_LAST);
        t.call.packs = packs;
        if (target == WICK_TARGET_AVX512_BF16)
            assert_int_equal(route_of(&t.call).target, target);
    }
}

TEST(bf16_takes_winograds_path_only_where_that_beats_its_instruction) {
    if (tested.target != WICK_TARGET_AVX512_BF16)
        skip_test();
    for (int way = 0; way < 4; way++) {
        const extent same = {way & 2 ? 24 : 5, 3, .before = 1, .after = 1};
        trial t = make_trial((geometry){2, false, 1, 1, 32, 32, {same, same}}, WICK_BF16, WICK_BF16,
                             CHANNELS_LAST, CHANNELS_LAST);
        t.call.packs = way & 1;
        t.call.params[t.params - 1].value = wick_int(1);
        assert_string_equal(route_of(&t.call).variant, way & 2 ? "winograd" : "direct");
        if (!(way & 2)) /* it reads the plain rows of a weight that is transformed too */
            check_trial(&t);
    }
}
