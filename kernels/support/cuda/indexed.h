/* The CUDA skeleton of indexed ops that compute each element. An op has `value(walk)`; and if that
 * is a copy of the access `copied`, also `source(walk)`, which gives the offset. */
#include "cuda/point.h"

template <class Op>
WICK_INLINE wick_point<Op> wick_lane(const wick_indexed_problem &call, wick_offset number) {
    return wick_point<Op>::first(call).template moved<WICK_LANE_AXES>(number);
}

/* A thread computes all of its lane's points before it stores any, so that their loads overlap. */
template <class Op> struct wick_held_values {
    typename Op::element values[WICK_HELD];
    bool is_good[WICK_HELD], has_stray = false;

    __device__ __forceinline__ wick_held_values(const wick_point<Op> &lane) {
#pragma unroll
        for (int i = 0; i < WICK_HELD; i++) {
            wick_point<Op> point = lane.held(i);
            const bool is_inside = point.is_good;
            values[i] = Op::value(point);
            is_good[i] = point.is_good;
            has_stray |= is_inside != point.is_good;
        }
    }
};

/* Walks a lane again, if there is one, to report its stray index. */
template <class Op>
WICK_INLINE void wick_report(const wick_indexed_problem &call, wick_offset lane) {
#pragma unroll 1
    for (int i = 0; lane != WICK_NOWHERE && i < WICK_HELD; i++) {
        wick_point<Op> point = wick_lane<Op>(call, lane).held(i).reporting();
        Op::value(point);
    }
}

template <class Op>
WICK_INLINE void wick_store_point(const wick_point<Op> &point, typename Op::element value) {
    point.template element<typename Op::element>(0, point.offsets[0]) = value;
}

template <class Op> WICK_INLINE void wick_indexed_elements(const wick_indexed_problem &call) {
    wick_offset stray = WICK_NOWHERE;
    WICK_FOR_THREADS(number, call.lanes, 1) {
        const wick_point<Op> lane = wick_lane<Op>(call, number);
        const wick_held_values<Op> own(lane);
#pragma unroll
        for (int i = 0; i < WICK_HELD; i++)
            if (own.is_good[i])
                wick_store_point(lane.held(i), own.values[i]);
        stray = own.has_stray ? number : stray;
    }
    wick_report<Op>(call, stray);
}

/* In place, a block computes whole rows before it stores any of them. */
template <class Op, class T>
WICK_INLINE void wick_overwrite_rows(const wick_indexed_problem &call, T *waiting) {
    const wick_offset span = (wick_offset)call.span, lanes = (wick_offset)call.lanes;
    wick_offset stray = WICK_NOWHERE;
#pragma unroll 1
    for (uint64_t start = blockIdx.x * call.span; start < lanes; start += gridDim.x * call.span) {
        const wick_offset first = (wick_offset)start, count = min(lanes - first, span);
#pragma unroll 1
        for (wick_offset place = threadIdx.x; place < count; place += WICK_INDEXED_THREADS) {
            const wick_point<Op> lane = wick_lane<Op>(call, first + place);
            const wick_held_values<Op> own(lane);
#pragma unroll
            for (int i = 0; i < WICK_HELD; i++)
                waiting[i * span + place] = own.values[i];
            stray = own.has_stray ? first + place : stray;
        }
        __syncthreads();
#pragma unroll 1
        for (wick_offset place = threadIdx.x; place < count; place += WICK_INDEXED_THREADS) {
            const wick_point<Op> lane = wick_lane<Op>(call, first + place);
#pragma unroll
            for (int i = 0; i < WICK_HELD; i++)
                wick_store_point(lane.held(i), waiting[i * span + place]);
        }
    }
    wick_report<Op>(call, stray);
}

extern __shared__ uint64_t wick_waiting_rows[];

template <class Op> WICK_INLINE void wick_indexed_short_rows(const wick_indexed_problem &call) {
    wick_overwrite_rows<Op>(call, (typename Op::element *)wick_waiting_rows);
}

template <class Op> WICK_INLINE void wick_indexed_long_rows(const wick_indexed_problem &call) {
    wick_overwrite_rows<Op>(call, (typename Op::element *)call.buffer + blockIdx.x * call.span);
}

/* An op that copies, with another type of element. */
template <class Op, class T> struct wick_copying {
    enum {
        accesses = Op::accesses,
        loops = Op::loops
    };
    using element = T;

    template <class Walk> WICK_INLINE T value(Walk &walk) {
        const wick_offset offset = Op::source(walk);
        return walk.template load<T>(Op::copied, offset);
    }
};

template <class Op> using wick_packs_of = wick_copying<Op, uint4>;

#define WICK_elements(Op) WICK_INDEXED_KERNEL(Op##_elements, wick_indexed_elements<Op>)
#define WICK_packs(Op) WICK_INDEXED_KERNEL(Op##_packs, wick_indexed_elements<wick_packs_of<Op>>)
#define WICK_short_rows(Op) WICK_INDEXED_KERNEL(Op##_short_rows, wick_indexed_short_rows<Op>)
#define WICK_long_rows(Op) WICK_INDEXED_KERNEL(Op##_long_rows, wick_indexed_long_rows<Op>)
