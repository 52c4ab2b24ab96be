/* NVRTC, used directly. It is linked, so keep it out of programs that test its absence. */
#ifndef TESTS_CUDA_RIG_COMPILE_H
#define TESTS_CUDA_RIG_COMPILE_H

#include "gpu.h"

/* To PTX for "compute_80", or to a cubin for "sm_80"; or null. The caller frees it and the log. */
void *try_to_compile(const char *source, const char *architecture, const char *option, char **log);

/* The same with the options that the runtime uses. It must succeed. */
void *compile(const char *source, const char *architecture);

/* These compile to PTX, and load that into the current context. */
CUmodule load_source(const char *source);
CUmodule load_file(const char *path);

/* Starts a kernel in a source. */
#define KERNEL "extern \"C\" __global__ void "

#endif
