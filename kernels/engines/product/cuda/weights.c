/* Packing a convolution's weight on a GPU, where it stays a plain tensor but becomes channels-last.
 * That is done once, so it goes by way of the host, and needs no kernel. */
#include <wick/device.h>

#include "piece.h"

/* With one channel in each group, neighbouring threads take neighbouring groups instead. */
static wick_tensor channels_last(wick_tensor weight) {
    const int innermost = weight.shape[1] > 1;
    int64_t stride = weight.shape[innermost];
    for (int axis = weight.rank; axis-- > 0;) {
        weight.strides[axis] = axis == innermost ? 1 : stride;
        stride *= axis == innermost ? 1 : weight.shape[axis];
    }
    return weight;
}

static void copy_elements(const wick_tensor *to, const wick_tensor *from) {
    const ptrdiff_t size = wick_dtype_bytes[to->dtype], count = wick_element_count(to);
    for (ptrdiff_t i = 0; i < count; i++) {
        ptrdiff_t rest = i, there = 0, here = 0;
        for (int axis = to->rank; axis-- > 0; rest /= to->shape[axis]) {
            there += rest % to->shape[axis] * to->strides[axis];
            here += rest % to->shape[axis] * from->strides[axis];
        }
        wick_copy_element((char *)to->data + there * size, (char *)from->data + here * size,
                          (size_t)size);
    }
}

static wick_status move(wick_context *context, const wick_packing *packing, wick_tensor *to,
                        char *host) {
    const wick_device cpu = {WICK_CPU, 0}, gpu = packing->weight.device;
    wick_tensor from = packing->weight;
    from.data = host - wick_extent_of(&from).low;
    to->data = host + packing->bytes;
    WICK_TRY(wick_transfer(context, cpu, host, gpu, packing->memory, packing->bytes));
    WICK_TRY(wick_wait(context, gpu));
    copy_elements(to, &from);
    WICK_TRY(wick_transfer(context, gpu, packing->memory, cpu, to->data,
                           (size_t)wick_extent_of(to).bytes));
    to->data = packing->memory;
    return wick_wait(context, gpu);
}

wick_status wick_reorder_cuda_weight(wick_context *context, const wick_packing *packing,
                                     wick_tensor *copy) {
    if (copy->rank < 3)
        return WICK_OK;
    wick_tensor reordered = channels_last(packing->weight);
    if ((size_t)wick_extent_of(&reordered).bytes > packing->bytes) /* its elements repeat */
        return WICK_OK;
    void *host;
    WICK_TRY(wick_host_allocate(&context->allocator, "pack", 2 * packing->bytes, &host));
    const wick_status status = move(context, packing, &reordered, host);
    context->allocator.release(context->allocator.state, host, 2 * packing->bytes);
    reordered.format = copy->format;
    *copy = reordered;
    return status;
}
