/* Maps applied to a convolution as it is made, on each path. */
#include "trial.h"

static trial draw_for_any_path(void) {
    const int64_t groups = PICK(1, 1, 3, 16), filters = groups == 16 ? 1 : PICK(1, 8, 16, 21);
    geometry g = {(int)between(1, 2),
                  between(0, 2) == 0,
                  between(0, 2),
                  groups,
                  between(1, 2),
                  filters,
                  {{0}}};
    draw_axes(&g, 12);
    const layout how = (layout)between(0, 2);
    trial t = draw_trial(g, how, how);
    if (!t.call.inputs[2].dtype) /* so that the epilogue's inputs follow it */
        t.call.inputs[2] = random_input(t.call.inputs[0].dtype, SHAPE(groups * filters));
    return t;
}

TEST(an_epilogue_takes_inputs_that_broadcast) {
    FOR_CASES(150) {
        trial t = draw_for_any_path();
        const wick_tensor out = t.call.outputs[0];
        const shape whole = shape_of(out);
        wick_tensor floor =
            random_input(out.dtype, between(0, 1) ? whole : random_part(dice, &whole));
        const expectation e = expect(&t);
        t.call.inputs[3] = floor;
        t.call.epilogue = (fusion){"maximum", 1, 0};
        run_every_way(&t.call);
        check_ok(wick_broadcast(&floor, out.rank, out.shape, &floor));
        for (int64_t i = 0; i < count_of(out); i++)
            check_close(out, i, fmaxl(e.values[i], value_at(floor, i)),
                        e.terms * e.unit * e.magnitudes[i]);
    }
}

TEST(a_residual_may_be_added_in_place) {
    FOR_CASES(80) {
        trial t = draw_for_any_path();
        const wick_tensor out = t.call.outputs[0];
        const long double *before = values_of(out);
        const expectation e = expect(&t);
        t.call.inputs[3] = out;
        t.call.epilogue = (fusion){"add", 1, 0};
        run_every_way(&t.call);
        for (int64_t i = 0; i < count_of(out); i++)
            check_close(out, i, e.values[i] + before[i],
                        (e.terms + 1) * e.unit * (e.magnitudes[i] + fabsl(before[i])));
    }
}
