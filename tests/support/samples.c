/* Test values: the special ones of each dtype, and seeded random ones at many scales. */
#include "support/samples.h"

#include <math.h>

#define HALF_PI 1.57079632679489661923132169163975144L

random_state seeded(const char *text, uint64_t number) {
    random_state random = {number};
    for (; *text; text++)
        random.counter = random_bits(&random) + (unsigned char)*text;
    return random;
}

/* SplitMix64. */
uint64_t random_bits(random_state *random) {
    uint64_t bits = random->counter += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

int64_t random_below(random_state *random, int64_t limit) {
    return (int64_t)(random_bits(random) % (uint64_t)limit);
}

static int random_between(random_state *random, int least, int most) {
    return least + (int)random_below(random, most - least + 1);
}

/* From -1 to 1. */
static long double random_fraction(random_state *random) {
    return (long double)(int64_t)random_bits(random) * 0x1p-63L;
}

static long double random_scaled(random_state *random, int least, int most) {
    long double fraction = random_fraction(random);
    return ldexpl(fraction, random_between(random, least, most));
}

static uint64_t any_bits(wick_dtype dtype, uint64_t bits) {
    return bits & UINT64_MAX >> (64 - format_of(dtype)->bits);
}

/* Moves up to two floats or integers either way. */
static uint64_t nudge(random_state *random, wick_dtype dtype, uint64_t bits) {
    return any_bits(dtype, bits + (uint64_t)random_between(random, -2, 2));
}

/* Clears the low bits but the first of them, as a tie does when a cast rounds. */
static uint64_t tie(random_state *random, wick_dtype dtype, uint64_t bits) {
    int at = random_between(random, 0, format_of(dtype)->bits - 1);
    return nudge(random, dtype, (bits >> at | 1) << at);
}

static uint64_t random_float(random_state *random, wick_dtype dtype) {
    switch (random_below(random, 12)) {
    case 0:
    case 1: return any_bits(dtype, random_bits(random));
    case 2: return encode(dtype, random_fraction(random));
    case 3: return encode(dtype, random_scaled(random, 0, 3));
    case 4: return encode(dtype, random_scaled(random, 3, 7));
    case 5: return encode(dtype, random_scaled(random, 7, 11));
    case 6: return encode(dtype, random_scaled(random, -30, 0));
    case 7: return encode(dtype, random_scaled(random, 11, 66));
    case 8: {
        long double near_one = 1 + random_scaled(random, -format_of(dtype)->fraction_bits, -1);
        return encode(dtype, one_in(random, 3) ? -near_one : near_one);
    }
    case 9: return encode(dtype, rintl(random_scaled(random, 1, 9)) / 2);
    case 10:
        return nudge(random, dtype, encode(dtype, rintl(random_scaled(random, 1, 32)) * HALF_PI));
    default: return tie(random, dtype, encode(dtype, random_scaled(random, -26, 17)));
    }
}

static uint64_t random_integer(random_state *random, wick_dtype dtype) {
    int bits = format_of(dtype)->bits;
    uint64_t any = any_bits(dtype, random_bits(random));
    uint64_t shorter = any >> random_between(random, 0, bits - 1);
    switch (random_below(random, 6)) {
    case 0: return any;
    case 1: return shorter;
    case 2: return any_bits(dtype, -shorter);
    case 3: return tie(random, dtype, shorter);
    case 4: return tie(random, dtype, -shorter);
    default: return encode_integer(dtype, random_between(random, -3, bits + 2));
    }
}

uint64_t random_element(random_state *random, wick_dtype dtype) {
    if (dtype == WICK_BOOL) /* any byte but 0 is true */
        return (uint64_t)random_below(random, one_in(random, 4) ? 256 : 2);
    return is_float(dtype) ? random_float(random, dtype) : random_integer(random, dtype);
}

void random_array(random_state *random, wick_dtype dtype, void *array, size_t count) {
    for (size_t i = 0; i < count; i++)
        store_element(array, dtype, i, random_element(random, dtype));
}

static uint64_t related_element(random_state *random, wick_dtype dtype, const uint64_t *before,
                                int count) {
    const number_format *format = format_of(dtype);
    long double first = decode(dtype, before[0]), last = decode(dtype, before[count - 1]);
    if (count == 2) /* cancels their product */
        return nudge(random, dtype, encode(dtype, -first * last));
    switch (random_below(random, is_float(dtype) ? 4 : 3)) {
    case 0: return nudge(random, dtype, before[0]);
    case 1: return nudge(random, dtype, encode(dtype, -first));
    case 2: return encode(dtype, first / random_between(random, 1, 1000));
    default: { /* an exponent that takes `first` anywhere in the range */
        long double reach = random_fraction(random) * (format->bias + format->fraction_bits);
        long double exponent = reach / log2l(fabsl(first));
        return encode(dtype, first < 0 ? rintl(exponent) : exponent);
    }
    }
}

void random_inputs(random_state *random, const kernel *subject, uint64_t *arguments) {
    for (int i = 0; i < subject->input_count; i++) {
        wick_dtype dtype = subject->dtypes[i];
        bool may_relate = i > 0 && dtype == subject->dtypes[0] && dtype != WICK_BOOL;
        arguments[i] = may_relate && one_in(random, 3)
                           ? related_element(random, dtype, arguments, i)
                           : random_element(random, dtype);
    }
}

void random_params(random_state *random, const kernel *subject, uint64_t *arguments) {
    for (int i = subject->input_count; i < subject->argument_count; i++) {
        wick_dtype dtype = subject->dtypes[i];
        if (subject->output == WICK_BOOL)
            arguments[i] = encode_integer(dtype, random_below(random, 2));
        else if (is_float(dtype))
            arguments[i] = encode(dtype, random_scaled(random, -4, 4));
        else
            arguments[i] = random_integer(random, dtype);
    }
}

typedef struct element_set {
    wick_dtype dtype;
    uint64_t *elements;
    size_t count;
} element_set;

static void add_bits(element_set *set, uint64_t bits) {
    bits = any_bits(set->dtype, bits);
    for (size_t i = 0; i < set->count; i++)
        if (set->elements[i] == bits)
            return;
    if (set->count < MAX_SPECIALS)
        set->elements[set->count++] = bits;
}

/* Adds the value with both signs, each moved by `steps` floats or integers. */
static void add_pair(element_set *set, long double value, int steps) {
    add_bits(set, encode(set->dtype, value) + (uint64_t)steps);
    add_bits(set, encode(set->dtype, -value) + (uint64_t)steps);
}

size_t special_elements(wick_dtype dtype, uint64_t *elements) {
    const number_format *format = format_of(dtype);
    const long double tiniest = is_float(dtype) ? spacing(dtype, 0) : 1;
    const long double least_normal = ldexpl(tiniest, format->fraction_bits);
    const long double values[] = {
        0, 1, INFINITY, NAN, format->highest, tiniest, 2, 0.5, 3, least_normal, 7, 0.1L, 1.5, 2.5,
        /* shift counts, and where functions turn, saturate, overflow or underflow */
        format->bits, 6, 10, 12, 14, 20, HALF_PI, 2 * HALF_PI, 87.33654L, 88.72284L, 89.41599L,
        103.97208L, 149, 200, 708.39641853L, 709.782712893384L, 710.475860073944L,
        745.133219101941L, 1074, 1e22L, 1e-30L, 1e-40L,
        /* where casts overflow or tie */
        448, 464, 57344, 61440, 65504, 65520, 0x1.FFp127L, 0x1.FFFFFFp127L, 0x1p-10L, 0x1p-17L,
        0x1p-25L, 0x1p-134L, 0x1p-150L, 5e9L,
        /* the double closest to a multiple of pi / 2 */
        0x1.6AC5B262CA1FFp849L};
    static const int exponents[] = {7, 8, 10, 11, 15, 16, 22, 23, 24, 31, 32, 51, 52, 53, 63, 64};
    static const int steps[] = {0, -1, 1};

    element_set set = {dtype, elements, 0};
    for (size_t pass = 0; pass < COUNT_OF(steps); pass++) {
        for (size_t i = 0; i < COUNT_OF(values); i++)
            add_pair(&set, values[i], steps[pass]);
        for (size_t i = 0; i < COUNT_OF(exponents); i++)
            add_pair(&set, ldexpl(1, exponents[i]), steps[pass]);
    }
    add_bits(&set, UINT64_C(1) << (format->bits - 1));
    return set.count;
}
