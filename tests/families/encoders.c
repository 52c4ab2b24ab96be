/* quantize: its error in each format, its layouts, and what it refuses. */
#include <stdio.h>

#include <wick/weights.h>

#include "families/family.h"

FAMILY_OPS("quantize");

enum {
    HAS_BIAS = 1,
    IS_COARSE = 2,       /* its scale cannot be tuned, or its levels are too few to gain by that */
    HAS_SPARE_CODES = 4, /* which decode, but are never written */
    HAS_F32_SCALE = 8,
    HAS_FP8_SCALE = 16,
    HAS_ZEROS = 32 /* for each 32 elements, or fewer */
};

/* The root mean square error of ggml's encoders on a standard normal: with no importance, and then
 * with, and weighted by, that of `favour_every_eighth`. Where ggml has none, it is that of rounding
 * under a scale that just covers each group. Then the count of even levels, if any. */
static const struct known_format {
    const char *name;
    double error, weighted_error;
    int levels, traits;
} known[] = {
    {"q4_0", 0.0862, 0.06436, 16, 0},
    {"q4_1", 0.07836, 0.04323, 16, HAS_BIAS},
    {"q5_0", 0.04288, 0.03199, 32, 0},
    {"q5_1", 0.03798, 0.02102, 32, HAS_BIAS},
    {"q8_0", 0.005369, 0.005364, 256, 0},
    {"q8_1", 0.005369, 0.005364, 255, HAS_SPARE_CODES},
    {"q2_k", 0.2973, 0.1302, 4, HAS_BIAS},
    {"q3_k", 0.1511, 0.09603, 8, 0},
    {"q4_k", 0.07155, 0.04491, 16, HAS_BIAS},
    {"q5_k", 0.03622, 0.02514, 32, HAS_BIAS},
    {"q6_k", 0.01778, 0.01188, 64, 0},
    {"q8_k", 0.006944, 0.006939, 255, HAS_SPARE_CODES | HAS_F32_SCALE},
    {"iq4_nl", 0.07632, 0.05422, 0, 0},
    {"iq4_xs", 0.0769, 0.05542, 0, 0},
    {"mxfp4", 0.1151, 0.1145, 0, IS_COARSE},
    {"nvfp4", 0.09506, 0.0951, 0, IS_COARSE | HAS_SPARE_CODES | HAS_FP8_SCALE},
    {"q1_0", 0.6002, 0.5998, 0, IS_COARSE},
    {"tq1_0", 0.8061, 0.8069, 3, IS_COARSE},
    {"tq2_0", 0.8061, 0.8069, 3, IS_COARSE | HAS_SPARE_CODES},
    {"u4_g128", 0.1005, 0.1005, 16, HAS_F32_SCALE},
    {"u4_g16", 0.06952, 0.06951, 16, HAS_F32_SCALE | HAS_ZEROS},
    {"u8_g32", 0.004749, 0.004753, 256, HAS_F32_SCALE | HAS_ZEROS},
    {"f8_g32", 0.02398, 0.02404, 0, HAS_F32_SCALE},
    {"nf4", 0.09202, 0.09214, 0, HAS_F32_SCALE},
};

static const wick_format *format_named(const char *name) {
    const wick_format *format;
    if (wick_find_format(name, &format) != WICK_OK)
        skip_test();
    return format;
}

static int64_t block_of(const wick_format *format) {
    wick_format_info info = {.size = sizeof info};
    check_ok(wick_format_describe(format, &info));
    return info.block;
}

static size_t bytes_of(const wick_format *format, shape sizes) {
    size_t bytes;
    check_ok(wick_quantized_bytes(format, sizes.rank, sizes.sizes, &bytes));
    return bytes;
}

static wick_tensor blocks(const wick_format *format, shape sizes) {
    const size_t bytes = bytes_of(format, sizes);
    wick_tensor q;
    check_ok(wick_quantized_view(scratch(bytes, 1), bytes, format, sizes.rank, sizes.sizes, &q));
    return q;
}

/* In this process, whatever the machine. */
static wick_tensor decoded(wick_tensor q) {
    const wick_tensor y = dense_tensor(WICK_F32, shape_of(q));
    const wick_args decoding = {sizeof decoding, &q, 1, &y, 1, NULL, 0};
    check_ok(wick_call_by_name(NULL, "dequantize", &decoding));
    return y;
}

