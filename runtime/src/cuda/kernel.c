/* Finding a kernel: in this process, in the cache on disk, from NVRTC, or from embedded PTX. */
#include "kernel.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cache.h"

enum {
    BUCKETS = 256
};

/* Known by content rather than address, since a module may be unloaded and another take its place.
 */
typedef struct loaded {
    const struct loaded *next;
    uint64_t hash;
    const char *variant;
    const wick_gpu *gpu;
    void *function;
} loaded;

/* Entries are only ever added, so nothing locks. Two threads may load one kernel twice. */
static const loaded *_Atomic buckets[BUCKETS];

static int load_image(const wick_cuda_code *code, const char *variant, const char *image,
                      void **function) {
    char name[256];
    void *module;
    snprintf(name, sizeof name, "%s_%s", code->name, variant);
    int result = wick_driver.load_module(&module, image);
    if (result == 0 && (result = wick_driver.find_function(function, module, name)) != 0)
        wick_driver.unload_module(module);
    return result;
}

static void write_source(wick_text *text, const wick_cuda_code *code, const char *variant,
                         const wick_compilation *compilation) {
    wick_append(text, "/* NVRTC %s */\n%s%s%sWICK_%s(%s)\n", compilation->identity, code->prelude,
                code->skeleton, code->source, variant, code->name);
}

static wick_status compile_and_load(const char *who, const wick_cuda_code *code,
                                    const char *variant, const wick_compilation *compilation,
                                    void **function) {
    wick_text source = {0};
    write_source(&source, code, variant, compilation);
    source = (wick_text){malloc(source.length + 1), source.length + 1, 0};
    if (!source.data)
        return wick_fail(WICK_ERROR_MEMORY, "%s: out of memory, compiling a kernel", who);
    write_source(&source, code, variant, compilation);

    wick_image image = {0};
    wick_status status = WICK_OK;
    if (!wick_cache_read(source.data, &image)) {
        status = wick_nvrtc_compile(who, compilation, source.data, &image);
        if (status == WICK_OK)
            wick_cache_write(source.data, &image);
    }
    if (status == WICK_OK)
        status = wick_driver_status(who, "loading its kernel",
                                    load_image(code, variant, image.data, function));
    free(image.data);
    free(source.data);
    return status;
}

static wick_status load(const wick_visit *visit, const wick_cuda_code *code, const char *variant,
                        void **function) {
    wick_compilation compilation;
    const wick_status status =
        wick_nvrtc_choose(visit->who, wick_driver.version, visit->gpu->architecture, &compilation);
    if (status == WICK_OK)
        return compile_and_load(visit->who, code, variant, &compilation, function);
    if (!code->ptx)
        return status;
    return wick_driver_status(visit->who, "loading its embedded PTX",
                              load_image(code, variant, code->ptx, function));
}

wick_status wick_cuda_kernel(const wick_visit *visit, const wick_cuda_code *code,
                             const char *variant, void **function) {
    const loaded *_Atomic *bucket = &buckets[code->hash % BUCKETS];
    for (const loaded *entry = *bucket; entry; entry = entry->next) {
        if (entry->hash == code->hash && entry->gpu == visit->gpu && entry->variant == variant) {
            *function = entry->function;
            return WICK_OK;
        }
    }
    loaded *entry = malloc(sizeof *entry);
    if (!entry)
        return wick_fail(WICK_ERROR_MEMORY, "%s: out of memory, loading a kernel", visit->who);
    const wick_status status = load(visit, code, variant, function);
    if (status != WICK_OK) {
        free(entry);
        return status;
    }
    *entry = (loaded){*bucket, code->hash, variant, visit->gpu, *function};
    while (!atomic_compare_exchange_weak(bucket, &entry->next, entry))
        continue;
    return WICK_OK;
}
