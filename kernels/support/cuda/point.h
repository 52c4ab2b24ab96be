/* One point of an indexed op's loops. The op's own functions take it as their `walk`. */
#include "cuda/fault.h"
#include "indexed_problem.h"

#ifndef WICK_KNOWN
#define WICK_KNOWN 0
#endif

static __device__ constexpr wick_indexed_constants wick_known = {WICK_KNOWN};

/* Of the call's outline, as a constant if it is known. */
#define WICK_OUTLINE_OF(call, member)                                                              \
    (wick_known.is_known ? wick_known.outline.member : (call).outline.member)

enum {
    WICK_HELD = wick_known.is_known ? wick_known.held : 1,
    WICK_UNROLLED_AXES = wick_known.is_known ? WICK_MAX_RANK : 1
};

/* Counts of points, and offsets in bytes, which wrap and end up signed. */
using wick_offset = wick_index_type<!wick_known.is_narrow>::type;

/* For an index that is made of counters and values alone. */
WICK_INLINE int64_t wick_narrowed(int64_t index) {
    return wick_known.has_small_indices ? (int32_t)index : index;
}

template <class Call> struct wick_values {
    const Call &call;

    __device__ __forceinline__ int64_t operator[](int place) const {
        switch (wick_known.values[place]) {
        case WICK_ANY_VALUE: return call.values[place];
        case WICK_NARROW_VALUE: return *(const int32_t *)&call.values[place];
        case WICK_SHORT_VALUE: return call.values[place] & (WICK_LONG_WINDOW - 1);
        default: return wick_known.values[place] - WICK_EXACT_VALUE;
        }
    }
};

template <class Call> __device__ wick_values(const Call &)->wick_values<Call>;

/* Where a point lies in each access, and its loops' counters. */
template <int accesses, int loops> struct wick_position {
    wick_offset offsets[accesses], at[loops];
};

/* Another kind of op may bring its own `Call`, with the members that its points need. */
template <class Op, class Call = wick_indexed_problem>
struct wick_point : wick_position<Op::accesses, Op::loops> {
    const Call &call;
    bool is_good; /* it is inside the loops, and no index has been out of range */
    bool reports; /* an index that is; most walks don't, and a bad one is made again */
    wick_offset on_held_axis;

    WICK_INLINE wick_point first(const Call &call, bool is_good = true) {
        return {{}, call, is_good, false, 0};
    }

    __device__ __forceinline__ void step(int axis, wick_offset distance) {
        const int loop =
            wick_known.is_known ? wick_known.loops[axis] - 1 : (int)call.axes[axis].loop;
#pragma unroll
        for (int i = 0; i < Op::accesses; i++)
            if (!wick_known.is_known || wick_known.moves[i] >> axis & 1)
                this->offsets[i] += distance * (wick_offset)call.axes[axis].steps[i];
#pragma unroll
        for (int i = 0; i < Op::loops; i++)
            this->at[i] += loop == i ? distance : 0;
    }

    /* Moves to a numbered position on a range of axes. */
    template <int range> __device__ __forceinline__ wick_point moved(wick_offset number) const {
        const int end = WICK_OUTLINE_OF(call, firsts[range + 1]);
        const int bits = range == WICK_LANE_AXES ? WICK_OUTLINE_OF(call, strip_bits) : 0;
        const wick_offset within = number & ((1u << bits) - 1);
        wick_point point = *this;
        number >>= bits;
#pragma unroll WICK_UNROLLED_AXES
        for (int axis = WICK_OUTLINE_OF(call, firsts[range]); axis < end; axis++) {
            wick_offset distance = wick_known.is_known && axis + 1 == end
                                       ? number
                                       : wick_divide(number, call.axes[axis].by);
            if (bits > 0 && axis == 1) {
                distance = distance << bits | within;
                point.is_good &= distance < (wick_offset)call.strips_end;
            }
            if (axis + 1 == wick_known.outline.held_axis)
                point.on_held_axis = distance;
            point.step(axis, distance);
        }
        return point;
    }

