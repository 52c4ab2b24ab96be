/* linear with quantized weights. */
#include "formats.h"

#define ACTIVATIONS (1u << WICK_F32 | 1u << WICK_F16 | 1u << WICK_BF16)

static const wick_tensor none;

typedef struct truth {
    long double *values, *bounds;
} truth;

/* How far an element moves at most when its level is rounded to 15 bits. */
static long double level_error(const uint8_t *block, element e) {
    float scale;
    memcpy(&scale, block, sizeof scale);
    return fminl(0x1p-15L * fabsf(scale), 0x1p-11L * fabsl(e.product));
}

/* The product with the decoded weights, and the bound on its rounding errors in f32. */
static truth multiply(const known_format *f, wick_tensor x, wick_tensor weight, wick_tensor bias) {
    const int64_t columns = weight.shape[0], depth = weight.shape[1];
    int64_t rows = 1;
    for (int axis = 0; axis < x.rank - 1; axis++)
        rows *= x.shape[axis];
    const long double *activations = values_of(x);
    const long double unit = 0x1p-24L * (2.0L * (long double)depth / f->block + 24);
    double *values = scratch((size_t)depth, sizeof *values);
    double *sizes = scratch((size_t)depth, sizeof *sizes);
    const truth t = {scratch((size_t)(rows * columns), sizeof *t.values),
                     scratch((size_t)(rows * columns), sizeof *t.bounds)};
    for (int64_t column = 0; column < columns; column++) {
        for (int64_t k = 0; k < depth; k += f->block) {
            const uint8_t *block = block_at(f, weight, column * depth + k);
            for (int i = 0; i < f->block; i++) {
                const element e = f->decode(block, i);
                values[k + i] = (double)(e.product - e.bias);
                sizes[k + i] = (double)(fabsl(e.product) + fabsl(e.bias));
                if (f->rounds_levels && tested.target != WICK_TARGET_CUDA)
                    sizes[k + i] += (double)(level_error(block, e) / unit);
            }
        }
        for (int64_t row = 0; row < rows; row++) {
            long double sum = bias.dtype ? value_at(bias, column) : 0, size = fabsl(sum);
            for (int64_t k = 0; k < depth; k++) {
                sum += activations[row * depth + k] * values[k];
                size += fabsl(activations[row * depth + k]) * sizes[k];
            }
            t.values[row * columns + column] = sum;
            t.bounds[row * columns + column] = unit * size;
        }
    }
    return t;
}

static void check_product(wick_tensor out, truth t) {
    for (int64_t i = 0; i < count_of(out); i++)
        check_close(out, i, t.values[i], t.bounds[i]);
}

/* Activations that rounding to 8 bits leaves as they are, so that the tightest bound applies. */
static wick_tensor exact_activations(const known_format *f, wick_dtype dtype, shape sizes) {
    const wick_tensor x = (between(0, 1) ? dense_tensor : strided_tensor)(dtype, sizes);
    for (int64_t first = 0; first < count_of(x); first += f->block) {
        const long double step = between(0, 9) ? ldexpl(1, (int)between(-10, -7)) : 0;
        for (int i = 0; i < f->block; i++)
            set_value(x, first + i, step * (long double)between(-127, 127));
        set_value(x, first + between(0, f->block - 1), step * (long double)PICK(-127, 127));
    }
    return x;
}

/* An exact product of the given sizes, with x's last given as a number of blocks. */
static void check_random_product(const known_format *f, shape sizes, int64_t columns,
                                 void (*run)(const call *)) {
    const wick_dtype dtype = random_dtype("linear", ACTIVATIONS);
    const wick_dtype out_dtype = between(0, 1) ? dtype : WICK_F32;
    const int64_t depth = sizes.sizes[sizes.rank - 1] *= f->block;
    const wick_tensor x = exact_activations(f, dtype, sizes);
    const wick_tensor weight = random_quantized(f, SHAPE(columns, depth), between(0, 1));
    const wick_tensor bias = between(0, 1) ? random_input(out_dtype, SHAPE(columns)) : none;
    sizes.sizes[sizes.rank - 1] = columns;
    const wick_tensor out = (between(0, 1) ? dense_tensor : strided_tensor)(out_dtype, sizes);
    run(&(call){"linear", .inputs = {x, weight, bias}, .outputs = {out}, .packs = between(0, 1)});
    check_product(out, multiply(f, x, weight, bias));
}

