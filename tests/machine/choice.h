/* The machine that a test program's command line chooses, and how hard to test it. */
#ifndef TESTS_MACHINE_CHOICE_H
#define TESTS_MACHINE_CHOICE_H

#include <getopt.h>

#include "machine/machine.h"

extern machine tested;
extern int effort; /* a percentage of the usual number of cases */
extern bool in_worker, in_bochs;

/* At least 1. */
size_t scaled_by_effort(size_t count);

typedef struct machine_choice {
    wick_target target;
    bool emulate, best;
    int emulated_effort;
    char **worker;
} machine_choice;

/* The ends of a program's usage text, and of its list of options. */
#define MACHINE_USAGE                                                                              \
    "  --effort N      N percent of the usual cases\n"                                             \
    "  --emulate       use the worker even if this CPU has the target\n"                           \
    "  --emulated-effort N   the effort if the worker is used\n"                                   \
    "  --best          set no cap, and require that T is what the library chooses"

#define MACHINE_OPTIONS                                                                            \
    {"target", required_argument, NULL, 't'}, {"effort", required_argument, NULL, 'e'},            \
        {"emulated-effort", required_argument, NULL, 'E'}, {"emulate", no_argument, NULL, 'm'},    \
        {"best", no_argument, NULL, 'b'}, {                                                        \
        NULL, 0, NULL, 0                                                                           \
    }

/* Like getopt_long, but it returns only the program's own options. */
int next_option(int argc, char **argv, const struct option *known, const char *usage,
                machine_choice *choice);

/* Sets `tested`, or exits as a skipped test if the target cannot be run. */
void open_chosen(const machine_choice *choice);

#endif
