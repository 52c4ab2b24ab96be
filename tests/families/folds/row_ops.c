/* Softmax, the norms and the scans against plain loops. */
#include "rows.h"

/* Sometimes x itself. */
static wick_tensor output_for(wick_tensor *x, wick_dtype dtype) {
    if (dtype != x->dtype || between(0, 3) > 0)
        return any_output(dtype, shape_of(*x));
    const wick_tensor own = any_output(dtype, shape_of(*x));
    for (int64_t i = 0; i < count_of(own); i++)
        set_bits(own, i, bits_at(*x, i));
    return *x = own;
}

static void check_softmax_into(const rows *r, wick_tensor x, bool is_log, wick_tensor out) {
    const long double *values = values_of(x), unit = unit_of(x.dtype);
    RUN_EVERY_WAY(is_log ? "log_softmax" : "softmax", .inputs = {x}, .outputs = {out},
                  .params = {axis_of(r)});
    for (int64_t row = 0; row < r->count; row++) {
        long double top = -INFINITY, total = 0;
        for (int64_t i = 0; i < r->length; i++)
            top = extreme(top, values[element(r, row, i)], 1);
        for (int64_t i = 0; i < r->length; i++)
            total += expl(values[element(r, row, i)] - top);
        for (int64_t i = 0; i < r->length; i++) {
            const long double lowered = values[element(r, row, i)] - top;
            const long double logarithm = lowered - logl(total);
            const long double error = total_error(x.dtype, r->length) +
                                      (20 + (isinf(lowered) ? 0 : 2 * fabsl(logarithm))) * unit;
            if (is_log)
                check_close(out, element(r, row, i), logarithm, error);
            else
                check_close(out, element(r, row, i), expl(logarithm),
                            expl(logarithm) * error + (x.dtype == WICK_F64 ? 4e-308L : 2e-38L));
        }
    }
}

static void check_softmax(const rows *r, wick_tensor x, bool is_log) {
    const wick_tensor out = output_for(&x, x.dtype);
    check_softmax_into(r, x, is_log, out);
}

TEST(softmax_and_its_logarithm_are_within_their_bounds) {
    FOR_CASES(200) {
        const rows r = random_rows(false, true);
        const wick_tensor x = any_input(random_dtype("softmax", FLOATS), r.sizes);
        fill_uniform(x, PICK(-1000, 850, 995), 1000);
        for (int64_t i = between(0, 3); i > 0 && count_of(x) > 0; i--)
            set_value(x, between(0, count_of(x) - 1),
                      between(0, 3)   ? -INFINITY
                      : between(0, 1) ? INFINITY
                                      : NAN);
        check_softmax(&r, x, between(0, 1));
    }
}

/* The element of a weight that broadcasts to x's at an index. */
static long double weight_at(wick_tensor weight, wick_tensor x, int64_t index) {
    int64_t position[WICK_MAX_RANK], *own = position + (x.rank - weight.rank);
    position_of(x, index, position);
    for (int axis = 0; axis < weight.rank; axis++)
        own[axis] = weight.shape[axis] == 1 ? 0 : own[axis];
    return value_at(weight, index_of(weight, own));
}

/* `values` are x's. With no bias, the row is not centred. */
static void check_norm(const rows *r, const long double *values, wick_tensor weight,
                       const wick_tensor *bias, long double eps, wick_tensor out) {
    const long double error = total_error(out.dtype, r->length) + 8 * unit_of(out.dtype);
    for (int64_t row = 0; row < r->count; row++) {
        long double mean = 0, square = 0;
        for (int64_t i = 0; i < r->length && bias; i++)
            mean += values[element(r, row, i)] - values[element(r, row, 0)];
        mean = bias && r->length ? values[element(r, row, 0)] + mean / (long double)r->length : 0;
        for (int64_t i = 0; i < r->length; i++)
            square += (values[element(r, row, i)] - mean) * (values[element(r, row, i)] - mean);
        const long double scale = 1 / sqrtl(square / (long double)r->length + eps);
        for (int64_t i = 0; i < r->length; i++) {
            const int64_t at = element(r, row, i);
            const long double normal = (values[at] - mean) * scale;
            const long double factor = weight_at(weight, out, at);
            const long double shift = bias ? weight_at(*bias, out, at) : 0;
            check_close(out, at, normal * factor + shift,
                        error * ((fabsl(normal) + (bias != NULL)) * fabsl(factor) + fabsl(shift)));
        }
    }
}

