/* Attention. A block takes some rows through a run of keys, a tile at a time, while the next tile
 * is copied. Each warp keeps the scores, the running softmax and the values of 16 rows in its
 * registers. */
#include "cuda/attention/mend.h"
#include "cuda/attention/multipliers.h"

template <class Op> struct wick_attention_sweep {
    typedef wick_attention_task<Op> Task;
    typedef typename Op::real real;
    typedef typename Op::key Key;
    typedef real Scores[2][Task::keys / 4];
    static constexpr int key_bytes = Task::KeyTile::bytes;
    static constexpr int stage_bytes = key_bytes + Task::ValueTile::bytes;

    const Task &task;
    const wick_attention_problem &problem = task.problem;
    const wick_attention_multiplier<Task> multiplier = {};
    const char *const keys = task.corners[WICK_ATTENTION_K];
    const char *const from = task.corners[WICK_ATTENTION_V];
    const int64_t end = task.reach(min(task.first_row + Task::rows, problem.rows) - 1);
    /* Unless they are adjusted, scores and peaks are scaled only in the exponential. */
    const real scale = Task::adjusts ? 1 : (real)problem.scale;
    real peak[2], total[2], values[2][Task::values / 4];

    __device__ __forceinline__ int64_t row(int i) const {
        return task.first_row + wick_own_row(i);
    }

    /* Staging */

    __device__ __forceinline__ void stage_queries(int64_t column) const {
        task.template stage<typename Task::QueryTile>(
            wick_shared_memory, WICK_ATTENTION_Q, problem.rows - task.first_row, column,
            problem.dim,
            [&](int line) { return task.row_of(WICK_ATTENTION_Q, task.first_row + line); });
    }

    __device__ __forceinline__ void stage_keys(char *stage, int64_t key, int64_t column) const {
        const int64_t pitch = problem.strides[WICK_ATTENTION_K].line;
        task.template stage<typename Task::KeyTile>(
            stage, WICK_ATTENTION_K, end - key, column, problem.dim,
            [&](int line) { return keys + key * pitch + line * pitch; });
    }

    __device__ __forceinline__ void stage_both(char *stage, int64_t key) const {
        if (key >= end)
            return;
        const int64_t pitch = problem.strides[WICK_ATTENTION_V].line;
        stage_keys(stage, key, 0);
        task.template stage<typename Task::ValueTile>(
            stage + key_bytes, WICK_ATTENTION_V, end - key, task.first_value, problem.value_dim,
            [&](int line) { return from + key * pitch + line * pitch; });
    }

    WICK_INLINE void await_tiles() {
        wick_commit_copies();
        wick_await_copies<0>();
        if constexpr (Task::in_groups)
            wick_publish_tiles();
        __syncthreads();
    }

    /* A value that is not finite would spoil even the rows that it is hidden from. So it becomes 0,
     * and its key a NaN, which spoils only the rows that see it. */
    WICK_INLINE void move_odd_values(char *stage) {
#pragma unroll 1
        for (int key = threadIdx.x; key < Task::keys; key += Task::threads)
#pragma unroll 1
            for (int column = 0; column < Task::values; column++) {
                Key &value = *(Key *)(stage + key_bytes + Task::ValueTile::at(key, column));
                if (!wick_is_finite((real)value))
                    value = Key{}, *(Key *)(stage + Task::KeyTile::at(key, 0)) = (Key)NAN;
            }
        await_tiles();
    }

    /* Scoring */

    /* The rest of a dim that is longer than the tiles, a part at a time. */
    __device__ __forceinline__ void score_deeper(Scores &scores, char *stage, int64_t key,
                                                 bool has_rows) const {
#pragma unroll 1
        for (int64_t column = Task::dim; column < problem.dim; column += Task::dim) {
            __syncthreads();
            stage_queries(column);
            stage_keys(stage, key, column);
            await_tiles();
            if (has_rows)
                multiplier.template score<true>(scores, wick_shared_memory, stage, [] {});
        }
        __syncthreads();
        stage_queries(0);
    }

    /* `seen` is how many of the tile's keys each row reaches. A sum that overflows becomes a NaN.
     */
    __device__ __forceinline__ void adjust(Scores &scores, const char *const *masks, int64_t key,
                                           const int *seen) const {
        wick_each_sum(scores, [&](int, int, real &score) {
            score *= Task::adjusts ? (real)problem.scale : 1;
            if (!wick_is_same<typename Op::query, wick_f16>)
                score = wick_multiply_add(score, (real)0, score);
        });
        if (Task::adjusts && problem.softcap > 0)
            wick_each_sum(scores, [&](int, int, real &score) {
                score = wick_apply<typename Op::cap, real>(score, (real)problem.softcap);
            });
        if (task.has_mask())
            wick_each_sum(scores, [&](int i, int j, real &score) {
                const int column = wick_own_column(j);
                const real bias = column < seen[i] ? task.bias(masks[i], key + column) : 0;
                score = wick_apply<typename Op::add_bias, real>(score, bias);
            });
        if (min(seen[0], seen[1]) < Task::keys)
            wick_each_sum(scores, [&](int i, int j, real &score) {
                score = wick_own_column(j) < seen[i] ? score : -INFINITY;
            });
    }

    /* Times 2^lift. The GPU's own exponential errs by two units in the last place. */
    __device__ __forceinline__ real weigh(real score, real peak, int lift) const {
        if constexpr (sizeof(real) == 8) {
            return wick_apply<typename Op::weigh, real>(score, peak);
        } else {
            float weight = __fmaf_rn(score - peak, scale * 1.44269504f, lift);
            asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(weight));
            return weight;
        }
    }

    /* Turns a tile's scores into weights, and rescales what came before. */
    __device__ __forceinline__ void soften(Scores &scores) {
        real before[] = {peak[0], peak[1]};
        wick_each_sum(scores, [&](int i, int, real score) { peak[i] = fmax(score, peak[i]); });
#pragma unroll
        for (int i = 0; i < 2; i++) {
            peak[i] = fmax(__shfl_xor_sync(~0u, peak[i], 1), peak[i]);
            peak[i] = fmax(__shfl_xor_sync(~0u, peak[i], 2), peak[i]);
            before[i] = weigh(before[i], peak[i], 0);
            total[i] *= before[i];
        }
        wick_each_sum(values, [&](int i, int, real &value) { value *= before[i]; });
        wick_each_sum(scores, [&](int i, int, real &score) {
            total[i] += score = weigh(score, peak[i], Op::lift);
        });
    }

    /* Takes the rows through the keys, and gives a bit for each of the thread's that is spoilt. */
    __device__ __forceinline__ int sweep(bool is_careful) {
        constexpr int together = Task::in_groups ? 64 : 16; /* rows that multiply, or else don't */
        const bool has_rows = task.first_row + wick_own_row(0) / together * together < problem.rows;
        const char *masks[2];
        int64_t reaches[2];
#pragma unroll
        for (int i = 0; i < 2; i++) {
            const int64_t own = min(row(i), problem.rows - 1);
            masks[i] = task.row_of(WICK_ATTENTION_MASK, own);
            reaches[i] = task.reach(own);
            peak[i] = Op::lowest, total[i] = 0;
        }
        wick_each_sum(values, [](int, int, real &value) { value = 0; });
        char *const stages = wick_shared_memory + Task::QueryTile::bytes;
        stage_queries(0);
        stage_both(stages, task.first_key());
        uint32_t full = 0;
#pragma unroll 1
        for (int64_t key = task.first_key(); key < end; key += Task::keys) {
            char *stage = stages + full;
            full = stage_bytes - full;
            await_tiles();
            if (is_careful)
                move_odd_values(stage);
            Scores scores;
            const auto stage_next = [&] { stage_both(stages + full, key + Task::keys); };
            if (!Task::in_groups)
                stage_next();
            if (has_rows || Task::in_groups)
                multiplier.template score<false>(scores, wick_shared_memory, stage, [&] {
                    if (Task::in_groups)
                        stage_next();
                });
            if (Task::is_deep && problem.dim > Task::dim)
                score_deeper(scores, stage, key, has_rows);
            if (!has_rows && !Task::in_groups)
                continue;
            const int seen[] = {(int)min(max(reaches[0] - key, (int64_t)0), (int64_t)Task::keys),
                                (int)min(max(reaches[1] - key, (int64_t)0), (int64_t)Task::keys)};
            adjust(scores, masks, key, seen);
            soften(scores);
            multiplier.gather(values, scores, stage + key_bytes);
        }
        wick_commit_copies();
        wick_await_copies<0>();
        return settle();
    }

    /* Leaves each row's total and its scaled peak in all four of its lanes. */
    __device__ __forceinline__ int settle() {
        real probes[2] = {};
        int spoilt = 0;
        wick_each_sum(values, [&](int i, int, real value) {
            probes[i] = wick_multiply_add(value, (real)0, probes[i]);
        });
#pragma unroll
        for (int i = 0; i < 2; i++) {
            total[i] += probes[i];
            total[i] += __shfl_xor_sync(~0u, total[i], 1);
            total[i] += __shfl_xor_sync(~0u, total[i], 2);
            peak[i] *= total[i] == 0 ? 1 : scale;
            spoilt |=
                (row(i) < problem.rows && !(wick_is_finite(total[i]) && wick_is_finite(peak[i])))
                << i;
        }
        return spoilt;
    }

    __device__ __forceinline__ void write(int i) const {
        const bool is_last = problem.runs == 1;
        const typename Task::destination to(task, row(i), peak[i], total[i], is_last);
        const int columns = (int)min(problem.value_dim - task.first_value, (int64_t)Task::values);
        if (is_last && task.data.wide >> WICK_ATTENTION_OUT & 1) {
            typedef wick_pack<typename Op::query, 2> pair;
            pair *pairs = (pair *)to.row + task.first_value / 2;
#pragma unroll
            for (int j = 0; j < Task::values / 4; j += 2)
                if (wick_own_column(j) < columns)
                    pairs[wick_own_column(j) / 2] = {
                        {to.result(values[i][j]), to.result(values[i][j + 1])}};
            return;
        }
#pragma unroll
        for (int j = 0; j < Task::values / 4; j++)
            if (wick_own_column(j) < columns)
                to.write(task.first_value + wick_own_column(j), values[i][j], is_last);
    }

    /* If a row is spoilt, it may be by a value that is hidden from it, so a careful sweep follows.
     */
    __device__ __forceinline__ void run() {
        int spoilt;
#pragma unroll 1
        for (bool is_careful = false;; is_careful = true)
            if (!__syncthreads_or(spoilt = sweep(is_careful)) || is_careful)
                break;
#pragma unroll
        for (int i = 0; i < 2; i++)
            if (row(i) < problem.rows && !(spoilt >> i & 1))
                write(i);
        /* Of a row's four lanes, the first speaks for its upper row and the second for its lower.
         */
        uint32_t lanes = __ballot_sync(~0u, spoilt >> threadIdx.x % 4 & 1);
#pragma unroll 1
        for (; lanes; lanes &= lanes - 1) {
            const int lane = __popc(~lanes & (lanes - 1));
            const int own = threadIdx.x / 32 * 16 + lane % 4 * 8 + lane / 4;
            wick_attention_mender<Op>{task, task.first_row + own}.run();
        }
    }
};

