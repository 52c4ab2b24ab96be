/* Attention's tiles: a block stages two tiles in shared memory, and each warp multiplies part of
 * them into sums that it keeps in registers. */
#include "cuda/elements.h"

enum {
    WICK_TILE_THREADS = 128,
    WICK_TILE_DEPTH = 32 /* terms of each sum that are staged at once */
};

/* Rows of the left factor, or columns of the right. The 16 spare bytes of each line spread a warp's
 * reads over all the banks. */
template <class T, int lines> struct alignas(16) wick_shared_tile {
    T at[lines][WICK_TILE_DEPTH + 16 / sizeof(T)];
};

/* Fills a tile from fetch(line, term), with all of a block's threads. Neighbouring threads take
 * neighbouring terms if `along_depth`, and else neighbouring lines, so that reads can coalesce. */
template <class T, int lines, class Fetch>
WICK_INLINE void wick_stage(wick_shared_tile<T, lines> &tile, bool along_depth, Fetch fetch) {
#pragma unroll 2
    for (int i = threadIdx.x; i < lines * WICK_TILE_DEPTH; i += WICK_TILE_THREADS) {
        const int line = along_depth ? i / WICK_TILE_DEPTH : i % lines;
        const int term = along_depth ? i % WICK_TILE_DEPTH : i / lines;
        tile.at[line][term] = fetch(line, term);
    }
}

/* A warp's sums. They lie as mma.m16n8k16 has them, whatever computes them: four lanes share every
 * eighth row, and each of those holds two adjacent columns of every eight. */
template <class Sum, int warp_rows, int warp_columns> struct wick_sums {
    enum {
        rows = warp_rows / 8,
        columns = warp_columns / 4
    };
    Sum at[rows][columns];

    /* Where this thread's at[i][j] is in the warp's part of the result. */
    WICK_INLINE int row(int i) {
        return i * 8 + threadIdx.x % 32 / 4;
    }

    WICK_INLINE int column(int j) {
        return j / 2 * 8 + threadIdx.x % 4 * 2 + j % 2;
    }

    template <class Visit> __device__ __forceinline__ void each(Visit visit) {
#pragma unroll
        for (int i = 0; i < rows; i++)
#pragma unroll
            for (int j = 0; j < columns; j++)
                visit(i, j, at[i][j]);
    }

    /* Adds the product of the lines that start at `left` and at `right`. */
    template <class T, int pitch>
    __device__ __forceinline__ void add(const T (*left)[pitch], const T (*right)[pitch]) {
#pragma unroll 1
        for (int term = 0; term < WICK_TILE_DEPTH; term += 2) {
            typedef const wick_pack<T, 2> pair;
            each([&](int i, int j, Sum &sum) {
                pair a = *(pair *)&left[row(i)][term], b = *(pair *)&right[column(j)][term];
                sum = wick_multiply_add((Sum)a.lane[0], (Sum)b.lane[0], sum);
                sum = wick_multiply_add((Sum)a.lane[1], (Sum)b.lane[1], sum);
            });
        }
    }

#if __CUDA_ARCH__ >= 800
    /* Two adjacent terms, which is what a register of either factor holds. */
    template <class Half> WICK_INLINE uint32_t fragment(const Half *terms) {
        return *(const uint32_t *)(terms + threadIdx.x % 4 * 2);
    }

#define WICK_TENSOR_CORES(half)                                                                    \
    template <int pitch>                                                                           \
    __device__ __forceinline__ void add(const wick_##half(*left)[pitch],                           \
                                        const wick_##half(*right)[pitch]) {                        \
        _Pragma("unroll 1") for (int term = 0; term < WICK_TILE_DEPTH;                             \
                                 term += 16) each([&](int i, int j, Sum &) {                       \
            if (i % 2 || j % 2)                                                                    \
                return;                                                                            \
            const wick_##half *top = &left[row(i)][term], *bottom = &left[row(i + 1)][term];       \
            const wick_##half *side = &right[row(j / 2)][term];                                    \
            asm volatile(                                                                          \
                "mma.sync.aligned.m16n8k16.row.col.f32." #half "." #half ".f32 "                   \
                "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                  \
                : "+f"(at[i][j]), "+f"(at[i][j + 1]), "+f"(at[i + 1][j]), "+f"(at[i + 1][j + 1])   \
                : "r"(fragment(top)), "r"(fragment(bottom)), "r"(fragment(top + 8)),               \
                  "r"(fragment(bottom + 8)), "r"(fragment(side)), "r"(fragment(side + 8)));        \
        });                                                                                        \
    }

    WICK_TENSOR_CORES(f16)
    WICK_TENSOR_CORES(bf16)
#endif
};
