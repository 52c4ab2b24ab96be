/* index_select and gather, against plain loops. */
#include "families/indexed/indices.h"

FAMILY_OPS("index_select", "gather", "scatter", "scatter_add", "index_add", "rope", "max_pool1d",
           "max_pool2d", "avg_pool1d", "avg_pool2d", "upsample_nearest1d", "upsample_nearest2d",
           "upsample_bilinear2d");

static void check_lookup(wick_tensor x, wick_tensor index, int axis, wick_tensor out,
                         bool is_gather) {
    for (int64_t i = 0, at[WICK_MAX_RANK]; i < count_of(out); i++) {
        position_of(out, i, at);
        at[axis] = (int64_t)value_at(index, is_gather ? i : at[axis]);
        assert_int_equal(bits_at(out, i), bits_at(x, index_of(x, at)));
    }
}

static void try_index_select(wick_dtype dtype, shape sizes, int axis, int64_t count) {
    const wick_tensor x = any_input(dtype, sizes);
    const wick_tensor index = random_indices(SHAPE(count), sizes.sizes[axis]);
    sizes.sizes[axis] = count;
    const wick_tensor out = any_output(dtype, sizes);
    RUN_EVERY_WAY("index_select", .inputs = {x, index}, .outputs = {out},
                  .params = {axis_param(axis, sizes.rank)});
    check_lookup(x, index, axis, out, false);
}

TEST(index_select_takes_slices_in_any_layout) {
    FOR_CASES(300) {
        int axis;
        const shape sizes = shape_with_axis(2000, &axis);
        try_index_select(random_dtype("index_select", EVERY_DTYPE), sizes, axis,
                         PICK(0, 1, 2, 9, 40));
    }
}

TEST(index_select_shares_long_rows_and_many_rows) {
    need_effort(10);
    try_index_select(WICK_F32, SHAPE(5, 20001), 0, 7);
    try_index_select(WICK_F32, SHAPE(90, 130), 0, 700);
    try_index_select(WICK_F32, SHAPE(40, 900), 1, 2100);
}

TEST(index_select_copies_short_rows_of_every_length) {
    need_effort(25);
    FOR_CASES(100) {
        const int64_t length = between(1, 140);
        const wick_dtype dtype = random_dtype("index_select", EVERY_DTYPE);
        const wick_tensor x = copy_of(random_input(dtype, SHAPE(7, length)));
        const wick_tensor index = random_indices(SHAPE(20), 7);
        const wick_tensor out = dense_tensor(dtype, SHAPE(20, length));
        RUN("index_select", .inputs = {x, index}, .outputs = {out}, .params = {axis_param(0, 2)});
        check_lookup(x, index, 0, out, false);
    }
}

/* Indices that creep along a row need one or two reads for a vector, and those that leap need many.
 */
TEST(index_select_shuffles_columns) {
    need_effort(25);
    FOR_CASES(150) {
        const int64_t rows = between(30, 37), length = between(1, 200), count = between(1, 150);
        const wick_dtype dtype = random_dtype("index_select", EVERY_DTYPE);
        const wick_tensor x = any_input(dtype, SHAPE(rows, length));
        const wick_tensor index = dense_tensor(WICK_I64, SHAPE(count));
        const wick_tensor out = dense_tensor(dtype, SHAPE(rows, count));
        const int64_t least = between(0, 2), most = least + PICK(0, 0, 1, 3, 200);
        for (int64_t i = 0, at = between(0, length); i < count; i++, at += between(least, most))
            set_value(index, i, (long double)(at % length));
        RUN("index_select", .inputs = {x, index}, .outputs = {out}, .params = {axis_param(1, 2)});
        check_lookup(x, index, 1, out, false);
    }
}

TEST(gather_takes_elements_in_any_layout) {
    FOR_CASES(300) {
        int axis;
        const shape sizes = shape_with_axis(1000, &axis), taken = index_shape(sizes, axis);
        const wick_dtype dtype = random_dtype("gather", EVERY_DTYPE);
        const wick_tensor x = any_input(dtype, sizes), out = any_output(dtype, taken);
        const wick_tensor index = random_indices(taken, sizes.sizes[axis]);
        RUN_EVERY_WAY("gather", .inputs = {x, index}, .outputs = {out},
                      .params = {axis_param(axis, sizes.rank)});
        check_lookup(x, index, axis, out, true);
    }
}

