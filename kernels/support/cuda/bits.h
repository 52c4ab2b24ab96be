/* A pack as plain words. Skeletons load these long before they need what is in them, as nothing
 * waits for a load until its bits are first used.
 *
 * Every size and lane here must be a constant once the caller's loops are unrolled. */
#ifndef WICK_CUDA_BITS_H
#define WICK_CUDA_BITS_H

#include "map_problem.h"

/* Of an operand's elements, in bytes. */
template <class Op> WICK_INLINE constexpr int wick_operand_size(int operand) {
    return Op::sizes >> 4 * operand & 15;
}

struct wick_bits {
    uint32_t word[WICK_PACK_BYTES / 4];

    template <class T, int lanes> __device__ __forceinline__ wick_pack<T, lanes> as() const {
        wick_pack<T, lanes> pack;
        memcpy(&pack, word, sizeof pack);
        return pack;
    }

    template <class T, int lanes> WICK_INLINE wick_bits of(const wick_pack<T, lanes> &pack) {
        wick_bits bits = {};
        memcpy(bits.word, &pack, sizeof pack);
        return bits;
    }

    /* These two move the first few bytes, in one aligned access. */
    __device__ __forceinline__ void read(const char *from, int bytes) {
        if (bytes == 16) {
            const uint4 all = *(const uint4 *)from;
            word[0] = all.x, word[1] = all.y, word[2] = all.z, word[3] = all.w;
        } else if (bytes == 8) {
            const uint2 both = *(const uint2 *)from;
            word[0] = both.x, word[1] = both.y;
        } else {
            word[0] = bytes == 4   ? *(const uint32_t *)from
                      : bytes == 2 ? *(const uint16_t *)from
                                   : *(const uint8_t *)from;
        }
    }

    __device__ __forceinline__ void write(char *to, int bytes) const {
        if (bytes == 16)
            *(uint4 *)to = {word[0], word[1], word[2], word[3]};
        else if (bytes == 8)
            *(uint2 *)to = {word[0], word[1]};
        else if (bytes == 4)
            *(uint32_t *)to = word[0];
        else if (bytes == 2)
            *(uint16_t *)to = (uint16_t)word[0];
        else
            *(uint8_t *)to = (uint8_t)word[0];
    }

    /* Keeps the compiler from moving a use of the first few bytes up beside their load, where it
     * would hold up the loads that follow. */
    __device__ __forceinline__ void seal(int bytes) {
#pragma unroll
        for (int i = 0; i < WICK_PACK_BYTES / 4; i++)
            if (i * 4 < bytes)
                asm volatile("" : "+r"(word[i]));
    }

    /* Copies a lane from another pack. */
    __device__ __forceinline__ void take(int size, int lane, const wick_bits &other, int from) {
        const int field = size == 1 ? 0xf : 0xff, at = lane * size % 4 * 4;
        const int choice = (0x3210 & ~(field << at)) | (0x54 + from * size % 4 * 0x11 & field)
                                                           << at;
        const uint32_t given = other.word[from * size / 4];
        uint32_t &own = word[lane * size / 4];
        own = size < 4 ? __byte_perm(own, given, choice) : given;
        if (size == 8)
            word[2 * lane + 1] = other.word[2 * from + 1];
    }

    /* With the bits of the first lane in every one. */
    __device__ __forceinline__ wick_bits spread(int size) const {
        const uint32_t low = size < 4 ? __byte_perm(word[0], 0, size == 1 ? 0 : 0x1010) : word[0];
        const uint32_t high = size == 8 ? word[1] : low;
        return {{low, high, low, high}};
    }

    /* Of an input that is a number, given what stands for its address. */
    WICK_INLINE wick_bits of_number(const char *bits, int size) {
        return wick_bits{{(uint32_t)(uint64_t)bits, (uint32_t)((uint64_t)bits >> 32)}}.spread(size);
    }

    /* These two move single elements: those of the lanes that have a bit in `real`. */
    template <int lanes>
    __device__ __forceinline__ void gather(const char *from, int size, int64_t stride,
                                           unsigned real) {
        wick_bits elements[lanes] = {};
#pragma unroll
        for (int i = 0; i < lanes; i++)
            if (real >> i & 1)
                elements[i].read(from + i * stride, size);
        *this = elements[0];
#pragma unroll
        for (int i = 1; i < lanes; i++)
            take(size, i, elements[i], 0);
    }

    template <int lanes>
    __device__ __forceinline__ void scatter(char *to, int size, int64_t stride,
                                            unsigned real) const {
#pragma unroll
        for (int i = 0; i < lanes; i++) {
            const wick_bits element = {
                {word[i * size / 4] >> i * size % 4 * 8, size == 8 ? word[2 * i + 1] : 0}};
            if (real >> i & 1)
                element.write(to + i * stride, size);
        }
    }
};

template <class Index> WICK_INLINE auto wick_stride_as(const wick_stride &stride) {
    if constexpr (sizeof(Index) == 4)
        return stride.low;
    else
        return stride.whole;
}

/* A bit for each lane of a pack that is in its row, given the column of the first. */
template <int lanes, class Signed>
WICK_INLINE unsigned wick_real_lanes(Signed first, Signed columns) {
    const unsigned end = (unsigned)min(max(columns - first, (Signed)0), (Signed)lanes);
    return (1u << end) - 1 & ~0u << (unsigned)max(-first, (Signed)0);
}

#endif
