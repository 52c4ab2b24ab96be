/* A stable radix sort, from the least significant digit. In each pass, blocks count the digits of
 * their parts, a scan sums the counts, and blocks place their items. No block waits for another.
 *
 * It is instantiated with a Row, which is made from the kernel's job and a row's number, and has:
 *   order(item)        an unsigned key
 *   has_ends           whether the first and last passes use these two, rather than the buffers:
 *   read<Item>(place), write(place, item) */
#include "cuda/item.h"
#include "radix_problem.h"

enum {
    WICK_RADIX_WARPS = WICK_DIGITS / 32,
    WICK_RADIX_HELD = WICK_RADIX_TILE / WICK_DIGITS /* items, by each thread */
};

/* The sum over the block's earlier threads; and over all of them. It starts with a barrier. */
template <class T> WICK_INLINE T wick_sum_before(T own, T &total) {
    __shared__ T sums[WICK_RADIX_WARPS];
    const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    T sum = own;
#pragma unroll
    for (unsigned gap = 1; gap < 32; gap *= 2) {
        const T earlier = __shfl_up_sync(~0u, sum, gap);
        sum += lane >= gap ? earlier : 0;
    }
    __syncthreads();
    if (lane == 31)
        sums[warp] = sum;
    __syncthreads();
    total = 0;
#pragma unroll
    for (unsigned other = 0; other < WICK_RADIX_WARPS; other++) {
        sum += other == warp ? total : 0;
        total += sums[other];
    }
    return sum - own;
}

/* The lanes that have this lane's digit. Unlike match.any, votes take no longer if digits differ.
 */
WICK_INLINE unsigned wick_lanes_with(unsigned digit) {
    unsigned lanes = ~0u;
#pragma unroll
    for (int bit = 0; bit < WICK_DIGIT_BITS; bit++) {
        unsigned own = digit & 1u << bit;
        asm("" : "+r"(own)); /* or the compiler tests the bit twice, in two ways */
        const unsigned votes = __ballot_sync(~0u, own);
        lanes &= own ? votes : ~votes;
    }
    return lanes;
}

