/* The CUDA skeleton for ops on rows.
 *
 * Some of a block's threads, its members, share a row. In a round, each loads a few packs of
 * adjacent columns, and only then uses them. If one round takes the whole row, the row is held in
 * registers for every pass. A long row may instead be cut into parts for several blocks. Then each
 * pass is a launch, which leaves its parts' totals for the later ones to join. There are no
 * atomics, so every total is made in one fixed order. */
#include "cuda/bits.h"
#include "fold_problem.h"

#include "cuda/fold/members.h"
#include "cuda/fold/place.h"

/* The class of calls that a kernel serves. The planner may write a narrower one, whose members
 * kernels/engines/fold/cuda.c explains. This one serves them all. */
#ifndef WICK_HAS_ROW_CLASS
template <class Op> struct wick_row_class {
    typedef uint64_t Index;
    static constexpr int most = WICK_PACK_BYTES / Op::widest;
    static constexpr int lanes = most < WICK_ANY_ROW_LANES ? most : WICK_ANY_ROW_LANES;
    static constexpr int steps = WICK_ANY_ROW_STEPS, threads = WICK_ROW_THREADS, rank = 0;
    static constexpr bool is_general = true, is_across = false, holds = false, is_whole = false;
    static constexpr bool fills_warps = false;
    static constexpr unsigned wide = 0, turned = 0, level = 0, late = 0, summed = 0;
};
#define WICK_ROW_BOUNDS
#endif

/* One thread's share of one part of a row. A pass `reads` the inputs that have a bit there. A
 * detour is seldom taken, so it is kept small, and holds nothing: it loads a pack at a time. */
