/* Any sum of products on the tile skeleton. A kernel is made for the type that factors are staged
 * in, and for an epilogue. All else, the operands' own dtypes included, is known only as it runs.
 */
#include "cuda/tile.h"
#include "product_problem.h"

typedef wick_array<char *, WICK_PRODUCT_OPERANDS> wick_product_data;

template <class T> WICK_INLINE T wick_read(const char *from, wick_product_element element) {
    if constexpr (wick_is_same<T, float>) {
        if (element.encoding == WICK_ENCODED_F16)
            return *(const wick_f16 *)from;
        if (element.encoding == WICK_ENCODED_BF16)
            return *(const wick_bf16 *)from;
    } else if constexpr (wick_is_same<T, uint32_t>) {
        const bool is_signed = element.encoding == WICK_ENCODED_SIGNED;
        if (element.size == 1)
            return is_signed ? *(const int8_t *)from : *(const uint8_t *)from;
        if (element.size == 2)
            return is_signed ? *(const int16_t *)from : *(const uint16_t *)from;
    }
    return *(const T *)from;
}

/* The bits of a sum as a narrower element, which is of type T in a map. */
template <class T, class Sum> WICK_INLINE T wick_narrow(Sum sum, wick_product_element element) {
    if constexpr (wick_is_same<Sum, float> && sizeof(T) == 2)
        return element.encoding == WICK_ENCODED_F16 ? wick_f16(sum).bits : wick_bf16(sum).bits;
    else
        return (T)sum;
}

/* Where the epilogue finds a sum and its further inputs, and puts the result. */
template <class Sum> struct wick_product_place {
    enum {
        lanes = 1
    };
    const wick_product_problem &problem;
    char *const *at; /* by operand */
    Sum sum;

    template <class T> __device__ __forceinline__ wick_pack<T, 1> load(int input) const {
        const int operand = WICK_PRODUCT_EXTRAS + input - 1;
        if (input == 0)
            return {{wick_narrow<T>(sum, problem.given)}};
        return {{wick_read<T>(at[operand], problem.elements[operand])}};
    }

    template <class T>
    __device__ __forceinline__ void store(int, const wick_pack<T, 1> &pack) const {
        const wick_product_element element = problem.elements[WICK_PRODUCT_OUT];
        if (sizeof(T) == 4 && element.size == 2)
            *(uint16_t *)at[WICK_PRODUCT_OUT] = wick_narrow<uint16_t>(pack.lane[0], element);
        else if (sizeof(T) == 4 && element.size == 1)
            *(uint8_t *)at[WICK_PRODUCT_OUT] = (uint8_t)pack.lane[0];
        else
            *(T *)at[WICK_PRODUCT_OUT] = pack.lane[0];
    }
};

