/* Ordering and merging axes. */
#include "axes.h"

/* Unlike an assignment, it leaves out the strides that are not in use. */
static void copy_axis(wick_axis *to, const wick_axis *from, int operands) {
    to->size = from->size;
    to->label = from->label;
    for (int i = 0; i < operands; i++)
        to->strides[i] = from->strides[i];
}

void wick_promote_axis(wick_axes *axes, int axis, int place) {
    if (axis == place)
        return;
    wick_axis moved;
    copy_axis(&moved, &axes->at[axis], axes->operands);
    for (; axis > place; axis--)
        copy_axis(&axes->at[axis], &axes->at[axis - 1], axes->operands);
    copy_axis(&axes->at[place], &moved, axes->operands);
}

void wick_sort_axes(wick_axes *axes, int leader) {
    for (int axis = 1; axis < axes->rank; axis++) {
        const size_t distance = wick_distance(&axes->at[axis], leader);
        int place = axis;
        while (place > 0 && wick_distance(&axes->at[place - 1], leader) > distance)
            place--;
        wick_promote_axis(axes, axis, place);
    }
}

void wick_turn_axes(wick_axes *axes, int leader, ptrdiff_t *origins) {
    for (wick_axis *axis = axes->at; axis < axes->at + axes->rank; axis++) {
        if (axis->strides[leader] >= 0)
            continue;
        for (int i = 0; i < axes->operands; i++) {
            origins[i] += axis->strides[i] * (axis->size - 1);
            axis->strides[i] = -axis->strides[i];
        }
    }
}

void wick_merge_axes(wick_axes *axes) {
    int kept = 0;
    for (int axis = 0; axis < axes->rank && axes->count > 0; axis++) {
        if (kept > 0 && wick_join_axes(&axes->at[kept - 1], &axes->at[axis], axes->operands))
            continue;
        if (kept++ < axis)
            copy_axis(&axes->at[kept - 1], &axes->at[axis], axes->operands);
    }
    axes->rank = kept > 0 ? kept : 1;
    static const wick_axis single = {.size = 1};
    for (; kept < 2; kept++)
        copy_axis(&axes->at[kept], &single, axes->operands);
}