template <class Op, class Class> struct wick_row {
    typedef typename Class::Index Index;
    typedef wick_row_place<Op, Class> Place;
    enum {
        lanes = Class::lanes,
        steps = Class::steps,
        holds = Class::holds
    };
    const wick_row_layout<Op::operands> &layout;
    const wick_members<Op, Class> members;
    wick_bits (*packs)[Op::operands]; /* as a member, it would make reads of `layout` generic */
    Place start;
    Index row, part, first, end; /* the part's packs */
    unsigned lead, pass;
    bool is_real; /* a block's last rows may be past the op's, but still join totals */

    __device__ __forceinline__ void begin(const wick_array<char *, Op::operands> &data,
                                          Index block) {
        lead = pass = 0;
        part = Class::holds ? 0 : wick_divide(block, layout.launched_parts);
        first = part * (Index)layout.part_packs;
        end = (Index)layout.folded.count;
        end = Class::holds ? end : min(end, first + (Index)layout.part_packs);
        row = block * layout.sharing.rows +
              (Class::turned ? start.turned_row(members.row()) : members.row());
        is_real = row < (Index)layout.kept.count;
#pragma unroll
        for (int i = 0; i < Op::operands; i++)
            start.at[i] = data.at[i];
        Index rest = row;
        int axis = 0;
#pragma unroll 1
        for (; axis + 1 < layout.kept.rank; axis++)
            enter(axis, wick_divide(rest, layout.kept.at[axis]));
        enter(axis, rest);
    }

    __device__ __forceinline__ void enter(int axis, Index place) {
        start.move(0, axis, place);
        if (!Class::is_whole && !Class::is_general)
            lead = (lead + (unsigned)place * layout.lead[axis]) % lanes;
    }

    /* This thread's pack, at a step of the round that starts with the pack `round`. */
    __device__ __forceinline__ Place find(Index round, int step) const {
        const Index pack = round + members.member() + step * layout.sharing.members;
        Place place = start;
        place.move_to(pack, lead, is_real && pack < end);
        place.packs = packs[step];
        place.step = step;
        return place;
    }

    template <unsigned reads, int count>
    __device__ __forceinline__ void fetch(Index round, int from = 0) {
#pragma unroll
        for (int i = 0; i < Op::inputs; i++)
#pragma unroll
            for (int step = from; step < from + count; step++)
                if (reads >> i & 1)
                    find(round, step).fetch(i, packs[step][i]);
        /* This loop never runs. Without it ptxas uses the first loads before it issues the last. */
        while (count > 1 && layout.sharing.members == 0)
            __syncwarp();
#pragma unroll
        for (int i = 0; i < Op::inputs; i++)
#pragma unroll
            for (int step = from; step < from + count; step++)
                if (reads >> i & 1)
                    find(round, step).complete(i, packs[step][i]);
    }

    /* Visits this thread's packs in order, and calls `pause` after every so many terms, and at the
     * end. All the block's threads visit as many. */
    template <unsigned reads, bool is_detour, class Visit, class Pause>
    __device__ __forceinline__ void each(Visit visit, Pause pause) {
        if constexpr (Class::holds && !is_detour) {
#pragma unroll
            for (int step = 0; step < steps; step++) {
                fetch<reads & Class::late, 1>(0, step);
                visit(find(0, step));
            }
        } else {
            constexpr int count = is_detour ? 1 : steps, rounds = WICK_ROW_TERMS / (count * lanes);
            unsigned done = 0;
#pragma unroll 1
            for (Index round = first; round < end; round += count * layout.sharing.members) {
                fetch<reads, count>(round);
#pragma unroll
                for (int step = 0; step < count; step++) {
                    Place place = find(round, step);
                    place.step = Class::holds ? done : step;
                    visit(place);
                }
                if (++done % rounds == 0 && !Class::holds)
                    pause();
            }
        }
        pause();
    }

    template <unsigned reads, bool is_detour, class Visit>
    __device__ __forceinline__ void each(Visit visit) {
        each<reads, is_detour>(visit, [] {});
    }

    __device__ __forceinline__ bool is_cut() const {
        return !Class::holds && layout.parts > 1;
    }

    template <class State> __device__ __forceinline__ State &partial(Index of_part) const {
        static_assert(sizeof(State) <= WICK_PARTIAL_BYTES, "the planner leaves this much room");
        const uint64_t rows = layout.kept.count;
        State *all = (State *)(layout.partials + pass * rows * layout.parts * WICK_PARTIAL_BYTES);
        return all[members.is_across() ? of_part * rows + row : row * layout.parts + of_part];
    }

    /* The total of the first `parts` parts, which an earlier launch left. */
    template <class State, class Combine>
    __device__ __forceinline__ State recall(Index parts, State identity, Combine combine) const {
        const Index run = (Index)layout.recalled_parts, from = members.member() * run;
        const Index to = is_real ? min(from + run, parts) : 0;
        State total = identity;
#pragma unroll(Class::is_general ? 1 : 4)
        for (Index other = from; other < to; other++)
            total = combine(total, partial<State>(other));
        return members.scan(total, identity, combine);
    }

    /* Whether this launch ends with the current pass. If so, its total is left for later ones. */
    template <class State> __device__ __forceinline__ bool ends_with(const State &total) {
        const bool ends = is_cut() && pass == layout.launch;
        if (ends && is_real && members.member() == 0)
            partial<State>(part) = total;
        pass++;
        return ends;
    }

    /* Takes `total` from an identity to the row's, or returns false if that is for a later launch.
     */
    template <unsigned reads, bool is_detour, class State, class Combine, class Visit>
    __device__ __forceinline__ bool fold(State &total, Combine combine, Visit visit) {
        const State identity = total;
        if (is_cut() && pass < layout.launch) {
            total = recall((Index)layout.parts, identity, combine);
            return !ends_with(total);
        }
        State inner = identity;
        const auto take = [&](const Place &place) {
            State next = inner;
            visit(place, next);
            inner = wick_choose(!Class::is_whole || place.real, next, inner);
        };
        each<reads, is_detour>(take, [&] { total = combine(total, inner), inner = identity; });
        total =
            members.template reduce < !is_detour && !Class::is_general > (total, identity, combine);
        return !ends_with(total);
    }

    /* Whether the alarm is raised in any row whose threads join totals along with this one's. */
    __device__ __forceinline__ bool any(bool alarm) const {
        return members.any(alarm && is_real);
    }

    /* Passes over a detour's folds, or returns false if this launch is for one of them. */
    __device__ __forceinline__ bool skip(unsigned folds) {
        pass += folds;
        return !is_cut() || pass <= layout.launch;
    }

    /* `read` gives a pack's terms, and `write` is given their running totals. */
    template <unsigned reads, bool is_detour, class State, class Combine, class Read, class Write>
    __device__ __forceinline__ bool scan(State identity, Combine combine, Read read, Write write) {
        const bool only_totals = is_cut() && pass == layout.launch;
        State outer = is_cut() && !only_totals ? recall(part, identity, combine) : identity;
        State inner = identity;
        const auto visit = [&](const Place &place) {
            State totals[lanes], before = identity;
            read(place, totals);
#pragma unroll
            for (int i = 0; i < lanes; i++) {
                totals[i] = place.has(i) ? totals[i] : identity;
                totals[i] = i > 0 ? combine(totals[i - 1], totals[i]) : totals[i];
            }
            const State total = members.scan(totals[lanes - 1], before, combine);
            before = combine(inner, before);
#pragma unroll
            for (int i = 0; i < lanes; i++)
                totals[i] = combine(outer, combine(before, totals[i]));
            if (!only_totals)
                write(place, totals);
            inner = combine(inner, total);
        };
        each<reads, is_detour>(visit, [&] { outer = combine(outer, inner), inner = identity; });
        return !ends_with(outer);
    }

    /* Writes a result that is one value for the row. */
    template <class T> __device__ __forceinline__ void put(int operand, T value) const {
        if (is_real && members.member() == 0 && part == 0)
            *(T *)start.at[operand] = value;
    }

    /* Has the cache fetch another block's rows while this one's are worked on. */
    __device__ __forceinline__ void prefetch(const wick_array<char *, Op::operands> &data,
                                             Index block) const {
        wick_row next = *this;
        next.begin(data, block);
#pragma unroll
        for (int i = 0; i < Op::inputs; i++)
#pragma unroll
            for (int step = 0; step < steps; step++)
                if (!(Class::late >> i & 1))
                    next.find(0, step).prefetch(i);
    }

    __device__ __forceinline__ void store_sums(const wick_array<char *, Op::operands> &data) {
        const uint64_t group = (uint64_t)blockIdx.x * layout.sharing.rows + members.row();
        is_real = true;
#pragma unroll
        for (int i = Op::inputs; i < Op::operands; i++) {
            const int size = max(wick_operand_size<Op>(i), 4);
#pragma unroll
            for (int step = 0; step < steps; step++) {
                const Place place = find(0, step);
                if (Class::summed >> i & 1 && place.real)
                    place.store_sums(i, data.at[i] + group * layout.columns * size, size);
            }
        }
    }
};

