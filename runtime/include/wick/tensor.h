/* Tensors: views of memory that the caller owns, and the functions that derive one from another. */
#ifndef WICK_TENSOR_H
#define WICK_TENSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <wick/rank.h>
#include <wick/status.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum wick_dtype {
    WICK_NO_DTYPE = 0,
    WICK_BOOL = 1, /* one byte: any value but 0 reads as true */
    WICK_U8 = 2,
    WICK_I8 = 3,
    WICK_U16 = 4,
    WICK_I16 = 5,
    WICK_U32 = 6,
    WICK_I32 = 7,
    WICK_U64 = 8,
    WICK_I64 = 9,
    WICK_F16 = 10,
    WICK_BF16 = 11,
    WICK_F32 = 12,
    WICK_F64 = 13,
    WICK_F8E4M3 = 14, /* the form with no infinities */
    WICK_F8E5M2 = 15
} wick_dtype;

typedef enum wick_device_type {
    WICK_CPU = 0,
    WICK_CUDA = 1
} wick_device_type;

/* Where memory is. All zeros is the CPU. */
typedef struct wick_device {
    wick_device_type type;
    int32_t index;
} wick_device;

/* How a quantized or packed weight lays out its elements. */
typedef struct wick_format wick_format;

/* Element (i, j, ...) is at data + i * strides[0] + j * strides[1] + ..., counted in elements.
 * Strides may be negative, and zero in an input. `data` needs only its element's alignment, and may
 * be null if there are no elements. */
typedef struct wick_tensor {
    void *data;
    wick_dtype dtype;
    int32_t rank;
    wick_device device;
    const wick_format *format; /* null for plain elements */
    int64_t shape[WICK_MAX_RANK];
    int64_t strides[WICK_MAX_RANK];
} wick_tensor;

/* Bytes in one element, or 0 if `dtype` is not a dtype. */
WICK_API size_t wick_dtype_size(wick_dtype dtype);

/* Such as "f32", or null if `dtype` is not a dtype. */
WICK_API const char *wick_dtype_name(wick_dtype dtype);
WICK_API wick_status wick_dtype_parse(const char *name, wick_dtype *dtype);

/* Row-major views of CPU memory. These three cannot fail: a bad rank or shape gives a tensor that
 * every other function refuses. */
WICK_API wick_tensor wick_view(const void *data, wick_dtype dtype, int rank, const int64_t *shape);
WICK_API wick_tensor wick_vector(const void *data, wick_dtype dtype, int64_t length);
WICK_API wick_tensor wick_scalar(const void *data, wick_dtype dtype);

/* The number of elements, or -1 if the shape is not valid. */
WICK_API int64_t wick_element_count(const wick_tensor *x);

/* Whether the elements lie in row-major order with no gaps. */
WICK_API bool wick_is_contiguous(const wick_tensor *x);

/* Each function below writes another view of x's memory to `view`, which may be x itself. None
 * touches an element. A negative axis counts from the last. */

/* One size may be -1, to be worked out. Fails if no strides can express the new shape. */
WICK_API wick_status wick_reshape(const wick_tensor *x, int rank, const int64_t *shape,
                                  wick_tensor *view);

/* Swaps two axes. */
WICK_API wick_status wick_transpose(const wick_tensor *x, int axis, int other, wick_tensor *view);

/* Axis i of the view is axis axes[i] of x. */
WICK_API wick_status wick_permute(const wick_tensor *x, const int *axes, wick_tensor *view);

/* Keeps `length` positions of an axis, from `start`. A negative start counts from the end. */
WICK_API wick_status wick_narrow(const wick_tensor *x, int axis, int64_t start, int64_t length,
                                 wick_tensor *view);

/* Repeats x to a shape by NumPy's rules, using zero strides. */
WICK_API wick_status wick_broadcast(const wick_tensor *x, int rank, const int64_t *shape,
                                    wick_tensor *view);

/* Runs an axis backwards. */
WICK_API wick_status wick_reverse(const wick_tensor *x, int axis, wick_tensor *view);

#ifdef __cplusplus
}
#endif
#endif
