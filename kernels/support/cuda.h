/* What every CUDA kernel starts with. It needs no CUDA headers. */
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

#include <wick/arguments.h>

#define WICK_INLINE static __device__ __forceinline__
#define WICK_OUTLINE static __device__ __noinline__
#define WICK_RARELY(condition) (condition)

/* A bit for each input that is a number, whose bits are passed in place of its address. */
#define WICK_NUMBERS 0
#define WICK_IS_NUMBER(input) ((WICK_NUMBERS >> (input)&1) != 0)

/* In one instruction, which drops the sign of a NaN. */
WICK_INLINE float wick_convert_f16(uint16_t bits) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}

/* Keeps that sign, which copysign and bitcast would notice. */
WICK_INLINE float wick_widen_f16(uint16_t bits) {
    return copysignf(wick_convert_f16(bits), __uint_as_float((uint32_t)bits << 16));
}

WICK_INLINE uint16_t wick_narrow_f16(float x) {
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}

WICK_INLINE uint16_t wick_narrow_bf16(float x) {
#if __CUDA_ARCH__ >= 800
    uint16_t bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
#else
    const uint32_t all = __float_as_uint(x);
    return (uint16_t)(x != x ? all >> 16 | 0x40 : (all + 0x7fff + (all >> 16 & 1)) >> 16);
#endif
}

/* An array that can be a kernel's argument. */
template <class T, int count> struct wick_array { T at[count]; };

/* Neighbouring elements, which a thread takes together. */
template <class T, int lanes> struct alignas(sizeof(T) * lanes) wick_pack { T lane[lanes]; };

/* The types are those of an op's inputs, and then of its outputs. */
template <int input_count, class... Types> struct wick_operands {
    template <class First, class... Rest> WICK_INLINE constexpr uint64_t digits() {
        if constexpr (sizeof...(Rest) > 0)
            return sizeof(First) | digits<Rest...>() << 4;
        return sizeof(First);
    }

    static constexpr uint64_t sizes = digits<Types...>(); /* a hexadecimal digit for each */
    static constexpr int inputs = input_count, operands = sizeof...(Types);
};

/* The base of a map's struct, whose `apply` computes one element. */
template <class Op, int word_count, int input_count, class... Types>
struct wick_elementwise : wick_operands<input_count, Types...> {
    static constexpr int words = word_count;
    static constexpr int any_size = (sizeof(Types) | ...);
    static constexpr int widest = any_size & 8 ? 8 : any_size & 4 ? 4 : any_size & 2 ? 2 : 1;

    /* Takes the next operand's pack, after those that it is given. */
    template <class First, class... Rest, class Place, class... Packs>
    WICK_INLINE void take(const Place &place, const wick_word *params, Packs &...packs) {
        constexpr int operand = sizeof...(Packs);
        wick_pack<First, Place::lanes> pack;
        if constexpr (operand < input_count)
            pack = place.template load<First>(operand);
        if constexpr (sizeof...(Rest) > 0) {
            take<Rest...>(place, params, packs..., pack);
        } else {
#pragma unroll
            for (int i = 0; i < Place::lanes; i++)
                Op::apply(params, packs.lane[i]..., pack.lane[i]);
        }
        if constexpr (operand >= input_count)
            place.store(operand, pack);
    }

    /* A place has `lanes`, `load` and `store`. */
    template <class Place> WICK_INLINE void run(const Place &place, const wick_word *params) {
        take<Types...>(place, params);
    }
};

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
