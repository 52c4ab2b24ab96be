/* Support for indexed ops on vector targets. One byte shuffle moves elements of every size.
 */
#include "indexed.h"

#ifdef WICK_MM
typedef __m256i wick_piece_pair;

WICK_INLINE wick_piece_pair wick_load_pieces(const uint8_t *bytes) {
    return _mm256_load_si256((const __m256i *)bytes);
}

WICK_INLINE wick_piece_pair wick_add_shuffled(wick_piece_pair to, uint64_t low, uint64_t high,
                                              wick_piece_pair order) {
    const __m256i source = _mm256_loadu2_m128i((const __m128i *)high, (const __m128i *)low);
    return _mm256_or_si256(to, _mm256_shuffle_epi8(source, order));
}

WICK_INLINE void wick_store_pieces(char *to, wick_piece_pair x) {
    _mm256_store_si256((__m256i *)to, x);
}
#else
typedef uint8x16x2_t wick_piece_pair;

WICK_INLINE wick_piece_pair wick_load_pieces(const uint8_t *bytes) {
    return (wick_piece_pair){{vld1q_u8(bytes), vld1q_u8(bytes + WICK_PIECE_BYTES)}};
}

WICK_INLINE wick_piece_pair wick_add_shuffled(wick_piece_pair to, uint64_t low, uint64_t high,
                                              wick_piece_pair order) {
    return (wick_piece_pair){
        {vqtbx1q_u8(to.val[0], vld1q_u8((const uint8_t *)low), order.val[0]),
         vqtbx1q_u8(to.val[1], vld1q_u8((const uint8_t *)high), order.val[1])}};
}

WICK_INLINE void wick_store_pieces(char *to, wick_piece_pair x) {
    vst1q_u8((uint8_t *)to, x.val[0]);
    vst1q_u8((uint8_t *)to + WICK_PIECE_BYTES, x.val[1]);
}
#endif

WICK_INLINE void wick_shuffle_column(char *to, wick_shuffled_rows rows, const wick_shuffle *shuffle,
                                     int orders) {
    const wick_piece_pair padding = wick_load_pieces(shuffle->padding);
    const wick_piece_pair first = wick_load_pieces(shuffle->orders[0]);
    const wick_piece_pair second = wick_load_pieces(shuffle->orders[1]);
    const uint64_t a = rows.origin + shuffle->starts[0][0], b = rows.origin + shuffle->starts[0][1];
    const uint64_t c = rows.origin + shuffle->starts[1][0], d = rows.origin + shuffle->starts[1][1];
#pragma GCC unroll 2
    for (size_t i = 0; i < rows.count; i++, to += rows.pitch) {
        const uint64_t row = rows.sources[i];
        __builtin_prefetch((const void *)(row + a + rows.ahead), 0, 2);
        const wick_piece_pair some = wick_add_shuffled(padding, row + a, row + b, first);
        wick_store_pieces(to,
                          orders == 1 ? some : wick_add_shuffled(some, row + c, row + d, second));
    }
}

/* Rows are the inner loop, so that a shuffle stays in registers. */
WICK_OUTLINE void wick_shuffle_rows(const wick_shuffled_rows *rows, const wick_shuffle *shuffles,
                                    size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (shuffles[i].orders_used == 1)
            wick_shuffle_column(rows->to + i * WICK_SHUFFLE_BYTES, *rows, &shuffles[i], 1);
        else
            wick_shuffle_column(rows->to + i * WICK_SHUFFLE_BYTES, *rows, &shuffles[i], 2);
    }
}