template <class Epilogue, class Staged, class Sum> struct wick_product_block {
    enum {
        side = WICK_PRODUCT_SIDE,
        operands = WICK_PRODUCT_EXTRAS + Epilogue::operands - 2,
        summed_apart = 8 * WICK_TILE_DEPTH /* terms, so that rounding errors grow slowly */
    };
    typedef wick_sums<Sum, side / 2, side / 2> sums;

    /* A row's or a term's share of a window's index. The index is whole where the remainders are
     * equal, and is then the difference of the quotients. */
    struct share {
        int64_t quotient, remainder;
    };

    union memory {
        struct {
            wick_shared_tile<Staged, side> left, right;
            int64_t row_offsets[side], term_offsets[2][WICK_TILE_DEPTH];
            share rows[WICK_PRODUCT_WINDOWS][side], terms[WICK_PRODUCT_WINDOWS][WICK_TILE_DEPTH];
        } factors;
        struct {
            Sum sums[side][side + 1];
            int64_t row_offsets[operands][side];
        } result;
    };

    const wick_product_data &data;
    const wick_product_problem &problem;
    memory &shared;
    int64_t batch, first_row, first_column;
    int rows, columns;

    /* Calls visit(loop, counter) for each loop of a range. */
    template <class Visit>
    WICK_INLINE void count(const wick_product_problem &problem, wick_product_range range,
                           int64_t number, Visit visit) {
#pragma unroll 1
        for (int loop = range.first; loop < range.end; loop++) {
            const int64_t rest = loop + 1 < range.end ? number / problem.loops[loop].extent : 0;
            visit(loop, number - rest * problem.loops[loop].extent);
            number = rest;
        }
    }

    WICK_OUTLINE int64_t offset(const wick_product_problem &problem, wick_product_range range,
                                int64_t number, int operand) {
        int64_t total = 0;
        count(problem, range, number, [&](int loop, int64_t counter) {
            total += counter * problem.loops[loop].strides[operand];
        });
        return total;
    }

    WICK_OUTLINE void find_shares(const wick_product_problem &problem, bool is_row, int64_t number,
                                  share *to) {
        count(
            problem, is_row ? problem.rows : problem.terms, number, [&](int loop, int64_t counter) {
#pragma unroll 1
                for (int i = 0; i < problem.window_count; i++) {
                    const wick_product_window &window = problem.windows[i];
                    if (loop != (is_row ? window.row_loop : window.term_loop))
                        continue;
                    const int64_t part =
                        is_row ? window.offset + counter * window.step : -counter * window.dilation;
                    const int64_t quotient =
                        (part < 0 ? part - window.divisor + 1 : part) / window.divisor;
                    to[i * (is_row ? side : WICK_TILE_DEPTH)] = {quotient,
                                                                 part - quotient * window.divisor};
                }
            });
    }

    __device__ __forceinline__ int64_t column_stride(int operand) const {
        return problem.loops[problem.columns.first].strides[operand];
    }

    /* An operand's address at the block's batch and first column. */
    __device__ __forceinline__ char *corner(int operand) const {
        return data.at[operand] + offset(problem, problem.batch, batch, operand) +
               first_column * column_stride(operand);
    }

    __device__ __forceinline__ Staged fetch_left(const char *left, int row, int term) const {
        const auto &tables = shared.factors;
        left += tables.row_offsets[row] + tables.term_offsets[WICK_PRODUCT_LEFT][term];
#pragma unroll 1
        for (int i = 0; i < problem.window_count; i++) {
            const share of_row = tables.rows[i][row], of_term = tables.terms[i][term];
            const int64_t index = of_row.quotient - of_term.quotient;
            if (of_row.remainder != of_term.remainder || index < 0 ||
                index >= problem.windows[i].size)
                return {};
            left += index * problem.windows[i].stride;
        }
        return wick_read<Staged>(left, problem.elements[WICK_PRODUCT_LEFT]);
    }

    __device__ __forceinline__ void stage(const char *left, const char *right, int64_t first) {
        auto &tables = shared.factors;
        const int terms = (int)min(problem.terms.count - first, (int64_t)WICK_TILE_DEPTH);
        const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
        if (warp <= WICK_PRODUCT_RIGHT)
            tables.term_offsets[warp][lane] = offset(problem, problem.terms, first + lane, warp);
        else if (warp == 2 && problem.window_count > 0)
            find_shares(problem, false, first + lane, &tables.terms[0][lane]);
        __syncthreads();
        wick_stage(tables.left, problem.left_along_terms, [&](int row, int term) {
            return row < rows && term < terms ? fetch_left(left, row, term) : Staged{};
        });
        wick_stage(tables.right, problem.right_along_terms, [&](int column, int term) {
            if (column >= columns || term >= terms)
                return Staged{};
            return wick_read<Staged>(right + column * column_stride(WICK_PRODUCT_RIGHT) +
                                         tables.term_offsets[WICK_PRODUCT_RIGHT][term],
                                     problem.elements[WICK_PRODUCT_RIGHT]);
        });
        __syncthreads();
    }

    /* Each warp takes a quarter of the tile. */
    __device__ __forceinline__ void multiply_tiles(const char *left, const char *right) {
        auto &tables = shared.factors;
        const int row = threadIdx.x / 64 * (side / 2), column = threadIdx.x / 32 % 2 * (side / 2);
        if (threadIdx.x < rows) {
            const int64_t own = first_row + threadIdx.x;
            tables.row_offsets[threadIdx.x] = offset(problem, problem.rows, own, WICK_PRODUCT_LEFT);
            if (problem.window_count > 0)
                find_shares(problem, true, own, &tables.rows[0][threadIdx.x]);
        }
        sums totals = {};
#pragma unroll 1
        for (int64_t term = 0; term < problem.terms.count;) {
            const int64_t end = min(term + summed_apart, problem.terms.count);
            sums part = {};
#pragma unroll 1
            for (; term < end; term += WICK_TILE_DEPTH) {
                stage(left, right, term);
                if (row < rows && column < columns)
                    part.add(tables.left.at + row, tables.right.at + column);
            }
            totals.each([&](int i, int j, Sum &total) { total += part.at[i][j]; });
        }
        __syncthreads();
        totals.each([&](int i, int j, Sum &total) {
            shared.result.sums[row + sums::row(i)][column + sums::column(j)] = total;
        });
    }

    /* For few rows, and one loop of terms: a warp's lanes share the terms of one column. */
    __device__ __forceinline__ void multiply_dots(const char *left, const char *right) {
        const int column = threadIdx.x / 32;
        const int64_t *steps = problem.loops[problem.terms.first].strides;
        right += column * column_stride(WICK_PRODUCT_RIGHT);
#pragma unroll 1
        for (int row = 0; row < rows && column < columns; row++) {
            const char *line =
                left + offset(problem, problem.rows, first_row + row, WICK_PRODUCT_LEFT);
            const auto factor = [&](const char *from, int operand, int64_t term) {
                return (Sum)wick_read<Staged>(from + term * steps[operand],
                                              problem.elements[operand]);
            };
            Sum total = 0;
#pragma unroll 4
            for (int64_t term = threadIdx.x % 32; term < problem.terms.count; term += 32)
                total = wick_multiply_add(factor(line, WICK_PRODUCT_LEFT, term),
                                          factor(right, WICK_PRODUCT_RIGHT, term), total);
#pragma unroll 1
            for (int distance = 16; distance > 0; distance /= 2)
                total += __shfl_xor_sync(~0u, total, distance);
            if (threadIdx.x % 32 == 0)
                shared.result.sums[row][column] = total;
        }
    }

    __device__ __forceinline__ void finish(const wick_word *params) {
        auto &result = shared.result;
        char *corners[operands], *at[operands];
#pragma unroll
        for (int i = WICK_PRODUCT_OUT; i < operands; i++) {
            corners[i] = corner(i);
            if (threadIdx.x < rows)
                result.row_offsets[i][threadIdx.x] =
                    offset(problem, problem.rows, first_row + threadIdx.x, i);
        }
        __syncthreads();
#pragma unroll 1
        for (int element = threadIdx.x; element < rows * columns; element += WICK_PRODUCT_THREADS) {
            const int row = problem.out_along_columns ? element / columns : element % rows;
            const int column = problem.out_along_columns ? element % columns : element / rows;
#pragma unroll
            for (int i = WICK_PRODUCT_OUT; i < operands; i++)
                at[i] = corners[i] + result.row_offsets[i][row] + column * column_stride(i);
            Sum sum = result.sums[row][column];
            if (problem.elements[WICK_PRODUCT_BIAS].size > 0)
                sum += wick_read<Sum>(at[WICK_PRODUCT_BIAS], problem.elements[WICK_PRODUCT_BIAS]);
            Epilogue::run(wick_product_place<Sum>{problem, at, sum}, params);
        }
        __syncthreads();
    }
};

