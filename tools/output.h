/* The files that a command writes: none may be a file that it has another use for, and each is
 * written whole or not at all. Those that return false have complained. */
#ifndef TOOLS_OUTPUT_H
#define TOOLS_OUTPUT_H

#include "common/draft.h"

typedef enum file_use {
    USE_INPUT,
    USE_REPLACEABLE, /* an input that an output may replace */
    USE_OUTPUT,
    USE_TRACE
} file_use;

/* Notes a use of a file, by whichever path, and fails if that clashes with an earlier one. A null
 * path is no file. */
bool use_file(const char *path, file_use use);

/* Whether it is a pipe or a device. That may block for ever, and leaves nothing to clean up, so
 * interruptions should not wait for it. */
bool is_stream(const char *path);

typedef struct output_file {
    FILE *file;
    const char *path;
    draft pending;
    bool holds_interrupts;
} output_file;

/* A null path is stdout, and `mode` is for a new file. One that is opened must be closed. */
bool open_output(const char *path, mode_t mode, output_file *out);

/* Puts all of them in their places; or none, if one fails or they are not wanted. */
bool close_outputs(output_file *outs, size_t count, bool are_wanted);

#endif
