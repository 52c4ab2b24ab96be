/* Quantized `linear` on CUDA. */
#ifndef WICK_DRIVERS_QUANTIZED_GPU_H
#define WICK_DRIVERS_QUANTIZED_GPU_H

#include "plan.h"

wick_status wick_plan_gpu_linear(const wick_request *request, wick_plan *plan);
wick_status wick_run_gpu_linear(const wick_plan *plan, const wick_run *run);

#endif
