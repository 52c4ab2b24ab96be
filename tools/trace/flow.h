/* The flow of data: which calls read what others wrote, going by their operands' addresses. */
#ifndef TOOLS_TRACE_FLOW_H
#define TOOLS_TRACE_FLOW_H

#include "profile.h"

enum {
    FLOW_WRITES = 128 /* a call is joined to those that made this many of the latest outputs */
};

/* The calls of one op, at one width, in one span, that come after the same op. Repeated layers and
 * repeated tokens therefore fold into the same steps. */
typedef struct step {
    tally total; /* named by its op */
    const span *span;
    const char *types, *shapes; /* of its first call */
    uint64_t likeness;
    bool is_slow;
    size_t number; /* for whoever draws it */
} step;

typedef struct edge {
    tally total;
    const step *from, *to;
} edge;

/* Maps that each read all of what the one before wrote. The first may be an op that takes an
 * epilogue, whose time is left out. Only the calls at which a chain ends are counted. */
typedef struct chain {
    tally total;
    int length;
    bool is_epilogue;
} chain;

typedef struct written {
    uint64_t low, high;
    const step *by;
    chain *chain; /* that may go on from here, or null */
    double seconds;
} written;

/* Start from all zeros. */
typedef struct flow {
    tallies steps, links, chains;
    catalog names;
    written writes[FLOW_WRITES];
    size_t write_count;
} flow;

/* Returns the step, for the caller to count; or null if there are too many. */
step *follow_call(flow *in, const span *where, const step *previous, const call *c,
                  const trace_event *event);

/* Addresses mean nothing from one process to the next. */
void forget_buffers(flow *in);

#endif
