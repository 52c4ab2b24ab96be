/* Inputs that other libraries' convolutions have got wrong, limits, and refusals. */
#include "trial.h"

static wick_tensor ones(shape sizes) {
    const wick_tensor x = dense_tensor(WICK_F32, sizes);
    fill_uniform(x, 1, 1);
    return x;
}

TEST(a_weight_may_be_some_channels_of_another) {
    wick_tensor whole = TENSOR(WICK_F32, SHAPE(2, 4, 1, 1), 1, 2, 3, 4, 5, 6, 7, 8), part;
    check_ok(wick_narrow(&whole, 1, 2, 2, &part));
    const wick_tensor out = ones(SHAPE(1, 2, 1, 1));
    RUN("conv2d", .inputs = {ones(SHAPE(1, 2, 1, 1)), part}, .outputs = {out});
    CHECK_VALUES(out, 7, 15);
}

TEST(a_transposed_convolution_has_stride_dilation_and_padding_at_once) {
    const trial t = make_trial((geometry){1, true, 1, 1, 2, 3, {{50, 3, 2, 3, 4, 4, 0}}}, WICK_F32,
                               WICK_F32, CHANNELS_FIRST, CHANNELS_FIRST);
    assert_int_equal(t.call.outputs[0].shape[2], 97);
    check_trial(&t);
}

TEST(a_dilated_depthwise_convolution_counts_its_taps) {
    const wick_tensor out = ones(SHAPE(1, 2, 5, 5));
    RUN("conv2d", .inputs = {ones(SHAPE(1, 2, 5, 5)), ones(SHAPE(2, 1, 3, 3))}, .outputs = {out},
        .params = {{"dilation", wick_int(2)}, {"padding", wick_int(2)}, {"groups", wick_int(2)}});
    check_exact(out, INDEX(out, 0, 1, 0, 0), 4);
    check_exact(out, INDEX(out, 0, 1, 2, 2), 9);
}

TEST(a_nan_reaches_only_the_outputs_that_read_it) {
    FOR_CASES(30) {
        geometry g = {2, between(0, 1), 1, PICK(1, 16), 1, PICK(1, 9), {{0}}};
        draw_axes(&g, 12);
        const layout how = (layout)between(1, 2);
        const trial t = make_trial(g, WICK_F32, WICK_F32, how, how);
        set_value(t.call.inputs[0], between(0, count_of(t.call.inputs[0]) - 1), NAN);
        fill_uniform(t.call.outputs[0], NAN, NAN);
        check_trial(&t);
    }
}

TEST(with_no_channels_the_result_is_the_bias) {
    const wick_tensor out = ones(SHAPE(1, 2, 2));
    RUN("conv1d",
        .inputs = {ones(SHAPE(1, 0, 4)), ones(SHAPE(2, 0, 3)), TENSOR(WICK_F32, SHAPE(2), 5, 6)},
        .outputs = {out});
    CHECK_VALUES(out, 5, 5, 6, 6);
    RUN("conv1d", .inputs = {ones(SHAPE(1, 3, 0)), ones(SHAPE(2, 3, 1))}, .outputs = {out},
        .params = {{"padding", wick_int(1)}});
    CHECK_VALUES(out, 0, 0, 0, 0);
    RUN("conv1d", .inputs = {ones(SHAPE(0, 3, 4)), ones(SHAPE(2, 3, 3))},
        .outputs = {ones(SHAPE(0, 2, 2))});
}

TEST(a_stride_and_a_dilation_may_be_huge) {
    const int64_t huge = INT64_C(1) << 40;
    FOR_CASES(20) {
        const geometry g = {1,
                            false,
                            1,
                            PICK(1, 16),
                            PICK(1, 2),
                            PICK(1, 8),
                            {{5, 3, huge, huge, 2 * huge, 2 * huge, 0}}};
        const layout how = (layout)between(1, 2);
        const trial t = draw_trial(g, how, how);
        check_trial(&t);
    }
}

TEST(images_may_be_far_apart) {
    FOR_CASES(4) {
        const bool is_depthwise = between(0, 1);
        const extent same = {9, 3, .before = 1, .after = 1};
        trial t = make_trial(
            (geometry){2, false, 2, is_depthwise ? 8 : 1, 1, is_depthwise ? 1 : 8, {same, same}},
            WICK_F32, WICK_F32, CHANNELS_FIRST, CHANNELS_FIRST);
        t.call.inputs[0] = far_tensor(WICK_F32, shape_of(t.call.inputs[0]));
        t.call.outputs[0] = far_tensor(WICK_F32, shape_of(t.call.outputs[0]));
        fill_uniform(t.call.inputs[0], -1, 1);
        check_trial(&t);
    }
}

