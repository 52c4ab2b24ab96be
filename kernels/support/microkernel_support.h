/* What the generated microkernels need beside their target's header. */
#include "microkernel.h"

/* Moves an address on. The asm stops the compiler from keeping a register for every multiple. */
WICK_INLINE uintptr_t wick_step(uintptr_t address, ptrdiff_t bytes) {
    address += (uintptr_t)bytes;
    __asm__("" : "+r"(address));
    return address;
}

/* Into the second-level cache. */
WICK_INLINE void wick_fetch(uintptr_t address) {
    __builtin_prefetch((const void *)address, 0, 2);
}

/* A word of narrow elements, which is aligned only as they are. */
WICK_INLINE uint64_t wick_word_at(const char *from, size_t bytes) {
    uint32_t four;
    uint64_t eight;
    return bytes == 4 ? (memcpy(&four, from, 4), four) : (memcpy(&eight, from, 8), eight);
}

#ifdef WICK_INDEPENDENT
/* The portable target has no vectors of its own, and compilers don't find them in a tile. */
#include "generic.h"
#include "partial.h"

WICK_INLINE wick_plain wick_load_part(const void *from, size_t count, size_t size, size_t whole) {
    return count * size == whole ? wick_load(from, whole) : wick_load_few(from, count * size);
}

WICK_INLINE void wick_store_part(void *to, wick_plain x, size_t count, size_t size, size_t whole) {
    if (count * size == whole)
        wick_store(to, x, whole);
    else
        wick_store_few(to, x, count * size);
}
#endif

/* Stores a vector's first bytes. Only AVX-512 has a quick masked store for that. */
WICK_INLINE void wick_store_first(void *to, wick_plain x, size_t bytes) {
    if (WICK_VECTOR_BYTES > 32 || bytes == WICK_VECTOR_BYTES)
        wick_store_part(to, x, bytes, 1, WICK_VECTOR_BYTES);
    else
        wick_copy_few(to, &x, bytes);
}

#if WICK_VECTOR_BYTES > 32
WICK_INLINE wick_plain wick_load_masked(const void *from, size_t bytes) {
    return _mm512_maskz_loadu_epi8(wick_first_bytes(bytes), from);
}

WICK_INLINE void wick_store_masked(void *to, wick_plain x, size_t bytes) {
    _mm512_mask_storeu_epi8(to, wick_first_bytes(bytes), x);
}
#endif
