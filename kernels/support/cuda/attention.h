/* The kernels of a softmax of products, such as attention. */
#include "cuda/attention/decoding.h"
#include "cuda/attention/tiles.h"

template <class Op>
WICK_INLINE void wick_attend(const wick_attention_call &call,
                             const wick_attention_problem &problem) {
    typedef wick_attention_task<Op> Task;
#pragma unroll 1
    for (uint64_t number = blockIdx.x; number < call.grid.blocks; number += gridDim.x) {
        Task task = {call, problem};
        task.place(number);
        if (task.unit >= problem.units)
            continue;
        if constexpr (Task::lanes > 0)
            wick_attend_by_keys(task);
        else
            wick_attend_in_tiles(task);
    }
}

/* Merges the runs. Some neighbouring lanes share those of each element of the result. A row with no
 * values still has one, for its log-sum-exp. */
template <class Op>
WICK_INLINE void wick_merge(const wick_attention_call &call,
                            const wick_attention_problem &problem) {
    typedef wick_attention_task<Op> Task;
    typedef typename Op::real real;
    constexpr int sharers = WICK_ATTENTION_MERGERS;
    const int64_t width = problem.value_dim, columns = max(width, (int64_t)1);
    const int64_t count = problem.units * problem.rows * columns;
#pragma unroll 1
    for (int64_t first = (int64_t)blockIdx.x * blockDim.x / sharers; first < count;
         first += (int64_t)gridDim.x * blockDim.x / sharers) {
        const int64_t i = first + threadIdx.x / sharers, row = min(i, count - 1) / columns;
        const int64_t column = i % columns;
        const real *peaks = (real *)(call.workspace + problem.peaks) + row * problem.runs;
        const real *partials =
            (real *)(call.workspace + problem.partials) + row * problem.runs * (width + 1);
        real peak = Op::lowest, value = 0, total = 0;
#pragma unroll 4
        for (int64_t run = threadIdx.x % sharers; run < problem.runs; run += sharers)
            peak = fmax(peaks[run], peak);
#pragma unroll
        for (int apart = 1; apart < sharers; apart *= 2)
            peak = fmax(__shfl_xor_sync(~0u, peak, apart), peak);
#pragma unroll 4
        for (int64_t run = threadIdx.x % sharers; run < problem.runs; run += sharers) {
            const real weight = wick_apply<typename Op::weigh, real>(peaks[run], peak);
            const real *partial = partials + run * (width + 1);
            value = wick_multiply_add(weight, partial[column], value);
            total = wick_multiply_add(weight, partial[width], total);
        }
#pragma unroll
        for (int apart = 1; apart < sharers; apart *= 2) {
            value += __shfl_xor_sync(~0u, value, apart);
            total += __shfl_xor_sync(~0u, total, apart);
        }
        Task task = {call, problem, 0, row / problem.rows};
        task.find_corner();
        if (i < count && threadIdx.x % sharers == 0)
            wick_row_writer<Task>(task, row % problem.rows, {peak, total, 1}, true, column == 0)
                .write(column, value);
    }
}

#define WICK_ATTENTION_KERNEL(Op, variant, ...)                                                    \
    extern "C" __global__ void __launch_bounds__(__VA_ARGS__)                                      \
        Op##_##variant(const __grid_constant__ wick_attention_call call,                           \
                       const __grid_constant__ wick_attention_problem problem) {                   \
        wick_##variant<Op>(call, problem);                                                         \
    }

#define WICK_attend(Op)                                                                            \
    WICK_ATTENTION_KERNEL(Op, attend, wick_attention_task<Op>::threads,                            \
                          wick_attention_task<Op>::block.resident)
#define WICK_merge(Op) WICK_ATTENTION_KERNEL(Op, merge, WICK_ATTENTION_MERGE_THREADS)
