/* Experts on a GPU, with no wait for it: one kernel groups the rows, and one product takes them
 * all. Each of its tiles looks up its matrix. There are enough of them for any indices. */
#include "product/cuda.h"
#include "experts.h"
#include "indexed/schedule.h"
#include "product/dense.h"

#ifdef WICK_HAS_CUDA
extern const wick_cuda_code wick_experts_cuda;
#else
static const wick_cuda_code wick_experts_cuda = {0};
#endif

/* The product is planned twice, as its number of rows follows from its tiles. */
static wick_status plan_product(const wick_plan *plan, int64_t rows, wick_plan *inner) {
    static const wick_planner describer = {
        .infer = wick_infer_linear, .plan = wick_describe_linear, .follows_maps = true};
    const wick_experts *e = wick_experts_of(plan);
    wick_tensor operands[3];
    wick_request request;
    wick_request_matrix(plan, rows, operands, &request);
    WICK_TRY(wick_plan_by(&describer, plan->context, &request, inner));
    wick_product *product = (wick_product *)inner->state;
    product->picked_rows = wick_pieces(e->rows.count, wick_greater(e->rows.experts, 1));
    product->matrix_stride = e->matrix_stride;
    inner->extents[WICK_WEIGHT_OPERAND] = plan->extents[WICK_WEIGHT_OPERAND];
    return wick_plan_product(&request, inner, (wick_product_paths){0});
}

wick_status wick_plan_experts_cuda(wick_plan *plan) {
    wick_experts *e = (wick_experts *)plan->state;
    const int64_t count = e->rows.count, started = wick_lesser(count, e->rows.experts);
    wick_plan inner;
    WICK_TRY(plan_product(plan, count + 1, &inner));
    e->block_rows = wick_cuda_tile_rows(&inner);
    e->tiles = wick_greater(started + (count - started) / e->block_rows, 2);
    WICK_TRY(plan_product(plan, e->tiles * e->block_rows, &inner));
    wick_reserve_for_experts(plan, e->tiles * e->block_rows, e->tiles * e->block_rows, &inner,
                             inner.workspace);
    return WICK_OK;
}

static wick_status launch(const wick_plan *plan, const wick_run *run, wick_experts_problem *problem,
                          int operand) {
    const bool groups = operand == WICK_ROW_INDEX;
    problem->operand = operand;
    return wick_cuda_launch(
        plan, run,
        &(wick_launch){.code = &wick_experts_cuda,
                       .variant = groups ? "group" : "move",
                       .blocks = groups ? 1 : (uint64_t)(problem->tiles * problem->tile_rows),
                       .threads = WICK_GROUPING_THREADS,
                       .arguments = (void *[]){problem}});
}

static void *in_workspace(const wick_run *run, size_t offset) {
    return (void *)((uintptr_t)run->workspace + offset);
}

wick_status wick_run_experts_cuda(const wick_plan *plan, const wick_run *run) {
    const wick_experts *e = wick_experts_of(plan);
    wick_experts_problem problem = {
        e->rows,
        {run->data[0], run->data[WICK_EXPERTS_INDEX], run->data[WICK_EXPERTS_OUT]},
        {in_workspace(run, e->grouped_at[WICK_ROW_X]), NULL,
         in_workspace(run, e->grouped_at[WICK_ROW_OUT])},
        e->block_rows,
        e->tiles,
        in_workspace(run, e->order_at),
        in_workspace(run, e->picks_at),
        in_workspace(run, e->cursors_at),
        .fault = wick_fault_target_of(plan, run, wick_refuse_index)};
    wick_run own = *run;
    wick_plan inner;
    own.data[0] = problem.grouped[WICK_ROW_X];
    own.data[WICK_EXPERTS_INDEX] = problem.picks;
    own.data[WICK_EXPERTS_OUT] = problem.grouped[WICK_ROW_OUT];
    own.workspace = in_workspace(run, e->inner_at);
    WICK_TRY(plan_product(plan, e->tiles * e->block_rows, &inner));
    WICK_TRY(launch(plan, run, &problem, WICK_ROW_INDEX));
    WICK_TRY(launch(plan, run, &problem, WICK_ROW_X));
    WICK_TRY(inner.planner->run(&inner, &own));
    return launch(plan, run, &problem, WICK_ROW_OUT);
}
