/* Convolutions on CUDA kernels that are compiled for their call. */
#include "trial.h"

static void check_scheduled(geometry g, wick_dtype dtype, layout how) {
    const trial t = make_trial(g, dtype, dtype, how, how);
    use_schedule(0);
    check_trial(&t);
}

TEST(usual_layers_have_schedules_in_both_layouts) {
    const extent same = {8, 3, 1, 1, 1, 1, 0}, doubled = {5, 4, 2, 1, 1, 1, 0};
    check_scheduled((geometry){2, false, 3, 1, 16, 40, {same, same}}, WICK_F16, CHANNELS_LAST);
    check_scheduled((geometry){2, false, 3, 1, 16, 40, {same, same}}, WICK_F16, CHANNELS_FIRST);
    check_scheduled((geometry){2, true, 2, 1, 16, 24, {doubled, doubled}}, WICK_F16, CHANNELS_LAST);
    check_scheduled((geometry){2, false, 1, 3, 4, 4, {same, same}}, WICK_F32, CHANNELS_FIRST);
}

TEST(any_schedule_takes_any_geometry) {
    FOR_CASES(40) {
        geometry g = {(int)between(1, 2), between(0, 2) == 0, between(0, 3), PICK(1, 1, 2),
                      PICK(3, 16, 32),    PICK(4, 9, 32, 70), .axes = {{0}}};
        draw_axes(&g, g.rank == 1 ? 40 : 9);
        if (g.is_transposed && g.rank == 2 && effort < 100)
            g.is_transposed = false, draw_axes(&g, 9); /* each kind of phase is a kernel */
        const layout how = (layout)between(ANY_STRIDES, CHANNELS_LAST);
        const trial t = draw_trial(g, how, how);
        use_any_schedule(&t.call);
        check_trial(&t);
    }
}

/* Each output meets 2 of the 640 taps. */
TEST(a_long_stride_has_many_phases) {
    const geometry g = {1, true, 1, 1, 5, 1, {{12, 640, 320, 1, 160, 150, 7}}};
    const trial t = make_trial(g, WICK_F32, WICK_F32, CHANNELS_FIRST, CHANNELS_FIRST);
    check_trial(&t);
    if (tested.target != WICK_TARGET_CUDA)
        return;
    use_schedule(0);
    assert_string_equal(route_of(&t.call).variant, "dots");
    check_trial(&t);
}
