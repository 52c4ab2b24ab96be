/* Rounding activations to bytes, apart from their outliers. A block of threads takes a row, and
 * each of its warps a block of that at a time. */
#include "cuda/elements.h"
#include "product_problem.h"
#include "rounding_rule.h"

#include "quantized_launch.h"

/* A row of x, of the output or of the bias. */
struct wick_float_row {
    wick_floats floats;
    int64_t first, step; /* in elements */

    __device__ __forceinline__ float get(int64_t index) const {
        const int64_t at = first + index * step;
        return floats.is_f16    ? ((const wick_f16 *)floats.data)[at]
               : floats.is_bf16 ? ((const wick_bf16 *)floats.data)[at]
                                : ((const float *)floats.data)[at];
    }

    __device__ __forceinline__ void put(int64_t index, float x) const {
        const int64_t at = first + index * step;
        if (floats.is_f16 || floats.is_bf16)
            ((uint16_t *)floats.data)[at] = floats.is_f16 ? wick_f16(x).bits : wick_bf16(x).bits;
        else
            ((float *)floats.data)[at] = x;
    }
};

template <wick_role role>
WICK_INLINE wick_float_row wick_row_of(const wick_quantized_launch &launch,
                                       const wick_product &product, int64_t row) {
    int64_t first = 0;
#pragma unroll 1
    for (int i = product.window_count - 1; row > 0; i--) {
        const wick_window &window = product.windows[i];
        const int64_t rest = i > 0 ? row / window.rows.extent : 0;
        first += (row - rest * window.rows.extent) *
                 (role == WICK_X ? window.stride : window.rows.strides[role]);
        row = rest;
    }
    return {launch.operands[role], first,
            (role == WICK_X ? product.channels : product.columns).strides[role]};
}

/* Sizes are compared by their bits, so that a NaN is the greatest. */
WICK_INLINE uint32_t wick_size_of(float x) {
    return __float_as_uint(x) & 0x7fffffff;
}

/* Rounds the elements of a block that are below `limit` in size, and returns their greatest. */
template <int units>
WICK_INLINE uint32_t wick_round_block(const wick_float_row &row, int64_t first, uint32_t limit,
                                      const wick_rounded &to, int64_t unit) {
    const int lane = threadIdx.x % 32;
    float kept[units];
    uint32_t greatest = 0;
#pragma unroll
    for (int i = 0; i < units; i++) {
        const float x = row.get(first + 32 * i + lane);
        const uint32_t outliers = __ballot_sync(~0u, wick_size_of(x) >= limit);
        kept[i] = outliers >> lane & 1 ? 0 : x;
        greatest = max(greatest, wick_size_of(kept[i]));
        if (lane == 0)
            to.outliers[unit + i] = outliers;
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
            to.sums[unit + i] = {scale, {(int16_t)sum, (int16_t)other}};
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
                              const wick_rounded &rounded, int64_t first) {
    wick_census own = {};
#pragma unroll 1
    for (int64_t place = threadIdx.x; place < length; place += blockDim.x) {
        const float x = fabsf(row.get(place));
        const bool counts = x > 0 && wick_size_of(x) < limit;
        own.loud += __popc(__ballot_sync(~0u, counts && x >= peak * WICK_LOUD_SHARE));
        own.clear += __popc(__ballot_sync(~0u, counts && x >= peak * WICK_CLEAR_SHARE));
        const float scale = rounded.sums[first + place / 32].scale;
        const bool is_exact = __fmul_rn(fabsf(rounded.codes[32 * first + place]), scale) == x &&
                              127 * scale >= peak * WICK_EXACT_SHARE;
        own.inexact += __any_sync(~0u, counts && !is_exact);
        own.nonzero += __popc(__ballot_sync(~0u, counts));
    }
    const wick_census all = wick_join_census(own);
    return !all.inexact ||
           (all.loud >= WICK_LOUD_COUNT(all.nonzero) && all.clear >= WICK_CLEAR_COUNT(all.nonzero));
}

/* Returns the size from which the row's elements are outliers. */
template <int block>
WICK_INLINE uint32_t wick_round_row(const wick_float_row &row, int64_t first_unit,
                                    const wick_quantized_launch &launch) {
    const wick_rounded &to = launch.rounded;
    for (uint32_t limit = launch.is_unrounded ? 0 : ~0u;;) {
        wick_census own = {};
#pragma unroll 1
        for (int64_t i = threadIdx.x / 32; i < launch.blocks; i += blockDim.x / 32) {
            const uint32_t greatest = wick_round_block<block / 32>(row, i * block, limit, to,
                                                                   first_unit + i * (block / 32));
            const double size = __uint_as_float(greatest);
            own.squares += size * size;
            own.blocks += greatest > 0;
            own.highest = max(own.highest, greatest);
        }
        const wick_census all = wick_join_census(own);
        if (all.highest == 0 || all.highest >= 0x7f800000)
            return limit;
        const float peak = (float)sqrt(all.squares / all.blocks);
        if (!wick_is_even(row, launch.blocks * block, limit, peak, to, first_unit))
            limit = wick_size_of(__uint_as_float(all.highest) * WICK_PEELED_SHARE);
        else if (WICK_IS_EXTREME(peak))
            limit = 0;
        else
            return limit;
    }
}

template <int block>
WICK_INLINE void wick_round(const wick_quantized_launch &launch, const wick_product &product) {
#pragma unroll 1
    for (int64_t row = blockIdx.x; row < launch.rows; row += gridDim.x) {
        const uint32_t limit = wick_round_row<block>(wick_row_of<WICK_X>(launch, product, row),
                                                     row * launch.blocks * (block / 32), launch);
        if (threadIdx.x == 0)
            launch.rounded.has_outliers[row] = limit != ~0u;
    }
}
