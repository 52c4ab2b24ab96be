/* Finding NVRTC, and compiling with it. */
#include "nvrtc.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <wick/device.h>

#include "../library.h"
#include "cuda.h"

enum {
    OLDEST = 12,
    NEWEST = 13,
    MAX_ARCHITECTURES = 64
};

/* Each function returns an nvrtcResult, where 0 is success. */
typedef struct nvrtc {
    bool is_tried, is_loaded;
    int major, minor;
    char problem[384]; /* why it cannot compile, or "" */
    int (*version)(int *major, int *minor);
    int (*architecture_count)(int *count);
    int (*architectures)(int *list);
    int (*create)(void **program, const char *source, const char *name, int header_count,
                  const char *const *headers, const char *const *header_names);
    int (*destroy)(void **program);
    int (*compile)(void *program, int option_count, const char *const *options);
    const char *(*error_text)(int result);
    struct product {
        int (*size)(void *program, size_t *bytes);
        int (*read)(void *program, char *data);
    } log, ptx, cubin;
} nvrtc;

static nvrtc versions[NEWEST - OLDEST + 1];

/* A toolkit's folders are often not on the loader's path. */
void *wick_toolkit_library(const char *variable, const char *name) {
    const char *chosen = getenv(variable);
    if (chosen && *chosen)
        return dlopen(chosen, RTLD_NOW | RTLD_LOCAL);
    const char *homes[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), getenv("CONDA_PREFIX"),
                           "/usr/local/cuda"};
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    for (size_t i = 0; !library && i < 2 * (sizeof homes / sizeof *homes); i++) {
        const char *home = homes[i / 2], *folder = i % 2 ? "lib" : "lib64";
        char path[PATH_MAX];
        if (home && *home && snprintf(path, sizeof path, "%s/%s/%s", home, folder, name) < PATH_MAX)
            library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    }
    return library;
}

/* NVRTC opens its builtins by name alone. Off the loader's path, that needs them loaded already. */
static void load_builtins(const nvrtc *n, void *library) {
    Dl_info where;
    char own[PATH_MAX], path[PATH_MAX];
    if (dladdr(dlsym(library, "nvrtcVersion"), &where) && realpath(where.dli_fname, own) &&
        snprintf(path, sizeof path, "%.*s/libnvrtc-builtins.so.%d.%d",
                 (int)(strrchr(own, '/') - own), own, n->major, n->minor) < PATH_MAX)
        dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

/* A planner must know whether there is a compiler before it chooses a kernel. */
static void try_out(nvrtc *n, void *library) {
    wick_image image = {0};
    load_builtins(n, library);
    const wick_compilation any = {n->major, .option = "--gpu-architecture=compute_75"};
    if (wick_nvrtc_compile("an empty program", &any, "", &image) != WICK_OK)
        snprintf(n->problem, sizeof n->problem, "%s", wick_error_message());
    free(image.data);
}

static const nvrtc *load(int major) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    nvrtc *n = &versions[major - OLDEST];
    pthread_mutex_lock(&mutex);
    if (!n->is_tried) {
        const wick_import imports[] = {{"nvrtcVersion", &n->version},
                                       {"nvrtcGetNumSupportedArchs", &n->architecture_count},
                                       {"nvrtcGetSupportedArchs", &n->architectures},
                                       {"nvrtcCreateProgram", &n->create},
                                       {"nvrtcDestroyProgram", &n->destroy},
                                       {"nvrtcCompileProgram", &n->compile},
                                       {"nvrtcGetErrorString", &n->error_text},
                                       {"nvrtcGetProgramLogSize", &n->log.size},
                                       {"nvrtcGetProgramLog", &n->log.read},
                                       {"nvrtcGetPTXSize", &n->ptx.size},
                                       {"nvrtcGetPTX", &n->ptx.read},
                                       {"nvrtcGetCUBINSize", &n->cubin.size},
                                       {"nvrtcGetCUBIN", &n->cubin.read},
                                       {NULL, NULL}};
        char name[32];
        snprintf(name, sizeof name, "libnvrtc.so.%d", major);
        void *library = wick_toolkit_library("WICK_NVRTC", name);
        n->is_tried = true;
        n->is_loaded = library && !wick_import_all(library, imports) &&
                       n->version(&n->major, &n->minor) == 0 && n->major == major;
        if (n->is_loaded)
            try_out(n, library);
    }
    pthread_mutex_unlock(&mutex);
    return n->is_loaded ? n : NULL;
}

