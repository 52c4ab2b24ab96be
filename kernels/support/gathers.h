/* The loads of an indexed op's gathering code, whose vectors have a lane for each i64 that fits.
 * It follows the header of a vector target.
 *
 * A gather here is a load for each lane. That is faster than x86's instruction on AMD's cores, and
 * serves elements of every size. */
#include "indexed.h"

enum {
    WICK_WIDE_LANES = WICK_VECTOR_BYTES / 8
};

#if WICK_VECTOR_BYTES == 64
#define WICK_FOR_LANES(f, t) f(t, 0), f(t, 1), f(t, 2), f(t, 3), f(t, 4), f(t, 5), f(t, 6), f(t, 7)
#elif WICK_VECTOR_BYTES == 32
#define WICK_FOR_LANES(f, t) f(t, 0), f(t, 1), f(t, 2), f(t, 3)
#else
#define WICK_FOR_LANES(f, t) f(t, 0), f(t, 1)
#endif

typedef struct wick_offsets {
    _Alignas(WICK_VECTOR_BYTES) int64_t of[WICK_WIDE_LANES];
} wick_offsets;

/* Lanes from `count` on repeat the last. */
WICK_INLINE wick_plain wick_lane_numbers(int64_t count) {
    _Alignas(64) static const int64_t numbers[8][8] = {
        {0, 0, 0, 0, 0, 0, 0, 0}, {0, 1, 1, 1, 1, 1, 1, 1}, {0, 1, 2, 2, 2, 2, 2, 2},
        {0, 1, 2, 3, 3, 3, 3, 3}, {0, 1, 2, 3, 4, 4, 4, 4}, {0, 1, 2, 3, 4, 5, 5, 5},
        {0, 1, 2, 3, 4, 5, 6, 6}, {0, 1, 2, 3, 4, 5, 6, 7}};
    return wick_load(numbers[count - 1], WICK_VECTOR_BYTES);
}

/* Puts a vector in memory, from where its lanes are cheaper to read than from a register. */
WICK_INLINE void wick_set_offsets(wick_offsets *offsets, wick_plain x) {
    wick_store(offsets->of, x, WICK_VECTOR_BYTES);
    __asm__("" : "+m"(*offsets));
}

/* A vector of unsigned integers, by the bits in a lane. */
#define WICK_LANES_OF(bits)                                                                        \
    uint##bits##_t __attribute__((vector_size(WICK_WIDE_LANES * (bits) / 8)))

#define WICK_LANE_ELEMENT(t, lane) wick_element_at(origin + offsets[lane], size).t

#define WICK_RETURN_GATHERED(bits)                                                                 \
    if (size * 8 == (bits)) {                                                                      \
        const WICK_LANES_OF(bits) x = {WICK_FOR_LANES(WICK_LANE_ELEMENT, u##bits)};                \
        return wick_load(&x, sizeof x);                                                            \
    }

WICK_INLINE wick_plain wick_load_lanes(const char *origin, const int64_t *offsets, size_t size) {
    WICK_RETURN_GATHERED(8)
    WICK_RETURN_GATHERED(16)
    WICK_RETURN_GATHERED(32)
    WICK_RETURN_GATHERED(64)
    __builtin_unreachable();
}

/* The offsets are read afresh, or the compiler would copy them all to keep them from row to row. */
WICK_INLINE wick_plain wick_gather_lanes(uint64_t origin, wick_offsets *offsets, size_t size) {
    __asm__ volatile("" : "+m"(*offsets));
    return wick_load_lanes((const char *)(uintptr_t)origin, offsets->of, size);
}

/* Evenly spaced elements, of which there are `left`. Lanes past those repeat the last. */
WICK_OUTLINE wick_plain wick_load_last_steps(const char *from, int64_t step, int64_t left,
                                             size_t size) {
    char elements[WICK_VECTOR_BYTES] = {0};
    for (int64_t lane = 0; lane < WICK_WIDE_LANES; lane++)
        wick_copy_few(elements + (size_t)lane * size, from + (lane < left ? lane : left - 1) * step,
                      size);
    return wick_load(elements, WICK_VECTOR_BYTES);
}

#define WICK_RETURN_EVENS(bits, pair_bits)                                                         \
    if (size * 8 == (bits) && step == 2 * (int64_t)size && left > WICK_WIDE_LANES) {               \
        WICK_LANES_OF(pair_bits) pairs;                                                            \
        memcpy(&pairs, from, sizeof pairs);                                                        \
        const WICK_LANES_OF(bits) x = __builtin_convertvector(pairs, WICK_LANES_OF(bits));         \
        return wick_load(&x, sizeof x);                                                            \
    }

#define WICK_LANE_STEPS(step, lane) (lane) * (step)

/* The same for any number. Every other element, as of coordinates, takes only one load. */
WICK_INLINE wick_plain wick_load_steps(uint64_t origin, int64_t step, int64_t left, size_t size) {
    const char *from = (const char *)(uintptr_t)origin;
    WICK_RETURN_EVENS(16, 32)
    WICK_RETURN_EVENS(32, 64)
    if (WICK_RARELY(left < WICK_WIDE_LANES))
        return wick_load_last_steps(from, step, left, size);
    if (step == (int64_t)size)
        return wick_load(from, WICK_WIDE_LANES * size);
    __asm__ volatile("" : "+r"(step)); /* likewise for its multiples */
    return wick_load_lanes(from, (int64_t[]){WICK_FOR_LANES(WICK_LANE_STEPS, step)}, size);
}

/* Notes the first of some indices that is not below a limit. */
WICK_OUTLINE bool wick_stray_lane(wick_walk *walk, int access, int slot, wick_plain indices,
                                  uint64_t limit) {
    wick_offsets all;
    wick_set_offsets(&all, indices);
    int lane = 0;
    while (lane < WICK_WIDE_LANES - 1 && (uint64_t)all.of[lane] < limit)
        lane++;
    return wick_stray(walk, access, slot, (uint64_t)all.of[lane]);
}
