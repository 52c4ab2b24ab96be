/* Facts about this machine and this build, and memory to time things in. */
#ifndef BENCH_MACHINE_H
#define BENCH_MACHINE_H

#include <stdbool.h>
#include <stddef.h>

void bench_cpu_name(char *name, size_t capacity);
const char *bench_gpu_name(void); /* of the first */
const char *bench_compiler(void);

/* The path of `file` in lib/wick/, beside the directory of the running program. */
bool bench_plug_in_path(const char *file, char *path, size_t capacity);

/* Starts on a page, so that timings don't depend on what was allocated before. Null if there is
 * no memory. Released with free. */
void *bench_allocate(size_t bytes);

#endif
