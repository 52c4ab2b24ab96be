/* Strided copies for each element size, compiled once for each target. */

WICK_INLINE void wick_prefetch(const char *from, ptrdiff_t ahead) {
    __builtin_prefetch((const void *)((uintptr_t)from + (uintptr_t)ahead), 0, 2);
}

WICK_INLINE void wick_move_run(char *restrict to, ptrdiff_t to_step, const char *restrict from,
                               ptrdiff_t from_step, ptrdiff_t count, ptrdiff_t size) {
    for (ptrdiff_t i = 0; i < count; i++)
        memcpy(to + i * to_step, from + i * from_step, (size_t)size);
}

/* The steps that the compiler can vectorise are spelt out as constants. */
WICK_INLINE void wick_move(wick_grid to, wick_grid from, ptrdiff_t rows, ptrdiff_t columns,
                           ptrdiff_t size) {
    for (ptrdiff_t row = 0; row < rows; row++) {
        char *write = to.data + row * to.pitch;
        const char *read = from.data + row * from.pitch;
        if (to.step == size && from.step == 0) {
            wick_move_run(write, size, read, 0, columns, size);
        } else if (to.step == size && from.step == -size) {
            wick_move_run(write, size, read, -size, columns, size);
        } else if (to.step == size && from.step == size) {
            memcpy(write, read, (size_t)(columns * size));
        } else {
#pragma GCC unroll 8
            for (ptrdiff_t i = 0; i < columns; i++)
                memcpy(write + i * to.step, read + i * from.step, (size_t)size);
        }
    }
}

#define WICK_MOVER(bits)                                                                           \
    static void wick_move_##bits(wick_grid to, wick_grid from, ptrdiff_t rows,                     \
                                 ptrdiff_t columns) {                                              \
        wick_move(to, from, rows, columns, (bits) / 8);                                            \
    }

WICK_MOVER(8)
WICK_MOVER(16)
WICK_MOVER(32)
WICK_MOVER(64)
