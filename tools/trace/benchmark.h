/* The JSON of `wick bench`, which docs/benchmark.md describes. */
#ifndef TOOLS_TRACE_BENCHMARK_H
#define TOOLS_TRACE_BENCHMARK_H

#include "document.h"
#include "read.h"

/* Returns it in lasting memory, or null after complaining. */
const json *read_benchmark(source *from);

/* The quartiles of a case's own time, as `low`, `median` and `high`; or null. */
const json *subject_seconds(const json *test);

void put_benchmark(document *doc, const json *run);

#endif
