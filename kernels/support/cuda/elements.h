/* Single elements, for skeletons that are written by hand: their types, and maps applied to them.
 */
#include "cuda/single.h"

template <class A, class B> constexpr bool wick_is_same = false;
template <class A> constexpr bool wick_is_same<A, A> = true;

/* Halves are plain bits elsewhere. As types of their own they convert to and from float. */
struct wick_f16 {
    uint16_t bits;
    wick_f16() = default;
    __device__ __forceinline__ explicit wick_f16(float x) : bits(wick_narrow_f16(x)) {}
    __device__ __forceinline__ operator float() const {
        return wick_widen_f16(bits);
    }
};

struct wick_bf16 {
    uint16_t bits;
    wick_bf16() = default;
    __device__ __forceinline__ explicit wick_bf16(float x) : bits(wick_narrow_bf16(x)) {}
    __device__ __forceinline__ operator float() const {
        return __uint_as_float((uint32_t)bits << 16);
    }
};

WICK_INLINE float wick_multiply_add(float a, float b, float c) {
    return __fmaf_rn(a, b, c);
}

WICK_INLINE double wick_multiply_add(double a, double b, double c) {
    return __fma_rn(a, b, c);
}

template <class Unsigned>
WICK_INLINE Unsigned wick_multiply_add(Unsigned a, Unsigned b, Unsigned c) {
    return a * b + c;
}

/* The result of a map that has one output and no parameters. */
template <class Op, class Result, class... Inputs> WICK_INLINE Result wick_apply(Inputs... inputs) {
    uint64_t words[Op::operands];
    const wick_single place = {words};
    int operand = 0;
    (place.store(operand++, wick_pack<Inputs, 1>{{inputs}}), ...);
    Op::run(place, nullptr);
    return place.load<Result>(operand).lane[0];
}
