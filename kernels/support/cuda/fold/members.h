/* The threads of a block that share a row, and how they join their totals: by shuffles within a
 * warp, and through shared memory beyond it. Every thread of the block must take part. */
#include "cuda/words.h"

/* Without a branch, into which the compiler would move a term, out of a later pass's reach. */
template <class State> WICK_INLINE State wick_choose(bool takes_first, State first, State second) {
    wick_state_words<State> chosen = {first}, other = {second};
#pragma unroll
    for (int i = 0; i < chosen.count; i++)
        chosen.at[i] = takes_first ? chosen.at[i] : other.at[i];
    return chosen.state();
}

template <class Op, class Class> struct wick_members {
    const wick_row_sharing &sharing;

    __device__ __forceinline__ uint32_t warp_bits() const {
        return Class::fills_warps ? 31 : sharing.warp_bits;
    }

    __device__ __forceinline__ bool is_across() const {
        return Class::is_general ? sharing.is_across : Class::is_across;
    }

    __device__ __forceinline__ bool spans_warps() const {
        return (Class::is_general || Class::is_across || Class::fills_warps) && sharing.warps > 1;
    }

    __device__ __forceinline__ uint32_t inner() const {
        return threadIdx.x & (1u << sharing.inner_bits) - 1;
    }

    __device__ __forceinline__ uint32_t member() const {
        return is_across() ? threadIdx.x >> sharing.inner_bits : inner();
    }

    __device__ __forceinline__ uint32_t row() const {
        return is_across() ? inner() : threadIdx.x >> sharing.inner_bits;
    }

    /* Which of its row's warps this thread is in. */
    __device__ __forceinline__ uint32_t warp() const {
        return threadIdx.x >> (is_across() ? max(sharing.inner_bits, 5u) : 5);
    }

    /* Where a warp leaves a word of its total for this thread's row. */
    __device__ __forceinline__ uint32_t &board(int word, uint32_t of_warp) const {
        __shared__ uint32_t
            board[Op::carried][Class::is_general || Class::is_across ? Class::threads : 32];
        return board[word][is_across() ? (of_warp << sharing.inner_bits) + inner() : of_warp];
    }

    template <class State> __device__ __forceinline__ void post(const State &total) const {
        const wick_state_words<State> own = {total};
        __syncthreads(); /* all have read what was there */
#pragma unroll
        for (int i = 0; i < own.count; i++)
            if ((threadIdx.x & warp_bits()) == 0)
                board(i, warp()) = own.at[i];
        __syncthreads();
    }

    template <class State> __device__ __forceinline__ State posted(uint32_t of_warp) const {
        wick_state_words<State> other;
#pragma unroll
        for (int i = 0; i < other.count; i++)
            other.at[i] = board(i, of_warp);
        return other.state();
    }

    /* Only the first member of the warp is sure to get the total's very bits. */
    template <bool is_unrolled, class State, class Combine>
    __device__ __forceinline__ State reduce_warp(State total, Combine combine) const {
#pragma unroll(is_unrolled ? 5 : 1)
        for (int i = 0; i < 5; i++)
            if (warp_bits() >> i & 1)
                total = combine(total, wick_exchange(total, 1 << i));
        return total;
    }

    /* The total of all the members' states. */
    template <bool is_unrolled, class State, class Combine>
    __device__ __forceinline__ State reduce(State total, const State &identity,
                                            Combine combine) const {
        total = reduce_warp<is_unrolled>(total, combine);
        if (spans_warps()) {
            post(total);
            if (is_across()) {
                total = posted<State>(0);
#pragma unroll 1
                for (uint32_t other = 1; other < sharing.warps; other++)
                    total = combine(total, posted<State>(other));
                return total;
            }
            const uint32_t other = threadIdx.x % 32;
            total = reduce_warp<is_unrolled>(
                other < sharing.warps ? posted<State>(other) : identity, combine);
        }
        return wick_shuffle(total, threadIdx.x & ~warp_bits());
    }

    /* The same in order. `before` goes from an identity to the total of the earlier members. */
    template <class State, class Combine>
    __device__ __forceinline__ State scan(State total, State &before, Combine combine) const {
#pragma unroll 1
        for (uint32_t bit = warp_bits() & -warp_bits(); bit & warp_bits(); bit *= 2) {
            const State other = wick_exchange(total, bit);
            const bool is_later = threadIdx.x & bit;
            before = is_later ? combine(other, before) : before;
            total = combine(is_later ? other : total, is_later ? total : other);
        }
        if (!spans_warps())
            return total;
        post(total);
        total = posted<State>(0);
#pragma unroll 1
        for (uint32_t other = 1; other < sharing.warps; other++) {
            before = other == warp() ? combine(total, before) : before;
            total = combine(total, posted<State>(other));
        }
        return total;
    }

    /* Whether something is true of any row whose threads join totals along with this one's. */
    __device__ __forceinline__ bool any(bool is_true) const {
        return is_across() && spans_warps() ? __syncthreads_or(is_true) : __any_sync(~0u, is_true);
    }
};