/* A block's part of a row, in one pass. Thread d looks after the digit d. */
template <class Row, class Item> struct wick_radix_part {
    const wick_radix_problem &sort;
    const Row ends;
    const uint64_t row, part;
    unsigned pass;

    __device__ __forceinline__ uint64_t end() const {
        const uint64_t length = min(sort.length, sort.items - row * sort.length);
        return min(length, (part + 1) * sort.span);
    }

    __device__ __forceinline__ Item *buffer(unsigned number) const {
        return (Item *)(number % 2 ? sort.buffers[1] : sort.buffers[0]) + row * sort.length;
    }

    __device__ __forceinline__ uint64_t *counts(uint64_t of_part) const {
        return sort.counts + (row * (sort.parts.extent + 1) + of_part) * WICK_DIGITS + threadIdx.x;
    }

    __device__ __forceinline__ unsigned digit(const Item &item) const {
        return (unsigned)(ends.order(item) >> pass * WICK_DIGIT_BITS) % WICK_DIGITS;
    }

    /* Where in a tile a thread's item lies. Each warp has a run of them, so ranks follow places. */
    WICK_INLINE unsigned slot(int i) {
        return (threadIdx.x / 32 * WICK_RADIX_HELD + i) * 32 + threadIdx.x % 32;
    }

    /* Loads the tile that starts at `first`, and returns how many items it has. */
    __device__ __forceinline__ unsigned load(uint64_t first, Item (&held)[WICK_RADIX_HELD]) const {
        const unsigned count = (unsigned)min(end() - first, (uint64_t)WICK_RADIX_TILE);
        if constexpr (Row::has_ends) {
            if (pass == 0) {
#pragma unroll
                for (int i = 0; i < WICK_RADIX_HELD; i++)
                    held[i] = ends.template read<Item>(first + min(slot(i), count - 1));
                return count;
            }
        }
        const Item *from = buffer(pass) + first + slot(0);
#pragma unroll
        for (int i = 0; i < WICK_RADIX_HELD; i++)
            held[i] = slot(i) < count ? from[32 * i] : Item{};
        return count;
    }

    __device__ __forceinline__ unsigned count() const {
        __shared__ unsigned histogram[WICK_DIGITS];
        histogram[threadIdx.x] = 0;
        __syncthreads();
#pragma unroll 1
        for (uint64_t first = part * sort.span; first < end(); first += WICK_RADIX_TILE) {
            Item held[WICK_RADIX_HELD];
            const unsigned count = load(first, held);
#pragma unroll
            for (int i = 0; i < WICK_RADIX_HELD; i++)
                atomicAdd(&histogram[digit(held[i])], slot(i) < count);
        }
        __syncthreads();
        return histogram[threadIdx.x];
    }

    /* Where in the row the part's first item with the thread's digit goes. */
    __device__ __forceinline__ uint64_t start() const {
        uint64_t earlier = 0, total = 0, length;
        if (sort.parts.extent == 1) {
            total = count();
        } else if (sort.parts.extent > WICK_FEW_PARTS) {
            earlier = *counts(part), total = *counts(sort.parts.extent);
        } else {
#pragma unroll 4
            for (unsigned other = 0; other < (unsigned)sort.parts.extent; other++) {
                earlier = other == (unsigned)part ? total : earlier;
                total += *counts(other);
            }
        }
        return wick_sum_before(total, length) + earlier;
    }

    /* Puts a tile in order of digit. Returns where the thread's digit starts, and how many have it.
     * Slots past the tile's end take the last digit, and so stay there. */
    __device__ __forceinline__ uint2 arrange(const Item (&held)[WICK_RADIX_HELD], unsigned count,
                                             Item *tile) const {
        __shared__ unsigned tallies[WICK_RADIX_WARPS][WICK_DIGITS];
        unsigned *const own = tallies[threadIdx.x / 32], ranks[WICK_RADIX_HELD];
        const unsigned lane = threadIdx.x % 32;
#pragma unroll
        for (int i = 0; i < WICK_DIGITS; i += 32)
            own[i + lane] = 0;
#pragma unroll
        for (int i = 0; i < WICK_RADIX_HELD; i++) {
            const unsigned number = digit(held[i]) | (slot(i) < count ? 0 : WICK_DIGITS - 1);
            const unsigned lanes = wick_lanes_with(number);
            __syncwarp();
            const unsigned rank = own[number] + __popc(lanes & ((1u << lane) - 1));
            __syncwarp();
            if (lanes >> lane == 1)
                own[number] = rank + 1;
            ranks[i] = rank * WICK_DIGITS + number;
        }
        __syncthreads();
        unsigned before[WICK_RADIX_WARPS], total = 0, all;
#pragma unroll
        for (int warp = 0; warp < WICK_RADIX_WARPS; warp++) {
            before[warp] = total;
            total += tallies[warp][threadIdx.x];
        }
        const unsigned start = wick_sum_before(total, all);
#pragma unroll
        for (int warp = 0; warp < WICK_RADIX_WARPS; warp++)
            tallies[warp][threadIdx.x] = start + before[warp];
        __syncthreads();
#pragma unroll
        for (int i = 0; i < WICK_RADIX_HELD; i++)
            tile[own[ranks[i] % WICK_DIGITS] + ranks[i] / WICK_DIGITS] = held[i];
        return {start, total};
    }

    /* Neighbouring threads store neighbours in the arranged tile, which mostly stay neighbours. */
    template <class Store>
    __device__ __forceinline__ void drain(const Item *tile, unsigned count, const uint64_t *moves,
                                          Store store) const {
#pragma unroll 4
        for (unsigned i = threadIdx.x; i < count; i += WICK_DIGITS) {
            const Item item = tile[i];
            store(moves[digit(item)] + i, item);
        }
    }

    __device__ __forceinline__ void place() const {
        __shared__ Item tile[WICK_RADIX_TILE];
        __shared__ uint64_t moves[WICK_DIGITS]; /* from a place in the tile to one in the row */
        Item *const to = buffer(pass + 1);
        uint64_t next = start();
#pragma unroll 1
        for (uint64_t first = part * sort.span; first < end(); first += WICK_RADIX_TILE) {
            Item held[WICK_RADIX_HELD];
            const unsigned count = load(first, held);
            const uint2 run = arrange(held, count, tile);
            moves[threadIdx.x] = next - run.x;
            next += run.y;
            __syncthreads();
            if constexpr (Row::has_ends) {
                if (pass + 1 == sort.passes) {
                    drain(tile, count, moves,
                          [&](uint64_t at, Item item) { ends.write(at, item); });
                    continue;
                }
            }
            drain(tile, count, moves, [&](uint64_t at, Item item) { to[at] = item; });
        }
    }
};

