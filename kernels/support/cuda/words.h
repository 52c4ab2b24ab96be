/* A state of any type as 32-bit words, which is how the lanes of a warp pass it to each other. */

template <class State> struct wick_state_words {
    enum {
        count = sizeof(State) / 4
    };
    uint32_t at[count];

    wick_state_words() = default;

    __device__ __forceinline__ wick_state_words(const State &state) {
        memcpy(at, &state, sizeof at);
    }

    __device__ __forceinline__ State state() const {
        State state;
        memcpy(&state, at, sizeof at);
        return state;
    }
};

template <class State, class Move> WICK_INLINE State wick_move_words(const State &own, Move move) {
    wick_state_words<State> other = {own};
#pragma unroll
    for (uint32_t &word : other.at)
        word = move(word);
    return other.state();
}

template <class State> WICK_INLINE State wick_shuffle(const State &own, uint32_t lane) {
    return wick_move_words(own, [=](uint32_t word) { return __shfl_sync(~0u, word, lane); });
}

/* With the lane whose number differs from this one's in a bit. */
template <class State> WICK_INLINE State wick_exchange(const State &own, uint32_t bit) {
    return wick_move_words(own, [=](uint32_t word) { return __shfl_xor_sync(~0u, word, bit); });
}
