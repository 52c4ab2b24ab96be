/* Turning an indexed op's loops into the fewest axes, each with a step for every site. */
#include <string.h>

#include "schedule.h"

static const wick_tensor *tensor_of(const wick_plan *plan, const wick_indexed_schedule *s,
                                    int operand) {
    return operand < plan->op->input_count ? &plan->operands[operand] : &s->target;
}

/* In bytes; and 0 for an axis that is missing or has one element, so that it broadcasts. */
static uint64_t stride_of(const wick_tensor *x, int axis) {
    if (axis < 0 || axis >= x->rank || x->shape[axis] == 1)
        return 0;
    return (uint64_t)x->strides[axis] * wick_dtype_bytes[x->dtype];
}

/* A site's step along the axis `back` from the end of a loop. */
static uint64_t step_of(const wick_plan *plan, const wick_geometry *geometry,
                        const wick_indexed_schedule *s, const wick_site *site, int loop, int back) {
    const wick_slots *slots = &s->rule->operands[site->operand].slots;
    uint64_t step = 0;
    for (int i = 0; i < slots->count; i++) {
        if (site->loops[i] != loop)
            continue;
        const int rank = slots->at[i] < 0 ? geometry->groups[~slots->at[i]].rank : 1;
        const int start = (int)geometry->starts[site->operand][i];
        if (back < rank && start >= 0)
            step += stride_of(tensor_of(plan, s, site->operand), start + rank - 1 - back);
    }
    return step;
}

static bool steps_through(const wick_indexed_schedule *s, const wick_site *site, int loop) {
    const wick_slots *slots = &s->rule->operands[site->operand].slots;
    return memchr(site->loops, loop, (size_t)slots->count) != NULL;
}

void wick_indexed_promote(wick_indexed_schedule *s, int axis, int place) {
    if (axis == place)
        return;
    const wick_loop_axis moved = s->axes[axis];
    memmove(&s->axes[place + 1], &s->axes[place], (size_t)(axis - place) * sizeof moved);
    s->axes[place] = moved;
}

static ptrdiff_t output_step(const wick_loop_axis *axis) {
    return wick_magnitude((ptrdiff_t)axis->steps[0]);
}

/* An update's axes stay in row-major order. Any other op's follow its output. */
static void add_axis(const wick_plan *plan, const wick_geometry *geometry, wick_indexed_schedule *s,
                     int loop, int back, int64_t extent) {
    const wick_index_nest *nest = s->nest;
    const bool is_last =
        nest->overwritten >= 0 && nest->updated < 0 && loop == nest->loops.count - 1;
    wick_loop_axis *axis = &s->axes[s->rank];
    *axis = (wick_loop_axis){
        .extent = extent,
        .block = 1,
        .loop = nest->counted >> loop & 1 || loop == nest->along || is_last ? loop : -1,
        .is_serial = !steps_through(s, &nest->sites[0], loop)};
    for (int i = 0; i < nest->site_count; i++)
        axis->steps[i] = step_of(plan, geometry, s, &nest->sites[i], loop, back);
    int place = s->rank;
    while (nest->updated < 0 && place > 0 && output_step(&s->axes[place - 1]) > output_step(axis))
        place--;
    wick_indexed_promote(s, s->rank++, place);
}

static bool continues(const wick_loop_axis *inner, const wick_loop_axis *outer, int sites) {
    bool does = inner->loop < 0 && outer->loop < 0 && inner->is_serial == outer->is_serial;
    for (int i = 0; does && i < sites; i++)
        does = outer->steps[i] == inner->steps[i] * (uint64_t)inner->extent;
    return does;
}

static void merge_axes(wick_indexed_schedule *s) {
    int count = s->rank > 0;
    for (int axis = 1; axis < s->rank; axis++) {
        if (continues(&s->axes[count - 1], &s->axes[axis], s->nest->site_count))
            s->axes[count - 1].extent *= s->axes[axis].extent;
        else
            s->axes[count++] = s->axes[axis];
    }
    for (s->rank = count; s->rank < 2; s->rank++)
        s->axes[s->rank] = (wick_loop_axis){.extent = 1, .block = 1, .loop = -1};
}

void wick_indexed_lay_out(const wick_plan *plan, const wick_geometry *geometry, bool is_wide,
                          wick_indexed_schedule *s) {
    const struct wick_indexed_leaves *base =
        is_wide ? wick_indexed_base(plan)->wide : wick_indexed_base(plan);
    const wick_tensor *out = &plan->operands[plan->op->input_count];
    s->rule = base->rule;
    s->nest = base->nest;
    s->is_wide = is_wide;
    s->target =
        base->leave ? wick_view(NULL, is_wide ? WICK_F64 : WICK_F32, out->rank, out->shape) : *out;
    memcpy(s->values, geometry->values, sizeof s->values);
    memcpy(s->starts, geometry->starts, sizeof s->starts);
    for (int i = 0; i < wick_operand_count(plan->op); i++)
        for (int slot = 0; slot < base->rule->operands[i].slots.count; slot++)
            s->strides[i][slot] = stride_of(tensor_of(plan, s, i), geometry->starts[i][slot]);
    s->rank = 0;
    uint64_t points = 1; /* it wraps only on the way to 0 */
    for (int loop = s->nest->loops.count; loop-- > 0;) {
        const wick_group group = wick_slot_axes(geometry, s->nest->loops.at[loop]);
        for (int back = 0; back < group.rank; back++) {
            const int64_t extent = group.sizes[group.rank - 1 - back];
            points *= (uint64_t)extent;
            if (extent > 1)
                add_axis(plan, geometry, s, loop, back, extent);
        }
    }
    s->points = (int64_t)points;
    s->rank = points ? s->rank : 0;
    merge_axes(s);
}

int wick_indexed_row_axis(const wick_indexed_schedule *s) {
    for (int axis = 0; s->nest->overwritten >= 0 && s->nest->updated < 0 && axis < s->rank; axis++)
        if (s->axes[axis].loop == s->nest->loops.count - 1)
            return axis;
    return -1;
}

void wick_indexed_origins(const wick_plan *plan, const wick_run *run, uint64_t *origins) {
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    for (int i = 0; i < s->nest->site_count; i++)
        origins[i] = (uintptr_t)run->data[s->nest->sites[i].operand];
    if (wick_is_widened(plan))
        origins[0] = (uintptr_t)run->workspace + s->sums;
}
