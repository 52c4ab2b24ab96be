/* The skeleton of sort, argsort and topk. A network sorts short rows in shared memory. Long ones
 * are sorted by radix, unless few of their elements are kept: then those are selected. */
#define WICK_RADIX_ROW(Op) wick_sequence<Op>

#include "cuda/radix.h"
#include "cuda/single.h"
#include "sort_problem.h"

/* One row of each operand. The radix sort's items hold elements' own bits, so that -0 and NaNs come
 * through it. The network's hold keys, and the elements are fetched again. */
template <class Op> struct wick_sequence {
    using Bits = typename Op::Bits;
    using Key = typename Op::Key;
    static constexpr bool has_ends = true;
    using Job = wick_sort_problem;
    const Job &job;
    char *start[3];

    __device__ __forceinline__ wick_sequence(const Job &job, uint64_t row)
        : job(job), start{job.data[0], job.data[1], job.data[2]} {
#pragma unroll 1
        for (int axis = 0; axis < (int)job.rank; axis++) {
            const uint64_t position = wick_divide(row, job.size[axis]);
#pragma unroll
            for (int i = 0; i < 3; i++)
                start[i] += (int64_t)position * job.stride[i][axis];
        }
    }

    template <class T> __device__ __forceinline__ T &at(int operand, uint64_t place) const {
        return *(T *)(start[operand] + (int64_t)place * job.step[operand]);
    }

    template <class Item> __device__ __forceinline__ auto order(const Item &item) const {
        const wick_word flip = job.flip;
        const uint64_t key =
            (uint64_t)wick_map_one<typename Op::Encode, Key>((uint64_t)item.key, &flip) +
            (1ull << (8 * sizeof(Bits) - 1));
        if constexpr (sizeof(Key) == 4)
            return (uint32_t)key;
        else
            return key;
    }

    template <class Item> __device__ __forceinline__ Item read(uint64_t place) const {
        return Item::make(at<Bits>(0, place), place);
    }

    template <class Item> __device__ __forceinline__ void write(uint64_t place, Item item) const {
        if (place >= job.kept)
            return;
        if (job.data[1])
            at<Bits>(1, place) = (Bits)item.key;
        if (job.data[2])
            at<uint64_t>(2, place) = item.index;
    }

    template <class Item> __device__ __forceinline__ Item read_key(uint64_t place) const {
        return Item::make(order(read<Item>(place)), place);
    }

    template <class Item> __device__ __forceinline__ void fetch(uint64_t place, Item item) const {
        write(place, job.data[1] ? read<Item>(item.index) : item);
    }
};

/* The bits that numbers below `count` need. */
WICK_INLINE int wick_bits_for(unsigned count) {
    return 32 - __clz(count - 1);
}

template <class Item> WICK_INLINE void wick_order_pair(Item &low, Item &high) {
    const Item a = low, b = high;
    if (b < a)
        low = b, high = a;
}

/* A bitonic sort of each `span` of `count` items, which ignores all but the first `window` of any
 * run. Those two are the logarithms of sizes. It starts and ends with a barrier. */
template <class Item>
WICK_INLINE void wick_sort_spans(Item *items, unsigned count, int span, int window) {
#pragma unroll 1
    for (int size = 1; size <= span; size++) {
        const int half = min(size - 1, window), live = min(size, window);
        const unsigned groups = count >> size;
        __syncthreads();
#pragma unroll 1
        for (unsigned pair = threadIdx.x; pair < groups << half; pair += WICK_SORT_THREADS) {
            Item *group = items + (pair >> half << size);
            const unsigned mask = (1u << half) - 1;
            wick_order_pair(group[pair & mask], group[(1u << (size - 1)) + (~pair & mask)]);
        }
#pragma unroll 1
        for (unsigned gap = 1u << half >> 1; gap > 0; gap /= 2) {
            __syncthreads();
#pragma unroll 1
            for (unsigned pair = threadIdx.x; pair < groups << (live - 1);
                 pair += WICK_SORT_THREADS) {
                const unsigned own = pair & ((1u << (live - 1)) - 1);
                Item *low = items + (pair >> (live - 1) << size) + own + (own & -gap);
                wick_order_pair(low[0], low[gap]);
            }
        }
    }
    __syncthreads();
}

extern __shared__ wick_item<uint64_t> wick_sort_room[];

