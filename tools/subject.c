/* Loading the ops that a subcommand works on. */
#include "subject.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compile.h"
#include "output.h"

extern const wick_op_notes wick_builtin_notes[];
extern wick_decoder *const wick_builtin_decoders[];

bool is_file_argument(const char *argument) {
    return strchr(argument, '/') || (strchr(argument, '.') && !strchr(argument, '='));
}

static bool load_module(const char *path, subject *opened) {
    if (!use_file(path, USE_INPUT) || !succeeded(wick_module_load(path, &opened->module)))
        return false;
    Dl_info where;
    void *library =
        dladdr(opened->module, &where) ? dlopen(where.dli_fname, RTLD_NOW | RTLD_NOLOAD) : NULL;
    opened->notes = library ? dlsym(library, "wick_module_notes") : NULL;
    opened->decoders = library ? dlsym(library, "wick_module_decoders") : NULL;
    return (opened->notes && opened->decoders) ||
           complain("%s lacks its reference functions; rebuild it", path);
}

static bool is_module_file(const char *path) {
    char start[4] = "";
    FILE *file = fopen(path, "rbe");
    if (file) {
        if (!fread(start, sizeof start, 1, file))
            start[0] = '\0';
        fclose(file);
    }
    return memcmp(start, "\177ELF", sizeof start) == 0 || ends_with(path, ".so");
}

static bool load_template(const char *path, const char *op, wick_target target, subject *opened) {
    char *files[] = {(char *)path};
    const char *targets = target == WICK_TARGET_PORTABLE ? "portable" : WICK_TARGETS;
    const compile_job job = {files, 1, "user", op, targets, NULL};
    compiled built;
    const bool is_loaded = compile_module(&job, &built) && load_module(built.module, opened);
    discard_compiled(&built);
    return is_loaded;
}

bool open_subject(const char *file, const char *name, wick_target target, subject *opened) {
    *opened = (subject){wick_builtins(), wick_builtin_notes, wick_builtin_decoders, name};
    if (file && !(is_module_file(file) ? load_module(file, opened)
                                       : load_template(file, name, target, opened)))
        return false;
    const wick_op *op;
    return !name || next_format(opened, &(int){0}) ||
           next_checkpoint(opened, &(int){0}, &(wick_checkpoint_info){0}) ||
           succeeded(wick_module_find(opened->module, name, &op));
}

const wick_op *next_op(const subject *opened, int *index) {
    const wick_op *op;
    do
        op = wick_module_op(opened->module, (*index)++);
    while (op && opened->only && strcmp(describe_op(op).name, opened->only) != 0);
    return op;
}

const wick_format *next_format(const subject *opened, int *index) {
    const wick_format *format;
    do
        format = wick_module_format(opened->module, (*index)++);
    while (format && opened->only && strcmp(describe_format(format).name, opened->only) != 0);
    return format;
}

const wick_checkpoint *next_checkpoint(const subject *opened, int *index,
                                       wick_checkpoint_info *info) {
    const wick_checkpoint *checkpoint;
    *info = (wick_checkpoint_info){.size = sizeof *info};
    while ((checkpoint = wick_module_checkpoint(opened->module, (*index)++)) &&
           wick_checkpoint_describe(checkpoint, info) == WICK_OK && opened->only &&
           strcmp(info->name, opened->only) != 0)
        continue;
    return checkpoint;
}

wick_decoder *decoder_of(const subject *opened, const wick_format *format) {
    int index = 0;
    while (wick_module_format(opened->module, index) != format)
        index++;
    return opened->decoders[index];
}

const wick_op_notes *notes_of(const subject *opened, const wick_op *op) {
    int index = 0;
    while (wick_module_op(opened->module, index) != op)
        index++;
    return &opened->notes[index];
}

wick_op_info describe_op(const wick_op *op) {
    wick_op_info info = {.size = sizeof info};
    wick_op_describe(op, &info);
    return info;
}

wick_param_info describe_param(const wick_op *op, int index) {
    wick_param_info info = {.size = sizeof info};
    wick_op_param(op, index, &info);
    return info;
}

wick_signature_info describe_signature(const wick_op *op, int index) {
    wick_signature_info info = {.size = sizeof info};
    wick_op_signature(op, index, &info);
    return info;
}

wick_format_info describe_format(const wick_format *format) {
    wick_format_info info = {.size = sizeof info};
    wick_format_describe(format, &info);
    return info;
}

uint32_t targets_of(const subject *opened) {
    uint32_t targets = 0;
    const wick_op *op;
    const wick_format *format;
    for (int i = 0; (op = wick_module_op(opened->module, i)); i++)
        for (int signature = 0; signature < describe_op(op).signature_count; signature++)
            targets |= describe_signature(op, signature).targets;
    for (int i = 0; (format = wick_module_format(opened->module, i)); i++)
        targets |= describe_format(format).targets;
    return targets;
}

dtypes_text format_dtypes(const wick_op_info *op, const wick_dtype *dtypes) {
    dtypes_text result;
    int count = op->input_count + op->output_count, same = 1, length = 0;
    while (same < count && dtypes[same] == dtypes[0])
        same++;
    for (int i = 0; i < (same == count ? 1 : count); i++)
        length += snprintf(result.text + length, sizeof result.text - (size_t)length, "%s%s",
                           i == 0                 ? ""
                           : i == op->input_count ? " -> "
                                                  : " ",
                           wick_dtype_name(dtypes[i]));
    return result;
}
