/* Rounding activations to bytes, apart from their outliers. A block of threads takes a row, and
 * each of its threads eight elements of that at a time. */
#include "cuda/product/task.h"
#include "cuda/quantized/rows.h"
#include "cuda/words.h"
#include "rounding_problem.h"
#include "rounding_rule.h"

/* Sizes are compared by their bits, so that a NaN is the greatest. */
WICK_INLINE uint32_t wick_size_of(float x) {
    return __float_as_uint(x) & 0x7fffffff;
}

/* Of the greatest sizes in a row's blocks. Counts are floats, as they are only compared. */
struct wick_peaks {
    double squares;
    float blocks;
    uint32_t highest;

    __device__ __forceinline__ wick_peaks operator+(const wick_peaks &other) const {
        return {squares + other.squares, blocks + other.blocks, max(highest, other.highest)};
    }
};

/* Of the elements that are rounded. */
struct wick_census {
    float loud, clear, nonzero, inexact;

    __device__ __forceinline__ wick_census operator+(const wick_census &other) const {
        return {loud + other.loud, clear + other.clear, nonzero + other.nonzero,
                inexact + other.inexact};
    }
};

template <class T> WICK_INLINE T wick_join_lanes(T own) {
#pragma unroll
    for (int apart = 16; apart > 0; apart /= 2)
        own = own + wick_exchange(own, apart);
    return own;
}

/* Gives every thread the block's total. */
template <class T> WICK_INLINE T wick_join_threads(const T &own) {
    __shared__ T parts[WICK_ROUNDING_THREADS / 32];
    const T part = wick_join_lanes(own);
    const uint32_t lane = threadIdx.x % 32;
    __syncthreads();
    if (lane == 0)
        parts[threadIdx.x / 32] = part;
    __syncthreads();
    return wick_join_lanes(lane < blockDim.x / 32 ? parts[lane] : T{});
}

