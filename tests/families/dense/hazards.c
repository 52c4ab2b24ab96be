/* Where other libraries' products have gone wrong, and what is refused. */
#include "dense.h"

static const wick_tensor none;

TEST(the_stride_of_a_single_row_means_nothing) {
    wick_tensor a = TENSOR(WICK_F32, SHAPE(1, 3, 4), 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11);
    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(1, 2));
    check_ok(wick_narrow(&a, 1, 2, 1, &a));
    a.rank = 2, a.shape[1] = 4, a.strides[1] = 1;
    RUN("matmul", .inputs = {a, filled(WICK_F32, SHAPE(4, 2), 1)}, .outputs = {out});
    CHECK_VALUES(out, 38, 38);
}

TEST(a_broadcast_scalar_counts_for_every_element) {
    wick_tensor a = TENSOR(WICK_F32, NO_AXES, 2);
    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(1));
    check_ok(wick_broadcast(&a, 2, (const int64_t[]){1, 64}, &a));
    RUN("matmul", .inputs = {a, filled(WICK_F32, SHAPE(64), 1)}, .outputs = {out});
    CHECK_VALUES(out, 128);
}

TEST(what_the_output_held_is_ignored) {
    FOR_CASES(20) {
        const extents e = random_extents();
        const wick_tensor out = filled(WICK_F32, SHAPE(e.rows, e.columns), 0);
        for (int64_t i = 0; i < count_of(out); i++)
            set_value(out, i, NAN);
        RUN("matmul", .outputs = {out},
            .inputs = {filled(WICK_F32, SHAPE(e.rows, e.depth), 1),
                       filled(WICK_F32, SHAPE(e.depth, e.columns), 1)});
        check_all(out, (long double)e.depth);
    }
}

TEST(an_empty_depth_gives_zeros_or_the_bias) {
    const wick_tensor x = dense_tensor(WICK_F32, SHAPE(2, 0));
    const wick_tensor weight = dense_tensor(WICK_F32, SHAPE(2, 0));
    const wick_tensor out = strided_tensor(WICK_F32, SHAPE(2, 2));
    RUN_EVERY_WAY("matmul", .inputs = {x, transposed(weight)}, .outputs = {out});
    check_all(out, 0);
    RUN_EVERY_WAY("linear", .inputs = {x, weight, TENSOR(WICK_F32, SHAPE(2), 3, 4)},
                  .outputs = {out}, .packs = true);
    CHECK_VALUES(out, 3, 4, 3, 4);
}

/* Ones, in either order, with a NaN just past the end of each line. */
static wick_tensor ones_among_nans(wick_dtype dtype, int64_t lines, int64_t depth) {
    wick_tensor x = between(0, 2) ? dense_tensor(dtype, SHAPE(lines, depth + 1))
                                  : transposed(dense_tensor(dtype, SHAPE(depth + 1, lines)));
    for (int64_t i = 0; i < count_of(x); i++)
        set_value(x, i, i % (depth + 1) < depth ? 1 : NAN);
    check_ok(wick_narrow(&x, 1, 0, depth, &x));
    return x;
}

/* A zero that was skipped would hide the NaN, and padding that met the infinity would add one. */
TEST(infinities_and_nans_reach_only_their_own_sums) {
    FOR_CASES(150) {
        const wick_dtype a = random_dtype("linear", 1 << WICK_F32 | 1 << WICK_BF16 | 1 << WICK_F16);
        const mix t = {a, a == WICK_F32 ? (wick_dtype)PICK(a, WICK_BF16) : a, WICK_F32, WICK_F32};
        const extents e = random_extents();
        if (e.rows * e.depth * e.columns == 0 || !is_built("linear", t))
            continue;
        const wick_tensor x = ones_among_nans(t.a, e.rows, e.depth);
        const wick_tensor weight = ones_among_nans(t.b, e.columns, e.depth);
        const wick_tensor out = random_output(t.out, SHAPE(e.rows, e.columns));
        const bool is_in_x = between(0, 1);
        const wick_tensor infinite = is_in_x ? x : weight;
        set_value(infinite,
                  between(0, 3) ? count_of(infinite) - 1 : between(0, count_of(infinite) - 1),
                  between(0, 3) ? INFINITY : NAN);
        set_value(is_in_x ? weight : x, e.depth - 1, 0);
        RUN("linear", .inputs = {x, weight}, .outputs = {out}, .packs = between(0, 1),
            .params = {{between(0, 1) ? "precision" : NULL, wick_dtype_value(WICK_BF16)}});
        const truth expected = multiply(x, transposed(weight), none);
        for (int64_t i = 0; i < count_of(out); i++)
            check_exact(out, i, expected.values[i]);
    }
}

