/* Reductions against plain loops. */
#include "rows.h"

static wick_tensor reduce(const char *op, const rows *r, wick_tensor x, wick_dtype dtype,
                          wick_param own) {
    const wick_tensor out = any_output(dtype, r->reduced);
    RUN_EVERY_WAY(op, .inputs = {x}, .outputs = {out},
                  .params = {axis_of(r), {"keepdims", wick_int(r->keeps_axes)}, own});
    return out;
}

static const wick_param none = {0};

/* Mostly plain values, with ties, and a few special ones. */
static void sprinkle(wick_tensor x) {
    const long double special[] = {NAN, INFINITY, -INFINITY, 0, -0.0L, 1, -1};
    if (between(0, 3) == 0)
        fill_uniform(x, 0, between(0, 1));
    for (int64_t i = between(0, 4); i > 0 && count_of(x) > 0 && is_float(x.dtype); i--)
        set_value(x, between(0, count_of(x) - 1), special[between(0, COUNT_OF(special) - 1)]);
}

TEST(sums_and_products_of_integers_wrap) {
    FOR_CASES(200) {
        const rows r = random_rows(true, true);
        const bool adds = between(0, 1);
        const wick_tensor x = any_input(random_dtype("sum", INTEGERS | BOOLS), r.sizes);
        for (int64_t i = 0; !adds && i < count_of(x); i++)
            set_bits(x, i, bits_at(x, i) | 1); /* or the product would soon be 0 */
        const wick_tensor out = reduce(adds ? "sum" : "prod", &r, x, total_dtype(x.dtype), none);
        for (int64_t row = 0; row < r.count; row++) {
            uint64_t total = !adds;
            for (int64_t i = 0; i < r.length; i++) {
                const uint64_t term = extended(value_at(x, element(&r, row, i)));
                total = adds ? total + term : total * term;
            }
            assert_int_equal(bits_at(out, row), total);
        }
    }
}

TEST(sums_means_and_variances_are_within_their_bounds) {
    FOR_CASES(300) {
        const rows r = random_rows(true, true);
        const wick_tensor x = any_input(random_dtype("sum", FLOATS), r.sizes);
        const bool is_stretched = between(0, 1); /* a sum may then overflow, but nothing else */
        const int64_t correction = is_stretched ? 0 : between(0, 2);
        if (is_stretched)
            stretch_rows(&r, x);
        const wick_tensor sums = reduce("sum", &r, x, x.dtype, none);
        const wick_tensor means = reduce("mean", &r, x, x.dtype, none);
        const wick_tensor variances =
            reduce("var", &r, x, x.dtype, (wick_param){"correction", wick_int(correction)});
        const long double *values = values_of(x), error = total_error(x.dtype, r.length + 4);
        for (int64_t row = 0; row < r.count; row++) {
            long double total = 0, size = 0, squares = 0;
            for (int64_t i = 0; i < r.length; i++)
                total += values[element(&r, row, i)], size += fabsl(values[element(&r, row, i)]);
            const long double count = (long double)r.length, mean = total / count;
            long double rest = 0;
            for (int64_t i = 0; i < r.length; i++)
                rest += values[element(&r, row, i)] - mean; /* exactly, if they are all equal */
            for (int64_t i = 0; i < r.length; i++)
                squares += powl(values[element(&r, row, i)] - mean - rest / count, 2);
            if (!is_stretched)
                check_close(sums, row, total, error * size);
            check_close(means, row, mean, error * size / count);
            const long double variance = squares / fmaxl(count - (long double)correction, 0);
            check_close(variances, row, variance, 2 * error * variance + error * error * error);
        }
    }
}

TEST(products_of_floats_are_within_a_rounding_for_each_term) {
    FOR_CASES(60) {
        const rows r = random_rows(true, true);
        const wick_tensor x = any_input(random_dtype("prod", FLOATS), r.sizes);
        fill_uniform(x, 0.99L, 1.01L);
        const wick_tensor out = reduce("prod", &r, x, x.dtype, none);
        for (int64_t row = 0; row < r.count; row++) {
            long double product = 1;
            for (int64_t i = 0; i < r.length; i++)
                product *= value_at(x, element(&r, row, i));
            check_close(out, row, product, product * (long double)r.length * unit_of(x.dtype));
        }
    }
}

TEST(extremes_and_their_places_are_exact) {
    FOR_CASES(400) {
        const rows r = random_rows(true, false);
        const int sign = (int)PICK(1, -1);
        const wick_tensor x = any_input(random_dtype("max", NUMBERS | BOOLS), r.sizes);
        sprinkle(x);
        const wick_tensor best = reduce(sign > 0 ? "max" : "min", &r, x, x.dtype, none);
        const wick_tensor places = reduce(sign > 0 ? "argmax" : "argmin", &r, x, WICK_I64, none);
        const long double *values = values_of(x);
        for (int64_t row = 0; row < r.count; row++) {
            long double found = values[element(&r, row, 0)];
            int64_t place = 0;
            for (int64_t i = 1; i < r.length; i++) {
                const long double value = values[element(&r, row, i)];
                if (!isnan(found) && (isnan(value) || value * sign > found * sign))
                    place = i;
                found = extreme(found, value, sign);
            }
            check_exact(best, row, found);
            check_exact(places, row, (long double)place);
        }
    }
}

