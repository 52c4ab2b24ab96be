/* NVRTC, used directly. It is the one that WICK_NVRTC names, or else the one that CMake found. */
#ifndef TESTS_CUDA_RIG_COMPILE_H
#define TESTS_CUDA_RIG_COMPILE_H

#include "gpu.h"

enum {
    MOST_ARCHITECTURES = 64
};

int compiler_version(void); /* 1204 for 12.4 */

/* Lists them, as 80 for sm_80, and returns how many there are. */
int known_architectures(int architectures[MOST_ARCHITECTURES]);

typedef struct compiled {
    char *ptx;   /* null if it does not compile */
    char *cubin; /* for "sm_80", but not for "compute_80" */
    size_t cubin_bytes;
    char *log; /* with ptxas's account of each function */
} compiled;

compiled try_to_compile(const char *source, const char *architecture);
void release_compiled(compiled made);

/* Gives the cubin, or else the PTX, for the caller to free. It must succeed. */
void *compile(const char *source, const char *architecture);

/* These compile to PTX, and load that into the current context. */
CUmodule load_source(const char *source);
CUmodule load_file(const char *path);

/* Starts a kernel in a source. */
#define KERNEL "extern \"C\" __global__ void "

#endif
