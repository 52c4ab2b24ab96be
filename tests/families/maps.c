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

/* A batch of matrices, whose rows or else columns are adjacent, some elements into its buffer. */
static wick_tensor matrices(wick_dtype dtype, shape sizes, bool is_turned, size_t offset) {
    arrangement how = row_major();
    how.order[1] = is_turned ? 2 : 1;
    how.order[2] = is_turned ? 1 : 2;
    how.before = offset;
    return arranged_tensor(dtype, sizes, how);
}

/* On CUDA each row starts with a short pack, and a term that is out of step with that is gathered.
 */
TEST(long_rows_may_start_anywhere) {
    FOR_DTYPES(dtype, "add", 1 << WICK_F16 | 1 << WICK_F32) {
        FOR_CASES(200) {
            const shape sizes = SHAPE(1, between(1, 9), between(512, 530));
            const size_t offset = (size_t)between(0, 7);
            const wick_tensor a = matrices(dtype, sizes, false, offset);
            const wick_tensor out = between(0, 1) ? a : matrices(dtype, sizes, false, offset);
            const shape part = SHAPE(1, PICK(1, sizes.sizes[1]), PICK(1, sizes.sizes[2]));
            wick_tensor b = matrices(dtype, part, false, (size_t)between(0, 7)), whole;
            fill_any(a);
            fill_uniform(b, -1, 1);
            check_ok(wick_broadcast(&b, sizes.rank, sizes.sizes, &whole));
            const long double *before = values_of(a);
            RUN("add", .inputs = {a, b}, .outputs = {out});
            for (int64_t i = 0; i < count_of(out); i++)
                check_exact(out, i, before[i] + value_at(whole, i));
        }
    }
}

/* Each kind of tile on CUDA: of whole squares or not, and with few channels on either side. */
static const shape tiled[] = {{3, {1, 136, 132}}, {3, {2, 67, 131}}, {3, {2, 3, 1500}},
                              {3, {2, 1500, 3}},  {3, {1, 700, 6}},  {3, {3, 19, 90}},
                              {3, {2, 260, 12}},  {3, {2, 40, 68}},  {3, {17, 16, 16}}};

TEST(transposed_copies_keep_every_bit) {
    FOR_DTYPES(dtype, "copy", 1 << WICK_U8 | 1 << WICK_F16 | 1 << WICK_F32 | 1 << WICK_F64) {
        for (size_t i = 0; i <= COUNT_OF(tiled); i++) {
            const shape sizes = tiled[i % COUNT_OF(tiled)];
            const wick_tensor x = matrices(dtype, sizes, true, i == COUNT_OF(tiled));
            const wick_tensor out = matrices(dtype, sizes, false, 0);
            fill_any(x);
            if (tested.target == WICK_TARGET_CUDA)
                assert_string_equal(ROUTE("copy", .inputs = {x}, .outputs = {out}).variant,
                                    "transposed");
            RUN("copy", .inputs = {x}, .outputs = {out});
            check_same_bits(out, x);
        }
    }
}

TEST(a_transposed_cast_changes_the_size_of_elements) {
    FOR_DTYPES(dtype, "cast", 1 << WICK_U8 | 1 << WICK_F64) {
        for (size_t i = 0; i < 4; i++) {
            const wick_tensor x = matrices(dtype, tiled[i], true, 0);
            const wick_tensor out = matrices(WICK_F32, tiled[i], false, 0);
            fill_any(x);
            RUN("cast", .inputs = {x}, .outputs = {out});
            for (int64_t j = 0; j < count_of(x); j++)
                check_exact(out, j, value_at(x, j));
        }
    }
}

/* The other term is the output itself, a row, a column, or in any layout. */
TEST(a_transposed_term_is_added_to_any_other) {
    FOR_DTYPES(dtype, "add", 1 << WICK_F16) {
        for (size_t i = 0; i < 4 * COUNT_OF(tiled); i++) {
            const shape sizes = tiled[i / 4];
            const wick_tensor b = matrices(dtype, sizes, true, 0);
            const wick_tensor out = matrices(dtype, sizes, false, 0);
            wick_tensor a = i % 4 == 0   ? out
                            : i % 4 == 1 ? dense_tensor(dtype, SHAPE(sizes.sizes[2]))
                            : i % 4 == 2 ? dense_tensor(dtype, SHAPE(sizes.sizes[1], 1))
                                         : strided_tensor(dtype, sizes),
                        whole;
            fill_uniform(a, -1, 1);
            fill_any(b);
            check_ok(wick_broadcast(&a, sizes.rank, sizes.sizes, &whole));
            const long double *before = values_of(whole);
            RUN("add", .inputs = {a, b}, .outputs = {out});
            for (int64_t j = 0; j < count_of(out); j++)
                check_exact(out, j, before[j] + value_at(b, j));
        }
    }
}