/* A view of a shape that no memory is behind, which is enough for a plan. */
static wick_tensor imagined(wick_tensor x, shape sizes) {
    return wick_view(x.data, x.dtype, sizes.rank, sizes.sizes);
}

/* Half of the 8 MB is shared, so that the limit holds for one thread too. */
static void check_workspace(shape image, int64_t groups, int64_t taps) {
    const wick_tensor x = imagined(ones(SHAPE(1)), image);
    const wick_tensor w = imagined(x, SHAPE(image.sizes[1], image.sizes[1] / groups, taps, taps));
    const route taken =
        ROUTE("conv2d", .inputs = {x, w}, .outputs = {x},
              .params = {{"padding", wick_int(taps / 2)}, {"groups", wick_int(groups)}});
    assert_true(taken.workspace < (size_t)(taken.threads + 1) * (4 << 20));
}

TEST(the_workspace_does_not_grow_with_the_image) {
    const int64_t channels[] = {3, 64, 288, 1024, 1700};
    for (size_t i = 0; i < COUNT_OF(channels) && tested.target != WICK_TARGET_CUDA; i++) {
        for (int64_t side = 7; side < 100000; side *= 100) {
            check_workspace(SHAPE(2, channels[i], side, side), 1, 1);
            check_workspace(SHAPE(2, channels[i], side, side), 1, 3);
            check_workspace(SHAPE(2, channels[i], side, side), channels[i], 5);
        }
    }
}

TEST(bad_geometry_is_refused_with_the_shapes) {
    const wick_tensor x = ones(SHAPE(1, 4, 5, 5)), w = ones(SHAPE(6, 4, 3, 3)),
                      out = ones(SHAPE(1, 6, 3, 3));
    REFUSED(WICK_ERROR_SHAPE, "[1, 4, 5, 5]*[6, 3, 3, 3]", "conv2d",
            .inputs = {x, ones(SHAPE(6, 3, 3, 3))}, .outputs = {out});
    REFUSED(WICK_ERROR_SHAPE, "groups*4*[6, 1, 3, 3]", "conv2d",
            .inputs = {x, ones(SHAPE(6, 1, 3, 3))}, .outputs = {out},
            .params = {{"groups", wick_int(4)}});
    REFUSED(WICK_ERROR_SHAPE, "[6, 4, 3, 3]*[1, 4, 5, 5]", "conv2d", .inputs = {x, w},
            .outputs = {out}, .params = {{"dilation", wick_int(3)}});
    REFUSED(WICK_ERROR_SHAPE, "bias*[5]", "conv2d", .inputs = {x, w, ones(SHAPE(5))},
            .outputs = {out});
    REFUSED(WICK_ERROR_SHAPE, "[1, 6, 3, 3]*[1, 6, 5, 5]", "conv2d", .inputs = {x, w},
            .outputs = {out}, .params = {{"padding", wick_int(1)}});
    REFUSED(WICK_ERROR_SHAPE, "weight*[6, 4, 3]", "conv2d", .inputs = {x, ones(SHAPE(6, 4, 3))},
            .outputs = {out});
    REFUSED(WICK_ERROR_SHAPE, "[1, 4, 5, 5]*[6, 4, 3, 3]", "conv_transpose2d", .inputs = {x, w},
            .outputs = {out});
    const char *const names[] = {"stride", "dilation", "groups", "padding", "winograd"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (int value = -1; value < (i < 3); value++)
            REFUSED(WICK_ERROR_ARGUMENT, names[i], "conv2d", .inputs = {x, w}, .outputs = {out},
                    .params = {{names[i], wick_int(value)}});
    REFUSED(WICK_ERROR_ARGUMENT, "output_padding", "conv_transpose2d", .inputs = {out, w},
            .outputs = {x}, .params = {{"output_padding", wick_int(1)}});
    REFUSED(WICK_ERROR_SHAPE, "padding", "conv_transpose2d", .inputs = {out, w}, .outputs = {x},
            .params = {{"padding", wick_int(3)}});
    REFUSED(WICK_ERROR_ARGUMENT, "stride", "conv2d", .inputs = {x, w}, .outputs = {out},
            .params = {{"stride", wick_int(0)}}, .packs = true);
    REFUSED(WICK_ERROR_OVERLAP, "overlap", "conv2d", .inputs = {x, ones(SHAPE(4, 4, 1, 1))},
            .outputs = {x});
}
