/* The C compiler's own vectors, for the portable target: see gen/targets/generic.lua. */
#ifndef WICK_GENERIC_H
#define WICK_GENERIC_H

#define WICK_VECTOR(name, element)                                                                 \
    typedef element wick_##name##s __attribute__((vector_size(WICK_VECTOR_BYTES)))
WICK_VECTOR(u8, uint8_t);
WICK_VECTOR(i8, int8_t);
WICK_VECTOR(u16, uint16_t);
WICK_VECTOR(i16, int16_t);
WICK_VECTOR(u32, uint32_t);
WICK_VECTOR(i32, int32_t);
WICK_VECTOR(u64, uint64_t);
WICK_VECTOR(i64, int64_t);
WICK_VECTOR(f32, float);
WICK_VECTOR(f64, double);

typedef wick_u8s wick_plain;

#ifdef __clang__
#define WICK_SHUFFLE(type, a, b, ...) __builtin_shufflevector((type)(a), (type)(b), __VA_ARGS__)
#else
#define WICK_SHUFFLE(type, a, b, ...) __builtin_shuffle((type)(a), (type)(b), (type){__VA_ARGS__})
#endif

WICK_INLINE wick_plain wick_load(const void *from, size_t bytes) {
    wick_plain x;
    uint64_t low = 0;
    memcpy(bytes == sizeof x ? (void *)&x : &low, from, bytes);
    return bytes == sizeof x ? x : (wick_plain)(wick_u64s){low, 0};
}

WICK_INLINE void wick_store(void *to, wick_plain x, size_t bytes) {
    memcpy(to, &x, bytes);
}

WICK_INLINE wick_u32s wick_gather_words(const uint32_t *table, wick_u32s index) {
    return (wick_u32s){table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
}

/* It is outlined, as it would be slow to compile at every use. */
WICK_OUTLINE wick_u32s wick_look_up(wick_u32s x, const void *table) {
    const uint8_t *entries = table;
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        x[i] = entries[x[i] & 15] | entries[x[i] >> 8 & 15] << 8 | entries[x[i] >> 16 & 15] << 16 |
               (uint32_t)entries[x[i] >> 24] << 24;
    return x;
}

#endif
