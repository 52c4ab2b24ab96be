/* Targets: their names, and which of them this CPU runs. */
#include <stdatomic.h>
#include <string.h>

#include "cuda/cuda.h"
#include "error.h"
#include "machine.h"

static const char names[][12] = {"",     "portable", "avx2", "avx512", "avx512_vnni",
                                 "neon", "neon_dot", "cuda"};

/* The build defines WICK_HAS_... for the targets that it generates. */
extern const wick_movers wick_movers_portable, wick_movers_avx2, wick_movers_avx512,
    wick_movers_neon;

static const wick_movers *const movers[WICK_LEVELS] = {
    [0] = &wick_movers_portable,
#ifdef WICK_HAS_AVX2
    [1] = &wick_movers_avx2,
#endif
#ifdef WICK_HAS_AVX512
    [2] = &wick_movers_avx512,   [3] = &wick_movers_avx512,
#endif
#ifdef WICK_HAS_NEON
    [1] = &wick_movers_neon,     [2] = &wick_movers_neon,
#endif
};

#if defined(__x86_64__)
#include <cpuid.h>

static const wick_target ladder[WICK_LEVELS] = {WICK_TARGET_PORTABLE, WICK_TARGET_AVX2,
                                                WICK_TARGET_AVX512, WICK_TARGET_AVX512_VNNI};

static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

static int cpu_level(void) {
    unsigned a, b, c, d, saved, unused;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
        return 0;
    /* The system must also save the wide registers. */
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has_all(b, bit_AVX2) || !has_all(saved, 0x06))
        return 0;
    if (!has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL | bit_BMI2) ||
        !has_all(saved, 0xe6))
        return 1;
    return has_all(c, bit_AVX512VNNI) ? 3 : 2;
}

#elif defined(__aarch64__)
#if defined(__linux__)
#include <sys/auxv.h>
#endif

static const wick_target ladder[WICK_LEVELS] = {WICK_TARGET_PORTABLE, WICK_TARGET_NEON,
                                                WICK_TARGET_NEON_DOT};

static int cpu_level(void) {
#if defined(HWCAP_ASIMDDP)
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? 2 : 1;
#else
    return 1;
#endif
}

#else
static const wick_target ladder[WICK_LEVELS] = {WICK_TARGET_PORTABLE};

static int cpu_level(void) {
    return 0;
}
#endif

int wick_target_level(wick_target target) {
    for (int level = 0; level < WICK_LEVELS && target != WICK_TARGET_BEST; level++)
        if (ladder[level] == target)
            return level;
    return -1;
}

wick_target wick_level_target(int level) {
    return ladder[level];
}

int wick_best_level(void) {
    static atomic_int known = -1; /* in a virtual machine, asking the CPU takes microseconds */
    if (known < 0)
        known = cpu_level();
    int level = known;
    while (!movers[level])
        level--;
    return level;
}

const wick_movers *wick_level_movers(int level) {
    return movers[level];
}

const char *wick_target_name(wick_target target) {
    return target >= WICK_TARGET_PORTABLE && target <= WICK_TARGET_CUDA ? names[target] : NULL;
}

wick_status wick_target_parse(const char *name, wick_target *target) {
    WICK_NEED(name);
    WICK_NEED(target);
    char known[128];
    wick_text text = {known, sizeof known, 0};
    for (int i = WICK_TARGET_PORTABLE; i <= WICK_TARGET_CUDA; i++) {
        if (strcmp(name, names[i]) == 0) {
            *target = (wick_target)i;
            return WICK_OK;
        }
        wick_append(&text, " %s", names[i]);
    }
    return wick_fail(WICK_ERROR_NOT_FOUND, "there is no target '%s'; the targets are%s", name,
                     known);
}

bool wick_target_available(wick_target target) {
    if (target == WICK_TARGET_CUDA)
        return wick_cuda_available();
    const int level = wick_target_level(target);
    return level >= 0 && level <= wick_best_level() && movers[level];
}
