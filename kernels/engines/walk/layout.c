/* Reducing the axes of operands that broadcast together. */
#include "layout.h"

void wick_lay_out(wick_layout *layout, const wick_tensor *const *operands, int inputs, int count) {
    const wick_tensor *out = operands[inputs];
    wick_axes *axes = &layout->axes;
    layout->inputs = inputs;
    wick_begin_axes(axes, count);
    for (int back = 1; back <= out->rank; back++) {
        wick_axis *axis = wick_add_axis(axes, wick_size_from_end(out, back));
        for (int i = 0; i < count; i++)
            axis->strides[i] = wick_stride_from_end(operands[i], back);
    }
    for (int i = 0; i < count; i++) {
        layout->sizes[i] = wick_dtype_bytes[operands[i]->dtype];
        layout->origins[i] = 0;
    }
    wick_turn_axes(axes, inputs, layout->origins);
    wick_sort_axes(axes, inputs);
    wick_merge_axes(axes);
    for (int i = 0; axes->count == 1 && i < count; i++) /* a lone element counts as adjacent */
        axes->at[0].strides[i] = layout->sizes[i];
}