TEST(any_shape_dtype_and_layout) {
    FOR_FORMATS(f, USUAL_FORMAT) FOR_CASES(20) {
        shape sizes = {(int)PICK(1, 2, 2, 3, 4), {0}};
        for (int axis = 0; axis < sizes.rank - 1; axis++)
            sizes.sizes[axis] = between(1, sizes.rank == 2 ? 19 : 3);
        sizes.sizes[sizes.rank - 1] = between(1, f->block == 32 ? 5 : 2);
        check_random_product(f, sizes, PICK(1, 16, 32, between(2, 50), between(2, 50)), run_call);
    }
}

/* The other tests take only a sample of some formats. */
TEST(every_format_multiplies_few_rows_and_many) {
    FOR_EVERY_FORMAT(f, "iq2_xs curved") FOR_CASES(f->is_sampled ? 4 : 0) {
        check_random_product(f, SHAPE(between(1, 3), 2), 19, run_call);
        check_random_product(f, SHAPE(between(9, 11), 2), 19, run_call);
    }
}

TEST(empty_operands) {
    const known_format *f = some_format();
    FOR_CASES(10) {
        check_random_product(f, SHAPE(between(1, 9), 0), between(1, 40), run_call);
        check_random_product(f, SHAPE(0, 2), 5, run_call);
        check_random_product(f, SHAPE(3, 2), 0, run_call);
    }
}

TEST(several_bands_stages_and_strips_on_any_threads) {
    need_effort(25);
    FOR_FORMATS(f, USUAL_FORMAT) FOR_CASES(1) {
        check_random_product(f, SHAPE(PICK(1, 2, 5, 9), 2304 / f->block), 37, run_every_way);
    }
    FOR_CASES(4) {
        check_random_product(some_format(), SHAPE(3, between(86, 99), 2), between(129, 170),
                             run_every_way);
        check_random_product(some_format(), SHAPE(1, 16), between(700, 900), run_every_way);
    }
}

TEST(extreme_codes_times_extreme_activations_do_not_saturate) {
    static const uint8_t fillers[] = {0x00, 0xff, 0x80, 0x7f, 0x77, 0x88};
    FOR_FORMATS(f, USUAL_FORMAT) FOR_CASES(1) {
        const int64_t rows = 9, columns = 17, depth = 2 * f->block;
        const wick_tensor x = dense_tensor(WICK_F32, SHAPE(rows, depth));
        const wick_tensor weight = random_quantized(f, SHAPE(columns, depth), true);
        for (int64_t i = 0; i < count_of(x); i++) {
            const int64_t row = i / depth; /* all alike, or turning every 1, 2, 4... elements */
            set_value(x, i, (row < 2 ? row : i >> (row - 2) & 1) ? -2048 : 2048);
        }
        for (int64_t i = 0; i < 2 * (int64_t)COUNT_OF(fillers); i++) {
            uint8_t *block = block_at(f, weight, i * f->block);
            memset(block, fillers[i / 2], (size_t)f->bytes);
            choose_reals(f, block, 1);
        }
        const truth t = multiply(f, x, weight, none);
        for (int way = 0; way < 4; way++) {
            wick_tensor part;
            check_ok(wick_narrow(&x, 0, 0, way < 2 ? rows : 1, &part));
            const wick_tensor out = dense_tensor(WICK_F32, SHAPE(part.shape[0], columns));
            RUN("linear", .inputs = {part, weight}, .outputs = {out}, .packs = way % 2);
            check_product(out, t);
        }
    }
}

static long double gaussian(void) {
    long double sum = 0;
    for (int i = 0; i < 12; i++)
        sum += (long double)between(-1000, 1000) / 2000;
    return sum;
}