template <class Epilogue, class Staged, class Sum>
WICK_INLINE void wick_product(const wick_product_data &data, const wick_word *params,
                              const wick_product_problem &problem) {
    typedef wick_product_block<Epilogue, Staged, Sum> block;
    __shared__ typename block::memory shared;
    const int64_t side = problem.uses_dots ? WICK_PRODUCT_DOTS_SIDE : WICK_PRODUCT_SIDE;
    const int64_t down = (problem.rows.count - 1) / side + 1;
    const int64_t across = (problem.columns.count - 1) / side + 1;
#pragma unroll 1
    for (int64_t task = blockIdx.x; task < problem.batch.count * down * across; task += gridDim.x) {
        const int64_t row = task / across % down * side, column = task % across * side;
        block own = {data,
                     problem,
                     shared,
                     task / across / down,
                     row,
                     column,
                     (int)min(problem.rows.count - row, side),
                     (int)min(problem.columns.count - column, side)};
        const char *left = own.corner(WICK_PRODUCT_LEFT), *right = own.corner(WICK_PRODUCT_RIGHT);
        if (problem.uses_dots)
            own.multiply_dots(left, right);
        else
            own.multiply_tiles(left, right);
        own.finish(params);
    }
}

/* The epilogue of a product that has none. */
struct wick_no_epilogue {
    enum {
        operands = 2,
        words = 1
    };

    template <class Sum>
    WICK_INLINE void run(const wick_product_place<Sum> &place, const wick_word *) {
        place.store(1, wick_pack<Sum, 1>{{place.sum}});
    }
};

#define WICK_PRODUCT_KERNEL(Epilogue, variant, Staged, Sum)                                        \
    extern "C" __global__ void Epilogue##_##variant(                                               \
        const __grid_constant__ wick_product_data data,                                            \
        const __grid_constant__ wick_array<wick_word, Epilogue::words> params,                     \
        const __grid_constant__ wick_product_problem problem) {                                    \
        wick_product<Epilogue, Staged, Sum>(data, params.at, problem);                             \
    }

#define WICK_product_f16(Op) WICK_PRODUCT_KERNEL(Op, product_f16, wick_f16, float)
#define WICK_product_bf16(Op) WICK_PRODUCT_KERNEL(Op, product_bf16, wick_bf16, float)
#define WICK_product_f32(Op) WICK_PRODUCT_KERNEL(Op, product_f32, float, float)
#define WICK_product_f64(Op) WICK_PRODUCT_KERNEL(Op, product_f64, double, double)
#define WICK_product_i32(Op) WICK_PRODUCT_KERNEL(Op, product_i32, uint32_t, uint32_t)
#define WICK_product_i64(Op) WICK_PRODUCT_KERNEL(Op, product_i64, uint64_t, uint64_t)
