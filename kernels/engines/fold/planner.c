/* The planner of ops on rows: reductions, row ops and scans. */
#include "cuda.h"
#include "schedule.h"

static wick_status plan_rows(const wick_request *request, wick_plan *plan) {
    wick_row_layout *layout = (wick_row_layout *)plan->state;
    WICK_TRY(wick_lay_out_rows(request, plan, layout));
    for (int i = 0; i < wick_operand_count(plan->op); i++)
        plan->in_place |= (uint32_t)wick_is_per_element(plan, i) << i;
    plan->operations =
        (double)layout->kept.count * (double)layout->folded.count * plan->signature->operations;
    (plan->device.type == WICK_CUDA ? wick_cuda_schedule_rows : wick_schedule_rows)(plan);
    return WICK_OK;
}

static wick_status run_rows(const wick_plan *plan, const wick_run *run) {
    if (plan->device.type == WICK_CUDA)
        return wick_cuda_run_rows(plan, run);
    wick_run_rows(plan, run);
    return WICK_OK;
}

static void explain_rows(const wick_plan *plan, wick_text *text) {
    const wick_row_layout *layout = (const wick_row_layout *)plan->state;
    wick_append(text, "layout:  %td rows of %td elements\n", layout->kept.count,
                layout->folded.count);
    (plan->device.type == WICK_CUDA ? wick_cuda_explain_rows : wick_explain_rows)(plan, text);
}

WICK_API const wick_planner wick_fold_planner = {
    .infer = wick_infer_rows, .plan = plan_rows, .run = run_rows, .explain = explain_rows};
