/* Quantized kernels with no intrinsics: see lanes.h, and x86.h for what each function does. Those
 * that work by element are outlined, as they would be slow to compile at every use. */

WICK_OUTLINE wick_quad wick_transpose_pieces(wick_lanes a, wick_lanes b, wick_lanes c,
                                             wick_lanes d) {
    return (wick_quad){{{a[0], b[0], c[0], d[0]},
                        {a[1], b[1], c[1], d[1]},
                        {a[2], b[2], c[2], d[2]},
                        {a[3], b[3], c[3], d[3]}}};
}

WICK_INLINE wick_quad wick_get_quad(const char *const *rows, ptrdiff_t at, size_t bytes) {
    return wick_transpose_pieces((wick_lanes)wick_get_piece(rows[0] + at, bytes),
                                 (wick_lanes)wick_get_piece(rows[1] + at, bytes),
                                 (wick_lanes)wick_get_piece(rows[2] + at, bytes),
                                 (wick_lanes)wick_get_piece(rows[3] + at, bytes));
}

WICK_INLINE void wick_put_narrow(void *to, wick_lanes x, int size) {
    WICK_UNROLLED
    for (int i = 0; i < WICK_LANES; i++)
        memcpy((char *)to + i * size, &(uint32_t){x[i]}, (size_t)size);
}

WICK_INLINE wick_lanes wick_get_narrow(const char *from, int size) {
    return (wick_lanes){wick_read(from, size), wick_read(from + size, size),
                        wick_read(from + 2 * size, size), wick_read(from + 3 * size, size)};
}

/* A subnormal goes by way of an integer, as arithmetic on one is slow, and may be switched off. */
WICK_INLINE wick_reals wick_from_halves(wick_lanes x) {
    const wick_signed_lanes size = (wick_signed_lanes)(x & 0x7fff);
    const wick_lanes is_small = (wick_lanes)(size < 0x400), is_huge = (wick_lanes)(size >= 0x7c00);
    const wick_lanes small = (wick_lanes)(wick_to_reals((wick_lanes)size) * 0x1p-24f);
    const wick_lanes normal = (((wick_lanes)size << 13) + (112u << 23)) | (is_huge & 0x7f800000);
    return (wick_reals)((small & is_small) | (normal & ~is_small) | (x & 0x8000) << 16);
}

WICK_INLINE wick_reals wick_get_halves(const char *from) {
    return wick_from_halves(wick_get_narrow(from, 2));
}

WICK_INLINE wick_lanes wick_widen_levels(wick_lanes x, int part) {
    const wick_lanes own = wick_each(x[part]) * (wick_lanes){1 << 24, 1 << 16, 1 << 8, 1};
    return (wick_lanes)((wick_signed_lanes)own >> 24);
}

WICK_INLINE uint32_t wick_sum_lanes(wick_lanes x) {
    return x[0] + x[1] + x[2] + x[3];
}

WICK_INLINE wick_lanes wick_greater_lanes(wick_lanes a, wick_lanes b) {
    const wick_lanes is_greater = (wick_lanes)(a > b);
    return (a & is_greater) | (b & ~is_greater);
}

WICK_INLINE wick_lanes wick_lesser_lanes(wick_lanes a, wick_lanes b) {
    return a ^ b ^ wick_greater_lanes(a, b);
}

WICK_INLINE uint32_t wick_greatest_lane(wick_lanes x) {
    const uint32_t a = x[0] > x[1] ? x[0] : x[1], b = x[2] > x[3] ? x[2] : x[3];
    return a > b ? a : b;
}

WICK_INLINE wick_piece wick_greatest_lanes(wick_quad x) {
    return (wick_piece)(wick_lanes){wick_greatest_lane(x.word[0]), wick_greatest_lane(x.word[1]),
                                    wick_greatest_lane(x.word[2]), wick_greatest_lane(x.word[3])};
}

WICK_OUTLINE wick_lanes wick_look_up(wick_lanes x, const char *table) {
    const uint8_t *entries = (const uint8_t *)table;
    WICK_UNROLLED
    for (int i = 0; i < WICK_LANES; i++)
        x[i] = entries[x[i] & 15] | entries[x[i] >> 8 & 15] << 8 | entries[x[i] >> 16 & 15] << 16 |
               (uint32_t)entries[x[i] >> 24] << 24;
    return x;
}

#define wick_spread WICK_SPREAD

WICK_INLINE wick_reals wick_add_product(wick_reals sum, wick_reals a, wick_reals b) {
    return sum + a * b;
}

/* Pairs: two 16-bit sums to a lane, of signed codes. Each step takes the even and the odd bytes. */
typedef int16_t wick_pairs __attribute__((vector_size(WICK_VECTOR_BYTES)));

typedef struct wick_activations {
    wick_pairs even, odd;
} wick_activations;

WICK_INLINE wick_activations wick_split_bytes(wick_lanes x) {
    return (wick_activations){(wick_pairs)(x << 8) >> 8, (wick_pairs)x >> 8};
}

WICK_INLINE wick_activations wick_get_activations(const char *from) {
    return wick_split_bytes(wick_get_lanes(from));
}

#define wick_pairs_start(first) ((wick_pairs){0})
#define wick_pairs_factor(factors) (factors)

WICK_INLINE wick_pairs wick_pairs_add(wick_pairs sums, wick_lanes codes, wick_activations x,
                                      int k) {
    const wick_activations own = wick_split_bytes(codes);
    return sums + own.even * (wick_pairs)wick_each(((wick_lanes)x.even)[k]) +
           own.odd * (wick_pairs)wick_each(((wick_lanes)x.odd)[k]);
}

WICK_INLINE wick_lanes wick_pairs_total(wick_lanes totals, wick_pairs sums, wick_lanes factors) {
    const wick_lanes high = (wick_lanes)((wick_signed_lanes)sums >> 16);
    return totals + (wick_extend((wick_lanes)sums, 16) + high) * factors;
}
