/* Tests that each need a process of their own: CUDA reads its environment once, and a fault ruins
 * the context for good. */
#ifndef TESTS_CUDA_RIG_SCENARIO_H
#define TESTS_CUDA_RIG_SCENARIO_H

#include <stdbool.h>
#include <stddef.h>

typedef struct scenario {
    const char *name;
    void (*run)(void);
    const char *environment; /* NAME=VALUE words, for the shell */
    const char *says;        /* text that the process must print */
    bool dies;               /* it must fail, too */
    bool on_gpu_too;         /* otherwise it needs the emulator */
} scenario;

#define SCENARIO(function) .name = #function, .run = (function)

/* A test program's main. With a scenario's name it runs that one here, in the environment as it
 * stands; with none, it runs each in a child. The list ends with a zeroed entry. */
int run_scenarios(const scenario *scenarios, int argc, char **argv);

/* Runs this program `copies` times at once, on one scenario. Says whether all passed. */
bool run_children(const scenario *subject, int copies);

#define REQUIRE(condition) ((condition) ? (void)0 : abandon(__FILE__, __LINE__, #condition))

_Noreturn void abandon(const char *file, int line, const char *what);

/* Like asprintf, but returns the text. */
__attribute__((format(printf, 1, 2))) char *format_text(const char *format, ...);

#endif