/* A block sorts as many whole rows as it has room for. */
template <class Row, class Item> WICK_INLINE void wick_sort_rows(const wick_sort_problem &job) {
    Item *const items = (Item *)wick_sort_room;
    const int span = wick_bits_for((unsigned)job.length), rows = wick_bits_for(job.room) - span;
#pragma unroll 1
    for (uint64_t first = (uint64_t)blockIdx.x << rows; first < job.rows;
         first += (uint64_t)gridDim.x << rows) {
        /* The first turn loads, and the second stores. */
#pragma unroll
        for (int turn = 0; turn < 2; turn++) {
#pragma unroll 1
            for (unsigned i = threadIdx.x; i < job.room; i += WICK_SORT_THREADS) {
                const unsigned own = job.is_across ? i & ((1u << rows) - 1) : i >> span;
                const unsigned place = job.is_across ? i >> rows : i & ((1u << span) - 1);
                Item &item = items[(own << span) + place];
                if (first + own >= job.rows || place >= (turn == 0 ? job.length : job.kept))
                    item = Item::last();
                else if (turn == 0)
                    item = Row(job, first + own).template read_key<Item>(place);
                else
                    Row(job, first + own).fetch(place, item);
            }
            if (turn == 0)
                wick_sort_spans(items, job.room, span, wick_bits_for((unsigned)job.kept));
        }
    }
}

/* Leaves the best of `count` items first, in order. If they are too few, `last` follows them. */
template <class Item> WICK_INLINE void wick_keep_best(Item *items, unsigned count, unsigned kept) {
    const int span = wick_bits_for(max(count, kept));
#pragma unroll 1
    for (unsigned i = count + threadIdx.x; i < 1u << span; i += WICK_SORT_THREADS)
        items[i] = Item::last();
    wick_sort_spans(items, 1u << span, span, wick_bits_for(kept));
}

/* A block reads its part once, and holds only the items that beat the worst that it would keep so
 * far. They arrive in any order, but no two are equal, so the result is always the same. */
template <class Row, class Item> WICK_INLINE void wick_select(const wick_sort_problem &job) {
    enum {
        HELD = WICK_SIFTED_ITEMS / WICK_SORT_THREADS
    };
    __shared__ unsigned count;
    Item *const items = (Item *)wick_sort_room;
    const unsigned kept = (unsigned)job.kept;
#pragma unroll 1
    for (uint64_t task = blockIdx.x; task < job.rows * job.parts.extent; task += gridDim.x) {
        uint64_t number = task;
        const uint64_t start = wick_divide(number, job.parts) * job.span;
        const uint64_t end = min(job.length, start + job.span);
        const Row row(job, number);
        Item bound = Item::last();
        if (threadIdx.x == 0)
            count = 0;
#pragma unroll 1
        for (uint64_t first = start; first < end; first += WICK_SIFTED_ITEMS) {
            const unsigned left = (unsigned)min(end - first, (uint64_t)WICK_SIFTED_ITEMS);
            const auto place = [&](int i) {
                return first + min(i * WICK_SORT_THREADS + threadIdx.x, left - 1);
            };
            Item held[HELD];
            if (job.from) {
#pragma unroll
                for (int i = 0; i < HELD; i++)
                    held[i] = ((const Item *)job.from)[number * job.length + place(i)];
            } else {
#pragma unroll
                for (int i = 0; i < HELD; i++)
                    held[i] = row.template read_key<Item>(place(i));
            }
            __syncthreads();
#pragma unroll
            for (int i = 0; i < HELD; i++)
                if (i * WICK_SORT_THREADS + threadIdx.x < left && held[i] < bound)
                    items[atomicAdd(&count, 1)] = held[i];
            __syncthreads();
            const unsigned found = count;
            if (found + WICK_SIFTED_ITEMS > job.room || first + left == end) {
                wick_keep_best(items, found, kept);
                bound = items[kept - 1];
                if (threadIdx.x == 0)
                    count = kept;
            }
        }
#pragma unroll 1
        for (unsigned i = threadIdx.x; i < kept; i += WICK_SORT_THREADS) {
            if (job.to)
                ((Item *)job.to)[task * kept + i] = items[i];
            else
                row.fetch(i, items[i]);
        }
    }
}

#define WICK_SORT_KERNEL(Op, variant, body, Word)                                                  \
    extern "C" __global__ void Op##_##variant(const __grid_constant__ wick_sort_problem job) {     \
        body<wick_sequence<Op>, wick_item<Word>>(job);                                             \
    }

#define WICK_network32(Op) WICK_SORT_KERNEL(Op, network32, wick_sort_rows, uint32_t)
#define WICK_network64(Op) WICK_SORT_KERNEL(Op, network64, wick_sort_rows, uint64_t)
#define WICK_select32(Op) WICK_SORT_KERNEL(Op, select32, wick_select, uint32_t)
#define WICK_select64(Op) WICK_SORT_KERNEL(Op, select64, wick_select, uint64_t)
