/* The copy that stages x and gathers the weights. */
#include <string.h>

#include "task.h"

enum {
    SHORT_AXIS = 8,
    PIXEL_BYTES = 16
};

typedef uint8_t pixel __attribute__((vector_size(PIXEL_BYTES)));

/* Moves short rows apart, as pixels of three channels are to fill a word. One load and one store
 * take a row, and zero what follows it, but for the last few, where they would overrun. */
static void space_out(const wick_conversion *conversion) {
    const wick_conversion c = *conversion;
    pixel kept = {0}, x;
    memset(&kept, UINT8_MAX, (size_t)c.from_pitch);
    ptrdiff_t row = 0;
    for (; (c.rows - row) * c.from_pitch >= PIXEL_BYTES; row++) {
        memcpy(&x, c.from + row * c.from_pitch, sizeof x);
        x &= kept;
        memcpy(c.to + row * c.to_pitch, &x, sizeof x);
    }
    for (; row < c.rows; row++)
        memcpy(c.to + row * c.to_pitch, c.from + row * c.from_pitch, (size_t)c.from_pitch);
}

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
    const ptrdiff_t bytes = columns->size * size;
    if (!convert && columns->strides[0] == size && columns->strides[1] == size &&
        rows->strides[1] == bytes && rows->strides[0] <= wick_lesser(2 * bytes - 1, PIXEL_BYTES))
        convert = space_out;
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
