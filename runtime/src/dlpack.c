/* Conversion to and from DLTensor, by its published layout and codes. */
#include <string.h>

#include <wick/dlpack.h>

#include "tensor.h"

/* The caller's struct has another type, so it is only ever copied to or from this one. */
typedef struct dl_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    const int64_t *shape, *strides;
    uint64_t byte_offset;
} dl_tensor;

enum dl_device {
    DL_CPU = 1,
    DL_CUDA = 2,
    DL_CUDA_HOST = 3,
    DL_ROCM_HOST = 11,
    DL_CUDA_MANAGED = 13
};

enum dl_code {
    DL_INT = 0,
    DL_UINT = 1,
    DL_FLOAT = 2,
    DL_BFLOAT = 4,
    DL_BOOL = 6,
    DL_FLOAT8_E4M3FN = 10,
    DL_FLOAT8_E5M2 = 12
};

static const uint8_t codes[WICK_DTYPE_COUNT] = {[WICK_BOOL] = DL_BOOL,
                                                [WICK_U8] = DL_UINT,
                                                [WICK_I8] = DL_INT,
                                                [WICK_U16] = DL_UINT,
                                                [WICK_I16] = DL_INT,
                                                [WICK_U32] = DL_UINT,
                                                [WICK_I32] = DL_INT,
                                                [WICK_U64] = DL_UINT,
                                                [WICK_I64] = DL_INT,
                                                [WICK_F16] = DL_FLOAT,
                                                [WICK_BF16] = DL_BFLOAT,
                                                [WICK_F32] = DL_FLOAT,
                                                [WICK_F64] = DL_FLOAT,
                                                [WICK_F8E4M3] = DL_FLOAT8_E4M3FN,
                                                [WICK_F8E5M2] = DL_FLOAT8_E5M2};

static const char importer[] = "wick_from_dlpack";

static wick_status read_dtype(const dl_tensor *from, wick_dtype *dtype) {
    for (int i = WICK_BOOL; i < WICK_DTYPE_COUNT && from->lanes > 0; i++) {
        if (codes[i] == from->code && 8 * wick_dtype_bytes[i] == from->bits) {
            *dtype = (wick_dtype)i;
            return WICK_OK;
        }
    }
    return wick_fail(WICK_ERROR_DTYPE, "%s: no dtype matches DLPack's code %d, bits %d, lanes %d",
                     importer, from->code, from->bits, from->lanes);
}

static wick_status read_device(const dl_tensor *from, wick_device *device) {
    switch (from->device_type) {
    case DL_CPU:
    case DL_CUDA_HOST:
    case DL_ROCM_HOST: *device = (wick_device){WICK_CPU, 0}; return WICK_OK;
    case DL_CUDA:
    case DL_CUDA_MANAGED: *device = (wick_device){WICK_CUDA, from->device_id}; return WICK_OK;
    default:
        return wick_fail(WICK_ERROR_UNSUPPORTED,
                         "%s: the tensor is on DLPack's device type %d, not the CPU or CUDA",
                         importer, from->device_type);
    }
}

/* Makes a view with the right shape and strides, but no data. */
static wick_status read_layout(const dl_tensor *from, wick_dtype dtype, wick_tensor *x) {
    const int lane_axes = from->lanes > 1, most = WICK_MAX_RANK - lane_axes;
    if (from->rank < 0 || from->rank > most)
        return wick_fail(WICK_ERROR_SHAPE, "%s: the tensor has rank %d, but must have 0 to %d%s",
                         importer, from->rank, most, lane_axes ? ", as lanes take an axis" : "");
    if (from->rank > 0 && !from->shape)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: the tensor's shape is null", importer);

    int64_t shape[WICK_MAX_RANK];
    for (int axis = 0; axis < WICK_MAX_RANK; axis++)
        shape[axis] = axis < from->rank ? from->shape[axis] : from->lanes;
    *x = wick_view(NULL, dtype, from->rank + lane_axes, shape);
    for (int axis = 0; from->strides && axis < from->rank; axis++)
        if (__builtin_mul_overflow(from->strides[axis], from->lanes, &x->strides[axis]))
            return wick_fail(WICK_ERROR_SHAPE, "%s: the tensor's strides overflow an address",
                             importer);
    return WICK_OK;
}

wick_status wick_from_dlpack(const wick_dl_tensor *from, wick_tensor *view) {
    WICK_NEED(from);
    WICK_NEED(view);
    dl_tensor theirs;
    wick_dtype dtype;
    wick_tensor x;
    memcpy(&theirs, from, sizeof theirs);
    WICK_TRY(read_dtype(&theirs, &dtype));
    WICK_TRY(read_layout(&theirs, dtype, &x));
    WICK_TRY(read_device(&theirs, &x.device));
    WICK_TRY(wick_check_tensor(importer, "the tensor", &x));

    uintptr_t address = 0;
    if (theirs.data && __builtin_add_overflow((uintptr_t)theirs.data, theirs.byte_offset, &address))
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: the tensor's byte_offset overflows an address",
                         importer);
    x.data = (void *)address;
    *view = x;
    return WICK_OK;
}

wick_status wick_to_dlpack(const wick_tensor *x, wick_dl_tensor *to) {
    WICK_TRY(wick_check_tensor(__func__, "x", x));
    WICK_NEED(to);
    const bool is_cuda = x->device.type == WICK_CUDA;
    const dl_tensor ours = {.data = wick_element_count(x) > 0 ? x->data : NULL, /* as DLPack asks */
                            .device_type = is_cuda ? DL_CUDA : DL_CPU,
                            .device_id = is_cuda ? x->device.index : 0,
                            .rank = x->rank,
                            .code = codes[x->dtype],
                            .bits = (uint8_t)(8 * wick_dtype_bytes[x->dtype]),
                            .lanes = 1,
                            .shape = x->shape,
                            .strides = x->strides};
    memcpy(to, &ours, sizeof ours);
    return WICK_OK;
}
