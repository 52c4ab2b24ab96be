/* scatter, scatter_add and index_add, against plain loops. */
#include "families/indexed/indices.h"

/* The element of x that each point of `points` updates, in order. */
static int64_t target_of(wick_tensor x, wick_tensor index, int axis, int64_t *at) {
    at[axis] = (int64_t)value_at(index, index.rank == x.rank ? index_of(index, at) : at[axis]);
    return index_of(x, at);
}

/* The contract fixes the order and the type of each addition, so even floats are exact. */
static void check_update(const char *op, wick_tensor x, wick_tensor index, wick_tensor src,
                         int axis, wick_tensor out) {
    const wick_tensor points = strcmp(op, "index_add") ? index : src, expected = copy_of(x);
    const bool adds = strcmp(op, "scatter") != 0;
    long double *sums = values_of(x);
    for (int64_t i = 0, at[WICK_MAX_RANK]; i < count_of(points); i++) {
        position_of(points, i, at);
        const int64_t from = index_of(src, at), to = target_of(x, index, axis, at);
        const long double term = value_at(src, from);
        sums[to] =
            x.dtype == WICK_F64 ? (double)sums[to] + (double)term : (float)sums[to] + (float)term;
        set_bits(expected, to, bits_at(src, from) + (adds ? bits_at(expected, to) : 0));
    }
    if (!adds || !is_float(x.dtype))
        check_same_bits(out, expected);
    for (int64_t i = 0; adds && is_float(x.dtype) && i < count_of(out); i++)
        check_exact(out, i, sums[i]);
}

static void try_update(const char *op, wick_dtype dtype, shape sizes, shape points, int axis) {
    const bool has_slices = strcmp(op, "index_add") == 0;
    shape longer = points;
    longer.sizes[between(0, sizes.rank - 1)] += !has_slices && between(0, 1);
    const wick_tensor index =
        random_indices(has_slices ? SHAPE(points.sizes[axis]) : points, sizes.sizes[axis]);
    const wick_tensor src = any_input(dtype, longer), out = any_output(dtype, sizes);
    const bool is_in_place = between(0, 2) == 0;
    if (is_in_place)
        fill_uniform(out, 0, 1);
    const wick_tensor x = is_in_place ? out : any_input(dtype, sizes), before = copy_of(x);
    RUN_EVERY_WAY(op, .inputs = {x, index, src}, .outputs = {out},
                  .params = {axis_param(axis, sizes.rank)});
    check_update(op, before, index, src, axis, out);
}

static void try_random_updates(const char *op) {
    FOR_CASES(200) {
        int axis;
        const shape sizes = shape_with_axis(1000, &axis);
        shape points = strcmp(op, "index_add") ? index_shape(sizes, axis) : sizes;
        points.sizes[axis] = PICK(0, 1, 3, 8, 21);
        try_update(op, random_dtype(op, strcmp(op, "scatter") == 0 ? EVERY_DTYPE : NUMBERS), sizes,
                   points, axis);
    }
}

TEST(scatter_keeps_the_last_in_any_layout) {
    try_random_updates("scatter");
}

TEST(scatter_add_sums_in_order_in_any_layout) {
    try_random_updates("scatter_add");
}

TEST(index_add_sums_in_order_in_any_layout) {
    try_random_updates("index_add");
}

TEST(threads_share_updates_without_changing_their_order) {
    need_effort(25);
    FOR_CASES(4) {
        try_update("index_add", WICK_F32, SHAPE(9, 700), SHAPE(300, 700), 0);
        try_update("scatter_add", WICK_F32, SHAPE(7, 300), SHAPE(150, 300), 0);
        try_update("scatter", WICK_F32, SHAPE(150, 7), SHAPE(150, 300), 1);
    }
}

TEST(halves_are_summed_in_f32) {
    FOR_DTYPES(dtype, "index_add", is_sparing() ? 1U << WICK_F16 : HALVES) {
        const wick_tensor x = TENSOR(dtype, SHAPE(2), 0, 5),
                          ones = dense_tensor(dtype, SHAPE(4096));
        const wick_tensor index = dense_tensor(WICK_I32, SHAPE(4096));
        fill_uniform(ones, 1, 1);
        fill_uniform(index, 0, 0);
        RUN("index_add", .inputs = {x, index, ones}, .outputs = {x},
            .params = {{"axis", wick_int(0)}});
        CHECK_VALUES(x, 4096, 5);
    }
}

