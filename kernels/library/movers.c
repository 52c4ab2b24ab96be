/* The movers of each target that is built, which the build names by defining WICK_HAS_... */
#include "engine.h"

extern const wick_movers wick_movers_portable, wick_movers_avx2, wick_movers_avx512,
    wick_movers_neon;

const wick_movers *wick_supplied_movers(wick_target target) {
    switch (target) {
    case WICK_TARGET_PORTABLE: return &wick_movers_portable;
#ifdef WICK_HAS_AVX2
    case WICK_TARGET_AVX2: return &wick_movers_avx2;
#endif
#ifdef WICK_HAS_AVX512
    case WICK_TARGET_AVX512: return &wick_movers_avx512;
#endif
#ifdef WICK_HAS_NEON
    case WICK_TARGET_NEON: return &wick_movers_neon;
#endif
    default: return NULL;
    }
}
