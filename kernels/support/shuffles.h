/* The loads of an indexed op's shuffling bodies. It follows the header of a vector target.
 *
 * wick_reorder puts the bytes of one read of a row in a shuffle's order, and wick_reorder_two does
 * so for two. wick_reorder_padded takes padding in place of the second. WICK_READ_BYTES is the most
 * that a read can have. wick_merge takes from x the elements that are from the read `number`. */
#include "indexed.h"

typedef uint8_t wick_bytes __attribute__((vector_size(WICK_VECTOR_BYTES)));

#if WICK_VECTOR_BYTES == 64
#define WICK_READ_BYTES(size) 64

WICK_INLINE wick_plain wick_merge(wick_plain others, wick_plain x, wick_plain read_of,
                                  wick_plain number, size_t size) {
    return size >= 4   ? _mm512_mask_mov_epi32(others, _mm512_cmpeq_epi32_mask(read_of, number), x)
           : size == 2 ? _mm512_mask_mov_epi16(others, _mm512_cmpeq_epi16_mask(read_of, number), x)
                       : _mm512_mask_mov_epi8(others, _mm512_cmpeq_epi8_mask(read_of, number), x);
}

WICK_INLINE wick_plain wick_reorder_two(wick_plain first, wick_plain second, wick_plain order,
                                        size_t size) {
    if (size >= 4)
        return _mm512_permutex2var_epi32(first, _mm512_srli_epi32(order, 2), second);
    const wick_plain even = _mm512_permutex2var_epi16(first, _mm512_srli_epi16(order, 1), second);
    if (size == 2)
        return even;
    /* A byte can leave its 16 only in a pair: one for each even place, and one for each odd. */
    const wick_plain odd = _mm512_permutex2var_epi16(first, _mm512_srli_epi16(order, 9), second);
    const wick_plain pairs =
        wick_repeat(_mm_setr_epi8(0, 0, 2, 2, 4, 4, 6, 6, 8, 8, 10, 10, 12, 12, 14, 14));
    const wick_plain within = pairs | (order & _mm512_set1_epi8(1));
    return _mm512_mask_shuffle_epi8(_mm512_shuffle_epi8(odd, within), 0x5555555555555555, even,
                                    within);
}

WICK_INLINE wick_plain wick_reorder(wick_plain read, wick_plain order, size_t size) {
    return size >= 4   ? _mm512_permutexvar_epi32(_mm512_srli_epi32(order, 2), read)
           : size == 2 ? _mm512_permutexvar_epi16(_mm512_srli_epi16(order, 1), read)
                       : wick_reorder_two(read, read, order, size);
}

#define wick_reorder_padded wick_reorder_two
#elif WICK_VECTOR_BYTES == 32
#define WICK_READ_BYTES(size) ((size) >= 4 ? 32 : 16)

WICK_INLINE wick_plain wick_merge(wick_plain others, wick_plain x, wick_plain read_of,
                                  wick_plain number, size_t size) {
    (void)size;
    return wick_select(_mm256_cmpeq_epi8(read_of, number), x, others);
}

WICK_INLINE wick_plain wick_reorder(wick_plain read, wick_plain order, size_t size) {
    return size >= 4 ? _mm256_permutevar8x32_epi32(read, _mm256_srli_epi32(order, 2))
                     : _mm256_shuffle_epi8(read, order);
}

WICK_INLINE wick_plain wick_reorder_padded(wick_plain read, wick_plain padding, wick_plain order,
                                           size_t size) {
    return wick_select(_mm256_slli_epi16(order, size >= 4 ? 2 : 3), padding,
                       wick_reorder(read, order, size));
}

WICK_INLINE wick_plain wick_reorder_two(wick_plain first, wick_plain second, wick_plain order,
                                        size_t size) {
    return wick_reorder_padded(first, wick_reorder(second, order, size), order, size);
}
#else
#define WICK_READ_BYTES(size) 16

