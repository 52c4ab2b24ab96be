/* Reading a constant table on a vector target. It follows the target's own header.
 *
 * wick_permute_entries takes each lane's entry by the low bits of its index. The table fills at
 * least a vector, and has no more different entries than the target's `permuted` says.
 * wick_gather_entries takes a table of any length, and indices that are within it. */

#if WICK_VECTOR_BYTES == 64
WICK_INLINE wick_plain wick_permute_entries(const void *table, size_t bytes, wick_plain index,
                                            size_t size) {
    const wick_plain low = wick_load(table, 64);
    if (size == 1)
        return _mm512_shuffle_epi8(low, _mm512_and_si512(index, _mm512_set1_epi8(15)));
    if (bytes == 64)
        return size == 2   ? _mm512_permutexvar_epi16(index, low)
               : size == 4 ? _mm512_permutexvar_epi32(index, low)
                           : _mm512_permutexvar_epi64(index, low);
    const wick_plain high = wick_load((const char *)table + 64, 64);
    return size == 2   ? _mm512_permutex2var_epi16(low, index, high)
           : size == 4 ? _mm512_permutex2var_epi32(low, index, high)
                       : _mm512_permutex2var_epi64(low, index, high);
}

WICK_INLINE wick_plain wick_gather_entries(const void *table, wick_plain index, size_t size) {
    return size == 4 ? _mm512_i32gather_epi32(index, table, 4)
                     : _mm512_i64gather_epi64(index, table, 8);
}
#elif WICK_VECTOR_BYTES == 32
/* An entry of 2 or 8 bytes goes as its two halves. */
WICK_INLINE wick_plain wick_permute_entries(const void *table, size_t bytes, wick_plain index,
                                            size_t size) {
    const wick_plain entries = wick_load(table, bytes);
    if (size == 2)
        index = _mm256_mullo_epi16(index & _mm256_set1_epi16(7), _mm256_set1_epi16(0x202)) |
                _mm256_set1_epi16(0x100);
    if (size == 8)
        index = _mm256_shuffle_epi32(index << 1, 0xa0) | _mm256_set1_epi64x(INT64_C(1) << 32);
    return size > 2 ? _mm256_permutevar8x32_epi32(entries, index)
                    : _mm256_shuffle_epi8(entries, index & _mm256_set1_epi8(15));
}

WICK_INLINE wick_plain wick_gather_entries(const void *table, wick_plain index, size_t size) {
    return size == 4 ? _mm256_i32gather_epi32(table, index, 4)
                     : _mm256_i64gather_epi64(table, index, 8);
}
#else
/* Each byte of a lane is found from the lane's lowest, and its own place in the lane. */
WICK_INLINE wick_plain wick_permute_entries(const void *table, size_t bytes, wick_plain index,
                                            size_t size) {
    const wick_plain numbers = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const wick_plain places = numbers & (uint8_t)(size - 1);
    const wick_plain lowest = size == 1 ? index : vqtbl1q_u8(index, numbers - places);
    const wick_plain order = (lowest * (uint8_t)size + places) & (uint8_t)(bytes - 1);
    return bytes == 16   ? vqtbl1q_u8(vld1q_u8(table), order)
           : bytes == 32 ? vqtbl2q_u8(vld1q_u8_x2(table), order)
                         : vqtbl4q_u8(vld1q_u8_x4(table), order);
}

WICK_INLINE wick_plain wick_gather_entries(const void *table, wick_plain index, size_t size) {
    const uint32_t *words = table;
    const uint64_t *longs = table;
    const uint32x4_t i = (uint32x4_t)index;
    return size == 4 ? (wick_plain)(uint32x4_t){words[i[0]], words[i[1]], words[i[2]], words[i[3]]}
                     : (wick_plain)(uint64x2_t){longs[i[0]], longs[i[2]]};
}
#endif
