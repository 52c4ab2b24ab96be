/* Writing a file whole or not at all. */
#ifndef TOOLS_COMMON_OUTPUT_H
#define TOOLS_COMMON_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

typedef struct output_file {
    FILE *file;
    const char *path;
    char *target, *draft; /* null if it is written directly */
} output_file;

/* A null path is stdout. A file is drafted beside its place; a device or a pipe is written
 * directly. Both functions complain if they fail, and an old file is then as it was. */
bool open_output(const char *path, output_file *out);
bool close_output(output_file *out);

#endif
