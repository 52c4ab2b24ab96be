/* A machine: the place where a test's tensors live and its ops run. */
#ifndef TESTS_MACHINE_MACHINE_H
#define TESTS_MACHINE_MACHINE_H

#include <wick/plan.h>

enum {
    /* Odd, so that no split is even, and more than small machines have cores. */
    MACHINE_THREADS = 3,
    /* Allocations are multiples of this, which is a whole number of pages anywhere. */
    MACHINE_GRAIN = 65536
};

/* What a plan for a call would do. */
typedef struct route {
    wick_target target;
    int threads;
    bool strided, streams;
} route;

/* Addresses belong to the machine: tests do arithmetic on them, and nothing else. A failure that
 * is not the op's ends the process. */
typedef struct machine {
    wick_target target;
    wick_device device;

    /* Touching a byte just outside the allocation is a fault, except on a real GPU. */
    void *(*allocate)(size_t bytes);
    void (*release)(void *address, size_t bytes);
    void (*upload)(void *address, const void *source, size_t bytes);
    void (*download)(void *destination, const void *address, size_t bytes);

    /* Both return an error message, or null. */
    const char *(*call)(const char *op, const wick_args *args);
    const char *(*plan)(const char *op, const wick_args *args, route *taken);

    void (*close)(void);
} machine;

/* A process has one machine open at a time. WICK_TARGET_BEST sets no cap. */
machine open_host(wick_target target);

machine open_cuda(void);

/* `command` runs the worker program, perhaps under an emulator. It ends with null. */
machine open_remote(wick_target target, char *const *command);

/* Prints why the tests cannot go on, and exits. */
_Noreturn void give_up(const char *what, const char *why);

#endif
