/* The CUDA skeleton of indexed ops. */
#include "cuda/fault.h"
#include "indexed_problem.h"

/* Where one point lies in each access, and its loops' counters. */
template <int accesses, int loops> struct wick_point {
    const wick_indexed_problem &call;
    uint64_t origins[accesses];
    int64_t at[loops];
    uint64_t part;

    __device__ __forceinline__ void move(const wick_indexed_axis &axis, uint64_t distance) {
#pragma unroll
        for (int i = 0; i < accesses; i++)
            origins[i] += distance * axis.steps[i];
#pragma unroll
        for (int i = 0; i < loops; i++)
            at[i] += axis.loop == i ? (int64_t)distance : 0;
    }

    __device__ __forceinline__ void find(uint64_t point) {
#pragma unroll
        for (int i = 0; i < accesses; i++)
            origins[i] = call.origins[i];
#pragma unroll
        for (int i = 0; i < loops; i++)
            at[i] = 0;
#pragma unroll 1
        for (int i = 0; i < (int)call.rank; i++) {
            const wick_indexed_axis &axis = call.axes[i];
            const uint64_t rest =
                (wick_multiply_high(point, axis.multiplier) + point) >> axis.shift;
            move(axis, point - rest * axis.extent);
            point = rest;
        }
    }

    /* Whether this thread's part of its lane has an element. The hash leaves out the lane's own
     * offset, so that neighbouring lanes agree, and their accesses coalesce. */
    __device__ __forceinline__ bool owns(uint64_t element) const {
        return ((element - origins[0]) * 0x9e3779b97f4a7c15ull >> 40 & (call.parts - 1)) == part;
    }
};

template <class Point>
WICK_INLINE bool wick_stray(const Point &point, int access, int slot, uint64_t index) {
    const wick_indexed_problem &call = point.call;
    const int operand = call.operands[access], axis = call.starts[operand][slot];
    wick_record_fault(call.fault, operand, axis < 0 ? 0 : axis,
                      call.values[call.places[operand][slot]], (int64_t)index);
    return false;
}

#define WICK_FOR_THREADS(index, count)                                                             \
    _Pragma("unroll 1") for (uint64_t index = (uint64_t)blockIdx.x * blockDim.x + threadIdx.x;     \
                             index < (count); index += (uint64_t)gridDim.x * blockDim.x)

/* A thread for each element. */
template <class Op> WICK_INLINE void wick_indexed_elements(const wick_indexed_problem &call) {
    wick_point<Op::accesses, Op::loops> point = {call};
    WICK_FOR_THREADS(i, call.points) {
        point.find(i);
        Op::point(point);
    }
}

/* In place, a block computes whole rows before it stores any of them. */
template <class Op> WICK_INLINE void wick_indexed_whole_rows(const wick_indexed_problem &call) {
    extern __shared__ uint64_t wick_waiting_rows[];
    using element = typename Op::element;
    const uint64_t span = call.rows_per_block * call.axes[0].extent;
    element *waiting =
        call.buffer ? (element *)call.buffer + blockIdx.x * span : (element *)wick_waiting_rows;
    wick_point<Op::accesses, Op::loops> point = {call};
#pragma unroll 1
    for (uint64_t first = blockIdx.x * span; first < call.points; first += gridDim.x * span) {
        const uint64_t count = call.points - first < span ? call.points - first : span;
#pragma unroll 1
        for (uint64_t i = threadIdx.x; i < count; i += blockDim.x) {
            point.find(first + i);
            point.origins[0] = (uint64_t)&waiting[i];
            Op::point(point);
        }
        __syncthreads();
#pragma unroll 1
        for (uint64_t i = threadIdx.x; i < count; i += blockDim.x) {
            point.find(first + i);
            *(element *)point.origins[0] = waiting[i];
        }
    }
}

/* A lane is one position on the parallel axes, and no two lanes reach the same element. Each of its
 * threads walks all of its points in order, and applies those that it owns. So every element has
 * one writer, and needs no atomics. */
template <class Op> WICK_INLINE void wick_indexed_updates(const wick_indexed_problem &call) {
    const bool is_serial = call.parallel_axes < call.rank;
    const wick_indexed_axis &inner = call.axes[is_serial ? call.parallel_axes : 0];
    const uint64_t run = is_serial ? inner.extent : 1;
    wick_point<Op::accesses, Op::loops> point = {call};
    WICK_FOR_THREADS(thread, call.lanes * call.parts) {
        point.part = thread / call.lanes;
#pragma unroll 1
        for (uint64_t first = thread - point.part * call.lanes; first < call.points;
             first += call.lanes * run) {
            point.find(first);
#pragma unroll 1
            for (uint64_t i = 0; i < run && Op::point(point); i++)
                point.move(inner, 1);
        }
    }
}

/* An update's x, to or from the type that it is combined in. */
template <void convert(uint64_t, uint64_t)>
WICK_INLINE void wick_indexed_convert(const wick_indexed_problem &call) {
    wick_point<2, 1> point = {call};
    WICK_FOR_THREADS(i, call.points) {
        point.find(i);
        convert(point.origins[0], point.origins[1]);
    }
}

#define WICK_INDEXED_KERNEL(name, skeleton)                                                        \
    extern "C" __global__ void name(const __grid_constant__ wick_indexed_problem call) {           \
        skeleton(call);                                                                            \
    }

#define WICK_elements(Op) WICK_INDEXED_KERNEL(Op##_elements, wick_indexed_elements<Op>)
#define WICK_whole_rows(Op) WICK_INDEXED_KERNEL(Op##_whole_rows, wick_indexed_whole_rows<Op>)
#define WICK_updates(Op) WICK_INDEXED_KERNEL(Op##_updates, wick_indexed_updates<Op>)
#define WICK_entering(Op) WICK_INDEXED_KERNEL(Op##_entering, wick_indexed_convert<Op::enter>)
#define WICK_leaving(Op) WICK_INDEXED_KERNEL(Op##_leaving, wick_indexed_convert<Op::leave>)

/* The same three for sums in f64. */
#define WICK_wide_updates(Op) WICK_INDEXED_KERNEL(Op##_wide_updates, wick_indexed_updates<Op::wide>)
#define WICK_wide_entering(Op)                                                                     \
    WICK_INDEXED_KERNEL(Op##_wide_entering, wick_indexed_convert<Op::wide::enter>)
#define WICK_wide_leaving(Op)                                                                      \
    WICK_INDEXED_KERNEL(Op##_wide_leaving, wick_indexed_convert<Op::wide::leave>)
