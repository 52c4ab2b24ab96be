/* Makes a worker's library believe that the CPU has the instructions that are modelled. */
#include <wick/features.h>

wick_features __real_wick_usable_features(wick_features allowed);
wick_features __wrap_wick_usable_features(wick_features allowed);

wick_features __wrap_wick_usable_features(wick_features allowed) {
    const wick_features has = __real_wick_usable_features(allowed);
    const wick_features modelled = (has & WICK_FEATURE_AVX2 ? WICK_FEATURE_AVX_VNNI : 0) |
                                   (has & WICK_FEATURE_AVX512_VNNI ? WICK_FEATURE_AVX512_BF16 : 0);
    return has | (modelled & allowed);
}
