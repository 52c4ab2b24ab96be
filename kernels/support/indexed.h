/* Support for indexed ops on every CPU target. It follows the target's own header. */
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

WICK_INLINE wick_word wick_element(wick_word pointer, size_t size) {
    wick_word element = {.u64 = 0};
    memcpy(&element, wick_follow(pointer, 0), size);
    return element;
}
