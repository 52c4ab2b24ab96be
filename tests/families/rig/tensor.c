/* Making tensors, and reading and writing their elements. */
#include "families/rig/rig.h"

shape shape_of(wick_tensor x) {
    shape sizes = {x.rank, {0}};
    memcpy(sizes.sizes, x.shape, (size_t)x.rank * sizeof *x.shape);
    return sizes;
}

int64_t count_of(wick_tensor x) {
    int64_t count = 1;
    for (int axis = 0; axis < x.rank; axis++)
        count *= x.shape[axis];
    return count;
}

wick_tensor arranged_tensor(wick_dtype dtype, shape sizes, arrangement how) {
    operand made = arrange(dtype, &sizes, &how);
    char *start = scratch(made.length, size_of(dtype));
    fill_junk(start, made.length * size_of(dtype));
    made.view.data = start + made.offset * size_of(dtype);
    return made.view;
}

wick_tensor dense_tensor(wick_dtype dtype, shape sizes) {
    return arranged_tensor(dtype, sizes, row_major());
}

wick_tensor strided_tensor(wick_dtype dtype, shape sizes) {
    return arranged_tensor(dtype, sizes, random_arrangement(dice, sizes.rank, false));
}

wick_tensor random_input(wick_dtype dtype, shape sizes) {
    wick_tensor x = arranged_tensor(dtype, sizes, random_arrangement(dice, sizes.rank, true));
    if (is_float(dtype))
        fill_uniform(x, -1, 1);
    else
        fill_any(x);
    return x;
}

wick_tensor far_tensor(wick_dtype dtype, shape sizes) {
    if (in_bochs)
        skip_test();
    wick_tensor x = wick_view(NULL, dtype, sizes.rank, sizes.sizes);
    const size_t bytes = (size_t)x.strides[0] * size_of(dtype);
    x.strides[0] = (INT64_C(1) << (size_of(dtype) == 1 ? 32 : 31)) + 2 * x.strides[0] + 1;
    const buffer memory =
        new_buffer((size_t)x.shape[0], bytes, (size_t)x.strides[0] * size_of(dtype));
    for (size_t i = 0; i < memory.pieces; i++)
        fill_junk(memory.start + i * memory.pitch, bytes);
    x.data = memory.start;
    return x;
}

wick_tensor tensor_of(wick_dtype dtype, shape sizes, const long double *values, size_t count) {
    wick_tensor x = dense_tensor(dtype, sizes);
    check(count_of(x) == (int64_t)count, "%zu values for %" PRId64 " elements", count, count_of(x));
    for (size_t i = 0; i < count; i++)
        set_value(x, (int64_t)i, values[i]);
    return x;
}

wick_tensor copy_of(wick_tensor x) {
    wick_tensor copy = dense_tensor(x.dtype, shape_of(x));
    for (int64_t i = 0, count = count_of(x); i < count; i++)
        store_element(copy.data, x.dtype, (size_t)i, load_element(address_of(&x, i), x.dtype, 0));
    return copy;
}

char *address_of(const wick_tensor *x, int64_t index) {
    int64_t offset = 0;
    for (int axis = x->rank - 1; axis > 0; axis--) {
        offset += index % x->shape[axis] * x->strides[axis];
        index /= x->shape[axis];
    }
    check(index >= 0 && index < (x->rank ? x->shape[0] : 1), "an index is outside its tensor");
    offset += x->rank ? index * x->strides[0] : 0;
    return (char *)x->data + offset * (int64_t)size_of(x->dtype);
}

uint64_t bits_at(wick_tensor x, int64_t index) {
    return load_element(address_of(&x, index), x.dtype, 0);
}

long double value_at(wick_tensor x, int64_t index) {
    return decode(x.dtype, bits_at(x, index));
}

void set_bits(wick_tensor x, int64_t index, uint64_t bits) {
    store_element(address_of(&x, index), x.dtype, 0, bits);
}

void set_value(wick_tensor x, int64_t index, long double value) {
    set_bits(x, index, encode(x.dtype, value));
}

long double *values_of(wick_tensor x) {
    const int64_t count = count_of(x);
    long double *values = scratch((size_t)count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = value_at(x, i);
    return values;
}

int64_t index_of(wick_tensor x, const int64_t *position) {
    int64_t index = 0;
    for (int axis = 0; axis < x.rank; axis++)
        index = index * x.shape[axis] + position[axis];
    return index;
}

void position_of(wick_tensor x, int64_t index, int64_t *position) {
    for (int axis = x.rank - 1; axis >= 0; axis--) {
        position[axis] = index % x.shape[axis];
        index /= x.shape[axis];
    }
}

void fill_uniform(wick_tensor x, long double least, long double most) {
    const long double width = most - least + !is_float(x.dtype);
    for (int64_t i = 0, count = count_of(x); i < count; i++) {
        const long double step = width * (long double)random_bits(dice) * 0x1p-64L;
        set_value(x, i, least + (is_float(x.dtype) ? step : floorl(step)));
    }
}

void fill_any(wick_tensor x) {
    const number_format *format = format_of(x.dtype);
    const long double specials[] = {
        0, -0.0L, INFINITY, -INFINITY, NAN, -(long double)NAN, format->lowest, format->highest};
    for (int64_t i = 0, count = count_of(x); i < count; i++) {
        if (one_in(dice, 16))
            set_value(x, i, specials[random_below(dice, COUNT_OF(specials))]);
        else
            set_bits(x, i, random_element(dice, x.dtype));
    }
}
