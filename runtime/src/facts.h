/* What a plan does and costs, as wick_plan_describe, wick_plan_explain and traces all say it. */
#ifndef WICK_SRC_FACTS_H
#define WICK_SRC_FACTS_H

#include "planner.h"

typedef struct wick_facts {
    wick_target target;
    const char *variant;
    int threads;
    size_t workspace; /* with room to align it */
    int64_t bytes, operations;
    char slow[256]; /* "" on the fastest path; it needs no escapes in JSON */
} wick_facts;

void wick_find_facts(const wick_plan *plan, wick_facts *facts);

/* Where an operand's lowest byte is. */
typedef struct wick_noted_operand {
    int index; /* among the op's operands, and then its extras */
    ptrdiff_t low;
} wick_noted_operand;

/* All of a call's line in a trace that doesn't depend on when it runs, or on what data. A lasting
 * plan keeps one, as a trace may start after the lists that the plan was given are gone. */
typedef struct wick_note {
    char *text; /* from the event's name to the middle of its args */
    size_t length;
    wick_noted_operand *operands; /* in the order of the text */
    int operand_count;
} wick_note;

#endif
