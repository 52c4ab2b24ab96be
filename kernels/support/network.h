/* Sorting networks on words that are signed integers, or doubles other than NaN and -0, as
 * gen/skeletons/network.lua makes them. */
#ifndef WICK_SUPPORT_NETWORK_H
#define WICK_SUPPORT_NETWORK_H

#include <stdbool.h>
#include <stddef.h>

enum {
    WICK_MERGE_BYTES = 512 /* no merge takes a longer step */
};

/* Two ascending runs, and room for some of what they merge into. */
typedef struct wick_merging {
    const char *a, *a_end, *b, *b_end;
    char *out, *out_end;
} wick_merging;

/* A pass takes groups of rows of `pitch` bytes, which are whole vectors, and orders each column of
 * each group by itself. */
typedef void wick_pass(char *words, size_t groups, size_t pitch);

typedef struct wick_network {
    size_t size, lanes;
    bool is_float;
    void (*pad)(char *from, const char *end); /* with the greatest word */
    wick_pass *sort[4];                       /* sorts groups of 2, 4, 8 or 16 rows */
    wick_pass *halve[3]; /* the last 2, 3 or 4 steps of a bitonic merge, on 4, 8 or 16 rows */

    /* The first 3 steps, on groups of 8 * `eighth` rows whose halves both ascend. */
    void (*mirror)(char *words, size_t groups, size_t pitch, size_t eighth);

    /* Moves the pointers on, `step` bytes of output at a time, while all three have that many. */
    void (*merge)(wick_merging *runs);
    size_t step;
} wick_network;

#ifdef WICK_VECTOR_BYTES

/* Lanes of a, and then of b, by number. `Order` is a vector of integers like them. */
#ifdef __clang__
#define WICK_SHUFFLE(Order, a, b, ...) __builtin_shufflevector((Order)(a), (Order)(b), __VA_ARGS__)
#else
#define WICK_SHUFFLE(Order, a, b, ...)                                                             \
    __builtin_shuffle((Order)(a), (Order)(b), (Order){__VA_ARGS__})
#endif

/* The bytes in the lanes that a mask has set. */
#if WICK_VECTOR_BYTES == 64
#define WICK_BYTES_SET(mask, size) ((size_t)__builtin_popcount(mask) * (size))
#elif WICK_VECTOR_BYTES == 32
#define WICK_BYTES_SET(mask, size)                                                                 \
    ((size_t)__builtin_popcount((unsigned)_mm256_movemask_epi8(mask)))
#else
#define WICK_BYTES_SET(mask, size) ((size_t)-vaddvq_s8((int8x16_t)(mask)))
#endif

#endif
#endif
