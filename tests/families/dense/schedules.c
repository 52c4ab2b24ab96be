/* CUDA kernels that are compiled for their call. Products as small as the other tests' run on the
 * general ones, so these ask for a schedule. */
#include "dense.h"

static const wick_tensor none;

static const mix mixes[] = {
    {WICK_F16, WICK_F16, WICK_F16, WICK_F16}, {WICK_I8, WICK_I8, WICK_I32, WICK_I32},
    {WICK_F32, WICK_F32, WICK_F32, WICK_F32}, {WICK_BF16, WICK_BF16, WICK_F32, WICK_F32},
    {WICK_U8, WICK_I8, WICK_I32, WICK_F16},   {WICK_F32, WICK_F16, WICK_F16, WICK_F32},
    {WICK_F64, WICK_F64, WICK_F64, WICK_F64}, {WICK_BF16, WICK_BF16, WICK_BF16, WICK_BF16},
    {WICK_I8, WICK_U8, WICK_I32, WICK_F32},   {WICK_F32, WICK_BF16, WICK_F32, WICK_F32},
    {WICK_U8, WICK_U8, WICK_U8, WICK_U8},     {WICK_I16, WICK_I16, WICK_I16, WICK_I16},
    {WICK_U32, WICK_U32, WICK_U32, WICK_U32}, {WICK_I64, WICK_I64, WICK_I64, WICK_I64}};

/* Its first element is `skipped` past a multiple of 16 bytes. */
static wick_tensor matrix(wick_dtype dtype, int64_t lines, int64_t length, bool is_turned,
                          int64_t skipped) {
    wick_tensor x = dense_tensor(dtype, SHAPE(lines * length + 16 - lines * length % 16));
    if (is_float(dtype))
        fill_uniform(x, -1, 1);
    else
        fill_any(x);
    check_ok(wick_narrow(&x, 0, skipped, lines * length, &x));
    check_ok(
        wick_reshape(&x, 2, (is_turned ? SHAPE(length, lines) : SHAPE(lines, length)).sizes, &x));
    return is_turned ? transposed(x) : x;
}

/* A bit of `turned` is set for each of x, w and the output that lies in columns. */
static call layer(mix t, extents e, int64_t turned) {
    return (call){"linear",
                  .inputs = {matrix(t.a, e.rows, e.depth, turned & 1, 0),
                             matrix(t.b, e.columns, e.depth, turned & 2, 0),
                             random_input(t.bias, SHAPE(e.columns))},
                  .outputs = {matrix(t.out, e.rows, e.columns, turned & 4, 0)}};
}

static truth truth_of(const call *c) {
    return multiply(c->inputs[0], transposed(c->inputs[1]), c->inputs[2]);
}

static void check_every_schedule(mix t, extents e, int64_t turned) {
    const call c = layer(t, e, turned);
    const int count = count_schedules(&c);
    const truth expected = truth_of(&c);
    for (int candidate = 0; candidate < count; candidate++) {
        fill_any(c.outputs[0]);
        use_schedule(candidate);
        run_call(&c);
        check_product(c.outputs[0], expected);
    }
}

TEST(every_schedule_is_right) {
    check_every_schedule(mixes[0], (extents){130, 168, 264}, 0);
    FOR_CASES(1) {
        need_effort(100);
        for (size_t i = 0; i < COUNT_OF(mixes); i++)
            check_every_schedule(mixes[i], (extents){PICK(3, 144), 176, 272}, between(0, 7));
    }
}

TEST(each_factor_and_the_output_may_lie_either_way) {
    FOR_CASES(20) {
        const mix t = mixes[rounds.left % COUNT_OF(mixes)];
        for (int turned = 0; turned < (effort < 100 ? 1 : 8); turned++) {
            const call c = layer(t, (extents){48, 208, 80}, 7 - turned);
            use_schedule(0);
            run_call(&c);
            check_product(c.outputs[0], truth_of(&c));
        }
    }
}

TEST(any_schedule_takes_any_dtypes_sizes_and_layouts) {
    FOR_CASES(140) {
        const int64_t unit = PICK(16, 16, 4, 1), few = PICK(1, 2, 3, 8);
        const int64_t many = unit * between(1, 150 / unit), depth = unit * between(0, 600 / unit);
        const extents choices[] = {{many, depth, unit * between(1, 150 / unit)},
                                   {few, 4 * depth, many},
                                   {many, depth, few}};
        const call c = layer(mixes[rounds.left % COUNT_OF(mixes)], choices[PICK(0, 0, 1, 1, 2)],
                             between(0, 7));
        use_any_schedule(&c);
        run_every_way(&c);
        check_product(c.outputs[0], truth_of(&c));
    }
}

