/* Zip archives, which .npz files and PyTorch's checkpoints are. */
#ifndef TOOLS_FILES_ARCHIVE_H
#define TOOLS_FILES_ARCHIVE_H

#include <zip.h>

#include "file.h"

typedef struct archive {
    zip_t *zip;
    span content;
    size_t position, last_read; /* libzip's, in the content */
    struct archive *earlier;    /* that of the shard before */
} archive;

/* Makes it the file's `archive`. */
wick_status open_archive(wick_file *file, span content);
void close_archives(wick_file *file);

/* Checks a member's sizes. *problem is null, or says why it cannot be read, as in "is encrypted".
 */
wick_status describe_member(wick_file *file, member part, zip_stat_t *about, const char **problem);

/* Where a member's bytes are in the archive; or null, if they are compressed. */
wick_status locate_member(member part, const zip_stat_t *about, const uint8_t **data);

/* Copies some bytes of a member, from its `offset`. */
wick_status peek_member(member part, void *to, size_t bytes);

/* The same, but it goes on to the member's end and checks the checksum. */
wick_status unzip_member(member part, void *to, size_t bytes);

#endif
