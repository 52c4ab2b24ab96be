/* Support for the CUDA target, and its map skeleton. It needs no CUDA headers. */
#ifdef __CUDACC_RTC__
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#else
#include <stdint.h>
#endif

#include "map_problem.h"

#define WICK_INLINE static __device__ __forceinline__
#define WICK_OUTLINE static __device__ __noinline__
#define WICK_RARELY(condition) (condition)

/* The instruction drops the sign of a NaN, which copysign and bitcast would notice. */
WICK_INLINE float wick_widen_f16(uint16_t bits) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return copysignf(x, __uint_as_float((uint32_t)bits << 16));
}

WICK_INLINE uint16_t wick_narrow_f16(float x) {
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}

/* Kernel arguments. */

template <class T, int count> struct wick_array { T at[count]; };
template <class Index, int operands> struct wick_layout { WICK_MAP_PROBLEM(Index, operands); };

/* The skeleton. A thread takes a pack of neighbouring elements at a time. */

template <class T, int lanes> struct alignas(sizeof(T) * lanes) wick_pack { T lane[lanes]; };

WICK_INLINE uint32_t wick_multiply_high(uint32_t a, uint32_t b) {
    return __umulhi(a, b);
}

WICK_INLINE uint64_t wick_multiply_high(uint64_t a, uint64_t b) {
    return __umul64hi(a, b);
}

WICK_INLINE int32_t wick_signed(uint32_t x) {
    return (int32_t)x;
}

WICK_INLINE int64_t wick_signed(uint64_t x) {
    return (int64_t)x;
}

/* Where one pack lies in each operand. */
template <class Index, int operands, int pack_lanes> struct wick_place {
    enum {
        lanes = pack_lanes
    };
    const wick_array<void *, operands> &data;
    const wick_layout<Index, operands> &layout;
    Index offset[operands];
    Index left; /* elements from here to the end of the row */

    __device__ __forceinline__ void find(Index pack) {
#pragma unroll
        for (int i = 0; i < operands; i++)
            offset[i] = 0;
        const Index column = lanes * (layout.rank == 1 ? pack : split(pack, 0));
        left = layout.columns - column;
        move(column, 0);
#pragma unroll 1
        for (int axis = 1; axis < (int)layout.rank; axis++)
            move(split(pack, axis), axis);
    }

    /* Divides by an axis's size, by multiplying, and returns the remainder. */
    __device__ __forceinline__ Index split(Index &rest, int axis) const {
        const Index whole = rest;
        rest = (wick_multiply_high(whole, layout.multiplier[axis]) + whole) >> layout.shift[axis];
        return whole - rest * layout.size[axis];
    }

    __device__ __forceinline__ void move(Index position, int axis) {
#pragma unroll
        for (int i = 0; i < operands; i++)
            offset[i] += position * layout.stride[i][axis];
    }

    __device__ __forceinline__ bool is_whole(int operand) const {
        return lanes == 1 || (left >= lanes && (layout.wide >> operand & 1));
    }

    /* An input that isn't wide is constant along the row. */
    template <class T> __device__ __forceinline__ wick_pack<T, lanes> load(int operand) const {
        const T *from = (const T *)data.at[operand] + wick_signed(offset[operand]);
        if (is_whole(operand))
            return *(const wick_pack<T, lanes> *)from;
        const Index readable = layout.wide >> operand & 1 ? left : 1;
        wick_pack<T, lanes> pack;
        pack.lane[0] = from[0];
#pragma unroll
        for (int i = 1; i < lanes; i++)
            pack.lane[i] = i < readable ? from[i] : pack.lane[0];
        return pack;
    }

    template <class T>
    __device__ __forceinline__ void store(int operand, const wick_pack<T, lanes> &pack) const {
        T *to = (T *)data.at[operand] + wick_signed(offset[operand]);
        if (is_whole(operand)) {
            *(wick_pack<T, lanes> *)to = pack;
            return;
        }
#pragma unroll
        for (int i = 0; i < lanes; i++)
            if (i < left)
                to[i] = pack.lane[i];
    }
};

template <class Op, class Index, int lanes>
WICK_INLINE void wick_map(const wick_array<void *, Op::operands> &data, const wick_word *params,
                          const wick_layout<Index, Op::operands> &layout) {
    wick_place<Index, Op::operands, lanes> place = {data, layout};
    const Index threads = (Index)gridDim.x * blockDim.x;
#pragma unroll 1
    for (Index pack = (Index)blockIdx.x * blockDim.x + threadIdx.x; pack < layout.packs;
         pack += threads) {
        place.find(pack);
        Op::run(place, params);
    }
}

/* No __launch_bounds__: given one, ptxas spills registers to fit more blocks. A block of 256
 * threads can be launched whatever it uses. */
#define WICK_MAP_KERNEL(Op, variant, Index, lanes)                                                 \
    extern "C" __global__ void Op##_##variant(                                                     \
        const __grid_constant__ wick_array<void *, Op::operands> data,                             \
        const __grid_constant__ wick_array<wick_word, Op::words> params,                           \
        const __grid_constant__ wick_layout<Index, Op::operands> layout) {                         \
        wick_map<Op, Index, lanes>(data, params.at, layout);                                       \
    }

#define WICK_contiguous32(Op)                                                                      \
    WICK_MAP_KERNEL(Op, contiguous32, uint32_t, WICK_PACK_BYTES / Op::widest)
#define WICK_contiguous64(Op)                                                                      \
    WICK_MAP_KERNEL(Op, contiguous64, uint64_t, WICK_PACK_BYTES / Op::widest)
#define WICK_strided32(Op) WICK_MAP_KERNEL(Op, strided32, uint32_t, 1)
#define WICK_strided64(Op) WICK_MAP_KERNEL(Op, strided64, uint64_t, 1)
