/* Any sum of products on the tile skeleton. A kernel is made for the type that factors are staged
 * in, and for an epilogue. All else, the operands' own dtypes included, is known only as it runs.
 */
#include "cuda/tile.h"
#include "product_problem.h"

#include "product_launch.h"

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

/* A sum as an element of another dtype, which is of type T in a map. Integers narrow by size. */
template <class T, class Sum> WICK_INLINE T wick_narrow(Sum sum, wick_product_element element) {
    if constexpr (wick_is_same<Sum, uint32_t>) {
        if (wick_is_same<T, float> || (sizeof(T) == 2 && element.encoding >= WICK_ENCODED_F16))
            return wick_narrow<T>((float)(int32_t)sum, element);
    } else if constexpr (wick_is_same<Sum, float> && sizeof(T) == 2) {
        return element.encoding == WICK_ENCODED_F16 ? wick_f16(sum).bits : wick_bf16(sum).bits;
    }
    return (T)sum;
}

/* Where the epilogue finds a sum and its further inputs, and puts the result. */
template <class Sum> struct wick_product_place {
    enum {
        lanes = 1
    };
    const wick_product_launch &launch;
    char *const *at; /* by operand */
    Sum sum;

    template <class T> __device__ __forceinline__ wick_pack<T, 1> load(int input) const {
        const int operand = WICK_ROLES + input - 1;
        if (input == 0)
            return {{wick_narrow<T>(sum, launch.given)}};
        return {{wick_read<T>(at[operand], launch.elements[operand])}};
    }

    template <class T>
    __device__ __forceinline__ void store(int, const wick_pack<T, 1> &pack) const {
        const wick_product_element element = launch.elements[WICK_OUT];
        if (sizeof(T) == 4 && element.size == 2)
            *(uint16_t *)at[WICK_OUT] = wick_narrow<uint16_t>(pack.lane[0], element);
        else if (sizeof(T) == 4 && element.size == 1)
            *(uint8_t *)at[WICK_OUT] = (uint8_t)pack.lane[0];
        else
            *(T *)at[WICK_OUT] = pack.lane[0];
    }
};

