/* selective_scan, gated_delta and their gradients, against plain loops on dual numbers. */
#include "families/family.h"

FAMILY_OPS("selective_scan", "gated_delta", "selective_scan_backward", "gated_delta_backward");

enum {
    INPUTS = 6,
    STATE = INPUTS - 1
};

/* A value and its slope by one chosen element, each with the sum of the sizes of its terms. */
typedef struct dual {
    long double value, slope, size, slope_size;
} dual;

static dual plus(dual a, dual b) {
    return (dual){a.value + b.value, a.slope + b.slope, a.size + b.size,
                  a.slope_size + b.slope_size};
}

static dual minus(dual a, dual b) {
    return plus(a, (dual){-b.value, -b.slope, b.size, b.slope_size});
}

static dual times(dual a, dual b) {
    return (dual){a.value * b.value, a.slope * b.value + a.value * b.slope, a.size * b.size,
                  a.slope_size * b.size + a.size * b.slope_size};
}

static dual exponential(dual x) {
    const long double y = expl(x.value);
    return (dual){y, y * x.slope, y, y * x.slope_size};
}

/* Each operand's axes are letters: two of batch, Steps, Lanes, and the state's Row. */
typedef struct trial {
    const struct definition *op;
    int64_t sizes[128], at[128]; /* by letter */
    wick_tensor inputs[INPUTS], results[2];
    int chosen_input;
    int64_t chosen_element;
} trial;

typedef struct definition {
    const char *name, *backward, *axes[INPUTS];
    long double ranges[INPUTS][2];
    dual (*step)(trial *t, dual *row);
} definition;

static int64_t index_here(const trial *t, wick_tensor x, const char *axes) {
    int64_t index = 0;
    axes += strlen(axes) - (size_t)x.rank;
    for (int axis = 0; axis < x.rank; axis++)
        index = index * x.shape[axis] + (x.shape[axis] == 1 ? 0 : t->at[(int)axes[axis]]);
    return index;
}

static dual input(const trial *t, int number) {
    const wick_tensor x = t->inputs[number];
    const int64_t index = x.dtype ? index_here(t, x, t->op->axes[number]) : -1;
    const long double value = x.dtype ? value_at(x, index) : 0;
    const bool is_chosen = number == t->chosen_input && index == t->chosen_element;
    return (dual){value, is_chosen, fabsl(value), is_chosen};
}

#define ALONG(t, letter)                                                                           \
    for ((t)->at[letter] = 0; (t)->at[letter] < (t)->sizes[letter]; (t)->at[letter]++)

static dual scan_step(trial *t, dual *row) {
    const dual x = input(t, 0), delta = input(t, 1);
    dual y = {0};
    ALONG(t, 'R') {
        dual *h = &row[t->at['R']];
        *h = plus(times(exponential(times(delta, input(t, 2))), *h),
                  times(times(delta, input(t, 3)), x));
        y = plus(y, times(*h, input(t, 4)));
    }
    return y;
}

static dual delta_step(trial *t, dual *row) {
    dual error = input(t, 2), y = {0};
    ALONG(t, 'R') {
        dual *s = &row[t->at['R']];
        *s = times(exponential(input(t, 3)), *s);
        error = minus(error, times(*s, input(t, 1)));
    }
    ALONG(t, 'R') {
        dual *s = &row[t->at['R']];
        *s = plus(*s, times(input(t, 1), times(input(t, 4), error)));
        y = plus(y, times(*s, input(t, 0)));
    }
    return y;
}

static const definition definitions[] = {
    {"selective_scan",
     "selective_scan_backward",
     {"ABSL", "ABSL", "LR", "ABSR", "ABSR", "ABLR"},
     {{-1, 1}, {0, 1}, {-2, 0}, {-1, 1}, {-1, 1}, {-1, 1}},
     scan_step},
    {"gated_delta",
     "gated_delta_backward",
     {"ABSR", "ABSR", "ABSL", "ABS", "ABS", "ABRL"},
     {{-1, 1}, {-0.125, 0.125}, {-1, 1}, {-1, 0}, {0, 1}, {-1, 1}},
     delta_step}};

#define EACH_OP                                                                                    \
    for (const definition *op = definitions; op < definitions + COUNT_OF(definitions); op++)

static const char *result_axes(const trial *t, int result) {
    return result == 0 ? "ABSL" : t->op->axes[STATE];
}

static shape shape_for(const trial *t, const char *axes) {
    shape sizes = {(int)strlen(axes), {0}};
    for (int axis = 0; axis < sizes.rank; axis++)
        sizes.sizes[axis] = t->sizes[(int)axes[axis]];
    return sizes;
}

static wick_tensor any_tensor(wick_dtype dtype, shape sizes) {
    return (between(0, 1) ? dense_tensor : strided_tensor)(dtype, sizes);
}

