/* What generated code needs on every CPU target. */
#include <math.h>
#include <string.h>

#include <wick/leaf.h>

#define WICK_INLINE static inline __attribute__((always_inline, unused))
#define WICK_OUTLINE static __attribute__((noinline, unused))
#define WICK_KERNEL __attribute__((visibility("hidden")))
#define WICK_RARELY(condition) __builtin_expect((condition), 0)

WICK_INLINE void *wick_row(const wick_tile *tile, int operand, size_t row) {
    return (char *)tile->operands[operand].data + (ptrdiff_t)row * tile->operands[operand].pitch;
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
