/* The machine that is this process: contexts, and memory between unmapped pages. */
#include "machine/machine.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <wick/device.h>
#include <wick/epilogue.h>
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

/* The pool would leave out threads beyond the CPUs, and with them the far end of a workspace. */
static void run_last_first(void *state, size_t count, wick_task *task, void *argument) {
    (void)state;
    while (count > 0)
        task(argument, --count);
}

static wick_context *context_with(int threads) {
    threads = threads ? threads : MACHINE_THREADS;
    wick_context_options options = {sizeof options, cap, threads,
                                    .allocator = {count_and_allocate, release_counted, NULL}};
    if (threads > MACHINE_THREADS)
        options.executor.parallel_for = run_last_first;
    if (!contexts[threads] && wick_context_create(&options, &contexts[threads]))
        give_up("cannot make a context", wick_error_message());
    return contexts[threads];
}

static wick_status describe_plan(const wick_plan *plan, route *taken) {
    wick_plan_info info = {.size = sizeof info};
    wick_status status = wick_plan_describe(plan, &info);
    if (status != WICK_OK)
        return status;
    *taken = (route){info.target,  info.threads,   !strcmp(info.variant, "strided"),
                     info.streams, info.workspace, ""};
    strncat(taken->variant, info.variant, sizeof taken->variant - 1);
    return WICK_OK;
}

/* An epilogue's pointers follow all of the op's own, even those that the call leaves out. */
static wick_status run_plan(const wick_plan *plan, const wick_op *op, const wick_args *args,
                            manner how) {
    wick_op_info info = {.size = sizeof info};
    wick_op_describe(op, &info);
    const size_t own = args->input_count - how.epilogue.inputs;
    const size_t gap = (size_t)info.input_count > own ? (size_t)info.input_count - own : 0;
    const size_t inputs = args->input_count + gap;
    void **data = need_memory(inputs + args->output_count, sizeof *data);
    for (size_t i = 0; i < args->input_count; i++)
        data[i < own ? i : i + gap] = args->inputs[i].data;
    for (size_t i = 0; i < args->output_count; i++)
        data[inputs + i] = args->outputs[i].data;
    const size_t before = allocations;
    wick_status status =
        wick_plan_run(plan, (const void *const *)data, data + inputs, how.workspace);
    if (allocations != before)
        give_up("wick_plan_run", "it allocated memory");
    free(data);
    return status;
}

/* Calls the op, or with `plan` makes one, after moving the epilogue's arguments to it. */
static wick_status start(const wick_op *op, wick_args args, manner how, wick_plan **plan) {
    wick_epilogue epilogue = {sizeof epilogue, .input_count = how.epilogue.inputs,
                              .param_count = how.epilogue.params};
    wick_param params[16];
    if (how.epilogue.op[0]) {
        if (wick_find(how.epilogue.op, &epilogue.op) != WICK_OK)
            give_up("the epilogue", wick_error_message());
        epilogue.inputs = args.inputs + (args.input_count -= epilogue.input_count);
        epilogue.params = args.params + (args.param_count -= epilogue.param_count);
        args.params = memcpy(params, args.params, args.param_count * sizeof *params);
        params[args.param_count++] = (wick_param){"epilogue", wick_epilogue_value(&epilogue)};
    }
    wick_context *context = context_with(how.threads);
    return plan ? wick_plan_create(context, op, &args, plan) : wick_call(context, op, &args);
}

/* The views that it is made from are gone by the time that it runs. */
static wick_status make_plan(const wick_op *op, const wick_args *args, manner how,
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
    wick_status status = start(op, bare, how, plan);
    free(views);
    return status;
}

static wick_status perform(const wick_op *op, const wick_args *args, manner how, route *taken) {
    if (how.action == CALL)
        return start(op, *args, how, NULL);
    wick_plan *plan;
    wick_status status = make_plan(op, args, how, &plan);
    if (status == WICK_OK)
        status =
            how.action == RUN_PLAN ? run_plan(plan, op, args, how) : describe_plan(plan, taken);
    wick_plan_destroy(plan);
    return status;
}

static wick_status perform_packed(const wick_op *op, const wick_args *args, manner how,
                                  route *taken) {
    wick_tensor *inputs = need_memory(args->input_count, sizeof *inputs), packed = {0};
    wick_args changed = *args;
    changed.inputs = memcpy(inputs, args->inputs, args->input_count * sizeof *inputs);
    wick_status status = wick_pack(context_with(how.threads), op, &inputs[1], args->params,
                                   args->param_count - how.epilogue.params, &packed);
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
    if (result.status == WICK_OK) /* an error in a GPU's data is kept in the call's own context */
        result.status = wick_synchronize(context_with(how.threads), args->outputs->device);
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
