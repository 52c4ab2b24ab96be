/* The CUDA skeleton for ops on rows.
 *
 * Some of a block's threads, its members, share a row, and each takes a pack of adjacent columns at
 * a time. They join their totals by shuffles within a warp, and through shared memory beyond it. A
 * long row is cut into parts for several blocks. Then each pass is a launch, which leaves its
 * parts' totals for the later ones to join. There are no atomics, so every total is made in one
 * fixed order. */
#include "cuda.h"
#include "fold_problem.h"

template <int operands> struct wick_row_layout { WICK_FOLD_PROBLEM(operands); };

/* The place on an axis, which it takes out of `rest`. */
WICK_INLINE uint64_t wick_take_place(const wick_fold_axes &axes, int axis, uint64_t &rest) {
    const uint64_t whole = rest;
    rest = axis + 1 == (int)axes.rank
               ? 0
               : (wick_multiply_high(whole, axes.multiplier[axis]) + whole) >> axes.shift[axis];
    return whole - rest * axes.size[axis];
}

/* Where one pack lies in each operand. Only its first `count` lanes are real. */
template <int operands, int lanes> struct wick_row_place {
    const wick_row_layout<operands> &layout;
    char *at[operands];
    int64_t column;
    int count;

    __device__ __forceinline__ void move(int side, int axis, uint64_t places) {
#pragma unroll
        for (int i = 0; i < operands; i++)
            at[i] += (int64_t)places * layout.stride[i][side][axis];
    }

    template <class T> __device__ __forceinline__ wick_pack<T, lanes> load(int operand) const {
        if (count == lanes && (layout.wide >> operand & 1))
            return *(const wick_pack<T, lanes> *)at[operand];
        wick_pack<T, lanes> pack = {};
#pragma unroll
        for (int i = 0; i < lanes; i++)
            if (i < count)
                pack.lane[i] = *(const T *)(at[operand] + i * layout.stride[operand][1][0]);
        return pack;
    }

    template <class T>
    __device__ __forceinline__ void store(int operand, const wick_pack<T, lanes> &pack) const {
        if (count == lanes && (layout.wide >> operand & 1)) {
            *(wick_pack<T, lanes> *)at[operand] = pack;
            return;
        }
#pragma unroll
        for (int i = 0; i < lanes; i++)
            if (i < count)
                *(T *)(at[operand] + i * layout.stride[operand][1][0]) = pack.lane[i];
    }
};

/* What the thread whose number differs by `bit` has. Every thread of the block must call it. */
template <class State> WICK_INLINE State wick_exchange(const State &own, unsigned bit) {
    enum {
        words = sizeof(State) / 4
    };
    __shared__ uint32_t board[words][WICK_ROW_THREADS];
    union {
        State state;
        uint32_t word[words];
    } other = {own};
#pragma unroll
    for (int i = 0; i < words; i++)
        if (bit < 32)
            other.word[i] = __shfl_xor_sync(0xffffffff, other.word[i], bit);
        else
            board[i][threadIdx.x] = other.word[i];
    if (bit >= 32) {
        __syncthreads();
#pragma unroll
        for (int i = 0; i < words; i++)
            other.word[i] = board[i][threadIdx.x ^ bit];
        __syncthreads();
    }
    return other.state;
}

