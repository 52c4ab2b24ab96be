/* Maps through the rig, which shows that it works. Their own suites are in tests/kernels. */
#include "families/family.h"

FAMILY_OPS("add");

TEST(sums_are_exact_in_any_layout) {
    FOR_CASES(100) {
        const wick_dtype dtype = random_dtype("add", 1 << WICK_F32 | 1 << WICK_F16);
        const shape sizes = random_shape(dice, 2000);
        wick_tensor a = random_input(dtype, sizes), b = random_input(dtype, sizes);
        wick_tensor out = strided_tensor(dtype, sizes);
        RUN_EVERY_WAY("add", .inputs = {a, b}, .outputs = {out});
        for (int64_t i = 0; i < count_of(out); i++)
            check_exact(out, i, value_at(a, i) + value_at(b, i));
    }
}

TEST(threads_share_a_large_sum_in_place) {
    need_effort(10);
    wick_tensor x = dense_tensor(WICK_F32, SHAPE(300, 1001));
    fill_uniform(x, -1, 1);
    const long double *before = values_of(x);
    const call doubling = {"add", .inputs = {x, x}, .outputs = {x}};
    assert_true(route_of(&doubling).threads > 1 || tested.target == WICK_TARGET_CUDA);
    run_every_way(&doubling);
    for (int64_t i = 0; i < count_of(x); i++)
        check_close(x, i, 2 * before[i], 0);
}

TEST(rows_may_be_far_apart) {
    wick_tensor x = far_tensor(WICK_F32, SHAPE(2, 37)), out = far_tensor(WICK_F32, SHAPE(2, 37));
    RUN("copy", .inputs = {x}, .outputs = {out});
    check_same_bits(out, x);
}

TEST(a_sum_with_its_own_transpose_is_refused) {
    wick_tensor x = TENSOR(WICK_F32, SHAPE(2, 2), 1, 2, 3, 4), turned;
    check_ok(wick_transpose(&x, 0, 1, &turned));
    REFUSED(WICK_ERROR_OVERLAP, "overlap", "add", .inputs = {x, turned}, .outputs = {x});
    CHECK_VALUES(turned, 1, 3, 2, 4);
}
