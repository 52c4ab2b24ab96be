/* Support for indexed ops on every CPU target. It follows the target's own header. */
#ifndef WICK_INDEXED_H
#define WICK_INDEXED_H

#include "formula.h"

#define WICK_CHECKED(name)                                                                         \
    WICK_INLINE int64_t wick_checked_##name(int64_t a, int64_t b, bool *overflows) {               \
        int64_t result;                                                                            \
        *overflows |= __builtin_##name##_overflow(a, b, &result);                                  \
        return result;                                                                             \
    }

WICK_CHECKED(add)
WICK_CHECKED(sub)
WICK_CHECKED(mul)

WICK_INLINE bool wick_is_power_of_two(int64_t x) {
    return __builtin_expect(x > 0 && (x & (x - 1)) == 0, 1);
}

WICK_INLINE bool wick_stray(wick_walk *walk, int access, int slot, uint64_t index) {
    walk->stray = (wick_stray_index){access, slot, (int64_t)index};
    return false;
}

/* Stops a loop from being vectorised. Given four pointers that each advance by their own step, GCC
 * 12 writes the first two twice. */
WICK_INLINE void wick_keep_scalar(void) {
    __asm__ volatile("");
}

WICK_INLINE char *wick_follow(wick_word pointer, uint64_t offset) {
    return (char *)(uintptr_t)(pointer.u64 + offset);
}

/* Copies a row as its first and its last `half` bytes, which may overlap. */
WICK_INLINE void wick_copy_ends(char *to, const char *from, size_t bytes, size_t half) {
    memcpy(to, from, half);
    memcpy(to + bytes - half, from + bytes - half, half);
}

WICK_INLINE void wick_copy_row(uint64_t to_address, uint64_t from_address, size_t bytes) {
    char *to = (char *)(uintptr_t)to_address;
    const char *from = (const char *)(uintptr_t)from_address;
    if (bytes > 64 || bytes < 8)
        memcpy(to, from, bytes);
    else if (bytes > 32)
        wick_copy_ends(to, from, bytes, 32);
    else if (bytes > 16)
        wick_copy_ends(to, from, bytes, 16);
    else
        wick_copy_ends(to, from, bytes, 8);
}

WICK_INLINE wick_word wick_element_at(const char *address, size_t size) {
    wick_word element = {.u64 = 0};
    memcpy(&element, address, size);
    return element;
}

#endif