template <class Row, class Item, bool places, class Job>
WICK_INLINE void wick_radix_parts(const wick_radix_problem &sort, const Job &job) {
#pragma unroll 1
    for (uint64_t task = blockIdx.x; task < sort.rows * sort.parts.extent; task += gridDim.x) {
        uint64_t row = task;
        const uint64_t number = wick_divide(row, sort.parts);
        wick_radix_part<Row, Item> part = {sort, Row(job, row), row, number, sort.first_pass};
        if constexpr (places) {
#pragma unroll 1
            for (; part.pass < sort.end_pass; part.pass++)
                part.place();
        } else {
            *part.counts(number) = part.count();
        }
    }
}

/* A block sums one digit's counts along a row's parts. */
WICK_INLINE void wick_radix_scan(const wick_radix_problem &sort) {
    const uint64_t parts = sort.parts.extent;
#pragma unroll 1
    for (uint64_t task = blockIdx.x; task < sort.rows * WICK_DIGITS; task += gridDim.x) {
        uint64_t *const counts =
            sort.counts + task / WICK_DIGITS * (parts + 1) * WICK_DIGITS + task % WICK_DIGITS;
        uint64_t earlier = 0, total;
#pragma unroll 1
        for (uint64_t first = 0; first <= parts; first += WICK_DIGITS, earlier += total) {
            const uint64_t part = first + threadIdx.x;
            const uint64_t own = part < parts ? counts[part * WICK_DIGITS] : 0;
            const uint64_t sum = earlier + wick_sum_before(own, total);
            if (part <= parts)
                counts[part * WICK_DIGITS] = sum;
        }
    }
}

/* For items that are in a buffer already, and are left in one. */
struct wick_buffered_row {
    static constexpr bool has_ends = false;
    struct Job {
        char unused;
    };

    __device__ __forceinline__ wick_buffered_row(const Job &, uint64_t) {}

    template <class Item> WICK_INLINE auto order(const Item &item) {
        return item.key;
    }
};

#ifndef WICK_RADIX_ROW
#define WICK_RADIX_ROW(Op) wick_buffered_row
#endif

#define WICK_RADIX_KERNEL(Op, variant, Item, places, bounds)                                       \
    extern "C" __global__ void bounds Op##_##variant(                                              \
        const __grid_constant__ wick_radix_problem sort,                                           \
        const __grid_constant__ WICK_RADIX_ROW(Op)::Job job) {                                     \
        wick_radix_parts<WICK_RADIX_ROW(Op), Item, places>(sort, job);                             \
    }

/* Left to itself, ptxas takes so many registers for placing that a block fewer fits. */
#define WICK_COUNTING(Op, variant, Item) WICK_RADIX_KERNEL(Op, variant, Item, false, )
#define WICK_PLACING(Op, variant, Item)                                                            \
    WICK_RADIX_KERNEL(Op, variant, Item, true,                                                     \
                      __launch_bounds__(WICK_DIGITS, sizeof(Item) > 8 ? 2 : 3))

#define WICK_count(Op) WICK_COUNTING(Op, count, wick_bare_item<Op::Bits>)
#define WICK_place(Op) WICK_PLACING(Op, place, wick_bare_item<Op::Bits>)
#define WICK_count32(Op) WICK_COUNTING(Op, count32, wick_item<uint32_t>)
#define WICK_place32(Op) WICK_PLACING(Op, place32, wick_item<uint32_t>)
#define WICK_count64(Op) WICK_COUNTING(Op, count64, wick_item<uint64_t>)
#define WICK_place64(Op) WICK_PLACING(Op, place64, wick_item<uint64_t>)
#define WICK_scan(Op)                                                                              \
    extern "C" __global__ void Op##_scan(const __grid_constant__ wick_radix_problem sort) {        \
        wick_radix_scan(sort);                                                                     \
    }
