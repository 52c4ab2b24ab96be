/* The kernel for many rows. At each step two packers start copying a later step's tiles into one
 * stage of shared memory, while the warps multiply those in another. */
#include "cuda/product/groups.h"
#include "cuda/product/output.h"

template <class Task, class XPacker, class WPacker, class Multiplier>
WICK_INLINE void wick_sum_tiles(const Task &task, char *shared, Multiplier &multiplier) {
    constexpr int stages = Task::tiling().stages, depth = Task::tiling().tile.depth;
    constexpr int stage_bytes = XPacker::bytes + WPacker::bytes;
    constexpr int ahead = stages - 1 - Multiplier::lag;
    static_assert(stages * stage_bytes == wick_staged_bytes(Task::tiling()), "the launch's size");
    XPacker x(task);
    WPacker w(task);
    const auto start = [&](char *stage, typename Task::Index term) {
        x.start(stage, term);
        w.start(stage + XPacker::bytes, term);
        wick_commit_copies();
    };
    const auto end = [&](char *stage) {
        x.end(stage);
        w.end(stage + XPacker::bytes);
    };

#pragma unroll 1
    for (int i = 0; i < ahead; i++) {
        start(shared + i * stage_bytes, task.first_term + i * depth);
        end(shared + i * stage_bytes);
    }
    const auto next = [](uint32_t at) {
        return at == (stages - 1) * stage_bytes ? 0 : at + stage_bytes;
    };
    uint32_t full = 0, spent = ahead * stage_bytes;
#pragma unroll 1
    for (auto term = task.first_term; term < task.end_term; term += depth) {
        /* After this, every thread's copies have arrived, and none still reads the spent stage. */
        wick_await_copies<ahead - 1>();
        if constexpr (Task::tiling().in_groups)
            wick_publish_tiles();
        __syncthreads();
        multiplier.add(task, shared + full, shared + full + XPacker::bytes,
                       [&] { start(shared + spent, term + ahead * depth); });
        end(shared + spent);
        multiplier.settle(task, shared + full, shared + full + XPacker::bytes, term);
        spent = Multiplier::lag ? next(spent) : full;
        full = next(full);
    }
    if constexpr (Multiplier::lag)
        wick_await_batches<0>(multiplier.sums);
    wick_await_copies<0>();
}

template <class Task, class XPacker, class WPacker, class Multiplier> struct wick_tiles {
    WICK_INLINE void run(const Task &task, char *shared) {
        typedef typename Multiplier::Sum Sum;
        Multiplier multiplier;
        multiplier.begin(task);
        if (!task.launch.is_merging && task.first_term < task.end_term)
            wick_sum_tiles<Task, XPacker, WPacker>(task, shared, multiplier);
        const wick_slice<Task, Sum> slice = {task, (Sum *)shared};
        slice.finish_tile([&](int first_row) { multiplier.put(slice, first_row); });
    }
};

template <class Task, class Instruction,
          class X = wick_dense_packer<Task, WICK_X, typename Instruction::Staged, true>,
          class W = wick_dense_packer<Task, WICK_W, typename Instruction::Staged, true>>
using wick_tensor_tiles = wick_tiles<
    Task, X, W,
    typename wick_choice<
        Task::tiling().in_groups,
        wick_group_multiplier<Task, Instruction, typename X::Tile, typename W::Tile>,
        wick_tensor_multiplier<Task, Instruction, typename X::Tile, typename W::Tile>>::type>;

template <class Task, class Sum, class W = wick_dense_packer<Task, WICK_W, Sum, false>,
          class X = wick_dense_packer<Task, WICK_X, Sum, false>>
using wick_register_tiles =
    wick_tiles<Task, X, W, wick_register_multiplier<Task, Sum, typename X::Tile, typename W::Tile>>;
