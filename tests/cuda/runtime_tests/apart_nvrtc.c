/* An NVRTC of version 99 that, like some of NVIDIA's, opens its builtins by name alone. It is
 * linked to the real one, which has the rest of its functions. Without MAJOR, this is those
 * builtins. */
#include <dlfcn.h>
#include <nvrtc.h>
#include <stdio.h>

#pragma GCC visibility push(default)

#ifdef MAJOR
nvrtcResult nvrtcVersion(int *major, int *minor) {
    *major = MAJOR;
    *minor = 99;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int numOptions, const char *const *options) {
    char name[64];
    snprintf(name, sizeof name, "libnvrtc-builtins.so.%d.99", MAJOR);
    __typeof__(nvrtcCompileProgram) *real;
    *(void **)&real = dlsym(dlopen(REAL_NVRTC, RTLD_NOW), "nvrtcCompileProgram");
    return dlopen(name, RTLD_NOW) ? real(prog, numOptions, options)
                                  : NVRTC_ERROR_BUILTIN_OPERATION_FAILURE;
}
#endif