static wick_tensor gaussian_activations(wick_dtype dtype, shape sizes) {
    const wick_tensor x = (between(0, 1) ? dense_tensor : strided_tensor)(dtype, sizes);
    for (int64_t i = 0; i < count_of(x); i++)
        set_value(x, i, gaussian());
    return x;
}

/* The norm of the error, as a share of that of some other values. */
static long double error_beside(wick_tensor out, truth t, const long double *others) {
    long double error = 0, size = 0;
    for (int64_t i = 0; i < count_of(out); i++) {
        error += powl(value_at(out, i) - t.values[i], 2);
        size += powl(others[i], 2);
    }
    return sqrtl(error / size);
}

TEST(gaussian_activations_lose_under_one_percent) {
    need_effort(10);
    FOR_FORMATS(f, USUAL_FORMAT) FOR_CASES(1) {
        const wick_tensor x = gaussian_activations(WICK_F32, SHAPE(24, 768));
        const wick_tensor weight = random_quantized(f, SHAPE(16, 768), true);
        const wick_tensor out = dense_tensor(WICK_F32, SHAPE(24, 16));
        RUN("linear", .inputs = {x, weight}, .outputs = {out});
        const truth t = multiply(f, x, weight, none);
        assert_true(error_beside(out, t, t.values) < 0.01L);
    }
}

/* Gives each row none, a few, or so many that it is not rounded at all: side by side, or spread. */
static void add_outliers(wick_tensor x) {
    const int64_t depth = x.shape[1];
    for (int64_t row = 0; row < x.shape[0]; row++) {
        const int64_t count = PICK(0, 1, 1, 3, 16, depth / 10, depth / 2);
        const int64_t first = between(0, depth - 1), step = count ? PICK(1, depth / count) : 0;
        const int64_t least = count > depth / 10 ? 8 : between(3, 11);
        for (int64_t i = 0; i < count; i++)
            set_value(x, row * depth + (first + i * step) % depth,
                      ldexpl(PICK(-1, 1), (int)between(least, 11)));
    }
}

/* So a token's result does not depend on its batch, or on whether the weight is packed. On CUDA
 * that holds for up to 8 rows, as more go to tensor cores. */
TEST(every_route_gives_the_same_bits) {
    FOR_FORMATS(f, USUAL_FORMAT) FOR_CASES(3) {
        const int64_t rows = tested.target == WICK_TARGET_CUDA ? 8 : 9;
        const int64_t columns = PICK(19, 131), depth = PICK(2 * f->block, 768);
        const wick_tensor x = gaussian_activations(WICK_F32, SHAPE(rows, depth));
        const wick_tensor weight = random_quantized(f, SHAPE(columns, depth), true);
        const wick_tensor all = dense_tensor(WICK_F32, SHAPE(rows, columns));
        add_outliers(x);
        RUN_EVERY_WAY("linear", .inputs = {x, weight}, .outputs = {all});
        for (int way = 1; way < 4; way++) {
            const int64_t count = way == 1 ? rows : 1, first = between(0, rows - count);
            const wick_tensor out = dense_tensor(WICK_F32, SHAPE(count, columns));
            wick_tensor part, expected;
            check_ok(wick_narrow(&x, 0, first, count, &part));
            check_ok(wick_narrow(&all, 0, first, count, &expected));
            RUN("linear", .inputs = {part, weight}, .outputs = {out}, .packs = way % 2);
            check_same_bits(out, expected);
        }
    }
}

TEST(no_bit_of_a_row_depends_on_what_the_others_hold) {
    FOR_FORMATS(f, USUAL_FORMAT) FOR_CASES(1) {
        const wick_tensor x = gaussian_activations(WICK_F32, SHAPE(20, 768));
        const wick_tensor weight = random_quantized(f, SHAPE(19, 768), true);
        wick_tensor outs[2], others;
        check_ok(wick_narrow(&x, 0, 3, 17, &others));
        for (int i = 0; i < 2; i++) {
            outs[i] = dense_tensor(WICK_F32, SHAPE(20, 19));
            add_outliers(i ? others : x);
            RUN("linear", .inputs = {x, weight}, .outputs = {outs[i]});
            check_ok(wick_narrow(&outs[i], 0, 0, 3, &outs[i]));
        }
        check_same_bits(outs[1], outs[0]);
    }
}

