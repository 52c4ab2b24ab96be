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

WICK_INLINE void wick_move_reversed(char *restrict to, const char *restrict from, ptrdiff_t count,
                                    ptrdiff_t size) {
    for (ptrdiff_t i = 0; i < count; i++)
        memcpy(to + i * size, from - i * size, (size_t)size);
}

/* x86 moves small steps a vector at a time, with masks that keep it off the gaps. It moves
 * units, which are the narrowest elements that it can mask and permute. */
#ifdef WICK_MM
#if WICK_VECTOR_BYTES == 64
typedef int16_t wick_unit;
typedef wick_unit wick_units __attribute__((vector_size(64)));
#define WICK_UNIT_NUMBERS                                                                          \
    {                                                                                              \
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24,  \
            25, 26, 27, 28, 29, 30, 31                                                             \
    }

WICK_INLINE wick_units wick_load_permuted(const char *from, wick_units wanted, wick_units order) {
    const wick_plain loaded =
        _mm512_maskz_loadu_epi16(_mm512_movepi16_mask((wick_plain)wanted), from);
    return (wick_units)_mm512_permutexvar_epi16((wick_plain)order, loaded);
}

/* AVX2's masked stores are too slow for this on many cores. */
#define WICK_SCATTERS

WICK_INLINE void wick_store_permuted(char *to, wick_plain x, wick_units wanted, wick_units order) {
    _mm512_mask_storeu_epi16(to, _mm512_movepi16_mask((wick_plain)wanted),
                             _mm512_permutexvar_epi16((wick_plain)order, x));
}
#else
typedef int32_t wick_unit;
typedef wick_unit wick_units __attribute__((vector_size(32)));
#define WICK_UNIT_NUMBERS                                                                          \
    { 0, 1, 2, 3, 4, 5, 6, 7 }

WICK_INLINE wick_units wick_load_permuted(const char *from, wick_units wanted, wick_units order) {
    const wick_plain loaded = _mm256_maskload_epi32((const int *)from, (wick_plain)wanted);
    return (wick_units)_mm256_permutevar8x32_epi32(loaded, (wick_plain)order);
}
#endif

/* Between `bytes` of adjacent elements and every `step`th one. With constant arguments, the masks
 * are constants too. */
WICK_INLINE void wick_move_stepped(char *to, const char *from, ptrdiff_t bytes, wick_unit units,
                                   wick_unit step, bool scatters) {
    const wick_unit lanes = WICK_VECTOR_BYTES / sizeof(wick_unit);
    const wick_units unit = WICK_UNIT_NUMBERS;
    const wick_units source = unit / units * (wick_unit)(step * units) + unit % units;
    for (ptrdiff_t done = 0; done < bytes; done += WICK_VECTOR_BYTES) {
        wick_units gathered = {0};
#pragma GCC unroll 4
        for (wick_unit i = 0; i < step; i++) {
            const ptrdiff_t window = done * step + i * WICK_VECTOR_BYTES;
            const wick_units element = (unit + (wick_unit)(i * lanes)) / units,
                             wanted = element % step == 0;
            if (!scatters)
                gathered |=
                    wick_load_permuted(from + window, wanted, source) & (source / lanes == i);
#ifdef WICK_SCATTERS
            else
                wick_store_permuted(to + window, wick_load(from + done, WICK_VECTOR_BYTES), wanted,
                                    element / step * units + unit % units);
#endif
        }
        if (!scatters)
            wick_store(to + done, (wick_plain)gathered, WICK_VECTOR_BYTES);
    }
}
#endif

/* Moves a row's whole vectors if `step` is small, and returns how many elements that was. */
WICK_INLINE ptrdiff_t wick_move_vectors(char *to, const char *from, ptrdiff_t step, ptrdiff_t count,
                                        ptrdiff_t size, bool scatters) {
#ifndef WICK_SCATTERS
    if (scatters)
        return 0;
#endif
#ifdef WICK_MM
    const ptrdiff_t bytes = count * size & -WICK_VECTOR_BYTES;
    const wick_unit units = (wick_unit)(size / sizeof(wick_unit));
    if (units == 0 || step < 2 * size || step > 4 * size || step % size != 0)
        return 0;
    if (step == 2 * size)
        wick_move_stepped(to, from, bytes, units, 2, scatters);
    else if (step == 3 * size)
        wick_move_stepped(to, from, bytes, units, 3, scatters);
    else
        wick_move_stepped(to, from, bytes, units, 4, scatters);
    return bytes / size;
#else
    return 0;
#endif
}

WICK_INLINE void wick_move_singly(char *to, ptrdiff_t to_step, const char *from,
                                  ptrdiff_t from_step, ptrdiff_t count, ptrdiff_t size) {
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < count; i++) {
        memcpy(to, from, (size_t)size);
        to = wick_advance(to, to_step); /* which also stops a poor vectorisation */
        from = wick_advance(from, from_step);
    }
}

/* The same from adjacent elements, which saves an addition for each. */
WICK_INLINE void wick_move_spread(char *to, ptrdiff_t step, const char *from, ptrdiff_t count,
                                  ptrdiff_t size) {
#pragma GCC unroll 8
    for (ptrdiff_t i = 0; i < count; i++) {
        memcpy(to, from + i * size, (size_t)size);
        to = wick_advance(to, step);
    }
}

WICK_INLINE void wick_move(wick_grid to, wick_grid from, ptrdiff_t rows, ptrdiff_t columns,
                           ptrdiff_t size) {
    for (ptrdiff_t row = 0; row < rows; row++) {
        char *write = to.data + row * to.pitch;
        const char *read = from.data + row * from.pitch;
        if (to.step == size && from.step == -size) {
            wick_move_reversed(write, read, columns, size);
        } else if (to.step == size && from.step == size) {
            memcpy(write, read, (size_t)(columns * size));
        } else {
            const ptrdiff_t done =
                to.step == size ? wick_move_vectors(write, read, from.step, columns, size, false)
                : from.step == size ? wick_move_vectors(write, read, to.step, columns, size, true)
                                    : 0;
            write = wick_advance(write, done * to.step);
            read = wick_advance(read, done * from.step);
            if (from.step == size)
                wick_move_spread(write, to.step, read, columns - done, size);
            else
                wick_move_singly(write, to.step, read, from.step, columns - done, size);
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
