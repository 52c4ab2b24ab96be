/* Attention on the tile skeleton. A block takes 64 rows through a run of keys, a tile at a time,
 * and each warp keeps the running softmax of 16 rows in its registers. */
#include "attention_problem.h"
#include "cuda/tile.h"

struct wick_attention_data {
    char *at[WICK_ATTENTION_OPERANDS], *workspace;
};

template <class Op> struct wick_attention_block {
    typedef typename Op::real real;
    typedef typename Op::query staged; /* which the keys convert to exactly */
    enum {
        rows = 64,
        side = WICK_TILE_DEPTH,
        value_tiles = 4, /* a longer value takes further blocks */
        query_tiles = 8 / sizeof(staged),
        pieces = sizeof(staged) == 2 ? 2 : 1 /* halves hold a weight as two terms */
    };
    typedef wick_sums<real, 16, side> sums;

    struct memory {
        wick_shared_tile<staged, rows> queries[query_tiles], weights[pieces];
        wick_shared_tile<staged, side> right;
        const char *query_rows[rows];
    };

    const wick_attention_data &data;
    const wick_attention_problem &problem;
    memory &shared;
    int64_t unit, first_row, first_value, run;
    real peak[2], total[2];
    sums values[value_tiles];

    __device__ __forceinline__ char *corner(int operand) const {
        return data.at[operand] + wick_unit_offset(&problem, operand, unit);
    }

    WICK_INLINE int warp_row() {
        return threadIdx.x / 32 * 16;
    }

    __device__ __forceinline__ int64_t row(int i) const {
        return first_row + warp_row() + sums::row(i);
    }

    __device__ __forceinline__ bool warp_has_rows() const {
        return first_row + warp_row() < problem.rows;
    }

    /* Stages keys or values, with each key as a line or as a term. */
    __device__ __forceinline__ void stage_right(int operand, const char *corner, int64_t key,
                                                int64_t end, int64_t column, int64_t columns) {
        const wick_attention_strides &strides = problem.strides[operand];
        const bool keys_are_lines = operand == WICK_ATTENTION_K;
        const bool columns_adjoin = strides.column == sizeof(typename Op::key);
        wick_stage(shared.right, keys_are_lines == columns_adjoin, [&](int line, int term) {
            const int64_t i = key + (keys_are_lines ? line : term),
                          j = column + (keys_are_lines ? term : line);
            if (i >= end || j >= columns)
                return staged{};
            return (staged) *
                   (const typename Op::key *)(corner + i * strides.line + j * strides.column);
        });
    }

    /* Queries that fit in shared memory are staged only for the first tile of keys. */
    __device__ __forceinline__ void score(sums &scores, const char *keys, int64_t key, int64_t end,
                                          bool is_first) {
        const int64_t step = problem.strides[WICK_ATTENTION_Q].column;
#pragma unroll 1
        for (int64_t column = 0; column < problem.dim; column += side) {
            auto &queries = shared.queries[column / side % query_tiles];
            __syncthreads();
            if (is_first || problem.dim > query_tiles * side)
                wick_stage(queries, true, [&](int line, int term) {
                    const bool exists =
                        first_row + line < problem.rows && column + term < problem.dim;
                    return exists
                               ? *(const staged *)(shared.query_rows[line] + (column + term) * step)
                               : staged{};
                });
            stage_right(WICK_ATTENTION_K, keys, key, end, column, problem.dim);
            __syncthreads();
            if (warp_has_rows())
                scores.add(queries.at + warp_row(), shared.right.at);
        }
    }

    /* Out of line, as are the next, since each of a thread's 16 scores would have a copy. */
    WICK_OUTLINE real adjust(real score, real softcap, const char *mask) {
        if (softcap > 0)
            score = wick_apply<typename Op::cap, real>(score, softcap);
        if (!mask)
            return score;
        const real bias = wick_apply<typename Op::bias, real>(*(const typename Op::mask *)mask);
        return wick_apply<typename Op::add_bias, real>(score, bias);
    }

    WICK_INLINE real weight(real score, real peak) {
        return wick_apply<typename Op::weigh, real>(score, peak);
    }

    WICK_INLINE real higher(real score, real peak) {
        return wick_apply<typename Op::higher, real>(score, peak);
    }

    /* Turns a tile's scores into weights in shared memory, and rescales what came before. */
    __device__ __forceinline__ void soften(sums &scores, const char *const *masks,
                                           const int64_t *reaches, int64_t key) {
        const int64_t step = problem.strides[WICK_ATTENTION_MASK].column;
        real before[] = {peak[0], peak[1]};
        scores.each([&](int i, int j, real &score) {
            const int64_t own = key + sums::column(j);
            score = own < reaches[i] ? score * (real)problem.scale : -INFINITY;
            if (own < reaches[i] && (masks[i] || problem.softcap > 0))
                score = adjust(score, problem.softcap, masks[i] ? masks[i] + own * step : nullptr);
            peak[i] = higher(score, peak[i]);
        });
#pragma unroll
        for (int i = 0; i < 2; i++) {
            peak[i] = higher(__shfl_xor_sync(~0u, peak[i], 1), peak[i]);
            peak[i] = higher(__shfl_xor_sync(~0u, peak[i], 2), peak[i]);
            before[i] = weight(before[i], peak[i]);
            total[i] *= before[i];
        }
#pragma unroll
        for (sums &tile : values)
            tile.each([&](int i, int, real &value) { value *= before[i]; });
        scores.each([&](int i, int j, real &score) {
            real rest = weight(score, peak[i]) * Op::lift; /* so that few underflow f16 */
            total[i] += rest;
#pragma unroll
            for (auto &piece : shared.weights)
                rest -= piece.at[warp_row() + sums::row(i)][sums::column(j)] = (staged)rest;
        });
    }

    __device__ __forceinline__ void gather(const char *from, int64_t key, int64_t end) {
#pragma unroll
        for (int tile = 0; tile < value_tiles; tile++) {
            const int64_t column = first_value + tile * side;
            if (column >= problem.value_dim)
                break;
            __syncthreads();
            stage_right(WICK_ATTENTION_V, from, key, end, column, problem.value_dim);
            __syncthreads();
#pragma unroll 1
            for (int piece = 0; piece < pieces && warp_has_rows(); piece++)
                values[tile].add(shared.weights[piece].at + warp_row(), shared.right.at);
        }
    }

    /* Out of line too. */
    WICK_OUTLINE void put(char *to, bool is_partial, real value, real total) {
        if (is_partial)
            *(real *)to = value;
        else
            *(staged *)to = (staged)wick_apply<typename Op::normalize, real>(value, total);
    }

    __device__ __forceinline__ void finish(int i) {
        total[i] += __shfl_xor_sync(~0u, total[i], 1);
        total[i] += __shfl_xor_sync(~0u, total[i], 2);
        if (row(i) >= problem.rows)
            return;
        const bool is_partial = problem.runs > 1;
        char *to =
            corner(WICK_ATTENTION_OUT) + wick_row_offset(&problem, WICK_ATTENTION_OUT, row(i));
        const int64_t step = is_partial ? sizeof(real) : problem.strides[WICK_ATTENTION_OUT].column;
        if (is_partial) {
            const int64_t slot = (unit * problem.rows + row(i)) * problem.runs + run;
            to = data.workspace + problem.partials + slot * (problem.value_dim + 1) * step;
            if (first_value == 0 && threadIdx.x % 4 == 0) {
                ((real *)(data.workspace + problem.peaks))[slot] = peak[i];
                ((real *)to)[problem.value_dim] = total[i];
            }
        }
#pragma unroll
        for (int j = 0; j < value_tiles * sums::columns; j++) {
            const int64_t column = first_value + sums::column(j);
            if (column < problem.value_dim)
                put(to + column * step, is_partial,
                    values[j / sums::columns].at[i][j % sums::columns], total[i]);
        }
    }

    __device__ __forceinline__ void attend() {
        const int64_t first = run * problem.run_keys;
        const int64_t last_row = min(first_row + rows, problem.rows) - 1;
        const int64_t end =
            wick_reach(&problem, last_row, min(first + problem.run_keys, problem.keys));
        const char *keys = corner(WICK_ATTENTION_K), *from = corner(WICK_ATTENTION_V), *masks[2];
        int64_t reaches[2];
#pragma unroll
        for (int i = 0; i < 2; i++) {
            reaches[i] = row(i) < problem.rows ? wick_reach(&problem, row(i), end) : 0;
            masks[i] = !data.at[WICK_ATTENTION_MASK]
                           ? nullptr
                           : corner(WICK_ATTENTION_MASK) +
                                 wick_row_offset(&problem, WICK_ATTENTION_MASK, row(i));
            peak[i] = Op::lowest;
        }
        __syncthreads();
        if (threadIdx.x < rows)
            shared.query_rows[threadIdx.x] =
                corner(WICK_ATTENTION_Q) +
                wick_row_offset(&problem, WICK_ATTENTION_Q, first_row + threadIdx.x);
#pragma unroll 1
        for (int64_t key = first; key < end; key += side) {
            sums scores = {};
            score(scores, keys, key, end, key == first);
            if (warp_has_rows())
                soften(scores, masks, reaches, key);
            gather(from, key, end);
        }
        finish(0);
        finish(1);
    }
};

