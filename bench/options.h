/* The benchmark's command line, beyond what the command itself needs. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include <stdio.h>

#include "bench.h"

void bench_print_usage(FILE *out);

#endif
