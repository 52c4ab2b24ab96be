/* A trace's file. A regular one is valid JSON after every write: it ends in a footer, which the
 * next write covers. That also keeps room for the footer when the disk fills. */
#ifndef WICK_SRC_TRACE_FILE_H
#define WICK_SRC_TRACE_FILE_H

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* Who asks for a file, which settles what happens if another process has it. */
typedef enum wick_asker {
    WICK_ASKER_PROGRAM,     /* it is refused */
    WICK_ASKER_ENVIRONMENT, /* the process's id goes into the name */
    WICK_ASKER_FORK         /* likewise, even if the parent has ended */
} wick_asker;

typedef struct wick_trace_file {
    int descriptor;
    struct stat identity;
    uint64_t length, limit; /* the footer counts only in the second */
    uint64_t events;
    atomic_uint_least64_t dropped;
    atomic_bool is_closing; /* so a pipe that nobody reads is given up */
    char path[PATH_MAX];
    char problem[128]; /* why it cannot be opened, or takes no more; or "" */
} wick_trace_file;

/* Creates the file, with its header. */
bool wick_trace_file_open(wick_trace_file *file, const char *path, wick_asker asker,
                          uint64_t limit);

/* Adds whole lines, of which `events` are not metadata. Those that don't fit count as dropped.
 * Signals must be blocked here and below, as a pipe or a limit on file sizes may raise one. */
void wick_trace_file_write(wick_trace_file *file, const char *lines, size_t length,
                           uint64_t events);

void wick_trace_file_close(wick_trace_file *file);

/* Closes a forked child's copy, and writes nothing. */
void wick_trace_file_disown(const wick_trace_file *file);

#endif
