/* Dtypes, and making and checking tensors. */
#include "tensor.h"

#include <inttypes.h>
#include <string.h>

#include "weights.h"

const uint8_t wick_dtype_bytes[WICK_DTYPE_COUNT] = {0, 1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8, 1, 1};

static const char dtype_names[WICK_DTYPE_COUNT][8] = {
    "",    "bool", "u8",  "i8",   "u16", "i16", "u32",    "i32",
    "u64", "i64",  "f16", "bf16", "f32", "f64", "f8e4m3", "f8e5m2"};

size_t wick_dtype_size(wick_dtype dtype) {
    return wick_is_dtype(dtype) ? wick_dtype_bytes[dtype] : 0;
}

const char *wick_dtype_name(wick_dtype dtype) {
    return wick_is_dtype(dtype) ? dtype_names[dtype] : NULL;
}

wick_status wick_dtype_parse(const char *name, wick_dtype *dtype) {
    WICK_NEED(name);
    WICK_NEED(dtype);
    char known[128];
    wick_text text = {known, sizeof known, 0};
    for (int i = WICK_BOOL; i < WICK_DTYPE_COUNT; i++) {
        if (strcmp(name, dtype_names[i]) == 0) {
            *dtype = (wick_dtype)i;
            return WICK_OK;
        }
        wick_append(&text, " %s", dtype_names[i]);
    }
    return wick_fail(WICK_ERROR_NOT_FOUND, "there is no dtype '%s'; the dtypes are%s", name, known);
}

wick_tensor wick_view(const void *data, wick_dtype dtype, int rank, const int64_t *shape) {
    wick_tensor x = {.data = (void *)data, .dtype = dtype, .rank = rank};
    uint64_t stride = 1; /* it may wrap, but then the shape is refused later */
    for (int axis = (rank <= WICK_MAX_RANK ? rank : 0); axis > 0; axis--) {
        x.shape[axis - 1] = shape ? shape[axis - 1] : -1;
        x.strides[axis - 1] = (int64_t)stride;
        stride *= x.shape[axis - 1] > 1 ? (uint64_t)x.shape[axis - 1] : 1;
    }
    return x;
}

wick_tensor wick_vector(const void *data, wick_dtype dtype, int64_t length) {
    return wick_view(data, dtype, 1, &length);
}

wick_tensor wick_scalar(const void *data, wick_dtype dtype) {
    return wick_view(data, dtype, 0, NULL);
}

int64_t wick_element_count(const wick_tensor *x) {
    if (!x || x->rank < 0 || x->rank > WICK_MAX_RANK)
        return -1;
    int64_t count = 1;
    bool is_empty = false, overflows = false;
    for (int axis = 0; axis < x->rank; axis++) {
        if (x->shape[axis] < 0)
            return -1;
        is_empty |= x->shape[axis] == 0;
        overflows |= __builtin_mul_overflow(count, x->shape[axis], &count);
    }
    return is_empty ? 0 : overflows ? -1 : count;
}

bool wick_is_contiguous(const wick_tensor *x) {
    const int64_t count = wick_element_count(x);
    int64_t stride = 1;
    for (int axis = count > 0 ? x->rank : 0; axis-- > 0; stride *= x->shape[axis])
        if (x->shape[axis] != 1 && x->strides[axis] != stride)
            return false;
    return count >= 0;
}

static inline bool find_extent(const wick_tensor *x, wick_extent *extent) {
    uint64_t count = 1, filled = 1, low = 0, span = 0, reach; /* in elements */
    bool overflows = false, is_empty = false;
    for (int axis = 0; axis < x->rank; axis++) {
        const uint64_t size = (uint64_t)x->shape[axis], stride = (uint64_t)x->strides[axis];
        if (size == 1)
            continue;
        if (x->shape[axis] < 0)
            return false;
        is_empty |= size == 0;
        if (__builtin_mul_overflow(x->strides[axis] < 0 ? -stride : stride, size - 1, &reach) ||
            __builtin_add_overflow(span, reach, &span) ||
            __builtin_mul_overflow(count, size, &count))
            overflows = true;
        low += x->strides[axis] < 0 ? reach : 0;
        filled *= stride ? size : 1;
    }
    const uint64_t size = is_empty ? 0 : wick_dtype_bytes[x->dtype];
    *extent =
        (wick_extent){(ptrdiff_t)(0 - low * size), (ptrdiff_t)((span + 1) * size),
                      (ptrdiff_t)((filled <= span ? filled : span + 1) * size), (ptrdiff_t)size};
    if (is_empty)
        return true;
    const uint64_t limit = (uint64_t)(PTRDIFF_MAX / 2) >> wick_log2((ptrdiff_t)size);
    return !overflows && count <= limit && span < limit;
}

bool wick_find_extent(const wick_tensor *x, wick_extent *extent) {
    return find_extent(x, extent);
}

static wick_status refuse_format(const char *who, const char *name, const wick_format *format) {
    if (format->is_packed)
        return wick_fail(WICK_ERROR_DTYPE, "%s: %s is packed, and so can only be the weight of %s",
                         who, name, ((const wick_packing *)format)->op->name);
    return wick_fail(WICK_ERROR_DTYPE,
                     "%s: %s is quantized as %s, but must be plain elements; use dequantize", who,
                     name, format->name);
}

wick_status wick_measure_tensor(const char *who, const char *name, const wick_tensor *x,
                                wick_extent *extent) {
    if (!x)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: %s is null", who, name);
    if (!wick_is_dtype(x->dtype))
        return wick_fail(WICK_ERROR_DTYPE, "%s: %s has dtype %d, which is not a dtype", who, name,
                         (int)x->dtype);
    if (x->rank < 0 || x->rank > WICK_MAX_RANK)
        return wick_fail(WICK_ERROR_SHAPE, "%s: %s has rank %d, but a rank must be from 0 to %d",
                         who, name, x->rank, WICK_MAX_RANK);
    if (x->format)
        return refuse_format(who, name, x->format);
    if ((unsigned)x->device.type > WICK_CUDA || x->device.index < 0)
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "%s: %s has device type %d and index %d: not a device", who, name,
                         (int)x->device.type, x->device.index);
    if (find_extent(x, extent))
        return WICK_OK;
    for (int axis = 0; axis < x->rank; axis++)
        if (x->shape[axis] < 0)
            return wick_fail(WICK_ERROR_SHAPE, "%s: %s has a negative size in its shape %s", who,
                             name, wick_format_shape(x->rank, x->shape).text);
    return wick_fail(WICK_ERROR_SHAPE,
                     "%s: %s is too large: its shape %s and strides %s overflow an address", who,
                     name, wick_format_shape(x->rank, x->shape).text,
                     wick_format_shape(x->rank, x->strides).text);
}