TEST(a_scalar_index_takes_one_slice) {
    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(1, 2));
    RUN("index_select",
        .inputs = {TENSOR(WICK_F32, SHAPE(2, 2), 1, 2, 3, 4), TENSOR(WICK_I64, NO_AXES, 1)},
        .outputs = {out}, .params = {{"axis", wick_int(0)}});
    CHECK_VALUES(out, 3, 4);
}

TEST(a_table_may_have_more_elements_than_32_bits_count) {
    const wick_tensor x = far_tensor(WICK_F32, SHAPE(2, 37));
    const wick_tensor rows = TENSOR(WICK_I64, SHAPE(3), 1, 0, 1);
    const wick_tensor elements = TENSOR(WICK_I64, SHAPE(1, 3), 1, 0, 1);
    const wick_tensor selected = dense_tensor(WICK_F32, SHAPE(3, 37));
    const wick_tensor gathered = dense_tensor(WICK_F32, SHAPE(1, 3));
    RUN("index_select", .inputs = {x, rows}, .outputs = {selected},
        .params = {{"axis", wick_int(0)}});
    RUN("gather", .inputs = {x, elements}, .outputs = {gathered},
        .params = {{"axis", wick_int(0)}});
    check_lookup(x, rows, 0, selected, false);
    check_lookup(x, elements, 0, gathered, true);
}

TEST(an_index_out_of_range_is_named) {
    const wick_tensor x = random_input(WICK_F32, SHAPE(40, 40));
    const long double strays[] = {40, -1, 0x1p40L, -0x1p63L};
    for (int axis = 0; axis < 2; axis++) {
        for (size_t i = 0; i < COUNT_OF(strays); i++) {
            const wick_tensor index = dense_tensor(WICK_I64, SHAPE(40));
            char words[100];
            fill_uniform(index, 0, 39);
            set_value(index, between(0, 39), strays[i]);
            snprintf(words, sizeof words, "index %.0Lf is out of range for axis %d of x*size 40",
                     strays[i], axis);
            REFUSED(WICK_ERROR_DATA, words, "index_select", .inputs = {x, index},
                    .outputs = {dense_tensor(WICK_F32, SHAPE(40, 40))},
                    .params = {{"axis", wick_int(axis)}});
        }
    }
    REFUSED(WICK_ERROR_DATA, "index 0 is out of range for axis 1 of x*size 0", "gather",
            .inputs = {dense_tensor(WICK_F32, SHAPE(1, 0)), TENSOR(WICK_I64, SHAPE(1, 1), 0)},
            .outputs = {dense_tensor(WICK_F32, SHAPE(1, 1))}, .params = {{"axis", wick_int(1)}});
}

TEST(lookups_refuse_bad_shapes) {
    const wick_tensor x = random_input(WICK_F32, SHAPE(3, 4)), out = copy_of(x);
    const wick_tensor list = TENSOR(WICK_I64, SHAPE(3), 0, 1, 2);
    const wick_tensor wide = random_indices(SHAPE(3, 5), 3);
    const wick_param first = {"axis", wick_int(0)};
    REFUSED(WICK_ERROR_SHAPE, "axis 2 is out of range for x, of shape [3, 4]", "index_select",
            .inputs = {x, list}, .outputs = {out}, .params = {{"axis", wick_int(2)}});
    REFUSED(WICK_ERROR_SHAPE, "index has shape [3, 5], but must be [count]", "index_select",
            .inputs = {x, wide}, .outputs = {out}, .params = {first});
    REFUSED(WICK_ERROR_SHAPE, "index has shape [3] and x has shape [3, 4]*same rank", "gather",
            .inputs = {x, list}, .outputs = {out}, .params = {first});
    REFUSED(WICK_ERROR_SHAPE, "x has shape [3, 4]*[4] must each be at least [5]", "gather",
            .inputs = {x, wide}, .outputs = {out}, .params = {first});
    REFUSED(WICK_ERROR_OVERLAP, "overlap", "index_select", .inputs = {out, list}, .outputs = {out},
            .params = {first});
}
