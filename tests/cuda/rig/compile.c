/* Compiles test kernels with the options that the runtime uses for its own. */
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

void *compile(const char *source, const char *architecture) {
    char target[32];
    snprintf(target, sizeof target, "-arch=%s", architecture);
    const char *options[] = {target, "--fmad=false"};
    nvrtcProgram program;
    REQUIRE(nvrtcCreateProgram(&program, source, "test.cu", 0, NULL, NULL) == NVRTC_SUCCESS);
    if (nvrtcCompileProgram(program, 2, options) != NVRTC_SUCCESS)
        abandon(__FILE__, __LINE__, fetch(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog));
    void *image = architecture[0] == 's' ? fetch(program, nvrtcGetCUBINSize, nvrtcGetCUBIN)
                                         : fetch(program, nvrtcGetPTXSize, nvrtcGetPTX);
    nvrtcDestroyProgram(&program);
    return image;
}

CUmodule load_source(const char *source) {
    void *ptx = compile(source, "compute_80");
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
