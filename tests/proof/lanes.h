/* How the loop nest reaches memory. It is included after a target's support header. */
#ifdef __CUDACC__
#define PROOF_KERNEL extern "C" __global__
#else
#define PROOF_KERNEL
#endif

#if defined(WICK_MM) || defined(PROOF_NEON)
typedef union offsets {
    wick_plain all;
    int32_t lane[sizeof(wick_plain) / 4];
} offsets;

WICK_INLINE size_t least(int a, int b) {
    return (size_t)(a < b ? a : b);
}

WICK_INLINE wick_plain lane_numbers(void) {
    static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return wick_load(numbers, sizeof(wick_plain));
}

WICK_INLINE wick_plain load_run(const char *data, wick_plain at, size_t size, size_t count) {
    return wick_load_part(data + (offsets){at}.lane[0], count, size, size * sizeof at / 4);
}

WICK_INLINE wick_plain gather(const char *data, wick_plain at, size_t size, size_t count) {
    char elements[sizeof at] = {0};
    for (size_t i = 0; i < count; i++)
        memcpy(elements + i * size, data + (offsets){at}.lane[i], size);
    return wick_load(elements, sizeof elements);
}

WICK_INLINE void store_run(char *data, wick_plain at, wick_plain x, size_t count) {
    wick_store_part(data + (offsets){at}.lane[0], x, count, 4, sizeof x);
}
#endif
