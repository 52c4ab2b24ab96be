/* The machine that is this process: contexts, and memory between unmapped pages. */
#include "machine/machine.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <wick/weights.h>

static wick_target cap;
static wick_context *contexts[MACHINE_MOST_THREADS + 1]; /* by thread count */
static size_t allocations;

void give_up(const char *what, const char *why) {
    fprintf(stderr, "%s: %s\n", what, why);
    exit(EXIT_FAILURE);
}

void *need_memory(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        give_up("cannot allocate memory", strerror(errno));
    return memory;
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

static void *count_and_allocate(void *state, size_t bytes, size_t alignment) {
    (void)state;
    void *memory;
    allocations++;
    return posix_memalign(&memory, alignment, bytes) == 0 ? memory : NULL;
}

static void release_counted(void *state, void *memory, size_t bytes) {
    (void)state, (void)bytes;
    free(memory);
}

static wick_context *context_with(int threads) {
    threads = threads ? threads : MACHINE_THREADS;
    wick_context_options options = {sizeof options, cap, threads,
                                    .allocator = {count_and_allocate, release_counted, NULL}};
    if (!contexts[threads] && wick_context_create(&options, &contexts[threads]))
        give_up("cannot make a context", wick_error_message());
    return contexts[threads];
}

static wick_status describe_plan(const wick_plan *plan, route *taken) {
    wick_plan_info info = {.size = sizeof info};
    wick_status status = wick_plan_describe(plan, &info);
    if (status == WICK_OK)
        *taken = (route){info.target, info.threads, !strcmp(info.variant, "strided"), info.streams,
                         info.workspace};
    return status;
}

static wick_status run_plan(const wick_plan *plan, const wick_args *args, void *workspace) {
    void **data = need_memory(args->input_count + args->output_count, sizeof *data);
    for (size_t i = 0; i < args->input_count; i++)
        data[i] = args->inputs[i].data;
    for (size_t i = 0; i < args->output_count; i++)
        data[args->input_count + i] = args->outputs[i].data;
    const size_t before = allocations;
    wick_status status =
        wick_plan_run(plan, (const void *const *)data, data + args->input_count, workspace);
    if (allocations != before)
        give_up("wick_plan_run", "it allocated memory");
    free(data);
    return status;
}

/* The views that it is made from are gone by the time that it runs. */
static wick_status make_plan(wick_context *context, const wick_op *op, const wick_args *args,
                             wick_plan **plan) {
    const size_t count = args->input_count + args->output_count;
    wick_tensor *views = need_memory(count, sizeof *views);
    for (size_t i = 0; i < count; i++) {
        views[i] = i < args->input_count ? args->inputs[i] : args->outputs[i - args->input_count];
        views[i].data = NULL;
    }
    wick_args bare = *args;
    bare.inputs = views;
    bare.outputs = views + args->input_count;
    wick_status status = wick_plan_create(context, op, &bare, plan);
    free(views);
    return status;
}

static wick_status perform(const wick_op *op, const wick_args *args, manner how, route *taken) {
    if (how.action == CALL)
        return wick_call(context_with(how.threads), op, args);
    wick_plan *plan;
    wick_status status = make_plan(context_with(how.threads), op, args, &plan);
    if (status == WICK_OK)
        status = how.action == RUN_PLAN ? run_plan(plan, args, how.workspace)
                                        : describe_plan(plan, taken);
    wick_plan_destroy(plan);
    return status;
}

static wick_status perform_packed(const wick_op *op, const wick_args *args, manner how,
                                  route *taken) {
    wick_tensor *inputs = need_memory(args->input_count, sizeof *inputs), packed = {0};
    wick_args changed = *args;
    changed.inputs = memcpy(inputs, args->inputs, args->input_count * sizeof *inputs);
    wick_status status = wick_pack(context_with(how.threads), op, &inputs[1], args->params,
                                   args->param_count, &packed);
    inputs[1] = packed;
    if (status == WICK_OK)
        status = perform(op, &changed, how, taken);
    wick_packed_release(&packed);
    free(inputs);
    return status;
}

static const outcome *submit(const char *name, const wick_args *args, manner how) {
    static outcome result;
    const wick_op *op;
    result.status = wick_find(name, &op);
    if (result.status == WICK_OK)
        result.status = (how.packs ? perform_packed : perform)(op, args, how, &result.taken);
    snprintf(result.message, sizeof result.message, "%s",
             result.status ? wick_error_message() : "");
    return &result;
}

static void close_host(void) {
    for (int threads = 1; threads <= MACHINE_MOST_THREADS; threads++)
        wick_context_destroy(contexts[threads]);
}

machine open_host(wick_target target) {
    unsetenv("WICK_TARGET");
    cap = target;
    wick_context_info info = {.size = sizeof info};
    if (wick_context_describe(context_with(0), &info))
        give_up("cannot describe a context", wick_error_message());
    return (machine){info.target, {WICK_CPU, 0}, allocate, release, copy, copy, submit, close_host};
}