template <class Epilogue, class Staged, class Sum> struct wick_product_block {
    enum {
        side = WICK_PRODUCT_SIDE,
        operands = WICK_ROLES + Epilogue::operands - 2,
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
            wick_shared_tile<Staged, side> x, w;
            int64_t row_offsets[side], term_offsets[2][WICK_TILE_DEPTH];
            share rows[WICK_MAX_WINDOWS][side], terms[WICK_MAX_WINDOWS][WICK_TILE_DEPTH];
        } factors;
        struct {
            Sum sums[side][side + 1];
            int64_t row_offsets[operands][side];
        } result;
    };

    enum range {
        of_batch,
        of_rows,
        of_terms
    };

    const wick_product_data &data;
    const wick_product &product;
    const wick_product_launch &launch;
    memory &shared;
    int64_t batch, first_row, first_column;
    int rows, columns;

    /* Calls visit(loop, counter, window) for each loop that a number runs through. The window is -1
     * for a loop that is in none. */
    template <class Visit>
    WICK_INLINE void count(const wick_product &product, const wick_product_launch &launch,
                           range which, int64_t number, Visit visit) {
        const auto take = [&](const wick_loop &loop, int window) {
            const int64_t rest = loop.extent == 1       ? number
                                 : number < loop.extent ? 0
                                                        : number / loop.extent;
            visit(loop, number - rest * loop.extent, window);
            number = rest;
        };
        if (which == of_terms && launch.has_channels_last)
            take(product.channels, -1);
#pragma unroll 1
        for (int i = which == of_batch ? product.batch_count : product.window_count; i-- > 0;)
            take(which == of_batch  ? product.batch[i]
                 : which == of_rows ? product.windows[i].rows
                                    : product.windows[i].taps,
                 which == of_batch ? -1 : i);
        if (which == of_terms && !launch.has_channels_last)
            visit(product.channels, number, -1);
    }

    WICK_INLINE int64_t stride(const wick_product_launch &launch, const wick_loop &loop,
                               int operand) {
        return operand < WICK_ROLES
                   ? loop.strides[operand] * launch.elements[operand].size
                   : loop.scale * launch.extra_strides[operand - WICK_ROLES][loop.axis];
    }

    /* In bytes. It leaves out the padded windows of x. */
    WICK_OUTLINE int64_t offset(const wick_product &product, const wick_product_launch &launch,
                                range which, int64_t number, int operand) {
        int64_t total = 0;
        count(product, launch, which, number, [&](const wick_loop &loop, int64_t counter, int i) {
            total += counter * stride(launch, loop, operand);
            if (operand != WICK_X || i < 0 || launch.padded >> i & 1)
                return;
            const wick_window &window = product.windows[i];
            total += counter * (which == of_rows ? window.step : window.dilation) * window.stride *
                     launch.elements[WICK_X].size;
        });
        return total;
    }

    WICK_OUTLINE void find_shares(const wick_product &product, const wick_product_launch &launch,
                                  range which, int64_t number, share *to) {
        count(product, launch, which, number, [&](const wick_loop &, int64_t counter, int i) {
            if (i < 0 || !(launch.padded >> i & 1))
                return;
            const wick_window &window = product.windows[i];
            const int64_t part = which == of_rows ? window.offset + counter * window.step
                                                  : -counter * window.dilation;
            const int64_t quotient = (part < 0 ? part - window.divisor + 1 : part) / window.divisor;
            to[i * (which == of_rows ? side : WICK_TILE_DEPTH)] = {
                quotient, part - quotient * window.divisor};
        });
    }

    __device__ __forceinline__ int64_t column_stride(int operand) const {
        return stride(launch, product.columns, operand);
    }

    /* An operand's address at the block's batch and first column. */
    __device__ __forceinline__ char *corner(int operand) const {
        return data.at[operand] + offset(product, launch, of_batch, batch, operand) +
               first_column * column_stride(operand);
    }

    __device__ __forceinline__ Staged fetch_x(const char *x, int row, int term) const {
        const auto &tables = shared.factors;
        x += tables.row_offsets[row] + tables.term_offsets[WICK_X][term];
#pragma unroll 1
        for (int i = 0; launch.padded >> i; i++) {
            if (!(launch.padded >> i & 1))
                continue;
            const share of_row = tables.rows[i][row], of_term = tables.terms[i][term];
            const int64_t index = of_row.quotient - of_term.quotient;
            if (of_row.remainder != of_term.remainder || index < 0 ||
                index >= product.windows[i].size)
                return {};
            x += index * product.windows[i].stride * launch.elements[WICK_X].size;
        }
        return wick_read<Staged>(x, launch.elements[WICK_X]);
    }

    __device__ __forceinline__ void stage(const char *x, const char *w, int64_t first) {
        auto &tables = shared.factors;
        const int terms = (int)min(launch.terms - first, (int64_t)WICK_TILE_DEPTH);
        const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
        if (warp <= WICK_W)
            tables.term_offsets[warp][lane] = offset(product, launch, of_terms, first + lane, warp);
        else if (warp == 2 && launch.padded)
            find_shares(product, launch, of_terms, first + lane, &tables.terms[0][lane]);
        __syncthreads();
        wick_stage(tables.x, launch.x_along_terms, [&](int row, int term) {
            return row < rows && term < terms ? fetch_x(x, row, term) : Staged{};
        });
        wick_stage(tables.w, launch.w_along_terms, [&](int column, int term) {
            if (column >= columns || term >= terms)
                return Staged{};
            return wick_read<Staged>(w + column * column_stride(WICK_W) +
                                         tables.term_offsets[WICK_W][term],
                                     launch.elements[WICK_W]);
        });
        __syncthreads();
    }

    /* Each warp takes a quarter of the tile. */
    __device__ __forceinline__ void multiply_tiles(const char *x, const char *w) {
        auto &tables = shared.factors;
        const int row = threadIdx.x / 64 * (side / 2), column = threadIdx.x / 32 % 2 * (side / 2);
        if (threadIdx.x < rows) {
            const int64_t own = first_row + threadIdx.x;
            tables.row_offsets[threadIdx.x] = offset(product, launch, of_rows, own, WICK_X);
            if (launch.padded)
                find_shares(product, launch, of_rows, own, &tables.rows[0][threadIdx.x]);
        }
        sums totals = {};
#pragma unroll 1
        for (int64_t term = 0; term < launch.terms;) {
            const int64_t end = min(term + summed_apart, launch.terms);
            sums part = {};
#pragma unroll 1
            for (; term < end; term += WICK_TILE_DEPTH) {
                stage(x, w, term);
                if (row < rows && column < columns)
                    part.add(tables.x.at + row, tables.w.at + column);
            }
            totals.each([&](int i, int j, Sum &total) { total += part.at[i][j]; });
        }
        __syncthreads();
        totals.each([&](int i, int j, Sum &total) {
            shared.result.sums[row + sums::row(i)][column + sums::column(j)] = total;
        });
    }

    /* For few rows, and one loop of terms: a warp's lanes share the terms of one column. */
    __device__ __forceinline__ void multiply_dots(const char *x, const char *w) {
        const int column = threadIdx.x / 32;
        w += column * column_stride(WICK_W);
#pragma unroll 1
        for (int row = 0; row < rows && column < columns; row++) {
            const char *line = x + offset(product, launch, of_rows, first_row + row, WICK_X);
            const auto factor = [&](const char *from, int operand, int64_t term) {
                return (Sum)wick_read<Staged>(from +
                                                  term * stride(launch, product.channels, operand),
                                              launch.elements[operand]);
            };
            Sum total = 0;
#pragma unroll 4
            for (int64_t term = threadIdx.x % 32; term < launch.terms; term += 32)
                total =
                    wick_multiply_add(factor(line, WICK_X, term), factor(w, WICK_W, term), total);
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
        for (int i = WICK_OUT; i < operands; i++) {
            corners[i] = corner(i);
            if (threadIdx.x < rows)
                result.row_offsets[i][threadIdx.x] =
                    offset(product, launch, of_rows, first_row + threadIdx.x, i);
        }
        __syncthreads();
#pragma unroll 1
        for (int element = threadIdx.x; element < rows * columns; element += WICK_PRODUCT_THREADS) {
            const int row = launch.out_along_columns ? element / columns : element % rows;
            const int column = launch.out_along_columns ? element % columns : element / rows;
#pragma unroll
            for (int i = WICK_OUT; i < operands; i++)
                at[i] = corners[i] + result.row_offsets[i][row] + column * column_stride(i);
            Sum sum = result.sums[row][column];
            if (launch.elements[WICK_BIAS].size > 0)
                sum += wick_read<Sum>(at[WICK_BIAS], launch.elements[WICK_BIAS]);
            Epilogue::run(wick_product_place<Sum>{launch, at, sum}, params);
        }
        __syncthreads();
    }
};

