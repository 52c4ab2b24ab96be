/* The skeleton of sort, argsort and topk. Blocks sort tiles of each row in shared memory, and
 * rounds of merges join them. Every run is cut to the items that are kept. Items hold their index,
 * so no two are equal, and the last step fetches values by it. */
#include "cuda/single.h"
#include "sort_problem.h"

/* For keys of up to 32 bits, in rows of fewer than 2^32. */
struct wick_item32 {
    uint64_t word;

    WICK_INLINE wick_item32 make(int64_t key, uint64_t index) {
        return {(uint64_t)(key + 0x80000000) << 32 | index};
    }
    WICK_INLINE wick_item32 last() {
        return {~0ull};
    }
    __device__ __forceinline__ uint64_t index() const {
        return (uint32_t)word;
    }
    __device__ __forceinline__ bool operator<(const wick_item32 &other) const {
        return word < other.word;
    }
};

struct alignas(16) wick_item64 {
    int64_t key;
    uint64_t place;

    WICK_INLINE wick_item64 make(int64_t key, uint64_t index) {
        return {key, index};
    }
    WICK_INLINE wick_item64 last() {
        return {0x7fffffffffffffff, ~0ull};
    }
    __device__ __forceinline__ uint64_t index() const {
        return place;
    }
    __device__ __forceinline__ bool operator<(const wick_item64 &other) const {
        return key < other.key || (key == other.key && place < other.place);
    }
};

