/* Maps applied to a convolution as it is made, on each path. */
#include "trial.h"

static trial draw_for_winograd(layout how) {
    const extent same = {between(3, 9), 3, .before = 1, .after = 1};
    return make_trial((geometry){2, false, 2, 1, 16, PICK(16, 72), {same, same}}, WICK_F32,
                      WICK_F32, how, how);
}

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
    trial t = tested.target == WICK_TARGET_CUDA ? make_trial(g, WICK_F32, WICK_F32, how, how)
                                                : draw_trial(g, how, how);
    if (!t.call.inputs[2].dtype) /* so that the epilogue's inputs follow it */
        t.call.inputs[2] = filled(random_input(t.call.outputs[0].dtype, SHAPE(groups * filters)));
    return t;
}

TEST(an_epilogue_takes_inputs_that_broadcast) {
    FOR_CASES(150) {
        trial t = draw_for_any_path();
        const wick_tensor out = t.call.outputs[0];
        const shape whole = shape_of(out);
        wick_tensor shift =
            filled(random_input(out.dtype, between(0, 1) ? whole : random_part(dice, &whole)));
        const expectation e = expect(&t);
        t.call.inputs[3] = shift;
        t.call.epilogue = (fusion){"add", 1, 0};
        run_every_way(&t.call);
        check_ok(wick_broadcast(&shift, out.rank, out.shape, &shift));
        for (int64_t i = 0; i < count_of(out); i++)
            check_close(out, i, e.values[i] + value_at(shift, i),
                        (e.terms + 1) * e.unit * (e.magnitudes[i] + fabsl(value_at(shift, i))));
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

TEST(winograd_gives_the_epilogue_what_it_would_have_stored) {
    FOR_CASES(12) {
        trial t = draw_for_winograd((layout)between(0, 2));
        const wick_tensor out = t.call.outputs[0], residual = copy_of(out);
        t.call.params[t.params - 1].value = wick_int(PICK(2, 4));
        run_call(&t.call);
        const long double *plain = values_of(out);
        t.call.inputs[3] = residual;
        t.call.epilogue = (fusion){"add", 1, 0};
        run_every_way(&t.call);
        for (int64_t i = 0; i < count_of(out); i++)
            check_exact(out, i, plain[i] + value_at(residual, i));
    }
}