TEST(long_sums_are_carried_in_f64) {
    const int64_t count = effort < 100 ? 1 << 14 : 1 << 25;
    const wick_tensor index = repeated(WICK_I64, 1, count);
    const wick_param axis = {"axis", wick_int(0)};
    FOR_DTYPES(dtype, "scatter_add", 1U << WICK_F32 | (is_sparing() ? 0 : 1U << WICK_BF16)) {
        const wick_tensor x = TENSOR(dtype, SHAPE(2), 5, 0), src = repeated(dtype, 0.1L, count);
        RUN("scatter_add", .inputs = {x, index, src}, .outputs = {x}, .params = {axis});
        CHECK_VALUES(x, 5, value_at(src, 0) * count);
    }
}

TEST(long_sums_of_rows_are_carried_in_f64) {
    need_effort(25);
    const int64_t count = 1 << 14;
    const wick_tensor x = random_input(WICK_F32, SHAPE(2, 70));
    const wick_tensor row = copy_of(random_input(WICK_F32, SHAPE(1, 70)));
    const wick_tensor out = strided_tensor(WICK_F32, SHAPE(2, 70));
    wick_tensor src = row;
    src.shape[0] = count;
    src.strides[0] = 0;
    RUN_EVERY_WAY("index_add", .inputs = {x, repeated(WICK_I32, 1, count), src}, .outputs = {out},
                  .params = {{"axis", wick_int(0)}});
    for (int64_t i = 0; i < 140; i++)
        check_close(out, i, value_at(x, i) + (i < 70 ? 0 : value_at(row, i - 70) * count), 1e-7L);
}

TEST(updates_reach_far_rows) {
    const wick_tensor x = far_tensor(WICK_F32, SHAPE(2, 37)), before = copy_of(x);
    const wick_tensor index = TENSOR(WICK_I64, SHAPE(3), 1, 0, 1);
    const wick_tensor src = random_input(WICK_F32, SHAPE(3, 37));
    RUN("index_add", .inputs = {x, index, src}, .outputs = {x}, .params = {{"axis", wick_int(0)}});
    check_update("index_add", before, index, src, 0, x);
}

TEST(updates_refuse_bad_indices_and_shapes) {
    const wick_tensor x = random_input(WICK_F32, SHAPE(3, 40)), out = copy_of(x);
    const wick_tensor src = copy_of(random_input(WICK_F32, SHAPE(2, 40)));
    const wick_tensor pair = TENSOR(WICK_I64, SHAPE(2), 0, 3),
                      corner = TENSOR(WICK_I64, SHAPE(1, 2), 0, -2);
    const wick_param first = {"axis", wick_int(0)}, second = {"axis", wick_int(1)};
    REFUSED(WICK_ERROR_DATA, "index 3 is out of range for axis 0 of x, which has size 3",
            "index_add", .inputs = {x, pair, src}, .outputs = {out}, .params = {first});
    REFUSED(WICK_ERROR_DATA, "index -2 is out of range for axis 1 of x, which has size 40",
            "scatter", .inputs = {x, corner, src}, .outputs = {out}, .params = {second});
    REFUSED(WICK_ERROR_SHAPE, "src has shape [3, 40], but must have 2 slices on axis 0",
            "index_add", .inputs = {x, pair, x}, .outputs = {out}, .params = {first});
    REFUSED(WICK_ERROR_SHAPE, "src has shape [2, 2]*[2] must broadcast to [40]", "index_add",
            .inputs = {x, pair, random_input(WICK_F32, SHAPE(2, 2))}, .outputs = {out},
            .params = {first});
    REFUSED(WICK_ERROR_SHAPE, "src has shape [2, 40]*[2] must each be at least [3]", "scatter_add",
            .inputs = {x, random_indices(SHAPE(3, 1), 3), src}, .outputs = {out},
            .params = {first});
    REFUSED(WICK_ERROR_SHAPE, "x has shape [2, 40]*[2] must each be at least [3]", "scatter",
            .inputs = {src, random_indices(SHAPE(3, 1), 3), x}, .outputs = {copy_of(src)},
            .params = {second});
    REFUSED(WICK_ERROR_OVERLAP, "overlap", "scatter", .inputs = {x, corner, out}, .outputs = {out},
            .params = {first});
}
