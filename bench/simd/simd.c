/* Chooses among the builds of the vector loops. */
#include "simd/simd.h"

#define DEFINE_SIMD(name, bytes)                                                                   \
    extern const bench_ceiling_loops bench_ceiling_loops_##bytes;                                  \
    extern const bench_named_loop bench_sleef_loops_##bytes[];                                     \
    static const bench_simd simd_##bytes = {name, bytes, &bench_ceiling_loops_##bytes,             \
                                            bench_sleef_loops_##bytes}

#if defined(__x86_64__)
DEFINE_SIMD("sse2", 16);
DEFINE_SIMD("avx2", 32);
DEFINE_SIMD("avx512f", 64);
#elif defined(__aarch64__)
DEFINE_SIMD("advsimd", 16);
#else
DEFINE_SIMD("generic", 16);
#endif

const char *const bench_factor_names[] = {"f32", "bf16", "8-bit"};

const bench_multiply_add *bench_find_multiply_add(const bench_simd *simd, bench_factors factors) {
    for (const bench_multiply_add *each = simd->ceilings->multiply_adds; each->loop; each++)
        if (each->factors == factors && wick_target_available(each->needs))
            return each;
    return NULL;
}

const bench_simd *bench_widest_simd(wick_target cap) {
    if (cap == WICK_TARGET_PORTABLE)
        return &simd_16;
#if defined(__x86_64__)
    const bool is_narrow = cap == WICK_TARGET_AVX2 || cap == WICK_TARGET_AVX2_VNNI;
    if (!is_narrow && __builtin_cpu_supports("avx512f"))
        return &simd_64;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &simd_32;
#endif
    return &simd_16;
}