template <class Epilogue, class Staged, class Sum>
WICK_INLINE void wick_run_product(const wick_product_data &data, const wick_word *params,
                                  const wick_product &product, const wick_product_launch &launch) {
    typedef wick_product_block<Epilogue, Staged, Sum> block;
    __shared__ typename block::memory shared;
    const int64_t side = launch.uses_dots ? WICK_PRODUCT_DOTS_SIDE : WICK_PRODUCT_SIDE;
    const int64_t down = (launch.rows - 1) / side + 1;
    const int64_t across = (product.columns.extent - 1) / side + 1;
#pragma unroll 1
    for (int64_t task = blockIdx.x; task < launch.batches * down * across; task += gridDim.x) {
        const int64_t row = task / across % down * side, column = task % across * side;
        block own = {data,
                     product,
                     launch,
                     shared,
                     task / across / down,
                     row,
                     column,
                     (int)min(launch.rows - row, side),
                     (int)min(product.columns.extent - column, side)};
        const char *x = own.corner(WICK_X), *w = own.corner(WICK_W);
        if (launch.uses_dots)
            own.multiply_dots(x, w);
        else
            own.multiply_tiles(x, w);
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
        if (wick_is_same<Sum, uint32_t> &&
            place.launch.elements[WICK_OUT].encoding == WICK_ENCODED_F32)
            place.store(1, place.template load<float>(0));
        else
            place.store(1, wick_pack<Sum, 1>{{place.sum}});
    }
};

#define WICK_PRODUCT_KERNEL(Epilogue, variant, Staged, Sum)                                        \
    extern "C" __global__ void Epilogue##_##variant(                                               \
        const __grid_constant__ wick_product_data data,                                            \
        const __grid_constant__ wick_array<wick_word, Epilogue::words> params,                     \
        const __grid_constant__ wick_product product,                                              \
        const __grid_constant__ wick_product_launch launch) {                                      \
        wick_run_product<Epilogue, Staged, Sum>(data, params.at, product, launch);                 \
    }

#define WICK_product_f16(Op) WICK_PRODUCT_KERNEL(Op, product_f16, wick_f16, float)
#define WICK_product_bf16(Op) WICK_PRODUCT_KERNEL(Op, product_bf16, wick_bf16, float)
#define WICK_product_f32(Op) WICK_PRODUCT_KERNEL(Op, product_f32, float, float)
#define WICK_product_f64(Op) WICK_PRODUCT_KERNEL(Op, product_f64, double, double)
#define WICK_product_i32(Op) WICK_PRODUCT_KERNEL(Op, product_i32, uint32_t, uint32_t)
#define WICK_product_i64(Op) WICK_PRODUCT_KERNEL(Op, product_i64, uint64_t, uint64_t)
