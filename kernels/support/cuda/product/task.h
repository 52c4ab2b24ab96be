/* A block's share of a product, and where its elements are. */
#include "cuda/elements.h"
#include "tiling.h"

template <int a, int b> constexpr int wick_lesser = a < b ? a : b;
template <int a, int b> constexpr int wick_greater = a > b ? a : b;

template <bool is_first, class First, class Second> struct wick_choice { typedef Second type; };
template <class First, class Second> struct wick_choice<true, First, Second> {
    typedef First type;
};

/* What a tile does with each term. A pairwise op brings its own, which also names the types X, W
 * and Sum that it takes. Only a product of the zeros past the depth is sure to add nothing. */
#ifdef WICK_FOLD_STEP
typedef WICK_FOLD_STEP wick_fold_step;
#else
struct wick_fold_step {
    static constexpr bool is_product = true;

    template <class Sum> WICK_INLINE Sum identity(const wick_word *) {
        return 0;
    }

    template <class Sum> WICK_INLINE Sum next(Sum total, Sum x, Sum w, const wick_word *) {
        return wick_multiply_add(x, w, total);
    }

    /* The totals of two parts of the depth, as one. */
    template <class Sum> WICK_INLINE Sum merge(Sum first, Sum second) {
        return first + second;
    }
};
#endif

/* `count` adjacent elements as they were loaded, which are converted to T only as they are used.
 * They are no larger than T. */
template <class T, int count> struct wick_loaded {
    uint32_t words[(count * sizeof(T) + 3) / 4];

    template <int bytes> __device__ __forceinline__ void load_bytes(const char *from) {
        if constexpr (bytes < 4) {
            words[0] = bytes == 2 ? *(const uint16_t *)from : *(const uint8_t *)from;
        } else {
            const auto pack = *(const wick_pack<uint32_t, bytes / 4> *)from;
#pragma unroll
            for (int i = 0; i < bytes / 4; i++)
                words[i] = pack.lane[i];
        }
    }

    __device__ __forceinline__ void load(const char *from, wick_element element, bool is_there) {
        *this = {};
        if (!is_there)
            return;
        if (sizeof(T) != 4 || element.size == 4)
            load_bytes<count * sizeof(T)>(from);
        else if (wick_is_same<T, float> || element.size == 2)
            load_bytes<count * 2>(from);
        else
            load_bytes<count>(from);
    }

    __device__ __forceinline__ T get(int i, wick_element element) const {
        if constexpr (sizeof(T) == 4) {
            const uint16_t half = (uint16_t)(words[i / 2] >> i % 2 * 16);
            const uint8_t byte = (uint8_t)(words[i / 4] >> i % 4 * 8);
            const bool is_signed = element.encoding == WICK_ENCODED_SIGNED;
            if (wick_is_same<T, float> && element.encoding == WICK_ENCODED_F16)
                return wick_convert_f16(half);
            if (wick_is_same<T, float> && element.encoding == WICK_ENCODED_BF16)
                return __uint_as_float(i % 2 ? words[i / 2] & 0xffff0000 : words[i / 2] << 16);
            if (!wick_is_same<T, float> && element.size == 2)
                return is_signed ? (int16_t)half : half;
            if (!wick_is_same<T, float> && element.size == 1)
                return is_signed ? (int8_t)byte : byte;
        }
        T value;
        memcpy(&value, (const char *)words + i * sizeof(T), sizeof(T));
        return value;
    }
};

