/* Weights with a column map, against the same blocks with none. */
#include "formats.h"

#define ACTIVATIONS (1u << WICK_F32 | 1u << WICK_F16 | 1u << WICK_BF16)

typedef struct mapped {
    wick_tensor plain, weight;
    int32_t *columns;
} mapped;

/* Some columns stay in order, and the rest are shuffled among the padding. */
static int32_t *random_columns(int64_t length, int64_t stored) {
    int32_t *columns = scratch((size_t)stored, sizeof *columns);
    const int64_t in_order = PICK(0, 0, between(0, length), stored);
    for (int64_t i = 0; i < stored; i++) {
        const int64_t other = i < in_order ? i : between(in_order, i);
        columns[i] = columns[other];
        columns[other] = i < length ? (int32_t)i : -1;
    }
    return columns;
}

/* The last size counts blocks. The format lasts until the next is made. */
static mapped random_mapped(const known_format *f, shape sizes) {
    static const wick_format *format;
    if (in_worker) /* which knows formats only by name */
        skip_test();
    const int64_t stored = sizes.sizes[sizes.rank - 1] *= f->block;
    const int64_t length = PICK(stored, stored - 1, between(1, stored), between(1, stored));
    mapped m = {random_quantized(f, sizes, between(0, 1)),
                .columns = random_columns(length, stored)};
    wick_format_release(format);
    check_ok(wick_map_columns(NULL, f->format, m.columns, stored, tested.device, &format));
    m.weight = m.plain;
    m.weight.format = format;
    m.weight.shape[sizes.rank - 1] = length;
    return m;
}

static void check_row(const known_format *f, const mapped *m, int64_t from, wick_tensor out,
                      int64_t to) {
    const int64_t stored = m->plain.shape[m->plain.rank - 1], length = out.shape[out.rank - 1];
    for (int64_t i = 0; i < stored; i++) {
        const element e = element_at(f, m->plain, from * stored + i);
        if (m->columns[i] >= 0)
            check_exact(out, to * length + m->columns[i], (float)(e.product - e.bias));
    }
}

static wick_tensor any_output(shape sizes) {
    const wick_dtype dtype = (wick_dtype)PICK(WICK_F32, WICK_F32, WICK_F16, WICK_BF16, WICK_F64);
    return (between(0, 1) ? dense_tensor : strided_tensor)(dtype, sizes);
}

TEST(a_map_decodes_to_its_own_columns) {
    FOR_FORMATS(f, USUAL_FORMAT) FOR_CASES(4) {
        const mapped m = random_mapped(f, SHAPE(2, between(1, 2), between(1, 1300 / f->block)));
        const wick_tensor out = any_output(shape_of(m.weight));
        RUN_EVERY_WAY("dequantize", .inputs = {m.weight}, .outputs = {out});
        for (int64_t row = 0; row < 2 * out.shape[1]; row++)
            check_row(f, &m, row, out, row);
    }
}

TEST(an_index_picks_rows_of_a_view_with_a_map) {
    const known_format *f = some_format();
    FOR_CASES(20) {
        const mapped m = random_mapped(f, SHAPE(5, between(1, 2)));
        const wick_tensor index = TENSOR(WICK_I32, SHAPE(3), 2, 0, 2);
        const wick_tensor out = any_output(SHAPE(3, m.weight.shape[1]));
        wick_tensor rows;
        check_ok(wick_narrow(&m.weight, 0, 1, 3, &rows));
        RUN("index_select", .inputs = {rows, index}, .outputs = {out},
            .params = {{"axis", wick_int(0)}});
        for (int64_t row = 0; row < 3; row++)
            check_row(f, &m, 1 + (int64_t)value_at(index, row), out, row);
    }
}

static wick_tensor gathered(wick_tensor x, const mapped *m) {
    const int64_t stored = m->plain.shape[1], length = m->weight.shape[1];
    shape sizes = shape_of(x);
    sizes.sizes[x.rank - 1] = stored;
    const wick_tensor copy = dense_tensor(x.dtype, sizes);
    for (int64_t i = 0; i < count_of(copy); i++) {
        const int32_t column = m->columns[i % stored];
        set_bits(copy, i, column < 0 ? 0 : bits_at(x, i / stored * length + column));
    }
    return copy;
}

/* x has a few outliers, and may have a row that is too large to be rounded. */
static void check_mapped_product(const known_format *f, shape rows, int64_t columns,
                                 int64_t blocks) {
    const mapped m = random_mapped(f, SHAPE(columns, blocks));
    const wick_dtype dtype = random_dtype("linear", ACTIVATIONS);
    shape sizes = rows;
    sizes.sizes[sizes.rank++] = m.weight.shape[1];
    const wick_tensor x = between(0, 1) ? dense_tensor(dtype, sizes) : strided_tensor(dtype, sizes);
    fill_uniform(x, -1, 1);
    for (int i = 0; i < 3; i++)
        set_value(x, between(0, count_of(x) - 1), 3000);
    for (int64_t i = PICK(0, m.weight.shape[1]); dtype != WICK_F16 && i-- > 0;)
        set_value(x, i, ldexpl(value_at(x, i), 90));
    sizes.sizes[rows.rank] = columns;
    const wick_tensor out = dense_tensor(WICK_F32, sizes), expected = dense_tensor(WICK_F32, sizes);
    call c = {"linear", .inputs = {x, m.weight, random_input(WICK_F32, SHAPE(columns))},
              .outputs = {out}, .packs = between(0, 1)};
    if (between(0, 2) == 0)
        c.params[0] = (wick_param){"precision", wick_dtype_value(WICK_F32)};
    run_every_way(&c);
    c.inputs[0] = gathered(x, &m), c.inputs[1] = m.plain, c.outputs[0] = expected;
    run_call(&c);
    check_same_bits(out, expected);
}

