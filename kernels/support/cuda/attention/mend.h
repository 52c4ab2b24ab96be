/* A row that has met something that is not finite is made again by its warp, slowly. So the tiles
 * need not care what an infinity, a NaN or an overflow means. */
#include "cuda/attention/task.h"

template <class Op> struct wick_attention_mender {
    typedef wick_attention_task<Op> Task;
    typedef typename Op::real real;

    const Task &task;
    const int64_t row;
    const wick_attention_problem &problem = task.problem;
    const int64_t reach = task.reach(row);
    const char *const query = task.row_of(WICK_ATTENTION_Q, row);
    const char *const mask = task.row_of(WICK_ATTENTION_MASK, row);
    const char *const keys = task.corners[WICK_ATTENTION_K];
    const char *const values = task.corners[WICK_ATTENTION_V];

    __device__ __forceinline__ real read(const char *corner, int operand, int64_t key,
                                         int64_t column) const {
        const wick_attention_strides &strides = problem.strides[operand];
        return *(const typename Op::key *)(corner + key * strides.line + column * strides.column);
    }

    /* In f64 and with each term scaled, as a sum may overflow where the scaled one would not. */
    __device__ __forceinline__ real score(int64_t key) const {
        if (key >= reach)
            return -INFINITY;
        const int64_t step = problem.strides[WICK_ATTENTION_Q].column;
        double sum = 0;
#pragma unroll 1
        for (int64_t i = 0; i < problem.dim; i++)
            sum = wick_multiply_add((real) * (const typename Op::query *)(query + i * step) *
                                        problem.scale,
                                    (double)read(keys, WICK_ATTENTION_K, key, i), sum);
        real score = (real)sum;
        if (Task::adjusts && problem.softcap > 0)
            score = wick_apply<typename Op::cap, real>(score, (real)problem.softcap);
        if (task.has_mask())
            score = wick_apply<typename Op::add_bias, real>(score, task.bias(mask, key));
        return score;
    }

    /* A lane has every 32nd key, and every 32nd column. */
    __device__ __forceinline__ void run() const {
        const int lane = threadIdx.x % 32;
        real peak = Op::lowest, total = 0, sums[Task::values / 32] = {};
#pragma unroll 1
        for (int64_t key = task.first_key() + lane; key < reach; key += 32)
            peak = wick_apply<typename Op::higher, real>(score(key), peak);
#pragma unroll 1
        for (int apart = 1; apart < 32; apart *= 2)
            peak = wick_apply<typename Op::higher, real>(__shfl_xor_sync(~0u, peak, apart), peak);
#pragma unroll 1
        for (int64_t first = task.first_key(); first < reach; first += 32) {
            const real own = score(first + lane);
#pragma unroll 1
            for (int key = 0; key < 32; key++) {
                const real score = __shfl_sync(~0u, own, key);
                const real weight =
                    wick_apply<typename Op::weigh, real>(score, peak) * (1 << Op::lift);
                total += weight;
#pragma unroll
                for (int j = 0; j < Task::values / 32; j++) {
                    const int64_t column = task.first_value + 32 * j + lane;
                    const real x = score != -INFINITY && column < problem.value_dim
                                       ? read(values, WICK_ATTENTION_V, first + key, column)
                                       : 0;
                    /* No positive weight would change what is not finite. */
                    sums[j] = wick_multiply_add(wick_is_finite(x) ? weight : 1, x, sums[j]);
                }
            }
        }
        const typename Task::destination to(task, row, peak, total, problem.runs == 1);
#pragma unroll
        for (int j = 0; j < Task::values / 32; j++)
            if (task.first_value + 32 * j + lane < problem.value_dim)
                to.write(task.first_value + 32 * j + lane, sums[j], problem.runs == 1);
    }
};
