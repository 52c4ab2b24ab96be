/* The checks that every kernel gets, on whichever machine is under test. */
#ifndef TESTS_KERNELS_SUITES_H
#define TESTS_KERNELS_SUITES_H

#include "support/kernel.h"

/* Special, exhaustive and random values, against the oracle. */
void check_values(const kernel *subject);

/* Random shapes and layouts, against contiguous calls. */
void check_layouts(const kernel *subject);

/* The same at sizes that make the planner use threads, and store past the cache. */
void check_large_layouts(const kernel *subject);

/* Every short length, next to an unmapped page. */
void check_guards(const kernel *subject);

/* Rows more than 2^32 bytes apart. */
void check_far_rows(const kernel *subject);

#endif
