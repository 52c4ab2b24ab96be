/* Making views, and deriving one from another. */
#include "api/api.h"

static int32_t cells[24];

static wick_tensor block(void) {
    return wick_view(cells, WICK_I32, SHAPE(2, 3, 4));
}

TEST(new_views_are_row_major) {
    wick_tensor x = block();
    check_view(&x, SHAPE(2, 3, 4), STRIDES(12, 4, 1));
    assert_true(x.data == cells && x.device.type == WICK_CPU && !x.format &&
                wick_is_contiguous(&x));
    assert_int_equal(wick_element_count(&x), 24);
    check_view(AT(wick_vector(cells, WICK_I32, 5)), SHAPE(5), STRIDES(1));

    x = wick_scalar(cells, WICK_I32);
    assert_true(x.rank == 0 && wick_element_count(&x) == 1 && wick_is_contiguous(&x));
    x = wick_view(NULL, WICK_I32, SHAPE(3, 0, 5));
    assert_true(wick_element_count(&x) == 0 && wick_is_contiguous(&x));
}

TEST(bad_shapes_give_views_that_are_refused) {
    const int64_t half = INT64_C(1) << 32;
    const wick_tensor bad[] = {
        wick_view(cells, WICK_I32, SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 1)),
        wick_view(cells, WICK_I32, -1, NULL), wick_view(cells, WICK_I32, 2, NULL),
        wick_view(cells, WICK_I32, SHAPE(half, half)), wick_vector(cells, WICK_I32, -1)};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        wick_tensor view;
        assert_int_equal(wick_element_count(&bad[i]), -1);
        assert_int_equal(wick_reverse(&bad[i], 0, &view), WICK_ERROR_SHAPE);
        assert_int_equal(wick_reshape(&bad[i], SHAPE(-1), &view), WICK_ERROR_SHAPE);
        assert_int_equal(wick_fill(NULL, wick_int(0), &bad[i]), WICK_ERROR_SHAPE);
    }
    assert_int_equal(wick_element_count(NULL), -1);
    assert_false(wick_is_contiguous(NULL));
}

TEST(axes_can_be_swapped_and_permuted) {
    wick_tensor x = block(), view;
    check_ok(wick_transpose(&x, 0, -1, &view));
    check_view(&view, SHAPE(4, 3, 2), STRIDES(1, 4, 12));
    assert_false(wick_is_contiguous(&view));
    check_ok(wick_permute(&x, (int[]){-1, 0, 1}, &x));
    check_view(&x, SHAPE(4, 2, 3), STRIDES(1, 12, 4));
    assert_ptr_equal(x.data, cells);
}

TEST(narrowing_and_reversing_move_the_data_pointer) {
    wick_tensor x = block(), view;
    check_ok(wick_narrow(&x, 1, 1, 2, &view));
    check_view(&view, SHAPE(2, 2, 4), STRIDES(12, 4, 1));
    assert_ptr_equal(view.data, cells + 4);
    check_ok(wick_narrow(&x, -1, -1, 1, &view));
    assert_ptr_equal(view.data, cells + 3);
    check_ok(wick_narrow(&x, 0, 1, 1, &view));
    assert_true(wick_is_contiguous(&view));
    check_ok(wick_narrow(&x, 2, 4, 0, &view));
    assert_int_equal(wick_element_count(&view), 0);
    check_ok(wick_reverse(&view, 2, &view));

    check_ok(wick_reverse(&x, 1, &x));
    check_view(&x, SHAPE(2, 3, 4), STRIDES(12, -4, 1));
    assert_ptr_equal(x.data, cells + 8);
    check_ok(wick_narrow(&x, 1, 2, 1, &x));
    assert_ptr_equal(x.data, cells);
}

TEST(broadcasting_uses_zero_strides) {
    wick_tensor x = wick_view(cells, WICK_I32, SHAPE(3, 1)), view;
    check_ok(wick_broadcast(&x, SHAPE(5, 3, 0), &view));
    assert_int_equal(wick_element_count(&view), 0);
    check_ok(wick_broadcast(&x, SHAPE(2, 3, 4), &x));
    check_view(&x, SHAPE(2, 3, 4), STRIDES(0, 1, 0));
}

TEST(reshaping_keeps_strides_where_it_can) {
    wick_tensor x = block(), view;
    check_ok(wick_reshape(&x, SHAPE(4, -1, 1, 2), &view));
    check_view(&view, SHAPE(4, 3, 1, 2), STRIDES(6, 2, 2, 1));
    check_ok(wick_narrow(&x, 2, 0, 2, &x));
    check_ok(wick_reshape(&x, SHAPE(6, 2), &view));
    check_view(&view, SHAPE(6, 2), STRIDES(4, 1));
    check_refused(wick_reshape(&x, SHAPE(12), &view), WICK_ERROR_SHAPE, "wick_reshape", "strides");
    check_ok(wick_reshape(AT(wick_vector(cells, WICK_I32, 1)), 0, NULL, &view));
    assert_int_equal(view.rank, 0);
    check_ok(wick_reshape(AT(wick_vector(NULL, WICK_I32, 0)), SHAPE(7, -1), &view));
    assert_true(view.shape[0] == 7 && view.shape[1] == 0);
}

/* The address of the element at a position in row-major order. */
static const int32_t *address_of(const wick_tensor *x, int64_t position) {
    const int32_t *element = x->data;
    for (int axis = x->rank - 1; axis >= 0; position /= x->shape[axis--])
        element += position % x->shape[axis] * x->strides[axis];
    return element;
}