static wick_dtype weight_dtype(wick_dtype dtype) {
    return is_in(dtype, HALVES) && between(0, 1) ? WICK_F32 : dtype;
}

TEST(norms_are_within_their_bounds_whatever_the_mean) {
    FOR_CASES(200) {
        const rows r = random_rows(false, true);
        wick_tensor x = any_input(random_dtype("rms_norm", FLOATS), r.sizes);
        const long double mean = PICK(0, 0, 200);
        fill_uniform(x, mean - 2, mean + 2);
        const wick_dtype dtype = weight_dtype(x.dtype);
        const wick_tensor weight = any_input(dtype, random_part(dice, &r.sizes));
        const wick_tensor bias = any_input(dtype, random_part(dice, &r.sizes));
        const wick_tensor out = output_for(&x, x.dtype);
        const long double *values = values_of(x);
        const bool centres = between(0, 1);
        RUN_EVERY_WAY(centres ? "layer_norm" : "rms_norm",
                      .inputs = {x, weight, centres ? bias : (wick_tensor){0}}, .outputs = {out},
                      .params = {axis_of(&r), {"eps", wick_float(0x1p-10)}});
        check_norm(&r, values, weight, centres ? &bias : NULL, 0x1p-10L, out);
    }
}

/* Some rows are brought near the top of the dtype's range, and some near the bottom. */
TEST(norms_neither_overflow_nor_underflow_inside) {
    FOR_CASES(200) {
        const rows r = random_rows(false, true);
        wick_tensor x = any_input(random_dtype("rms_norm", FLOATS), r.sizes);
        const bool centres = between(0, 1);
        const int faint = x.dtype == WICK_F64 ? -1040 : -135;
        const long double eps = ldexpl(between(0, 2) > 0, between(0, 1) ? -10 : faint);
        stretch_rows(&r, x);
        const wick_tensor one = TENSOR(x.dtype, NO_AXES, 1), zero = TENSOR(x.dtype, NO_AXES, 0);
        const wick_tensor out = output_for(&x, x.dtype);
        const long double *values = values_of(x);
        RUN_EVERY_WAY(centres ? "layer_norm" : "rms_norm",
                      .inputs = {x, one, centres ? zero : (wick_tensor){0}}, .outputs = {out},
                      .params = {axis_of(&r), {"eps", wick_float((double)eps)}});
        check_norm(&r, values, one, centres ? &zero : NULL, eps, out);
    }
}

TEST(a_row_that_overflows_changes_no_bit_of_another) {
    FOR_CASES(40) {
        const rows r = random_rows(false, false);
        const wick_tensor x = any_output(random_dtype("layer_norm", FLOATS), r.sizes);
        const wick_tensor one = TENSOR(x.dtype, NO_AXES, 1);
        const wick_tensor before = dense_tensor(x.dtype, r.sizes), after = copy_of(before);
        const int64_t odd = between(0, r.count - 1);
        fill_uniform(x, -1, 1);
        RUN("layer_norm", .inputs = {x, one, one}, .outputs = {before}, .params = {axis_of(&r)});
        set_value(x, element(&r, odd, 0), ldexpl(0.75L, top_exponent(x.dtype)));
        RUN("layer_norm", .inputs = {x, one, one}, .outputs = {after}, .params = {axis_of(&r)});
        for (int64_t i = 0; i < r.length; i++)
            set_bits(after, element(&r, odd, i), bits_at(before, element(&r, odd, i)));
        check_same_bits(after, before);
    }
}

TEST(group_norm_has_a_weight_for_each_channel) {
    FOR_CASES(100) {
        const int64_t batch = between(0, 3), groups = between(1, 5), each = between(1, 12);
        shape sizes = SHAPE(batch, groups * each, between(1, 9), between(1, 20));
        sizes.rank = (int)between(2, 4);
        const wick_dtype dtype = random_dtype("group_norm", FLOATS), own = weight_dtype(dtype);
        wick_tensor x = any_input(dtype, sizes), out = output_for(&x, dtype);
        if (sizes.rank == 4 && between(0, 1)) {
            arrangement channels_last = row_major();
            memcpy(channels_last.order, (int[]){0, 2, 3, 1}, 4 * sizeof(int));
            x = arranged_tensor(dtype, sizes, channels_last);
            out = arranged_tensor(dtype, sizes, channels_last);
            fill_uniform(x, -1, 1);
        }
        wick_tensor weight = any_input(own, SHAPE(groups * each));
        wick_tensor bias = any_input(own, SHAPE(groups * each));
        const long double *values = values_of(x);
        RUN_EVERY_WAY("group_norm", .inputs = {x, weight, bias}, .outputs = {out},
                      .params = {{"groups", wick_int(groups)}});
        for (; weight.rank < sizes.rank - 1; weight.rank++, bias.rank++)
            weight.shape[weight.rank] = bias.shape[bias.rank] = 1;
        const rows r =
            rows_along(SHAPE(batch * groups, batch ? count_of(x) / batch / groups : 0), 2);
        check_norm(&r, values, weight, &bias, dtype == WICK_F64 ? 1e-5 : 1e-5F, out);
    }
}

