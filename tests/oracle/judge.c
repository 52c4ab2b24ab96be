/* The documented bounds, as code. */
#include "oracle/judge.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const double FUNCTION_ULP = 3.5, ACTIVATION_ULP = 8, HALF_ULP = 1;

/* Correct rounding, plus the error that the oracle's own value may have. */
static const double ROUNDED_ULP = 0.5 + 0x1p-9;

static void decode_arguments(const kernel *subject, const uint64_t *arguments, long double *x) {
    for (int i = 0; i < subject->argument_count; i++)
        x[i] = decode(subject->dtypes[i], arguments[i]);
}

static bool computes_in_f32(const kernel *subject) {
    return subject->output != WICK_F64;
}

static bool annex_f_fixes(const kernel *subject, const long double *x, long double value) {
    for (int i = 0; i < subject->input_count; i++)
        if (isinf(x[i]) || (x[i] == 0 && !subject->oracle->zero_is_ordinary))
            return true;
    return x[0] == 1 && (value == 0 || (subject->input_count == 2 && value == 1));
}

static void bound_activation(const kernel *subject, const long double *x, expectation *expected) {
    long double activation = expected->value;
    if (isfinite(x[0])) {
        expected->ulp = ACTIVATION_ULP;
        expected->absolute = allowance(subject, (double)x[0], (double)activation);
    }
    if (!subject->oracle->gated)
        return;

    /* The activation's error is scaled by the other input, and the product is rounded. */
    wick_dtype working = computes_in_f32(subject) ? WICK_F32 : WICK_F64;
    long double error = fmaxl(expected->absolute, expected->ulp * spacing(working, activation));
    bool may_vanish = isfinite(x[0]) && x[0] != 0 && fabsl(activation) <= error;
    expected->value = activation * x[1];
    if (isfinite(x[1]) && isfinite(activation))
        expected->absolute = error * fabsl(x[1]) + spacing(subject->output, expected->value) / 2;
    else /* if the activation may be 0, infinity times it may be anything */
        expected->absolute = isinf(x[1]) && may_vanish ? INFINITY : 0;
    expected->ulp = 0;
}

expectation expect_near(const kernel *subject, const uint64_t *arguments, long double value) {
    const oracle *row = subject->oracle;
    bool is_half = is_in(subject->output, HALVES);
    long double x[MAX_ARGUMENTS] = {0};
    decode_arguments(subject, arguments, x);

    expectation expected = {.arguments = arguments, .value = value};
    if (row->accuracy == ACTIVATION) {
        bound_activation(subject, x, &expected);
    } else if (row->accuracy == FUNCTION) {
        expected.ulp = row->ulp > 0 ? row->ulp : FUNCTION_ULP;
        expected.exact = annex_f_fixes(subject, x, value);
    } else {
        expected.exact = row->accuracy == EXACT || !is_half;
    }
    if (is_half && !(row->accuracy == ACTIVATION && isinf(x[0])))
        expected.ulp = HALF_ULP;
    expected.bits = encode(subject->output, expected.value);
    return expected;
}

expectation expect(const kernel *subject, const uint64_t *arguments) {
    const oracle *row = subject->oracle;
    wick_dtype dtype = subject->dtypes[0];
    if (row->accuracy == MOVED || (row->whole && !is_float(dtype))) {
        integer x[MAX_ARGUMENTS] = {0};
        for (int i = 0; i < subject->argument_count; i++)
            x[i] = row->accuracy == MOVED ? arguments[i]
                                          : decode_integer(subject->dtypes[i], arguments[i]);
        integer result = row->whole(x, dtype);
        uint64_t bits =
            row->accuracy == MOVED ? (uint64_t)result : encode_integer(subject->output, result);
        return (expectation){(long double)result, .arguments = arguments, .bits = bits,
                             .exact = true};
    }
    long double x[MAX_ARGUMENTS] = {0};
    decode_arguments(subject, arguments, x);
    long double value = row->real ? row->real(x) : row->real_in(x, computes_in_f32(subject));
    return expect_near(subject, arguments, value);
}

bool same_result(const kernel *subject, uint64_t a, uint64_t b) {
    return a == b || (subject->oracle->accuracy != MOVED && isnan(decode(subject->output, a)) &&
                      isnan(decode(subject->output, b)));
}

