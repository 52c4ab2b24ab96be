/* Checkpoints, such as GPTQ's, that keep a weight's codes, scales and zeros in separate tensors.
 * Joining those parts gives a quantized tensor with exactly the same values. */
#ifndef WICK_CHECKPOINTS_H
#define WICK_CHECKPOINTS_H

#include <wick/weights.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Where one kind of checkpoint keeps each part of a weight. */
typedef struct wick_checkpoint wick_checkpoint;

/* Finds a built-in one, such as "gptq". A static program that calls this links all ops and formats;
 * one that names it by symbol (&wick_gptq_checkpoint) links only its formats. */
WICK_API wick_status wick_find_checkpoint(const char *name, const wick_checkpoint **checkpoint);
WICK_API wick_status wick_module_find_checkpoint(const wick_module *module, const char *name,
                                                 const wick_checkpoint **checkpoint);

/* A module's checkpoints in order of name, then null. */
WICK_API const wick_checkpoint *wick_module_checkpoint(const wick_module *module, int index);

/* In what follows, a list of names ends with null. A caller may shorten a name to what follows its
 * last dot or a first underscore, as "weight.absmax" to "absmax". */
typedef struct wick_part_info {
    const char *const *names; /* any one of them */
    uint32_t dtypes;          /* bit d is set if it may have the dtype d */
    bool is_optional;
    bool is_read_first;  /* by wick_join_infer: it holds a shape, or each column's group */
    bool holds_settings; /* as the text of a JSON object, which wick_join itself does not read */
    bool is_shifted;     /* it has zeros that something is added to */
} wick_part_info;

/* What a model's quantization config must say. The value "" stands for none. */
typedef struct wick_config_rule {
    const char *key;
    const char *const *values;
} wick_config_rule;

typedef struct wick_checkpoint_info {
    size_t size;
    const char *name, *doc, *source;
    const char *weight; /* what a joined weight's name ends in, or null if files don't hold it */
    int part_count, rule_count;
    const wick_part_info *parts; /* the codes first */
    const wick_config_rule *rules;
    const char *const *settings;
    const char *const *formats; /* that may hold the result */
} wick_checkpoint_info;

WICK_API wick_status wick_checkpoint_describe(const wick_checkpoint *checkpoint,
                                              wick_checkpoint_info *info);

/* One weight's tensors, and any settings that their shapes leave open, such as "group_size". */
typedef struct wick_parts {
    size_t size;
    const char *const *names;
    const wick_tensor *tensors; /* row-major, on the CPU */
    size_t tensor_count;
    const wick_param *settings;
    size_t setting_count;
} wick_parts;

/* Checks the parts, and describes their weight: [..., outputs, inputs], with null data. Only the
 * parts that are read first need data. The format
 * may have a column map, made with `context`, so give it to wick_format_release in the end. */
WICK_API wick_status wick_join_infer(wick_context *context, const wick_checkpoint *checkpoint,
                                     const wick_parts *parts, wick_tensor *weight);

/* Fills in such a weight, once its data is the CPU memory that wick_quantized_bytes asks for. */
WICK_API wick_status wick_join(wick_context *context, const wick_checkpoint *checkpoint,
                               const wick_parts *parts, const wick_tensor *weight);

#ifdef __cplusplus
}
#endif
#endif