static void check_totals(const rows *r, wick_tensor x, bool adds) {
    const wick_tensor out = output_for(&x, total_dtype(x.dtype));
    const long double *values = values_of(x);
    RUN_EVERY_WAY(adds ? "cumsum" : "cumprod", .inputs = {x}, .outputs = {out},
                  .params = {axis_of(r)});
    for (int64_t row = 0; row < r->count; row++) {
        long double total = !adds, size = 0;
        uint64_t wrapped = !adds;
        for (int64_t i = 0; i < r->length; i++) {
            const int64_t at = element(r, row, i);
            if (!is_float(x.dtype)) {
                wrapped = adds ? wrapped + extended(values[at]) : wrapped * extended(values[at]);
                assert_int_equal(bits_at(out, at), wrapped);
                continue;
            }
            total = adds ? total + values[at] : total * values[at];
            size += fabsl(values[at]);
            check_close(out, at, total,
                        adds ? size * total_error(x.dtype, i + 1)
                             : total * (long double)(i + 1) * unit_of(x.dtype));
        }
    }
}

TEST(running_sums_and_products_keep_every_step) {
    FOR_CASES(250) {
        const rows r = random_rows(false, true);
        const wick_tensor x = any_input(random_dtype("cumsum", NUMBERS | BOOLS), r.sizes);
        const bool adds = between(0, 1);
        if (!adds && is_float(x.dtype))
            fill_uniform(x, 0.99L, 1.01L);
        for (int64_t i = 0; !adds && !is_float(x.dtype) && i < count_of(x); i++)
            set_bits(x, i, bits_at(x, i) | 1);
        check_totals(&r, x, adds);
    }
}

static void check_extremes(const rows *r, wick_tensor x, int sign, wick_tensor out) {
    const long double *values = values_of(x);
    RUN_EVERY_WAY(sign > 0 ? "cummax" : "cummin", .inputs = {x}, .outputs = {out},
                  .params = {axis_of(r)});
    for (int64_t row = 0; row < r->count && r->length > 0; row++) {
        long double best = values[element(r, row, 0)];
        for (int64_t i = 0; i < r->length; i++) {
            best = extreme(best, values[element(r, row, i)], sign);
            check_exact(out, element(r, row, i), best);
        }
    }
}

TEST(running_extremes_are_exact) {
    FOR_CASES(250) {
        const rows r = random_rows(false, true);
        const int sign = (int)PICK(1, -1);
        wick_tensor x = any_input(random_dtype("cummax", NUMBERS | BOOLS), r.sizes);
        if (x.dtype != WICK_BOOL && between(0, 1))
            fill_uniform(x, 0, 100);
        else if (between(0, 1))
            fill_any(x);
        const wick_tensor out = output_for(&x, x.dtype);
        check_extremes(&r, x, sign, out);
    }
}

TEST(threads_share_a_long_row_through_every_pass) {
    need_effort(4);
    const shape shapes[] = {SHAPE(1, 70001, 1), SHAPE(1, 4001, 17)};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        const rows r = rows_along(shapes[i], 2);
        const wick_tensor x = dense_tensor(WICK_F32, r.sizes);
        const wick_tensor half = strided_tensor(random_dtype("softmax", HALVES), r.sizes);
        fill_uniform(x, -3, 4);
        fill_uniform(half, -3, 4);
        check_totals(&r, copy_of(x), true);
        check_softmax(&r, x, false);
        check_softmax(&r, half, false);

        const wick_tensor one = TENSOR(WICK_F32, NO_AXES, 1), huge = copy_of(x);
        fill_uniform(huge, -3e38L, 3e38L);
        for (const wick_tensor *each = (wick_tensor[]){x, huge, {0}}; each->dtype; each++) {
            const long double *values = values_of(*each);
            RUN_EVERY_WAY("layer_norm", .inputs = {*each, one, one}, .outputs = {*each},
                          .params = {axis_of(&r), {"eps", wick_float(0)}});
            check_norm(&r, values, one, &one, 0, *each);
        }
    }
}

