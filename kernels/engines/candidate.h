/* WICK_CUDA_SCHEDULE, which makes a planner take one of its candidate schedules. */
#ifndef WICK_ENGINES_CANDIDATE_H
#define WICK_ENGINES_CANDIDATE_H

#include "planning.h"

/* Gives -1 if it is not set. */
wick_status wick_read_candidate(const wick_plan *plan, int *candidate);

/* Refuses one that is past the last of a call's `count`. */
wick_status wick_check_candidate(const wick_plan *plan, int candidate, int count);

#endif
