/* Look-ups and prefetching for quantized kernels. Addresses to prefetch are integers, as they may
 * lie past the weight. */
#include "quantized.h"

enum {
    WICK_STREAM_LEAD = 512 /* bytes, which cover the latency of memory when there are several */
};

/* Four entries of a table, by indices in memory that are a word apart: words, or if `size` is 1,
 * bytes. Plain loads beat x86's gathers on most of its CPUs. */
WICK_INLINE wick_piece wick_look_up_four(const uint32_t *table, const char *at, size_t size) {
    uint32_t found __attribute__((vector_size(16))) = {0};
    WICK_UNROLLED
    for (int i = 0; i < 4; i++) /* one by one, as GCC builds a list by way of integer registers */
        found[i] = table[size == 1 ? (uint8_t)at[4 * i] : ((const wick_any_u32 *)at)[i]];
    return (wick_piece)found;
}

WICK_INLINE void wick_prefetch_streams(const char *first, ptrdiff_t pitch, int count) {
    WICK_UNROLLED
    for (int i = 0; i < count; i++)
        __builtin_prefetch((void *)((uintptr_t)first + (size_t)(i * pitch) + WICK_STREAM_LEAD));
}

/* A row needs a line only now and then, so they take turns. Returns whose is next. */
WICK_INLINE ptrdiff_t wick_prefetch_rows(const char *const *rows, ptrdiff_t at, ptrdiff_t turn,
                                         int count) {
    WICK_UNROLLED
    for (int i = 0; i < count; i++, turn = (turn + 1) & (WICK_LANES - 1))
        __builtin_prefetch((void *)((uintptr_t)rows[turn] + (size_t)at + WICK_STREAM_LEAD / 2));
    return turn;
}

/* Into the L2 cache, as the stage fills the L1. */
WICK_INLINE uintptr_t wick_prefetch_ahead(uintptr_t ahead, const wick_staged_product *product) {
    WICK_UNROLLED
    for (size_t i = 0; i < 4; i++)
        __builtin_prefetch((void *)(ahead + i * product->ahead_pitch), 0, 2);
    return ahead + product->ahead_step;
}
