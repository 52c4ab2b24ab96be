/* What the benchmark says on stderr: complaints and progress. */
#include "messages.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* Progress is padded or cut to this, so that each line hides the last and none wraps. */
enum {
    PROGRESS_COLUMNS = 72
};

bool bench_complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("wick bench: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return false;
}

void bench_progress(size_t index, size_t count, const char *group, const char *name,
                    bool starts_group) {
    if (isatty(STDERR_FILENO)) {
        char line[256];
        snprintf(line, sizeof line, "[%zu/%zu] timing %s/%s", index + 1, count, group, name);
        fprintf(stderr, "\r%-*.*s", PROGRESS_COLUMNS, PROGRESS_COLUMNS, line);
    } else if (starts_group) {
        fprintf(stderr, "[%zu/%zu] timing %s\n", index + 1, count, group);
    }
}

void bench_progress_clear(void) {
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\r%*s\r", PROGRESS_COLUMNS, "");
}
