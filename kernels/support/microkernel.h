/* Microkernel records: what the product engine knows of each instruction that it can multiply with.
 * gen/product/records.lua writes them from the targets' tables. Strides are in bytes.
 *
 * A microkernel keeps a tile of MR rows by NR columns of sums in registers. At each step it
 * multiplies a word of each row of a by a word of each column of b. A word is KR elements that are
 * adjacent along the depth: one f32, two bf16, four bytes. A panel of b has a row for each step,
 * which holds the words of NR columns. A last word that the depth doesn't fill is padded with
 * zeros, in both factors. */
#ifndef WICK_MICROKERNEL_H
#define WICK_MICROKERNEL_H

#include <wick/features.h>
#include <wick/leaf.h>
#include <wick/tensor.h>

enum {
    WICK_MR = 6,          /* the most that any record has */
    WICK_AHEAD_STEPS = 4, /* to each prefetch */
    WICK_DOT_ROWS = 3,
    WICK_DOT_COLUMNS = 4,
    WICK_FACTOR_DTYPES = WICK_F64 + 1
};

/* Up to MR rows of a product, of any width: out = addend + a b. Each sum starts from zero, runs
 * through the depth in order, and then gets its addend. A pairwise fold that is not a sum starts
 * from its addend instead, or with none from its identity. */
typedef struct wick_micropanel {
    /* The depth is `taps` runs of `depth` steps. Row i of run t starts at a[t * WICK_MR + i]. Both
     * counts are at least 1. Words of bytes must be adjacent. */
    const char *const *a;
    ptrdiff_t a_step, taps, depth;

    /* Column j's word for step k is in panel j / NR, at row k and place j % NR. Whole vectors are
     * read, even past `columns`. A plain matrix is one whose panels are NR elements apart. */
    const char *b;
    ptrdiff_t b_pitch, b_panel, columns;

    char *out;
    ptrdiff_t out_pitch;
    wick_rows addend; /* its data may be null, or `out` */
    bool narrows;     /* `out` has a's dtype, which needs a record that has `narrow` for that */

    /* Memory to prefetch meanwhile: as much as a row of a panel, for every four steps. Each panel
     * starts `ahead_panel` further on. It need not exist. */
    uintptr_t ahead;
    ptrdiff_t ahead_step, ahead_panel;
    ptrdiff_t more_ahead; /* as many more to prefetch each time, `b_panel` apart */
    ptrdiff_t a_ahead;    /* unless 0, from each word of a to another that it may prefetch too */

    const wick_word *words; /* of a pairwise op's step */
} wick_micropanel;

/* The same product where both operands have adjacent elements along the depth, which here counts
 * elements. It reads none past the depth or the columns. */
typedef struct wick_dots {
    const char *a, *b;
    ptrdiff_t a_pitch, b_pitch, depth, columns;
    ptrdiff_t ahead; /* from each WICK_DOT_COLUMNS to as many to prefetch */
    char *out;
    ptrdiff_t out_pitch;
    bool adds; /* to what `out` holds */
    const wick_word *words;
} wick_dots;

/* Rows of adjacent elements to convert. A packer of b makes one row of each KR, and after each NR
 * columns goes `to_skip` further on. */
typedef struct wick_conversion {
    char *to;
    const char *from;
    ptrdiff_t to_pitch, to_skip, from_pitch, rows, columns;
} wick_conversion;

typedef void wick_micropanel_kernel(const wick_micropanel *micropanel);
typedef void wick_dots_kernel(const wick_dots *dots);
typedef void wick_conversion_kernel(const wick_conversion *conversion);

/* Arrays by dtype have null where there is no kernel. */
typedef struct wick_microkernel {
    wick_features needs;
    wick_target target;
    const char *instruction;
    float cost;       /* cycles for each multiplication, roughly */
    bool is_coarse;   /* it rounds worse than f32 does, so a call must ask for its precision */
    wick_dtype dtype; /* of a, as the kernels read it */
    ptrdiff_t size;   /* of that dtype */
    ptrdiff_t lanes;  /* the sums in a vector */
    ptrdiff_t mr, nr, kr;
    ptrdiff_t deepest; /* the most steps that one sum may take */

    /* The record that multiplies the sums' own dtype, which is f32, f64, i32 or i64. */
    const struct wick_microkernel *sums;

    /* By the dtype that b is stored in, and then by the number of rows less one. */
    wick_micropanel_kernel *const *multiply[WICK_FACTOR_DTYPES];
    wick_dots_kernel *const *dots[WICK_FACTOR_DTYPES];

    /* The packers of a and of b, by the dtype that they read. Both fill a row's last vector with
     * zeros. The first writes `dtype`, and the second what wick_panel_dtype says. */
    wick_conversion_kernel *widen[WICK_FACTOR_DTYPES], *pack[WICK_FACTOR_DTYPES];

    /* If the instruction takes subnormals as zero: a slower record that doesn't, and otherwise
     * gives the same bits from the same panels; and what tells when that is needed, the least
     * exponent field of any element that is not zero, in rows of adjacent elements. */
    const struct wick_microkernel *careful;
    int (*least_exponent)(const char *from, ptrdiff_t pitch, ptrdiff_t rows, ptrdiff_t columns);

    /* From sums, writing no more than the columns. A record that is its own `sums` has them all. */
    wick_conversion_kernel *narrow[WICK_FACTOR_DTYPES];

    /* And only such a record has these. */
    wick_map_kernel *add;
    const struct wick_window_kernels *windows; /* but for i64 */
} wick_microkernel;

/* Every record of this build, the cheapest first, and then null. */
extern const wick_microkernel *const wick_microkernels[];

#endif
