/* The copy that stages x and gathers the weights. */
#include "task.h"

enum {
    SHORT_AXIS = 8
};

/* The axis to pair with the target's nearest. One too short for a vector gives way to a longer. */
static int nearest_in_source(const wick_axes *axes) {
    int best = 1;
    for (int i = 2; i < axes->rank; i++) {
        const wick_axis *axis = &axes->at[i], *rival = &axes->at[best];
        if (axis->size < SHORT_AXIS || rival->size < SHORT_AXIS
                ? axis->size > rival->size
                : wick_distance(axis, 1) < wick_distance(rival, 1))
            best = i;
    }
    return best;
}

void wick_copy_axes(const wick_movers *movers, char *to, const char *from, ptrdiff_t size,
                    wick_axes *axes, wick_conversion_kernel *convert) {
    wick_sort_axes(axes, 0);
    wick_merge_axes(axes);
    wick_promote_axis(axes, nearest_in_source(axes), 1);
    const wick_axis *columns = &axes->at[0], *rows = &axes->at[1];
    for (ptrdiff_t i = 0; i * rows->size * columns->size < axes->count; i++) {
        char *at[] = {to, (char *)from};
        wick_seek(axes, 2, i, at);
        if (convert)
            convert(&(wick_conversion){at[0], at[1], rows->strides[0], 0, rows->strides[1],
                                       rows->size, columns->size});
        else
            wick_move_grid(movers, size, (wick_grid){at[0], rows->strides[0], columns->strides[0]},
                           (wick_grid){at[1], rows->strides[1], columns->strides[1]}, rows->size,
                           columns->size);
    }
}
