/* Elements of any dtype, read and made without Wick's help. */
#include "maps/elements.h"

#include <math.h>
#include <string.h>

/* Long fills repeat after this many elements: a prime, and more than a branch predictor learns. */
enum {
    RANDOM_PERIOD = 262147
};

typedef struct float_format {
    int exponent_bits, fraction_bits;
} float_format;

static float_format format_of(wick_dtype dtype) {
    switch (dtype) {
    case WICK_F8E4M3: return (float_format){4, 3};
    case WICK_F8E5M2: return (float_format){5, 2};
    case WICK_F16: return (float_format){5, 10};
    case WICK_BF16: return (float_format){8, 7};
    case WICK_F32: return (float_format){8, 23};
    case WICK_F64: return (float_format){11, 52};
    default: return (float_format){0, 0};
    }
}

bool bench_is_float(wick_dtype dtype) {
    return format_of(dtype).exponent_bits > 0;
}

/* The exponent of `value`, which for subnormals and zero is that of the smallest normal number. */
static int exponent_of(float_format format, long double value) {
    int lowest = 2 - (1 << format.exponent_bits) / 2;
    int exponent = value == 0 ? lowest : ilogbl(value);
    return exponent < lowest ? lowest : exponent;
}

long double bench_ulp(wick_dtype dtype, long double value) {
    float_format format = format_of(dtype);
    return ldexpl(1, exponent_of(format, value) - format.fraction_bits);
}

static long double decode(wick_dtype dtype, int bits) {
    float_format format = format_of(dtype);
    int one = 1 << format.fraction_bits, top = (1 << format.exponent_bits) - 1;
    int fraction = bits % one, field = bits / one & top;
    double size = ldexp(field ? one + fraction : fraction,
                        exponent_of(format, 0) + (field ? field - 1 : 0) - format.fraction_bits);
    if (field == top && (dtype != WICK_F8E4M3 || fraction == one - 1))
        size = fraction ? NAN : INFINITY;
    return bits / one > top ? -size : size;
}

/* Rounds toward zero. The value must be in the format's range. */
static uint64_t encode(float_format format, double value) {
    int exponent = exponent_of(format, value);
    uint64_t significand = (uint64_t)ldexp(fabs(value), format.fraction_bits - exponent);
    uint64_t sign = (uint64_t)(value < 0) << format.exponent_bits;
    /* A normal number's leading bit carries into the exponent's field. */
    uint64_t field = (uint64_t)(exponent - exponent_of(format, 0));
    return ((sign | field) << format.fraction_bits) + significand;
}

long double bench_load(const void *data, wick_dtype dtype, ptrdiff_t index) {
    switch (dtype) {
    case WICK_I8: return ((const int8_t *)data)[index];
    case WICK_U16: return ((const uint16_t *)data)[index];
    case WICK_I16: return ((const int16_t *)data)[index];
    case WICK_U32: return ((const uint32_t *)data)[index];
    case WICK_I32: return ((const int32_t *)data)[index];
    case WICK_U64: return (long double)((const uint64_t *)data)[index];
    case WICK_I64: return (long double)((const int64_t *)data)[index];
    case WICK_F32: return ((const float *)data)[index];
    case WICK_F64: return ((const double *)data)[index];
    case WICK_F16:
    case WICK_BF16: return decode(dtype, ((const uint16_t *)data)[index]);
    case WICK_F8E4M3:
    case WICK_F8E5M2: return decode(dtype, ((const uint8_t *)data)[index]);
    default: return ((const uint8_t *)data)[index];
    }
}

static void store(void *data, wick_dtype dtype, size_t index, double value) {
    uint64_t bits =
        bench_is_float(dtype) ? encode(format_of(dtype), value) : (uint64_t)(int64_t)floor(value);
    switch (wick_dtype_size(dtype)) {
    case 1: ((uint8_t *)data)[index] = (uint8_t)bits; break;
    case 2: ((uint16_t *)data)[index] = (uint16_t)bits; break;
    case 4: ((uint32_t *)data)[index] = (uint32_t)bits; break;
    default: ((uint64_t *)data)[index] = bits;
    }
}

/* In [0, 1): the top bits of a linear congruential generator, with Knuth's constants. */
static double next_random(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (double)(*state >> 11) * 0x1p-53;
}

void bench_fill(void *data, wick_dtype dtype, size_t count, bench_range range, uint64_t seed) {
    if (dtype == WICK_BOOL)
        range = (bench_range){0, 2};
    for (size_t i = 0; i < count && i < RANDOM_PERIOD; i++)
        store(data, dtype, i, range.low + (range.high - range.low) * next_random(&seed));

    size_t size = wick_dtype_size(dtype);
    for (size_t done = RANDOM_PERIOD; done < count; done += RANDOM_PERIOD) {
        size_t length = count - done < RANDOM_PERIOD ? count - done : RANDOM_PERIOD;
        memcpy((char *)data + done * size, data, length * size);
    }
}
