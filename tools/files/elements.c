/* Putting a tensor's elements in row-major order. No kernel is used, as a build may lack any. */
#include <string.h>

#include "write.h"

enum {
    BUFFER_BYTES = 1 << 14
};

/* A tensor as runs of neighbouring bytes, along its first `rank` axes. */
typedef struct runs {
    int rank;
    size_t bytes;
    int64_t stride_bytes; /* what a stride counts */
} runs;

size_t stored_bytes(const wick_tensor *x) {
    size_t bytes = 0;
    if (!x->format)
        return (size_t)wick_element_count(x) * wick_dtype_size(x->dtype);
    wick_quantized_bytes(x->format, x->rank, x->shape, &bytes);
    return bytes;
}

static runs find_runs(const wick_tensor *x) {
    const size_t size = wick_dtype_size(x->dtype);
    runs found = {x->rank, size, (int64_t)size};
    if (x->format) {
        found = (runs){x->rank - 1, 0, 1};
        wick_quantized_bytes(x->format, 1, &x->shape[found.rank], &found.bytes);
    }
    for (; found.rank > 0; found.rank--) {
        const int64_t length = x->shape[found.rank - 1];
        if (length != 1 && x->strides[found.rank - 1] * found.stride_bytes != (int64_t)found.bytes)
            break;
        found.bytes *= (size_t)length;
    }
    return found;
}

void gather_bytes(const wick_tensor *x, size_t offset, void *to, size_t bytes) {
    if (bytes == 0)
        return;
    const runs run = find_runs(x);
    int64_t position[WICK_MAX_RANK], at = 0, index = (int64_t)(offset / run.bytes);
    for (int axis = run.rank; axis-- > 0; index /= x->shape[axis]) {
        position[axis] = index % x->shape[axis];
        at += position[axis] * x->strides[axis];
    }
    for (size_t done = 0, start = offset % run.bytes; done < bytes; start = 0) {
        const size_t part = run.bytes - start < bytes - done ? run.bytes - start : bytes - done;
        memcpy((char *)to + done, (const char *)x->data + at * run.stride_bytes + start, part);
        done += part;
        int axis = run.rank - 1;
        for (; axis >= 0 && ++position[axis] == x->shape[axis]; axis--) {
            at -= (x->shape[axis] - 1) * x->strides[axis];
            position[axis] = 0;
        }
        at += axis >= 0 ? x->strides[axis] : 0;
    }
}

wick_status fetch_tensor(const wick_file_contents *contents, size_t index, wick_tensor *x) {
    const wick_tensor *declared = &contents->tensors[index];
    wick_tensor given = *declared;
    if (contents->fetch)
        WICK_TRY(contents->fetch(contents->state, index, &given));
    *x = *declared;
    x->data = given.data;
    memcpy(x->strides, given.strides, sizeof x->strides);
    if (given.dtype != x->dtype || given.format != x->format || given.rank != x->rank ||
        given.device.type != WICK_CPU ||
        memcmp(given.shape, x->shape, (size_t)x->rank * sizeof *x->shape) != 0)
        return wick_fail(WICK_ERROR_ARGUMENT, "tensor %zu was fetched unlike it was declared",
                         index);
    if (!x->data && stored_bytes(x) > 0)
        return wick_fail(WICK_ERROR_ARGUMENT, "the data of tensor %zu is null", index);
    return WICK_OK;
}

wick_status put_tensor(output *out, const wick_file_contents *contents, size_t index) {
    char buffer[BUFFER_BYTES];
    wick_tensor x;
    WICK_TRY(check_output(out));
    WICK_TRY(fetch_tensor(contents, index, &x));
    const size_t bytes = stored_bytes(&x);
    if (bytes == 0 || find_runs(&x).rank == 0) {
        put(out, x.data, bytes);
        return WICK_OK;
    }
    for (size_t done = 0; done < bytes && !out->error; done += sizeof buffer) {
        const size_t part = bytes - done < sizeof buffer ? bytes - done : sizeof buffer;
        gather_bytes(&x, done, buffer, part);
        put(out, buffer, part);
    }
    return WICK_OK;
}
