/* CUDA kernels, compiled and loaded when first needed, and then kept for the life of the process.
 */
#ifndef WICK_SRC_CUDA_KERNEL_H
#define WICK_SRC_CUDA_KERNEL_H

#include <wick/abi.h>

#include "driver.h"

/* `variant` is a string constant, such as "strided32". */
wick_status wick_cuda_kernel(const wick_visit *visit, const wick_cuda_code *code,
                             const char *variant, void **function);

#endif
