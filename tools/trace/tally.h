/* Counts and times, by name. */
#ifndef TOOLS_TRACE_TALLY_H
#define TOOLS_TRACE_TALLY_H

#include "catalog.h"

/* The first member of everything that a report counts. */
typedef struct tally {
    const char *name;
    double count, seconds;
    struct tally *next;
} tally;

/* A list of them, by name. Start from all zeros. */
typedef struct tallies {
    tally *first;
    size_t count;
} tallies;

/* Finds or adds one that starts a struct of `size` bytes. If the list has `most` already, a new
 * name is counted under OTHERS. */
#define OTHERS "(others)"
tally *tally_for(catalog *names, tallies *list, const char *name, size_t size, size_t most);

/* The costliest first. by_cost ends its array with null. */
void sort_by_cost(tally **array, size_t count);
tally **by_cost(const tallies *list);

static inline void count_once(tally *in, double seconds) {
    in->count++;
    in->seconds += seconds;
}

#endif
