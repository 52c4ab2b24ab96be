/* Exact models, in plain C, of the x86 instructions that no emulator here has. Included before a
 * generated file, this makes its kernels call them in place of the instructions. */
#ifndef TESTS_MODELS_INSTRUCTIONS_H
#define TESTS_MODELS_INSTRUCTIONS_H

#include <stddef.h>

/* Each takes three vectors of `bytes` bytes, and updates the first. */
typedef void instruction(void *sums, const void *a, const void *b, size_t bytes);

instruction model_vpdpbusd, model_vdpbf16ps;

/* This one ignores b, and replaces the low half of the first. */
instruction model_vcvtneps2bf16;

#define APPLY_MODEL(model, sum, a, b)                                                              \
    ({                                                                                             \
        __auto_type model_sum = (sum);                                                             \
        __auto_type model_a = (a);                                                                 \
        __auto_type model_b = (b);                                                                 \
        model(&model_sum, &model_a, &model_b, sizeof model_sum);                                   \
        (sum) = model_sum;                                                                         \
    })

#define WICK_VPDPBUSD(sum, a, b) APPLY_MODEL(model_vpdpbusd, sum, a, b)
#define WICK_VDPBF16PS(sum, a, b) APPLY_MODEL(model_vdpbf16ps, sum, a, b)
#define WICK_VCVTNEPS2BF16(half, x)                                                                \
    model_vcvtneps2bf16(&(half), (__m512[]){x}, NULL, sizeof(__m512))

#endif