static wick_tensor round_trip(const wick_format *format, wick_tensor x, wick_tensor importance) {
    const wick_tensor q = blocks(format, shape_of(x));
    RUN("quantize", .inputs = {x, importance}, .outputs = {q});
    return decoded(q);
}

static wick_tensor normal(shape sizes, double deviation) {
    const wick_tensor x = dense_tensor(WICK_F32, sizes);
    for (int64_t i = 0; i < count_of(x); i++) {
        const double radius = sqrt(-2 * log((double)between(1, 1 << 30) * 0x1p-30));
        set_value(x, i, deviation * radius * cos((double)between(1, 1 << 30) * 0x1p-29 * acos(-1)));
    }
    return x;
}

static wick_tensor favour_every_eighth(int64_t length) {
    const wick_tensor importance = dense_tensor(WICK_F32, SHAPE(length));
    for (int64_t i = 0; i < length; i++)
        set_value(importance, i, i % 8 == 3 ? 100 : 1);
    return importance;
}

static double error_of(wick_tensor y, wick_tensor x, wick_tensor importance) {
    long double squares = 0, total = 0;
    for (int64_t i = 0; i < count_of(x); i++) {
        const long double error = value_at(y, i) - value_at(x, i);
        const long double weight =
            importance.dtype ? value_at(importance, i % count_of(importance)) : 1;
        squares += weight * error * error;
        total += weight;
    }
    return (double)sqrtl(squares / total);
}

static const wick_tensor none;

/* What ggml's encoders leave at levels from -127 to 127. It follows each block's widest element, so
 * in long blocks it varies too much among samples to be looked up. */
static double error_of_rounding(wick_tensor x, int64_t block) {
    long double squares = 0;
    for (int64_t first = 0; first < count_of(x); first += block) {
        long double step = 0;
        for (int64_t i = first; i < first + block; i++)
            step = fmaxl(step, fabsl(value_at(x, i)) / 127);
        for (int64_t i = first; i < first + block; i++)
            squares += powl(remainderl(value_at(x, i), step), 2);
    }
    return (double)sqrtl(squares / (long double)count_of(x));
}

TEST(the_error_is_no_more_than_ggmls) {
    const int64_t rows = 8 + (int64_t)scaled_by_effort(120);
    const wick_tensor x = normal(SHAPE(rows, 256), 1), importance = favour_every_eighth(256);
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        const wick_format *format = format_named(known[i].name);
        const double plain = error_of(round_trip(format, x, none), x, none);
        const double weighted = error_of(round_trip(format, x, importance), x, importance);
        const double theirs =
            known[i].levels == 255 ? error_of_rounding(x, block_of(format)) : known[i].error;
        /* An estimate from n elements is off by about 1 / sqrt(n). */
        check(plain < theirs * (1 + 3 / sqrt((double)count_of(x))) &&
                  weighted < known[i].weighted_error * (1 + 3 / sqrt((double)count_of(x) / 8)),
              "%s has the errors %g and %g", known[i].name, plain, weighted);
    }
}

TEST(one_element_may_matter_far_more_than_the_rest) {
    const wick_tensor x = normal(SHAPE(9, 256), 1), importance = favour_every_eighth(256);
    set_value(importance, 77, 1e9);
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (known[i].traits & IS_COARSE)
            continue;
        const wick_tensor y = round_trip(format_named(known[i].name), x, importance);
        const double favoured = error_of(y, x, importance), rest = error_of(y, x, none);
        check(favoured < known[i].error / 4 && rest < known[i].error * 3,
              "%s has the errors %g and %g", known[i].name, favoured, rest);
    }
}

