/* A file being written, which takes the place of any other at its path only once it is whole. The
 * command and the file library write everything this way. A failure's cause is in errno. */
#ifndef TOOLS_COMMON_DRAFT_H
#define TOOLS_COMMON_DRAFT_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

typedef struct draft {
    FILE *stream;
    char *target;    /* null for a device, a pipe or /dev/stdout, which are written directly */
    char *temporary; /* null while the file has no name */
} draft;

/* Links stay links. An old file's permissions are kept, and `mode` is a new one's. Whatever these
 * return, end with `discard_draft`, which does nothing to one that is committed. */
bool begin_draft(const char *path, mode_t mode, draft *out);
bool finish_draft(draft *out); /* it is then on the disk, under a temporary name */
bool commit_draft(draft *out);
void discard_draft(draft *out);

/* Whether two paths lead to one regular file, or would once it is written. */
bool is_same_file(const char *first, const char *second);

#endif
