/* Turning an indexed op's loops into the fewest axes, each with a step for every access. */
#include <string.h>

#include "schedule.h"

static const wick_tensor *tensor_of(const wick_plan *plan, const wick_indexed_schedule *s,
                                    int operand) {
    return operand < plan->op->input_count ? &plan->operands[operand] : &s->target;
}

/* In bytes; and 0 for an axis that is missing or has one element, so that it broadcasts. */
static uint64_t stride_of(const wick_tensor *x, int axis) {
    return axis < 0 || axis >= x->rank ? 0 : (uint64_t)wick_stride_from_end(x, x->rank - axis);
}

/* An access's step along the axis `back` from the end of a loop. */
static uint64_t step_of(const wick_plan *plan, const wick_geometry *geometry,
                        const wick_indexed_schedule *s, const wick_element_access *access, int loop,
                        int back) {
    const wick_slots *slots = &s->rule->operands[access->operand].slots;
    uint64_t step = 0;
    for (int i = 0; i < slots->count; i++) {
        if (access->loops[i] != loop)
            continue;
        const int rank = slots->at[i] < 0 ? geometry->groups[~slots->at[i]].rank : 1;
        const int start = (int)geometry->starts[access->operand][i];
        if (back < rank && start >= 0)
            step += stride_of(tensor_of(plan, s, access->operand), start + rank - 1 - back);
    }
    return step;
}

static bool steps_through(const wick_indexed_schedule *s, const wick_element_access *access,
                          int loop) {
    const wick_slots *slots = &s->rule->operands[access->operand].slots;
    return memchr(access->loops, loop, (size_t)slots->count) != NULL;
}

static void add_axis(const wick_plan *plan, const wick_geometry *geometry, wick_indexed_schedule *s,
                     int loop, int back, int64_t extent) {
    const wick_index_nest *nest = s->nest;
    const bool is_last =
        nest->overwritten >= 0 && nest->updated < 0 && loop == nest->loops.count - 1;
    const bool is_counted = nest->counted >> loop & 1 || loop == nest->along || is_last;
    wick_axis *axis = wick_add_axis(&s->axes, extent);
    axis->label =
        wick_label_for(is_counted ? loop : -1, !steps_through(s, &nest->accesses[0], loop));
    for (int i = 0; extent > 1 && i < nest->access_count; i++)
        axis->strides[i] = (ptrdiff_t)step_of(plan, geometry, s, &nest->accesses[i], loop, back);
}

void wick_indexed_lay_out(const wick_plan *plan, const wick_geometry *geometry, bool is_wide,
                          wick_indexed_schedule *s) {
    const struct wick_indexed_leaves *base =
        is_wide ? wick_indexed_base(plan)->wide : wick_indexed_base(plan);
    const wick_tensor *out = &plan->operands[plan->op->input_count];
    s->rule = base->rule;
    s->nest = base->nest;
    s->is_wide = is_wide;
    s->target = base->leave && plan->device.type == WICK_CPU
                    ? wick_view(NULL, is_wide ? WICK_F64 : WICK_F32, out->rank, out->shape)
                    : *out;
    memcpy(s->values, geometry->values, sizeof s->values);
    memcpy(s->starts, geometry->starts, sizeof s->starts);
    for (int i = 0; i < wick_operand_count(plan->op); i++)
        for (int slot = 0; slot < base->rule->operands[i].slots.count; slot++)
            s->strides[i][slot] = stride_of(tensor_of(plan, s, i), geometry->starts[i][slot]);
    wick_begin_axes(&s->axes, s->nest->access_count);
    for (int loop = s->nest->loops.count; loop-- > 0;) {
        const wick_group group = wick_slot_axes(geometry, s->nest->loops.at[loop]);
        for (int back = 0; back < group.rank; back++)
            add_axis(plan, geometry, s, loop, back, group.sizes[group.rank - 1 - back]);
    }
    if (s->nest->updated < 0) /* an update's axes stay in row-major order */
        wick_sort_axes(&s->axes, 0);
    wick_merge_axes(&s->axes);
    s->axes.rank = (int)wick_greater(s->axes.rank, 2);
}

int wick_indexed_row_axis(const wick_indexed_schedule *s) {
    for (int axis = 0; s->nest->overwritten >= 0 && s->nest->updated < 0 && axis < s->axes.rank;
         axis++)
        if (wick_loop_of(&s->axes.at[axis]) == s->nest->loops.count - 1)
            return axis;
    return -1;
}

void wick_indexed_origins(const wick_plan *plan, const wick_run *run, uint64_t *origins) {
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    for (int i = 0; i < s->nest->access_count; i++)
        origins[i] = wick_origin_of(run, s->nest->accesses[i].operand);
    if (wick_is_widened(plan))
        origins[0] = (uintptr_t)run->workspace + s->sums;
}
