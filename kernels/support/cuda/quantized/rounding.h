/* Rounding activations to bytes, apart from their outliers. A block of threads takes a row, and
 * each of its warps a block of that at a time. */
#include "cuda/product/task.h"
#include "rounding_rule.h"

/* It takes the launch of the product that follows it. */
struct wick_rounding_kernel {
    WICK_SHARED_RULE wick_tiling tiling() {
        return wick_general_tiling(WICK_ROUNDED_ARITHMETIC, 1, 0);
    }
};

struct wick_float_row {
    const wick_task<wick_rounding_kernel> &task;
    const char *first;

    /* Its depth is one loop. */
    __device__ __forceinline__ float get(int64_t index) const {
        const wick_product_launch &launch = task.launch;
        const int64_t step = launch.loops[launch.first_loops[WICK_DEPTH]].strides[WICK_X];
        wick_loaded<float, 1> loaded;
        loaded.load(first + index * step, launch.elements[WICK_X], true);
        return loaded.get(0, launch.elements[WICK_X]);
    }
};

/* Sizes are compared by their bits, so that a NaN is the greatest. */
WICK_INLINE uint32_t wick_size_of(float x) {
    return __float_as_uint(x) & 0x7fffffff;
}

/* Rounds the elements of a block that are below `limit` in size, and returns their greatest. */
template <class Format>
WICK_INLINE uint32_t wick_round_block(const wick_float_row &row, int64_t first, uint32_t limit,
                                      int64_t unit) {
    constexpr int units = Format::block / WICK_UNIT_TERMS;
    const wick_product_launch &to = row.task.launch;
    const int lane = threadIdx.x % 32;
    float kept[units];
    uint32_t outliers[units], greatest = 0;
#pragma unroll
    for (int i = 0; i < units; i++)
        kept[i] = row.get(first + 32 * i + lane);
#pragma unroll
    for (int i = 0; i < units; i++) {
        outliers[i] = __ballot_sync(~0u, wick_size_of(kept[i]) >= limit);
        kept[i] = outliers[i] >> lane & 1 ? 0 : kept[i];
        greatest = max(greatest, wick_size_of(kept[i]));
    }
#pragma unroll
    for (int apart = 16; apart > 0; apart /= 2)
        greatest = max(greatest, __shfl_xor_sync(~0u, greatest, apart));
    const float size = fmaxf(__uint_as_float(greatest), WICK_LEAST_PEAK);
    const float scale = greatest == 0 ? 0 : greatest >= 0x7f800000 ? NAN : size / 127;
    const float multiplier = WICK_ROUNDED_PEAK / size;
#pragma unroll
    for (int i = 0; i < units; i++) {
        int sum = __float2int_rn(kept[i] * multiplier);
        to.codes[(unit + i) * 32 + lane] = (int8_t)sum;
#pragma unroll
        for (int apart = 8; apart > 0; apart /= 2)
            sum += __shfl_xor_sync(~0u, sum, apart);
        const int other = __shfl_xor_sync(~0u, sum, 16);
        if (lane == 0)
            to.units[unit + i] = {outliers[i], {(float)(Format::group > 16 ? sum + other : sum), (float)other}, scale};
    }
    return greatest;
}

/* What a warp has found in its part of a row. */
struct wick_census {
    double squares; /* of the blocks' greatest sizes */
    int64_t blocks, loud, clear, nonzero, inexact;
    uint32_t highest;
};

/* Gives every thread the total over the warps. */
WICK_INLINE wick_census wick_join_census(const wick_census &own) {
    __shared__ wick_census parts[WICK_ROUNDING_THREADS / 32];
    __syncthreads();
    if (threadIdx.x % 32 == 0)
        parts[threadIdx.x / 32] = own;
    __syncthreads();
    wick_census all = {};
#pragma unroll 1
    for (const wick_census *part = parts; part < parts + blockDim.x / 32; part++)
        all = {all.squares + part->squares,    all.blocks + part->blocks,
               all.loud + part->loud,          all.clear + part->clear,
               all.nonzero + part->nonzero,    all.inexact + part->inexact,
               max(all.highest, part->highest)};
    return all;
}

/* Judges a row that has been rounded, from its unit `first` on. */
WICK_INLINE bool wick_is_even(const wick_float_row &row, int64_t length, uint32_t limit, float peak,
                              int64_t first) {
    const wick_product_launch &rounded = row.task.launch;
    wick_census own = {};
#pragma unroll 1
    for (int64_t place = threadIdx.x; place < length; place += blockDim.x) {
        const float x = fabsf(row.get(place));
        const bool counts = x > 0 && wick_size_of(x) < limit;
        own.loud += __popc(__ballot_sync(~0u, counts && x >= peak * WICK_LOUD_SHARE));
        own.clear += __popc(__ballot_sync(~0u, counts && x >= peak * WICK_CLEAR_SHARE));
        const float scale = rounded.units[first + place / 32].scale;
        const bool is_exact = __fmul_rn(fabsf(rounded.codes[32 * first + place]), scale) == x &&
                              127 * scale >= peak * WICK_EXACT_SHARE;
        own.inexact += __any_sync(~0u, counts && !is_exact);
        own.nonzero += __popc(__ballot_sync(~0u, counts));
    }
    const wick_census all = wick_join_census(own);
    return !all.inexact ||
           (all.loud >= WICK_LOUD_COUNT(all.nonzero) && all.clear >= WICK_CLEAR_COUNT(all.nonzero));
}

/* Rounds it again, with a lower limit for outliers, until the rest is even. */
template <class Format> WICK_INLINE void wick_round_row(const wick_float_row &row, int64_t number) {
    const int64_t length = row.task.extent(WICK_DEPTH);
    const int64_t first_unit = number * (length / WICK_UNIT_TERMS);
    for (uint32_t limit = ~0u;;) {
        wick_census own = {};
#pragma unroll 1
        for (int64_t first = threadIdx.x / 32 * Format::block; first < length;
             first += blockDim.x / 32 * Format::block) {
            const uint32_t greatest =
                wick_round_block<Format>(row, first, limit, first_unit + first / WICK_UNIT_TERMS);
            const double size = __uint_as_float(greatest);
            own.squares += size * size;
            own.blocks += greatest > 0;
            own.highest = max(own.highest, greatest);
        }
        const wick_census all = wick_join_census(own);
        if (all.highest == 0 || all.highest >= 0x7f800000)
            return;
        const float peak = (float)sqrt(all.squares / all.blocks);
        if (!wick_is_even(row, length, limit, peak, first_unit))
            limit = wick_size_of(__uint_as_float(all.highest) * WICK_PEELED_SHARE);
        else if (WICK_IS_EXTREME(peak))
            limit = 0;
        else
            return;
    }
}

template <class Format> WICK_INLINE void wick_round(const wick_product_launch &launch) {
    const wick_task<wick_rounding_kernel> task(launch);
#pragma unroll 1
    for (uint64_t row = blockIdx.x; row < task.extent(WICK_ROWS); row += gridDim.x) {
        const uint64_t offset = launch.origins[WICK_X] + task.offset<WICK_ROWS>(row, WICK_X);
        wick_round_row<Format>({task, launch.data[WICK_X] + offset}, row);
    }
}

#define WICK_round(Format)                                                                         \
    extern "C" __global__ void Format##_round(                                                     \
        const __grid_constant__ wick_product_launch launch) {                                      \
        wick_round<Format>(launch);                                                                \
    }
