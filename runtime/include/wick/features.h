/* CPU features, and the code that needs them. Programs use the targets of context.h instead. */
#ifndef WICK_FEATURES_H
#define WICK_FEATURES_H

#include <wick/context.h>
#include <wick/leaf.h>

/* A set of these bits. Of two sets that a CPU has, the greater number is the better. */
typedef uint32_t wick_features;

enum {
    WICK_FEATURE_AVX2 = 1 << 0, /* with FMA and F16C */
    WICK_FEATURE_AVX_VNNI = 1 << 1,
    WICK_FEATURE_AVX512 = 1 << 2, /* F, BW, DQ and VL, with BMI2 */
    WICK_FEATURE_AVX512_VNNI = 1 << 3,
    WICK_FEATURE_AVX512_BF16 = 1 << 4,
    WICK_FEATURE_NEON = 1 << 5,
    WICK_FEATURE_DOTPROD = 1 << 6,
    WICK_FEATURE_I8MM = 1 << 7,
    WICK_FEATURE_BF16 = 1 << 8
};

/* A target is a name for such a set. */
enum {
    WICK_NEEDS_PORTABLE = 0,
    WICK_NEEDS_AVX2 = WICK_FEATURE_AVX2,
    WICK_NEEDS_AVX2_VNNI = WICK_NEEDS_AVX2 | WICK_FEATURE_AVX_VNNI,
    WICK_NEEDS_AVX512 = WICK_NEEDS_AVX2 | WICK_FEATURE_AVX512,
    WICK_NEEDS_AVX512_VNNI = WICK_NEEDS_AVX512 | WICK_FEATURE_AVX512_VNNI,
    WICK_NEEDS_AVX512_BF16 = WICK_NEEDS_AVX512_VNNI | WICK_FEATURE_AVX512_BF16,
    WICK_NEEDS_NEON = WICK_FEATURE_NEON,
    WICK_NEEDS_NEON_DOT = WICK_NEEDS_NEON | WICK_FEATURE_DOTPROD,
    WICK_NEEDS_NEON_I8MM = WICK_NEEDS_NEON_DOT | WICK_FEATURE_I8MM,
    WICK_NEEDS_NEON_BF16 = WICK_NEEDS_NEON_I8MM | WICK_FEATURE_BF16
};

/* What was generated for one CPU target. A list has the best first, and the portable one last. */
typedef struct wick_cpu_code {
    wick_features needs;
    wick_target target;
    union {
        wick_map_kernel *map;
        const void *table; /* for any other kind, a struct that its planner knows */
    };
} wick_cpu_code;

static inline const wick_cpu_code *wick_best_code(const wick_cpu_code *list, wick_features has) {
    while (list->needs & ~has)
        list++;
    return list;
}

#endif
