/* Ops on rows on CUDA. These follow wick_lay_out_rows. */
#ifndef WICK_ENGINES_FOLD_CUDA_H
#define WICK_ENGINES_FOLD_CUDA_H

#include "engine.h"

void wick_cuda_schedule_rows(wick_plan *plan);
wick_status wick_cuda_run_rows(const wick_plan *plan, const wick_run *run);
void wick_cuda_explain_rows(const wick_plan *plan, wick_text *text);

#endif
