/* Quantized `linear` on CUDA. */
#ifndef WICK_ENGINES_PRODUCT_QUANTIZED_GPU_H
#define WICK_ENGINES_PRODUCT_QUANTIZED_GPU_H

#include "engine.h"

wick_status wick_plan_gpu_linear(wick_plan *plan);
wick_status wick_run_gpu_linear(const wick_plan *plan, const wick_run *run);

#endif
