/* The ops that a subcommand works on: the built-in ones, a template's, or a built module's. */
#ifndef TOOLS_SUBJECT_H
#define TOOLS_SUBJECT_H

#include "command.h"

typedef struct subject {
    const wick_module *module;
    const wick_op_notes *notes;    /* for each op of the module */
    wick_decoder *const *decoders; /* for each format */
    const char *only;              /* the op or format that was asked for, or null */
} subject;

/* Whether an argument names a file, and so not an op or an operand. */
bool is_file_argument(const char *argument);

/* `file` and `name` may be null. `target` is the one that will be run, if only one will.
 * Complains if it fails. The module stays loaded until exit. */
bool open_subject(const char *file, const char *name, wick_target target, subject *opened);

/* Each gives the next that was asked for, or null, and moves an index that starts as 0. */
const wick_op *next_op(const subject *opened, int *index);
const wick_format *next_format(const subject *opened, int *index);
const wick_checkpoint *next_checkpoint(const subject *opened, int *index,
                                       wick_checkpoint_info *info);

const wick_op_notes *notes_of(const subject *opened, const wick_op *op);
wick_decoder *decoder_of(const subject *opened, const wick_format *format);

/* A bit for each target that any of its ops or formats has a kernel for. */
uint32_t targets_of(const subject *opened);

/* The registry's answers about ops that are known to be valid. */
wick_op_info describe_op(const wick_op *op);
wick_param_info describe_param(const wick_op *op, int index);
wick_signature_info describe_signature(const wick_op *op, int index);
wick_format_info describe_format(const wick_format *format);

/* Such as "f32" when every operand has it, and otherwise "bool f32 f32 -> f32". */
typedef struct dtypes_text {
    char text[WICK_MAX_OPERANDS * 7 + 8];
} dtypes_text;
dtypes_text format_dtypes(const wick_op_info *op, const wick_dtype *dtypes);

#endif
