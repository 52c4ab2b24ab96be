/* Choosing a microkernel, and packing factors for it. */
#ifndef WICK_ENGINES_PRODUCT_MICROKERNELS_H
#define WICK_ENGINES_PRODUCT_MICROKERNELS_H

#include "engine.h"
#include "microkernel.h"

typedef enum wick_b_reading {
    WICK_IN_PANELS,
    WICK_ALONG_ITS_ROWS, /* where it lies, by tiles whose KR is 1 */
    WICK_ALONG_ITS_DEPTH /* where it lies, by dot products */
} wick_b_reading;

/* What a microkernel must be able to multiply. */
typedef struct wick_factors {
    wick_dtype a, b;
    wick_dtype precision; /* that they may be rounded to, if any */
    const wick_microkernel
        *packed_for; /* if b is in that one's panels already, and `b` is theirs */
    wick_b_reading reading;
} wick_factors;

/* The cheapest that a context can run. Unless b must be read where it lies, there is always one. A
 * weight is packed for the choice that has its dtype as both factors, and then serves any a. */
const wick_microkernel *wick_choose_microkernel(const wick_context *context, wick_factors factors);

/* The one that multiplies a dtype's sums. Halves are summed in f32, and integers in i32 or i64,
 * whatever their sign. */
const wick_microkernel *wick_microkernel_for(const wick_context *context, wick_dtype dtype);

/* Adds a line that describes it. */
void wick_explain_microkernel(const wick_microkernel *kernels, wick_text *text);

/* Converts any layout of `dtype` to rows of the kernels' dtype. Each row has room for whole
 * vectors, and its last word is filled with zeros; or if KR is 1, its last vector. */
void wick_grid_widen(const wick_movers *movers, const wick_microkernel *kernels, char *to,
                     ptrdiff_t pitch, wick_grid from, wick_dtype dtype, ptrdiff_t rows,
                     ptrdiff_t columns);

/* The reverse, for sums. It writes only the grid's own elements. */
void wick_grid_narrow(const wick_movers *movers, const wick_microkernel *kernels, wick_grid to,
                      wick_dtype dtype, const char *from, ptrdiff_t pitch, ptrdiff_t rows,
                      ptrdiff_t columns);

/* Whether a `wick_micropanel` may have these kernels store a dtype that is not their sums'. */
static inline bool wick_narrows_to(const wick_microkernel *kernels, wick_dtype dtype) {
    return kernels != kernels->sums && kernels->narrow[dtype];
}

/* The dtype that the kernels' packer of b makes of another. */
static inline wick_dtype wick_panel_dtype(const wick_microkernel *kernels, wick_dtype dtype) {
    return kernels->kr > 1 && kernels->multiply[dtype] ? dtype : kernels->dtype;
}

/* The dtype that a packed weight is kept in, which is never wider than its own. */
static inline wick_dtype wick_packed_dtype(const wick_microkernel *kernels, wick_dtype dtype) {
    return kernels->kr > 1 ? wick_panel_dtype(kernels, dtype) : dtype;
}

/* The steps, or words, that cover a depth. */
static inline ptrdiff_t wick_steps(const wick_microkernel *kernels, ptrdiff_t depth) {
    return (depth + kernels->kr - 1) >> wick_log2(kernels->kr);
}

/* The bytes of a row of a panel. */
static inline ptrdiff_t wick_panel_pitch(const wick_microkernel *kernels, wick_dtype dtype) {
    return kernels->nr * kernels->kr * wick_dtype_bytes[dtype];
}

typedef struct wick_b_panels {
    char *data;
    ptrdiff_t stride; /* from one to the next */
    wick_dtype dtype; /* as one of the two functions above gives it */
} wick_b_panels;

/* Packs any layout of b, whose rows are the depth. A last panel is filled only to a whole vector.
 */
void wick_pack_panels(const wick_movers *movers, const wick_microkernel *kernels, wick_b_panels to,
                      wick_grid from, wick_dtype dtype, ptrdiff_t depth, ptrdiff_t columns);

/* The least exponent of rows that the kernels are to read, for wick_screened. It reads them only if
 * the kernels have a `careful` twin. `columns` counts adjacent elements. */
static inline int wick_least_exponent(const wick_microkernel *kernels, const char *from,
                                      ptrdiff_t pitch, ptrdiff_t rows, ptrdiff_t columns) {
    return kernels->careful ? kernels->least_exponent(from, pitch, rows, columns) : 0;
}

/* The same for panels of b. */
int wick_least_exponent_in(const wick_microkernel *kernels, wick_b_panels panels, ptrdiff_t steps,
                           ptrdiff_t columns);

/* The kernels themselves, unless a factor or a sum may be subnormal. A bf16 with the exponent field
 * e is a multiple of 2^(e - 134), and no multiple of 2^-126 is subnormal. */
static inline const wick_microkernel *wick_screened(const wick_microkernel *kernels, int least_of_a,
                                                    int least_of_b) {
    const bool is_safe =
        least_of_a > 0 && least_of_b > 0 && least_of_a + least_of_b >= 2 * 134 - 126;
    return is_safe || !kernels->careful ? kernels : kernels->careful;
}

#endif