/* A block that sums over rows takes several lots of them. Any other takes one. */
template <class Op, class Class>
WICK_INLINE void wick_rows(const wick_array<char *, Op::operands> &data, const wick_word *params,
                           const wick_row_layout<Op::operands> &layout) {
    wick_bits packs[Class::steps][Op::operands];
    wick_row_sums<Op, Class> sums = {};
    wick_row<Op, Class> row = {layout, {layout.sharing}, packs, {layout}};
    row.start.sums = &sums;
    typename Class::Index block = (typename Class::Index)layout.first_block + blockIdx.x;
#pragma unroll 1
    do {
        row.begin(data, block);
        block += gridDim.x;
        if constexpr (Class::holds)
            row.template fetch<~Class::late, Class::steps>(0);
        if constexpr (Class::summed != 0)
            row.prefetch(data, block);
        Op::run(row, params);
    } while (Class::summed && block * layout.sharing.rows < layout.kept.count);
    if constexpr (Class::summed != 0)
        row.store_sums(data);
}

#define WICK_rows(Op)                                                                              \
    extern "C" __global__ void WICK_ROW_BOUNDS Op##_rows(                                          \
        const __grid_constant__ wick_array<char *, Op::operands> data,                             \
        const __grid_constant__ wick_array<wick_word, Op::words> params,                           \
        const __grid_constant__ wick_row_layout<Op::operands> layout) {                            \
        wick_rows<Op, wick_row_class<Op>>(data, params.at, layout);                                \
    }
