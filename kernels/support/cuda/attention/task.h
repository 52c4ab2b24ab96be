/* A block's share of an attention call: some rows of one unit, a run of keys, and some columns of
 * the values. The text before this may define WICK_ATTENTION_BLOCK, in place of the general one. */
#include "attention_launch.h"
#include "cuda/product/stage.h"

template <class T> WICK_INLINE bool wick_is_finite(T x) {
    return x - x == 0;
}

template <class Op> struct wick_attention_task {
    typedef typename Op::real real;
    typedef typename Op::query Query;
    typedef typename Op::key Key;

#ifdef WICK_ATTENTION_BLOCK
    static constexpr wick_attention_block block = WICK_ATTENTION_BLOCK;
#else
    static constexpr wick_attention_block block = wick_general_attention_block(sizeof(Query));
#endif
    static constexpr int rows = block.rows, keys = block.keys, dim = block.dim;
    static constexpr int values = block.values, terms = block.terms, pieces = block.pieces;
    static constexpr int threads = wick_attention_threads(block);
    static constexpr bool in_groups = block.in_groups, adjusts = block.adjusts;
    static constexpr bool is_deep = block.is_deep;

    typedef wick_tile<Query, rows, dim, false> QueryTile;
    typedef wick_tile<Key, keys, dim, false> KeyTile;
    typedef wick_tile<Key, keys, values, false> ValueTile;
    typedef wick_tile<Key, values, keys, true> TurnedValueTile; /* the same bytes, as a factor */

    const wick_attention_data &data;
    const wick_attention_problem &problem;
    int64_t unit, first_row, first_value, run;
    char *corners[WICK_ATTENTION_OPERANDS]; /* of the unit */

    __device__ __forceinline__ void find_corners() {
        uint64_t rest = unit;
#pragma unroll
        for (int i = 0; i < WICK_ATTENTION_OPERANDS; i++)
            corners[i] = data.at[i];
#pragma unroll 1
        for (int axis = (int)problem.unit_rank; axis-- > 0;) {
            const int64_t place = wick_divide(rest, data.grid.units[axis]);
#pragma unroll
            for (int i = 0; i < WICK_ATTENTION_OPERANDS; i++)
                corners[i] += place * problem.strides[i].unit[axis];
        }
    }

    __device__ __forceinline__ bool has_mask() const {
        return adjusts && data.at[WICK_ATTENTION_MASK];
    }

    __device__ __forceinline__ char *row_of(int operand, uint64_t row) const {
        const int64_t head = wick_divide(row, data.grid.group);
        return corners[operand] + (int64_t)row * problem.strides[operand].line +
               head * problem.strides[operand].head;
    }

    __device__ __forceinline__ int64_t first_key() const {
        return run * problem.run_keys;
    }

    /* The end of the run's keys that a row may see. */
    __device__ __forceinline__ int64_t reach(uint64_t row) const {
        wick_divide(row, data.grid.group);
        return min(problem.first_reach + (int64_t)row,
                   min(first_key() + problem.run_keys, problem.keys));
    }

    /* What a row's mask adds to a key's score. */
    __device__ __forceinline__ real bias(const char *mask, int64_t key) const {
        const char *at = mask + key * problem.strides[WICK_ATTENTION_MASK].column;
        return problem.has_flags ? wick_apply<typename Op::bias_of_flag, real>(*(const uint8_t *)at)
                                 : (real) * (const Query *)at;
    }

    /* Starts to fill a tile with `lines` lines, which `find` locates, and zeros after them. */
    template <class Tile, class Find>
    __device__ __forceinline__ void stage(char *tile, int operand, int64_t lines, int64_t first,
                                          int64_t columns, Find find) const {
        typedef typename Tile::T T;
        const int line_count = (int)min(lines, (int64_t)Tile::lines);
        const int term_count = (int)min(columns - first, (int64_t)Tile::depth);
        if (data.wide >> operand & 1) {
            const wick_shares<Tile, 16 / sizeof(T), threads> shares(false);
            shares.each([&](int i, int j, wick_displaced offset) {
                wick_copy<uint32_t, 4, false, false>().start(
                    tile + offset, find(shares.line(i)) + (first + shares.term(j)) * sizeof(T),
                    {WICK_ENCODED_PLAIN, 4},
                    (shares.line(i) < line_count) & (shares.term(j) < term_count));
            });
            return;
        }
        const int64_t step = problem.strides[operand].column;
#pragma unroll 1
        for (int n = threadIdx.x; n < Tile::lines * Tile::depth; n += threads) {
            const int line = step == sizeof(T) ? n / Tile::depth : n % Tile::lines;
            const int term = step == sizeof(T) ? n % Tile::depth : n / Tile::lines;
            *(T *)(tile + Tile::at(line, term)) =
                line < line_count && term < term_count
                    ? *(const T *)(find(line) + (first + term) * step)
                    : T{};
        }
    }

    /* Where a row's results go. With several runs, that is the workspace. */
    struct destination {
        const wick_attention_task &task;
        char *row;
        real total, share;

        __device__ __forceinline__ destination(const wick_attention_task &task, int64_t number,
                                               real peak, real total, bool is_last)
            : task(task), total(total),
              share(wick_apply<typename Op::normalize, real>((real)1, total)) {
            const wick_attention_problem &problem = task.problem;
            if (is_last) {
                row = task.row_of(WICK_ATTENTION_OUT, number);
                return;
            }
            const int64_t slot = (task.unit * problem.rows + number) * problem.runs + task.run;
            real *partial =
                (real *)(task.data.workspace + problem.partials) + slot * (problem.value_dim + 1);
            row = (char *)partial;
            if (task.first_value == 0 && threadIdx.x % 4 == 0) {
                partial[problem.value_dim] = total;
                ((real *)(task.data.workspace + problem.peaks))[slot] = peak;
            }
        }

        /* A half loses nothing by one more rounding in f32. */
        __device__ __forceinline__ Query result(real value) const {
            return (Query)(sizeof(Query) == 2
                               ? value * share
                               : wick_apply<typename Op::normalize, real>(value, total));
        }

        __device__ __forceinline__ void write(int64_t column, real value, bool is_last) const {
            if (is_last)
                *(Query *)(row + column * task.problem.strides[WICK_ATTENTION_OUT].column) =
                    result(value);
            else
                ((real *)row)[column] = value;
        }
    };
};
