/* Single elements of any dtype. */
#include "element.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

wick_float_format float_format(wick_dtype dtype) {
    switch (dtype) {
    case WICK_F8E4M3: return (wick_float_format){4, 3, true};
    case WICK_F8E5M2: return (wick_float_format){5, 2, false};
    case WICK_F16: return (wick_float_format){5, 10, false};
    case WICK_BF16: return (wick_float_format){8, 7, false};
    case WICK_F32: return (wick_float_format){8, 23, false};
    case WICK_F64: return (wick_float_format){11, 52, false};
    default: return (wick_float_format){0, 0, false};
    }
}

bool is_float(wick_dtype dtype) {
    return float_format(dtype).exponent_bits > 0;
}

bool is_signed_integer(wick_dtype dtype) {
    return dtype == WICK_I8 || dtype == WICK_I16 || dtype == WICK_I32 || dtype == WICK_I64;
}

wick_exact load_element(wick_dtype dtype, const void *from) {
    const size_t size = wick_dtype_size(dtype);
    wick_word word = {.u64 = 0};
    memcpy(&word, from, size);
    const uint64_t bits = size == 1   ? word.u8
                          : size == 2 ? word.u16
                          : size == 4 ? word.u32
                                      : word.u64;
    if (dtype == WICK_F32 || dtype == WICK_F64)
        return (wick_exact){.f = dtype == WICK_F32 ? word.f32 : word.f64};
    if (is_float(dtype))
        return (wick_exact){.f = wick_float_decode(bits, float_format(dtype))};
    const uint64_t sign = (uint64_t)is_signed_integer(dtype) << (8 * size - 1) % 64;
    return (wick_exact){.u = (bits ^ sign) - sign};
}

void store_element(wick_dtype dtype, void *to, wick_exact value) {
    if ((dtype == WICK_F32 || dtype == WICK_F64) && !isnan(value.f)) { /* a NaN loses its sign */
        const wick_word word = dtype == WICK_F32 ? (wick_word){.f32 = (float)value.f}
                                                 : (wick_word){.f64 = (double)value.f};
        memcpy(to, &word, wick_dtype_size(dtype));
        return;
    }
    const uint64_t bits = is_float(dtype) ? wick_float_encode(value.f, float_format(dtype))
                                          : value.u & (dtype == WICK_BOOL ? 1 : UINT64_MAX);
    const size_t size = wick_dtype_size(dtype);
    const wick_word word = size == 1   ? (wick_word){.u8 = (uint8_t)bits}
                           : size == 2 ? (wick_word){.u16 = (uint16_t)bits}
                           : size == 4 ? (wick_word){.u32 = (uint32_t)bits}
                                       : (wick_word){.u64 = bits};
    memcpy(to, &word, size);
}

wick_exact rounded(wick_dtype dtype, wick_exact value) {
    wick_word word;
    store_element(dtype, &word, value);
    return load_element(dtype, &word);
}

long double number_of(wick_dtype dtype, wick_exact value) {
    return is_float(dtype)            ? value.f
           : is_signed_integer(dtype) ? (long double)(int64_t)value.u
                                      : (long double)value.u;
}

wick_exact exact_from_value(wick_dtype dtype, wick_value value) {
    const long double number = value.kind == WICK_VALUE_FLOAT ? (long double)value.as.f
                               : value.kind == WICK_VALUE_INT ? (long double)value.as.i
                                                              : (long double)value.as.u;
    if (is_float(dtype))
        return rounded(dtype, (wick_exact){.f = number});
    return rounded(dtype,
                   (wick_exact){.u = number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number});
}

wick_value value_from_exact(wick_dtype dtype, wick_exact value) {
    return is_float(dtype)            ? wick_float((double)value.f)
           : is_signed_integer(dtype) ? wick_int((int64_t)value.u)
                                      : wick_uint(value.u);
}

element_text format_element(wick_dtype dtype, wick_exact value) {
    element_text made;
    const int digits = (float_format(dtype).mantissa_bits + 1) * 3 / 10 + 2;
    if (is_float(dtype))
        snprintf(made.text, sizeof made.text, "%.*g", digits < 17 ? digits : 17,
                 isnan(value.f) ? (double)NAN : (double)value.f);
    else if (is_signed_integer(dtype))
        snprintf(made.text, sizeof made.text, "%" PRId64, (int64_t)value.u);
    else
        snprintf(made.text, sizeof made.text, "%" PRIu64, value.u);
    return made;
}

/* SplitMix64. */
uint64_t next_random(uint64_t *state) {
    uint64_t x = *state += 0x9e3779b97f4a7c15u;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}