/* The highest architecture that NVRTC knows, up to a GPU's own; or 0. */
static int nearest_architecture(const nvrtc *n, int architecture) {
    int count = 0, list[MAX_ARCHITECTURES], nearest = 0;
    if (n->architecture_count(&count) || count > MAX_ARCHITECTURES || n->architectures(list))
        return 0;
    for (int i = 0; i < count; i++)
        nearest = list[i] <= architecture && list[i] > nearest ? list[i] : nearest;
    return nearest;
}

wick_status wick_nvrtc_choose(const char *who, int driver_version, int architecture,
                              wick_compilation *compilation) {
    wick_status status = WICK_OK;
    for (int major = NEWEST; major >= OLDEST; major--) {
        const nvrtc *n = load(major);
        if (!n)
            continue;
        const int nearest = driver_version ? nearest_architecture(n, architecture) : WICK_BASELINE;
        if (driver_version && driver_version / 1000 < major) {
            status =
                wick_fail(WICK_ERROR_DEVICE,
                          "%s: the CUDA driver is too old for NVRTC %d: it supports CUDA %d.%d",
                          who, major, driver_version / 1000, driver_version % 1000 / 10);
        } else if (n->problem[0]) {
            status = wick_fail(WICK_ERROR_UNSUPPORTED,
                               "%s: NVRTC %d cannot compile (%s); reinstall it, or set WICK_NVRTC "
                               "to another's path",
                               who, major, n->problem);
        } else if (nearest == 0) {
            status = wick_fail(WICK_ERROR_DEVICE, "%s: the GPU, sm_%d, is too old for NVRTC %d",
                               who, architecture, major);
        } else {
            compilation->major = major;
            compilation->makes_cubin = nearest == architecture;
            snprintf(compilation->option, sizeof compilation->option, "--gpu-architecture=%s_%d%s",
                     compilation->makes_cubin ? "sm" : "compute", nearest,
                     wick_has_warp_groups(architecture) ? "a" : "");
            snprintf(compilation->identity, sizeof compilation->identity, "NVRTC %d.%d %s", major,
                     n->minor, compilation->option);
            return WICK_OK;
        }
    }
    WICK_TRY(status);
    const char *chosen = getenv("WICK_NVRTC");
    return wick_fail(
        WICK_ERROR_UNSUPPORTED,
        "%s: NVRTC 12 or 13 was not found%s%s; install the CUDA toolkit, set WICK_NVRTC to the "
        "library's path, or build Wick with WICK_EMBED_PTX",
        who, chosen && *chosen ? " at " : "", chosen ? chosen : "");
}

static wick_status fetch(const char *who, void *program, struct product product,
                         wick_image *image) {
    image->data = NULL;
    if (product.size(program, &image->bytes) == 0 && !(image->data = calloc(image->bytes + 1, 1)))
        return wick_fail(WICK_ERROR_MEMORY, "%s: out of memory, compiling a kernel", who);
    if (image->data && product.read(program, image->data) == 0)
        return WICK_OK;
    free(image->data);
    image->data = NULL;
    return wick_fail(WICK_ERROR_DEVICE, "%s: NVRTC did not give its output", who);
}

wick_status wick_nvrtc_compile(const char *who, const wick_compilation *compilation,
                               const char *source, wick_image *image) {
    const nvrtc *n = &versions[compilation->major - OLDEST];
    /* Generated code spells its own rounding, so the default options are right. */
    const char *const options[] = {compilation->option, "--disable-warnings"};
    void *program;
    int result = n->create(&program, source, "wick.cu", 0, NULL, NULL);
    if (result)
        return wick_fail(WICK_ERROR_DEVICE, "%s: NVRTC failed: %s", who, n->error_text(result));
    result = n->compile(program, 2, options);
    wick_status status = fetch(who, program,
                               result                     ? n->log
                               : compilation->makes_cubin ? n->cubin
                                                          : n->ptx,
                               image);
    if (result && status == WICK_OK) {
        status = wick_fail(WICK_ERROR_DEVICE, "%s: NVRTC failed: %s: %s", who,
                           n->error_text(result), image->data);
        free(image->data);
        image->data = NULL;
    }
    n->destroy(&program);
    return status;
}

wick_status wick_cuda_to_ptx(const char *source, void (*receive)(void *state, const char *ptx),
                             void *state) {
    WICK_NEED(source);
    WICK_NEED(receive);
    wick_compilation compilation;
    wick_image image;
    WICK_TRY(wick_nvrtc_choose(__func__, 0, 0, &compilation));
    WICK_TRY(wick_nvrtc_compile(__func__, &compilation, source, &image));
    receive(state, image.data);
    free(image.data);
    return WICK_OK;
}
