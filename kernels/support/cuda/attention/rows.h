/* One row of a softmax: its hook, and where its results go. */
#include "cuda/attention/task.h"

/* The hook reads nothing for a key that is outside the row's sight. */
template <class Task> struct wick_hooked_row {
    typedef typename Task::Op Op;
    typedef typename Task::Walk Walk;
    typedef typename Task::real real;

    const Task &task;
    const Walk walk;
    wick_keys sight;
    typename Op::parts parts = {};

    __device__ __forceinline__ wick_hooked_row(const Task &task, int64_t row, wick_keys keys)
        : task(task), walk(task.walk_to(row)), sight(keys) {
        Walk own = walk.reporting();
        Op::begin(own, task.variant(), parts);
        sight.end = own.is_good ? sight.end : 0;
    }

    __device__ __forceinline__ Walk walk_at(wick_key key) const {
        Walk own = walk;
        own.is_good = sight.has(key);
        return own;
    }

    /* Whether a key is worth multiplying. So is one with a stray index, which must be found. */
    __device__ __forceinline__ bool passes(wick_key key) const {
        Walk own = walk_at(key);
        const bool holds = Op::test(own, task.variant(), parts, key);
        return sight.has(key) & (holds | !own.is_good);
    }

    /* Of a scaled sum. If that is not finite, or an index is stray, it is NaN, so that the row is
     * mended. Outside the row's sight it may be anything. */
    __device__ __forceinline__ real score(wick_key key, real sum) const {
        Walk own = walk_at(key);
        bool passes = true;
        const real score = Op::score(own, task.variant(), parts, key, sum, passes);
        const real marked = passes ? wick_multiply_add(sum, (real)0, score) : -INFINITY;
        return own.is_good == sight.has(key) ? marked : NAN;
    }

    /* The true one, whatever the sum is. It reports a stray index. */
    __device__ __forceinline__ real exact_score(wick_key key, real sum) const {
        Walk own = walk_at(key).reporting();
        bool passes;
        const real score = Op::score(own, task.variant(), parts, key, sum, passes);
        return own.is_good ? score : -INFINITY;
    }
};

/* A row's peak and the total of its weights, on their way to its results. */
template <class Task> struct wick_row_total {
    typedef typename Task::Op Op;
    typedef typename Task::real real;
    real peak, total;
    real factor; /* that its weighted values have yet to be multiplied by */

    /* The first run has it. */
    __device__ __forceinline__ wick_row_total with_sink(const Task &task, int64_t row) const {
        typename Task::Walk walk = task.walk_to(row, true);
        const real sink = Op::sink(walk);
        if (task.run > 0 || sink == -INFINITY)
            return *this;
        const real higher = fmax(peak, sink), rest = Task::weigh(peak, higher);
        return {higher, total * rest + (wick_is_finite(sink) ? Task::weigh(sink, higher) : NAN),
                factor * rest};
    }
};

/* Unless its results are the last, they go to the workspace. One thread `speaks` for the row. */
template <class Task> struct wick_row_writer {
    typedef typename Task::Op Op;
    typedef typename Task::real real;
    typedef typename Op::result Result;

    const Task &task;
    const wick_row_total<Task> own;
    const bool is_last;
    const real share = wick_apply<typename Op::normalize, real>(own.factor, own.total);
    char *row;

    __device__ __forceinline__ wick_row_writer(const Task &task, int64_t number,
                                               wick_row_total<Task> own, bool is_last, bool speaks)
        : task(task), own(own), is_last(is_last) {
        const wick_attention_problem &problem = task.problem;
        speaks &= task.first_value == 0;
        if (is_last) {
            row = task.row_of(WICK_ATTENTION_OUT, number);
            if (speaks && task.call.origins[WICK_ATTENTION_LSE])
                *(real *)task.row_of(WICK_ATTENTION_LSE, number) = own.peak + log(own.total);
            return;
        }
        const int64_t slot = (task.unit * problem.rows + number) * problem.runs + task.run;
        real *partial =
            (real *)(task.call.workspace + problem.partials) + slot * (problem.value_dim + 1);
        row = (char *)partial;
        if (speaks) {
            partial[problem.value_dim] = own.total;
            ((real *)(task.call.workspace + problem.peaks))[slot] = own.peak;
        }
    }

    /* A half loses nothing by one more rounding in f32. */
    __device__ __forceinline__ Result result(real value) const {
        if constexpr (sizeof(Result) == 2 || sizeof(typename Op::query) == 2)
            return (Result)(value * share);
        return (Result)wick_apply<typename Op::normalize, real>(value * own.factor, own.total);
    }

    /* The column counts from the block's first, and may be past the last. */
    __device__ __forceinline__ void write(int64_t column, real value) const {
        column += task.first_value;
        if (column >= task.problem.value_dim)
            return;
        if (is_last)
            *(Result *)(row + column * task.problem.strides[WICK_ATTENTION_OUT].column) =
                result(value);
        else
            ((real *)row)[column] = value * own.factor;
    }
};