/* Dense but for some elements before it, which may leave it unaligned. */
static wick_tensor offset_tensor(wick_dtype dtype, shape sizes, size_t offset) {
    arrangement how = row_major();
    how.before = offset;
    return arranged_tensor(dtype, sizes, how);
}

/* Each way in which CUDA holds a row, along axis 1: many to a warp, more than a grid is high, a
 * warp each, odd, unaligned, the largest blocks, and across rows in squares or singly. */
static const struct {
    shape sizes;
    size_t offset;
} held[] = {{{3, {700, 8, 1}}, 0},   {{3, {65539, 3, 1}}, 0}, {{3, {19, 256, 1}}, 0},
            {{3, {11, 1001, 1}}, 0}, {{3, {5, 1024, 1}}, 1},  {{3, {1, 16000, 1}}, 0},
            {{3, {1, 32768, 1}}, 0}, {{3, {2, 19, 136}}, 0},  {{3, {1, 70, 67}}, 0}};

TEST(a_held_row_keeps_its_nan_to_itself) {
    need_effort(4);
    for (size_t i = 0; i < COUNT_OF(held); i++) {
        const rows r = rows_along(held[i].sizes, 2);
        const wick_dtype dtype = random_dtype("softmax", i % 2 ? 1 << WICK_F32 : HALVES);
        const wick_tensor x = offset_tensor(dtype, r.sizes, held[i].offset);
        fill_uniform(x, -3, 4);
        if (r.count > 1)
            set_value(x, element(&r, 1, r.length - 1), NAN);
        if (tested.target == WICK_TARGET_CUDA)
            assert_string_equal(
                ROUTE("softmax", .inputs = {x}, .outputs = {x}, .params = {axis_of(&r)}).variant,
                "held");
        check_softmax_into(&r, x, false, x);
    }
}

/* One row must be rescaled. With so many, CUDA loads weights only when it needs them. */
TEST(held_rows_are_normalised_in_place) {
    need_effort(4);
    const shape shapes[] = {SHAPE(20000, 16), SHAPE(3, 5003)};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        const rows r = rows_along(shapes[i], 2);
        const wick_tensor x = dense_tensor(WICK_F32, r.sizes);
        const wick_tensor weight = dense_tensor(WICK_F32, SHAPE(r.length)), bias = copy_of(weight);
        fill_uniform(x, -2, 3);
        fill_uniform(weight, -1, 1);
        fill_uniform(bias, -1, 1);
        set_value(x, element(&r, 2, r.length - 1), 3e38L);
        const long double *values = values_of(x);
        RUN("layer_norm", .inputs = {x, weight, bias}, .outputs = {x},
            .params = {{"eps", wick_float(0)}});
        check_norm(&r, values, weight, &bias, 0, x);
    }
}

/* CUDA transposes squares of 16 bytes a side, to load and to store. */
TEST(adjacent_rows_are_scanned_at_every_size_of_element) {
    need_effort(4);
    const wick_dtype dtypes[] = {WICK_U8, WICK_I16, WICK_F32, WICK_F64};
    const rows r = rows_along(SHAPE(2, 37, 80), 2);
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        if (!built_dtypes("cummax", 1u << dtypes[i]))
            continue;
        const wick_tensor x = dense_tensor(dtypes[i], r.sizes);
        fill_uniform(x, 0, 255);
        check_extremes(&r, x, 1, x);
    }
}

TEST(a_long_scan_stays_accurate) {
    need_effort(100);
    wick_tensor tenth = TENSOR(WICK_F32, SHAPE(1), 0.1L), x;
    check_ok(wick_broadcast(&tenth, 1, (const int64_t[]){1 << 24}, &x));
    const wick_tensor out = dense_tensor(WICK_F32, SHAPE(1 << 24));
    RUN("cumsum", .inputs = {x}, .outputs = {out});
    for (int64_t count = 1 << 24; count > 0; count = count * 7 / 8)
        check_close(out, count - 1, 0.1L * count, 1e-6L * count);
}