/* In each band the last rows come first, as under a causal mask they have the most to do. */
template <class Op>
WICK_INLINE void wick_attend(const wick_attention_data &data,
                             const wick_attention_problem &problem) {
    typedef wick_attention_task<Op> Task;
    const wick_attention_grid &grid = data.grid;
#pragma unroll 1
    for (uint64_t number = blockIdx.x; number < grid.blocks; number += gridDim.x) {
        Task task = {data, problem};
        uint64_t rest = number;
        const uint64_t in_band = wick_divide(rest, grid.in_band);
        task.first_row = (grid.down.extent - 1 - wick_divide(rest, grid.down)) * Task::rows;
        rest = rest * grid.in_band.extent + in_band;
        if (rest >= grid.places) /* the last band may be short */
            continue;
        task.first_value = wick_divide(rest, grid.across) * Task::values;
        task.run = wick_divide(rest, grid.runs);
        task.unit = rest;
        task.find_corners();
        wick_attention_sweep<Op>{task}.run();
    }
}

/* Merges the runs. Some neighbouring lanes share those of each element of the result. */
template <class Op>
WICK_INLINE void wick_merge(const wick_attention_data &data,
                            const wick_attention_problem &problem) {
    typedef typename Op::real real;
    constexpr int sharers = WICK_ATTENTION_MERGERS;
    const int64_t width = problem.value_dim, count = problem.units * problem.rows * width;
#pragma unroll 1
    for (int64_t first = (int64_t)blockIdx.x * blockDim.x / sharers; first < count;
         first += (int64_t)gridDim.x * blockDim.x / sharers) {
        const int64_t i = first + threadIdx.x / sharers, row = min(i, count - 1) / width;
        const real *peaks = (real *)(data.workspace + problem.peaks) + row * problem.runs;
        const real *partials =
            (real *)(data.workspace + problem.partials) + row * problem.runs * (width + 1);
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
            value = wick_multiply_add(weight, partial[i % width], value);
            total = wick_multiply_add(weight, partial[width], total);
        }
#pragma unroll
        for (int apart = 1; apart < sharers; apart *= 2) {
            value += __shfl_xor_sync(~0u, value, apart);
            total += __shfl_xor_sync(~0u, total, apart);
        }
        wick_attention_task<Op> task = {data, problem, row / problem.rows};
        task.find_corners();
        if (i < count && threadIdx.x % sharers == 0)
            typename wick_attention_task<Op>::destination(task, row % problem.rows, peak, total,
                                                          true)
                .write(i % width, value, true);
    }
}

#define WICK_ATTENTION_KERNEL(Op, variant, ...)                                                    \
    extern "C" __global__ void __launch_bounds__(__VA_ARGS__)                                      \
        Op##_##variant(const __grid_constant__ wick_attention_data data,                           \
                       const __grid_constant__ wick_attention_problem problem) {                   \
        wick_##variant<Op>(data, problem);                                                         \
    }

#define WICK_attend(Op)                                                                            \
    WICK_ATTENTION_KERNEL(Op, attend, wick_attention_task<Op>::threads,                            \
                          wick_attention_task<Op>::block.resident)
#define WICK_merge(Op) WICK_ATTENTION_KERNEL(Op, merge, WICK_ATTENTION_MERGE_THREADS)
