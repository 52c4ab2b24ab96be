/* Targets: their names, and which of them this CPU runs. */
#include <stdatomic.h>
#include <string.h>

#include "cuda/cuda.h"
#include "machine.h"
#include "supplied.h"
#include <wick/failure.h>

static const struct {
    char name[12];
    wick_features needs;
    wick_target base; /* the target that it adds instructions to, or itself */
} targets[] = {
    [WICK_TARGET_PORTABLE] = {"portable", WICK_NEEDS_PORTABLE, WICK_TARGET_PORTABLE},
    [WICK_TARGET_AVX2] = {"avx2", WICK_NEEDS_AVX2, WICK_TARGET_AVX2},
    [WICK_TARGET_AVX2_VNNI] = {"avx2_vnni", WICK_NEEDS_AVX2_VNNI, WICK_TARGET_AVX2},
    [WICK_TARGET_AVX512] = {"avx512", WICK_NEEDS_AVX512, WICK_TARGET_AVX512},
    [WICK_TARGET_AVX512_VNNI] = {"avx512_vnni", WICK_NEEDS_AVX512_VNNI, WICK_TARGET_AVX512},
    [WICK_TARGET_AVX512_BF16] = {"avx512_bf16", WICK_NEEDS_AVX512_BF16, WICK_TARGET_AVX512},
    [WICK_TARGET_NEON] = {"neon", WICK_NEEDS_NEON, WICK_TARGET_NEON},
    [WICK_TARGET_NEON_DOT] = {"neon_dot", WICK_NEEDS_NEON_DOT, WICK_TARGET_NEON},
    [WICK_TARGET_NEON_I8MM] = {"neon_i8mm", WICK_NEEDS_NEON_I8MM, WICK_TARGET_NEON},
    [WICK_TARGET_NEON_BF16] = {"neon_bf16", WICK_NEEDS_NEON_BF16, WICK_TARGET_NEON},
    [WICK_TARGET_CUDA] = {"cuda", 0, WICK_TARGET_CUDA},
};

enum {
    TARGET_END = sizeof targets / sizeof *targets
};

#if defined(__x86_64__)
#include <cpuid.h>

static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

static wick_features ask_cpu(void) {
    enum {
        AVX_VNNI = 1 << 4, /* in leaf 7, subleaf 1 */
        AVX512_BF16 = 1 << 5
    };
    unsigned a, b, c, d, saved, more = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
        return 0;
    /* The system must also save the wide registers. */
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has_all(b, bit_AVX2) || !has_all(saved, 0x06))
        return 0;
    const bool has_avx512 =
        has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL | bit_BMI2) &&
        has_all(saved, 0xe6);
    const bool has_vnni = has_all(c, bit_AVX512VNNI);
    if (a >= 1)
        __cpuid_count(7, 1, more, b, c, d);
    return WICK_FEATURE_AVX2 | (more & AVX_VNNI ? WICK_FEATURE_AVX_VNNI : 0) |
           (has_avx512 ? WICK_FEATURE_AVX512 : 0) | (has_vnni ? WICK_FEATURE_AVX512_VNNI : 0) |
           (more & AVX512_BF16 ? WICK_FEATURE_AVX512_BF16 : 0);
}

#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

static wick_features ask_cpu(void) {
    return WICK_FEATURE_NEON | (getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? WICK_FEATURE_DOTPROD : 0) |
           (getauxval(AT_HWCAP2) & HWCAP2_I8MM ? WICK_FEATURE_I8MM : 0) |
           (getauxval(AT_HWCAP2) & HWCAP2_BF16 ? WICK_FEATURE_BF16 : 0);
}

#elif defined(__aarch64__)
static wick_features ask_cpu(void) {
    return WICK_FEATURE_NEON;
}

#else
static wick_features ask_cpu(void) {
    return 0;
}
#endif

static bool runs_with(wick_target target, wick_features features) {
    return wick_target_movers(target) && (targets[target].needs & ~features) == 0;
}

wick_features wick_usable_features(wick_features allowed) {
    static _Atomic wick_features known = WICK_ALL_FEATURES;
    if (known == WICK_ALL_FEATURES) /* in a virtual machine, asking the CPU takes microseconds */
        known = ask_cpu();
    wick_features usable = 0;
    for (wick_target target = WICK_TARGET_PORTABLE; wick_target_name(target); target++)
        usable |= runs_with(target, known & allowed) ? targets[target].needs : 0;
    return usable;
}

wick_features wick_target_needs(wick_target target) {
    return targets[target].needs;
}

wick_target wick_best_target(wick_features features) {
    wick_target best = WICK_TARGET_PORTABLE;
    for (wick_target target = best; wick_target_name(target); target++)
        if (runs_with(target, features) && targets[target].needs > targets[best].needs)
            best = target;
    return best;
}

const wick_movers *wick_target_movers(wick_target target) {
    return wick_supplied_movers(targets[target].base);
}

const char *wick_target_name(wick_target target) {
    return target != WICK_TARGET_BEST && (unsigned)target < TARGET_END ? targets[target].name
                                                                       : NULL;
}

wick_status wick_target_parse(const char *name, wick_target *target) {
    WICK_NEED(name);
    WICK_NEED(target);
    char known[128];
    wick_text text = {known, sizeof known, 0};
    for (int i = WICK_TARGET_PORTABLE; i < TARGET_END; i++) {
        if (strcmp(name, targets[i].name) == 0) {
            *target = (wick_target)i;
            return WICK_OK;
        }
        wick_append(&text, " %s", targets[i].name);
    }
    return wick_fail(WICK_ERROR_NOT_FOUND, "there is no target '%s'; the targets are%s", name,
                     known);
}

bool wick_target_available(wick_target target) {
    if (target == WICK_TARGET_CUDA)
        return wick_cuda_available();
    return wick_target_name(target) && runs_with(target, wick_usable_features(WICK_ALL_FEATURES));
}