    /* One of the points that a lane's thread holds. One that would be past the end is the first
     * again, so that all have the same tests, and most of their index arithmetic is done once. */
    __device__ __forceinline__ wick_point held(int number) const {
        constexpr int axis = wick_known.outline.held_axis - 1;
        wick_point point = *this;
        if constexpr (axis >= 0) {
            const wick_offset distance = number * (wick_offset)call.axes[axis].by.extent;
            point.step(axis, on_held_axis + distance < (wick_offset)call.held_end ? distance : 0);
        }
        return point;
    }

    __device__ __forceinline__ wick_point reporting() const {
        wick_point point = *this;
        point.reports = true;
        return point;
    }

    __device__ __forceinline__ uint64_t stride(int operand, int slot, int size) const {
        return wick_known.dense[operand] >> slot & 1 ? size : call.strides[operand][slot];
    }

    __device__ __forceinline__ void require(bool holds, int access, int slot, uint64_t index) {
        if (reports && is_good && !holds) {
            const int operand = call.operands[access], axis = call.starts[operand][slot];
            wick_record_fault(call.fault, operand, axis < 0 ? 0 : axis,
                              call.values[call.places[operand][slot]], (int64_t)index);
        }
        is_good &= holds;
    }

    template <class T> __device__ __forceinline__ T &element(int access, wick_offset offset) const {
        return *(T *)(call.origins[access] + wick_signed(offset));
    }

    template <class T> __device__ __forceinline__ T number(int access) const {
        T value = {};
        memcpy(&value, &call.origins[access], sizeof(T) < 8 ? sizeof(T) : 8);
        return value;
    }

    /* Every access's origin can be read. With no condition, equal loads are made once. */
    template <class T> __device__ __forceinline__ T load(int access, wick_offset offset) const {
        return WICK_IS_NUMBER(access) ? number<T>(access)
                                      : element<T>(access, is_good ? offset : 0);
    }

    template <class T>
    __device__ __forceinline__ T load(int access, wick_offset offset, bool is_inside,
                                      T padding) const {
        if (WICK_IS_NUMBER(access))
            return is_good & is_inside ? number<T>(access) : padding;
        const T *from = &element<T>(access, offset);
        return is_good & is_inside ? *from : padding;
    }

    /* These three divide by the value at a place, which has a number among the call's divisors. */
    __device__ __forceinline__ int64_t floor_div(int64_t a, int place, int number) const {
        const int64_t b = wick_values{call}[place];
        const bool is_negative = b < 0 ? a > 0 : a < 0;
        uint64_t size = b < 0 ? 0 - (uint64_t)a : a;
        size = is_negative ? ~size : size;
        if (wick_known.values[place] > WICK_EXACT_VALUE)
            size /= b;
        else
            wick_divide(size, call.divisors[number]);
        return b == 0 ? 0 : is_negative ? ~size : size;
    }

    __device__ __forceinline__ int64_t floor_mod(int64_t a, int place, int number) const {
        const uint64_t b = wick_values{call}[place];
        return b == 0 ? 0 : a - floor_div(a, place, number) * b;
    }

    __device__ __forceinline__ int64_t exact_div(int64_t a, int place, int number) const {
        const bool is_whole = wick_values{call}[place] != 0 && floor_mod(a, place, number) == 0;
        return is_whole ? floor_div(a, place, number) : -1;
    }
};

/* No point's number, and no item's key or index. */
constexpr wick_offset WICK_NOWHERE = ~(wick_offset)0;

/* Visits `count` things. A thread takes `held` at a time: the first, and one in each block's width
 * after that. */
#define WICK_FOR_THREADS(first, count, held)                                                       \
    _Pragma("unroll 1") for (wick_offset first =                                                   \
                                 (wick_offset)blockIdx.x * (held)*WICK_INDEXED_THREADS +           \
                                 threadIdx.x;                                                      \
                             first < (wick_offset)(count);                                         \
                             first += (wick_offset)gridDim.x * (held)*WICK_INDEXED_THREADS)

/* Asked for only one block, ptxas keeps loads in flight rather than save registers. */
#define WICK_INDEXED_KERNEL(name, skeleton)                                                        \
    extern "C" __global__ void __launch_bounds__(WICK_INDEXED_THREADS, 1)                          \
        name(const __grid_constant__ wick_indexed_problem call) {                                  \
        skeleton(call);                                                                            \
    }
