/* Strided copies for each element size, compiled once for each target. */

/* The asm stops the compiler from keeping a register, or a stack slot, for every multiple. */
WICK_INLINE char *wick_advance(const char *pointer, ptrdiff_t bytes) {
    uintptr_t address = (uintptr_t)pointer + (uintptr_t)bytes;
    __asm__("" : "+r"(address));
    return (char *)address;
}

/* Returns a pointer and moves it on, after prefetching what lies `ahead` of it. */
WICK_INLINE const char *wick_visit(const char **from, ptrdiff_t pitch, ptrdiff_t ahead) {
    const char *here = *from;
    __builtin_prefetch((const void *)((uintptr_t)here + (uintptr_t)ahead), 0, 2);
    *from = wick_advance(here, pitch);
    return here;
}

WICK_INLINE void wick_move_run(char *restrict to, ptrdiff_t to_step, const char *restrict from,
                               ptrdiff_t from_step, ptrdiff_t count, ptrdiff_t size) {
    for (ptrdiff_t i = 0; i < count; i++)
        memcpy(to + i * to_step, from + i * from_step, (size_t)size);
}

#ifdef __AVX512BW__
#define WICK_GATHERS

/* Every `step`th element, for a constant step and size. Masks keep the loads off the gaps. */
WICK_INLINE void wick_gather(char *to, const char *from, ptrdiff_t count, ptrdiff_t size,
                             ptrdiff_t step) {
    const int halves = (int)(size + 1) / 2, lanes = 32 / halves; /* it moves 16 bits at a time */
    uint32_t loaded[4] = {0}, placed[4] = {0};
    uint16_t order[32];
#pragma GCC unroll 32
    for (int half = 0; half < 32; half++) {
        const int source = half / halves * (int)step * halves + half % halves;
        loaded[source / 32] |= 1u << source % 32;
        placed[source / 32] |= 1u << half;
        order[half] = (uint16_t)(source % 32);
    }
    const __m512i indices = _mm512_loadu_si512(order);
    for (; count >= lanes; count -= lanes, to += 64, from += 64 * step) {
        __m512i result = _mm512_setzero_si512();
#pragma GCC unroll 4
        for (int i = 0; i < step; i++)
            result = _mm512_mask_permutexvar_epi16(
                result, placed[i], indices, _mm512_maskz_loadu_epi16(loaded[i], from + 64 * i));
        _mm512_storeu_si512(to, result);
    }
    wick_move_run(to, size, from, size * step, count, size);
}
#endif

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
#ifdef WICK_GATHERS
        } else if (to.step == size && size > 1 && from.step == 2 * size) {
            wick_gather(write, read, columns, size, 2);
        } else if (to.step == size && size > 1 && from.step == 3 * size) {
            wick_gather(write, read, columns, size, 3);
        } else if (to.step == size && size > 1 && from.step == 4 * size) {
            wick_gather(write, read, columns, size, 4);
#endif
        } else if (to.step == size && size < 8) {
            wick_move_run(write, size, read, from.step, columns, size);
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
