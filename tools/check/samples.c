/* The parameters and inputs that an op is tried on. */
#include "maps.h"

wick_exact near_landmark(const wick_definition *definition, wick_dtype dtype, uint64_t *state) {
    const uint64_t index = next_random(state) % (uint64_t)definition->landmark_count;
    const long double *mark = &definition->landmarks[index], before = index > 0 ? mark[-1] : 0;
    const long double unit = ldexpl((long double)(int64_t)next_random(state), -63);
    const long double step =
        is_float(dtype) ? ldexpl(1, wick_last_place(*mark, float_format(dtype))) : 1;
    const long double choices[] = {*mark,
                                   *mark,
                                   *mark,
                                   *mark + step,
                                   *mark - step,
                                   *mark + unit * ldexpl(*mark, -(int)(next_random(state) % 16)),
                                   *mark + fabsl(unit) * (before - *mark)};
    const uint64_t bits = next_random(state);
    const long double value = choices[bits % 7] * (bits >> 62 ? 1 : -1);
    if (is_float(dtype))
        return rounded(dtype, (wick_exact){.f = value});
    const uint64_t size = (uint64_t)fminl(fabsl(value), UINT64_MAX);
    return rounded(dtype, (wick_exact){.u = value < 0 ? 0 - size : size});
}

wick_exact odd_param(const wick_definition *definition, wick_dtype dtype, wick_range range,
                     uint64_t *state) {
    static const double values[] = {0, 1, -1, 2, 0.5, -0.375, 7, 50, -20, 1e-3, 1e4, 1e-8};
    const uint64_t bits = next_random(state);
    const wick_exact value =
        definition && definition->landmark_count > 0 && bits >> 63
            ? near_landmark(definition, dtype, state)
            : exact_from_value(dtype, wick_float(values[bits % COUNT_OF(values)]));
    return confine(dtype, value, range, state);
}

void choose_params(trial *t, param_choice choice, uint64_t *state) {
    t->has_odd_params = choice == ODD_PARAMS;
    for (int i = 0; i < t->info.param_count; i++) {
        const wick_param_info param = describe_param(t->op, i);
        const wick_dtype dtype = t->signature.param_dtypes[i];
        const wick_range range = t->ranges[t->info.input_count + i];
        const bool has_default = param.default_value.kind != WICK_VALUE_DEFAULT;
        wick_exact value = exact_from_value(dtype, has_default ? param.default_value : wick_int(1));
        if (choice == ODD_PARAMS && (t->info.param_count == 1 || next_random(state) % 2))
            value = odd_param(t->definition, dtype, range, state);
        else if (choice != DEFAULTS && is_float(dtype))
            value.f = value.f == 0 ? 0.375L : value.f * 0.75L;
        else if (choice != DEFAULTS)
            value.u += 3;
        value = confine(dtype, rounded(dtype, value), range, state);
        t->params[i] = rounded(dtype, value);
        t->named[i] = (wick_param){param.name, param.kind == WICK_PARAM_DTYPE
                                                   ? wick_dtype_value(dtype)
                                                   : value_from_exact(dtype, t->params[i])};
    }
}

enum {
    SPECIALS = 28
};

static wick_exact special_value(wick_dtype dtype, size_t index) {
    if (!is_float(dtype)) {
        const uint64_t bits = 8 * wick_dtype_size(dtype), top = UINT64_C(1) << (bits - 1) % 64;
        const uint64_t sizes[SPECIALS / 2] = {
            0,        1,    2,        3,       7,       10,  100,
            bits - 1, bits, bits + 1, top / 2, top - 1, top, (top >> bits / 2) + 1};
        return (wick_exact){.u = index % 2 ? 0 - sizes[index / 2] : sizes[index / 2]};
    }
    const wick_float_format format = float_format(dtype);
    const long double tiny = wick_float_decode(1, format);
    const long double sizes[SPECIALS / 2] = {
        0,
        1,
        INFINITY,
        NAN,
        0.5L,
        2,
        2.5L,
        3,
        20,
        100,
        1e10L,
        tiny,
        ldexpl(tiny, format.mantissa_bits),
        wick_float_decode(wick_float_encode(INFINITY, format) - !format.finite_only, format)};
    return (wick_exact){.f = index % 2 ? -sizes[index / 2] : sizes[index / 2]};
}

