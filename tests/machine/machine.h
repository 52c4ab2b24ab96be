/* A machine: the place where a test's tensors live and its ops run. */
#ifndef TESTS_MACHINE_MACHINE_H
#define TESTS_MACHINE_MACHINE_H

#include <wick/plan.h>

enum {
    /* Odd, so that no split is even, and more than small machines have cores. */
    MACHINE_THREADS = 3,
    MACHINE_MOST_THREADS = 8,
    /* Allocations are multiples of this, which is a whole number of pages anywhere. */
    MACHINE_GRAIN = 65536
};

/* What a plan for a call would do. */
typedef struct route {
    wick_target target;
    int threads;
    bool strided, streams;
    size_t workspace;
    char variant[16];
} route;

typedef enum action {
    CALL,
    DESCRIBE_PLAN, /* looks at no data */
    RUN_PLAN       /* makes a plan from views without data, and fails if running it allocates */
} action;

/* Makes the last few of a call's inputs and parameters those of its epilogue. */
typedef struct fusion {
    char op[32]; /* empty for none */
    size_t inputs, params;
} fusion;

typedef struct manner {
    action action;
    int threads;     /* up to MACHINE_MOST_THREADS; 0 for MACHINE_THREADS */
    void *workspace; /* for RUN_PLAN */
    bool packs;      /* the second input is packed first, with the op's parameters as geometry */
    fusion epilogue;
} manner;

typedef struct outcome {
    wick_status status;
    route taken; /* after DESCRIBE_PLAN */
    char message[400];
} outcome;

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

    /* Waits for the op to finish. The outcome lasts until the next. */
    const outcome *(*submit)(const char *op, const wick_args *args, manner how);

    void (*close)(void);
} machine;

/* A process has one machine open at a time. WICK_TARGET_BEST sets no cap. */
machine open_host(wick_target target);

machine open_cuda(void);

/* `command` runs the worker program, perhaps under an emulator. It ends with null. */
machine open_remote(wick_target target, char *const *command);

/* Zeroed memory of this process, never null. */
void *need_memory(size_t count, size_t size);

/* Prints why the tests cannot go on, and exits. */
_Noreturn void give_up(const char *what, const char *why);

#endif
