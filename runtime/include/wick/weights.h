/* Weights that are not plain elements: quantized in blocks, or packed for one op. Either is a
 * wick_tensor whose `format` is set. The ops that know such weights take it like any other operand,
 * and all others refuse it. */
#ifndef WICK_WEIGHTS_H
#define WICK_WEIGHTS_H

#include <wick/call.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Finds a built-in format, such as "q4_k". A static program that calls this links all ops and
 * formats; one that names a format by symbol (&wick_q4_k_format) links only that. */
WICK_API wick_status wick_find_format(const char *name, const wick_format **format);
WICK_API wick_status wick_module_find_format(const wick_module *module, const char *name,
                                             const wick_format **format);

/* A module's formats in order of name, then null. */
WICK_API const wick_format *wick_module_format(const wick_module *module, int index);

typedef struct wick_format_info {
    size_t size;
    const char *name; /* for a packed weight, that of the format it had, or "" if it was dense */
    const char *doc;
    const char *source; /* the template's file and line */
    int block;          /* elements in a block; 0 for a packed dense weight */
    int block_bytes;
    int alignment;             /* of a tensor's data and strides, in bytes */
    int gguf_type;             /* its number in GGUF files, or -1 */
    uint32_t targets;          /* bit t is set if target t has kernels */
    const wick_op *packed_for; /* null unless it is a packed weight's */
    size_t packed_bytes;

    /* These are 0 with no column map. The first three are what wick_map_columns was given. */
    const wick_format *unmapped;
    const int32_t *columns;
    int64_t stored_columns, row_length;

    bool has_encoder; /* wick_quantize can write it */
} wick_format_info;

WICK_API wick_status wick_format_describe(const wick_format *format, wick_format_info *info);

/* Makes a format whose rows store their columns in another order, or among padding. `columns` has
 * an entry for each of the `count` stored ones, which are whole blocks of `format`: the column that
 * it holds, or -1 for padding, whose values must be finite. Each column of a row is held once. The
 * entries are in CPU memory, and are copied.
 *
 * A tensor in the new format has the shape of what it holds, with no padding, and is on the CPU or
 * on `device`. Its name is that of `format` and "+map". The context must outlive it, and it must
 * outlive every packed weight and plan that is made with it. */
WICK_API wick_status wick_map_columns(wick_context *context, const wick_format *format,
                                      const int32_t *columns, int64_t count, wick_device device,
                                      const wick_format **mapped);

/* Frees what wick_map_columns made. Null, or any other format, is ignored. */
WICK_API void wick_format_release(const wick_format *format);

/* The bytes that a shape takes in a format, with no gaps between rows. */
WICK_API wick_status wick_quantized_bytes(const wick_format *format, int rank, const int64_t *shape,
                                          size_t *bytes);

/* Views exactly that many bytes of CPU memory as a quantized tensor, as a GGUF file holds one.
 * Its shape counts elements, its dtype is the f32 that they decode to, and each row is whole blocks
 * side by side. The last stride is 1, and the others count BYTES: change them for another row
 * pitch, and `device` for a GPU. wick_narrow is the one view function that takes it. */
WICK_API wick_status wick_quantized_view(const void *data, size_t bytes, const wick_format *format,
                                         int rank, const int64_t *shape, wick_tensor *view);

/* Copies a dense or quantized weight into the arrangement that `op` runs fastest on. `geometry` is
 * those of the op's parameters that later calls will give, such as stride and groups. The result
 * has the weight's shape, dtype and device, and is only for that op, that geometry and contexts
 * with this one's target. It is not a file format. The context must outlive it. */
WICK_API wick_status wick_pack(wick_context *context, const wick_op *op, const wick_tensor *weight,
                               const wick_param *geometry, size_t count, wick_tensor *packed);

/* Frees what wick_pack made, and zeroes the tensor. Null, or any other tensor, is ignored. */
WICK_API void wick_packed_release(wick_tensor *packed);

#ifdef __cplusplus
}
#endif
#endif
