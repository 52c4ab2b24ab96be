/* Joining the sums of a warp's lanes. */
#include "cuda/product/task.h"

/* Sums each of some values over the lanes whose numbers differ in the bits from `highest` down to
 * `lowest`. Each exchange halves the values that a lane is left with, while it can. Then one lane
 * calls keep(index, total) for each. */
template <int highest, int lowest, class Sum, int count, class Keep>
WICK_INLINE void wick_sum_across(const Sum (&values)[count], Keep keep, int first = 0,
                                 bool keeps = true) {
    if constexpr (highest < lowest) {
#pragma unroll
        for (int i = 0; i < count; i++)
            if (keeps)
                keep(first + i, values[i]);
    } else {
        const bool is_upper = threadIdx.x & highest;
        Sum kept[(count + 1) / 2];
#pragma unroll
        for (int i = 0; i < (count + 1) / 2; i++) {
            const Sum low = values[i], high = values[i + count / 2];
            kept[i] = wick_fold_step::merge(is_upper ? high : low,
                                            __shfl_xor_sync(~0u, is_upper ? low : high, highest));
        }
        wick_sum_across<highest / 2, lowest>(kept, keep, is_upper ? first + count / 2 : first,
                                             keeps && (count > 1 || !is_upper));
    }
}