static void check_scheduled(const known_format *f, int64_t rows, bool is_unrounded) {
    const int64_t depth = f->block * between(600 / f->block, 1100 / f->block);
    const wick_tensor x = is_unrounded ? random_input(WICK_F32, SHAPE(rows, depth))
                                       : exact_activations(f, WICK_F32, SHAPE(rows, depth));
    const wick_tensor weight = random_quantized(f, SHAPE(PICK(40, 72), depth), between(0, 2));
    call c = {"linear", .inputs = {x, weight, random_input(WICK_F32, SHAPE(weight.shape[0]))},
              .outputs = {dense_tensor(WICK_F32, SHAPE(rows, weight.shape[0]))}};
    for (int64_t i = between(0, 999); !is_unrounded && i < count_of(x); i += between(1, 999))
        if (fabsl(frexpl(value_at(x, i), &(int){0})) != 127.0L / 128) /* a block keeps its scale */
            set_value(x, i, 1000.5L);                                 /* an outlier */
    if (is_unrounded)
        c.params[0] = (wick_param){"precision", wick_dtype_value(WICK_F32)};
    use_any_schedule(&c);
    run_every_way(&c);
    check_product(c.outputs[0], multiply(f, x, weight, c.inputs[2]));
}

TEST(any_cuda_schedule_takes_any_format) {
    FOR_FORMATS(f, "q4_0 q4_k q6_k") FOR_CASES(4) {
        check_scheduled(f, between(1, 8), false);
        check_scheduled(f, PICK(20, 40, 135), false);
    }
    FOR_FORMATS(f, USUAL_FORMAT) FOR_CASES(2) {
        check_scheduled(f, between(1, 8), true);
        check_scheduled(f, PICK(20, 70), true);
    }
}

/* The error is held to the result that there would be if the outliers' weights were 0. */
TEST(outliers_drown_no_other_activation) {
    need_effort(10);
    FOR_FORMATS(f, USUAL_FORMAT) FOR_CASES(3) {
        const wick_tensor x =
            gaussian_activations(random_dtype("linear", ACTIVATIONS), SHAPE(PICK(1, 3, 13), 768));
        const wick_tensor weight = random_quantized(f, SHAPE(PICK(70, 150), 768), between(0, 1));
        const wick_tensor out = dense_tensor(WICK_F32, SHAPE(x.shape[0], weight.shape[0]));
        const truth without = multiply(f, x, weight, none);
        add_outliers(x);
        RUN("linear", .inputs = {x, weight}, .outputs = {out}, .packs = between(0, 1));
        assert_true(error_beside(out, multiply(f, x, weight, none), without.values) < 0.02L);
    }
}

TEST(a_weight_of_zero_takes_nothing_from_an_outlier_of_any_size) {
    FOR_FORMATS(f, USUAL_FORMAT) FOR_CASES(2) {
        const int64_t rows = PICK(1, 9), depth = 768;
        const wick_tensor x = exact_activations(f, WICK_F32, SHAPE(rows, depth));
        wick_tensor weight = random_quantized(f, SHAPE(1, depth), true);
        const wick_tensor out = dense_tensor(WICK_F32, SHAPE(rows, 17));
        weight.shape[0] = 17;
        weight.strides[0] = 0;
        const truth t = multiply(f, x, weight, none);
        for (int64_t k = 0, found = 0; k < depth && found < 9; k++) {
            const element e = element_at(f, weight, k);
            bool suits = e.product == e.bias;
            for (int64_t row = 0; row < rows; row++) /* so that each block keeps its scale */
                suits &= value_at(x, row * depth + k) == 0 ||
                         fabsl(frexpl(value_at(x, row * depth + k), &(int){0})) != 127.0L / 128;
            for (int64_t row = 0; suits && row < rows; row++)
                set_value(x, row * depth + k, ldexpl(PICK(-1, 1), (int)between(10, 127)));
            found += suits;
        }
        RUN("linear", .inputs = {x, weight}, .outputs = {out}, .packs = between(0, 1));
        check_product(out, t);
    }
}

