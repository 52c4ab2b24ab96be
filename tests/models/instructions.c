/* The instructions as Intel's manual defines them. */
#include "models/instructions.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

/* Each 32-bit lane gains the four products of its unsigned and signed bytes, and wraps around. */
void model_vpdpbusd(void *sums, const void *a, const void *b, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        ((uint32_t *)sums)[i / 4] += (uint32_t)(((const uint8_t *)a)[i] * ((const int8_t *)b)[i]);
}

/* The value of an f32's bits, with a subnormal taken as zero. */
static double flushed(uint32_t bits) {
    float x;
    bits &= bits & 0x7f800000 ? UINT32_MAX : 0x80000000;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* An FMA that rounds to nearest even, and gives zero for what is then below the least normal f32.
 * The product is exact, and double has bits enough that rounding the sum twice changes nothing. */
static uint32_t multiply_add(uint16_t a, uint16_t b, uint32_t sum) {
    const double exact = flushed((uint32_t)a << 16) * flushed((uint32_t)b << 16) + flushed(sum);
    const float rounded = (float)(fabs(exact) < 0x1p-126 - 0x1p-151 ? exact * 0 : exact);
    memcpy(&sum, &rounded, sizeof sum);
    return sum;
}

/* Each lane gains the product of its odd pair of bf16, and then that of its even pair. */
void model_vdpbf16ps(void *sums, const void *a, const void *b, size_t bytes) {
    const uint16_t *left = a, *right = b;
    for (uint32_t *sum = sums; bytes > 0; bytes -= sizeof *sum, sum++, left += 2, right += 2)
        *sum = multiply_add(left[0], right[0], multiply_add(left[1], right[1], *sum));
}

/* Each f32 is rounded to nearest even. A subnormal becomes a zero, and a NaN is made quiet. */
void model_vcvtneps2bf16(void *halves, const void *a, const void *b, size_t bytes) {
    (void)b;
    for (size_t i = 0; i < bytes / sizeof(uint32_t); i++) {
        uint32_t bits;
        memcpy(&bits, (const char *)a + i * sizeof bits, sizeof bits);
        const double x = flushed(bits);
        bits = x == 0     ? bits & 0x80000000
               : isnan(x) ? bits | 1 << 22
                          : bits + 0x7fff + (bits >> 16 & 1);
        memcpy((uint16_t *)halves + i, &(uint16_t){(uint16_t)(bits >> 16)}, sizeof(uint16_t));
    }
}