TEST(weights_keep_their_size_and_their_mean) {
    need_effort(10);
    const wick_tensor x = normal(SHAPE(24, 256), 1);
    for (int64_t i = 0; i < count_of(x); i++)
        set_value(x, i, value_at(x, i) + (i < count_of(x) / 2 ? 0 : 1));
    for (size_t i = 0; i < 2 * COUNT_OF(known); i++) {
        const struct known_format *format = &known[i / 2];
        if (format->traits & IS_COARSE)
            continue;
        const wick_tensor importance = favour_every_eighth(256);
        const wick_tensor y = round_trip(format_named(format->name), x, i % 2 ? importance : none);
        long double along = 0, squares = 0, excess = 0, total = 0;
        for (int64_t j = 0; j < count_of(x); j++) {
            const long double weight = i % 2 ? value_at(importance, j % 256) : 1;
            along += weight * value_at(x, j) * value_at(y, j);
            squares += weight * value_at(x, j) * value_at(x, j);
            excess += weight * (value_at(y, j) - value_at(x, j));
            total += weight;
        }
        /* Least squares alone would miss the gain by the square of the error. */
        check(fabsl(along / squares - 1) < format->error * format->error / 4 + 1e-4 &&
                  (!(format->traits & HAS_BIAS) || fabsl(excess / total) < format->error / 40),
              "%s has the gain %Lg, and moves the mean by %Lg", format->name, along / squares,
              excess / total);
    }
}

static const struct known_format *any_format(void) {
    return &known[between(0, COUNT_OF(known) - 1)];
}

static wick_tensor any_importance(void) {
    return one_in(dice, 2) ? none : favour_every_eighth(256);
}

static void check_near(wick_tensor y, wick_tensor x, long double allowed) {
    for (int64_t i = 0; i < count_of(x); i++)
        check(fabsl(value_at(y, i) - value_at(x, i)) <= allowed,
              "element %" PRId64 " is %.9Lg, not %.9Lg", i, value_at(y, i), value_at(x, i));
}

/* Fills a row of 256 with multiples of `step`, from as many levels as the format has or fewer. */
static void fill_grid(wick_tensor x, int64_t row, const struct known_format *format, double step) {
    const int64_t count = PICK(1, 2, 3, format->levels < 4 ? 3 : 4, format->levels - 1,
                               format->levels, between(1, format->levels));
    const int64_t sparseness = PICK(1, 1, 2, 12), spacing = count == 2 ? between(1, 2) : 1;
    const bool has_zero_points = format->traits & (HAS_BIAS | HAS_ZEROS) && one_in(dice, 2);
    int64_t lowest = count == 1 ? between(-1, 1) : -(count / 2);
    for (int64_t i = 0; i < 256; i++) {
        if (has_zero_points && i % 32 == 0 && count > 1)
            lowest = -between(0, count - 1);
        const int64_t level = lowest + spacing * between(0, count - 1);
        set_value(x, row * 256 + i,
                  count == 1 || one_in(dice, (uint32_t)sparseness) ? (double)level * step : 0);
    }
}

TEST(weights_on_a_grid_come_back) {
    FOR_CASES(300) {
        const struct known_format *format = any_format();
        if (!format->levels)
            continue;
        const bool is_storable = one_in(dice, 2);
        const wick_tensor x = dense_tensor(WICK_F32, SHAPE(1, 256));
        const double step =
            ldexp((double)between(16, 31) + (is_storable ? 0 : 0.3), -(int)between(5, 14));
        fill_grid(x, 0, format, step);
        check_near(round_trip(format_named(format->name), x, any_importance()), x,
                   is_storable ? 0 : step * format->levels * 0x1p-11);
    }
}

/* Normal, or with what makes a block's scales hard to tell: outliers, zeros or a mean. */
static wick_tensor any_weights(shape sizes) {
    const wick_tensor x = normal(sizes, 0.02);
    const int64_t kind = between(0, 5);
    for (int64_t i = 0; i < count_of(x); i++) {
        const long double value = value_at(x, i);
        set_value(x, i,
                  kind == 0 && one_in(dice, 200)  ? 100 * value
                  : kind == 1 && !one_in(dice, 8) ? 0
                  : kind == 2                     ? value + 0.05
                                                  : value);
    }
    return x;
}

TEST(decoded_weights_come_back) {
    FOR_CASES(200) {
        const wick_format *format = format_named(any_format()->name);
        const wick_tensor x = round_trip(format, any_weights(SHAPE(2, 256)), any_importance());
        check_near(round_trip(format, x, any_importance()), x, 0x1p-24);
    }
}

