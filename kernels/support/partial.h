/* Loads and stores of the first `bytes` of a vector, by way of the stack. */

WICK_OUTLINE wick_plain wick_load_few(const void *from, size_t bytes) {
    char buffer[sizeof(wick_plain)] = {0};
    wick_copy_few(buffer, from, bytes);
    return wick_load(buffer, sizeof buffer);
}

WICK_OUTLINE void wick_store_few(void *to, wick_plain x, size_t bytes) {
    wick_copy_few(to, &x, bytes);
}