TEST(a_row_that_rounds_exactly_stays_exact_however_uneven) {
    const known_format *f = some_format();
    const wick_tensor x = dense_tensor(WICK_F32, SHAPE(2, 512));
    const wick_tensor weight = random_quantized(f, SHAPE(17, 512), true);
    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(2, 17));
    for (int64_t i = 0; i < count_of(x); i++)
        set_value(x, i, i % f->block ? between(-3, 3) : 127);
    RUN("linear", .inputs = {x, weight}, .outputs = {out});
    check_product(out, multiply(f, x, weight, none));
}

TEST(a_precision_keeps_the_activations_as_they_are) {
    FOR_FORMATS(f, USUAL_FORMAT) FOR_CASES(3) {
        const int64_t rows = PICK(1, 2, 7, 14), depth = f->block * between(0, 768 / f->block);
        const wick_tensor x =
            random_input(random_dtype("linear", ACTIVATIONS), SHAPE(2, rows, depth));
        const wick_tensor weight =
            random_quantized(f, SHAPE(PICK(5, 64, 150), depth), between(0, 1));
        const wick_tensor bias = random_input(WICK_F32, SHAPE(weight.shape[0]));
        const wick_tensor out = strided_tensor(WICK_F32, SHAPE(2, rows, weight.shape[0]));
        RUN_EVERY_WAY("linear", .inputs = {x, weight, bias}, .outputs = {out},
                      .packs = between(0, 1),
                      .params = {{"precision", wick_dtype_value(WICK_F32)}});
        known_format exact = *f;
        exact.rounds_levels = false;
        check_product(out, multiply(&exact, x, weight, bias));
    }
}

TEST(an_activation_that_is_not_finite_spoils_only_its_row) {
    FOR_FORMATS(f, USUAL_FORMAT) FOR_CASES(3) {
        const int64_t rows = PICK(2, 9), depth = 2 * f->block, bad = between(0, rows - 1);
        const wick_tensor x = exact_activations(f, WICK_F32, SHAPE(rows, depth));
        const wick_tensor weight = random_quantized(f, SHAPE(17, depth), true);
        const wick_tensor out = dense_tensor(WICK_F32, SHAPE(rows, 17));
        const truth t = multiply(f, x, weight, none);
        for (int64_t column = 0; column < 17; column++)
            t.values[bad * 17 + column] = NAN;
        const bool is_nan = f->has_float_levels || between(0, 2);
        set_value(x, bad * depth + between(0, depth - 1), is_nan ? NAN : -INFINITY);
        RUN("linear", .inputs = {x, weight}, .outputs = {out}, .packs = between(0, 1));
        check_product(out, t);
    }
}

TEST(activations_may_be_huge_or_tiny) {
    const known_format *f = some_format();
    const int powers[] = {122, 110, 70, -70, -100, -125, -135};
    for (size_t i = 0; i < COUNT_OF(powers); i++) {
        const wick_tensor x = exact_activations(f, WICK_F32, SHAPE(5, 256));
        const wick_tensor weight = random_quantized(f, SHAPE(3, 256), true);
        const wick_tensor out = dense_tensor(WICK_F32, SHAPE(5, 3));
        for (int64_t k = 0; k < count_of(x); k++)
            set_value(x, k, ldexpl(value_at(x, k), powers[i]));
        const truth t = multiply(f, x, weight, none);
        RUN("linear", .inputs = {x, weight}, .outputs = {out});
        for (int64_t k = 0; k < count_of(out); k++)
            check_close(out, k, t.values[k], t.bounds[k] + 0x1p-141L);
    }
}

