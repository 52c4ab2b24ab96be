/* What gets sorted: a key, and where it came from. Words have 32 or 64 bits. */

template <class Word> struct alignas(2 * sizeof(Word)) wick_item {
    Word index, key;

    WICK_INLINE wick_item make(uint64_t key, uint64_t index) {
        return {(Word)index, (Word)key};
    }

    /* It follows every real item. */
    WICK_INLINE wick_item last() {
        return make(~0ull, ~0ull);
    }

    __device__ __forceinline__ bool operator<(const wick_item &other) const {
        if constexpr (sizeof(Word) == 4)
            return ((uint64_t)key << 32 | index) < ((uint64_t)other.key << 32 | other.index);
        return key < other.key || (key == other.key && index < other.index);
    }
};

/* For a sort that gives no indices. */
template <class Key> struct wick_bare_item {
    Key key;
    static constexpr uint64_t index = 0;

    WICK_INLINE wick_bare_item make(uint64_t key, uint64_t) {
        return {(Key)key};
    }
};
