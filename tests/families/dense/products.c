/* matmul and linear against plain loops, on every path, dtype and layout. */
#include "dense.h"

static const wick_tensor none;

static shape joined(shape batch, shape last) {
    for (int i = 0; i < last.rank; i++)
        batch.sizes[batch.rank++] = last.sizes[i];
    return batch;
}

static shape random_batch(void) {
    shape batch = {(int)PICK(0, 0, 0, 1, 2), {between(1, 3), between(1, 2)}};
    return batch;
}

static void check_matmul(wick_tensor a, wick_tensor b, wick_tensor out) {
    RUN_EVERY_WAY("matmul", .inputs = {a, b}, .outputs = {out});
    check_product(out, multiply(a, b, none));
}

static void check_linear(wick_tensor x, wick_tensor weight, wick_tensor bias, wick_tensor out,
                         bool packs) {
    RUN_EVERY_WAY("linear", .inputs = {x, weight, bias}, .outputs = {out}, .packs = packs);
    check_product(out, multiply(x, transposed(weight), bias));
}

TEST(matmul_in_any_layout) {
    FOR_CASES(500) {
        const mix t = random_mix("matmul");
        const extents e = random_extents();
        const shape batch = random_batch(), part = random_part(dice, &batch);
        const bool a_is_whole = between(0, 1);
        check_matmul(
            random_matrix(t.a, joined(a_is_whole ? batch : part, SHAPE(e.rows, e.depth))),
            random_matrix(t.b, joined(a_is_whole ? part : batch, SHAPE(e.depth, e.columns))),
            random_output(t.out, joined(batch, SHAPE(e.rows, e.columns))));
    }
}

TEST(linear_in_any_layout_packed_or_not) {
    FOR_CASES(500) {
        const mix t = random_mix("linear");
        const extents e = random_extents();
        const shape batch = random_batch();
        check_linear(random_matrix(t.a, joined(batch, SHAPE(e.rows, e.depth))),
                     random_matrix(t.b, SHAPE(e.columns, e.depth)),
                     between(0, 2) ? random_matrix(t.bias, SHAPE(e.columns)) : none,
                     random_output(t.out, joined(batch, SHAPE(e.rows, e.columns))), between(0, 1));
    }
}

/* Each is past a block in two directions, and worth several threads. */
TEST(large_products_span_blocks_and_threads) {
    static const extents sizes[] = {{70, 530, 150}, {1, 4200, 300}, {5, 70, 4200},  {530, 520, 20},
                                    {9, 4200, 40},  {20, 2100, 70}, {300, 20, 1100}};
    need_effort(25);
    FOR_CASES(14) {
        const mix t = random_mix("linear");
        const extents e = sizes[rounds.left % COUNT_OF(sizes)];
        check_linear(random_matrix(t.a, SHAPE(e.rows, e.depth)),
                     random_matrix(t.b, SHAPE(e.columns, e.depth)),
                     random_matrix(t.bias, SHAPE(e.columns)),
                     random_output(t.out, SHAPE(e.rows, e.columns)), between(0, 2) == 0);
    }
}

static wick_tensor with_unit_axis(wick_tensor x, bool is_first) {
    const int64_t sizes[] = {is_first ? 1 : x.shape[0], is_first ? x.shape[0] : 1};
    check_ok(wick_reshape(&x, 2, sizes, &x));
    return x;
}

TEST(a_vector_has_no_axis_in_the_result) {
    FOR_CASES(30) {
        const mix t = random_mix("matmul");
        const int64_t depth = between(0, 70), lines = between(1, 20);
        const wick_tensor u = random_input(t.a, SHAPE(depth)), v = random_input(t.b, SHAPE(depth));
        const wick_tensor a = random_matrix(t.a, SHAPE(2, lines, depth));
        const wick_tensor b = random_matrix(t.b, SHAPE(2, depth, lines));
        const wick_tensor out = random_output(t.out, SHAPE(2, lines));
        const wick_tensor scalar = dense_tensor(t.out, NO_AXES);
        RUN("matmul", .inputs = {u, b}, .outputs = {out});
        check_product(out, multiply(with_unit_axis(u, true), b, none));
        RUN("matmul", .inputs = {a, v}, .outputs = {out});
        check_product(out, multiply(a, with_unit_axis(v, false), none));
        RUN("matmul", .inputs = {u, v}, .outputs = {scalar});
        check_product(scalar, multiply(with_unit_axis(u, true), with_unit_axis(v, false), none));
        const wick_tensor weight = random_matrix(t.b, SHAPE(lines, depth));
        const wick_tensor row = random_output(t.out, SHAPE(lines));
        RUN("linear", .inputs = {u, weight}, .outputs = {row});
        check_product(row, multiply(with_unit_axis(u, true), transposed(weight), none));
    }
}

TEST(batches_have_up_to_six_axes) {
    FOR_CASES(10) {
        const mix t = random_mix("matmul");
        check_matmul(random_input(t.a, SHAPE(2, 1, 2, 1, 2, 3, 2, 5)),
                     random_input(t.b, SHAPE(2, 2, 1, 1, 1, 5, 3)),
                     strided_tensor(t.out, SHAPE(2, 2, 2, 1, 2, 3, 2, 3)));
        check_linear(random_input(t.a, SHAPE(2, 2, 2, 2, 2, 2, 2, 5)),
                     random_input(t.b, SHAPE(3, 5)), none,
                     strided_tensor(t.out, SHAPE(2, 2, 2, 2, 2, 2, 2, 3)), false);
    }
}

TEST(rows_may_be_far_apart) {
    const wick_tensor a = far_tensor(WICK_F32, SHAPE(2, 37)),
                      b = far_tensor(WICK_F32, SHAPE(2, 37));
    const wick_tensor out = far_tensor(WICK_F32, SHAPE(2, 2));
    const wick_tensor outer = dense_tensor(WICK_F32, SHAPE(37, 37));
    fill_uniform(a, -1, 1);
    fill_uniform(b, -1, 1);
    RUN("matmul", .inputs = {a, transposed(b)}, .outputs = {out});
    check_product(out, multiply(a, transposed(b), none));
    RUN("matmul", .inputs = {transposed(a), b}, .outputs = {outer});
    check_product(outer, multiply(transposed(a), b, none));
}
