/* A profile: the time in some traces, by span, by op and by kernel. Its size is bounded, whatever
 * their length. It is in lasting memory. */
#ifndef TOOLS_TRACE_PROFILE_H
#define TOOLS_TRACE_PROFILE_H

#include "call.h"
#include "tally.h"

/* The calls in a span are its leaves, one for each op. */
typedef struct span {
    tally total;
    struct span *parent;
    size_t number;
    tallies spans, calls;
} span;

/* Such as "decode / layer #". It is empty for the root. */
const char *span_path(const span *inner);

/* An op's calls with one variant, the same dtypes and the same shapes. */
typedef struct kernel {
    tally total; /* named by its shapes; on a GPU, the time is the GPU's */
    struct family *family;
    double bytes, operations;
} kernel;

/* The same, of any shapes. */
typedef struct family {
    tally total;
    tally *op;
    const char *types, *variant;
    int threads;
    bool is_on_gpu;
    tallies kernels;
} family;

typedef struct profile {
    bool keeps_numbers; /* set it to keep spans apart that differ only in a number */
    span root;
    tally calls;
    tallies ops, families, slow_paths, failures;
    size_t span_count;
    int most_threads;
    struct flow *flow; /* set it to follow the data too */
    trace_facts facts; /* of the last file; but dropped and is_complete are of all */
    int file_count;
    catalog names;
} profile;

/* Complains if it fails. */
bool add_trace(profile *to, source *from);

#endif
