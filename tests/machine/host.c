/* The machine that is this process: a context, and memory between unmapped pages. */
#include "machine/machine.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static wick_context *context;

void give_up(const char *what, const char *why) {
    fprintf(stderr, "%s: %s\n", what, why);
    exit(EXIT_FAILURE);
}

static void *allocate(size_t bytes) {
    char *region = mmap(NULL, bytes + 2 * MACHINE_GRAIN, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (region == MAP_FAILED || mprotect(region + MACHINE_GRAIN, bytes, PROT_READ | PROT_WRITE))
        give_up("cannot map memory", strerror(errno));
    return region + MACHINE_GRAIN;
}

static void release(void *address, size_t bytes) {
    munmap((char *)address - MACHINE_GRAIN, bytes + 2 * MACHINE_GRAIN);
}

static void copy(void *destination, const void *source, size_t bytes) {
    memcpy(destination, source, bytes);
}

static const char *call(const char *name, const wick_args *args) {
    const wick_op *op;
    bool failed = wick_find(name, &op) || wick_call(context, op, args);
    return failed ? wick_error_message() : NULL;
}

static const char *plan(const char *name, const wick_args *args, route *taken) {
    const wick_op *op;
    wick_plan *made = NULL;
    wick_plan_info info = {.size = sizeof info};
    bool failed = wick_find(name, &op) || wick_plan_create(context, op, args, &made) ||
                  wick_plan_describe(made, &info);
    if (!failed)
        *taken = (route){info.target, info.threads, !strcmp(info.variant, "strided"), info.streams};
    wick_plan_destroy(made);
    return failed ? wick_error_message() : NULL;
}

static void close_host(void) {
    wick_context_destroy(context);
}

machine open_host(wick_target target) {
    unsetenv("WICK_TARGET");
    wick_context_options options = {sizeof options, target, .threads = MACHINE_THREADS};
    wick_context_info info = {.size = sizeof info};
    if (wick_context_create(&options, &context) || wick_context_describe(context, &info))
        give_up("cannot make a context", wick_error_message());
    return (machine){info.target, {WICK_CPU, 0}, allocate, release,   copy,
                     copy,        call,          plan,     close_host};
}
