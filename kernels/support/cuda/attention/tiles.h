/* The kernel for many rows. A block takes some through a run of keys, a tile at a time, while the
 * next tile is copied. Each warp keeps the scores, the running softmax and the values of 16 rows in
 * its registers. */
#include "cuda/attention/mend.h"
#include "cuda/attention/multipliers.h"

template <class Task> struct wick_attention_sweep {
    typedef typename Task::Op Op;
    typedef typename Task::real real;
    typedef wick_attention_tiles<Task> Tiles;
    typedef real Scores[2][Task::keys / 4];
    static constexpr int key_bytes = Tiles::Keys::bytes;
    static constexpr int stage_bytes = key_bytes + (Op::has_values ? Tiles::Values::bytes : 0);
    /* Unless they are adjusted, scores and peaks are scaled only in the exponential. */
    static constexpr bool adjusts = Task::is_general || sizeof(real) == 8 ||
                                    !Task::block.has_plain_scale ||
                                    (Op::hooked >> wick_greater<Task::known_variant, 0> & 1);
    /* A sum of these is never too large for f32, but weights must be 2^15 greater to fit f16. */
    static constexpr bool is_f16 =
        wick_suits_tensor_cores<Task> && wick_is_same<typename Task::Query, wick_f16>;
    static constexpr int lift = is_f16 ? 15 : 0;

    Task &task;
    wick_cache<Task> &cache;
    const wick_hooked_row<Task> hooks[2];
    const wick_attention_problem &problem = task.problem;
    const wick_attention_multiplier<Task> multiplier = {};
    const real scale = adjusts ? 1 : (real)problem.scale;
    real peak[2], total[2], values[2][Task::values / 4];

    WICK_INLINE char *stages() {
        return wick_shared_memory + Tiles::Queries::bytes;
    }

    /* Staging */

    __device__ __forceinline__ void stage_keys(char *stage, wick_key key, int64_t column) {
        wick_stage_lines<typename Tiles::Keys>(stage, cache.keys, {key, cache.run.end}, column);
    }

    __device__ __forceinline__ void stage_both(char *stage, wick_key key) {
        if (key >= cache.run.end)
            return;
        stage_keys(stage, key, 0);
        if constexpr (Op::has_values)
            wick_stage_lines<typename Tiles::Values>(stage + key_bytes, cache.values,
                                                     {key, cache.run.end}, task.first_value);
    }

    /* A barrier must follow. */
    WICK_INLINE void await_own_copies() {
        wick_commit_copies();
        wick_await_copies<0>();
        if constexpr (Task::in_groups)
            wick_publish_tiles();
    }

    /* Whether the test lets through any of a warp's scores in a tile. A few mostly settle that. */
    __device__ __forceinline__ bool is_open(wick_key key) const {
        bool passes = hooks[0].passes(key + wick_own_column(0));
        if (__any_sync(~0u, passes))
            return true;
#pragma unroll(Task::is_general ? 1 : 4)
        for (int j = 0; j < Task::keys / 4; j++)
            passes |= hooks[0].passes(key + wick_own_column(j)) |
                      hooks[1].passes(key + wick_own_column(j));
        return passes;
    }

    /* The first tile from a key on that the test doesn't wholly forbid. It is also a barrier. */
    __device__ __forceinline__ wick_key first_open(wick_key key) const {
        if (!task.has_test()) {
            __syncthreads();
            return key;
        }
#pragma unroll 1
        while (!__syncthreads_or(key >= cache.run.end || is_open(key)))
            key += Task::keys;
        return key;
    }

    /* A value that is not finite would spoil even the rows that it is hidden from. So it becomes 0,
     * and its key a NaN, which spoils only the rows that see it. */
    WICK_INLINE void move_odd_values(char *stage) {
        typedef typename Task::Key Key;
        typedef typename Task::Value Value;
#pragma unroll 1
        for (int key = threadIdx.x; key < Task::keys; key += Task::threads)
#pragma unroll 1
            for (int column = 0; column < Task::values; column++) {
                Value &value = *(Value *)(stage + key_bytes + Tiles::Values::at(key, column));
                if (!wick_is_finite((real)value))
                    value = Value{}, *(Key *)(stage + Tiles::Keys::at(key, 0)) = (Key)NAN;
            }
        await_own_copies();
        __syncthreads();
    }

    /* Scoring */

    /* The rest of a dim that is longer than the tiles, a part at a time. */
    __device__ __forceinline__ void score_deeper(Scores &scores, char *stage, wick_key key,
                                                 bool sees) {
#pragma unroll 1
        for (int64_t column = Task::dim;; column += Task::dim) {
            const bool is_done = column >= problem.dim;
            __syncthreads();
            wick_stage_queries(task, is_done ? 0 : column);
            if (is_done)
                return;
            stage_keys(stage, key, column);
            await_own_copies();
            __syncthreads();
            if (sees)
                multiplier.template score<true>(scores, wick_shared_memory, stage, [] {});
        }
    }

    /* The general kernel has every variant, so it has them once for a row, whose scores go by. */
    __device__ __forceinline__ void apply_hook(Scores &scores, wick_key key) const {
        constexpr int count = Task::keys / 4, at_once = Task::is_general ? 1 : count;
#pragma unroll 1
        for (int first = 0; first < count; first += at_once) {
            Scores turned;
            wick_each_sum(turned, [&](int i, int j, real &score) {
                const int from = (j + at_once) % count;
                score = from >= at_once
                            ? scores[i][from]
                            : hooks[i].score(key + wick_own_column(first + from), scores[i][from]);
            });
            wick_each_sum(scores, [&](int i, int j, real &score) { score = turned[i][j]; });
        }
    }

    /* Makes scores of sums. One that overflows becomes a NaN. */
    __device__ __forceinline__ void adjust(Scores &scores, wick_key key) const {
        if (adjusts)
            wick_each_sum(scores, [&](int, int, real &score) { score *= (real)problem.scale; });
        if (task.has_hook())
            apply_hook(scores, key);
        else if (!is_f16)
            wick_each_sum(scores, [](int, int, real &score) {
                score = wick_multiply_add(score, (real)0, score);
            });
        const wick_keys both = hooks[0].sight.within(hooks[1].sight);
        if (key < both.first || key + Task::keys > both.end)
            wick_each_sum(scores, [&](int i, int j, real &score) {
                score = hooks[i].sight.has(key + wick_own_column(j)) ? score : -INFINITY;
            });
    }

    /* Turns a tile's scores into weights, and rescales what came before. */
    __device__ __forceinline__ void soften(Scores &scores) {
        real before[] = {peak[0], peak[1]};
        wick_each_sum(scores, [&](int i, int, real score) { peak[i] = fmax(score, peak[i]); });
#pragma unroll
        for (int i = 0; i < 2; i++) {
            peak[i] = fmax(__shfl_xor_sync(~0u, peak[i], 1), peak[i]);
            peak[i] = fmax(__shfl_xor_sync(~0u, peak[i], 2), peak[i]);
            before[i] = Task::weigh(before[i], peak[i], scale);
            total[i] *= before[i];
        }
        wick_each_sum(values, [&](int i, int, real &value) { value *= before[i]; });
        wick_each_sum(scores, [&](int i, int, real &score) {
            total[i] += score = Task::weigh(score, peak[i], scale, lift);
        });
    }

    /* Takes the rows through the keys, and gives a bit for each of the thread's that is spoilt. A
     * warp leaves out the tiles that are outside the sight of all its rows. */
    __device__ __forceinline__ int sweep(wick_keys of_warp, bool is_careful) {
        peak[0] = peak[1] = Op::lowest, total[0] = total[1] = 0;
        wick_each_sum(values, [](int, int, real &value) { value = 0; });
        wick_stage_queries(task, 0);
        wick_key key = first_open(cache.run.first), next;
        stage_both(stages(), key);
#pragma unroll 1
        for (uint32_t full = 0; key < cache.run.end; key = next) {
            char *stage = stages() + full;
            full = stage_bytes - full;
            await_own_copies();
            next = first_open(key + Task::keys);
            if (Op::has_values && is_careful)
                move_odd_values(stage);
            const bool sees =
                Task::in_groups || (key < of_warp.end && key + Task::keys > of_warp.first);
            Scores scores;
            if (!Task::in_groups)
                stage_both(stages() + full, next);
            if (sees)
                multiplier.template score<false>(scores, wick_shared_memory, stage, [&] {
                    if (Task::in_groups)
                        stage_both(stages() + full, next);
                });
            if (Task::is_deep && problem.dim > Task::dim)
                score_deeper(scores, stage, key, sees);
            if (!sees)
                continue;
            adjust(scores, key);
            soften(scores);
            if constexpr (Op::has_values)
                multiplier.gather(values, scores, stage + key_bytes);
        }
        await_own_copies();
        task.refresh();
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
            spoilt |= !(wick_is_finite(total[i]) && wick_is_finite(peak[i])) << i;
        }
        return spoilt;
    }

    __device__ __forceinline__ void write(int i) const {
        const int64_t row = task.first_row + wick_own_row(i);
        if (row >= problem.rows)
            return;
        constexpr real unlift = (real)1 / (1 << lift);
        const wick_row_total<Task> own = {peak[i], total[i] * unlift, unlift};
        const wick_row_writer<Task> to(task, row, own.with_sink(task, row), problem.runs == 1,
                                       threadIdx.x % 4 == 0);
        if (!Task::is_general && to.is_last && task.call.wide >> WICK_ATTENTION_OUT & 1) {
            typedef wick_pack<typename Op::result, 2> pair;
            pair *pairs = (pair *)to.row + task.first_value / 2;
            const int columns =
                (int)min(problem.value_dim - task.first_value, (int64_t)Task::values);
#pragma unroll
            for (int j = 0; j < Task::values / 4; j += 2)
                if (wick_own_column(j) < columns)
                    pairs[wick_own_column(j) / 2] = {
                        {to.result(values[i][j]), to.result(values[i][j + 1])}};
            return;
        }
#pragma unroll
        for (int j = 0; j < Task::values / 4; j++)
            to.write(wick_own_column(j), values[i][j]);
    }

    /* If a row is spoilt, it may be by a value that is hidden from it, so a careful sweep follows.
     * Gives a bit for each of the thread's rows that is spoilt even then. */
    __device__ __forceinline__ int run(wick_keys of_warp) {
#pragma unroll 1
        for (bool is_careful = false;; is_careful = true) {
            const int spoilt = sweep(of_warp, is_careful);
            if (!__syncthreads_or(spoilt) || is_careful)
                return spoilt;
        }
    }
};

