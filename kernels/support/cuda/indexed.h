/* The CUDA skeleton of indexed ops that compute each element. An op has `value(walk)`; and if that
 * is a copy of the access `copied`, also `source(walk)`, which gives the offset. */
#include "cuda/point.h"

template <class Op>
WICK_INLINE wick_point<Op> wick_lane(const wick_indexed_problem &call, wick_offset number) {
    return wick_point<Op>::first(call, number < (wick_offset)call.lanes)
        .template moved<WICK_LANE_AXES>(number);
}

template <class Op>
WICK_INLINE void wick_report_lane(const wick_indexed_problem &call, wick_offset number) {
    wick_point<Op> point = wick_lane<Op>(call, number).reporting();
    Op::value(point);
}

/* A thread computes all that it holds before it stores any, so that their loads overlap. */
template <class Op> WICK_INLINE void wick_indexed_elements(const wick_indexed_problem &call) {
    using element = typename Op::element;
    WICK_FOR_THREADS(first, call.lanes, WICK_HELD) {
        element values[WICK_HELD], *places[WICK_HELD];
        bool is_good[WICK_HELD], has_stray = false;
#pragma unroll
        for (int i = 0; i < WICK_HELD; i++) {
            wick_point<Op> point = wick_lane<Op>(call, first + i * WICK_INDEXED_THREADS);
            const bool is_inside = point.is_good;
            places[i] = &point.template element<element>(0, point.offsets[0]);
            values[i] = Op::value(point);
            is_good[i] = point.is_good;
            has_stray |= is_inside != point.is_good;
        }
#pragma unroll
        for (int i = 0; i < WICK_HELD; i++)
            if (is_good[i])
                *places[i] = values[i];
#pragma unroll 1
        for (int i = 0; has_stray && i < WICK_HELD; i++)
            wick_report_lane<Op>(call, first + i * WICK_INDEXED_THREADS);
    }
}

/* In place, a block computes whole rows before it stores any of them. */
template <class Op, class T>
WICK_INLINE void wick_overwrite_rows(const wick_indexed_problem &call, T *waiting) {
    const wick_offset span = (wick_offset)call.span, lanes = (wick_offset)call.lanes;
#pragma unroll 1
    for (uint64_t start = blockIdx.x * call.span; start < lanes; start += gridDim.x * call.span) {
        const wick_offset first = (wick_offset)start, count = min(lanes - first, span);
#pragma unroll 1
        for (wick_offset i = threadIdx.x; i < count; i += WICK_HELD * WICK_INDEXED_THREADS) {
            T values[WICK_HELD];
            bool has_stray = false;
#pragma unroll
            for (int j = 0; j < WICK_HELD; j++) {
                const wick_offset own = min(i + j * WICK_INDEXED_THREADS, count - 1);
                wick_point<Op> point = wick_lane<Op>(call, first + own);
                values[j] = Op::value(point);
                has_stray |= !point.is_good;
            }
#pragma unroll
            for (int j = 0; j < WICK_HELD; j++)
                if (i + j * WICK_INDEXED_THREADS < count)
                    waiting[i + j * WICK_INDEXED_THREADS] = values[j];
#pragma unroll 1
            for (int j = 0; has_stray && j < WICK_HELD; j++)
                wick_report_lane<Op>(call, first + min(i + j * WICK_INDEXED_THREADS, count - 1));
        }
        __syncthreads();
#pragma unroll 1
        for (wick_offset i = threadIdx.x; i < count; i += WICK_INDEXED_THREADS) {
            const wick_point<Op> point = wick_lane<Op>(call, first + i);
            point.template element<T>(0, point.offsets[0]) = waiting[i];
        }
    }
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
