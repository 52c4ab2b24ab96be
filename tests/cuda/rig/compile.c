/* Compiles CUDA source with NVRTC. */
#include "compile.h"

#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

static void *fetch(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t *),
                   nvrtcResult (*get)(nvrtcProgram, char *)) {
    size_t bytes;
    REQUIRE(get_size(program, &bytes) == NVRTC_SUCCESS);
    char *data = malloc(bytes);
    REQUIRE(data && get(program, data) == NVRTC_SUCCESS);
    return data;
}

void *try_to_compile(const char *source, const char *architecture, const char *option, char **log) {
    char target[32];
    snprintf(target, sizeof target, "-arch=%s", architecture);
    nvrtcProgram program;
    REQUIRE(nvrtcCreateProgram(&program, source, "test.cu", 0, NULL, NULL) == NVRTC_SUCCESS);
    void *image = NULL;
    if (nvrtcCompileProgram(program, 2, (const char *[]){target, option}) == NVRTC_SUCCESS)
        image = architecture[0] == 's' ? fetch(program, nvrtcGetCUBINSize, nvrtcGetCUBIN)
                                       : fetch(program, nvrtcGetPTXSize, nvrtcGetPTX);
    *log = fetch(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
    nvrtcDestroyProgram(&program);
    return image;
}

void *compile(const char *source, const char *architecture) {
    char *log;
    void *image = try_to_compile(source, architecture, "--disable-warnings", &log);
    if (!image)
        abandon(__FILE__, __LINE__, log);
    free(log);
    return image;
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
