/* sort, argsort and topk, against qsort on values and indices. */
#include "families/family.h"

FAMILY_OPS("sort", "argsort", "topk");

enum {
    SORTABLE = BOOLS | NUMBERS
};

typedef enum sorter {
    SORT,
    ARGSORT,
    TOPK
} sorter;

static const char *const names[] = {"sort", "argsort", "topk"};

typedef struct entry {
    long double value;
    int64_t index;
} entry;

static int compare_values(const entry *a, const entry *b) {
    if (isnan(a->value) || isnan(b->value))
        return !!isnan(a->value) - !!isnan(b->value);
    return (a->value > b->value) - (a->value < b->value);
}

static int or_by_index(int order, const entry *a, const entry *b) {
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

static int ascending(const void *a, const void *b) {
    return or_by_index(compare_values(a, b), a, b);
}

static int descending(const void *a, const void *b) {
    return or_by_index(compare_values(b, a), a, b);
}

/* Either output may be absent. */
static void check_sorted(wick_tensor x, int axis, bool descends, const wick_tensor *values,
                         const wick_tensor *indices) {
    const wick_tensor *out = values ? values : indices;
    const int64_t length = x.rank ? x.shape[axis] : 1, kept = x.rank ? out->shape[axis] : 1;
    int64_t inner = 1;
    for (int later = axis + 1; later < x.rank; later++)
        inner *= x.shape[later];
    entry *entries = scratch((size_t)length, sizeof *entries);
    for (int64_t sequence = 0; kept > 0 && sequence < count_of(x) / length; sequence++) {
        const int64_t first = sequence / inner * length * inner + sequence % inner;
        for (int64_t i = 0; i < length; i++)
            entries[i] = (entry){value_at(x, first + i * inner), i};
        qsort(entries, (size_t)length, sizeof *entries, descends ? descending : ascending);
        for (int64_t i = 0; i < kept; i++) {
            const int64_t place = (sequence / inner * kept + i) * inner + sequence % inner;
            if (indices)
                check_exact(*indices, place, (long double)entries[i].index);
            check(!values ||
                      (x.dtype == WICK_BOOL ? value_at(*values, place) == entries[i].value
                                            : bits_at(*values, place) ==
                                                  bits_at(x, first + entries[i].index * inner)),
                  "value %" PRId64 " is %Lg, not %Lg", place, value_at(*values, place),
                  entries[i].value);
        }
    }
}

/* Patterns that make ties, near ties, and the worst case of a selection. */
static void fill_pattern(wick_tensor x) {
    const int64_t count = count_of(x), pattern = between(0, 6);
    const uint64_t center = random_element(dice, x.dtype);
    if (pattern < 2)
        fill_any(x);
    else if (pattern == 2)
        fill_uniform(x, fmaxl(format_of(x.dtype)->lowest, -100),
                     fminl(format_of(x.dtype)->highest, 100));
    for (int64_t i = 0; pattern > 2 && i < count; i++) {
        if (pattern == 3)
            set_value(x, i, (long double)between(-2, 2) * (one_in(dice, 2) ? 1 : -1));
        else if (pattern == 4)
            set_bits(x, i,
                     one_in(dice, 50) ? random_element(dice, x.dtype)
                                      : center ^ (uint64_t)between(0, 200));
        else
            set_value(x, i, (long double)(pattern == 5 ? i : count - i));
    }
}

typedef wick_tensor maker(wick_dtype dtype, shape sizes);

static void try_on(sorter op, wick_tensor x, int axis, int64_t k, maker *make_output) {
    const bool descends = one_in(dice, 2);
    shape sizes = shape_of(x);
    if (op == TOPK && x.rank > 0)
        sizes.sizes[axis] = k;
    const wick_tensor values = make_output(x.dtype, sizes);
    const wick_tensor indices = op == SORT ? values : make_output(WICK_I64, sizes);
    call asked = {
        names[op], .inputs = {x}, .outputs = {op == ARGSORT ? indices : values},
        .params = {{"axis", wick_int(one_in(dice, 2) ? axis : axis - (x.rank ? x.rank : 1))},
                   {op == TOPK ? "largest" : "descending", wick_int(descends)}}};
    if (op == TOPK) {
        asked.outputs[1] = indices;
        asked.params[2] = (wick_param){"k", wick_int(k)};
    }
    run_every_way(&asked);
    check_sorted(x, axis, descends, op == ARGSORT ? NULL : &values, op == SORT ? NULL : &indices);
}

static int64_t random_k(int64_t length) {
    const int64_t most = PICK(1, 8, 70, length);
    return between(length > 0 && !one_in(dice, 30), most < length ? most : length);
}

static void try_shape(sorter op, wick_dtype dtype, shape sizes, int axis) {
    const bool is_dense = one_in(dice, 2);
    wick_tensor x = is_dense ? dense_tensor(dtype, sizes) : random_input(dtype, sizes);
    fill_pattern(x);
    try_on(op, x, axis, sizes.rank ? random_k(sizes.sizes[axis]) : 1,
           is_dense ? dense_tensor : strided_tensor);
}

static wick_dtype some_dtype(sorter op) {
    return random_dtype(names[op], SORTABLE);
}

static sorter any_op(void) {
    return (sorter)between(SORT, TOPK);
}

TEST(every_dtype_sorts_its_special_values) {
    for (sorter op = SORT; op <= TOPK; op++) {
        FOR_DTYPES(dtype, names[op], SORTABLE) {
            wick_tensor x = dense_tensor(dtype, SHAPE(300));
            fill_any(x);
            try_on(op, x, 0, 20, dense_tensor);
        }
    }
}

/* On CUDA these are sorted by radix, or selected, rather than by a network. */
TEST(every_dtype_sorts_them_in_long_rows) {
    need_effort(25);
    for (sorter op = SORT; op <= TOPK; op++) {
        FOR_DTYPES(dtype, names[op], SORTABLE) {
            wick_tensor x = dense_tensor(dtype, SHAPE(2500));
            fill_any(x);
            try_on(op, x, 0, PICK(20, 2000), dense_tensor);
        }
    }
}

TEST(any_axis_of_any_layout) {
    FOR_CASES(500) {
        const sorter op = any_op();
        const shape sizes = random_shape(dice, 3000);
        try_shape(op, some_dtype(op), sizes, (int)between(0, sizes.rank ? sizes.rank - 1 : 0));
    }
}

TEST(lengths_around_every_power_of_two) {
    FOR_CASES(200) {
        const sorter op = any_op();
        const int64_t power = INT64_C(2) << between(0, effort < 25 ? 11 : 12);
        const int64_t length = power + PICK(-1, 0, 1, between(0, power));
        try_shape(op, some_dtype(op), SHAPE(power < 1000 ? PICK(1, 3, 17) : 1, length), 1);
    }
}

TEST(long_columns_side_by_side) {
    need_effort(25);
    FOR_CASES(12) {
        const sorter op = any_op();
        const int64_t length = between(513, 4200), count = between(8, 20);
        const bool is_last = one_in(dice, 2);
        try_shape(op, some_dtype(op), is_last ? SHAPE(count, length) : SHAPE(length, count),
                  is_last);
    }
}

TEST(threads_share_one_long_sequence) {
    need_effort(25);
    for (sorter op = SORT; op <= TOPK; op++) {
        FOR_CASES(4) {
            try_shape(op, some_dtype(op), SHAPE(PICK(1, 1, 2), between(30000, 110000)), 1);
        }
    }
    const wick_tensor x = dense_tensor(WICK_F32, SHAPE(100000));
    const route taken = ROUTE("sort", .inputs = {x}, .outputs = {copy_of(x)});
    assert_true(taken.threads == MACHINE_THREADS || tested.target == WICK_TARGET_CUDA);
}

/* Clusters of close values, far apart, so that words which lack their keys' low bits tie. */
static void fill_clusters(wick_tensor x) {
    const int64_t count = count_of(x), clusters = PICK(1, 2, count / 40 + 1, count / 3 + 1);
    const int64_t spread = INT64_C(1) << between(0, 22);
    uint64_t *centers = scratch((size_t)clusters, sizeof *centers);
    for (int64_t i = 0; i < clusters; i++)
        centers[i] = random_element(dice, x.dtype);
    for (int64_t i = 0; i < count; i++)
        set_bits(x, i, centers[between(0, clusters - 1)] ^ (uint64_t)between(0, spread - 1));
    set_value(x, between(0, count - 1), format_of(x.dtype)->highest);
    set_value(x, between(0, count - 1), format_of(x.dtype)->lowest);
}

TEST(keys_may_differ_only_in_their_low_bits) {
    FOR_CASES(100) {
        const sorter op = (sorter)between(ARGSORT, TOPK);
        const dtype_set wide =
            1 << WICK_I32 | 1 << WICK_F32 | 1 << WICK_I64 | 1 << WICK_U64 | 1 << WICK_F64;
        const int64_t length = between(2, PICK(20, 512, 3000));
        const wick_tensor x = dense_tensor(random_dtype(names[op], wide),
                                           SHAPE(PICK(1, length < 600 ? 19 : 2), length));
        fill_clusters(x);
        try_on(op, x, 1, random_k(length), dense_tensor);
    }
}

TEST(rows_pass_the_limits_of_a_cuda_block) {
    need_effort(10);
    const int64_t lengths[] = {1025, 8193, 32000};
    for (sorter op = SORT; op <= TOPK; op++) {
        wick_tensor x = dense_tensor(WICK_F32, SHAPE(lengths[op]));
        fill_any(x);
        try_on(op, x, 0, 2500, dense_tensor);
    }
    try_shape(SORT, WICK_F32, SHAPE(65537, 2), 1);
    try_shape(ARGSORT, WICK_I64, SHAPE(4097), 0);
}

TEST(topk_needs_far_less_room_than_the_row) {
    const wick_tensor x = wick_vector(NULL, WICK_F32, 1 << 24);
    const route taken =
        ROUTE("topk", .inputs = {x}, .params = {{"k", wick_int(40)}},
              .outputs = {wick_vector(NULL, WICK_F32, 40), wick_vector(NULL, WICK_I64, 40)});
    assert_in_range(taken.workspace, 1, (sizeof(float) << 24) / 10);
}

TEST(topk_carries_its_bound_along_a_long_row) {
    need_effort(100);
    FOR_CASES(3) {
        wick_tensor x =
            dense_tensor(random_dtype("topk", SORTABLE), SHAPE(between(270000, 400000)));
        fill_pattern(x);
        try_on(TOPK, x, 0, between(1, 100), dense_tensor);
    }
}

TEST(elements_may_be_far_apart) {
    for (sorter op = SORT; op <= TOPK; op++) {
        for (int axis = 0; axis < 2; axis++) {
            wick_tensor x = far_tensor(WICK_F32, SHAPE(2, 300));
            fill_any(x);
            try_on(op, x, axis, 2, op == SORT ? far_tensor : dense_tensor);
        }
    }
}

TEST(zeros_tie_and_nan_is_greatest) {
    const wick_tensor x = TENSOR(WICK_F32, SHAPE(6), 0, NAN, -0.0L, INFINITY, -1, 0);
    const wick_tensor values = copy_of(x), indices = dense_tensor(WICK_I64, SHAPE(6));
    RUN("sort", .inputs = {x}, .outputs = {values});
    CHECK_VALUES(values, -1, 0, -0.0L, 0, INFINITY, NAN);
    RUN("argsort", .inputs = {x}, .outputs = {indices}, .params = {{"descending", wick_int(1)}});
    CHECK_VALUES(indices, 1, 3, 0, 2, 5, 4);
}

TEST(topk_writes_every_fourth_slot) {
    const wick_tensor x = TENSOR(WICK_F32, SHAPE(12), 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11);
    const wick_tensor buffer = copy_of(x), indices = dense_tensor(WICK_I64, SHAPE(3));
    wick_tensor values = wick_vector(buffer.data, WICK_F32, 3);
    values.strides[0] = 4;
    RUN("topk", .inputs = {x}, .outputs = {values, indices}, .params = {{"k", wick_int(3)}});
    CHECK_VALUES(buffer, 11, 1, 2, 3, 10, 5, 6, 7, 9, 9, 10, 11);
    CHECK_VALUES(indices, 11, 10, 9);
}

TEST(bad_calls_are_refused) {
    const wick_tensor x = dense_tensor(WICK_F32, SHAPE(2, 5)), out = copy_of(x);
    const wick_tensor indices = dense_tensor(WICK_I64, SHAPE(2, 5));
    REFUSED(WICK_ERROR_SHAPE, "axis 2 is out of range for x, of shape", "sort", .inputs = {x},
            .outputs = {out}, .params = {{"axis", wick_int(2)}});
    REFUSED(WICK_ERROR_SHAPE, "axis -3", "argsort", .inputs = {x}, .outputs = {indices},
            .params = {{"axis", wick_int(-3)}});
    REFUSED(WICK_ERROR_ARGUMENT, "k is 6*to 5", "topk", .inputs = {x}, .outputs = {out, indices},
            .params = {{"k", wick_int(6)}});
    REFUSED(WICK_ERROR_ARGUMENT, "k is -1", "topk", .inputs = {x}, .outputs = {out, indices},
            .params = {{"k", wick_int(-1)}});
    REFUSED(WICK_ERROR_ARGUMENT, "parameter k", "topk", .inputs = {x}, .outputs = {out, indices});
    REFUSED(WICK_ERROR_SHAPE, "values has shape [2, 5]*[2, 3]", "topk", .inputs = {x},
            .outputs = {out, indices}, .params = {{"k", wick_int(3)}});
    REFUSED(WICK_ERROR_DTYPE, "out is f32*i64", "argsort", .inputs = {x}, .outputs = {out});
    REFUSED(WICK_ERROR_OVERLAP, "out*x", "sort", .inputs = {x}, .outputs = {x});
}
