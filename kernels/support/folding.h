/* Support for an indexed op's folding body. It follows the header of a vector target. */
#include "indexed.h"

/* The second half of a vector's first `bytes`, moved to the start. */
WICK_INLINE wick_plain wick_upper_half(wick_plain x, size_t bytes) {
    char all[WICK_VECTOR_BYTES];
    uint32_t word = 0;
    wick_store(all, x, sizeof all);
    if (bytes >= 2 * sizeof word)
        return wick_load(all + bytes / 2, bytes / 2);
    memcpy(&word, all + bytes / 2, bytes / 2);
    return wick_load(&word, sizeof word);
}

WICK_INLINE void wick_store_result(void *to, wick_plain x, size_t size) {
    memcpy(to, &x, size);
}

/* All ones in the first `bytes`, and zeros after them. */
WICK_INLINE wick_plain wick_first_ones(size_t bytes) {
    static const int64_t edge[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    return wick_load((const char *)&edge[8] - bytes, WICK_VECTOR_BYTES);
}

/* Consecutive i64s. */
WICK_INLINE wick_plain wick_tap_numbers(size_t first) {
    static const uint64_t lanes[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    typedef uint64_t numbers __attribute__((vector_size(WICK_VECTOR_BYTES)));
    return (wick_plain)((numbers)wick_load(lanes, WICK_VECTOR_BYTES) + first);
}
