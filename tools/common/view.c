/* Where a view's elements are. */
#include "view.h"

#include <stdlib.h>

extent extent_of(const wick_tensor *x) {
    extent found = {0};
    if (x->format)
        wick_quantized_bytes(x->format, x->rank, x->shape, &found.bytes);
    if (x->format || wick_element_count(x) <= 0)
        return found;
    const size_t size = wick_dtype_size(x->dtype);
    found.bytes = size;
    for (int axis = 0; axis < x->rank; axis++) {
        const size_t reach = (size_t)(llabs(x->strides[axis]) * (x->shape[axis] - 1)) * size;
        found.bytes += reach;
        found.first += x->strides[axis] < 0 ? reach : 0;
    }
    return found;
}

char *element_at(const wick_tensor *x, size_t index) {
    int64_t offset = 0;
    for (int axis = x->rank; axis-- > 0; index /= (size_t)x->shape[axis])
        offset += (int64_t)(index % (size_t)x->shape[axis]) * x->strides[axis];
    return (char *)x->data + offset * (int64_t)wick_dtype_size(x->dtype);
}
