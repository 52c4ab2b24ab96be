/* Where a row starts, by its number in row-major order. With no axes, strides[0] must be 0. */
WICK_INLINE int64_t wick_find_row(int64_t rank, const int64_t *shape, const int64_t *strides,
                                  int64_t row) {
    int64_t offset = 0;
#pragma unroll 1
    for (int64_t axis = rank - 1; axis > 0; row /= shape[axis--])
        offset += row % shape[axis] * strides[axis];
    return offset + row * strides[0];
}
