/* A pack of adjacent columns of one row: where it lies in each operand, and how it moves.
 *
 * Where rows are adjacent and columns are not, an operand may be turned. As many threads as a pack
 * has lanes then take a square: each moves one column of all their rows, and shuffles transpose it.
 */

template <int operands> struct wick_row_layout { WICK_FOLD_PROBLEM(operands); };

/* A thread's sums over rows, of the outputs that are summed. */
template <class Op, class Class> struct wick_row_sums {
    typename Op::Sum at[Class::steps][Op::operands][Class::lanes];
};

template <class Op, class Class> struct wick_row_place {
    typedef typename Class::Index Index;
    enum : unsigned {
        lanes = Class::lanes,
        all = (1u << lanes) - 1
    };
    const wick_row_layout<Op::operands> &layout;
    char *at[Op::operands];
    int64_t column;
    unsigned real;          /* a bit for each lane that is in the row */
    const wick_bits *packs; /* of the inputs */
    int step;               /* of its round, or of a row that is held */
    wick_row_sums<Op, Class> *sums;

    __device__ __forceinline__ bool has(int lane) const {
        return Class::is_whole ? real != 0 : real >> lane & 1;
    }

    /* Whether a fold should take in a lane. It passes over a whole pack by itself. */
    __device__ __forceinline__ bool counts(int lane) const {
        return Class::is_whole || has(lane);
    }

    __device__ __forceinline__ int64_t stride(int operand, int side, int axis) const {
        return wick_stride_as<Index>(layout.stride[operand][side][axis]);
    }

    __device__ __forceinline__ int64_t column_stride(int operand) const {
        return Class::wide >> operand & 1    ? wick_operand_size<Op>(operand)
               : Class::level >> operand & 1 ? 0
                                             : stride(operand, 1, 0);
    }

    __device__ __forceinline__ void move(int side, int axis, Index places) {
#pragma unroll
        for (int i = 0; i < Op::operands; i++)
            at[i] += wick_signed(places) * stride(i, side, axis);
    }

    /* From the start of a row, to one of its packs. */
    __device__ __forceinline__ void move_to(Index pack, unsigned lead, bool exists) {
        const int rank = Class::rank ? Class::rank : layout.folded.rank;
        const Index own = rank == 1 ? pack : wick_divide(pack, layout.folded.at[0]);
        const auto first = wick_signed(own * lanes - lead);
        const auto columns = wick_signed((Index)layout.columns);
        real = !exists ? 0 : Class::is_whole ? all : wick_real_lanes<lanes>(first, columns);
        column = (rank == 1 ? 0 : (int64_t)(pack * (Index)layout.columns)) + first;
#pragma unroll
        for (int i = 0; i < Op::operands; i++)
            at[i] += first * column_stride(i);
        if (rank == 1)
            return;
#pragma unroll 1
        for (int axis = 1; axis + 1 < rank; axis++)
            move(1, axis, wick_divide(pack, layout.folded.at[axis]));
        move(1, rank - 1, pack);
    }

    /* Of the threads that take a square, how far apart they are, and which of them this is. So a
     * warp's neighbours move neighbouring bytes. */
    __device__ __forceinline__ unsigned apart_bits() const {
        return min(layout.sharing.inner_bits, 5u) - (__ffs(lanes) - 1);
    }

    __device__ __forceinline__ unsigned turn() const {
        return threadIdx.x >> apart_bits() & lanes - 1;
    }

    /* The row of the block that this thread gets, in place of the one that it is numbered with. */
    __device__ __forceinline__ unsigned turned_row(unsigned row) const {
        const unsigned apart = 1u << apart_bits();
        return (row & -(apart * lanes)) + (row & apart - 1) * lanes + turn();
    }

    __device__ __forceinline__ void transpose(wick_bits &pack, int size) const {
#pragma unroll
        for (int bit = 0; 1u << bit < lanes; bit++) {
            const int bytes = size << bit, partner = 1 << bit << apart_bits();
            const bool is_later = threadIdx.x & partner;
#pragma unroll
            for (int i = 0; i < WICK_PACK_BYTES / 4; i++) {
                uint32_t &low = pack.word[i], &high = pack.word[(i + bytes / 4) % 4];
                if (i * 4 >= size * (int)lanes || i & bytes / 4)
                    continue;
                const uint32_t other =
                    __shfl_xor_sync(~0u, bytes < 4 || is_later ? low : high, partner);
                if (bytes == 1)
                    low = __byte_perm(low, other, is_later ? 0x3715 : 0x6240);
                else if (bytes == 2)
                    low = __byte_perm(low, other, is_later ? 0x3276 : 0x5410);
                else
                    low = is_later ? other : low, high = is_later ? high : other;
            }
        }
    }

    WICK_INLINE bool is_turned(int operand) {
        return Class::turned >> operand & 1;
    }

    __device__ __forceinline__ bool is_wide(int operand) const {
        return lanes == 1 || (Class::is_general ? layout.wide : Class::wide) >> operand & 1;
    }

    __device__ __forceinline__ bool is_full() const {
        return Class::is_whole ? real != 0 : real == all;
    }

    /* Whether an operand that is neither turned nor level moves an element at a time. */
    __device__ __forceinline__ bool is_piecemeal(int operand) const {
        return !is_wide(operand) || (!Class::is_whole && lanes > 1 && real != all && real != 0);
    }

    __device__ __forceinline__ char *turned_address(int operand) const {
        return at[operand] + (int)turn() * (stride(operand, 1, 0) - wick_operand_size<Op>(operand));
    }

    /* Starts the loads that take one access. */
    __device__ __forceinline__ void fetch(int operand, wick_bits &pack) const {
        const int size = wick_operand_size<Op>(operand);
        pack = {};
        if (WICK_IS_NUMBER(operand))
            return;
        if (is_turned(operand)) {
            if (has(turn()))
                pack.read(turned_address(operand), size * lanes);
        } else if (Class::level >> operand & 1) {
            if (real)
                pack.read(at[operand], size);
        } else if (is_wide(operand) && is_full()) {
            pack.read(at[operand], size * lanes);
        }
    }

    /* Does the rest, which waits for those. */
    __device__ __forceinline__ void complete(int operand, wick_bits &pack) const {
        const int size = wick_operand_size<Op>(operand);
        pack.seal(size * lanes);
        if (WICK_IS_NUMBER(operand))
            pack = wick_bits::of_number(at[operand], size);
        else if (is_turned(operand))
            transpose(pack, size);
        else if (Class::level >> operand & 1)
            pack = pack.spread(size);
        else if (is_piecemeal(operand))
            pack.gather<lanes>(at[operand], size, column_stride(operand), real);
    }

    template <class T> __device__ __forceinline__ wick_pack<T, lanes> load(int operand) const {
        return packs[operand].template as<T, lanes>();
    }

    template <class T>
    __device__ __forceinline__ void store(int operand, const wick_pack<T, lanes> &results) const {
        wick_bits pack = wick_bits::of(results);
        if (is_turned(operand)) {
            transpose(pack, sizeof(T));
            if (has(turn()))
                pack.write(turned_address(operand), sizeof results);
        } else if (is_wide(operand) && is_full()) {
            pack.write(at[operand], sizeof results);
        } else if (is_piecemeal(operand)) {
            pack.scatter<lanes>(at[operand], sizeof(T), column_stride(operand), real);
        }
    }

    /* Of a gradient, whose `terms` are its results before they were rounded to a half. */
    template <class T, class Term>
    __device__ __forceinline__ void store(int operand, const wick_pack<T, lanes> &results,
                                          const Term (&terms)[lanes]) const {
        if (!(Class::summed >> operand & 1))
            return store(operand, results);
#pragma unroll
        for (int own = 0; own < Class::steps; own++)
#pragma unroll
            for (int i = 0; i < lanes; i++)
                sums->at[own][operand][i] += real && own == step ? terms[i] : 0;
    }

    /* `to` is the start of a dense row of sums. */
    __device__ __forceinline__ void store_sums(int operand, char *to, int size) const {
        const int count = min((int)lanes, WICK_PACK_BYTES / size);
#pragma unroll
        for (int first = 0; first < lanes; first += count) {
            wick_bits pack = {};
#pragma unroll
            for (int i = 0; i < count; i++) {
                const auto sum = sums->at[step][operand][first + i];
                pack.take(size, i,
                          size == 8 ? wick_bits::of(wick_pack<double, 1>{{(double)sum}})
                                    : wick_bits::of(wick_pack<float, 1>{{(float)sum}}),
                          0);
            }
            pack.write(to + (column + first) * size, count * size);
        }
    }

    __device__ __forceinline__ void prefetch(int operand) const {
        if (real)
            asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(at[operand])));
    }
};
