/* What generated code needs on every CPU target. Define WICK_VECTOR_BYTES first. */
#include <math.h>
#include <string.h>

#include <wick/leaf.h>

#define WICK_INLINE static inline __attribute__((always_inline, unused))
#define WICK_OUTLINE static __attribute__((noinline, unused))
#define WICK_KERNEL __attribute__((visibility("hidden")))
#define WICK_SELDOM(condition) __builtin_expect_with_probability((condition), 0, 0.7)
#define WICK_RARELY(condition) __builtin_expect((condition), 0)

/* In double, glibc is up to 14 ULP off for huge arguments very near a multiple of pi / 2. */
#define sin(x) ((double)sinl(x))
#define cos(x) ((double)cosl(x))
#define tan(x) ((double)tanl(x))

WICK_INLINE void *wick_row(const wick_tile *tile, int operand, size_t row) {
    return (char *)tile->operands[operand].data + (ptrdiff_t)row * tile->operands[operand].pitch;
}

/* Returns a pointer, and moves it on; perhaps past the end of its array, where it is not used. */
WICK_INLINE const void *wick_next(const char **at, size_t stride) {
    const char *here = *at;
    *at = (const char *)((uintptr_t)here + stride);
    return here;
}

/* A row of an input; or if that is a single element, `block` filled with `count` copies of it. */
WICK_INLINE const void *wick_input(const wick_tile *tile, int operand, size_t row, void *block,
                                   size_t size, size_t count) {
    const void *data = wick_row(tile, operand, row);
    if (__builtin_expect(tile->operands[operand].step != 0, 1))
        return data;
    wick_word element = {.u64 = 0};
    memcpy(&element, data, size);
    const uint64_t repeated = size == 1   ? element.u8 * UINT64_C(0x0101010101010101)
                              : size == 2 ? element.u16 * UINT64_C(0x0001000100010001)
                              : size == 4 ? element.u32 * UINT64_C(0x0000000100000001)
                                          : element.u64;
    /* Stored as widely as it will be loaded, so that the loads needn't wait for the cache. */
    typedef uint64_t words __attribute__((vector_size(WICK_VECTOR_BYTES)));
    const words vector = repeated - (words){0};
    const size_t piece = size * count < sizeof vector ? size * count : sizeof vector;
    for (size_t done = 0; done < size * count; done += piece)
        memcpy((char *)block + done, &vector, piece);
    return block;
}

/* A copy of fewer than 32 bytes that touches no others and calls nothing. */
WICK_INLINE void wick_copy_few(void *to, const void *from, size_t bytes) {
#pragma GCC unroll 5
    for (size_t piece = 16; piece > 0; piece /= 2) {
        if (bytes & piece) {
            const size_t done = bytes & ~(2 * piece - 1);
            memcpy((char *)to + done, (const char *)from + done, piece);
        }
    }
}