/* The keys that any warp sees. They pass through the first stage, before that is filled. */
template <class Task> WICK_INLINE wick_keys wick_keys_of_block(wick_keys of_warp) {
    wick_keys *const all = (wick_keys *)wick_attention_sweep<Task>::stages();
    if (threadIdx.x % 32 == 0)
        all[threadIdx.x / 32] = of_warp;
    __syncthreads();
    wick_keys keys = all[0];
#pragma unroll
    for (int warp = 1; warp < Task::threads / 32; warp++)
        keys = keys.joined(all[warp]);
    return keys;
}

template <class Task> WICK_INLINE void wick_attend_in_tiles(Task &task) {
    const int64_t first_row = task.first_row + threadIdx.x / 32 * 16;
    const wick_keys own = task.sight_of(first_row + threadIdx.x % 16), of_warp = own.of_warp();
    wick_cache<Task> cache(task,
                           task.template own_run<Task::keys>(wick_keys_of_block<Task>(of_warp)));
    const auto hook = [&](int i) {
        const int row = wick_own_row(i) % 16;
        return wick_hooked_row<Task>(task, first_row + row, own.of_lane(row).within(cache.run));
    };
    wick_attention_sweep<Task> sweep = {task, cache, {hook(0), hook(1)}};
    const int spoilt = sweep.run(of_warp);
#pragma unroll
    for (int i = 0; i < 2; i++)
        if (!(spoilt >> i & 1))
            sweep.write(i);

    /* Of a row's four lanes, the first speaks for its upper row and the second for its lower. */
    const wick_keys sight = threadIdx.x % 2 ? sweep.hooks[1].sight : sweep.hooks[0].sight;
#pragma unroll 1
    for (uint32_t lanes = __ballot_sync(~0u, spoilt >> threadIdx.x % 4 & 1); lanes;
         lanes &= lanes - 1) {
        const int lane = __popc(~lanes & (lanes - 1));
        const int64_t row = task.first_row + threadIdx.x / 32 * 16 + lane % 4 * 8 + lane / 4;
        if (row < task.problem.rows)
            wick_attention_mender<Task>{task, cache, row, sight.of_lane(lane)}.run();
    }
    cache.report();
}
