/* Modules, from PTX or a cubin, and the kernels in them. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

struct CUmod_st {
    CUcontext context;
    void *library; /* these two if it came from PTX */
    const program *program;
    void *cubin;
    CUfunction functions;
    CUmodule next;
};

static CUmodule modules;

/* CUDA 12.4 brought PTX 8.4 and 13.0 brought 9.0; 12.6 brought none, so later 12s are one behind.
 */
static int newest_ptx(int driver) {
    int major = driver / 1000, minor = driver % 1000 / 10;
    return (major - 4) * 10 + minor - (major == 12 && minor >= 6);
}

static CUresult check_program(const program *code) {
    if (code->ptx_version > newest_ptx(settings.driver))
        return refuse(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "PTX %d.%d is too new for driver %d",
                      code->ptx_version / 10, code->ptx_version % 10, settings.driver);
    if (code->capability > settings.capability)
        return refuse(CUDA_ERROR_INVALID_PTX, "PTX for sm_%d on a device of sm_%d",
                      code->capability, settings.capability);
    return CUDA_SUCCESS;
}

static CUresult load_ptx(CUmodule module, const char *text) {
    if (!strstr(text, ".version"))
        return refuse(CUDA_ERROR_INVALID_IMAGE, "the image is neither PTX nor a cubin");
    module->library = load_translation(text);
    if (!module->library)
        return refuse(CUDA_ERROR_INVALID_PTX, "the PTX was not translated");
    module->program = dlsym(module->library, "translated_program");
    CUresult result = check_program(module->program);
    if (result)
        dlclose(module->library);
    return result;
}

static CUresult load_cubin(CUmodule module, const void *image) {
    size_t bytes;
    CUresult result = check_cubin(image, &bytes);
    if (result)
        return result;
    module->cubin = duplicate(image, bytes);
    counters.cubins++;
    return CUDA_SUCCESS;
}

static CUresult load_module(CUmodule *module, const void *image) {
    struct CUmod_st made = {.context = current_context(), .next = modules};
    TRY(check_capture_allows());
    CUresult result = is_cubin(image) ? load_cubin(&made, image) : load_ptx(&made, image);
    if (result)
        return result;
    *module = modules = duplicate(&made, sizeof made);
    counters.modules++;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    return LOCKED(NEEDS_CONTEXT, load_module(module, image));
}

static CUmodule *find_module(CUmodule module) {
    for (CUmodule *link = &modules; *link; link = &(*link)->next)
        if (*link == module && module->context == current_context())
            return link;
    refuse(CUDA_ERROR_INVALID_HANDLE, "%p is no module of the current context", (void *)module);
    return NULL;
}

static const entry *find_kernel(const program *code, const char *name) {
    for (const entry *each = code->kernels; each->name; each++)
        if (strcmp(each->name, name) == 0)
            return each;
    return NULL;
}

static CUresult get_function(CUfunction *function, CUmodule module, const char *name) {
    if (!find_module(module))
        return CUDA_ERROR_INVALID_HANDLE;
    const entry *code = module->cubin ? NULL : find_kernel(module->program, name);
    if (module->cubin ? !cubin_has_kernel(module->cubin, name) : !code)
        return refuse(CUDA_ERROR_NOT_FOUND, "the module has no kernel %s", name);
    struct CUfunc_st made = {module->context, code, .next = module->functions};
    *function = module->functions = duplicate(&made, sizeof made);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    return LOCKED(NEEDS_CONTEXT, get_function(hfunc, hmod, name));
}

static CUresult unload_module(CUmodule module) {
    CUmodule *link = find_module(module);
    if (!link)
        return CUDA_ERROR_INVALID_HANDLE;
    TRY(check_capture_allows());
    CUresult result = wait_for_context(module->context);
    *link = module->next;
    for (CUfunction function = module->functions, next; function; function = next) {
        next = function->next;
        free(function);
    }
    if (module->library)
        dlclose(module->library);
    free(module->cubin);
    free(module);
    counters.modules--;
    return result;
}

CUresult cuModuleUnload(CUmodule hmod) {
    return LOCKED(NEEDS_CONTEXT, unload_module(hmod));
}

void forget_modules(CUcontext context) {
    for (CUmodule module = modules; module; module = module->next) {
        if (module->context != context)
            continue;
        module->context = NULL;
        for (CUfunction function = module->functions; function; function = function->next)
            function->context = NULL;
        counters.modules--;
    }
}
