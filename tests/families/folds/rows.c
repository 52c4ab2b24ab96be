/* Random calls to ops on rows. */
#include "rows.h"

FAMILY_OPS("sum", "prod", "mean", "var", "max", "min", "argmax", "argmin", "any", "all",
           "logsumexp", "softmax", "log_softmax", "rms_norm", "layer_norm", "group_norm", "cumsum",
           "cumprod", "cummax", "cummin");

rows rows_along(shape sizes, uint32_t folded) {
    rows r = {.sizes = sizes, .count = 1, .length = 1};
    for (int axis = 0; axis < sizes.rank; axis++) {
        *(folded >> axis & 1 ? &r.length : &r.count) *= sizes.sizes[axis];
        if (folded >> axis & 1)
            r.axes[r.axis_count++] = axis;
        else
            r.reduced.sizes[r.reduced.rank++] = sizes.sizes[axis];
    }
    r.elements = scratch((size_t)(r.count * r.length) + 1, sizeof *r.elements);
    for (int64_t i = 0; i < r.count * r.length; i++) {
        int64_t place[2] = {0, 0}, scale[2] = {1, 1}, rest = i;
        for (int axis = sizes.rank; axis-- > 0; rest /= sizes.sizes[axis]) {
            place[folded >> axis & 1] += rest % sizes.sizes[axis] * scale[folded >> axis & 1];
            scale[folded >> axis & 1] *= sizes.sizes[axis];
        }
        r.elements[place[0] * r.length + place[1]] = i;
    }
    return r;
}

static shape random_sizes(bool may_be_empty) {
    const int64_t few = between(1, 9), some = between(10, 70);
    switch (between(0, 13)) {
    case 0: return SHAPE(between(1, 3), between(250, 9000));
    case 1: return SHAPE(between(250, 1500), few);
    case 2: return SHAPE(between(250, 600), some);
    case 3:
    case 4: return SHAPE(few, between(1, 300));
    case 5: return SHAPE(few, some, between(1, 40));
    case 6: return SHAPE(between(1, 3), between(32, 70) * 8, between(2, 15));
    case 7: return SHAPE(between(40, 150), between(2, 6), between(2, 12));
    default: break;
    }
    for (;;) {
        const shape sizes = random_shape(dice, 1500);
        bool is_empty = false;
        for (int axis = 0; axis < sizes.rank; axis++)
            is_empty |= sizes.sizes[axis] == 0;
        if (may_be_empty || !is_empty)
            return sizes;
    }
}

rows random_rows(bool is_reduction, bool may_be_empty) {
    const shape sizes = random_sizes(may_be_empty);
    const uint32_t all = (1U << sizes.rank) - 1, last = all - (all >> 1);
    const bool is_default = between(0, 4) == 0;
    const uint32_t one = sizes.rank ? 1U << between(0, sizes.rank - 1) : 0;
    const uint32_t folded = is_default      ? (is_reduction ? all : last)
                            : between(0, 1) ? (sizes.rank == 3 && between(0, 1) ? 5 : one)
                                            : (uint32_t)between(0, all);
    rows r = rows_along(sizes, folded);
    r.is_default = is_default;
    for (int i = 0; i < r.axis_count; i++) { /* in any order, and counted from either end */
        const int64_t other = between(0, i), axis = r.axes[i] - between(0, 1) * sizes.rank;
        r.axes[i] = r.axes[other];
        r.axes[other] = axis;
    }
    r.keeps_axes = between(0, 1);
    for (int axis = 0; r.keeps_axes && axis < sizes.rank; axis++)
        r.reduced.sizes[axis] = folded >> axis & 1 ? 1 : sizes.sizes[axis];
    r.reduced.rank = r.keeps_axes ? sizes.rank : r.reduced.rank;
    return r;
}

wick_param axis_of(const rows *r) {
    return (wick_param){"axis", r->is_default        ? (wick_value){.kind = WICK_VALUE_DEFAULT}
                                : r->axis_count == 1 ? wick_int(r->axes[0])
                                                     : wick_list(r->axis_count, r->axes)};
}

wick_tensor any_input(wick_dtype dtype, shape sizes) {
    if (between(0, 1))
        return random_input(dtype, sizes);
    wick_tensor x = dense_tensor(dtype, sizes);
    if (is_float(dtype))
        fill_uniform(x, -1, 1);
    else
        fill_any(x);
    return x;
}

wick_tensor any_output(wick_dtype dtype, shape sizes) {
    return between(0, 1) ? strided_tensor(dtype, sizes) : dense_tensor(dtype, sizes);
}

void stretch_rows(const rows *r, wick_tensor x) {
    const int top = top_exponent(x.dtype);
    for (int64_t row = 0; row < r->count; row++) {
        const int power = (int)PICK(0, 0, top, top / 2 + 2, -top / 2 - 4, -top);
        const int64_t least = (int64_t)PICK(-990, -990, 500, 990);
        for (int64_t i = 0; i < r->length; i++)
            set_value(x, element(r, row, i),
                      ldexpl((long double)between(least, 990) / 1000, power));
    }
}
