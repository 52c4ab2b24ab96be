/* The public functions on checkpoints. */
#include "join.h"

#include <stdlib.h>

const wick_checkpoint *wick_module_checkpoint(const wick_module *module, int index) {
    return WICK_IS_CURRENT(module) && index >= 0 && index < module->checkpoint_count
               ? module->checkpoints[index]
               : NULL;
}

wick_status wick_module_find_checkpoint(const wick_module *module, const char *name,
                                        const wick_checkpoint **checkpoint) {
    WICK_NEED(checkpoint);
    *checkpoint = NULL;
    WICK_NEED_CURRENT(module);
    WICK_NEED(name);
    char known[512] = " none";
    wick_text text = {known, sizeof known, 0};
    for (int i = 0; (*checkpoint = wick_module_checkpoint(module, i)); i++) {
        if (strcmp(name, (*checkpoint)->info.name) == 0)
            return WICK_OK;
        wick_append(&text, " %s", (*checkpoint)->info.name);
    }
    return refuse(WICK_ERROR_NOT_FOUND, "there is no checkpoint '%s' in the module %s; it has%s",
                  name, module->name, known);
}

wick_status wick_checkpoint_describe(const wick_checkpoint *checkpoint,
                                     wick_checkpoint_info *info) {
    WICK_NEED_CURRENT(checkpoint);
    return wick_write_sized(__func__, info, &checkpoint->info, sizeof *info);
}

static wick_status prepare(joining *join, const wick_parts *parts, bool needs_data) {
    WICK_TRY(wick_join_read(join, parts, needs_data));
    WICK_TRY(wick_join_measure(join));
    return wick_join_arrange(join);
}

static wick_status finish(joining *join, wick_status status) {
    free(join->columns);
    return status == WICK_OK ? status : wick_blame(join->checkpoint->info.name, status);
}

static size_t bytes_of(const joining *join) {
    return (size_t)(join->matrices * join->outputs * row_bytes_of(join->format, join->stored));
}

static wick_status infer(joining *join, wick_context *context, const wick_parts *parts,
                         wick_tensor *weight) {
    const wick_tensor *x = &join->weight;
    WICK_TRY(prepare(join, parts, false));
    const wick_format *format = join->format;
    if (join->has_map)
        WICK_TRY(wick_map_columns(context, join->format, join->columns, join->stored,
                                  (wick_device){0}, &format));
    const wick_status status =
        wick_quantized_view(NULL, bytes_of(join), format, x->rank, x->shape, weight);
    if (status != WICK_OK)
        wick_format_release(format);
    return status;
}

wick_status wick_join_infer(wick_context *context, const wick_checkpoint *checkpoint,
                            const wick_parts *parts, wick_tensor *weight) {
    WICK_NEED_CURRENT(checkpoint);
    WICK_NEED(weight);
    joining join = {.checkpoint = checkpoint};
    return finish(&join, infer(&join, context, parts, weight));
}

static bool has_format(const joining *join, const wick_tensor *weight) {
    wick_format_info format = {.size = sizeof format};
    if (!join->has_map)
        return weight->format == join->format;
    return wick_format_describe(weight->format, &format) == WICK_OK && !format.packed_for &&
           format.unmapped == join->format && format.stored_columns == join->stored &&
           memcmp(format.columns, join->columns, (size_t)join->stored * sizeof(int32_t)) == 0;
}

static bool is_as_inferred(const joining *join, const wick_tensor *weight) {
    const int rank = join->weight.rank;
    wick_tensor due;
    bool is_same = has_format(join, weight) && weight->rank == rank &&
                   wick_quantized_view(NULL, bytes_of(join), weight->format, rank,
                                       join->weight.shape, &due) == WICK_OK;
    for (int axis = 0; is_same && axis < rank; axis++)
        is_same = weight->shape[axis] == due.shape[axis] &&
                  (weight->strides[axis] == due.strides[axis] || due.shape[axis] == 1);
    return is_same;
}

static wick_status check_weight(const joining *join, const wick_tensor *weight) {
    const uintptr_t memory = (uintptr_t)weight->data;
    if (!memory || weight->device.type != WICK_CPU || !is_as_inferred(join, weight))
        return refuse(WICK_ERROR_ARGUMENT,
                      "the weight must be as wick_join_infer gives it, with data on the CPU");
    for (const part *p = join->parts; p < join->parts + WICK_PART_ROLES; p++) {
        if (!p->tensor)
            continue;
        const uintptr_t start = (uintptr_t)p->tensor->data;
        const size_t bytes =
            (size_t)wick_element_count(p->tensor) * wick_dtype_size(p->tensor->dtype);
        if (start < memory + bytes_of(join) && memory < start + bytes)
            return refuse(WICK_ERROR_ARGUMENT, "the weight overlaps %s", p->name);
    }
    return WICK_OK;
}

static wick_status join_into(joining *join, wick_context *context, const wick_parts *parts,
                             const wick_tensor *weight) {
    WICK_TRY(prepare(join, parts, true));
    WICK_TRY(check_weight(join, weight));
    WICK_TRY(wick_join_check_zeros(join));
    return wick_join_fill(join, context, weight->data);
}

wick_status wick_join(wick_context *context, const wick_checkpoint *checkpoint,
                      const wick_parts *parts, const wick_tensor *weight) {
    WICK_NEED_CURRENT(checkpoint);
    WICK_NEED(weight);
    WICK_TRY(wick_resolve_context(&context));
    joining join = {.checkpoint = checkpoint};
    return finish(&join, join_into(&join, context, parts, weight));
}
