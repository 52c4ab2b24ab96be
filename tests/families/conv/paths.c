/* Each path of the convolutions against plain loops, over seeded geometry. */
#include "trial.h"

FAMILY_OPS("conv1d", "conv2d", "conv_transpose1d", "conv_transpose2d");

static geometry draw_geometry(int64_t groups, int64_t channels, int64_t filters, int64_t largest) {
    geometry g = {
        (int)between(1, 2), between(0, 2) == 0, between(0, 2), groups, channels, filters, {{0}}};
    draw_axes(&g, g.rank == 1 ? 5 * largest : largest);
    return g;
}

static void check_in_usual_layouts(geometry g) {
    const layout x = (layout)between(0, 2);
    const trial t = draw_trial(g, x, between(0, 3) ? x : (layout)between(0, 2));
    check_trial(&t);
}

TEST(every_option_at_once_in_any_strides) {
    FOR_CASES(300) {
        const geometry g = draw_geometry(between(1, 3), between(1, 5), between(1, 9), 8);
        const trial t = draw_trial(g, ANY_STRIDES, ANY_STRIDES);
        check_trial(&t);
    }
}

TEST(many_filters_fill_whole_and_partial_panels) {
    FOR_CASES(100)
        check_in_usual_layouts(
            draw_geometry(PICK(1, 1, 2), PICK(1, 3, 8), PICK(8, 16, 21, 32, 70, 80), 7));
}

TEST(depthwise_in_both_layouts) {
    FOR_CASES(200)
        check_in_usual_layouts(
            draw_geometry(PICK(2, 5, 8, 16, 16, 32, 37), PICK(1, 1, 1, 2), PICK(1, 1, 1, 2), 19));
}

TEST(few_filters_run_along_the_image) {
    FOR_CASES(100)
        check_in_usual_layouts(draw_geometry(1, PICK(1, 3, 6), between(1, 4), 35));
}

TEST(one_tap_is_a_matrix_product) {
    FOR_CASES(100) {
        geometry g = draw_geometry(PICK(1, 1, 3), PICK(1, 7, 24), PICK(1, 5, 16, 35), 9);
        for (int i = 0; i < g.rank; i++)
            g.axes[i] = (extent){.size = g.axes[i].size, .taps = 1, .stride = PICK(1, 1, 2)};
        check_in_usual_layouts(g);
    }
}

/* Many taps for a few outputs, which is the form of a depthwise weight's gradient. */
static extent draw_long_window(int64_t least_taps, int64_t most_taps) {
    extent e = {.taps = between(least_taps, most_taps),
                .stride = PICK(1, 1, 2, 3),
                .dilation = PICK(1, 1, 2),
                .before = between(0, 3),
                .after = between(0, 3)};
    e.size = (e.taps - 1) * e.dilation + 1 + between(0, 4) * e.stride - e.before - e.after;
    return e;
}

TEST(long_windows_have_a_group_in_each_lane) {
    FOR_CASES(40) {
        geometry g = {(int)between(1, 2), false,         between(0, 1), PICK(4, 7, 16, 37),
                      PICK(1, 1, 2),      PICK(1, 1, 2), {{0}}};
        for (int i = 0; i < g.rank; i++)
            g.axes[i] = g.rank == 1 ? draw_long_window(64, 300) : draw_long_window(8, 26);
        check_in_usual_layouts(g);
    }
}

static void check_path(const char *path, geometry g, layout how, bool packs) {
    trial t = make_trial(g, WICK_F32, WICK_F32, how, how);
    t.call.packs = packs;
    assert_string_equal(route_of(&t.call).variant, path);
}

TEST(the_path_follows_from_the_structure) {
    if (tested.target == WICK_TARGET_CUDA)
        skip_test();
    const extent wide = {.size = 50, 3}, point = {.size = 50, 1};
    check_path("direct", (geometry){2, false, 1, 1, 3, 16, {wide, wide}}, CHANNELS_FIRST, false);
    check_path("direct", (geometry){2, false, 1, 1, 3, 16, {point, point}}, CHANNELS_LAST, true);
    check_path("across", (geometry){2, false, 1, 16, 1, 1, {wide, wide}}, CHANNELS_LAST, false);
    check_path("along", (geometry){2, false, 1, 16, 1, 1, {wide, wide}}, CHANNELS_FIRST, false);
    check_path("along", (geometry){2, false, 1, 1, 3, 2, {wide, wide}}, CHANNELS_LAST, false);
    const extent most = {.size = 50, 48};
    check_path("lanewise", (geometry){2, false, 1, 16, 1, 1, {most, most}}, CHANNELS_LAST, false);
}

/* These outgrow a box, a block of the depth, a chunk of columns and a pass over the weights. */
TEST(large_problems_are_cut_and_shared) {
    need_effort(100);
    const extent same = {30, 3, .before = 1, .after = 1}, up = {21, 4, 2, .before = 1, .after = 1};
    const geometry all[] = {
        {2, false, 2, 1, 12, 72, {same, same}},
        {2, true, 1, 2, 10, 24, {up, up}},
        {2, false, 1, 1, 900, 20, {{3, 3, .before = 1}, {4, 3, .after = 1}}},
        {2, false, 1, 1, 6, 2, {{.size = 28, 3}, {.size = 200, 3}}},
        {1, false, 1, 1, 2, 8, {{.size = 3000, 1700}}},
        {1, false, 1, 1, 3, 8, {{900, 100, .dilation = 2}}},
        {1, false, 1, 1, 1500, 300, {{.size = 5, 3}}},
        {1, false, 2, 1, 4, 16, {{5000, 3, .dilation = 1000, .before = 2000}}},
        {2, false, 1, 560, 1, 1, {{9, 3, .before = 1}, {17, 3, .after = 1}}},
        {2, false, 1, 16, 1, 1, {{120, 5, 2, .before = 2}, {130, 5, 2, .before = 2}}},
        {2, false, 1, 1, 1, 1, {{4, 3, .before = 1}, {20000, 3, .before = 1, .after = 1}}},
        {1, false, 1, 3, 1, 1, {{40001, 4, .before = 3}}},
    };
    size_t i = 0;
    FOR_CASES(2 * COUNT_OF(all)) {
        const layout how = i % 2 ? CHANNELS_FIRST : CHANNELS_LAST;
        const trial t = draw_trial(all[i++ / 2 % COUNT_OF(all)], how, how);
        check_trial(&t);
    }
}
