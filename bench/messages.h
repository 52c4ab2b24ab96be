/* What the benchmark says on stderr: complaints and progress. */
#ifndef BENCH_MESSAGES_H
#define BENCH_MESSAGES_H

#include <stdbool.h>
#include <stddef.h>

/* Prints one line, and returns false for the caller to pass on. */
bool bench_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Announces step `index` of `count`. A terminal gets one line that is rewritten for each step;
 * a log gets a line for each group. */
void bench_progress(size_t index, size_t count, const char *group, const char *name,
                    bool starts_group);
void bench_progress_clear(void);

#endif
