/* What the reports need to know of a traced call, worked out once for all its repeats. */
#ifndef TOOLS_TRACE_CALL_H
#define TOOLS_TRACE_CALL_H

#include "common/phrase.h"
#include "read.h"

enum {
    CALL_OPERANDS = 2 * WICK_MAX_OPERANDS
};

typedef struct call_operand {
    double extent, elements;
} call_operand;

typedef struct call {
    phrase_text name;   /* with its module and its epilogue, as in "linear+my_ops.snake" */
    phrase_text types;  /* the inputs' dtypes or formats */
    phrase_text shapes; /* the inputs' */
    phrase_text variant;
    const char *slow, *error; /* null if it isn't. They last as the event's args do. */
    bool is_map, is_pack, is_on_gpu, may_take_epilogue;
    int threads;
    double bytes, operations;
    double width; /* the last axis of its first output */
    int input_count, operand_count;
    call_operand operands[CALL_OPERANDS];
} call;

void describe_call(const trace_event *event, call *c);

#endif
