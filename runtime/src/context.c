/* Contexts: settings from options and the environment. */
#include "context.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/driver.h"

static void *default_allocate(void *state, size_t bytes, size_t alignment) {
    (void)state;
    void *memory = NULL;
    return posix_memalign(&memory, alignment, bytes) == 0 ? memory : NULL;
}

static void default_release(void *state, void *memory, size_t bytes) {
    (void)state, (void)bytes;
    free(memory);
}

static const wick_allocator default_allocator = {default_allocate, default_release, NULL};

wick_status wick_host_allocate(const wick_allocator *allocator, const char *who, size_t bytes,
                               void **memory) {
    *memory = allocator->allocate(allocator->state, bytes, WICK_LINE_BYTES);
    return *memory ? WICK_OK
                   : wick_fail(WICK_ERROR_MEMORY, "%s: out of memory, allocating %zu bytes", who,
                               bytes);
}

/* Another CPU family's target leaves no features, and so only portable code. */
static wick_status cap_features(const char *who, wick_target cap, wick_features *features) {
    if (cap == WICK_TARGET_BEST)
        return WICK_OK;
    if (cap == WICK_TARGET_CUDA || !wick_target_name(cap))
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "%s must be a CPU target; a call runs on CUDA if its tensors are there",
                         who);
    *features = wick_usable_features(*features & wick_target_needs(cap));
    return WICK_OK;
}

static wick_status choose_features(wick_target option, wick_features *features) {
    const char *name = getenv("WICK_TARGET");
    wick_target cap = WICK_TARGET_BEST;
    if (name && *name && wick_target_parse(name, &cap) != WICK_OK)
        return wick_blame("WICK_TARGET", WICK_ERROR_ARGUMENT);
    WICK_TRY(cap_features("WICK_TARGET", cap, features));
    return cap_features("wick_context_create: target", option, features);
}

static wick_status choose_threads(int option, int cpus, int *threads) {
    const char *text = option == 0 ? getenv("WICK_THREADS") : NULL;
    char *end;
    const long wanted = text && *text ? strtol(text, &end, 10) : option;
    if (text && *text && (*end || wanted < 0 || wanted > WICK_MAX_THREADS))
        return wick_fail(WICK_ERROR_ARGUMENT, "WICK_THREADS is '%s', but must be from 0 to %d",
                         text, WICK_MAX_THREADS);
    if (wanted < 0 || wanted > WICK_MAX_THREADS)
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "wick_context_create: threads is %d, but must be from 0 to %d", option,
                         WICK_MAX_THREADS);
    *threads = wanted > 0 ? (int)wanted : cpus < WICK_MAX_THREADS ? cpus : WICK_MAX_THREADS;
    return WICK_OK;
}

static wick_status choose_provider(wick_provider option, wick_provider *provider) {
    static const char *const names[] = {"", "wick", "openblas", "cublas"};
    const char *name = option == WICK_PROVIDER_DEFAULT ? getenv("WICK_MATMUL") : NULL;
    if ((unsigned)option > WICK_PROVIDER_CUBLAS)
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "wick_context_create: matmul is %d, which is not a wick_provider",
                         (int)option);
    for (*provider = option; name && strcmp(name, names[*provider]) != 0; ++*provider)
        if (*provider == WICK_PROVIDER_CUBLAS)
            return wick_fail(WICK_ERROR_ARGUMENT,
                             "WICK_MATMUL is '%s', but must be wick, openblas or cublas", name);
    return WICK_OK;
}

/* Fills in a context that is all zeros. */
static wick_status configure(wick_context *context, const wick_context_options *options) {
    const int cpus = wick_allowed_cpus();
    const wick_features all = context->features = wick_usable_features(WICK_ALL_FEATURES);
    WICK_TRY(choose_features(options->target, &context->features));
    WICK_TRY(choose_threads(options->threads, cpus, &context->threads));
    WICK_TRY(choose_provider(options->matmul, &context->matmul));
    if (options->nominal_gpu)
        WICK_TRY(wick_gpu_nominal(options->nominal_gpu, &context->nominal_gpu));
    context->target = wick_best_target(context->features);
    context->is_capped = context->target != wick_best_target(all);
    context->movers = wick_target_movers(context->target);
    context->caches = wick_find_caches();
    context->executor = options->executor.parallel_for
                            ? options->executor
                            : (wick_executor){wick_pool_run, &context->pool};
    context->allocator = options->allocator;
    context->stream = options->stream;
    context->checks_data = options->checks_data;
    context->most_at_once = options->executor.parallel_for ? context->threads : cpus;
    return WICK_OK;
}

wick_context *_Atomic wick_default_context;
static char default_problem[256];

static void start_default(void) {
    static wick_context context;
    if (configure(&context, &(wick_context_options){.allocator = default_allocator}) == WICK_OK)
        wick_default_context = &context;
    else
        snprintf(default_problem, sizeof default_problem, "%s", wick_error_message());
}

wick_status wick_start_default_context(wick_context **context) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_default);
    *context = wick_default_context;
    return *context ? WICK_OK : wick_fail(WICK_ERROR_ARGUMENT, "%s", default_problem);
}

wick_status wick_context_create(const wick_context_options *options, wick_context **context) {
    WICK_NEED(context);
    *context = NULL;
    wick_context_options chosen = {0};
    if (options)
        WICK_TRY(wick_read_sized(__func__, &chosen, sizeof chosen, options));
    if (!chosen.allocator.allocate != !chosen.allocator.release)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: an allocator needs both allocate and release",
                         __func__);
    if (!chosen.allocator.allocate)
        chosen.allocator = default_allocator;

    void *memory;
    WICK_TRY(wick_host_allocate(&chosen.allocator, __func__, sizeof **context, &memory));
    const wick_status status = configure(memset(memory, 0, sizeof **context), &chosen);
    if (status == WICK_OK)
        *context = memory;
    else
        chosen.allocator.release(chosen.allocator.state, memory, sizeof **context);
    return status;
}

void wick_context_destroy(wick_context *context) {
    if (!context)
        return;
    wick_pool_close(&context->pool);
    context->allocator.release(context->allocator.state, context, sizeof *context);
}

wick_status wick_context_describe(wick_context *context, wick_context_info *info) {
    WICK_TRY(wick_resolve_context(&context));
    const wick_context_info ours = {sizeof ours, context->target, context->threads,
                                    context->matmul ? context->matmul : WICK_PROVIDER_WICK};
    return wick_write_sized(__func__, info, &ours, sizeof ours);
}