/* Any input but the one with the result's axes may be broadcast along the batch. */
static wick_tensor new_input(const trial *t, int number, wick_dtype dtype, bool may_broadcast) {
    const char *axes = t->op->axes[number];
    const int lead = t->op == definitions ? 0 : 2;
    const int way = may_broadcast && *axes == 'A' && number != lead ? (int)between(0, 5) : 0;
    shape sizes = shape_for(t, axes + (way == 1));
    if (way == 2)
        sizes.sizes[1] = 1;
    const wick_tensor x = any_tensor(dtype, sizes);
    fill_uniform(x, t->op->ranges[number][0], t->op->ranges[number][1]);
    return x;
}

/* `sizes` has those of A, B, S, L and R. */
static trial new_trial(const definition *op, wick_dtype dtype, shape sizes, bool may_broadcast) {
    const wick_dtype carried = dtype == WICK_F64 ? WICK_F64 : WICK_F32;
    trial t = {op, .chosen_input = -1};
    for (int i = 0; i < sizes.rank; i++)
        t.sizes[(int)"ABSLR"[i]] = sizes.sizes[i];
    for (int i = 0; i < INPUTS; i++)
        t.inputs[i] = new_input(&t, i, i == STATE ? carried : dtype, may_broadcast);
    for (int i = 0; i < 2; i++)
        t.results[i] = any_tensor(i ? carried : dtype, shape_for(&t, result_axes(&t, i)));
    return t;
}

static trial random_trial(const definition *op, bool may_broadcast) {
    const shape sizes = SHAPE(PICK(1, 1, 2), PICK(1, 2, 3), PICK(1, 1, 2, 9, 35),
                              PICK(1, 5, 32, 33, 64), PICK(1, 3, 8, 16, 21));
    return new_trial(op, random_dtype(op->name, FLOATS), sizes, may_broadcast);
}

static call forward_call(const trial *t) {
    call asked = {t->op->name, .outputs = {t->results[0], t->results[1]}};
    memcpy(asked.inputs, t->inputs, sizeof t->inputs);
    return asked;
}

/* The roundings that any one term goes through, times their size. */
static long double allowance(const trial *t, int64_t further_terms) {
    const int64_t depth = (t->sizes['S'] + 1) * (t->sizes['R'] + 12) + further_terms;
    return (long double)depth * (t->results[1].dtype == WICK_F64 ? 0x1p-53L : 0x1p-24L);
}

/* Checks an element of a result; or if there is a loss, takes it as the gradient of that element.
 */
static void meet(const trial *t, int result, dual x, dual *loss) {
    const wick_tensor own = t->results[result];
    const int64_t index = index_here(t, own, result_axes(t, result));
    const long double value = value_at(own, index);
    if (loss)
        *loss = plus(*loss, times(x, (dual){value, 0, fabsl(value), 0}));
    else
        check_close(own, index, x.value, allowance(t, 0) * x.size);
}

static void follow_definition(trial *t, dual *loss) {
    dual *row = scratch((size_t)t->sizes['R'] + 1, sizeof *row);
    ALONG(t, 'A') ALONG(t, 'B') ALONG(t, 'L') {
        ALONG(t, 'R') row[t->at['R']] = input(t, STATE);
        ALONG(t, 'S') meet(t, 0, t->op->step(t, row), loss);
        ALONG(t, 'R') meet(t, 1, row[t->at['R']], loss);
    }
}

static void try_forward(trial t) {
    const call asked = forward_call(&t);
    run_every_way(&asked);
    follow_definition(&t, NULL);
}

/* It checks the last element of each gradient, or one at random. */
static void try_backward(trial t) {
    call asked = {t.op->backward, .inputs = {t.results[0], t.results[1]}};
    for (int i = 0; i < 2; i++)
        fill_uniform(t.results[i], -1, 1);
    for (int i = 0; i < INPUTS; i++) {
        const wick_tensor x = asked.inputs[2 + i] = t.inputs[i];
        asked.outputs[i] = x.dtype ? any_tensor(x.dtype, shape_of(x))
                                   : dense_tensor(t.results[1].dtype, SHAPE(0, 0));
    }
    run_every_way(&asked);
    for (int i = 0; i < INPUTS; i++) {
        const int64_t last = count_of(asked.outputs[i]) - 1;
        dual loss = {0};
        if (last < 0)
            continue;
        t.chosen_input = i;
        t.chosen_element = between(0, 2) ? between(0, last) : last;
        follow_definition(&t, &loss);
        check_close(asked.outputs[i], t.chosen_element, loss.slope,
                    allowance(&t, count_of(t.results[0])) * loss.slope_size);
    }
}

TEST(steps_follow_the_definition_in_any_layout) {
    FOR_CASES(60)
        EACH_OP {
            trial t = random_trial(op, true);
            if (between(0, 3) == 0)
                t.inputs[STATE] = (wick_tensor){0};
            try_forward(t);
        }
}

