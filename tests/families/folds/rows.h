/* Random calls to ops on rows, and walking their rows. */
#ifndef TESTS_FAMILIES_FOLDS_ROWS_H
#define TESTS_FAMILIES_FOLDS_ROWS_H

#include "families/family.h"

typedef struct rows {
    shape sizes, reduced; /* the second is without the folded axes, or with them as 1 */
    int64_t axes[WICK_MAX_RANK];
    int axis_count;
    bool is_default, keeps_axes;
    int64_t count, length;
    int64_t *elements; /* the row-major index of each column of each row */
} rows;

/* Shapes of every kind: any rank, short and long rows, few and many. */
rows random_rows(bool is_reduction, bool may_be_empty);
rows rows_along(shape sizes, uint32_t folded);

/* The `axis` parameter that gives them. */
wick_param axis_of(const rows *r);

/* Dense half of the time, as that takes other paths. */
wick_tensor any_input(wick_dtype dtype, shape sizes);
wick_tensor any_output(wick_dtype dtype, shape sizes);

/* Fills some rows with ordinary values, and others with values near either end of the dtype's
 * range. A row may have one sign, or be constant. */
void stretch_rows(const rows *r, wick_tensor x);

/* The power of two that a dtype's numbers are below. */
static inline int top_exponent(wick_dtype dtype) {
    return dtype == WICK_F64 ? 1024 : dtype == WICK_F16 ? 16 : 128;
}

static inline int64_t element(const rows *r, int64_t row, int64_t column) {
    return r->elements[row * r->length + column];
}

/* Half a ULP of 1, in the type that a dtype is computed in. */
static inline long double unit_of(wick_dtype dtype) {
    return dtype == WICK_F64 ? 0x1p-53L : 0x1p-24L;
}

/* The documented bound on a total's error, as a share of the total of its terms' sizes. */
static inline long double total_error(wick_dtype dtype, int64_t length) {
    return (long double)(length < 320 ? length : 320) * unit_of(dtype);
}

static inline wick_dtype total_dtype(wick_dtype dtype) {
    return is_float(dtype) ? dtype : is_in(dtype, UNSIGNED) ? WICK_U64 : WICK_I64;
}

/* An integer as 64 bits. */
static inline uint64_t extended(long double value) {
    return value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
}

/* The larger of two, or with `sign` -1 the lesser. NaN wins, and -0 is below +0. */
static inline long double extreme(long double a, long double b, int sign) {
    if (isnan(a) || isnan(b))
        return NAN;
    return (a == b ? !signbit(a) == (sign > 0) : a * sign > b * sign) ? a : b;
}

#endif
