/* Applies a map that is a leaf to one element, whose operands are in registers. */

struct wick_single {
    enum {
        lanes = 1
    };
    uint64_t *operands; /* inputs, then outputs, each in the low bytes */

    template <class T> __device__ __forceinline__ wick_pack<T, 1> load(int operand) const {
        wick_pack<T, 1> pack;
        memcpy(&pack, &operands[operand], sizeof(T));
        return pack;
    }

    template <class T>
    __device__ __forceinline__ void store(int operand, const wick_pack<T, 1> &pack) const {
        memcpy(&operands[operand], &pack, sizeof(T));
    }
};

/* For a map with one input and one output. */
template <class Map, class Result>
WICK_INLINE Result wick_map_one(uint64_t input, const wick_word *params) {
    uint64_t operands[2] = {input, 0};
    const wick_single place = {operands};
    Map::run(place, params);
    return place.load<Result>(1).lane[0];
}
