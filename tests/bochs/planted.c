/* Faulty AVX-512 kernels, linked into a second worker to show that Bochs lets none through.
 * The linker sends the worker's calls of wick_find here. */
#include <immintrin.h>
#include <string.h>

#include <wick/abi.h>

enum {
    LANES = 16,
    MAX_SIGNATURES = 32
};

/* Changes the sign bits of rows of f32. Each of the last two arguments brings in one fault. */
__attribute__((target("avx512f"))) static void change_signs(const wick_tile *tile, bool clear,
                                                            bool unmasked_load, int bit) {
    const wick_rows *x = &tile->operands[0], *y = &tile->operands[1];
    const __m512i sign = _mm512_set1_epi32((int)(1U << bit));
    for (ptrdiff_t row = 0; row < (ptrdiff_t)tile->rows; row++) {
        const float *from = (const void *)((const char *)x->data + row * x->pitch);
        float *to = (void *)((char *)y->data + row * y->pitch);
        for (size_t i = 0; i < tile->columns; i += LANES) {
            size_t left = tile->columns - i;
            __mmask16 mask = left < LANES ? (__mmask16)((1U << left) - 1) : 0xFFFF;
            __m512i v = unmasked_load ? *(const volatile __m512i_u *)(from + i * x->step)
                                      : _mm512_maskz_loadu_epi32(mask, from + i * x->step);
            v = clear ? _mm512_andnot_si512(sign, v) : _mm512_xor_si512(sign, v);
            _mm512_mask_storeu_epi32(to + i, mask, v);
        }
    }
}

static void neg_that_reads_too_far(const wick_tile *tile) {
    change_signs(tile, false, true, 31);
}

static void abs_that_clears_the_wrong_bit(const wick_tile *tile) {
    change_signs(tile, true, false, 30);
}

wick_status __real_wick_find(const char *name, const wick_op **op);
wick_status __wrap_wick_find(const char *name, const wick_op **op);

wick_status __wrap_wick_find(const char *name, const wick_op **op) {
    static wick_op planted;
    static wick_signature signatures[MAX_SIGNATURES];
    static wick_cpu_code code[2] = {{WICK_NEEDS_AVX512, WICK_TARGET_AVX512, {NULL}}};
    wick_map_kernel *faulty = strcmp(name, "neg") == 0   ? neg_that_reads_too_far
                              : strcmp(name, "abs") == 0 ? abs_that_clears_the_wrong_bit
                                                         : NULL;
    wick_status status = __real_wick_find(name, op);
    if (status != WICK_OK || !faulty)
        return status;
    planted = **op;
    for (int i = 0; i < planted.signature_count; i++) {
        signatures[i] = planted.signatures[i];
        if (signatures[i].dtypes[0] != WICK_F32)
            continue;
        code[0].map = faulty;
        code[1] = *wick_best_code(signatures[i].cpu, 0);
        signatures[i].cpu = code;
    }
    planted.signatures = signatures;
    *op = &planted;
    return WICK_OK;
}
