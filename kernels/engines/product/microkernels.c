/* Finding the tile kernels, and moving matrices to and from the dtype that they compute in. */
#include "microkernels.h"

#include <string.h>

enum {
    STAGED_ROWS = 32, /* a block that needs both moving and converting goes by way of the stack */
    STAGED_BYTES = 256
};

/* Each target's kernels for f32, f64, i32, i64 and bytes, with null where a lower target's serve.
 */
extern const wick_microkernel *const wick_microkernels_portable[],
    *const wick_microkernels_avx2[], *const wick_microkernels_avx512[],
                                         *const wick_microkernels_neon[];

static const wick_microkernel *const *const lists[] = {
#ifdef WICK_HAS_AVX512
    wick_microkernels_avx512,
#endif
#ifdef WICK_HAS_AVX2
    wick_microkernels_avx2,
#endif
#ifdef WICK_HAS_NEON
    wick_microkernels_neon,
#endif
    wick_microkernels_portable,
};

static int family_of(wick_dtype dtype) {
    if (dtype <= WICK_I8)
        return 4;
    return dtype >= WICK_F16 ? dtype == WICK_F64 : 2 + (dtype >= WICK_U64);
}

const wick_microkernel *wick_microkernel_for(const wick_context *context, wick_dtype dtype) {
    for (size_t i = 0;; i++) {
        const wick_microkernel *kernels = lists[i][family_of(dtype)];
        if (kernels && (kernels->needs & ~context->features) == 0)
            return kernels;
    }
}

/* Runs a conversion between two grids that have adjacent elements along their rows. */
static void convert(const wick_microkernel *kernels, wick_conversion_kernel *kernel, wick_grid to,
                    wick_grid from, ptrdiff_t rows, ptrdiff_t columns) {
    kernel(&(wick_conversion){to.data, from.data, to.pitch, kernels->width * to.step, from.pitch,
                              rows, columns});
}

/* Converts to or from the kernels' dtype where the other side's elements are not adjacent. */
static void convert_staged(const wick_movers *movers, const wick_microkernel *kernels, wick_grid to,
                           wick_grid from, wick_dtype dtype, bool widens, ptrdiff_t rows,
                           ptrdiff_t columns) {
    _Alignas(WICK_LINE_BYTES) char space[STAGED_ROWS * STAGED_BYTES];
    const ptrdiff_t size = wick_dtype_bytes[dtype], span = STAGED_BYTES >> wick_log2(size);
    const wick_grid stage = {space, STAGED_BYTES, size};
    for (ptrdiff_t row = 0; row < rows; row += STAGED_ROWS) {
        for (ptrdiff_t column = 0; column < columns; column += span) {
            const ptrdiff_t height = wick_lesser(rows - row, STAGED_ROWS);
            const ptrdiff_t width = wick_lesser(columns - column, span);
            const wick_grid target = wick_grid_at(to, row, column);
            const wick_grid source = wick_grid_at(from, row, column);
            if (widens) {
                wick_move_grid(movers, size, stage, source, height, width);
                convert(kernels, kernels->widen[dtype], target, stage, height, width);
            } else {
                convert(kernels, kernels->narrow[dtype], stage, source, height, width);
                wick_move_grid(movers, size, target, stage, height, width);
            }
        }
    }
}

void wick_grid_widen(const wick_movers *movers, const wick_microkernel *kernels, char *to,
                     ptrdiff_t pitch, wick_grid from, wick_dtype dtype, ptrdiff_t rows,
                     ptrdiff_t columns) {
    const ptrdiff_t size = wick_dtype_bytes[dtype];
    const wick_grid wide = {to, pitch, kernels->size};
    if (from.step == size)
        convert(kernels, kernels->widen[dtype], wide, from, rows, columns);
    else if (size == kernels->size && (columns & (kernels->lanes - 1)) == 0)
        wick_move_grid(movers, size, wide, from, rows, columns);
    else
        convert_staged(movers, kernels, wide, from, dtype, true, rows, columns);
}

void wick_grid_narrow(const wick_movers *movers, const wick_microkernel *kernels, wick_grid to,
                      wick_dtype dtype, const char *from, ptrdiff_t pitch, ptrdiff_t rows,
                      ptrdiff_t columns) {
    const ptrdiff_t size = wick_dtype_bytes[dtype];
    const wick_grid wide = {(char *)from, pitch, kernels->size};
    if (to.step == size)
        convert(kernels, kernels->narrow[dtype], to, wide, rows, columns);
    else if (size == kernels->size)
        wick_move_grid(movers, size, to, wide, rows, columns);
    else
        convert_staged(movers, kernels, to, wide, dtype, false, rows, columns);
}

size_t wick_panels_bytes(const wick_microkernel *kernels, wick_dtype dtype, ptrdiff_t columns,
                         ptrdiff_t depth) {
    const size_t row = (size_t)wick_round_up(columns, kernels->width) * wick_dtype_bytes[dtype];
    size_t bytes;
    return __builtin_mul_overflow(row, (size_t)depth, &bytes) ? PTRDIFF_MAX : bytes;
}

void wick_pack_panels(const wick_movers *movers, const wick_microkernel *kernels, char *to,
                      wick_grid from, wick_dtype dtype, ptrdiff_t columns, ptrdiff_t depth) {
    const ptrdiff_t size = wick_dtype_bytes[dtype], width = kernels->width;
    for (ptrdiff_t column = 0; column < columns; column += width, to += depth * width * size) {
        if (columns - column < width)
            memset(to, 0, (size_t)(depth * width * size));
        wick_move_grid(movers, size, (wick_grid){to, width * size, size},
                       (wick_grid){from.data + column * from.pitch, from.step, from.pitch}, depth,
                       wick_lesser(columns - column, width));
    }
}
