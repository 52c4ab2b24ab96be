/* Operands on the host, and running an op on them on any device. */
#include <stdlib.h>
#include <string.h>

#include "check.h"

enum {
    MARGIN = 64, /* bytes on each side of a view that must stay as they were */
    FILLER = 0xa5
};

static const wick_device host = {WICK_CPU, 0};

operand new_operand(wick_tensor view) {
    const extent used = extent_of(&view);
    operand x = {.bytes = used.bytes + 2 * MARGIN, .view = view};
    x.memory = memset(allocate(x.bytes, 1), FILLER, x.bytes);
    x.view.data = x.memory + MARGIN + used.first;
    return x;
}

bool clear_operand(const operand *x) {
    bool is_clear = true;
    for (size_t n = (size_t)wick_element_count(&x->view); n-- > 0;)
        memset(element_at(&x->view, n), FILLER, wick_dtype_size(x->view.dtype));
    for (size_t i = 0; i < x->bytes; i++)
        is_clear &= (unsigned char)x->memory[i] == FILLER;
    memset(x->memory, FILLER, x->bytes);
    return is_clear;
}

static wick_status send(const runner *where, const operand *x, void **copy, wick_tensor *view) {
    *view = x->view;
    if (!view->dtype)
        return WICK_OK;
    const wick_status status = wick_allocate(where->context, where->device, x->bytes, copy);
    view->device = where->device;
    view->data = *copy ? (char *)*copy + ((char *)x->view.data - x->memory) : NULL;
    return status != WICK_OK
               ? status
               : wick_transfer(where->context, where->device, *copy, host, x->memory, x->bytes);
}

static wick_status call(wick_context *context, const wick_op *op, const wick_args *model,
                        wick_tensor *views, bool packs) {
    wick_args args = *model;
    wick_tensor packed = {0};
    args.inputs = views;
    args.outputs = views + args.input_count;
    if (packs && args.input_count > 1 &&
        wick_pack(context, op, &views[1], args.params, args.param_count, &packed) == WICK_OK)
        views[1] = packed;
    wick_status status = wick_call(context, op, &args);
    if (status == WICK_OK)
        status = wick_synchronize(context, views->device);
    wick_packed_release(&packed);
    return status;
}

wick_status run_operands(const runner *where, const wick_op *op, const wick_args *args,
                         const operand *operands, bool packs) {
    const size_t count = args->input_count + args->output_count;
    wick_tensor views[WICK_MAX_OPERANDS] = {0};
    void *copies[WICK_MAX_OPERANDS] = {0};
    wick_status status = WICK_OK;
    for (size_t i = 0; status == WICK_OK && i < count; i++)
        status = send(where, &operands[i], &copies[i], &views[i]);
    if (status == WICK_OK)
        status = call(where->context, op, args, views, packs);
    for (size_t i = args->input_count; status == WICK_OK && i < count; i++)
        status = wick_transfer(where->context, host, operands[i].memory, where->device, copies[i],
                               operands[i].bytes);
    if (status == WICK_OK)
        status = wick_synchronize(where->context, where->device);
    for (size_t i = 0; i < count; i++)
        wick_release(where->context, where->device, copies[i], operands[i].bytes);
    return status;
}
