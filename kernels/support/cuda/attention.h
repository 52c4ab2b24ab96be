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
        rows = WICK_ATTENTION_BLOCK_ROWS,
        side = WICK_TILE_DEPTH,
        value_tiles = WICK_ATTENTION_BLOCK_VALUES / side,
        query_tiles = 8 / sizeof(staged),
        pieces = sizeof(staged) == 2 ? 2 : 1 /* halves hold a weight as two terms */
    };
    typedef wick_sums<real, 16, side> sums;
    static_assert(WICK_ATTENTION_THREADS == WICK_TILE_THREADS && rows == WICK_TILE_THREADS / 2);

    struct memory {
        wick_shared_tile<staged, rows> queries[query_tiles];
        union {
            wick_shared_tile<staged, rows> weights[pieces];
            real results[rows][side + 1];
        };
        real peaks[rows], totals[rows];
        wick_shared_tile<staged, side> right;
        const char *query_rows[rows];
        uint32_t
            odd_keys[WICK_TILE_THREADS / 32]; /* that each warp has met, staging a tile of values */
    };

    const wick_attention_data &data;
    const wick_attention_problem &problem;
    memory &shared;
    int64_t unit, first_row, first_value, run;
    real peak[2], total[2];
    uint32_t seen[2]; /* a bit for each of this thread's keys of the tile that its row sees */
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

    WICK_INLINE bool is_finite(real x) {
        return x - x == 0;
    }

    /* Stages keys or values, with each key as a line or as a term. A value that is not finite
     * becomes 0, as it would spoil the rows that it is hidden from. Returns a bit for each key that
     * had one. */
    __device__ __forceinline__ uint32_t stage_right(int operand, const char *corner, int64_t key,
                                                    int64_t end, int64_t column, int64_t columns) {
        const wick_attention_strides &strides = problem.strides[operand];
        const bool keys_are_lines = operand == WICK_ATTENTION_K;
        const bool columns_adjoin = strides.column == sizeof(typename Op::key);
        uint32_t odd_keys = 0;
        wick_stage(shared.right, keys_are_lines == columns_adjoin, [&](int line, int term) {
            const int64_t i = key + (keys_are_lines ? line : term),
                          j = column + (keys_are_lines ? term : line);
            if (i >= end || j >= columns)
                return staged{};
            const staged x = (staged) * (const typename Op::key *)(corner + i * strides.line +
                                                                   j * strides.column);
            if (keys_are_lines || is_finite((real)x))
                return x;
            odd_keys |= 1u << term;
            return staged{};
        });
        return odd_keys;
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

    WICK_INLINE real bias(const char *mask, bool is_flag) {
        return is_flag ? wick_apply<typename Op::bias_of_flag, real>(*(const uint8_t *)mask)
                       : (real) * (const staged *)mask;
    }

    /* Out of line, since each of a thread's 16 scores would have a copy. */
    WICK_OUTLINE real adjust(real score, real softcap, const char *mask, bool is_flag) {
        if (softcap > 0)
            score = wick_apply<typename Op::cap, real>(score, softcap);
        return mask ? wick_apply<typename Op::add_bias, real>(score, bias(mask, is_flag)) : score;
    }

    /* A score in f64, with each term scaled. */
    WICK_OUTLINE real rescore(const char *query, int64_t query_step, const char *key,
                              int64_t key_step, int64_t dim, double scale) {
        double sum = 0;
#pragma unroll 1
        for (; dim > 0; dim--, query += query_step, key += key_step)
            sum = wick_multiply_add((real) * (const staged *)query * scale,
                                    (double)(real) * (const typename Op::key *)key, sum);
        return (real)sum;
    }

    /* A sum may overflow where the scaled one would not, and is then made again. */
    __device__ __forceinline__ void scale(sums &scores, const char *keys, const char *const *masks,
                                          const int64_t *reaches, int64_t key) const {
        const wick_attention_strides *strides = problem.strides;
        real probe = 0;
        scores.each([&](int, int, real &score) {
            score *= (real)problem.scale;
            probe = wick_multiply_add(score, (real)0, probe);
        });
        if (wick_is_same<staged, wick_f16> || probe == 0)
            return;
        scores.each([&](int i, int j, real &score) {
            const int64_t own = key + sums::column(j),
                          at = own * strides[WICK_ATTENTION_MASK].column;
            if (is_finite(score) || own >= reaches[i] ||
                (masks[i] && bias(masks[i] + at, problem.has_flags) == -INFINITY))
                return;
            score = rescore(shared.query_rows[warp_row() + sums::row(i)],
                            strides[WICK_ATTENTION_Q].column,
                            keys + own * strides[WICK_ATTENTION_K].line,
                            strides[WICK_ATTENTION_K].column, problem.dim, problem.scale);
        });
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
        seen[0] = seen[1] = 0;
        scores.each([&](int i, int j, real &score) {
            const int64_t own = key + sums::column(j);
            score = own < reaches[i] ? score : -INFINITY;
            if (own < reaches[i] && (masks[i] || problem.softcap > 0))
                score = adjust(score, problem.softcap, masks[i] ? masks[i] + own * step : nullptr,
                               problem.has_flags);
            seen[i] |= (uint32_t)(score != -INFINITY) << sums::column(j);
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
            real rest = weight(score, peak[i]) * Op::lift;
            total[i] += rest;
#pragma unroll
            for (auto &piece : shared.weights)
                rest -= piece.at[warp_row() + sums::row(i)][sums::column(j)] = (staged)rest;
        });
    }

    /* The sum of those elements of a column that are not finite, among some keys. */
    WICK_OUTLINE real sum_odd(const char *first, int64_t pitch, uint32_t keys) {
        real sum = 0;
#pragma unroll 1
        for (; keys; keys >>= 1, first += pitch) {
            const real x = keys & 1 ? (real) * (const typename Op::key *)first : 0;
            sum += is_finite(x) ? 0 : x;
        }
        return sum;
    }

    WICK_INLINE uint32_t join_bits(uint32_t bits, int lanes) {
#pragma unroll
        for (int apart = 1; apart < lanes; apart *= 2)
            bits |= __shfl_xor_sync(~0u, bits, apart);
        return bits;
    }

    /* Gives what staging left out to the rows that see it. No positive weight would change it. */
    __device__ __forceinline__ void add_odd(sums &tile, const char *from, int64_t key,
                                            int64_t column) {
        const wick_attention_strides &strides = problem.strides[WICK_ATTENTION_V];
        uint32_t odd_keys = 0;
#pragma unroll
        for (uint32_t own : shared.odd_keys)
            odd_keys |= own;
        if (!odd_keys)
            return;
        const uint32_t keys[] = {join_bits(seen[0], 4) & odd_keys,
                                 join_bits(seen[1], 4) & odd_keys};
        tile.each([&](int i, int j, real &value) {
            if (keys[i] && column + sums::column(j) < problem.value_dim)
                value +=
                    sum_odd(from + key * strides.line + (column + sums::column(j)) * strides.column,
                            strides.line, keys[i]);
        });
    }

    __device__ __forceinline__ void gather(const char *from, int64_t key, int64_t end) {
#pragma unroll
        for (int tile = 0; tile < value_tiles; tile++) {
            const int64_t column = first_value + tile * side;
            if (column >= problem.value_dim)
                break;
            __syncthreads();
            const uint32_t odd_keys = join_bits(
                stage_right(WICK_ATTENTION_V, from, key, end, column, problem.value_dim), 32);
            if (threadIdx.x % 32 == 0)
                shared.odd_keys[threadIdx.x / 32] = odd_keys;
            __syncthreads();
#pragma unroll 1
            for (int piece = 0; piece < pieces && warp_has_rows(); piece++)
                values[tile].add(shared.weights[piece].at + warp_row(), shared.right.at);
            if (warp_has_rows())
                add_odd(values[tile], from, key, column);
        }
    }

    WICK_INLINE void write_result(const wick_attention_data &data,
                                  const wick_attention_problem &problem, int64_t unit, int64_t row,
                                  int64_t column, real value, real total) {
        *(staged *)(data.at[WICK_ATTENTION_OUT] +
                    wick_unit_offset(&problem, WICK_ATTENTION_OUT, unit) +
                    wick_row_offset(&problem, WICK_ATTENTION_OUT, row) +
                    column * problem.strides[WICK_ATTENTION_OUT].column) =
            (staged)wick_apply<typename Op::normalize, real>(value, total);
    }

    __device__ __forceinline__ void write_partial(int line, int64_t column, real value) const {
        const int64_t slot = (unit * problem.rows + first_row + line) * problem.runs + run;
        real *to = (real *)(data.workspace + problem.partials) + slot * (problem.value_dim + 1);
        to[column] = value;
        if (column == 0) {
            to[problem.value_dim] = shared.totals[line];
            ((real *)(data.workspace + problem.peaks))[slot] = shared.peaks[line];
        }
    }

    /* Values leave by way of shared memory, so that a warp writes adjacent ones. */
    __device__ __forceinline__ void finish() {
#pragma unroll
        for (int i = 0; i < 2; i++) {
            total[i] += __shfl_xor_sync(~0u, total[i], 1);
            total[i] += __shfl_xor_sync(~0u, total[i], 2);
            if (threadIdx.x % 4 == 0) {
                shared.totals[warp_row() + sums::row(i)] = total[i];
                shared.peaks[warp_row() + sums::row(i)] = peak[i];
            }
        }
        const int64_t end = min(first_value + value_tiles * side, problem.value_dim);
#pragma unroll 1
        for (int64_t first = first_value; first < end; first += side) {
            __syncthreads();
            values[0].each([&](int i, int j, real &value) {
                shared.results[warp_row() + sums::row(i)][sums::column(j)] = value;
            });
#pragma unroll
            for (int tile = 1; tile < value_tiles; tile++) /* as registers cannot be indexed */
                values[tile - 1] = values[tile];
            __syncthreads();
            const int lane = threadIdx.x % side;
#pragma unroll 1
            for (int line = threadIdx.x / side;
                 line < rows && first_row + line < problem.rows && first + lane < end;
                 line += WICK_TILE_THREADS / side) {
                const real value = shared.results[line][lane];
                if (problem.runs > 1)
                    write_partial(line, first + lane, value);
                else
                    write_result(data, problem, unit, first_row + line, first + lane, value,
                                 shared.totals[line]);
            }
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
            if (warp_has_rows()) {
                scale(scores, keys, masks, reaches, key);
                soften(scores, masks, reaches, key);
            }
            gather(from, key, end);
        }
        finish();
    }
};

/* The last rows come first, as under a causal mask they have the most to do. */
template <class Op>
WICK_INLINE void wick_attend(const wick_attention_data &data,
                             const wick_attention_problem &problem) {
    typedef wick_attention_block<Op> block;
    __shared__ typename block::memory shared;
    const int width = WICK_ATTENTION_BLOCK_VALUES;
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
        block::write_result(data, problem, row / problem.rows, row % problem.rows, column, value,
                            total);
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