/* `style` is mostly shared by a sample's inputs, so that they are of like size and can cancel. */
static wick_exact random_value(wick_dtype dtype, size_t style, uint64_t *state) {
    const uint64_t bits = next_random(state), more = next_random(state);
    if (!is_float(dtype))
        return (wick_exact){.u = style % 3 == 0   ? bits
                                 : style % 3 == 1 ? bits >> more % 64
                                                  : bits % 201 - 100};
    const long double unit = ldexpl((long double)(int64_t)bits, -63);
    switch (style % 8) {
    case 0: return (wick_exact){.f = wick_float_decode(bits, float_format(dtype))};
    case 1: return (wick_exact){.f = ldexpl(unit, (int)(more % 48) - 24)};
    case 2: return (wick_exact){.f = rintl(unit * 16) / 2};
    case 3: return (wick_exact){.f = unit * 100};
    case 4:
    case 5: return (wick_exact){.f = unit * 8};
    default: return (wick_exact){.f = unit};
    }
}

wick_exact confine(wick_dtype dtype, wick_exact value, wick_range range, uint64_t *state) {
    const long double number = number_of(dtype, value);
    if ((isinf(range.lowest) && isinf(range.highest)) ||
        (number >= range.lowest && number <= range.highest))
        return value;
    const long double low = isinf(range.lowest) ? range.highest - 100 : range.lowest;
    const long double high = isinf(range.highest) ? range.lowest + 100 : range.highest;
    const long double place = ldexpl((long double)next_random(state), -64) * 1.02L - 0.01L;
    const long double chosen = fminl(high, fmaxl(low, low + place * (high - low)));
    if (!is_float(dtype))
        return exact_from_value(dtype, wick_float((double)fminl(floorl(high), ceill(chosen))));
    /* Rounding may have crossed an end. */
    const long double near = rounded(dtype, (wick_exact){.f = chosen}).f;
    const long double step = ldexpl(1, wick_last_place(near, float_format(dtype)));
    return (wick_exact){.f = near < low ? near + step : near > high ? near - step : near};
}

/* An op that declares its bound gets no value that equals a constant only once that is rounded. */
static wick_exact marked_value(const trial *t, wick_dtype dtype, uint64_t *state) {
    wick_exact value = near_landmark(t->definition, dtype, state);
    for (int i = 0; i < t->definition->landmark_count && t->signature.ulp >= 0; i++) {
        const long double mark = fabsl(t->definition->landmarks[i]);
        if (is_float(dtype) && fabsl(value.f) != mark && fabsl(value.f) == (float)mark)
            value.f = nextafterf((float)value.f, 0);
    }
    return value;
}

/* The first two inputs meet in every pair of special values; any others join at random. */
static wick_exact sample_of(const trial *t, int input, size_t n, uint64_t *state) {
    const wick_dtype dtype = t->signature.dtypes[input];
    const uint64_t bits = next_random(state), other = next_random(state);
    if (n < SPECIALS * SPECIALS)
        return special_value(dtype, (input == 0   ? n
                                     : input == 1 ? n / SPECIALS
                                                  : other) %
                                        SPECIALS);
    if (bits % 64 == 0)
        return special_value(dtype, other % SPECIALS);
    if (n % 5 == 0 && bits >> 62 && t->definition && t->definition->landmark_count > 0)
        return marked_value(t, dtype, state);
    return random_value(dtype, n % 5 == 1 ? other : n, state);
}

void choose_inputs(trial *t, size_t count, uint64_t seed) {
    t->count = count;
    for (int i = 0; i < t->info.input_count; i++) {
        const wick_dtype dtype = t->signature.dtypes[i];
        const size_t size = wick_dtype_size(dtype);
        uint64_t state = seed + (uint64_t)i * 0x100000000u;
        t->inputs[i] = allocate(count, size);
        for (size_t n = 0; n < count; n++) {
            const wick_exact value = rounded(dtype, sample_of(t, i, n, &state));
            store_element(dtype, t->inputs[i] + n * size,
                          confine(dtype, value, t->ranges[i], &state));
        }
    }
}
