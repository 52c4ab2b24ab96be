/* Rounding activations to bytes, as kernels/support/panel/records.h does, apart from their
 * outliers. A block of threads takes a row, and each of its warps a block of that at a time. */
#include "cuda/elements.h"
#include "quantized_problem.h"

WICK_INLINE int64_t wick_find_row(const wick_row_axes &rows, int operand, int64_t row) {
    int64_t offset = 0;
#pragma unroll 1
    for (int64_t axis = rows.rank - 1; axis > 0; row /= rows.shape[axis--])
        offset += row % rows.shape[axis] * rows.strides[operand][axis];
    return offset + row * rows.strides[operand][0];
}

WICK_INLINE float wick_get_float(const char *row, wick_float_run run, int64_t index) {
    const char *at = row + index * run.step;
    return run.is_f16    ? *(const wick_f16 *)at
           : run.is_bf16 ? *(const wick_bf16 *)at
                         : *(const float *)at;
}

/* The scale of a unit's codes, and the sum of each half of them. */
struct alignas(8) wick_unit_sums {
    float scale;
    int16_t sums[2];
};

struct wick_rounded {
    int8_t *codes;
    wick_unit_sums *sums;
    uint32_t *outliers;    /* a bit for each element */
    uint8_t *has_outliers; /* for each row */
};

/* Sizes are compared by their bits, so that a NaN is the greatest. */
WICK_INLINE uint32_t wick_size_of(float x) {
    return __float_as_uint(x) & 0x7fffffff;
}

/* Rounds the elements of a block that are below `limit` in size, and returns their greatest. */
template <int units>
WICK_INLINE uint32_t wick_round_block(const char *row, wick_float_run run, int64_t first,
                                      uint32_t limit, const wick_rounded &to, int64_t unit) {
    const int lane = threadIdx.x % 32;
    float kept[units];
    uint32_t greatest = 0;
#pragma unroll
    for (int i = 0; i < units; i++) {
        const float x = wick_get_float(row, run, first + 32 * i + lane);
        const uint32_t outliers = __ballot_sync(~0u, wick_size_of(x) >= limit);
        kept[i] = outliers >> lane & 1 ? 0 : x;
        greatest = max(greatest, wick_size_of(kept[i]));
        if (lane == 0)
            to.outliers[unit + i] = outliers;
    }
#pragma unroll
    for (int apart = 16; apart > 0; apart /= 2)
        greatest = max(greatest, __shfl_xor_sync(~0u, greatest, apart));
    const float size = fmaxf(__uint_as_float(greatest), 0x1p-119f);
    const float scale = greatest == 0 ? 0 : greatest >= 0x7f800000 ? NAN : size / 127;
    const float multiplier = 126.9999f / size;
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
WICK_INLINE bool wick_is_even(const char *row, wick_float_run run, int64_t length, uint32_t limit,
                              float peak, const wick_rounded &rounded, int64_t first) {
    wick_census own = {};
#pragma unroll 1
    for (int64_t place = threadIdx.x; place < length; place += blockDim.x) {
        const float x = fabsf(wick_get_float(row, run, place));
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
WICK_INLINE uint32_t wick_round_row(const char *row, const wick_rounded &to, int64_t first_unit,
                                    const wick_quantized_problem &p) {
    for (uint32_t limit = p.is_unrounded ? 0 : ~0u;;) {
        wick_census own = {};
#pragma unroll 1
        for (int64_t i = threadIdx.x / 32; i < p.blocks; i += blockDim.x / 32) {
            const uint32_t greatest = wick_round_block<block / 32>(row, p.x, i * block, limit, to,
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
        if (!wick_is_even(row, p.x, p.blocks * block, limit, peak, to, first_unit))
            limit = wick_size_of(__uint_as_float(all.highest) * WICK_PEELED_SHARE);
        else if (WICK_IS_EXTREME(peak))
            limit = 0;
        else
            return limit;
    }
}

template <int block>
WICK_INLINE void wick_round(const char *x, const wick_rounded &to,
                            const wick_quantized_problem &p) {
#pragma unroll 1
    for (int64_t row = blockIdx.x; row < p.rows.count; row += gridDim.x) {
        const uint32_t limit = wick_round_row<block>(x + wick_find_row(p.rows, WICK_ROW_FROM, row),
                                                     to, row * p.blocks * (block / 32), p);
        if (threadIdx.x == 0)
            to.has_outliers[row] = limit != ~0u;
    }
}
