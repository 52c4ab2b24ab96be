/* Winograd's path: its error bound, and when it is taken. */
#include "trial.h"

static void ask_for(trial *t, int64_t winograd) {
    t->call.params[t->params - 1].value = wick_int(winograd);
}

/* Rounding spreads through a tile, so the bound is by the largest input near an output. All of
 * these are at most 1, which leaves the sum of the weights' magnitudes. */
static long double *weight_sums(const trial *t) {
    const wick_tensor w = t->call.inputs[1];
    long double *sums = scratch((size_t)(t->is.groups * t->is.filters), sizeof *sums);
    for (int64_t i = 0; i < count_of(w); i++) {
        const int64_t first = i / 9 / w.shape[1], second = i / 9 % w.shape[1];
        sums[t->is.is_transposed ? first / t->is.channels * t->is.filters + second : first] +=
            fabsl(value_at(w, i));
    }
    return sums;
}

static void check_winograd(trial *t, int side) {
    const wick_tensor out = t->call.outputs[0];
    const int64_t plane = out.shape[out.rank - 2] * out.shape[out.rank - 1];
    const expectation e = expect(t);
    const long double *sums = weight_sums(t);
    ask_for(t, side);
    assert_true(tested.target == WICK_TARGET_CUDA ||
                !strcmp(route_of(&t->call).variant, "winograd"));
    run_every_way(&t->call);
    for (int64_t i = 0; i < count_of(out); i++)
        check_close(out, i, e.values[i],
                    e.unit * (side == 2 ? 8 : 32) *
                        (sums[i / plane % (t->is.groups * t->is.filters)] + 1));
}

static trial draw_in_f32(geometry g, layout how) {
    const wick_dtype weights = draw_dtype(&g, 1 << WICK_F32 | 1 << WICK_F16 | 1 << WICK_BF16);
    trial t = make_trial(g, between(0, 3) ? WICK_F32 : weights, weights, how, how);
    t.call.packs = between(0, 1);
    return t;
}

TEST(winograd_keeps_its_bound_for_any_size_and_padding) {
    FOR_CASES(60) {
        geometry g = {2,
                      between(0, 4) == 0,
                      between(0, 2),
                      PICK(1, 1, 2),
                      PICK(16, 19, 24),
                      PICK(16, 16, 21, 72),
                      {{0}}};
        for (int i = 0; i < 2; i++)
            g.axes[i] =
                (extent){between(3, 10), 3, .before = between(0, 2), .after = between(0, 2)};
        trial t = draw_in_f32(g, (layout)between(0, 2));
        check_winograd(&t, (int)PICK(2, 4));
    }
}

TEST(winograd_cuts_and_shares_large_problems) {
    need_effort(100);
    const extent wide = {120, 3, .before = 1, .after = 1}, small = {5, 3, .before = 1, .after = 1};
    const geometry all[] = {{2, false, 2, 1, 16, 24, {small, wide}},
                            {2, false, 1, 1, 261, 150, {small, small}}};
    size_t i = 0;
    FOR_CASES(4 * COUNT_OF(all)) {
        trial t = draw_in_f32(all[i / 4 % COUNT_OF(all)], i & 1 ? CHANNELS_FIRST : CHANNELS_LAST);
        t.call.packs = i % 4 == 0;
        check_winograd(&t, i++ & 2 ? 2 : 4);
    }
}

/* Direct sums of small integers are exact, and the thirds in Winograd's weights are not. */
TEST(winograd_is_on_by_default_and_can_be_turned_off) {
    need_effort(25);
    const extent same = {12, 3, .before = 1, .after = 1};
    trial t = make_trial((geometry){2, false, 1, 1, 16, 16, {same, same}}, WICK_F32, WICK_F32,
                         CHANNELS_LAST, CHANNELS_LAST);
    t.call.inputs[2] = (wick_tensor){0};
    t.call.packs = true;
    for (int input = 0; input < 2; input++)
        for (int64_t i = 0; i < count_of(t.call.inputs[input]); i++)
            set_value(t.call.inputs[input], i, between(-9, 9));
    const wick_tensor out = t.call.outputs[0];
    const expectation e = expect(&t);
    run_call(&t.call);
    for (int64_t i = 0; i < count_of(out); i++)
        check_close(out, i, e.values[i], 0);
    t.call.params[t.params - 1] = (wick_param){0};
    run_call(&t.call);
    int64_t inexact = 0;
    for (int64_t i = 0; i < count_of(out); i++)
        inexact += value_at(out, i) != e.values[i];
    assert_true((inexact > 0) == (tested.target != WICK_TARGET_CUDA));
}