TEST(halves_are_summed_in_f32) {
    const wick_tensor out = dense_tensor(WICK_F16, SHAPE(7, 2));
    RUN("matmul", .outputs = {out},
        .inputs = {filled(WICK_F16, SHAPE(7, 4096), 1), filled(WICK_F16, SHAPE(4096, 2), 1)});
    check_all(out, 4096);
}

TEST(shapes_that_do_not_fit_are_refused) {
    const wick_tensor a = random_input(WICK_F32, SHAPE(2, 3));
    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(2, 2));
    REFUSED(WICK_ERROR_SHAPE, "a has shape [2, 3] and b has shape [2, 3], but their inner sizes",
            "matmul", .inputs = {a, a}, .outputs = {out});
    REFUSED(WICK_ERROR_SHAPE, "b has shape [], but each needs at least one axis", "matmul",
            .inputs = {a, random_input(WICK_F32, NO_AXES)}, .outputs = {out});
    REFUSED(
        WICK_ERROR_SHAPE, "[2, 2, 3] and b has shape [3, 3, 2], but their batch axes", "matmul",
        .inputs = {random_input(WICK_F32, SHAPE(2, 2, 3)), random_input(WICK_F32, SHAPE(3, 3, 2))},
        .outputs = {out});
    REFUSED(WICK_ERROR_SHAPE, "out has shape [2, 2], but the result has shape [3, 3]", "matmul",
            .inputs = {transposed(a), a}, .outputs = {out});
    REFUSED(WICK_ERROR_SHAPE, "x has shape [2, 3] and weight has shape [3, 2]", "linear",
            .inputs = {a, transposed(a)}, .outputs = {out});
    REFUSED(WICK_ERROR_SHAPE, "weight has shape [3], but must be", "linear",
            .inputs = {a, random_input(WICK_F32, SHAPE(3))}, .outputs = {out});
    REFUSED(WICK_ERROR_SHAPE, "bias has shape [3], but*[2, 3]", "linear",
            .inputs = {a, a, random_input(WICK_F32, SHAPE(3))}, .outputs = {out});
}

TEST(dtypes_are_not_promoted) {
    const wick_tensor a = random_input(WICK_F32, SHAPE(2, 2));
    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(2, 2));
    REFUSED(WICK_ERROR_DTYPE, "b is f64*cast", "matmul",
            .inputs = {a, random_input(WICK_F64, SHAPE(2, 2))}, .outputs = {out});
    REFUSED(WICK_ERROR_DTYPE, "out_dtype is f16, but out is f32", "linear", .inputs = {a, a, none},
            .outputs = {out}, .params = {{"out_dtype", wick_dtype_value(WICK_F16)}});
}

TEST(the_output_may_not_be_a_factor) {
    const wick_tensor a = random_input(WICK_F32, SHAPE(2, 2));
    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(2, 2));
    REFUSED(WICK_ERROR_OVERLAP, "out overlaps a", "matmul", .inputs = {out, a}, .outputs = {out});
    REFUSED(WICK_ERROR_OVERLAP, "out overlaps weight", "linear", .inputs = {a, out},
            .outputs = {out});
}
