/* Which views of one buffer may meet in a call, and that no accepted call corrupts its input. */
#include "api/api.h"

enum {
    SIDE = 8,
    CELLS = SIDE * SIDE
};

static int32_t cells[CELLS];

static wick_tensor square(void) {
    for (int i = 0; i < CELLS; i++)
        cells[i] = i + 1;
    return wick_view(cells, WICK_I32, SHAPE(SIDE, SIDE));
}

static wick_tensor part(int axis, int64_t start, int64_t length) {
    wick_tensor x = square();
    check_ok(wick_narrow(&x, axis, start, length, &x));
    return x;
}

/* Both a call and a plan must refuse it. A plan may do so when it is made or when it is run. */
static void check_overlap_refused(const wick_op *op, wick_tensor input, wick_tensor output) {
    const char *name = operand_name(op, 1);
    wick_tensor inputs[] = {input};
    check_refused(wick_call(NULL, op, ARGS(inputs, &output, )), WICK_ERROR_OVERLAP, name,
                  "overlap*");
    wick_plan *plan = NULL;
    wick_status status = wick_plan_create(NULL, op, ARGS(inputs, &output, ), &plan);
    if (status == WICK_OK)
        status = wick_plan_run(plan, (const void *[]){input.data}, &output.data, NULL);
    wick_plan_destroy(plan);
    check_refused(status, WICK_ERROR_OVERLAP, name, "overlap*");
    for (int i = 0; i < CELLS; i++)
        assert_int_equal(cells[i], i + 1);
}

TEST(a_matrix_plus_its_own_transpose_is_refused) {
    wick_tensor x = square(), transposed;
    check_ok(wick_transpose(&x, 0, 1, &transposed));
    check_refused(wick_add(NULL, &x, &transposed, &x), WICK_ERROR_OVERLAP, "add", "overlap*",
                  operand_name(&wick_add_op, 1), operand_name(&wick_add_op, 2));
    check_overlap_refused(&wick_neg_op, transposed, x);
}

TEST(shifted_reversed_and_broadcast_views_are_refused) {
    wick_tensor reversed;
    check_ok(wick_reverse(AT(square()), 1, &reversed));
    check_overlap_refused(&wick_neg_op, reversed, square());
    check_overlap_refused(&wick_neg_op, part(0, 0, 7), part(0, 1, 7));
    check_overlap_refused(&wick_neg_op, part(1, 3, 4), part(1, 0, 4));
    check_overlap_refused(&wick_neg_op, part(0, 0, 1), square());
    check_overlap_refused(&wick_neg_op, wick_scalar(&cells[CELLS - 1], WICK_I32), square());
}

TEST(the_same_bytes_at_another_width_are_refused) {
    wick_tensor wide = square(), narrow = wide;
    narrow.dtype = WICK_I16;
    check_overlap_refused(&wick_cast_op, narrow, wide);
    check_overlap_refused(&wick_cast_op, wide, narrow);
    check_overlap_refused(&wick_cast_op, wick_scalar((char *)cells + 3, WICK_U8),
                          wick_scalar(cells, WICK_I32));
}

TEST(an_output_that_overlaps_itself_is_refused) {
    const int32_t outside = 1;
    const int64_t strides[][2] = {{0, 1}, {SIDE, 0}, {1, 1}, {3, 1}, {2, 3}};
    for (size_t i = 0; i < COUNT_OF(strides); i++) {
        wick_tensor output = part(0, 0, 4);
        output.shape[1] = 4;
        memcpy(output.strides, strides[i], sizeof strides[i]);
        check_overlap_refused(&wick_neg_op, wick_scalar(&outside, WICK_I32), output);
    }
}