TEST(a_pointer_that_is_not_aligned_changes_no_bit) {
    FOR_CASES(10) {
        const extents e = {rounds.left % 2 ? 2 : 40, 528, 72};
        call c = layer(mixes[rounds.left / 2 * 2], e, rounds.left ? between(0, 7) : 0);
        const wick_tensor expected = c.outputs[0];
        use_schedule(0);
        run_call(&c);
        for (int i = 0; i < 2; i++) {
            const wick_tensor x = c.inputs[i];
            c.inputs[i] = matrix(x.dtype, x.shape[0], x.shape[1], x.strides[1] > 1, 1);
            for (int64_t k = 0; k < count_of(x); k++)
                set_bits(c.inputs[i], k, bits_at(x, k));
        }
        c.outputs[0] = matrix(expected.dtype, e.rows, e.columns, expected.strides[1] > 1, 1);
        run_call(&c);
        check_same_bits(c.outputs[0], expected);
    }
}

TEST(batches_have_epilogues_and_split_depths) {
    FOR_CASES(10) {
        const wick_dtype dtype = rounds.left % 2 ? WICK_F32 : WICK_F16;
        const int64_t rows = rounds.left ? PICK(2, 24, 72) : 72;
        const wick_tensor a = random_matrix(dtype, SHAPE(2, 1, rows, 80));
        const wick_tensor b = random_matrix(dtype, SHAPE(3, 80, 40));
        const wick_tensor out = dense_tensor(dtype, SHAPE(2, 3, rows, 40));
        const wick_tensor scales = random_input(dtype, SHAPE(3, rows, 1));
        const truth t = multiply(a, b, none);
        fill_uniform(out, -1, 1);
        for (int64_t i = 0; i < count_of(out); i++) {
            t.values[i] = t.values[i] * value_at(scales, i / 40 % (3 * rows)) + value_at(out, i);
            t.bounds[i] += 0x1p-23L * fabsl(t.values[i]);
        }
        use_schedule(1);
        RUN_EVERY_WAY("matmul", .inputs = {a, b, scales, out}, .outputs = {out},
                      .epilogue = {"fma", 2, 0});
        check_product(out, t);
    }
}

/* After the first, each term is just under half of the sum's last place, and is lost in it. */
TEST(a_long_sum_keeps_its_bound_in_one_block) {
    const wick_tensor x = filled(WICK_F32, SHAPE(9, 6000), 0x1.fp-25L);
    for (int64_t row = 0; row < 9; row++)
        set_value(x, row * 6000, 1);
    const call c = {"linear", .inputs = {x, filled(WICK_F32, SHAPE(9, 6000), 1)},
                    .outputs = {dense_tensor(WICK_F32, SHAPE(9, 9))}};
    for (int candidate = 0; candidate < 2; candidate++) {
        use_schedule(candidate);
        run_call(&c);
        check_product(c.outputs[0], truth_of(&c));
    }
}

/* The first term swallows all the others of its run, even 16 at a time. */
TEST(tensor_cores_sum_in_runs_for_an_f32_result) {
    const wick_tensor x = filled(WICK_BF16, SHAPE(40, 8192), 0x1p-29L);
    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(40, 16));
    for (int64_t row = 0; row < 40; row++)
        set_value(x, row * 8192, 1);
    for (int candidate = 0; candidate < 2; candidate++) {
        use_schedule(candidate);
        RUN("linear", .inputs = {x, filled(WICK_BF16, SHAPE(16, 8192), 1)}, .outputs = {out});
        for (int64_t i = 0; i < count_of(out); i++)
            check_close(out, i, 1 + 8191 * 0x1p-29L, 2048 * 0x1p-29L + 0x1p-21L);
    }
}

TEST(a_schedule_reaches_rows_that_are_far_apart) {
    const wick_tensor x = far_tensor(WICK_F16, SHAPE(2, 8, 64));
    const wick_tensor weight = matrix(WICK_F16, 24, 64, false, 0);
    const wick_tensor out = far_tensor(WICK_F16, SHAPE(2, 8, 24));
    fill_uniform(x, -1, 1);
    use_schedule(0);
    RUN("linear", .inputs = {x, weight}, .outputs = {out});
    check_product(out, multiply(x, transposed(weight), none));
}