WICK_INLINE uint64_t wick_fewer(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

/* Where a row starts in each operand. */
struct wick_sort_row {
    char *start[3];

    __device__ __forceinline__ wick_sort_row(const wick_sort_problem &job, uint64_t row)
        : start{job.data[0], job.data[1], job.data[2]} {
#pragma unroll 1
        for (int axis = 0; row > 0; axis++) {
            const uint64_t rest = axis + 1 < job.rank ? row / job.size[axis] : 0;
#pragma unroll
            for (int i = 0; i < 3; i++)
                start[i] += (int64_t)(row - rest * job.size[axis]) * job.stride[i][axis];
            row = rest;
        }
    }

    template <class T>
    __device__ __forceinline__ T &at(const wick_sort_problem &job, int operand,
                                     uint64_t index) const {
        return *(T *)(start[operand] + (int64_t)index * job.step[operand]);
    }
};

/* Stores item `place` of a row's runs. */
template <class Op, class Item>
WICK_INLINE void wick_sort_put(const wick_sort_problem &job, uint64_t row,
                               const wick_sort_row &starts, uint64_t place, Item item) {
    using Bits = typename Op::Bits;
    if (job.to) {
        ((Item *)job.to)[row * job.pitch + place] = item;
        return;
    }
    if (job.data[1])
        starts.at<Bits>(job, 1, place) = starts.at<Bits>(job, 0, item.index());
    if (job.data[2])
        starts.at<uint64_t>(job, 2, place) = item.index();
}

template <class Item> WICK_INLINE void wick_order_pair(Item &low, Item &high) {
    const Item a = low, b = high;
    if (b < a)
        low = b, high = a;
}

/* A bitonic sort of each `span` items, which ignores all but the first `window` of any run. Sizes
 * are powers of two, and are held as their logarithms. */
template <class Item> WICK_INLINE void wick_sort_spans(Item *items, int span, int window) {
#pragma unroll 1
    for (int size = 1; size <= span; size++) {
        const int half = min(size - 1, window), live = min(size, window);
        const unsigned groups = WICK_SORTED_ITEMS >> size;
        __syncthreads();
#pragma unroll 1
        for (unsigned pair = threadIdx.x; pair < groups << half; pair += blockDim.x) {
            Item *group = items + (pair >> half << size);
            const unsigned mask = (1u << half) - 1;
            wick_order_pair(group[pair & mask], group[(1u << (size - 1)) + (~pair & mask)]);
        }
#pragma unroll 1
        for (unsigned gap = 1u << half >> 1; gap > 0; gap /= 2) {
            __syncthreads();
#pragma unroll 1
            for (unsigned pair = threadIdx.x; pair < groups << (live - 1); pair += blockDim.x) {
                const unsigned own = pair & ((1u << (live - 1)) - 1);
                Item *low = items + (pair >> (live - 1) << size) + own + (own & -gap);
                wick_order_pair(low[0], low[gap]);
            }
        }
    }
    __syncthreads();
}

template <class Op, class Item> WICK_INLINE void wick_sort_tiles(const wick_sort_problem &job) {
    __shared__ Item items[WICK_SORTED_ITEMS];
    const uint64_t runs = (job.length - 1) / job.span + 1, keep = wick_fewer(job.span, job.kept);
    const int span = 64 - __clzll(job.span - 1), window = 64 - __clzll(keep - 1);
#pragma unroll 1
    for (uint64_t first = (uint64_t)blockIdx.x * (WICK_SORTED_ITEMS >> span);
         first < job.rows * runs; first += (uint64_t)gridDim.x * (WICK_SORTED_ITEMS >> span)) {
        /* The first turn loads, and the second stores. */
#pragma unroll 1
        for (int turn = 0; turn < 2; turn++) {
#pragma unroll 1
            for (unsigned slot = threadIdx.x; slot < WICK_SORTED_ITEMS; slot += blockDim.x) {
                const uint64_t number = first + (slot >> span), place = slot & (job.span - 1);
                const uint64_t row = runs == 1 ? number : number / runs, run = number - row * runs;
                const uint64_t index = run * job.span + place;
                if (row >= job.rows || index >= job.length || (turn == 1 && place >= keep)) {
                    items[slot] = Item::last();
                    continue;
                }
                const wick_sort_row starts(job, row);
                if (turn == 1) {
                    wick_sort_put<Op>(job, row, starts, run * keep + place, items[slot]);
                    continue;
                }
                const auto bits = starts.at<typename Op::Bits>(job, 0, index);
                items[slot] = Item::make(
                    wick_map_one<typename Op::Encode, typename Op::Key>(bits, &job.flip), index);
            }
            if (turn == 0)
                wick_sort_spans(items, span, window);
        }
    }
}

/* How many of the first `count` items that two runs merge into come from `a`. */
template <class Item>
WICK_INLINE uint64_t wick_merge_split(const Item *a, uint64_t a_count, const Item *b,
                                      uint64_t b_count, uint64_t count) {
    uint64_t low = count > b_count ? count - b_count : 0, high = wick_fewer(count, a_count);
    while (low < high) {
        const uint64_t middle = (low + high) / 2;
        if (a[middle] < b[count - 1 - middle])
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

template <class Op, class Item> WICK_INLINE void wick_merge_runs(const wick_sort_problem &job) {
    const uint64_t half = job.span / 2, runs = (job.length - 1) / job.span + 1;
    const uint64_t keep = wick_fewer(job.span, job.kept), half_keep = wick_fewer(half, job.kept);
    const uint64_t pieces = (keep - 1) / WICK_MERGED_ITEMS + 1;
#pragma unroll 1
    for (uint64_t task = (uint64_t)blockIdx.x * blockDim.x + threadIdx.x;
         task < job.rows * runs * pieces; task += (uint64_t)gridDim.x * blockDim.x) {
        const uint64_t row = task / pieces / runs, run = task / pieces % runs;
        const uint64_t left = job.length - run * job.span,
                       first = task % pieces * WICK_MERGED_ITEMS;
        const uint64_t a_count = wick_fewer(left, half_keep);
        const uint64_t b_count = left > half ? wick_fewer(left - half, half_keep) : 0;
        const uint64_t end = wick_fewer(wick_fewer(left, keep), first + WICK_MERGED_ITEMS);
        if (first >= end)
            continue;
        const Item *a = (const Item *)job.from + row * job.pitch + 2 * run * half_keep;
        const Item *b = a + half_keep;
        const wick_sort_row starts(job, job.to ? 0 : row);
        uint64_t i = wick_merge_split(a, a_count, b, b_count, first);
#pragma unroll 1
        for (uint64_t place = first; place < end; place++) {
            const Item one = i < a_count ? a[i] : Item::last();
            const Item other = place - i < b_count ? b[place - i] : Item::last();
            i += one < other;
            wick_sort_put<Op>(job, row, starts, run * keep + place, one < other ? one : other);
        }
    }
}

#define WICK_SORT_KERNEL(Op, variant, body, Item)                                                  \
    extern "C" __global__ void Op##_##variant(const __grid_constant__ wick_sort_problem job) {     \
        body<Op, Item>(job);                                                                       \
    }

#define WICK_sort32(Op) WICK_SORT_KERNEL(Op, sort32, wick_sort_tiles, wick_item32)
#define WICK_sort64(Op) WICK_SORT_KERNEL(Op, sort64, wick_sort_tiles, wick_item64)
#define WICK_merge32(Op) WICK_SORT_KERNEL(Op, merge32, wick_merge_runs, wick_item32)
#define WICK_merge64(Op) WICK_SORT_KERNEL(Op, merge64, wick_merge_runs, wick_item64)
