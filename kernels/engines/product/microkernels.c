/* Choosing a microkernel, and packing factors for it. */
#include "microkernels.h"

#include <limits.h>
#include <string.h>

enum {
    STAGED_ROWS = 32, /* a block that needs both moving and converting goes by way of the stack */
    STAGED_BYTES = 256
};

static wick_dtype sums_of(wick_dtype dtype) {
    if (dtype >= WICK_F16)
        return dtype == WICK_F64 ? WICK_F64 : WICK_F32;
    return dtype >= WICK_U64 ? WICK_I64 : WICK_I32;
}

static bool takes_b(const wick_microkernel *kernels, const wick_factors *factors) {
    const wick_microkernel *packed_for = factors->packed_for;
    if (factors->reading == WICK_ALONG_ITS_DEPTH)
        return kernels->dots[factors->b] != NULL;
    if (factors->reading == WICK_ALONG_ITS_ROWS)
        return kernels->kr == 1 && kernels->multiply[factors->b];
    if (!packed_for)
        return kernels->pack[factors->b] != NULL;
    return kernels->kr == packed_for->kr && kernels->nr == packed_for->nr &&
           (kernels->multiply[factors->b] || (kernels->kr == 1 && kernels->pack[factors->b]));
}

static bool suits(const wick_microkernel *kernels, const wick_factors *factors) {
    if (!kernels->widen[factors->a] || kernels->sums->dtype != sums_of(factors->a) ||
        !takes_b(kernels, factors))
        return false;
    const bool rounds = kernels->is_coarse || kernels->size < wick_dtype_bytes[factors->a] ||
                        kernels->size < wick_dtype_bytes[factors->b];
    return !rounds || factors->precision == kernels->dtype;
}

const wick_microkernel *wick_choose_microkernel(const wick_context *context, wick_factors factors) {
    const wick_microkernel *const *next = wick_microkernels;
    while (*next && !(suits(*next, &factors) && ((*next)->needs & ~context->features) == 0))
        next++;
    return *next;
}

const wick_microkernel *wick_microkernel_for(const wick_context *context, wick_dtype dtype) {
    return wick_choose_microkernel(context,
                                   (wick_factors){.a = sums_of(dtype), .b = sums_of(dtype)});
}

void wick_explain_microkernel(const wick_microkernel *kernels, wick_text *text) {
    wick_append(text, "  microkernel: %s, MR %td, NR %td, KR %td\n", kernels->instruction,
                kernels->mr, kernels->nr, kernels->kr);
}

/* Runs a conversion between two grids that have adjacent elements along their rows. */
static void convert(wick_conversion_kernel *kernel, wick_grid to, wick_grid from, ptrdiff_t rows,
                    ptrdiff_t columns) {
    kernel(&(wick_conversion){to.data, from.data, to.pitch, 0, from.pitch, rows, columns});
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
                convert(kernels->widen[dtype], target, stage, height, width);
            } else {
                convert(kernels->narrow[dtype], stage, source, height, width);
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
        convert(kernels->widen[dtype], wide, from, rows, columns);
    else if (size == kernels->size && (columns & ((kernels->lanes - 1) | (kernels->kr - 1))) == 0)
        wick_move_grid(movers, size, wide, from, rows, columns);
    else
        convert_staged(movers, kernels, wide, from, dtype, true, rows, columns);
}

void wick_grid_narrow(const wick_movers *movers, const wick_microkernel *kernels, wick_grid to,
                      wick_dtype dtype, const char *from, ptrdiff_t pitch, ptrdiff_t rows,
                      ptrdiff_t columns) {
    const ptrdiff_t size = wick_dtype_bytes[dtype];
    const wick_grid wide = {(char *)from, pitch, kernels->sums->size};
    if (to.step == size && to.pitch == columns * size && pitch == columns * wide.step)
        convert(kernels->narrow[dtype], to, wide, 1, rows * columns);
    else if (to.step == size)
        convert(kernels->narrow[dtype], to, wide, rows, columns);
    else if (size == wide.step)
        wick_move_grid(movers, size, to, wide, rows, columns);
    else
        convert_staged(movers, kernels, to, wide, dtype, false, rows, columns);
}

/* Packs one panel whose columns are not adjacent. Words that are in place need only be moved. */
static void pack_panel(const wick_movers *movers, const wick_microkernel *kernels, wick_b_panels to,
                       wick_grid from, wick_dtype dtype, ptrdiff_t depth, ptrdiff_t columns) {
    const ptrdiff_t size = wick_dtype_bytes[dtype], kr = kernels->kr, word = kr * size;
    const ptrdiff_t pitch = wick_panel_pitch(kernels, to.dtype);
    const bool has_packer =
        wick_dtype_bytes[wick_panel_dtype(kernels, dtype)] == wick_dtype_bytes[to.dtype];
    const bool is_ragged = (columns & (kernels->lanes - 1)) != 0;
    const bool moves = wick_dtype_bytes[to.dtype] == size && (kr == 1 || from.pitch == size) &&
                       !(is_ragged && has_packer);
    ptrdiff_t step = moves ? depth >> wick_log2(kr) : 0;
    if (moves && is_ragged)
        memset(to.data, 0, (size_t)(step * pitch));
    if (step > 0)
        wick_move_grid(movers, word, (wick_grid){to.data, pitch, word},
                       (wick_grid){from.data, kr * from.pitch, from.step}, step, columns);
    _Alignas(WICK_LINE_BYTES) char space[STAGED_ROWS * STAGED_BYTES];
    const wick_grid stage = {space, kernels->nr * size, size};
    for (ptrdiff_t k = step * kr, rows; k < depth; k += rows, step += wick_steps(kernels, rows)) {
        rows = wick_lesser(depth - k, (ptrdiff_t)sizeof space >> wick_log2(stage.pitch));
        wick_move_grid(movers, size, stage, wick_grid_at(from, k, 0), rows, columns);
        convert(kernels->pack[dtype], (wick_grid){to.data + step * pitch, pitch, 0}, stage, rows,
                columns);
    }
}

void wick_pack_panels(const wick_movers *movers, const wick_microkernel *kernels, wick_b_panels to,
                      wick_grid from, wick_dtype dtype, ptrdiff_t depth, ptrdiff_t columns) {
    const ptrdiff_t pitch = wick_panel_pitch(kernels, to.dtype);
    if (from.step == wick_dtype_bytes[dtype] && to.dtype == wick_panel_dtype(kernels, dtype)) {
        kernels->pack[dtype](&(wick_conversion){to.data, from.data, pitch, to.stride - pitch,
                                                from.pitch, depth, columns});
        return;
    }
    for (ptrdiff_t j = 0; j < columns; j += kernels->nr, to.data += to.stride)
        pack_panel(movers, kernels, to, wick_grid_at(from, 0, j), dtype, depth,
                   wick_lesser(columns - j, kernels->nr));
}

int wick_least_exponent_in(const wick_microkernel *kernels, wick_b_panels panels, ptrdiff_t steps,
                           ptrdiff_t columns) {
    const ptrdiff_t pitch = wick_panel_pitch(kernels, panels.dtype);
    ptrdiff_t least = INT_MAX;
    for (; columns > 0; columns -= kernels->nr, panels.data += panels.stride)
        least = wick_lesser(least,
                            wick_least_exponent(kernels, panels.data, pitch, steps,
                                                wick_lesser(columns, kernels->nr) * kernels->kr));
    return (int)least;
}