/* One thread's share of one part of a row. */
template <int operands, int pack_lanes> struct wick_row {
    enum {
        lanes = pack_lanes
    };
    typedef wick_row_place<operands, lanes> Place;
    const wick_row_layout<operands> &layout;
    Place start;
    uint64_t row, part, first, end; /* the part's packs */
    unsigned member, nearest;       /* the least bit in which members' numbers differ */
    unsigned pass;
    bool is_real; /* a block's last rows may be past the op's, but still take part in exchanges */

    __device__ __forceinline__ Place find(uint64_t pack) const {
        Place place = start;
        if (!is_real || pack >= end)
            return place;
        const uint64_t column = wick_take_place(layout.folded, 0, pack) * lanes;
        place.count = layout.columns - column < lanes ? (int)(layout.columns - column) : lanes;
        place.column = (int64_t)(pack * layout.columns + column);
        place.move(1, 0, column);
#pragma unroll 1
        for (int axis = 1; axis < (int)layout.folded.rank; axis++)
            place.move(1, axis, wick_take_place(layout.folded, axis, pack));
        return place;
    }

    /* The total of all the members' states, in order. `before` takes in those of earlier members.
     */
    template <class State, class Combine>
    __device__ __forceinline__ State join(State total, State &before, Combine combine) const {
#pragma unroll 1
        for (unsigned bit = nearest; bit < nearest * (unsigned)layout.members; bit *= 2) {
            const State other = wick_exchange(total, bit);
            const bool is_later = threadIdx.x & bit;
            before = is_later ? combine(other, before) : before;
            total = combine(is_later ? other : total, is_later ? total : other);
        }
        return total;
    }

    template <class State> __device__ __forceinline__ State &partial(uint64_t of_part) const {
        static_assert(sizeof(State) <= WICK_PARTIAL_BYTES, "the runtime leaves this much room");
        const uint64_t index = (pass * layout.kept.count + row) * layout.parts + of_part;
        return *(State *)(layout.partials + index * WICK_PARTIAL_BYTES);
    }

    /* The total of the first `parts` parts, which an earlier launch left. */
    template <class State, class Combine>
    __device__ __forceinline__ State recall(uint64_t parts, State identity, Combine combine) const {
        State total = identity, unused = identity;
#pragma unroll 1
        for (uint64_t done = 0; done < parts; done += layout.members) {
            const bool exists = is_real && done + member < parts;
            const State own = exists ? partial<State>(done + member) : identity;
            total = combine(total, join(own, unused, combine));
        }
        return total;
    }

    /* Whether this launch ends with the current pass. If so, its total is left for later ones. */
    template <class State> __device__ __forceinline__ bool ends_with(const State &total) {
        const bool ends = layout.parts > 1 && pass == layout.launch;
        if (ends && is_real && member == 0)
            partial<State>(part) = total;
        pass++;
        return ends;
    }

    /* Takes `total` from an identity to the row's, or returns false if that is for a later launch.
     */
    template <class State, class Combine, class Visit>
    __device__ __forceinline__ bool fold(State &total, Combine combine, Visit visit) {
        State identity = total;
        if (pass < layout.launch) {
            total = recall(layout.parts, identity, combine);
            return !ends_with(total);
        }
#pragma unroll 1
        for (uint64_t pack = first + member; pack < end;) {
            State inner = identity;
#pragma unroll 1
            for (int step = 0; step < WICK_ROW_STEPS && pack < end; step++, pack += layout.members)
                visit(find(pack), inner);
            total = combine(total, inner);
        }
        total = join(total, identity, combine);
        return !ends_with(total);
    }

    /* Whether the alarm is raised in any row whose threads exchange totals along with this one's.
     */
    __device__ __forceinline__ bool any(bool alarm) const {
        const unsigned end_bit = nearest * (unsigned)layout.members; /* past those of members */
        uint32_t found = __any_sync(0xffffffff, alarm && is_real);
#pragma unroll 1
        for (unsigned bit = 32; bit < WICK_ROW_THREADS && layout.members > 1 && end_bit > 32;
             bit *= 2)
            if (bit < nearest || bit >= end_bit)
                found |= wick_exchange(found, bit);
        return found;
    }

    /* Passes over a detour's folds, or returns false if this launch is for one of them. */
    __device__ __forceinline__ bool skip(unsigned folds) {
        pass += folds;
        return layout.parts == 1 || pass <= layout.launch;
    }

    template <class Visit> __device__ __forceinline__ void each(Visit visit) const {
#pragma unroll 1
        for (uint64_t pack = first + member; pack < end; pack += layout.members)
            visit(find(pack));
    }

    /* `read` gives a pack's terms, and `write` is given its steps. */
    template <class State, class Combine, class Read, class Write>
    __device__ __forceinline__ bool scan(State identity, Combine combine, Read read, Write write) {
        const bool only_totals = layout.parts > 1 && pass == layout.launch;
        State outer = recall(only_totals ? 0 : part, identity, combine), inner = identity;
#pragma unroll 1
        for (uint64_t pack = first, step = 1; pack < end; pack += layout.members, step++) {
            const Place place = find(pack + member);
            State steps[lanes], before = identity;
            read(place, steps);
#pragma unroll
            for (int i = 0; i < lanes; i++) {
                steps[i] = i < place.count ? steps[i] : identity;
                steps[i] = i > 0 ? combine(steps[i - 1], steps[i]) : steps[i];
            }
            const State total = join(steps[lanes - 1], before, combine);
            before = combine(inner, before);
#pragma unroll
            for (int i = 0; i < lanes; i++)
                steps[i] = combine(outer, combine(before, steps[i]));
            if (!only_totals)
                write(place, steps);
            inner = combine(inner, total);
            if (step % WICK_ROW_STEPS == 0)
                outer = combine(outer, inner), inner = identity;
        }
        return !ends_with(combine(outer, inner));
    }

    /* Writes a result that is one value for the row. */
    template <class T> __device__ __forceinline__ void put(int operand, T value) const {
        if (is_real && member == 0 && part == 0)
            *(T *)start.at[operand] = value;
    }
};

template <class Op>
WICK_INLINE void wick_rows(const wick_array<char *, Op::operands> &data, const wick_word *params,
                           const wick_row_layout<Op::operands> &layout) {
    const unsigned members = (unsigned)layout.members, rows = WICK_ROW_THREADS / members;
    const uint64_t blocks = (layout.kept.count + rows - 1) / rows * layout.launched_parts;
#pragma unroll 1
    for (uint64_t block = blockIdx.x; block < blocks; block += gridDim.x) {
        wick_row<Op::operands, Op::lanes> row = {layout, {layout}};
        row.nearest = layout.is_across ? rows : 1;
        row.member = threadIdx.x / row.nearest % members;
        row.part = block % layout.launched_parts;
        row.row = block / layout.launched_parts * rows +
                  (layout.is_across ? threadIdx.x % rows : threadIdx.x / members);
        row.is_real = row.row < layout.kept.count;
        row.first = row.part * layout.part_packs;
        row.end = row.first + layout.part_packs;
        row.end = row.end < layout.folded.count ? row.end : layout.folded.count;
#pragma unroll
        for (int i = 0; i < Op::operands; i++)
            row.start.at[i] = data.at[i];
        uint64_t rest = row.row;
#pragma unroll 1
        for (int axis = 0; axis < (int)layout.kept.rank; axis++)
            row.start.move(0, axis, wick_take_place(layout.kept, axis, rest));
        Op::run(row, params);
    }
}

#define WICK_rows(Op)                                                                              \
    extern "C" __global__ void Op##_rows(                                                          \
        const __grid_constant__ wick_array<char *, Op::operands> data,                             \
        const __grid_constant__ wick_array<wick_word, Op::words> params,                           \
        const __grid_constant__ wick_row_layout<Op::operands> layout) {                            \
        wick_rows<Op>(data, params.at, layout);                                                    \
    }
