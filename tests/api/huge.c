/* Counts past 2^32. This needs 4 GiB of memory. */
#include "api/api.h"

static const int64_t FAR = INT64_C(1) << 32;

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

int run_huge_tests(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_map_over_more_than_2_to_the_32_bytes)};
    return cmocka_run_group_tests_name("huge", tests, NULL, NULL);
}
