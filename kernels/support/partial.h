/* Loads and stores of the first `bytes` of a vector that holds `whole`, by way of the stack. */

WICK_OUTLINE wick_plain wick_load_few(const void *from, size_t bytes) {
    char buffer[sizeof(wick_plain)] = {0};
    wick_copy_few(buffer, from, bytes);
    return wick_load(buffer, sizeof buffer);
}

WICK_OUTLINE void wick_store_few(void *to, wick_plain x, size_t bytes) {
    wick_copy_few(to, &x, bytes);
}

WICK_INLINE wick_plain wick_load_part(const void *from, size_t bytes, size_t whole) {
    return bytes == whole ? wick_load(from, whole) : wick_load_few(from, bytes);
}

WICK_INLINE void wick_store_part(void *to, wick_plain x, size_t bytes, size_t whole) {
    if (bytes == whole)
        wick_store(to, x, whole);
    else
        wick_store_few(to, x, bytes);
}
