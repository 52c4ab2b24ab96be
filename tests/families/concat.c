/* concat: each input must be, bit for bit, its part of the output. */
#include <wick/wick.h>

#include "families/family.h"

FAMILY_OPS("concat");

typedef wick_tensor maker(wick_dtype dtype, shape sizes);

/* The inputs' sizes on the axis are from `least` to `most`. They hold junk, so any bits at all. */
static void try_concat(wick_dtype dtype, shape sizes, int axis, int64_t count, int64_t least,
                       int64_t most, maker *make_input, maker *make_output) {
    wick_tensor *inputs = scratch((size_t)count, sizeof *inputs);
    int64_t total = 0;
    for (int64_t i = 0; i < count; i++) {
        total += sizes.sizes[axis] = between(least, most);
        inputs[i] = make_input(dtype, sizes);
    }
    sizes.sizes[axis] = total;
    const wick_tensor out = make_output(dtype, sizes);
    RUN_EVERY_WAY("concat", .list = inputs, .list_count = (size_t)count, .outputs = {out},
                  .params = {{"axis", wick_int(one_in(dice, 2) ? axis : axis - sizes.rank)}});
    wick_tensor part;
    for (int64_t i = 0, start = 0; i < count; start += inputs[i++].shape[axis]) {
        check_ok(wick_narrow(&out, axis, start, inputs[i].shape[axis], &part));
        check_same_bits(part, inputs[i]);
    }
}

TEST(any_axis_of_any_layout) {
    FOR_CASES(300) {
        shape sizes = random_shape(dice, 1000);
        sizes = sizes.rank ? sizes : SHAPE(7);
        const int axis = (int)between(0, sizes.rank - 1);
        try_concat(random_dtype("concat", EVERY_DTYPE), sizes, axis, between(1, 5), 0,
                   sizes.sizes[axis] + 1, one_in(dice, 3) ? dense_tensor : random_input,
                   one_in(dice, 3) ? dense_tensor : strided_tensor);
    }
}

TEST(any_number_of_inputs) {
    FOR_CASES(6) {
        try_concat(WICK_F32, SHAPE(3, 5), (int)between(0, 1), between(17, effort < 25 ? 70 : 300),
                   0, 3, random_input, strided_tensor);
    }
}

TEST(threads_share_small_and_large_inputs) {
    need_effort(25);
    FOR_CASES(12) {
        maker *make = one_in(dice, 2) ? dense_tensor : strided_tensor;
        const int64_t count = PICK(2, 3, 40), other = PICK(1, 2, 30, 1000),
                      most = 300000 / count / other;
        try_concat(WICK_F32, SHAPE(other, other), (int)between(0, 1), count, most / 2, most, make,
                   make);
    }
}

TEST(an_output_past_the_cache_is_streamed) {
    need_effort(1000);
    for (int axis = 0; axis < 2; axis++) {
        FOR_CASES(1) {
            try_concat(WICK_F64, SHAPE(301, 301), axis, 3, 3000, 4000, dense_tensor, dense_tensor);
        }
    }
}

TEST(rows_may_be_far_apart) {
    try_concat(WICK_U8, SHAPE(2, 0), 1, 2, 30, 90, far_tensor, far_tensor);
}

TEST(the_typed_function_takes_a_list) {
    const float a[] = {1, 2}, b[] = {3};
    const wick_tensor xs[] = {wick_vector(a, WICK_F32, 2), wick_vector(b, WICK_F32, 1)};
    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(3));
    check_ok(wick_concat(NULL, xs, 2, &out, NULL));
    CHECK_VALUES(out, 1, 2, 3);
    assert_int_equal(wick_concat(NULL, xs, 0, &out, NULL), WICK_ERROR_ARGUMENT);
    assert_int_equal(wick_concat(NULL, NULL, 2, &out, NULL), WICK_ERROR_ARGUMENT);
}

TEST(bad_calls_are_refused) {
    const wick_tensor a = dense_tensor(WICK_F32, SHAPE(2, 3)),
                      out = dense_tensor(WICK_F32, SHAPE(4, 3));
    const wick_tensor scalar = dense_tensor(WICK_F32, NO_AXES);
    wick_tensor half;
    check_ok(wick_narrow(&out, 0, 0, 2, &half));
    REFUSED(WICK_ERROR_SHAPE, "input 1 has shape [2, 4]*axis 0", "concat",
            .inputs = {a, dense_tensor(WICK_F32, SHAPE(2, 4))}, .outputs = {out});
    REFUSED(WICK_ERROR_SHAPE, "input 2 has shape [6]", "concat",
            .inputs = {a, a, dense_tensor(WICK_F32, SHAPE(6))}, .outputs = {out});
    REFUSED(WICK_ERROR_DTYPE, "f32*input 1 is i32*cast", "concat",
            .inputs = {a, dense_tensor(WICK_I32, SHAPE(2, 3))}, .outputs = {out});
    REFUSED(WICK_ERROR_SHAPE, "axis 2", "concat", .inputs = {a, a}, .outputs = {out},
            .params = {{"axis", wick_int(2)}});
    REFUSED(WICK_ERROR_SHAPE, "of shape []", "concat", .inputs = {scalar, scalar},
            .outputs = {out});
    REFUSED(WICK_ERROR_SHAPE, "[4, 3]*[6, 3]", "concat", .inputs = {a, a, a}, .outputs = {out});
    REFUSED(WICK_ERROR_OVERLAP, "input 1", "concat", .inputs = {a, half}, .outputs = {out});
    REFUSED(WICK_ERROR_ARGUMENT, "given 0", "concat", .outputs = {out});
}