TEST(an_epilogue_follows_the_bias_and_may_be_in_place) {
    const known_format *f = some_format();
    FOR_CASES(30) {
        const wick_dtype dtype = random_dtype("linear", ACTIVATIONS);
        const int64_t rows = between(1, 5), columns = between(1, 40);
        const wick_tensor x = exact_activations(f, dtype, SHAPE(2, rows, 256));
        const wick_tensor weight = random_quantized(f, SHAPE(columns, 256), false);
        const wick_tensor bias = random_input(dtype, SHAPE(columns));
        const wick_tensor out = strided_tensor(dtype, SHAPE(2, rows, columns));
        fill_uniform(out, -1, 1);
        const wick_tensor other = between(0, 1) ? out : random_input(dtype, SHAPE(rows, columns));
        const truth t = multiply(f, x, weight, bias);
        for (int64_t i = 0; i < count_of(out); i++) {
            t.values[i] -= value_at(other, i % count_of(other));
            t.bounds[i] += 0x1p-24L * fabsl(t.values[i]);
        }
        RUN("linear", .inputs = {x, weight, bias, other}, .outputs = {out}, .packs = between(0, 1),
            .epilogue = {"sub", 1, 0});
        check_product(out, t);
    }
}

TEST(rows_may_be_far_apart) {
    const known_format *f = some_format();
    const wick_tensor far = far_tensor(WICK_U16, SHAPE(2, 256));
    const wick_tensor near = random_quantized(f, SHAPE(2, 256), true);
    const wick_tensor x = exact_activations(f, WICK_F32, SHAPE(5, 256));
    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(5, 2));
    wick_tensor weight = near;
    weight.data = far.data;
    weight.strides[0] = 2 * far.strides[0];
    for (int64_t row = 0; row < 2; row++)
        memcpy(block_at(f, weight, row * 256), block_at(f, near, row * 256),
               (size_t)near.strides[0]);
    RUN("linear", .inputs = {x, weight}, .outputs = {out});
    check_product(out, multiply(f, x, near, none));
}

TEST(packing_adds_at_most_a_tenth) {
    FOR_EVERY_FORMAT(f, USUAL_FORMAT) FOR_CASES(3) {
        const wick_tensor weight = random_quantized(f, SHAPE(PICK(1, 17, 32), f->block), true);
        const wick_op *linear;
        wick_tensor packed;
        wick_format_info info = {.size = sizeof info};
        check_ok(wick_find("linear", &linear));
        check_ok(wick_pack(NULL, linear, &weight, NULL, 0, &packed));
        check_ok(wick_format_describe(packed.format, &info));
        wick_packed_release(&packed);
        const int bytes = f->packed_bytes ? f->packed_bytes : f->bytes;
        assert_true((int64_t)info.packed_bytes * 10 <= weight.shape[0] * bytes * 11);
    }
}

TEST(linear_refuses_bad_operands) {
    const wick_tensor weight = random_quantized(some_format(), SHAPE(3, 256), true);
    const wick_tensor x = random_input(WICK_F32, SHAPE(2, 256));
    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(2, 3));
    REFUSED(WICK_ERROR_SHAPE, "[2, 255]*[3, 256]", "linear",
            .inputs = {random_input(WICK_F32, SHAPE(2, 255)), weight}, .outputs = {out});
    REFUSED(WICK_ERROR_SHAPE, "weight has shape [2, 3, 256]", "linear",
            .inputs = {x, random_quantized(some_format(), SHAPE(2, 3, 256), true)},
            .outputs = {out});
    REFUSED(WICK_ERROR_SHAPE, "bias has shape [2]", "linear",
            .inputs = {x, weight, random_input(WICK_F32, SHAPE(2))}, .outputs = {out});
    REFUSED(WICK_ERROR_ARGUMENT, "precision must be one of", "linear", .inputs = {x, weight},
            .outputs = {out}, .params = {{"precision", wick_dtype_value(WICK_I8)}});
    FOR_DTYPES(dtype, "linear", 1u << WICK_F64 | 1u << WICK_I32) {
        REFUSED(WICK_ERROR_DTYPE, "it must be f32, f16 or bf16", "linear",
                .inputs = {random_input(dtype, SHAPE(2, 256)), weight},
                .outputs = {dense_tensor(dtype, SHAPE(2, 3))});
    }
}
