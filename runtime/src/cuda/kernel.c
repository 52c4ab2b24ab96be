/* Finding a kernel: in this process, in the cache on disk, from NVRTC, or from embedded PTX. */
#include "kernel.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cache.h"

enum {
    BRANCH_BITS = 3,
    FUNCTION_STATIC_SHARED = 1, /* from cuda.h */
    FUNCTION_MOST_DYNAMIC_SHARED = 8
};

/* Known by content rather than address, since a module may be unloaded and another take its place.
 * Entries form a trie on their keys' hashes. They are only ever added, so nothing locks, and two
 * threads may load one kernel twice. */
typedef struct loaded {
    struct loaded *_Atomic branches[1 << BRANCH_BITS];
    struct key {
        uint64_t code;
        const char *variant;
        const wick_gpu *gpu;
        void (*write)(const void *data, wick_text *text);
        uint32_t bytes, numbers;
    } key;
    void *function;
    char constants[];
} loaded;

static loaded *_Atomic root;

static wick_status lack_memory(const char *who) {
    return wick_fail(WICK_ERROR_MEMORY, "%s: out of memory, loading a kernel", who);
}

static void write_source(const wick_launch *launch, const char *title, wick_text *text) {
    const wick_cuda_code *code = launch->code;
    wick_append(text, "// %s\n%s", title, code->prelude);
    if (launch->numbers)
        wick_append(text, "#undef WICK_NUMBERS\n#define WICK_NUMBERS %" PRIu32 "\n",
                    launch->numbers);
    if (launch->constants.write)
        launch->constants.write(launch->constants.data, text);
    wick_append(text, "%s%sWICK_%s(%s)\n", code->skeleton, code->source, launch->variant,
                code->name);
}

wick_status wick_cuda_source(const char *who, const wick_launch *launch, const char *title,
                             char **source) {
    wick_text text = {0};
    write_source(launch, title, &text);
    text = (wick_text){ *source = malloc(text.length + 1), text.length + 1, 0};
    if (!*source)
        return lack_memory(who);
    write_source(launch, title, &text);
    return WICK_OK;
}

/* Without this, a block may have only 48 KB. */
static int allow_all_shared(const wick_gpu *gpu, void *function) {
    int fixed = 0;
    const int result = wick_driver.get_function_attribute(&fixed, FUNCTION_STATIC_SHARED, function);
    return result ? result
                  : wick_driver.set_function_attribute(function, FUNCTION_MOST_DYNAMIC_SHARED,
                                                       gpu->shared_bytes - fixed);
}

static int load_image(const wick_gpu *gpu, const wick_launch *launch, const char *image,
                      void **function) {
    char name[256];
    void *module = NULL;
    snprintf(name, sizeof name, "%s_%s", launch->code->name, launch->variant);
    int result = wick_driver.load_module(&module, image);
    result = result ? result : wick_driver.find_function(function, module, name);
    result = result ? result : allow_all_shared(gpu, *function);
    if (result && module)
        wick_driver.unload_module(module);
    return result;
}

static wick_status compile_and_load(const wick_visit *visit, const wick_launch *launch,
                                    const wick_compilation *compilation, void **function) {
    char *source;
    WICK_TRY(wick_cuda_source(visit->who, launch, compilation->identity, &source));
    wick_image image = {0};
    wick_status status = WICK_OK;
    if (!wick_cache_read(source, &image)) {
        status = wick_nvrtc_compile(visit->who, compilation, source, &image);
        if (status == WICK_OK)
            wick_cache_write(source, &image);
    }
    if (status == WICK_OK)
        status = wick_driver_status(visit->who, "loading its kernel",
                                    load_image(visit->gpu, launch, image.data, function));
    free(image.data);
    free(source);
    return status;
}

static wick_status load(const wick_visit *visit, const wick_launch *launch, void **function) {
    const int architecture = visit->gpu->architecture;
    wick_compilation compilation;
    wick_status status =
        wick_nvrtc_choose(visit->who, wick_driver.version, architecture, &compilation);
    if (status == WICK_OK) {
        status = compile_and_load(visit, launch, &compilation, function);
        if (status == WICK_ERROR_DEVICE && architecture < WICK_BASELINE)
            wick_set_message("%s: the GPU, sm_%d, is too old for it; use sm_%d or later (%s)",
                             visit->who, architecture, WICK_BASELINE, wick_error_message());
    }
    if (status == WICK_OK || !launch->code->ptx || launch->constants.write || launch->numbers ||
        architecture < WICK_BASELINE)
        return status;
    return wick_driver_status(visit->who, "loading its embedded PTX",
                              load_image(visit->gpu, launch, launch->code->ptx, function));
}

/* Where a kernel is in the trie, or else the empty place where it belongs. */
static loaded *_Atomic *find(const struct key *key, const void *constants, loaded **found) {
    uint64_t path = wick_hash(wick_hash(0, key, sizeof *key), constants, key->bytes);
    loaded *_Atomic *place = &root;
    for (; (*found = *place); path <<= BRANCH_BITS) {
        if (memcmp(&(*found)->key, key, sizeof *key) == 0 &&
            memcmp((*found)->constants, constants, key->bytes) == 0)
            break;
        place = &(*found)->branches[path >> (64 - BRANCH_BITS)];
    }
    return place;
}

wick_status wick_cuda_kernel(const wick_visit *visit, const wick_launch *launch, void **function) {
    const struct key key = {launch->code->hash,
                            launch->variant,
                            visit->gpu,
                            launch->constants.write,
                            (uint32_t)launch->constants.bytes,
                            launch->numbers};
    const void *constants = key.bytes ? launch->constants.data : "";
    loaded *found;
    loaded *_Atomic *place = find(&key, constants, &found);
    if (found) {
        *function = found->function;
        return WICK_OK;
    }
    WICK_TRY(load(visit, launch, function));
    loaded *entry = calloc(1, sizeof *entry + key.bytes);
    if (!entry)
        return lack_memory(visit->who);
    entry->key = key;
    entry->function = *function;
    memcpy(entry->constants, constants, key.bytes);
    while (!found && !atomic_compare_exchange_strong(place, &found, entry))
        place = find(&key, constants, &found);
    if (found)
        free(entry);
    return WICK_OK;
}
