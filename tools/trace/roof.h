/* The machine's ceilings, which a kernel's speed is a share of. */
#ifndef TOOLS_TRACE_ROOF_H
#define TOOLS_TRACE_ROOF_H

#include "profile.h"

/* Each is per second, or 0 if it is not known. */
typedef struct roof {
    double bytes, operations;
} roof;

typedef struct limits {
    roof alone, together; /* for a call on one thread, and on several */
    const char *origin;   /* a sentence */
} limits;

/* `choice` is a benchmark's JSON, "none", or null to measure them if the trace is of such a CPU as
 * this. Complains if it fails. */
bool find_limits(const char *choice, const profile *of, limits *found);

/* The time that the ceilings allow for a kernel's calls, or NaN. */
double least_seconds(const limits *within, const kernel *k);

#endif