TEST(blocks_of_random_bytes_come_back) {
    FOR_CASES(200) {
        const struct known_format *known_one = any_format();
        if (known_one->traits & HAS_SPARE_CODES)
            continue;
        const wick_format *format = format_named(known_one->name);
        const wick_tensor q = blocks(format, SHAPE(1, block_of(format)));
        wick_tensor x;
        long double largest;
        do {
            for (size_t i = 0; i < bytes_of(format, shape_of(q)); i++)
                ((uint8_t *)q.data)[i] = (uint8_t)between(0, 255);
            x = decoded(q);
            largest = 0;
            for (int64_t i = 0; i < count_of(x); i++)
                largest = isnan(value_at(x, i)) ? INFINITY : fmaxl(largest, fabsl(value_at(x, i)));
        } while (largest > 1e30L || largest < 1e-30L);
        check_near(round_trip(format, x, none), x, largest * 1e-4L);
    }
}

TEST(decoded_weights_nearly_come_back_through_16_bits) {
    for (size_t i = 0; i < 2 * COUNT_OF(known); i++) {
        const wick_format *format = format_named(known[i / 2].name);
        const wick_tensor x =
            round_trip(format, normal(SHAPE(2 + (int64_t)scaled_by_effort(14), 256), 1), none);
        const wick_tensor stored = dense_tensor(i % 2 ? WICK_BF16 : WICK_F16, shape_of(x));
        for (int64_t j = 0; j < count_of(x); j++)
            set_value(stored, j, value_at(x, j));
        const double error = error_of(round_trip(format, stored, none), stored, none);
        check(error <= 2 * error_of(x, stored, none), "%s has the error %g", known[i / 2].name,
              error);
    }
}

/* Some blocks need the search for a grid, each in its own way, and some don't. */
TEST(the_search_for_a_grid_ignores_other_blocks) {
    FOR_CASES(60) {
        const struct known_format *known_one = any_format();
        const wick_format *format = format_named(known_one->name);
        const int64_t rows = 2 + (int64_t)scaled_by_effort(18);
        const wick_tensor x = any_weights(SHAPE(rows, 256)), y = round_trip(format, x, none);
        for (int64_t row = 0; row < rows; row++) {
            const int64_t kind = between(0, 3);
            if (kind == 0 && known_one->levels)
                fill_grid(x, row, known_one, (double)between(1, 1000) / 4000);
            for (int64_t i = 256 * row; kind > 1 && i < 256 * (row + 1); i++)
                set_value(x, i,
                          value_at(y, i) * (kind == 2 ? 1 : 1 + (double)between(-9, 9) * 1e-4));
        }
        const wick_tensor q = blocks(format, shape_of(x)), alone = blocks(format, SHAPE(1, 256));
        RUN("quantize", .inputs = {x}, .outputs = {q});
        for (int64_t row = 0; row < rows; row++) {
            wick_tensor part;
            check_ok(wick_narrow(&x, 0, row, 1, &part));
            RUN("quantize", .inputs = {part}, .outputs = {alone});
            assert_memory_equal(alone.data, (char *)q.data + row * q.strides[0],
                                (size_t)q.strides[0]);
        }
    }
}

/* Adds up codes of 8 bits, none of which may be -128. */
static int sum_of(const uint8_t *codes, int count) {
    int sum = 0;
    for (int i = 0; i < count; i++) {
        assert_int_not_equal(codes[i], 128);
        sum += (int8_t)codes[i];
    }
    return sum;
}

TEST(blocks_hold_the_sums_of_their_codes) {
    const wick_tensor x = normal(SHAPE(3, 256), 1), importance = favour_every_eighth(256);
    const wick_tensor small = blocks(format_named("q8_1"), shape_of(x));
    const wick_tensor large = blocks(format_named("q8_k"), shape_of(x));
    RUN("quantize", .inputs = {x, importance}, .outputs = {small});
    RUN("quantize", .inputs = {x, importance}, .outputs = {large});
    const wick_tensor expected = dense_tensor(WICK_F16, SHAPE(1));
    for (int64_t n = 0; n < count_of(x) / 32; n++) {
        uint8_t *block = (uint8_t *)small.data + 36 * n;
        const long double scale = value_at(wick_vector(block, WICK_F16, 1), 0);
        set_value(expected, 0, scale * sum_of(block + 4, 32));
        assert_memory_equal(block + 2, expected.data, 2);
    }
    for (int64_t n = 0; n < count_of(x) / 16; n++) {
        const uint8_t *block = (uint8_t *)large.data + 292 * (n / 16);
        int16_t sum;
        memcpy(&sum, block + 260 + 2 * (n % 16), sizeof sum);
        assert_int_equal(sum, sum_of(block + 4 + 16 * (n % 16), 16));
    }
}

