/* A file being written, which takes the place of any other at its path only once it is whole. */
#ifndef TOOLS_FILES_OUTPUT_H
#define TOOLS_FILES_OUTPUT_H

#include <stdio.h>

#include "file.h"

typedef struct output {
    FILE *stream;
    char *target;    /* null for a device or a pipe, which is written directly */
    char *temporary; /* null while the file has no name */
    size_t position;
    int error; /* the errno of the first write that failed */
} output;

/* Whatever these return, end with `discard_output`, which does nothing to one that is committed. */
wick_status begin_output(const char *path, output *out);
wick_status finish_output(output *out); /* it is then on the disk, under a temporary name */
wick_status commit_output(output *out);
void discard_output(output *out);

/* These only note a failure, for `check_output` or `finish_output` to report. */
void put(output *out, const void *data, size_t bytes);
void pad(output *out, size_t alignment);
wick_status check_output(const output *out);

#endif