WICK_INLINE wick_plain wick_merge(wick_plain others, wick_plain x, wick_plain read_of,
                                  wick_plain number, size_t size) {
    (void)size;
    return vbslq_u8(vceqq_u8(read_of, number), x, others);
}

WICK_INLINE wick_plain wick_reorder(wick_plain read, wick_plain order, size_t size) {
    (void)size;
    return vqtbl1q_u8(read, order & 15);
}

WICK_INLINE wick_plain wick_reorder_two(wick_plain first, wick_plain second, wick_plain order,
                                        size_t size) {
    (void)size;
    return vqtbl2q_u8((uint8x16x2_t){{first, second}}, order);
}

#define wick_reorder_padded wick_reorder_two
#endif

#define WICK_EACH_ROW(row, count) _Pragma("GCC unroll 4") for (int row = 0; row < (count); row++)

/* The rows of a load. Its last four members are constants. */
typedef struct wick_shuffled_rows {
    const wick_word *pointers; /* from the first row's */
    size_t pitch;
    uint64_t shift;
    int count;
    size_t size, whole; /* the bytes of an element, and of a vector */
    bool is_padded;
} wick_shuffled_rows;

/* The same vector of each of those rows, which share the work of reading its shuffle. */
typedef struct wick_shuffled {
    wick_plain of[WICK_SHUFFLED_ROWS];
} wick_shuffled;

WICK_INLINE const void *wick_read_at(const wick_shuffled_rows *rows, int row, int64_t start) {
    return wick_follow(rows->pointers[(size_t)row * rows->pitch], 0) +
           (int64_t)(rows->shift + (uint64_t)start);
}

/* A vector is wider than a read only for AVX2's narrow elements. Each half then has its own. */
WICK_INLINE wick_plain wick_join(wick_plain low, wick_plain high) {
#if WICK_VECTOR_BYTES == 32
    return _mm256_inserti128_si256(low, _mm256_castsi256_si128(high), 1);
#else
    (void)high;
    return low;
#endif
}

WICK_INLINE wick_plain wick_read(const wick_shuffled_rows *rows, int row,
                                 const wick_shuffle *shuffle, size_t read, size_t count) {
    const size_t size = rows->size, widest = WICK_READ_BYTES(size);
    const int64_t *starts = &shuffle->starts[rows->whole > widest ? 2 * read : read];
    const wick_plain x = wick_load_part(wick_read_at(rows, row, starts[0]), count, size, widest);
    if (rows->whole <= widest)
        return x;
    return wick_join(x, wick_load_part(wick_read_at(rows, row, starts[1]), count, size, widest));
}

WICK_INLINE wick_plain wick_merge_read(wick_plain others, wick_plain x, const wick_shuffle *shuffle,
                                       size_t read, size_t size) {
    return wick_merge(others, x, wick_load(shuffle->read_of, WICK_VECTOR_BYTES),
                      (wick_plain)((wick_bytes){0} + (uint8_t)read), size);
}

WICK_INLINE wick_shuffled wick_shuffle_any(const wick_shuffled_rows *rows,
                                           const wick_shuffle *shuffle, wick_plain padding) {
    const size_t size = rows->size;
    const wick_plain order = wick_load(shuffle->order, WICK_VECTOR_BYTES);
    wick_shuffled x = {{padding, padding, padding, padding}};
    for (size_t read = 0; read < shuffle->reads; read++) {
        WICK_EACH_ROW(row, rows->count) {
            const wick_plain bytes = wick_read(rows, row, shuffle, read, shuffle->read_elements);
            x.of[row] =
                wick_merge_read(x.of[row], wick_reorder(bytes, order, size), shuffle, read, size);
        }
    }
    return x;
}

