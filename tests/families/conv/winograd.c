/* Winograd's path: its error bound, and when it is taken. */
#include "trial.h"

static void ask_for(trial *t, int64_t winograd) {
    t->call.params[t->params - 1].value = wick_int(winograd);
}

/* The sizes of each output's own terms, with each weight as the largest that any filter of the
 * group has in its place. */
static const long double *window_sizes(trial t) {
    const wick_tensor w = t.call.inputs[1], peaks = dense_tensor(WICK_F32, shape_of(w));
    const int64_t filters = t.is.filters, stride = t.is.is_transposed ? 9 : 9 * t.is.channels;
    const long double *values = values_of(w);
    for (int64_t first = 0; first < count_of(w); first++) {
        long double peak = 0;
        if (first / stride % filters > 0)
            continue;
        for (int64_t filter = 0; filter < filters; filter++)
            peak = fmaxl(peak, fabsl(values[first + filter * stride]));
        for (int64_t filter = 0; filter < filters; filter++)
            set_value(peaks, first + filter * stride, peak);
    }
    t.call.inputs[1] = peaks;
    return expect(&t).magnitudes;
}

/* Each output is within 512 roundings of its own window, and so is exact if that is all zeros. */
static expectation check_windows(trial *t, int side) {
    const wick_tensor out = t->call.outputs[0];
    const expectation e = expect(t);
    const long double *sizes = window_sizes(*t);
    ask_for(t, side);
    assert_true(tested.target == WICK_TARGET_CUDA ||
                !strcmp(route_of(&t->call).variant, "winograd"));
    run_every_way(&t->call);
    for (int64_t i = 0; i < count_of(out); i++) {
        if (isfinite(e.values[i]))
            check_close(out, i, e.values[i], 512 * e.unit * sizes[i]);
        else
            check_exact(out, i, e.values[i]);
    }
    return e;
}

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

/* Where all inputs are at most 1, the sum of a filter's sizes gives a closer bound too. */
static void check_winograd(trial *t, int side) {
    const wick_tensor out = t->call.outputs[0];
    const int64_t plane = out.shape[out.rank - 2] * out.shape[out.rank - 1];
    const expectation e = check_windows(t, side);
    const long double *sums = weight_sums(t);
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

/* It has no bias, so that a result can be 0. */
static trial draw_for_screening(void) {
    geometry g = {2,    between(0, 4) == 0, 1, PICK(1, 1, 2), PICK(16, 19, 33), PICK(16, 21, 72),
                  {{0}}};
    for (int i = 0; i < 2; i++)
        g.axes[i] = (extent){between(5, 13), 3, .before = between(0, 2), .after = between(0, 2)};
    const layout how = (layout)between(1, 2);
    trial t = make_trial(g, WICK_F32, WICK_F32, how, how);
    t.call.inputs[2] = (wick_tensor){0};
    t.call.packs = between(0, 1);
    return t;
}

TEST(an_odd_input_spoils_only_the_outputs_that_read_it) {
    const long double odd[] = {1e3, 1e5, 1e9, -3.4e38, INFINITY, -INFINITY, NAN};
    FOR_CASES(42) {
        trial t = draw_for_screening();
        const wick_tensor x = t.call.inputs[0];
        set_value(x, between(0, count_of(x) - 1), odd[between(0, COUNT_OF(odd) - 1)]);
        check_windows(&t, (int)PICK(2, 4));
    }
}

static void scale_element(wick_tensor x, int64_t i, long double factor) {
    set_value(x, i, value_at(x, i) * factor);
}

TEST(a_faint_or_empty_region_keeps_its_own_scale) {
    const long double factors[] = {0, 0, 1e-2, 1e-4, 1e-20};
    FOR_CASES(30) {
        trial t = draw_for_screening();
        const wick_tensor x = t.call.inputs[0];
        const int64_t height = between(3, x.shape[2]), width = between(3, x.shape[3]);
        const long double factor = factors[between(0, COUNT_OF(factors) - 1)];
        for (int64_t i = 0; i < count_of(x); i++)
            if (i / x.shape[3] % x.shape[2] < height && i % x.shape[3] < width)
                scale_element(x, i, factor);
        check_windows(&t, (int)PICK(2, 4));
    }
}

/* The channel in its group that an element of the weight meets. */
static int64_t channel_of(const trial *t, int64_t i) {
    return i / 9 / (t->is.is_transposed ? t->is.filters : 1) % t->is.channels;
}

TEST(a_loud_channel_that_no_filter_reads_hides_no_outlier) {
    FOR_CASES(10) {
        trial t = draw_for_screening();
        const wick_tensor x = t.call.inputs[0], w = t.call.inputs[1];
        const int64_t plane = x.shape[2] * x.shape[3];
        for (int64_t i = 0; i < count_of(w); i++)
            scale_element(w, i, channel_of(&t, i) > 0);
        for (int64_t i = 0; i < plane; i++)
            set_value(x, i, PICK(0, 1) ? 1e12 : 3e38);
        set_value(x, plane + between(0, plane - 1), 1e9);
        check_windows(&t, (int)PICK(2, 4));
    }
}

TEST(nothing_overflows_in_the_transforms) {
    FOR_CASES(12) {
        trial t = draw_for_screening();
        const int huge = (int)between(0, 1);
        fill_uniform(t.call.inputs[huge], 1e38, 3e38);
        fill_uniform(t.call.inputs[!huge], -1e-3, 1e-3);
        check_windows(&t, (int)PICK(2, 4));
    }
}

/* With such a kernel an output reads only the lines above it, and its own to the left. */
TEST(a_masked_kernel_lets_nothing_through) {
    FOR_CASES(12) {
        const extent same = {between(8, 14), 3, .before = 1, .after = 1};
        const layout how = (layout)between(1, 2);
        trial t = make_trial((geometry){2, false, 1, 1, 16, PICK(16, 72), {same, same}}, WICK_F32,
                             WICK_F32, how, how);
        const wick_tensor x = t.call.inputs[0], w = t.call.inputs[1], out = t.call.outputs[0];
        const int64_t plane = same.size * same.size, now = between(0, plane - 1);
        for (int64_t i = 0; i < count_of(w); i++)
            scale_element(w, i, i % 9 < 4);
        t.call.packs = between(0, 1);
        check_winograd(&t, (int)PICK(2, 4));
        const wick_tensor before = copy_of(out);
        for (int64_t i = 0; i < count_of(x); i++)
            scale_element(x, i, i % plane < now ? 1 : -3);
        run_call(&t.call);
        for (int64_t i = 0; i < count_of(out); i++)
            if (i % plane <= now)
                check_exact(out, i, value_at(before, i));
    }
}

TEST(a_tile_that_is_summed_directly_meets_its_epilogue_once) {
    FOR_CASES(6) {
        trial t = draw_for_screening();
        const wick_tensor x = t.call.inputs[0], out = t.call.outputs[0];
        set_value(x, between(0, count_of(x) - 1), 1e6);
        check_windows(&t, (int)PICK(2, 4));
        const wick_tensor alone = copy_of(out);
        t.call.inputs[2] = dense_tensor(WICK_F32, SHAPE(out.shape[1]));
        fill_uniform(t.call.inputs[2], 0, 0);
        t.call.inputs[3] = out;
        t.call.epilogue = (fusion){"add", 1, 0};
        run_call(&t.call);
        for (int64_t i = 0; i < count_of(out); i++)
            check_exact(out, i, 2 * value_at(alone, i));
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
