/* Finding and describing quantized formats, and viewing memory in one. */
#include <string.h>

#include <wick/weights.h>

#include "machine.h"
#include "weights.h"

const wick_format *wick_module_format(const wick_module *module, int index) {
    return WICK_IS_CURRENT(module) && index >= 0 && index < module->format_count
               ? module->formats[index]
               : NULL;
}

wick_status wick_module_find_format(const wick_module *module, const char *name,
                                    const wick_format **format) {
    WICK_NEED(format);
    *format = NULL;
    WICK_NEED_CURRENT(module);
    WICK_NEED(name);
    char known[512] = " none";
    wick_text text = {known, sizeof known, 0};
    for (int i = 0; i < module->format_count; i++) {
        if (strcmp(name, module->formats[i]->name) == 0) {
            *format = module->formats[i];
            return WICK_OK;
        }
        wick_append(&text, " %s", module->formats[i]->name);
    }
    return wick_fail(WICK_ERROR_NOT_FOUND, "there is no format '%s' in the module %s; it has%s",
                     name, module->name, known);
}

wick_status wick_format_describe(const wick_format *format, wick_format_info *info) {
    WICK_NEED_CURRENT(format);
    wick_format_info ours = {.name = format->name,
                             .doc = format->doc,
                             .source = format->source,
                             .block = format->block,
                             .block_bytes = format->block_bytes,
                             .alignment = format->alignment,
                             .gguf_type = format->gguf_type,
                             .targets = format->cuda ? 1u << WICK_TARGET_CUDA : 0};
    for (const wick_cpu_code *code = format->microkernel ? format->microkernel : format->unrounded;
         code; code = code->needs ? code + 1 : NULL)
        ours.targets |= 1u << code->target;
    ours.has_encoder = format->encoding && !format->is_packed;
    if (format->map) {
        ours.unmapped = format->map->unmapped;
        ours.columns = format->map->columns;
        ours.stored_columns = format->map->stored;
        ours.row_length = format->map->length;
    }
    if (format->is_packed) {
        ours.packed_for = ((const wick_packing *)format)->op;
        ours.packed_bytes = ((const wick_packing *)format)->bytes;
    }
    return wick_write_sized(__func__, info, &ours, sizeof ours);
}

/* A tensor with no data, and no gaps between its rows. */
static wick_status lay_out_rows(const char *who, const wick_format *format, int rank,
                                const int64_t *shape, wick_tensor *x, size_t *bytes) {
    if (format && !WICK_IS_CURRENT(format))
        return wick_refuse_outdated(who, "format");
    if (!format || format->is_packed)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: the format is %s", who,
                         format ? "that of a packed weight" : "null");
    *x = wick_view(NULL, WICK_F32, rank, shape);
    x->format = format;
    for (int axis = 0; rank <= WICK_MAX_RANK && axis < rank - 1; axis++)
        x->strides[axis] = 0;
    WICK_TRY(wick_check_weight(who, "the tensor", x));
    const wick_tensor sizes = wick_storage_of(x);
    const wick_tensor rows = wick_view(NULL, WICK_U8, rank, sizes.shape);
    *bytes = (size_t)wick_element_count(&rows);
    for (int axis = 0; *bytes > 0 && axis < rank - 1; axis++)
        x->strides[axis] = rows.strides[axis];
    return WICK_OK;
}

wick_status wick_quantized_bytes(const wick_format *format, int rank, const int64_t *shape,
                                 size_t *bytes) {
    WICK_NEED(bytes);
    wick_tensor x;
    return lay_out_rows(__func__, format, rank, shape, &x, bytes);
}

wick_status wick_quantized_view(const void *data, size_t bytes, const wick_format *format, int rank,
                                const int64_t *shape, wick_tensor *view) {
    WICK_NEED(view);
    wick_tensor x;
    size_t due;
    WICK_TRY(lay_out_rows(__func__, format, rank, shape, &x, &due));
    if (bytes != due)
        return wick_fail(WICK_ERROR_SHAPE,
                         "%s: the buffer has %zu bytes, but the shape %s takes %zu in %s", __func__,
                         bytes, wick_format_shape(rank, shape).text, due, format->name);
    x.data = (void *)data;
    *view = x;
    return WICK_OK;
}
