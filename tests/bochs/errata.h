/* The results that Bochs 2.7 gets wrong, where hardware runs the same kernels correctly. */
#ifndef TESTS_BOCHS_ERRATA_H
#define TESTS_BOCHS_ERRATA_H

#include "oracle/judge.h"

/* Whether `result` is just what one of those faults would make of the right one. */
bool is_bochs_erratum(const kernel *subject, const expectation *expected, uint64_t result);

#endif
