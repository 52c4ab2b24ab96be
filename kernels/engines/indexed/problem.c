/* An indexed op's argument on CUDA, and the constants that its kernel is specialised on. */
#include <string.h>

#include "cuda.h"
#include "inverse.h"

enum {
    MANY_VISITS = 1 << 15, /* fewer take no longer than a launch, and share one general kernel */
    SMALL_SETTING = 16
};

_Static_assert(sizeof(wick_indexed_problem) <= 4096, "the most that a kernel can be passed");

void wick_describe_indexed(const wick_plan *plan, const wick_run *run, wick_indexed_problem *call) {
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    const wick_index_nest *nest = s->nest;
    *call = (wick_indexed_problem){.fault = wick_fault_target_of(plan, run, wick_refuse_index)};
    memcpy(call->values, s->values, sizeof call->values);
    memcpy(call->starts, s->starts, sizeof call->starts);
    memcpy(call->params, plan->params, (size_t)plan->op->param_count * sizeof *call->params);
    wick_set_divisors(call->divisors, nest->divisors, s->values);
    for (int i = 0; i < wick_operand_count(plan->op); i++) {
        const wick_slots *slots = &s->rule->operands[i].slots;
        memcpy(call->places[i], slots->at, WICK_MAX_SLOTS);
        for (int slot = 0; slot < slots->count; slot++)
            call->strides[i][slot] = slots->at[slot] < 0 ? 0 : s->strides[i][slot];
    }
    for (int i = 0; i < nest->access_count; i++) {
        const wick_tensor *x = &plan->operands[nest->accesses[i].operand];
        const bool has_elements = x->dtype != WICK_NO_DTYPE && wick_element_count(x) > 0;
        /* A point with a stray index reads an origin, so each must be somewhere. */
        call->origins[i] =
            has_elements ? run->data[nest->accesses[i].operand] : (char *)call->fault.record;
        call->operands[i] = (int8_t)(i ? nest->accesses[i].operand : nest->updated);
        call->numbers |= (plan->by_value >> nest->accesses[i].operand & 1) << i;
    }
}

void wick_hold_along(wick_indexed_problem *call, wick_axes *axes, int axis) {
    call->outline.held_axis = (uint8_t)(axis + 1);
    call->held_end = (uint64_t)axes->at[axis].size;
    axes->at[axis].size = wick_pieces(axes->at[axis].size, WICK_MOST_HELD);
}

void wick_set_indexed_axes(wick_indexed_problem *call, const wick_axes *axes) {
    const uint8_t *firsts = call->outline.firsts;
    uint64_t serial = 1;
    call->lanes = 1;
    for (int axis = 0; axis < firsts[WICK_AXIS_RANGES]; axis++) {
        const wick_axis *from = &axes->at[axis];
        wick_indexed_axis *to = &call->axes[axis];
        *to = (wick_indexed_axis){.by = wick_divisor_of((uint64_t)from->size),
                                  .loop = wick_loop_of(from)};
        for (int i = 0; i < axes->operands; i++)
            to->steps[i] = (uint64_t)from->strides[i];
        call->lanes *= axis < firsts[WICK_BATCH_AXES] ? to->by.extent : 1;
        serial *= axis >= firsts[WICK_SERIAL_AXES] ? to->by.extent : 1;
    }
    call->lanes <<= call->outline.strip_bits;
    call->serial = wick_divisor_of(serial);
}

static bool is_narrow(const wick_plan *plan, const wick_indexed_problem *call) {
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    bool fits = s->axes.count <= INT32_MAX && call->lanes <= INT32_MAX &&
                (call->sorted.count == 0 || call->outline.has_narrow_items);
    for (int i = 0; i < wick_operand_count(plan->op); i++)
        fits &= plan->operands[i].dtype == WICK_NO_DTYPE || plan->extents[i].bytes <= INT32_MAX;
    return fits;
}

void wick_know_values(const int8_t *settings, const int64_t *values, uint8_t *known) {
    for (int i = 0; i < WICK_MAX_VALUES; i++)
        known[i] = values[i] == (int32_t)values[i] ? WICK_NARROW_VALUE : WICK_ANY_VALUE;
    for (const int8_t *place = settings; *place >= 0; place++)
        if ((uint64_t)values[*place] <= SMALL_SETTING)
            known[*place] = (uint8_t)(WICK_EXACT_VALUE + values[*place]);
}

static void know(const wick_plan *plan, const wick_indexed_problem *call,
                 wick_indexed_constants *known) {
    known->is_known = true;
    known->is_narrow = is_narrow(plan, call);
    known->outline = call->outline;
    for (int axis = 0; axis < call->outline.firsts[WICK_AXIS_RANGES]; axis++) {
        known->loops[axis] = (uint8_t)(call->axes[axis].loop + 1);
        for (int i = 0; i < WICK_MAX_ACCESSES; i++)
            known->moves[i] |= (uint8_t)((call->axes[axis].steps[i] != 0) << axis);
    }
    const wick_index_nest *nest = wick_indexed_state(plan)->nest;
    for (const wick_element_access *access = nest->accesses;
         access < nest->accesses + nest->access_count; access++) {
        const uint64_t size = wick_dtype_bytes[plan->operands[access->operand].dtype];
        for (int slot = 0; size > 0 && slot < WICK_MAX_SLOTS; slot++)
            if (access->loops[slot] < 0 && call->strides[access->operand][slot] == size)
                known->dense[access->operand] |= (uint8_t)(1 << slot);
    }
    known->has_small_indices = nest->has_small_indices(call->values);
    wick_know_values(nest->settings, call->values, known->values);
    uint8_t *taps = &known->values[nest->taps];
    if (*taps < WICK_EXACT_VALUE && (uint64_t)call->values[nest->taps] < WICK_LONG_WINDOW)
        *taps = WICK_SHORT_VALUE;
}

void wick_write_known(const void *data, wick_text *text) {
    wick_append(text, "#define WICK_KNOWN");
    for (size_t i = 0; i < sizeof(wick_indexed_constants); i++)
        wick_append(text, " %d,", ((const uint8_t *)data)[i]);
    wick_append(text, "\n");
}

bool wick_is_specialised(const wick_plan *plan, double visits) {
    return visits >= MANY_VISITS && wick_cuda_specialises(plan, NULL);
}

wick_status wick_launch_indexed(const wick_plan *plan, const wick_run *run,
                                wick_indexed_problem *call, wick_indexed_launch launch) {
    wick_indexed_constants known = {.held = launch.holds_many ? WICK_MOST_HELD : 1};
    wick_constants constants = {0};
    if (launch.is_specialised) {
        know(plan, call, &known);
        constants = (wick_constants){&known, sizeof known, wick_write_known};
    }
    return wick_cuda_launch(plan, run,
                            &(wick_launch){.variant = launch.variant,
                                           .constants = constants,
                                           .numbers = call->numbers,
                                           .blocks = (uint64_t)launch.blocks,
                                           .threads = WICK_INDEXED_THREADS,
                                           .shared_bytes = launch.shared_bytes,
                                           .arguments = (void *[]){call}});
}
