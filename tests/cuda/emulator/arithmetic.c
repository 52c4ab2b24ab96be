/* The arithmetic of PTX instructions, where it differs from C's. */
#include <fenv.h>
#include <math.h>

#include "machine.h"

void set_rounding(rounding mode) {
    static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    fesetround(modes[mode]);
}

/* A GPU's f32 NaN has every bit of the payload set, which trips careless rounding to bf16. */
f32 result_f32(f32 x) {
    return isnan(x) ? (word){.u32 = 0x7FFFFFFF}.f32 : x;
}

f64 result_f64(f64 x) {
    return x;
}

f32 flush_f32(f32 x) {
    return fpclassify(x) == FP_SUBNORMAL ? copysignf(0, x) : result_f32(x);
}

/* The f64 approximations read and write only the upper 32 bits, and flush subnormals. */
f64 high_half(f64 x) {
    if (fpclassify(x) == FP_SUBNORMAL)
        return copysign(0, x);
    return (word){.u64 = (word){.f64 = x}.u64 >> 32 << 32}.f64;
}

/* A number beats a NaN, and -0 is below +0. */
f64 smaller(f64 a, f64 b) {
    return isnan(b) || a < b || (a == b && signbit(a)) ? a : b;
}

f64 larger(f64 a, f64 b) {
    return -smaller(-a, -b);
}

f64 to_whole(rounding mode, f64 x) {
    static f64 (*const functions[])(f64) = {rint, trunc, floor, ceil};
    return functions[mode](x);
}

/* Saturates. NaN gives 0, unless either side has 64 bits: then it gives the top bit alone. */
u64 to_integer(f64 whole, int bits, bool is_signed, int source_bits) {
    u64 top = (u64)1 << (bits - 1);
    u64 least = is_signed ? -top : 0;
    if (isnan(whole))
        return bits < 64 && source_bits < 64 ? 0 : is_signed ? least : top;
    if (whole >= ldexp(1, bits - is_signed))
        return is_signed ? top - 1 : top - 1 + top;
    if (whole <= (f64)(s64)least)
        return least;
    return is_signed ? (u64)(s64)whole : (u64)whole;
}

/* Rounds to the nearest 16-bit float. A carry out of the fraction raises the exponent by itself. */
static u16 narrow(f64 x, int fraction_bits) {
    if (isnan(x))
        return 0x7FFF;
    int least_exponent = 2 - (1 << (14 - fraction_bits));
    f64 infinity = 0x8000 - (1 << fraction_bits);
    f64 exponent = fmin(fmax(logb(x), least_exponent), 1024);
    f64 units = rint(ldexp(fabs(x), fraction_bits - (int)exponent));
    f64 magnitude = fmin(ldexp(exponent - least_exponent, fraction_bits) + units, infinity);
    return (u16)(magnitude + (signbit(x) ? 0x8000 : 0));
}

u16 to_f16(f64 x) {
    return narrow(x, 10);
}

u16 to_bf16(f64 x) {
    return narrow(x, 7);
}

f32 from_f16(u16 bits) {
    u32 magnitude = bits & 0x7FFFU;
    f32 x = (word){.u32 = magnitude << 13}.f32 * 0x1p112F;
    if (magnitude >= 0x7C00)
        x = magnitude == 0x7C00 ? INFINITY : NAN;
    return result_f32(bits == magnitude ? x : -x);
}

f32 from_bf16(u16 bits) {
    return (word){.u32 = (u32)bits << 16}.f32;
}

/* The product is exact. The sum is rounded to odd, so that rounding it again is as good as once. */
static f64 fused(f64 a, f64 b, f64 c) {
    const f64 product = a * b;
    word sum = {.f64 = product + c};
    const f64 from_c = sum.f64 - product;
    const f64 error = (product - (sum.f64 - from_c)) + (c - from_c);
    if (isfinite(sum.f64) && error != 0 && sum.u64 % 2 == 0)
        return nextafter(sum.f64, copysign(INFINITY, error));
    return sum.f64;
}

u16 fma_f16(u16 a, u16 b, u16 c) {
    return to_f16(fused(from_f16(a), from_f16(b), from_f16(c)));
}

u16 fma_bf16(u16 a, u16 b, u16 c) {
    return to_bf16(fused(from_bf16(a), from_bf16(b), from_bf16(c)));
}

u32 look_up_bits(u32 a, u32 b, u32 c, u8 table) {
    u32 result = 0;
    for (int row = 0; row < 8; row++)
        if (table >> row & 1)
            result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

u64 extract_bits(u64 x, u32 start, u32 length, u32 width, bool is_signed) {
    u64 field = 0, bit = 0;
    for (u32 i = 0; i < width; i++) {
        if (i < length && (start + i < width || is_signed))
            bit = x >> (start + i < width ? start + i : width - 1) & 1;
        else if (!is_signed)
            bit = 0;
        field |= bit << i;
    }
    return field;
}

u64 insert_bits(u64 field, u64 x, u32 start, u32 length, u32 width) {
    if (start >= width)
        return x;
    u64 mask = (length < 64 ? ((u64)1 << length) - 1 : UINT64_MAX) << start;
    return (x & ~mask) | (field << start & mask);
}

u64 reverse_bits(u64 x) {
    u64 reversed = 0;
    for (int i = 0; i < 64; i++)
        reversed = reversed << 1 | (x >> i & 1);
    return reversed;
}

u32 permute_bytes(u32 low, u32 high, u32 selectors) {
    u32 result = 0;
    for (int i = 0; i < 4; i++) {
        u32 selector = selectors >> 4 * i;
        u32 byte = (selector & 4 ? high : low) >> selector % 4 * 8 & 0xFF;
        result |= (selector & 8 ? (byte >> 7) * 0xFF : byte) << 8 * i;
    }
    return result;
}

static int byte_of(u32 x, int index, bool is_signed) {
    return is_signed ? (s8)(x >> 8 * index) : (u8)(x >> 8 * index);
}

u32 dot_bytes(u32 a, bool a_is_signed, u32 b, bool b_is_signed) {
    int sum = 0;
    for (int i = 0; i < 4; i++)
        sum += byte_of(a, i, a_is_signed) * byte_of(b, i, b_is_signed);
    return (u32)sum;
}

u32 dot_halves(u32 a, bool a_is_signed, u16 b, bool b_is_signed) {
    int sum = 0;
    for (int i = 0; i < 2; i++)
        sum += (a_is_signed ? (s16)(a >> 16 * i) : (u16)(a >> 16 * i)) * byte_of(b, i, b_is_signed);
    return (u32)sum;
}