static shape random_rows(int64_t block) {
    shape sizes = random_shape(dice, effort < 100 ? 5 : 24);
    sizes.rank += sizes.rank < WICK_MAX_RANK;
    sizes.sizes[sizes.rank - 1] = block * PICK(1, 1, 2, 3, block > 32 ? 1 : 19);
    return sizes;
}

TEST(bytes_depend_on_no_layout_dtype_or_neighbour) {
    FOR_CASES(100) {
        const wick_format *format = format_named(any_format()->name);
        const shape sizes = random_rows(block_of(format));
        const dtype_set floats = 1 << WICK_F16 | 1 << WICK_BF16 | 1 << WICK_F32 | 1 << WICK_F64;
        const wick_tensor x = random_input(random_dtype("quantize", floats), sizes);
        wick_tensor importance = none, spread = none;
        if (between(0, 1)) {
            importance = random_input(WICK_F32, random_part(dice, &sizes));
            fill_uniform(importance, 0, 5);
            check_ok(wick_broadcast(&importance, sizes.rank, sizes.sizes, &spread));
        }
        const wick_tensor q = blocks(format, sizes);
        RUN_EVERY_WAY("quantize", .inputs = {x, importance}, .outputs = {q});

        /* The same elements as one dense row, behind another block, so each is in another lane. */
        const int64_t block = block_of(format);
        const shape row = SHAPE(block + count_of(x));
        const wick_tensor flat = dense_tensor(WICK_F32, row), expected = blocks(format, row);
        const wick_tensor weights = importance.dtype ? dense_tensor(WICK_F32, row) : none;
        for (int64_t i = 0; i < count_of(flat); i++) {
            set_value(flat, i, i < block ? 1 : value_at(x, i - block));
            if (importance.dtype)
                set_value(weights, i, i < block ? 1 : value_at(spread, i - block));
        }
        RUN("quantize", .inputs = {flat, weights}, .outputs = {expected});
        const char *rest = (char *)expected.data + bytes_of(format, SHAPE(block));
        assert_memory_equal(q.data, rest, bytes_of(format, sizes));
    }
}

TEST(threads_share_rows_at_any_pitch) {
    need_effort(25);
    const wick_format *format = format_named("q5_0");
    const wick_tensor x = normal(SHAPE(1001, 96), 1), wide = blocks(format, SHAPE(1001, 160));
    const wick_tensor expected = blocks(format, shape_of(x));
    wick_tensor q;
    check_ok(wick_narrow(&wide, 1, 32, 96, &q));
    const call encoding = {"quantize", .inputs = {x}, .outputs = {q}};
    assert_true(route_of(&encoding).threads > 1 || tested.target == WICK_TARGET_CUDA);
    run_every_way(&encoding);
    RUN("quantize", .inputs = {x}, .outputs = {expected});
    const char zeros[22] = {0}, *row = wide.data;
    for (int64_t i = 0; i < 1001; i++, row += wide.strides[0]) {
        assert_memory_equal(row, zeros, 22);
        assert_memory_equal(row + 22, (char *)expected.data + i * 66, 66);
        assert_memory_equal(row + 88, zeros, 22);
    }
}

TEST(rows_may_be_far_apart) {
    const wick_format *format = format_named("q8_0");
    const wick_tensor x = far_tensor(WICK_F32, SHAPE(2, 64));
    fill_uniform(x, -1, 1);
    check_same_bits(round_trip(format, x, none), round_trip(format, copy_of(x), none));
}

TEST(zero_and_tiny_blocks_decode_to_zeros) {
    const wick_tensor x = dense_tensor(WICK_F32, SHAPE(3, 256));
    const wick_tensor importance = dense_tensor(WICK_F32, SHAPE(256));
    fill_uniform(importance, 0, 0);
    for (int64_t i = 0; i < count_of(x); i++)
        set_value(x, i, i < 256 ? 0 : i < 512 || i % 3 ? 1e-40L : -1e-41L);
    for (size_t i = 0; i < 2 * COUNT_OF(known); i++) {
        const wick_tensor y =
            round_trip(format_named(known[i / 2].name), x, i % 2 ? importance : none);
        for (int64_t j = 0; j < count_of(y); j++)
            check_close(y, j, 0, known[i / 2].traits & HAS_F32_SCALE ? 2e-40L : 0);
    }
}

