/* Support for indexed ops on vector targets. One byte shuffle picks elements of every size.
 */
#include "indexed.h"

#ifdef WICK_MM
typedef __m256i wick_pieces;

WICK_INLINE wick_pieces wick_load_pieces(const uint8_t *bytes) {
    return _mm256_load_si256((const __m256i *)bytes);
}

WICK_INLINE wick_pieces wick_add_picked(wick_pieces to, uint64_t low, uint64_t high,
                                        wick_pieces order) {
    const __m256i source = _mm256_loadu2_m128i((const __m128i *)high, (const __m128i *)low);
    return _mm256_or_si256(to, _mm256_shuffle_epi8(source, order));
}

WICK_INLINE void wick_store_pieces(char *to, wick_pieces x) {
    _mm256_store_si256((__m256i *)to, x);
}
#else
typedef uint8x16x2_t wick_pieces;

WICK_INLINE wick_pieces wick_load_pieces(const uint8_t *bytes) {
    return (wick_pieces){{vld1q_u8(bytes), vld1q_u8(bytes + WICK_PIECE_BYTES)}};
}

WICK_INLINE wick_pieces wick_add_picked(wick_pieces to, uint64_t low, uint64_t high,
                                        wick_pieces order) {
    return (wick_pieces){{vqtbx1q_u8(to.val[0], vld1q_u8((const uint8_t *)low), order.val[0]),
                          vqtbx1q_u8(to.val[1], vld1q_u8((const uint8_t *)high), order.val[1])}};
}

WICK_INLINE void wick_store_pieces(char *to, wick_pieces x) {
    vst1q_u8((uint8_t *)to, x.val[0]);
    vst1q_u8((uint8_t *)to + WICK_PIECE_BYTES, x.val[1]);
}
#endif

WICK_INLINE void wick_pick_column(char *to, wick_picking rows, const wick_pick *pick, int orders) {
    const wick_pieces padding = wick_load_pieces(pick->padding);
    const wick_pieces first = wick_load_pieces(pick->orders[0]);
    const wick_pieces second = wick_load_pieces(pick->orders[1]);
    const uint64_t a = rows.origin + pick->starts[0][0], b = rows.origin + pick->starts[0][1];
    const uint64_t c = rows.origin + pick->starts[1][0], d = rows.origin + pick->starts[1][1];
#pragma GCC unroll 2
    for (size_t i = 0; i < rows.count; i++, to += rows.pitch) {
        const uint64_t row = rows.sources[i];
        __builtin_prefetch((const void *)(row + a + rows.ahead), 0, 2);
        const wick_pieces some = wick_add_picked(padding, row + a, row + b, first);
        wick_store_pieces(to, orders == 1 ? some : wick_add_picked(some, row + c, row + d, second));
    }
}

/* Rows are the inner loop, so that a pick stays in registers. */
WICK_OUTLINE void wick_pick_rows(const wick_picking *rows, const wick_pick *picks, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (picks[i].orders_used == 1)
            wick_pick_column(rows->to + i * WICK_PICK_BYTES, *rows, &picks[i], 1);
        else
            wick_pick_column(rows->to + i * WICK_PICK_BYTES, *rows, &picks[i], 2);
    }
}