WICK_INLINE wick_shuffled wick_adjacent_rows(const wick_shuffled_rows *rows,
                                             const wick_shuffle *shuffle, wick_plain padding) {
    wick_shuffled x = {{padding, padding, padding, padding}};
    WICK_EACH_ROW(row, rows->count) {
        x.of[row] = wick_load(wick_read_at(rows, row, shuffle->starts[0]), rows->whole);
    }
    return x;
}

WICK_INLINE wick_shuffled wick_shuffle_rows(const wick_shuffled_rows *rows,
                                            const wick_shuffle *shuffle, wick_plain padding) {
    const size_t size = rows->size, most = WICK_READ_BYTES(size) / size;
    if (__builtin_expect_with_probability(shuffle->kind == WICK_SHUFFLE_ADJACENT, 1, 0.6))
        return wick_adjacent_rows(rows, shuffle, padding);
    wick_shuffled x = {{padding, padding, padding, padding}};
    if (shuffle->kind == WICK_SHUFFLE_ONE) {
        const wick_plain order = wick_load(shuffle->order, WICK_VECTOR_BYTES);
        WICK_EACH_ROW(row, rows->count) {
            const wick_plain read = wick_read(rows, row, shuffle, 0, most);
            x.of[row] = rows->is_padded ? wick_reorder_padded(read, padding, order, size)
                                        : wick_reorder(read, order, size);
        }
        return x;
    } else if (__builtin_expect_with_probability(shuffle->kind == WICK_SHUFFLE_TWO, 1, 0.99)) {
        const wick_plain order = wick_load(shuffle->order, WICK_VECTOR_BYTES);
        WICK_EACH_ROW(row, rows->count) {
            x.of[row] = wick_reorder_two(wick_read(rows, row, shuffle, 0, most),
                                         wick_read(rows, row, shuffle, 1, most), order, size);
        }
    } else {
        return wick_shuffle_any(rows, shuffle, padding);
    }
    if (rows->is_padded && shuffle->has_padding) {
        WICK_EACH_ROW(row, rows->count) {
            x.of[row] = wick_merge_read(x.of[row], padding, shuffle, WICK_NO_READ, size);
        }
    }
    return x;
}

/* The shuffle of the vector that starts at a column, given that of the first. */
WICK_INLINE const wick_shuffle *wick_shuffle_at(const void *first, size_t column, size_t lanes) {
    return (const wick_shuffle *)((const char *)first +
                                  column * (wick_shuffle_bytes(lanes) / lanes));
}

/* A repeating body's shuffle, kept in registers. Its read is no wider than its vector. */
typedef struct wick_held_shuffle {
    wick_plain order;
    uint64_t starts[2], step;
} wick_held_shuffle;

WICK_INLINE wick_held_shuffle wick_hold_shuffle(const void *shuffles, size_t which, size_t lanes,
                                                uint64_t shift) {
    const wick_shuffle *shuffle = wick_shuffle_at(shuffles, which * lanes, lanes);
    const uint64_t *starts = (const uint64_t *)shuffle->starts;
    return (wick_held_shuffle){wick_load(shuffle->order, WICK_VECTOR_BYTES),
                               {shift + starts[0], shift + starts[1]},
                               (uint64_t)shuffle->step};
}

WICK_INLINE wick_plain wick_repeat_shuffle(const wick_held_shuffle *shuffle, wick_word row,
                                           size_t repeats, size_t size, size_t whole) {
    /* AVX2 takes each half apart, as for bytes: AMD's cores are slow to shuffle across halves. */
    const size_t widest = WICK_READ_BYTES(1), bytes = whole < widest ? whole : widest;
    const uint64_t moved = repeats * shuffle->step;
    wick_plain read = wick_load(wick_follow(row, shuffle->starts[0] + moved), bytes);
    if (whole > widest)
        read = wick_join(read, wick_load(wick_follow(row, shuffle->starts[1] + moved), bytes));
    return wick_reorder(read, shuffle->order, widest < WICK_READ_BYTES(size) ? 1 : size);
}