size_t first_difference(const kernel *subject, const void *a, const void *b, size_t count) {
    wick_dtype dtype = subject->output;
    size_t i = memcmp(a, b, count * size_of(dtype)) == 0 ? count : 0;
    while (i < count && same_result(subject, load_element(a, dtype, i), load_element(b, dtype, i)))
        i++;
    return i;
}

static bool is_second_answer(const kernel *subject, const expectation *expected, uint64_t result,
                             wick_target target) {
    const oracle *row = subject->oracle;
    /* Annex F leaves signaling NaNs open, and libm makes even pow(NaN, 0) a NaN for them. */
    for (int i = 0; row->accuracy == FUNCTION && i < subject->input_count; i++)
        if (is_signaling_nan(subject->dtypes[i], expected->arguments[i]) &&
            isnan(decode(subject->output, result)))
            return true;

    bool may_lack_fma = target == WICK_TARGET_PORTABLE;
    long double (*second)(const long double *, bool) =
        may_lack_fma && row->unfused ? row->unfused : row->also;
    if (!second || !is_float(subject->output))
        return false;
    long double x[MAX_ARGUMENTS] = {0};
    decode_arguments(subject, expected->arguments, x);
    uint64_t bits = encode(subject->output, second(x, computes_in_f32(subject)));
    return same_result(subject, result, bits);
}

/* An infinite result stands for every number past the largest finite one. */
static long double distance(wick_dtype dtype, long double result, long double value) {
    if (isnan(result) || isnan(value))
        return INFINITY;
    if (!isinf(result))
        return fabsl(result - value);
    long double highest = format_of(dtype)->highest;
    return fmaxl(0, highest + spacing(dtype, highest) - (result < 0 ? -value : value));
}

verdict judge(const kernel *subject, const expectation *expected, uint64_t result,
              wick_target target) {
    wick_dtype dtype = subject->output;
    accuracy promised = subject->oracle->accuracy;
    if (same_result(subject, result, expected->bits))
        return (verdict){0};
    if (promised == MOVED) {
        bool both_true = dtype == WICK_BOOL && result == 1 && expected->bits != 0;
        return (verdict){.fault = both_true ? NULL : "the bits were not kept"};
    }
    if (is_second_answer(subject, expected, result, target))
        return (verdict){0};
    /* A cast to the same dtype may be a copy, which leaves true as whichever byte it was. */
    if (subject->oracle->typing == CONVERSION && subject->dtypes[0] == dtype &&
        result == expected->arguments[0])
        return (verdict){0};
    if (!is_float(dtype))
        return (verdict){.fault = "not the exact result"};

    long double got = decode(dtype, result);
    long double error = distance(dtype, got, expected->value);
    verdict ruling = {NULL, (double)(error / spacing(dtype, expected->value)), (double)error};
    if (expected->exact)
        ruling.fault = "not the exact result";
    else if (ruling.ulp > expected->ulp && error > expected->absolute)
        ruling.fault = "past the documented bound";
    else if (promised != ACTIVATION && !signbit(got) != !signbit(expected->value))
        ruling.fault = "the sign is wrong";
    else if (subject->declared_ulp >= 0 && ruling.ulp > fmax(subject->declared_ulp, ROUNDED_ULP) &&
             error > subject->declared_absolute && !isinf(expected->absolute))
        ruling.fault = "past the bound that the op declares";
    return ruling;
}

/* Appends the value and the bits of one element. */
static size_t show(char *text, size_t capacity, const char *before, wick_dtype dtype,
                   uint64_t bits) {
    int digits = is_float(dtype) && dtype != WICK_F64 ? 9 : 20;
    int length = snprintf(text, capacity, "%s%.*Lg (0x%" PRIx64 ")", before, digits,
                          decode(dtype, bits), bits);
    return (size_t)length < capacity ? (size_t)length : capacity - 1;
}

void explain(const kernel *subject, const expectation *expected, uint64_t result, verdict ruling,
             char *text, size_t capacity) {
    size_t used = 0;
    for (int i = 0; i < subject->argument_count; i++)
        used += show(text + used, capacity - used, i ? ", " : "", subject->dtypes[i],
                     expected->arguments[i]);
    used += show(text + used, capacity - used, " gave ", subject->output, result);
    used += show(text + used, capacity - used, " for ", subject->output, expected->bits);
    snprintf(text + used, capacity - used, ": %s (%.4g ULP, %.3g absolute; declared %g, %g)",
             ruling.fault, ruling.ulp, ruling.absolute, subject->declared_ulp,
             subject->declared_absolute);
}
