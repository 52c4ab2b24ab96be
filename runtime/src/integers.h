/* Integer arithmetic that every planner needs. */
#ifndef WICK_SRC_INTEGERS_H
#define WICK_SRC_INTEGERS_H

#include <stddef.h>

static inline ptrdiff_t wick_lesser(ptrdiff_t a, ptrdiff_t b) {
    return a < b ? a : b;
}

static inline ptrdiff_t wick_greater(ptrdiff_t a, ptrdiff_t b) {
    return a > b ? a : b;
}

static inline ptrdiff_t wick_magnitude(ptrdiff_t x) {
    return x < 0 ? -x : x;
}

/* Of a power of two. */
static inline int wick_log2(ptrdiff_t size) {
    return __builtin_ctz((unsigned)size);
}

/* The least power of two that is at least x, up to a limit. */
static inline ptrdiff_t wick_covering(ptrdiff_t x, ptrdiff_t limit) {
    ptrdiff_t power = 1;
    while (power < x && power < limit)
        power *= 2;
    return power;
}

/* To a multiple of a power of two. */
static inline ptrdiff_t wick_round_up(ptrdiff_t count, ptrdiff_t unit) {
    return (count + unit - 1) & -unit;
}

/* How many pieces of a size cover a count: a division that rounds up. */
static inline ptrdiff_t wick_pieces(ptrdiff_t count, ptrdiff_t size) {
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no piece is cut to nothing */
    return count <= size ? count > 0 : (count - 1) / size + 1;
}

/* The size of each of the fewest, and most nearly equal, pieces of at most `most`. */
static inline ptrdiff_t wick_even_piece(ptrdiff_t count, ptrdiff_t most) {
    return wick_pieces(count, wick_pieces(count, most));
}

#endif