template <class Format> struct wick_row_rounder {
    static constexpr int count = WICK_ROUNDED_AT_ONCE, block_lanes = Format::block / count;
    static constexpr int unit_lanes = WICK_UNIT_TERMS / count,
                         lanes = 32 / block_lanes * block_lanes;

    const wick_rounding_problem &problem;
    const char *row;
    int64_t step;
    uint64_t first_code;

    /* A thread's elements, with 0 for each outlier, and the greatest size in their block. */
    struct elements {
        float kept[count];
        uint32_t outliers, greatest;
    };

    template <int width>
    __device__ __forceinline__ void load(uint64_t first, bool is_there, float *to) const {
        const wick_element element = problem.element;
        wick_loaded<float, width> loaded[count / width];
#pragma unroll
        for (int i = 0; i < count / width; i++)
            loaded[i].load(row + (int64_t)(first + i * width) * step, element, is_there);
#pragma unroll
        for (int i = 0; i < count; i++)
            to[i] = loaded[i / width].get(i % width, element);
    }

    /* Calls visit(its elements, the first one's place, whether the thread has any). A warp takes as
     * many whole blocks as it has lanes for. Outliers are the elements from `limit` up. */
    template <class Visit> __device__ __forceinline__ void each(uint32_t limit, Visit visit) const {
        const uint32_t lane = threadIdx.x % 32;
        const uint64_t length = problem.length;
#pragma unroll 1
        for (uint64_t start = threadIdx.x / 32 * lanes * count; start < length;
             start += blockDim.x / 32 * lanes * count) {
            const uint64_t first = start + lane * count;
            const bool is_there = lane < lanes && first < length;
            elements own = {};
            if (problem.is_wide)
                load<4>(first, is_there, own.kept);
            else
                load<1>(first, is_there, own.kept);
            uint32_t greatest = 0;
#pragma unroll
            for (int i = 0; i < count; i++) {
                const bool is_outlier = wick_size_of(own.kept[i]) >= limit;
                own.outliers |= is_outlier << i;
                own.kept[i] = is_outlier ? 0 : own.kept[i];
                greatest = max(greatest, wick_size_of(own.kept[i]));
            }
#pragma unroll
            for (int apart = 1; apart < unit_lanes; apart *= 2)
                greatest = max(greatest, __shfl_xor_sync(~0u, greatest, apart));
#pragma unroll
            for (int i = 0; i < block_lanes; i += unit_lanes)
                own.greatest = max(
                    own.greatest, __shfl_sync(~0u, greatest, lane / block_lanes * block_lanes + i));
            visit(own, first, is_there);
        }
    }

    __device__ __forceinline__ wick_peaks find_peaks(uint32_t limit) const {
        wick_peaks found = {};
        each(limit, [&](const elements &own, uint64_t, bool is_there) {
            const double size = __uint_as_float(own.greatest);
            if (is_there && threadIdx.x % 32 % block_lanes == 0)
                found = found + wick_peaks{size * size, (float)(own.greatest > 0), own.greatest};
        });
        return wick_join_threads(found);
    }

    /* A quotient by 127, rounded as a division would round it. */
    WICK_INLINE float over_127(float x) {
        const float rough = __fmul_rn(x, 1 / 127.0f);
        return __fmaf_rn(__fmaf_rn(rough, -127, x), 1 / 127.0f, rough);
    }

    __device__ __forceinline__ void store(const uint32_t (&codes)[2], int sum, uint32_t outliers,
                                          float scale, uint64_t first, bool is_there) const {
        const uint32_t place = threadIdx.x % unit_lanes;
        outliers <<= place * count;
        outliers |= __shfl_xor_sync(~0u, outliers, 1);
        outliers |= __shfl_xor_sync(~0u, outliers, 2);
        sum += __shfl_xor_sync(~0u, sum, 1);
        const int other = __shfl_xor_sync(~0u, sum, 2);
        if (is_there)
            *(wick_pack<uint32_t, 2> *)(problem.codes + first_code +
                                        first) = {{codes[0], codes[1]}};
        if (is_there && place == 0)
            problem.units[(first_code + first) / WICK_UNIT_TERMS] = {
                outliers, {(float)(Format::group > 16 ? sum + other : sum), (float)other}, scale};
    }

    __device__ __forceinline__ wick_census round(uint32_t limit, float peak) const {
        wick_census found = {};
        each(limit, [&](const elements &own, uint64_t first, bool is_there) {
            const float size = fmaxf(__uint_as_float(own.greatest), WICK_LEAST_PEAK);
            const float scale = own.greatest == 0            ? 0
                                : own.greatest >= 0x7f800000 ? NAN
                                                             : over_127(size);
            const float multiplier = __fdividef(WICK_ROUNDED_PEAK, size);
            const bool may_be_exact = 127 * scale >= peak * WICK_EXACT_SHARE;
            uint32_t codes[2] = {};
            int sum = 0;
#pragma unroll
            for (int i = 0; i < count; i++) {
                const int code = __float2int_rn(own.kept[i] * multiplier);
                const float x = fabsf(own.kept[i]);
                const bool is_exact = may_be_exact && __fmul_rn(code, scale) == own.kept[i];
                codes[i / 4] |= (uint32_t)(code & 0xff) << i % 4 * 8;
                sum += code;
                if (x > 0)
                    found = found + wick_census{(float)(x >= peak * WICK_LOUD_SHARE),
                                                (float)(x >= peak * WICK_CLEAR_SHARE), 1,
                                                (float)!is_exact};
            }
            store(codes, sum, own.outliers, scale, first, is_there);
        });
        return wick_join_threads(found);
    }

    /* It rounds the row again, with a lower limit, until what is left of it is even. */
    __device__ __forceinline__ void run() const {
        for (uint32_t limit = ~0u;;) {
            const wick_peaks peaks = find_peaks(limit);
            const float peak = (float)sqrt(peaks.squares / peaks.blocks);
            const wick_census all = round(limit, peak);
            const int64_t nonzero = (int64_t)all.nonzero;
            if (peaks.highest == 0 || peaks.highest >= 0x7f800000)
                return;
            if (all.inexact &&
                (all.loud < WICK_LOUD_COUNT(nonzero) || all.clear < WICK_CLEAR_COUNT(nonzero)))
                limit = wick_size_of(__uint_as_float(peaks.highest) * WICK_PEELED_SHARE);
            else if (WICK_IS_EXTREME(peak))
                limit = 0;
            else
                return;
        }
    }
};

/* Copies a row of x in the order of a column map. */
template <class T>
WICK_INLINE void wick_gather_row(const wick_rounding_problem &problem, const char *from, T *to) {
#pragma unroll 4
    for (uint64_t i = threadIdx.x; i < problem.length; i += blockDim.x) {
        const int32_t column = problem.from.columns[i];
        to[i] = column < 0 ? 0 : *(const T *)(from + column * problem.from.step);
    }
    __syncthreads();
}

template <class Format>
WICK_INLINE void wick_prepare_row(const wick_rounding_problem &problem, uint64_t row) {
    const wick_gathering &from = problem.from;
    const char *x = problem.x + wick_find_row(from.rank, from.shape, from.strides, row);
    int64_t step = from.step;
    if (from.columns) {
        char *copy = problem.gathered + row * problem.length * from.size;
        if (from.size == 4)
            wick_gather_row(problem, x, (uint32_t *)copy);
        else
            wick_gather_row(problem, x, (uint16_t *)copy);
        x = copy, step = from.size;
    }
    if (problem.codes)
        wick_row_rounder<Format>{problem, x, step, row * problem.length}.run();
}

template <class Format> WICK_INLINE void wick_prepare_rows(const wick_rounding_problem &problem) {
#pragma unroll 1
    for (uint64_t row = blockIdx.x; row < problem.rows; row += gridDim.x)
        wick_prepare_row<Format>(problem, row);
}

#define WICK_round(Format)                                                                         \
    extern "C" __global__ void __launch_bounds__(WICK_ROUNDING_THREADS, 1)                         \
        Format##_round(const __grid_constant__ wick_rounding_problem problem) {                    \
        wick_prepare_rows<Format>(problem);                                                        \
    }
