/* The cases of any op, each a phrase: those of bench/python/families, and a user's own. */
#ifndef BENCH_CALLS_CASES_H
#define BENCH_CALLS_CASES_H

#include "common/phrase.h"
#include "suite.h"

typedef struct bench_call_spec {
    phrase_text words;
    const wick_module *module; /* where names are looked up first */
    bench_factors needs;       /* it is measured only on a CPU with an instruction for these */
    bool has_cpu_goals;        /* so on a GPU it has none */
    unsigned index_inputs;     /* a bit for each that must get indices which the op accepts */
} bench_call_spec;

/* The lines of every family's CASES, then null. CMake copies them from the Python files. */
extern const char *const bench_family_lines[];

/* Adds a case, unless this build leaves out something that it needs. */
void bench_add_call(bench_suite *suite, const char *group, const char *name,
                    const bench_call_spec *spec);

void bench_add_family_cases(bench_suite *suite);

/* Adds cases for a user's formats, and for each of their ops that is not a map. */
void bench_add_users_calls(bench_suite *suite, const bench_module *users);

/* Adds the cases that --case gave. With no `module`, they may name the benchmark's own ops. */
void bench_add_given_cases(bench_suite *suite, const wick_module *module);

#endif
