/* Compiles CUDA source with NVRTC. */
#include "compile.h"

#include <dlfcn.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NVRTC_FUNCTIONS(X)                                                                         \
    X(nvrtcVersion)                                                                                \
    X(nvrtcGetNumSupportedArchs)                                                                   \
    X(nvrtcGetSupportedArchs)                                                                      \
    X(nvrtcCreateProgram)                                                                          \
    X(nvrtcCompileProgram)                                                                         \
    X(nvrtcDestroyProgram)                                                                         \
    X(nvrtcGetCUBINSize)                                                                           \
    X(nvrtcGetCUBIN)                                                                               \
    X(nvrtcGetPTXSize)                                                                             \
    X(nvrtcGetPTX)                                                                                 \
    X(nvrtcGetProgramLogSize)                                                                      \
    X(nvrtcGetProgramLog)

#define LOAD_POINTER(name) REQUIRE(*(void **)&nvrtc.name = dlsym(library, #name));

static struct { NVRTC_FUNCTIONS(DECLARE_POINTER) } nvrtc;

static void load_nvrtc(void) {
    if (nvrtc.nvrtcVersion)
        return;
    const char *chosen = getenv("WICK_NVRTC");
    void *library = dlopen(chosen && *chosen ? chosen : NVRTC_LIBRARY, RTLD_NOW);
    if (!library)
        abandon(__FILE__, __LINE__, dlerror());
    NVRTC_FUNCTIONS(LOAD_POINTER)
}

int compiler_version(void) {
    int major, minor;
    load_nvrtc();
    REQUIRE(nvrtc.nvrtcVersion(&major, &minor) == NVRTC_SUCCESS);
    return 100 * major + minor;
}

int known_architectures(int architectures[MOST_ARCHITECTURES]) {
    int count;
    load_nvrtc();
    REQUIRE(nvrtc.nvrtcGetNumSupportedArchs(&count) == NVRTC_SUCCESS);
    REQUIRE(count <= MOST_ARCHITECTURES);
    REQUIRE(nvrtc.nvrtcGetSupportedArchs(architectures) == NVRTC_SUCCESS);
    return count;
}

static char *fetch(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t *),
                   nvrtcResult (*get)(nvrtcProgram, char *), size_t *bytes) {
    REQUIRE(get_size(program, bytes) == NVRTC_SUCCESS);
    char *data = malloc(*bytes);
    REQUIRE(data && get(program, data) == NVRTC_SUCCESS);
    return data;
}

compiled try_to_compile(const char *source, const char *architecture) {
    char target[32];
    const bool has_groups = strcmp(architecture, "sm_90") == 0; /* which Wick compiles for too */
    snprintf(target, sizeof target, "-arch=%s%s", architecture, has_groups ? "a" : "");
    const char *const options[] = {target, "--disable-warnings", "--ptxas-options=-v"};
    const bool assembles = architecture[0] == 's';
    load_nvrtc();
    nvrtcProgram program;
    REQUIRE(nvrtc.nvrtcCreateProgram(&program, source, "test.cu", 0, NULL, NULL) == NVRTC_SUCCESS);
    compiled made = {0};
    size_t bytes;
    if (nvrtc.nvrtcCompileProgram(program, 2 + assembles, options) == NVRTC_SUCCESS)
        made.ptx = fetch(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX, &bytes);
    if (made.ptx && assembles)
        made.cubin =
            fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN, &made.cubin_bytes);
    made.log = fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog, &bytes);
    nvrtc.nvrtcDestroyProgram(&program);
    return made;
}

void release_compiled(compiled made) {
    free(made.ptx);
    free(made.cubin);
    free(made.log);
}

void *compile(const char *source, const char *architecture) {
    const compiled made = try_to_compile(source, architecture);
    if (!made.ptx)
        abandon(__FILE__, __LINE__, made.log);
    free(made.log);
    if (!made.cubin)
        return made.ptx;
    free(made.ptx);
    return made.cubin;
}

CUmodule load_source(const char *source) {
    int major;
    SUCCEED(cuda.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
    void *ptx = compile(source, major < 8 ? "compute_75" : "compute_80");
    CUmodule module;
    SUCCEED(cuda.cuModuleLoadData(&module, ptx));
    free(ptx);
    return module;
}

CUmodule load_file(const char *path) {
    char *source = format_text("#include \"%s\"\n", path);
    CUmodule module = load_source(source);
    free(source);
    return module;
}