TEST(any_magnitude_that_fits_is_encoded_as_well) {
    need_effort(25);
    for (size_t i = 0; i < 2 * COUNT_OF(known); i++) {
        const bool is_narrow = known[i / 2].traits & HAS_FP8_SCALE;
        const double deviations[] = {is_narrow ? 0.02 : 1e-3, is_narrow ? 500 : 1e4};
        const wick_tensor x = normal(SHAPE(8, 256), deviations[i % 2]);
        const double error =
            error_of(round_trip(format_named(known[i / 2].name), x, none), x, none);
        check(error < 1.2 * known[i / 2].error * deviations[i % 2], "%s has the error %g",
              known[i / 2].name, error);
    }
    for (int power = -100; power <= 100; power += 200) {
        const wick_tensor x = normal(SHAPE(8, 256), ldexp(1, power));
        assert_true(error_of(round_trip(format_named("mxfp4"), x, none), x, none) <
                    ldexp(0.13, power));
    }
}

TEST(the_first_bad_element_is_named) {
    FOR_CASES(40) {
        const char *name = any_format()->name;
        const wick_tensor x = normal(SHAPE(3, 512), 1), q = blocks(format_named(name), shape_of(x));
        const int row = (int)between(0, 1), column = (int)between(0, 511);
        const int64_t kind = between(0, 2);
        const long double bad[] = {NAN, -INFINITY, 3e38L};
        const char *const why[] = {"nan, but must be finite", "-inf, but must be finite",
                                   "3e+38, which overflows a scale of"};
        set_value(x, INDEX(x, row, column), bad[kind]);
        char words[128];
        if (tested.target == WICK_TARGET_CUDA) { /* where any one of several may be named */
            snprintf(words, sizeof words, "element %d of row %d is %s", column, row, why[kind]);
        } else {
            set_value(x, INDEX(x, 2, between(0, 511)), bad[kind]);
            snprintf(words, sizeof words, "x[%d, %d] is %s", row, column, why[kind]);
        }
        REFUSED(WICK_ERROR_DATA, words, "quantize", .inputs = {x}, .outputs = {q});
    }
}

TEST(bad_arguments_are_refused) {
    const wick_tensor x = normal(SHAPE(2, 64), 1), q = blocks(format_named("q4_0"), shape_of(x));
    const wick_tensor importance = favour_every_eighth(64);
    set_value(importance, 40, -1);
    REFUSED(WICK_ERROR_DATA, "importance of *40* is -1", "quantize", .inputs = {x, importance},
            .outputs = {q});
    set_value(importance, 40, INFINITY);
    REFUSED(WICK_ERROR_DATA, "importance of *40* is inf", "quantize", .inputs = {x, importance},
            .outputs = {q});
    REFUSED(WICK_ERROR_SHAPE, "importance has shape [32]*[2, 64]", "quantize",
            .inputs = {x, favour_every_eighth(32)}, .outputs = {q});
    REFUSED(WICK_ERROR_DTYPE, "out must*be quantized", "quantize", .inputs = {x},
            .outputs = {copy_of(x)});
    REFUSED(WICK_ERROR_DTYPE, "x is quantized as q4_0", "quantize", .inputs = {q},
            .outputs = {blocks(q.format, shape_of(x))});
    REFUSED(WICK_ERROR_SHAPE, "out has shape [2, 32]*[2, 64]", "quantize", .inputs = {x},
            .outputs = {blocks(q.format, SHAPE(2, 32))});
    wick_tensor odd = q;
    odd.data = x.data;
    REFUSED(WICK_ERROR_OVERLAP, "out overlaps x", "quantize", .inputs = {x}, .outputs = {odd});
    odd = q;
    odd.strides[0] = 18;
    REFUSED(WICK_ERROR_OVERLAP, "out overlaps itself", "quantize", .inputs = {x}, .outputs = {odd});
}
