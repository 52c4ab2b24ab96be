/* A row that has met something that is not finite is made again by a warp, slowly. So the kernels
 * need not care what an infinity, a NaN or an overflow means. */
#include "cuda/attention/lines.h"
#include "cuda/attention/rows.h"

template <class Task> struct wick_attention_mender {
    typedef typename Task::Op Op;
    typedef typename Task::real real;

    const Task &task;
    wick_cache<Task> &cache;
    const int64_t row;
    const wick_keys sight;
    const wick_attention_problem &problem = task.problem;
    const wick_hooked_row<Task> hook = {task, row, sight};
    const char *const query = task.row_of(WICK_ATTENTION_Q, row);
    const int lane = threadIdx.x % 32;
    real peak = Op::lowest, total = 0, sums[Task::values / 32] = {};

    /* In f64 and with each term scaled, as a sum may overflow where the scaled one would not. */
    __device__ __forceinline__ real score(wick_key key) {
        const int64_t line = cache.keys.find(key, sight.has(key));
        const int64_t step = problem.strides[WICK_ATTENTION_Q].column;
        double sum = 0;
#pragma unroll 1
        for (int64_t i = 0; sight.has(key) && cache.keys.is_found(line) && i < problem.dim; i++) {
            const real q = *(const typename Op::query *)(query + i * step);
            sum = wick_multiply_add(q * problem.scale, (double)(real)cache.keys.read(line, i), sum);
        }
        return hook.exact_score(key, (real)sum);
    }

    __device__ __forceinline__ void add(wick_key key, real score) {
        const real weight = wick_apply<typename Op::weigh, real>(score, peak);
        total += weight;
        if (!Op::has_values || score == -INFINITY)
            return;
        const int64_t line = cache.values.find(key);
#pragma unroll
        for (int j = 0; j < Task::values / 32; j++) {
            const int64_t column = task.first_value + 32 * j + lane;
            const bool is_there = cache.values.is_found(line) && column < problem.value_dim;
            const real x = is_there ? (real)cache.values.read(line, column) : 0;
            /* No positive weight would change what is not finite. */
            sums[j] = wick_multiply_add(wick_is_finite(x) ? weight : 1, x, sums[j]);
        }
    }

    /* A lane has every 32nd key, and every 32nd column. The first pass finds the peak. */
    __device__ __forceinline__ void run() {
#pragma unroll 1
        for (int pass = 0; pass < 2; pass++) {
#pragma unroll 1
            for (wick_key first = sight.first; first < sight.end; first += 32) {
                const real own = score(first + lane);
                peak = wick_apply<typename Op::higher, real>(own, peak);
#pragma unroll 1
                for (int key = 0; pass > 0 && key < 32 && first + key < sight.end; key++)
                    add(first + key, __shfl_sync(~0u, own, key));
            }
#pragma unroll 1
            for (int apart = 1; apart < 32; apart *= 2)
                peak =
                    wick_apply<typename Op::higher, real>(__shfl_xor_sync(~0u, peak, apart), peak);
        }
        const wick_row_writer<Task> to(task, row,
                                       wick_row_total<Task>{peak, total, 1}.with_sink(task, row),
                                       problem.runs == 1, lane == 0);
#pragma unroll
        for (int j = 0; j < Task::values / 32; j++)
            to.write(32 * j + lane, sums[j]);
    }
};
