/* The files of one write. None takes its place until all are on the disk. */
#ifndef TOOLS_FILES_OUTPUT_H
#define TOOLS_FILES_OUTPUT_H

#include "../common/draft.h"
#include "file.h"

typedef struct output {
    draft file;
    size_t position;
    int error; /* the errno of the first write that failed */
    bool (*is_cancelled)(void *state);
    void *state;
    struct output *next;
} output;

/* Adds an output to the end of a list, which starts as null. */
wick_status begin_output(const char *path, const wick_file_contents *contents, output **list,
                         output **out);
wick_status finish_output(output *out);

/* Commits a list if the status is WICK_OK, and frees it. Returns the status of the whole. */
wick_status end_outputs(output *list, wick_status status);

/* These only note a failure, for `check_output` or `finish_output` to report. */
void put(output *out, const void *data, size_t bytes);
void pad(output *out, size_t alignment);
wick_status check_output(const output *out);

#endif
