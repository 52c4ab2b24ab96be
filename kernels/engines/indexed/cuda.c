/* Indexed ops on CUDA: building the argument of kernels/support/cuda/indexed.h. */
#include <string.h>

#include "schedule.h"

enum {
    BLOCK_THREADS = 256,
    SHARED_BYTES = 32 * 1024, /* a longer row waits in the workspace when an op runs in place */
    LONG_ROW_BLOCKS = 64,
    UPDATE_THREADS = 1 << 16, /* enough to hide the wait for each element that is updated */
    MOST_PARTS = 1024
};

static uint64_t row_bytes(const wick_indexed_schedule *s) {
    return (uint64_t)s->axes.at[0].size * (uint64_t)s->nest->accesses[0].size;
}

wick_status wick_indexed_schedule_cuda(wick_plan *plan, wick_indexed_schedule *s) {
    const int row_axis = wick_indexed_row_axis(s);
    for (int axis = 0, place = 0; axis < s->axes.rank; axis++)
        if (row_axis >= 0 ? axis == row_axis : !wick_is_serial(&s->axes.at[axis]))
            wick_promote_axis(&s->axes, axis, place++);
    if (row_axis >= 0 && row_bytes(s) > SHARED_BYTES)
        s->buffer_at = wick_reserve(plan, LONG_ROW_BLOCKS, row_bytes(s));
    plan->variant = s->nest->updated < 0 ? "elements" : s->is_wide ? "wide_updates" : "updates";
    return WICK_OK;
}

static void add_axis(wick_indexed_problem *call, int64_t extent, int loop) {
    wick_indexed_axis *axis = &call->axes[call->rank++];
    axis->extent = (uint64_t)extent;
    axis->loop = loop;
    wick_invert(axis->extent, 64, &axis->multiplier, &axis->shift);
    call->points *= axis->extent;
}

static wick_status launch(const wick_plan *plan, const wick_run *run, const char *variant,
                          uint64_t threads, unsigned shared_bytes, wick_indexed_problem *call) {
    return wick_cuda_launch(plan, run,
                            &(wick_launch){.variant = variant,
                                           .blocks = (threads + BLOCK_THREADS - 1) / BLOCK_THREADS,
                                           .threads = BLOCK_THREADS,
                                           .shared_bytes = shared_bytes,
                                           .arguments = (void *[]){call}});
}

static wick_status convert(const wick_plan *plan, const wick_run *run, const char *variant,
                           const wick_tensor *x, uint64_t from, const wick_tensor *y, uint64_t to) {
    wick_layout layout;
    wick_lay_out(&layout, (const wick_tensor *[]){x, y}, 1, 2);
    wick_indexed_problem call = {
        .origins = {to + (uint64_t)layout.origins[1], from + (uint64_t)layout.origins[0]},
        .points = 1};
    for (int axis = 0; axis < layout.axes.rank; axis++) {
        add_axis(&call, layout.axes.at[axis].size, -1);
        call.axes[axis].steps[0] = (uint64_t)layout.axes.at[axis].strides[1];
        call.axes[axis].steps[1] = (uint64_t)layout.axes.at[axis].strides[0];
    }
    return launch(plan, run, variant, call.points, 0, &call);
}

static void describe_call(const wick_plan *plan, const wick_run *run, wick_indexed_problem *call) {
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    *call = (wick_indexed_problem){.points = 1,
                                   .fault = wick_fault_target_of(plan, run, wick_refuse_index)};
    memcpy(call->values, s->values, sizeof call->values);
    memcpy(call->strides, s->strides, sizeof call->strides);
    memcpy(call->starts, s->starts, sizeof call->starts);
    memcpy(call->params, plan->params, (size_t)plan->op->param_count * sizeof *call->params);
    wick_indexed_origins(plan, run, call->origins);
    for (int i = 0; i < wick_operand_count(plan->op); i++)
        memcpy(call->places[i], s->rule->operands[i].slots.at, WICK_MAX_SLOTS);
    for (int i = 0; i < s->nest->access_count; i++)
        call->operands[i] = (int8_t)(i ? s->nest->accesses[i].operand : s->nest->updated);
    for (int axis = 0; axis < s->axes.rank; axis++) {
        add_axis(call, s->axes.at[axis].size, wick_loop_of(&s->axes.at[axis]));
        for (int i = 0; i < s->nest->access_count; i++)
            call->axes[axis].steps[i] = (uint64_t)s->axes.at[axis].strides[i];
        if (!wick_is_serial(&s->axes.at[axis])) {
            call->parallel_axes = call->rank;
            call->lanes = call->points;
        }
    }
}

/* If few threads can each have a lane to themselves, several share one, and divide its elements. */
static wick_status update(const wick_plan *plan, const wick_run *run, wick_indexed_problem *call) {
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    const int x = s->nest->updated, out = plan->op->input_count;
    const uint64_t source = (uintptr_t)run->data[x], target = call->origins[0];
    if (source != target || run->only_loads)
        WICK_TRY(convert(plan, run, s->is_wide ? "wide_entering" : "entering", &plan->operands[x],
                         source, &s->target, target));
    call->lanes += call->lanes == 0;
    call->parts = 1;
    while (call->parts < MOST_PARTS && call->parts * call->lanes < UPDATE_THREADS &&
           call->parts * call->lanes < call->points / 4)
        call->parts *= 2;
    WICK_TRY(
        launch(plan, run, plan->variant, s->axes.count ? call->parts * call->lanes : 0, 0, call));
    if (!wick_is_widened(plan))
        return WICK_OK;
    return convert(plan, run, s->is_wide ? "wide_leaving" : "leaving", &s->target, target,
                   &plan->operands[out], (uintptr_t)run->data[out]);
}

static wick_status overwrite_rows(const wick_plan *plan, const wick_run *run,
                                  wick_indexed_problem *call) {
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    const uint64_t length = call->axes[0].extent, rows = call->points / length;
    const bool is_long = row_bytes(s) > SHARED_BYTES;
    call->rows_per_block = length < BLOCK_THREADS ? BLOCK_THREADS / length : 1;
    call->buffer = is_long ? (uintptr_t)run->workspace + s->buffer_at : 0;
    uint64_t blocks = (rows - 1) / call->rows_per_block + 1;
    blocks = is_long && blocks > LONG_ROW_BLOCKS ? LONG_ROW_BLOCKS : blocks;
    return launch(plan, run, "whole_rows", blocks * BLOCK_THREADS,
                  is_long ? 0 : (unsigned)(call->rows_per_block * row_bytes(s)), call);
}

wick_status wick_indexed_run_cuda(const wick_plan *plan, const wick_run *run) {
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    wick_indexed_problem call;
    describe_call(plan, run, &call);
    if (s->nest->updated >= 0)
        return update(plan, run, &call);
    if (wick_indexed_row_axis(s) >= 0 && (run->only_loads || wick_is_in_place(plan, run))) {
        WICK_TRY(overwrite_rows(plan, run, &call));
        if (!run->only_loads)
            return WICK_OK;
    }
    return launch(plan, run, "elements", call.points, 0, &call);
}