TEST(gradients_are_the_slopes_of_the_definition) {
    FOR_CASES(25)
        EACH_OP {
            trial t = random_trial(op, true);
            if (between(0, 3) == 0)
                t.inputs[STATE] = (wick_tensor){0};
            try_backward(t);
        }
}

/* The last two rows are the longest that a GPU keeps in registers, and one more. */
TEST(many_lanes_and_long_rows) {
    const shape sizes[] = {SHAPE(1, 1, 12, 600, 16), SHAPE(1, 1, 4, 40, 128),
                           SHAPE(1, 1, 3, 33, 256), SHAPE(1, 2, 10, 3, 257)};
    need_effort(10);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        EACH_OP {
            try_forward(new_trial(op, WICK_F32, sizes[i], false));
            try_backward(new_trial(op, WICK_F32, sizes[i], false));
        }
}

TEST(any_axis_may_be_empty) {
    for (int axis = 1; axis < 5; axis++)
        EACH_OP {
            shape sizes = SHAPE(2, 2, 3, 32, 4);
            sizes.sizes[axis] = 0;
            try_forward(new_trial(op, WICK_F32, sizes, true));
            try_backward(new_trial(op, WICK_F32, sizes, true));
        }
}

static wick_tensor some_steps(wick_tensor x, const char *axes, int64_t first, int64_t count) {
    const char *steps = strchr(axes, 'S');
    if (steps)
        assert_int_equal(wick_narrow(&x, (int)(steps - axes), first, count, &x), WICK_OK);
    return x;
}

TEST(two_calls_in_place_give_the_bits_of_one) {
    FOR_CASES(30)
        EACH_OP {
            const trial whole = random_trial(op, false);
            const int64_t steps = whole.sizes['S'], cut = between(0, steps);
            const wick_tensor y = any_tensor(whole.results[0].dtype, shape_of(whole.results[0]));
            call asked = forward_call(&whole);
            run_call(&asked);
            for (int part = 0; part < 2; part++) {
                const int64_t first = part ? cut : 0, count = part ? steps - cut : cut;
                for (int i = 0; i < INPUTS; i++)
                    asked.inputs[i] = some_steps(whole.inputs[i], op->axes[i], first, count);
                asked.outputs[0] = some_steps(y, "ABSL", first, count);
                asked.outputs[1] = whole.inputs[STATE];
                run_call(&asked);
            }
            check_same_bits(y, whole.results[0]);
            check_same_bits(whole.inputs[STATE], whole.results[1]);
        }
}

TEST(a_lane_does_not_see_another_lanes_nan) {
    trial t = new_trial(definitions, WICK_F32, SHAPE(1, 1, 3, 9, 4), false);
    set_value(t.inputs[0], INDEX(t.inputs[0], 0, 0, 1, 8), NAN);
    try_forward(t);
}

TEST(offsets_may_pass_32_bits) {
    trial t = new_trial(definitions, WICK_F32, SHAPE(2, 1, 2, 32, 4), false);
    t.inputs[STATE] = far_tensor(WICK_F32, shape_of(t.inputs[STATE]));
    t.results[0] = far_tensor(WICK_F32, shape_of(t.results[0]));
    fill_uniform(t.inputs[STATE], -1, 1);
    try_forward(t);
}

static void check_refused(const trial *t, int number, wick_tensor x, wick_status status,
                          const char *words) {
    call asked = forward_call(t);
    asked.inputs[number] = x;
    check_refusal(status, words, &asked);
}

TEST(inputs_that_do_not_fit_are_refused) {
    const trial t = new_trial(definitions, WICK_F32, SHAPE(1, 2, 3, 5, 4), false);
    check_refused(&t, 3, random_input(WICK_F32, SHAPE(2, 4, 4)), WICK_ERROR_SHAPE,
                  "b has shape [2, 4, 4], but must be [..., steps, size] with steps = 3");
    check_refused(&t, 2, random_input(WICK_F32, SHAPE(6, 4)), WICK_ERROR_SHAPE,
                  "a has shape [6, 4], but must be [channels, size] with channels = 5");
    check_refused(&t, 1, random_input(WICK_F32, SHAPE(5)), WICK_ERROR_SHAPE,
                  "delta has shape [5], but must be [..., steps, channels]");
    check_refused(&t, STATE, random_input(WICK_F32, SHAPE(2, 4, 5)), WICK_ERROR_SHAPE,
                  "state has shape [2, 4, 5], but must be [..., channels, size] with channels = 5");
    check_refused(&t, 4, random_input(WICK_F32, SHAPE(3, 3, 4)), WICK_ERROR_SHAPE,
                  "c has shape *its sizes [3] must broadcast to [1, 2]");
    check_refused(&t, 0, t.results[0], WICK_ERROR_OVERLAP, "y overlaps x");
}
