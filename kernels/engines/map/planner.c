/* The planner of maps. */
#include "map.h"

/* Says what is wrong with an operand that doesn't fit the first output. */
static wick_status refuse_operand(const wick_request *request, int operand) {
    const int inputs = request->op->input_count;
    wick_tensor common;
    WICK_TRY(wick_broadcast_operands(request, 0, inputs, 0, &common)); /* this comes first */
    return wick_refuse_shapes(request, operand, inputs,
                              operand < inputs ? "but an input must broadcast to the output's shape"
                                               : "but all outputs must have one shape");
}

/* Outputs that are given may be larger than the inputs need. */
static wick_status infer_map(const wick_request *request, const wick_plan *plan,
                             wick_tensor *outputs) {
    const int inputs = plan->op->input_count;
    const wick_tensor *out = request->operands[inputs];
    if (!out)
        WICK_TRY(wick_broadcast_operands(request, 0, inputs, 0, outputs));
    for (int i = 0; out && i < wick_operand_count(plan->op); i++) {
        const wick_tensor *x = request->operands[i];
        if (i < inputs ? !wick_broadcasts(x->rank, x->shape, out->rank, out->shape)
                       : i > inputs && !wick_have_one_shape(x, out))
            return refuse_operand(request, i);
    }
    for (int i = !out; i < plan->op->output_count; i++)
        outputs[i] = out ? *out : outputs[0];
    return WICK_OK;
}

static wick_status plan_map(const wick_request *request, wick_plan *plan) {
    wick_map *map = (wick_map *)plan->state;
    const wick_signature *signature = plan->signature;
    wick_lay_out(&map->layout, request->operands, plan->op->input_count,
                 wick_operand_count(plan->op));
    plan->in_place = UINT32_MAX;
    plan->operations = (double)map->layout.axes.count * signature->operations;
    if (plan->device.type == WICK_CUDA) {
        wick_judge_cuda_map(plan);
        return WICK_OK;
    }
    wick_schedule_map(map, plan->context,
                      (wick_map_leaf){wick_best_code(signature->cpu, plan->context->features)->map,
                                      signature->cost, signature->is_copy, wick_can_stream(plan)});
    plan->threads = map->threads;
    plan->streams = map->streams;
    plan->shortcut = map->is_single ? wick_direct_run_for(plan->op) : NULL;
    if (map->is_staged)
        wick_judge_map(plan);
    return WICK_OK;
}

static wick_status run_map(const wick_plan *plan, const wick_run *run) {
    if (plan->device.type == WICK_CUDA)
        return wick_run_cuda_map(plan, &wick_map_of(plan)->layout, run);
    wick_run_map(wick_map_of(plan), plan->params, run->data);
    return WICK_OK;
}

static void explain_map(const wick_plan *plan, wick_text *text) {
    const wick_axes *axes = &wick_map_of(plan)->layout.axes;
    wick_append(text, "layout:  %td elements, walked as ", axes->count);
    for (int axis = axes->rank; axis-- > 0;)
        wick_append(text, "%td%s", axes->at[axis].size, axis ? " x " : "\n");
    (plan->device.type == WICK_CUDA ? wick_explain_cuda_map : wick_explain_map)(plan, text);
}

const wick_planner wick_map_planner = {.infer = infer_map,
                                       .plan = plan_map,
                                       .run = run_map,
                                       .explain = explain_map,
                                       .shortcut = wick_call_map_directly};
