/* Counts past 2^32. This needs 8 GiB of memory. */
#include "api/api.h"

#define FAR (INT64_C(1) << 32)

TEST(a_map_over_more_than_2_to_the_32_bytes) {
    uint8_t *bytes = allocate_zeros((size_t)FAR + 2, 1), one = 1, rounds = 0;
    wick_tensor all = wick_vector(bytes, WICK_U8, FAR + 1);
    for (wick_target target = WICK_TARGET_BEST; next_target(&target);) {
        for (int threads = 1; threads <= 3; threads += 2) {
            wick_context *context =
                make_context(WICK_OPTIONS(wick_context_options, target, threads));
            check_ok(wick_add(context, &all, AT(wick_scalar(&one, WICK_U8)), &all));
            wick_context_destroy(context);
            assert_int_equal(bytes[FAR], ++rounds);
        }
    }
    assert_int_equal(memcmp(bytes, bytes + 1, (size_t)FAR), 0);
    assert_int_equal(bytes[FAR + 1], 0);
    free(bytes);
}

/* Ones, but for a 9 just past 2^32. It is a whole number of rows of 64. */
static const int64_t COUNT = FAR + 128, PEAK = FAR + 70;

static int make_ones(void **state) {
    uint8_t *bytes = *state = memset(allocate_zeros((size_t)COUNT, 1), 1, (size_t)COUNT);
    bytes[PEAK] = 9;
    return 0;
}

static int free_ones(void **state) {
    free(*state);
    return 0;
}

static void reductions_reach_the_far_end(void **state) {
    const wick_tensor all = wick_vector(*state, WICK_U8, COUNT);
    const wick_tensor rows = wick_view(*state, WICK_U8, SHAPE(COUNT / 64, 64));
    uint64_t total = 0, columns[64] = {0};
    int64_t place = 0;
    check_ok(wick_sum(NULL, &all, AT(wick_scalar(&total, WICK_U64)), NULL));
    check_ok(wick_argmax(NULL, &all, AT(wick_scalar(&place, WICK_I64)), NULL));
    check_ok(wick_sum(NULL, &rows, AT(VECTOR(columns, WICK_U64)),
                      WICK_OPTIONS(wick_sum_options, .axis = wick_int(0))));
    assert_int_equal(total, COUNT + 8);
    assert_int_equal(place, PEAK);
    for (int i = 0; i < 64; i++)
        assert_int_equal(columns[i], COUNT / 64 + (i == PEAK % 64 ? 8 : 0));
}

static void lookups_and_topk_reach_the_far_end(void **state) {
    const wick_tensor all = wick_vector(*state, WICK_U8, COUNT);
    int64_t places[] = {PEAK - FAR, PEAK};
    uint8_t found[2] = {0};
    const wick_tensor indices = VECTOR(places, WICK_I64), values = VECTOR(found, WICK_U8);
    check_ok(
        wick_call_by_name(NULL, "index_select",
                          ARGS(((wick_tensor[]){all, indices}), &values,
                               .params = &(wick_param){"axis", wick_int(0)}, .param_count = 1)));
    check_elements(found, 1, 9);
    check_ok(wick_topk(NULL, &all, wick_int(2), &values, &indices, NULL));
    check_elements(places, PEAK, 0);
}

static void a_transpose_and_a_product_reach_the_far_end(void **state) {
    wick_tensor rows = wick_view(*state, WICK_U8, SHAPE(COUNT / 64, 64));
    uint8_t *copy = allocate_zeros((size_t)COUNT, 1), weights[64] = {[70 % 64] = 2};
    int32_t *sums = (int32_t *)copy;
    check_ok(wick_matmul(NULL, &rows, AT(VECTOR(weights, WICK_U8)),
                         AT(wick_vector(sums, WICK_I32, COUNT / 64)), NULL));
    check_elements(sums + PEAK / 64 - 1, 2, 18);
    check_ok(wick_transpose(&rows, 0, 1, &rows));
    check_ok(wick_copy(NULL, &rows, AT(wick_view(copy, WICK_U8, 2, rows.shape))));
    assert_ptr_equal(memchr(copy, 9, (size_t)COUNT), copy + PEAK % 64 * (COUNT / 64) + PEAK / 64);
    assert_null(memchr(copy, 0, (size_t)COUNT));
    free(copy);
}

#define ON_ONES(test) cmocka_unit_test_setup_teardown(test, make_ones, free_ones)

int run_huge_tests(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_map_over_more_than_2_to_the_32_bytes),
                                       ON_ONES(reductions_reach_the_far_end),
                                       ON_ONES(lookups_and_topk_reach_the_far_end),
                                       ON_ONES(a_transpose_and_a_product_reach_the_far_end)};
    return cmocka_run_group_tests_name("huge", tests, NULL, NULL);
}
