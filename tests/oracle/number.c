/* Elements as bits and as numbers: one rounding routine serves every float format. */
#include "oracle/number.h"

#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are the low bytes of a word");

static const number_format formats[] = {
    [WICK_BOOL] = {8, 0, 0, 0, 1},
    [WICK_U8] = {8, 0, 0, 0, UINT8_MAX},
    [WICK_I8] = {8, 0, 0, INT8_MIN, INT8_MAX},
    [WICK_U16] = {16, 0, 0, 0, UINT16_MAX},
    [WICK_I16] = {16, 0, 0, INT16_MIN, INT16_MAX},
    [WICK_U32] = {32, 0, 0, 0, UINT32_MAX},
    [WICK_I32] = {32, 0, 0, INT32_MIN, INT32_MAX},
    [WICK_U64] = {64, 0, 0, 0, UINT64_MAX},
    [WICK_I64] = {64, 0, 0, INT64_MIN, INT64_MAX},
    [WICK_F16] = {16, 10, 15, -65504, 65504},
    [WICK_BF16] = {16, 7, 127, -0x1.FEp127, 0x1.FEp127},
    [WICK_F32] = {32, 23, 127, -FLT_MAX, FLT_MAX},
    [WICK_F64] = {64, 52, 1023, -DBL_MAX, DBL_MAX},
    [WICK_F8E4M3] = {8, 3, 7, -448, 448},
    [WICK_F8E5M2] = {8, 2, 15, -57344, 57344},
};

const number_format *format_of(wick_dtype dtype) {
    return &formats[dtype];
}

uint64_t load_element(const void *array, wick_dtype dtype, size_t index) {
    switch (formats[dtype].bits) {
    case 8: return ((const uint8_t *)array)[index];
    case 16: return ((const uint16_t *)array)[index];
    case 32: return ((const uint32_t *)array)[index];
    default: return ((const uint64_t *)array)[index];
    }
}

void store_element(void *array, wick_dtype dtype, size_t index, uint64_t bits) {
    switch (formats[dtype].bits) {
    case 8: ((uint8_t *)array)[index] = (uint8_t)bits; break;
    case 16: ((uint16_t *)array)[index] = (uint16_t)bits; break;
    case 32: ((uint32_t *)array)[index] = (uint32_t)bits; break;
    default: ((uint64_t *)array)[index] = bits; break;
    }
}

static uint64_t low_ones(int count) {
    return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

static uint64_t infinity_bits(const number_format *format) {
    return low_ones(format->bits - 1) & ~low_ones(format->fraction_bits);
}

/* For exponents from -2044 to 2046. It stands in for ldexpl, which would dominate the tests. */
static long double power_of_two(int exponent) {
    int halves[] = {exponent / 2, exponent - exponent / 2};
    uint64_t bits[] = {(uint64_t)(halves[0] + 1023) << 52, (uint64_t)(halves[1] + 1023) << 52};
    double factors[2];
    memcpy(factors, bits, sizeof factors);
    return (long double)factors[0] * factors[1];
}

static long double decode_magnitude(wick_dtype dtype, uint64_t bits) {
    const number_format *format = &formats[dtype];
    if (dtype == WICK_F8E4M3 ? bits == 0x7F : bits > infinity_bits(format))
        return NAN;
    if (dtype != WICK_F8E4M3 && bits == infinity_bits(format))
        return INFINITY;
    int field = (int)(bits >> format->fraction_bits);
    uint64_t significand = bits & low_ones(format->fraction_bits);
    if (field == 0)
        field = 1;
    else
        significand += UINT64_C(1) << format->fraction_bits;
    return (long double)significand * power_of_two(field - format->bias - format->fraction_bits);
}

long double decode(wick_dtype dtype, uint64_t bits) {
    if (!is_float(dtype))
        return (long double)decode_integer(dtype, bits);
    int sign_bit = formats[dtype].bits - 1;
    long double magnitude = decode_magnitude(dtype, bits & low_ones(sign_bit));
    return bits >> sign_bit ? -magnitude : magnitude;
}

integer decode_integer(wick_dtype dtype, uint64_t bits) {
    if (dtype == WICK_BOOL)
        return bits != 0;
    bool negative = is_in(dtype, SIGNED) && bits >> (formats[dtype].bits - 1);
    return negative ? (integer)bits - ((integer)1 << formats[dtype].bits) : (integer)bits;
}

bool is_signaling_nan(wick_dtype dtype, uint64_t bits) {
    return isnan(decode(dtype, bits)) && !(bits >> (formats[dtype].fraction_bits - 1) & 1);
}

/* The exponent of the binade that holds `magnitude`, kept within the format's range. */
static int binade(const number_format *format, long double magnitude) {
    if (magnitude < power_of_two(1 - format->bias))
        return 1 - format->bias;
    int exponent;
    frexpl(magnitude < format->highest ? magnitude : format->highest, &exponent);
    return exponent - 1;
}

static uint64_t encode_magnitude(wick_dtype dtype, long double magnitude) {
    const number_format *format = &formats[dtype];
    if (isnan(magnitude))
        return low_ones(format->bits - 1);
    if (dtype == WICK_F8E4M3 && magnitude > format->highest)
        magnitude = format->highest;
    int exponent = binade(format, magnitude);
    if (magnitude >= power_of_two(exponent + 1))
        return infinity_bits(format);
    /* A carry out of the fraction lands in the exponent, and from the last binade in infinity. */
    uint64_t units = (uint64_t)llrintl(magnitude * power_of_two(format->fraction_bits - exponent));
    return ((uint64_t)(exponent + format->bias - 1) << format->fraction_bits) + units;
}

uint64_t encode(wick_dtype dtype, long double value) {
    const number_format *format = &formats[dtype];
    if (is_float(dtype)) {
        uint64_t sign = signbit(value) ? UINT64_C(1) << (format->bits - 1) : 0;
        return sign | encode_magnitude(dtype, fabsl(value));
    }
    if (dtype == WICK_BOOL)
        return value != 0;
    if (isnan(value))
        return 0;
    integer saturated = (integer)fminl(fmaxl(value, format->lowest), format->highest);
    return (uint64_t)saturated & low_ones(format->bits);
}

uint64_t encode_integer(wick_dtype dtype, integer value) {
    if (is_in(dtype, INTEGERS))
        return (uint64_t)value & low_ones(formats[dtype].bits);
    return encode(dtype, (long double)value);
}

long double spacing(wick_dtype dtype, long double value) {
    const number_format *format = &formats[dtype];
    return power_of_two(binade(format, fabsl(value)) - format->fraction_bits);
}
