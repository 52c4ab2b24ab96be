/* Multiplying by `wgmma`, on sm_90. A group of four warps multiplies 64 rows, straight from shared
 * memory and in the background. Its sums lie in the warps' registers as `mma.sync` leaves them. */
#include "cuda/product/multipliers.h"

/* Between writing a tile and the barrier after which `wgmma` reads it. */
WICK_INLINE void wick_publish_tiles() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/* Keeps the compiler from moving any use of the sums across this point. */
template <class Sum, int columns> WICK_INLINE void wick_pin(Sum (&sums)[2][columns]) {
#pragma unroll
    for (int n = 0; n < 2 * columns; n++)
        if constexpr (wick_is_same<Sum, float>)
            asm volatile("" : "+f"(sums[n % 2][n / 2])::"memory");
        else
            asm volatile("" : "+r"(sums[n % 2][n / 2])::"memory");
}

/* Starts the instructions of `issue` as one batch. */
template <class Sums, class Issue> WICK_INLINE void wick_start_batch(Sums &sums, Issue issue) {
    wick_pin(sums);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    issue();
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/* Waits for all but the latest batches. */
template <int pending, class Sums> WICK_INLINE void wick_await_batches(Sums &sums) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
    wick_pin(sums);
}

/* In place of fragments, it gives a descriptor of its group's lines in a tile. */
template <class Tile, int lines, int factor>
struct wick_group_reader : wick_fragment_reader<Tile, lines, factor> {
    uint32_t first;

    /* The shuffle tells the compiler that the warp's lanes agree. */
    __device__ __forceinline__ explicit wick_group_reader(uint32_t first_line)
        : wick_fragment_reader<Tile, lines, factor>(0),
          first(factor == WICK_X ? __shfl_sync(~0u, Tile::at(first_line / 64 * 64, 0), 0) : 0) {}

    /* In units of 16 bytes: the address, and the steps to the next panel and the next eight rows.
     */
    __device__ __forceinline__ uint64_t describe(const char *tile, int term) const {
        constexpr uint32_t swizzle = Tile::pitch == 128 ? 1 : Tile::pitch == 64 ? 2 : 3;
        const uint32_t address = ((uint32_t)__cvta_generic_to_shared(tile) + first) % 0x40000;
        return (uint64_t)(swizzle << 30 | Tile::pitch / 2) << 32 |
               address / 16 + Tile::at(0, term) / 16 + (Tile::panel_bytes / 16 << 16);
    }
};

template <class Task, class Instruction, class XTile, class WTile>
struct wick_group_multiplier
    : wick_warp_part<Task, typename Instruction::Sum, wick_group_reader, XTile, WTile> {
    typedef wick_group_multiplier self;
    /* With stages to spare, a step's products go on during the next. */
    static constexpr int lag = Task::tiling().stages > 3 && !self::run_terms;

    template <class Start>
    __device__ __forceinline__ void add(const Task &, const char *x_tile, const char *w_tile,
                                        Start start_copies) {
        auto &sums = this->latest();
        wick_start_batch(sums, [&] {
#pragma unroll
            for (int term = 0; term < self::depth; term += 2 * self::X::half_terms)
                Instruction::template add_group<1, XTile::is_turned, WTile::is_turned>(
                    sums, this->x.describe(x_tile, term), this->w.describe(w_tile, term));
        });
        start_copies();
        wick_await_batches<lag>(sums);
    }
};