/* Kernel::tiling() is what it is compiled for. */
template <class Kernel> struct wick_task {
    WICK_SHARED_RULE wick_tiling tiling() {
        return Kernel::tiling();
    }

    typedef typename wick_index_type<tiling().is_large>::type Index;
    static constexpr int threads = wick_threads_of(tiling());

    /* A line's or a term's share of an element's offset and position. Their sums wrap. */
    struct share {
        Index offset, position;
    };

    const wick_product_launch &launch;
    Index block, split, batch, first_line[2], first_term, end_term;
    int pick;

    __device__ __forceinline__ explicit wick_task(const wick_product_launch &launch)
        : launch(launch) {
        constexpr wick_tile_size tile = tiling().tile;
        batch = block = (Index)launch.first_block + blockIdx.x;
        split = wick_divide(batch, launch.grid[WICK_SPLIT]);
        const Index in_band = wick_divide(batch, launch.grid[WICK_TILE_IN_BAND]);
        first_line[WICK_W] = wick_divide(batch, launch.grid[WICK_TILE_ACROSS]) * tile.columns;
        const Index band = wick_divide(batch, launch.grid[WICK_BAND]);
        first_line[WICK_X] =
            (band * (Index)launch.grid[WICK_TILE_IN_BAND].extent + in_band) * tile.rows;
        const bool is_there =
            first_line[WICK_X] < extent(WICK_ROWS); /* the last band may be short */
        pick = !is_there ? -1 : launch.picks ? launch.picks[first_line[WICK_X] / tile.rows] : 0;
        first_term = split * (Index)launch.split_depth;
        end_term = min(first_term + (Index)launch.split_depth, extent(WICK_DEPTH));
    }

    __device__ __forceinline__ Index extent(int range) const {
        return (Index)launch.extents[range];
    }

    template <int range> __device__ __forceinline__ Index offset(Index number, int operand) const {
        constexpr bool is_general = tiling().is_general;
        constexpr int known_first = tiling().first_loops[range];
        constexpr int known_end = tiling().first_loops[range + 1];
        const int end = is_general ? launch.first_loops[range + 1] : known_end;
        Index total = 0;
        constexpr int unrolled =
            is_general ? 1 : WICK_LAUNCH_LOOPS; /* nvcc expands no macro below */
#pragma unroll unrolled
        for (int i = is_general ? launch.first_loops[range] : known_first; i < end; i++) {
            const Index counter = i + 1 < end ? wick_divide(number, launch.loops[i].by) : number;
            total += counter * (Index)launch.loops[i].strides[operand];
        }
        return total;
    }

    /* Of the block's matrix in an operand. */
    __device__ __forceinline__ Index origin(int operand) const {
        const Index picked =
            operand == WICK_W && launch.picks ? pick * (Index)launch.matrix_stride : 0;
        return (Index)launch.origins[operand] + offset<WICK_BATCH>(batch, operand) + picked;
    }

    template <int factor> __device__ __forceinline__ wick_element element() const {
        constexpr wick_element known = tiling().factors[factor].element;
        return known.size ? wick_element{known.encoding, known.size} : launch.elements[factor];
    }

    /* The number of one of the tile's lines, from which `width` are read. Past the last, those are
     * read again, so that nothing need be checked later. */
    template <int factor> __device__ __forceinline__ Index clamp(int line, int width = 1) const {
        return min(first_line[factor] + line, extent(WICK_ROWS + factor) - width);
    }

    template <int factor> __device__ __forceinline__ share line(int line, int width = 1) const {
        const Index number = clamp<factor>(line, width);
        return {origin(factor) + offset<WICK_ROWS + factor>(number, factor),
                is_padded<factor>
                    ? origin(WICK_POSITION) + offset<WICK_ROWS + factor>(number, WICK_POSITION)
                    : 0};
    }

    template <int factor> __device__ __forceinline__ share term(Index number) const {
        return {offset<WICK_DEPTH>(number, factor),
                is_padded<factor> ? offset<WICK_DEPTH>(number, WICK_POSITION) : 0};
    }

    template <int factor> static constexpr bool is_padded = tiling().factors[factor].is_padded;

    /* Every index is in range if each guard is set, and taking away the sizes clears them all. */
    template <int factor> __device__ __forceinline__ bool is_inside(share line, share term) const {
        const Index position = line.position + term.position;
        return !is_padded<factor> ||
               ((~position | (position - (Index)launch.sizes)) & (Index)launch.guards) == 0;
    }

    template <int factor>
    __device__ __forceinline__ const char *address(share line, share term) const {
        return launch.data[factor] + (Index)(line.offset + term.offset);
    }

    /* One element of a factor that has no padding. */
    template <int factor, class T>
    __device__ __forceinline__ T read(share line, Index number) const {
        wick_loaded<T, 1> loaded;
        loaded.load(address<factor>(line, term<factor>(number)), element<factor>(), true);
        return loaded.get(0, element<factor>());
    }
};