/* Whether a row-major shape's one possible set of strides gives x's elements in order. */
static bool can_express(const wick_tensor *x, wick_tensor view) {
    for (int axis = 0; axis < view.rank; axis++)
        view.strides[axis] = address_of(x, view.strides[axis]) - address_of(x, 0);
    for (int64_t i = 0; i < wick_element_count(x); i++)
        if (address_of(&view, i) != address_of(x, i))
            return false;
    return true;
}

static int random_factors(random_state *random, int64_t count, int64_t *sizes) {
    int rank = 1 + (int)random_below(random, 4);
    for (int axis = 0; axis < rank; count /= sizes[axis++]) {
        sizes[axis] = axis == rank - 1 ? count : 1 + random_below(random, count);
        while (count % sizes[axis])
            sizes[axis]--;
    }
    return rank;
}

TEST(reshaping_fails_only_when_no_strides_would_do) {
    random_state random = seeded("wick_reshape", 0);
    for (int round = 0; round < 20000; round++) {
        int64_t sizes[WICK_MAX_RANK];
        wick_tensor view, x = wick_view(cells, WICK_I32, random_factors(&random, 24, sizes), sizes);
        int axis = (int)random_below(&random, x.rank);
        if (one_in(&random, 2))
            check_ok(wick_narrow(&x, axis, 0, (x.shape[axis] + 1) / 2, &x));
        if (one_in(&random, 2))
            check_ok(wick_transpose(&x, axis, (int)random_below(&random, x.rank), &x));
        if (one_in(&random, 3))
            check_ok(wick_reverse(&x, axis, &x));
        if (one_in(&random, 5))
            x.strides[axis] = 0;

        int rank = random_factors(&random, wick_element_count(&x), sizes);
        bool possible = can_express(&x, wick_view(x.data, WICK_I32, rank, sizes));
        assert_int_equal(wick_reshape(&x, rank, sizes, &view),
                         possible ? WICK_OK : WICK_ERROR_SHAPE);
        for (int64_t i = 0; possible && i < wick_element_count(&x); i++)
            assert_ptr_equal(address_of(&view, i), address_of(&x, i));
    }
}

TEST(bad_arguments_leave_the_view_alone) {
    const wick_status shape = WICK_ERROR_SHAPE;
    wick_tensor x = block(), view = wick_scalar(NULL, WICK_U8);
    check_refused(wick_transpose(&x, 0, 3, &view), shape, "wick_transpose", "axis", "3");
    check_refused(wick_reverse(&x, -4, &view), shape, "wick_reverse", "axis", "-4");
    check_refused(wick_permute(&x, (int[]){0, 1, -2}, &view), shape, "wick_permute", "axis");
    check_refused(wick_narrow(&x, 1, 2, 2, &view), shape, "wick_narrow");
    check_refused(wick_narrow(&x, 1, -4, 1, &view), shape, "wick_narrow");
    check_refused(wick_narrow(&x, 1, 0, -1, &view), shape, "wick_narrow");
    check_refused(wick_narrow(&x, 1, 1, INT64_MAX, &view), shape, "wick_narrow");
    check_refused(wick_narrow(&x, 1, INT64_MIN, 1, &view), shape, "wick_narrow");
    check_refused(wick_broadcast(&x, SHAPE(3, 4), &view), shape, "wick_broadcast");
    check_refused(wick_broadcast(&x, SHAPE(2, 6, 4), &view), shape, "wick_broadcast");
    check_refused(wick_broadcast(&x, SHAPE(-1, 2, 3, 4), &view), shape, "wick_broadcast");
    check_refused(wick_broadcast(&x, SHAPE(INT64_MAX, 2, 3, 4), &view), shape, "wick_broadcast");
    check_refused(wick_reshape(&x, SHAPE(5, 5), &view), shape, "wick_reshape");
    check_refused(wick_reshape(&x, SHAPE(5, -1), &view), shape, "wick_reshape");
    check_refused(wick_reshape(&x, SHAPE(-1, -1), &view), shape, "wick_reshape");
    check_refused(wick_reshape(&x, SHAPE(0, -1), &view), shape, "wick_reshape");
    check_refused(wick_reshape(&x, SHAPE(-2, -12), &view), shape, "wick_reshape");
    check_refused(wick_reshape(&x, SHAPE((INT64_C(1) << 61) + 3, 8), &view), shape, "wick_reshape");
    check_refused(wick_reshape(&x, SHAPE(24, 1, 1, 1, 1, 1, 1, 1, 1), &view), shape, "rank");

    check_refused(wick_reverse(NULL, 0, &view), WICK_ERROR_ARGUMENT, "wick_reverse", "null");
    check_refused(wick_reverse(&x, 0, NULL), WICK_ERROR_ARGUMENT, "wick_reverse", "null");
    check_refused(wick_permute(&x, NULL, &view), WICK_ERROR_ARGUMENT, "wick_permute", "null");
    assert_int_not_equal(wick_reshape(&x, 2, NULL, &view), WICK_OK);
    assert_int_not_equal(wick_broadcast(&x, 3, NULL, &view), WICK_OK);
    assert_true(view.dtype == WICK_U8 && view.rank == 0 && !view.data);
}

int run_view_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(new_views_are_row_major),
        cmocka_unit_test(bad_shapes_give_views_that_are_refused),
        cmocka_unit_test(axes_can_be_swapped_and_permuted),
        cmocka_unit_test(narrowing_and_reversing_move_the_data_pointer),
        cmocka_unit_test(broadcasting_uses_zero_strides),
        cmocka_unit_test(reshaping_keeps_strides_where_it_can),
        cmocka_unit_test(reshaping_fails_only_when_no_strides_would_do),
        cmocka_unit_test(bad_arguments_leave_the_view_alone),
    };
    return cmocka_run_group_tests_name("views", tests, NULL, NULL);
}