TEST(views_that_are_apart_on_one_axis_are_accepted) {
    wick_tensor left = part(1, 0, 4), right = part(1, 4, 4);
    check_ok(wick_neg(NULL, &left, &right));
    check_elements(cells, 1, 2, 3, 4, -1, -2, -3, -4, 9, 10, 11, 12, -9, -10, -11, -12);

    wick_tensor top = part(0, 0, 4), bottom = part(0, 4, 4);
    check_ok(wick_neg(NULL, &bottom, &top));
    check_elements(cells, -33, -34);

    wick_tensor even = part(1, 0, 4), odd = part(1, 1, 4);
    even.shape[2] = odd.shape[2] = even.strides[2] = odd.strides[2] = 1;
    even.strides[1] = odd.strides[1] = 2;
    even.rank = odd.rank = 3;
    check_ok(wick_neg(NULL, &odd, &even));
    check_elements(cells, -2, 2, -4, 4);
}

TEST(an_output_may_be_an_input_and_inputs_may_overlap) {
    wick_tensor x = square();
    check_ok(wick_mul(NULL, &x, &x, &x));
    check_elements(cells, 1, 4, 9, 16);

    /* The stride of a unit axis means nothing. */
    wick_tensor row = part(0, 0, 1), same_row = wick_vector(cells, WICK_I32, SIDE);
    row.strides[0] = 0;
    check_ok(wick_neg(NULL, &same_row, &row));
    check_elements(cells, -1, -2, -3);

    wick_tensor first = part(0, 0, 2), second = part(0, 1, 2), last = part(0, 6, 2);
    check_ok(wick_add(NULL, &first, &second, &last));
    check_elements(&cells[6 * SIDE], 10, 12, 14);
}

static int64_t cell_of(const wick_tensor *x, int64_t position) {
    return (int32_t *)x->data - cells + position / x->shape[1] * x->strides[0] +
           position % x->shape[1] * x->strides[1];
}

/* True if no two positions write one cell, and none writes a cell that another reads. */
static bool is_safe(const wick_tensor *input, const wick_tensor *output) {
    for (int64_t i = 0; i < wick_element_count(output); i++)
        for (int64_t k = 0; k < wick_element_count(output); k++)
            if (i != k && (cell_of(output, i) == cell_of(output, k) ||
                           cell_of(output, i) == cell_of(input, k)))
                return false;
    return true;
}

TEST(no_harmful_overlap_is_accepted) {
    random_state random = seeded("overlap", 0);
    int accepted = 0;
    for (int round = 0; round < 200000; round++) {
        wick_tensor views[2] = {square()};
        for (int axis = 0; axis < 2; axis++)
            views[0].shape[axis] = 1 + random_below(&random, 3);
        for (int i = 0; i < 2; i++) {
            views[i] = views[0];
            views[i].data = cells + 24 + random_below(&random, 16);
            for (int axis = 0; axis < 2; axis++)
                if (i == 0 || one_in(&random, 4))
                    views[i].strides[axis] = random_below(&random, 13) - 6;
        }
        wick_status status = wick_neg(NULL, &views[0], &views[1]);
        if (status == WICK_ERROR_OVERLAP)
            continue;
        check_ok(status);
        check(is_safe(&views[0], &views[1]), "round %d was accepted", round);
        for (int64_t i = 0; i < wick_element_count(&views[1]); i++)
            assert_int_equal(cells[cell_of(&views[1], i)], -(cell_of(&views[0], i) + 1));
        accepted++;
    }
    assert_true(accepted > 10000);
}

int run_overlap_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_matrix_plus_its_own_transpose_is_refused),
        cmocka_unit_test(shifted_reversed_and_broadcast_views_are_refused),
        cmocka_unit_test(the_same_bytes_at_another_width_are_refused),
        cmocka_unit_test(an_output_that_overlaps_itself_is_refused),
        cmocka_unit_test(views_that_are_apart_on_one_axis_are_accepted),
        cmocka_unit_test(an_output_may_be_an_input_and_inputs_may_overlap),
        cmocka_unit_test(no_harmful_overlap_is_accepted),
    };
    return cmocka_run_group_tests_name("overlap", tests, NULL, NULL);
}