TEST(any_and_all_see_every_element) {
    FOR_CASES(200) {
        const rows r = random_rows(true, true);
        const wick_tensor x = any_input(random_dtype("any", NUMBERS | BOOLS), r.sizes);
        const bool is_mostly_true = between(0, 1);
        const long double zero = is_float(x.dtype) ? -0.0L : 0, one = is_float(x.dtype) ? NAN : 1;
        for (int64_t i = 0; i < count_of(x); i++)
            set_value(x, i, (between(0, r.length) != 0) == is_mostly_true ? one : zero);
        const wick_tensor any = reduce("any", &r, x, WICK_BOOL, none);
        const wick_tensor all = reduce("all", &r, x, WICK_BOOL, none);
        for (int64_t row = 0; row < r.count; row++) {
            int64_t true_ones = 0;
            for (int64_t i = 0; i < r.length; i++)
                true_ones += value_at(x, element(&r, row, i)) != 0;
            check_exact(any, row, true_ones > 0);
            check_exact(all, row, true_ones == r.length);
        }
    }
}

TEST(logsumexp_does_not_overflow) {
    FOR_CASES(100) {
        const rows r = random_rows(true, true);
        const wick_tensor x = any_input(random_dtype("logsumexp", FLOATS), r.sizes);
        fill_uniform(x, PICK(-1000, -5, 990), 1000);
        sprinkle(x);
        const wick_tensor out = reduce("logsumexp", &r, x, x.dtype, none);
        for (int64_t row = 0; row < r.count; row++) {
            long double total = 0; /* which has the range for e^1000 */
            for (int64_t i = 0; i < r.length; i++)
                total += expl(value_at(x, element(&r, row, i)));
            check_close(out, row, logl(total),
                        total_error(x.dtype, r.length) +
                            (40 + 2 * fabsl(logl(total))) * unit_of(x.dtype));
        }
    }
}

TEST(long_sums_stay_accurate_along_any_axis) {
    need_effort(100);
    const wick_tensor tenth = TENSOR(WICK_F32, SHAPE(1, 1), 0.1L);
    wick_tensor tall = dense_tensor(WICK_F32, SHAPE(1 << 24, 2)), repeated;
    for (int64_t i = 0; i < 2 << 24; i++)
        ((float *)tall.data)[i] = 0.1F;
    check_ok(wick_broadcast(&tenth, 2, (const int64_t[]){1 << 24, 8}, &repeated));
    const wick_tensor inputs[] = {tall, wick_view(tall.data, WICK_F32, 1, (int64_t[]){1 << 24}),
                                  wick_view(tall.data, WICK_F32, 2, (int64_t[]){1 << 21, 16}),
                                  repeated};
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        const wick_tensor x = inputs[i];
        const wick_tensor out = dense_tensor(WICK_F32, x.rank == 1 ? NO_AXES : SHAPE(x.shape[1]));
        RUN("sum", .inputs = {x}, .outputs = {out}, .params = {{"axis", wick_int(0)}});
        check_close(out, 0, 0.1L * x.shape[0], 1e-6L * x.shape[0]);
    }
}

TEST(threads_share_few_long_rows_without_changing_a_bit) {
    need_effort(4);
    const shape shapes[] = {SHAPE(1, 150001, 1), SHAPE(3, 70001, 1), SHAPE(1, 5003, 35)};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        const rows r = rows_along(shapes[i], 2);
        const wick_tensor x = dense_tensor(WICK_F32, r.sizes);
        fill_uniform(x, 0, 1);
        set_value(x, element(&r, 0, r.length - 2), 2);
        set_value(x, element(&r, 0, r.length - 1), 2);
        const wick_tensor sums = reduce("sum", &r, x, WICK_F32, none);
        check_exact(reduce("argmax", &r, x, WICK_I64, none), 0, (long double)r.length - 2);
        check_close(reduce("var", &r, x, WICK_F32, none), 0, 1 / 12.0L, 0.01L);
        long double total = 0;
        for (int64_t j = 0; j < r.length; j++)
            total += value_at(x, element(&r, 0, j));
        check_close(sums, 0, total, total * total_error(WICK_F32, r.length));
        const route taken = ROUTE("sum", .inputs = {x}, .outputs = {sums}, .params = {axis_of(&r)});
        assert_true(taken.threads > 1 || tested.target == WICK_TARGET_CUDA);
    }
}
