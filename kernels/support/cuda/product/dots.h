/* The kernel for a few rows, whose time goes in reading w. Each element of that is used by one
 * thread, so it goes straight to registers. A thread's patch is a few terms of a few columns. */
#include "cuda/product/across.h"
#include "cuda/product/output.h"

/* Four products of bytes. NVRTC 12.0 cannot compile a call of the intrinsic. */
WICK_INLINE uint32_t wick_add_bytes(uint32_t sum, uint32_t a, bool is_a_signed, uint32_t b,
                                    bool is_b_signed) {
#define WICK_DP4A(types) asm("dp4a." types " %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b))
    if (is_a_signed && is_b_signed)
        WICK_DP4A("s32.s32");
    else if (is_a_signed)
        WICK_DP4A("s32.u32");
    else if (is_b_signed)
        WICK_DP4A("u32.s32");
    else
        WICK_DP4A("u32.u32");
    return sum;
}

template <class Task, int factor, class T> struct wick_dense_patch {
    static constexpr int lines =
        factor == WICK_X ? Task::tiling().part.rows : Task::tiling().part.columns;
    static constexpr int terms = Task::tiling().part.depth;
    static constexpr int width = Task::tiling().factors[factor].width;
    static constexpr int line_width = Task::tiling().factors[factor].is_turned ? width : 1;
    static constexpr int term_width = width / line_width;

    const Task &task;
    typename Task::share starts[lines / line_width];
    wick_loaded<T, width> loaded[lines / line_width][terms / term_width];

    __device__ __forceinline__ wick_dense_patch(const Task &task, int first_line) : task(task) {
#pragma unroll
        for (int i = 0; i < lines / line_width; i++)
            starts[i] = task.template line<factor>(first_line + i * line_width, line_width);
    }

    __device__ __forceinline__ void load(typename Task::Index first_term) {
#pragma unroll
        for (int k = 0; k < terms / term_width; k++) {
            const auto number = first_term + k * term_width;
            const auto term = task.template term<factor>(number);
#pragma unroll
            for (int i = 0; i < lines / line_width; i++)
                loaded[i][k].load(task.template address<factor>(starts[i], term),
                                  task.template element<factor>(),
                                  (k == 0 || number < task.end_term) &
                                      task.template is_inside<factor>(starts[i], term));
        }
    }

    __device__ __forceinline__ T get(int line, int term) const {
        return loaded[line / line_width][term / term_width].get(
            line % line_width + term % term_width, task.template element<factor>());
    }

    /* Four bytes from a term on, if its loads are that wide along the depth. */
    static constexpr bool has_words =
        Task::tiling().factors[factor].element.size == 1 && term_width >= 4;
    static constexpr bool is_signed =
        Task::tiling().factors[factor].element.encoding == WICK_ENCODED_SIGNED;

    __device__ __forceinline__ uint32_t word(int line, int term) const {
        return loaded[line][term / term_width].words[term % term_width / 4];
    }
};

template <class Task, class SumType, class W = wick_dense_patch<Task, WICK_W, SumType>,
          class X = wick_dense_patch<Task, WICK_X, SumType>>
struct wick_patch_multiplier {
    typedef SumType Sum;
    X x;
    W w;

    __device__ __forceinline__ wick_patch_multiplier(const Task &task, int first_column)
        : x(task, 0), w(task, first_column) {}

    __device__ __forceinline__ void add(Sum *sums, typename Task::Index first_term) {
        constexpr bool has_words = wick_fold_step::is_product && X::has_words && W::has_words;
        w.load(first_term);
        x.load(first_term);
#pragma unroll
        for (int k = 0; k < X::terms; k += has_words ? 4 : 1)
#pragma unroll
            for (int n = 0; n < X::lines * W::lines; n++) {
                const int i = n / W::lines, j = n % W::lines;
                if constexpr (has_words)
                    sums[n] = wick_add_bytes(sums[n], x.word(i, k), X::is_signed, w.word(j, k),
                                             W::is_signed);
                else if (wick_fold_step::is_product || k == 0 || first_term + k < x.task.end_term)
                    sums[n] = wick_fold_step::next(sums[n], x.get(i, k), w.get(j, k),
                                                   x.task.launch.words);
            }
    }
};

/* Neighbouring threads take patches that are neighbours in w. */
template <class Task, class Multiplier> struct wick_dots {
    typedef typename Multiplier::Sum Sum;

    WICK_INLINE void run(const Task &task, char *shared) {
        constexpr wick_tile_size tile = Task::tiling().tile, part = Task::tiling().part;
        constexpr int deep = tile.depth / part.depth, across = tile.columns / part.columns;
        constexpr int sharers = wick_sharers_in_warp(Task::tiling()), columns = part.columns;
        constexpr bool is_turned = Task::tiling().factors[WICK_W].is_turned;
        constexpr int lowest = is_turned ? across : 1;
        const uint32_t place = is_turned ? threadIdx.x / across : threadIdx.x % deep;
        const int first_column = (is_turned ? threadIdx.x % across : threadIdx.x / deep) * columns;
        Sum sums[part.rows * columns];
#pragma unroll
        for (Sum &sum : sums)
            sum = wick_fold_step::identity<Sum>(task.launch.words);
        if (!task.launch.is_merging) {
            Multiplier multiplier(task, first_column);
#pragma unroll 1
            for (auto term = task.first_term + place * part.depth; term < task.end_term;
                 term += tile.depth)
                multiplier.add(sums, term);
        }
        const wick_slice<Task, Sum> slice = {task, (Sum *)shared};
        slice.finish_tile([&](int) {
            wick_sum_across<lowest * sharers / 2, lowest>(sums, [&](uint32_t n, Sum total) {
                slice.at(n / columns, first_column + n % columns, place / sharers) = total;
            });
        });
    }
};