/* The last rows come first, as under a causal mask they have the most to do. */
template <class Op>
WICK_INLINE void wick_attend(const wick_attention_data &data,
                             const wick_attention_problem &problem) {
    typedef wick_attention_block<Op> block;
    __shared__ typename block::memory shared;
    const int width = block::value_tiles * block::side;
    const int64_t across = (problem.value_dim - 1) / width + 1,
                  down = (problem.rows - 1) / block::rows + 1;
    const int64_t each = problem.units * problem.runs * across;
#pragma unroll 1
    for (int64_t task = blockIdx.x; task < each * down; task += gridDim.x) {
        const int64_t rest = task % each / across;
        block{data,
              problem,
              shared,
              rest / problem.runs,
              (down - 1 - task / each) * block::rows,
              task % across * width,
              rest % problem.runs}
            .attend();
    }
}

/* Merges the runs, with a thread for each element of the result. */
template <class Op>
WICK_INLINE void wick_merge(const wick_attention_data &data,
                            const wick_attention_problem &problem) {
    typedef wick_attention_block<Op> block;
    typedef typename Op::real real;
    const int64_t width = problem.value_dim, count = problem.units * problem.rows * width;
#pragma unroll 1
    for (int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; i < count;
         i += (int64_t)gridDim.x * blockDim.x) {
        const int64_t row = i / width, column = i % width;
        const real *peaks = (real *)(data.workspace + problem.peaks) + row * problem.runs;
        const real *partial =
            (real *)(data.workspace + problem.partials) + row * problem.runs * (width + 1);
        real peak = Op::lowest, value = 0, total = 0;
#pragma unroll 1
        for (int64_t run = 0; run < problem.runs; run++)
            peak = block::higher(peaks[run], peak);
#pragma unroll 1
        for (int64_t run = 0; run < problem.runs; run++, partial += width + 1) {
            const real weight = block::weight(peaks[run], peak);
            value = wick_multiply_add(weight, partial[column], value);
            total = wick_multiply_add(weight, partial[width], total);
        }
        block::put(data.at[WICK_ATTENTION_OUT] +
                       wick_unit_offset(&problem, WICK_ATTENTION_OUT, row / problem.rows) +
                       wick_row_offset(&problem, WICK_ATTENTION_OUT, row % problem.rows) +
                       column * problem.strides[WICK_ATTENTION_OUT].column,
                   false, value, total);
    }
}

#define WICK_ATTENTION_KERNEL(Op, variant)                                                         \
    extern "C" __global__ void Op##_##variant(                                                     \
        const __grid_constant__ wick_attention_data data,                                          \
        const __grid_constant__ wick_attention_problem problem) {                                  \
        wick_##variant<Op>(data, problem);                                                         \
    }

#define WICK_attend(Op) WICK_ATTENTION_KERNEL(Op, attend)
#define WICK_merge(Op) WICK_ATTENTION_KERNEL(Op, merge)
