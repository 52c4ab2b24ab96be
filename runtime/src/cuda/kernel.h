/* CUDA kernels, compiled and loaded when first needed, and then kept for the life of the process.
 */
#ifndef WICK_SRC_CUDA_KERNEL_H
#define WICK_SRC_CUDA_KERNEL_H

#include "cuda.h"

/* The launches given to these have their `code`. */
wick_status wick_cuda_kernel(const wick_visit *visit, const wick_launch *launch, void **function);

/* Gives a kernel's whole source, below a comment that holds `title`. Release it with free. */
wick_status wick_cuda_source(const char *who, const wick_launch *launch, const char *title,
                             char **source);

#endif