TEST(a_product_with_a_map_is_that_of_the_gathered_x) {
    const known_format *f = some_format();
    FOR_CASES(80) {
        const shape rows = between(0, 1) ? SHAPE(PICK(1, 3, 13)) : SHAPE(2, between(1, 3), 3);
        check_mapped_product(f, between(0, 9) ? rows : NO_AXES, PICK(5, 16, 37), between(1, 2));
    }
}

TEST(every_format_takes_a_map_on_any_threads) {
    need_effort(25);
    FOR_FORMATS(f, USUAL_FORMAT) FOR_CASES(1) {
        check_mapped_product(f, SHAPE(PICK(1, 7)), 140, 2);
    }
    check_mapped_product(some_format(), SHAPE(3, 90), 40, 4);
}

TEST(an_epilogue_follows_a_product_with_a_map) {
    const mapped m = random_mapped(some_format(), SHAPE(19, 1));
    const wick_tensor x = random_input(WICK_F32, SHAPE(3, m.weight.shape[1]));
    const wick_tensor other = random_input(WICK_F32, SHAPE(3, 19));
    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(3, 19)), expected = copy_of(out);
    RUN("linear", .inputs = {x, m.weight, {0}, other}, .outputs = {out}, .epilogue = {"sub", 1, 0});
    RUN("linear", .inputs = {gathered(x, &m), m.plain, {0}, other}, .outputs = {expected},
        .epilogue = {"sub", 1, 0});
    check_same_bits(out, expected);
}

static void check_failure(wick_status status, wick_status expected, const char *words) {
    check(status == expected && strstr(wick_error_message(), words), "%s: %s",
          wick_status_name(status), wick_error_message());
}

TEST(a_map_must_hold_each_column_once) {
    const known_format *f = some_format();
    const wick_device cpu = {WICK_CPU, 0};
    const wick_format *format = NULL;
    int32_t *columns = scratch((size_t)f->block, sizeof *columns);
    check_failure(wick_map_columns(NULL, f->format, columns, f->block, cpu, &format),
                  WICK_ERROR_DATA, "entries 0 and 1 of the map both hold column 0");
    check_failure(wick_map_columns(NULL, f->format, columns, f->block - 1, cpu, &format),
                  WICK_ERROR_SHAPE, "a positive multiple of");
    check_failure(wick_map_columns(NULL, f->format, NULL, f->block, cpu, &format),
                  WICK_ERROR_ARGUMENT, "columns is null");
    memset(columns, 0xff, (size_t)f->block * sizeof *columns);
    for (columns[3] = -2; columns[3] <= 1; columns[3] += 3)
        check_failure(wick_map_columns(NULL, f->format, columns, f->block, cpu, &format),
                      WICK_ERROR_DATA, "entry 3 of the map is");
    assert_null(format);
    wick_format_release(NULL);
    wick_format_release(f->format);
}

TEST(what_cannot_follow_a_map_refuses_it) {
    const mapped m = random_mapped(some_format(), SHAPE(1, 1, 2, 2));
    const wick_tensor x = random_input(WICK_F32, shape_of(m.weight));
    wick_tensor longer = m.weight, view;
    longer.shape[3]++;
    check_failure(wick_narrow(&m.weight, 3, 0, 0, &view), WICK_ERROR_UNSUPPORTED, "column map");
    REFUSED(WICK_ERROR_SHAPE, "its column map is for rows of", "dequantize", .inputs = {longer},
            .outputs = {dense_tensor(WICK_F32, shape_of(longer))});
    REFUSED(WICK_ERROR_UNSUPPORTED, "out cannot have a column map", "quantize", .inputs = {x},
            .outputs = {m.weight});
    REFUSED(WICK_ERROR_UNSUPPORTED, "v cannot have a column map", "attention",
            .inputs = {x, x, m.weight}, .outputs = {dense_tensor(WICK_F32, shape_of(x))});
}

TEST(a_gpu_needs_its_own_map) {
    mapped m = random_mapped(some_format(), SHAPE(2, 1));
    if (tested.device.type == WICK_CPU)
        skip_test();
    check_ok(wick_map_columns(NULL, m.plain.format, m.columns, m.plain.shape[1],
                              (wick_device){WICK_CPU, 0}, &m.weight.format));
    REFUSED(WICK_ERROR_DEVICE, "its column map is not", "dequantize", .inputs = {m.weight},
            .outputs = {dense_tensor(WICK_F32, shape_of(m.weight))});
    wick_format_release(m.weight.format);
}
