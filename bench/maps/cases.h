/* The cases of the elementwise ops. */
#ifndef BENCH_MAPS_CASES_H
#define BENCH_MAPS_CASES_H

#include "suite.h"

void bench_add_map_cases(bench_suite *suite);

/* Every op of a user's module, from its registry alone. */
void bench_add_module_cases(bench_suite *suite, const wick_module *module);

#endif
