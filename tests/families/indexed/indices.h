/* Random operands that the tests of indexed ops share. */
#ifndef TESTS_FAMILIES_INDEXED_INDICES_H
#define TESTS_FAMILIES_INDEXED_INDICES_H

#include <stdio.h>

#include "families/family.h"

/* The CUDA emulator takes a second or two to compile each kernel, so there the tests keep to few.
 */
static inline bool is_sparing(void) {
    return tested.target == WICK_TARGET_CUDA && effort < 100;
}

#define EVERY_DTYPE (is_sparing() ? (dtype_set)1 << WICK_F32 : ~(dtype_set)0)

/* Twice the relative error of one operation, in the type that a dtype is computed in. */
static inline long double roundoff(wick_dtype dtype) {
    return dtype == WICK_F64 ? 0x1p-52L : 0x1p-23L;
}

/* Vector code has the most ways through dense operands, so half of these are. */
static inline wick_tensor any_output(wick_dtype dtype, shape sizes) {
    return between(0, 1) ? dense_tensor(dtype, sizes) : strided_tensor(dtype, sizes);
}

static inline wick_tensor any_input(wick_dtype dtype, shape sizes) {
    const wick_tensor x = random_input(dtype, sizes);
    return between(0, 1) ? copy_of(x) : x;
}

/* It has an axis, and that one isn't empty. */
static inline shape shape_with_axis(int64_t limit, int *axis) {
    shape sizes = random_shape(dice, limit);
    sizes = sizes.rank > 0 ? sizes : SHAPE(between(1, 70));
    *axis = (int)between(0, sizes.rank - 1);
    sizes.sizes[*axis] += sizes.sizes[*axis] == 0;
    return sizes;
}

/* Of an index into a tensor with these sizes: any length on the axis, and no longer elsewhere. */
static inline shape index_shape(shape sizes, int axis) {
    for (int i = 0; i < sizes.rank; i++)
        sizes.sizes[i] = i == axis ? PICK(0, 1, 3, 8, 21)
                                   : sizes.sizes[i] - (sizes.sizes[i] > 1 && between(0, 3) == 0);
    return sizes;
}

/* Sometimes it is expanded along some axes, as callers of gather often have it. */
static inline wick_tensor random_indices(shape sizes, int64_t limit) {
    const wick_dtype dtype =
        is_sparing() ? WICK_I64 : (wick_dtype)PICK(WICK_I32, WICK_U32, WICK_I64);
    const wick_tensor index = any_input(dtype, sizes);
    fill_uniform(index, 0, (long double)limit - 1);
    return index;
}

/* One value many times over, in the memory of one. */
static inline wick_tensor repeated(wick_dtype dtype, long double value, int64_t count) {
    wick_tensor x = TENSOR(dtype, SHAPE(1), value);
    x.shape[0] = count;
    x.strides[0] = 0;
    return x;
}

static inline wick_param axis_param(int axis, int rank) {
    return (wick_param){"axis", wick_int(between(0, 1) ? axis : axis - rank)};
}

#endif
