/* The planner of indexed ops. */
#include <inttypes.h>

#include "schedule.h"

/* The most places at which the formula reads one input. */
static int most_accesses(const wick_index_nest *nest) {
    int counts[WICK_MAX_OPERANDS] = {0}, most = 0;
    for (int i = 1; i < nest->access_count; i++) {
        const int count = ++counts[nest->accesses[i].operand];
        most = count > most ? count : most;
    }
    return most;
}

static wick_faults faults_of(const wick_index_nest *nest) {
    for (int i = 0; i < nest->access_count; i++)
        if (nest->accesses[i].is_index)
            return WICK_FAULTS_OF_DATA;
    return WICK_FAULTS_OF_TEMPLATE;
}

/* Whether an update should add in f64: if one element could take in more terms than an f32 counts,
 * or the elements are so few that their sums must be long, and converting them costs little. */
static bool has_long_sums(const wick_indexed_schedule *s) {
    const double f32_counts = 0x1p24;
    double terms = 1;
    for (int axis = 0; axis < s->axes.rank; axis++)
        terms *= wick_is_serial(&s->axes.at[axis]) ? (double)s->axes.at[axis].size : 1;
    const double elements = (double)wick_element_count(&s->target);
    return terms >= f32_counts ||
           (s->axes.count > 0 && terms * (double)s->axes.count >= 4 * f32_counts * elements);
}

static wick_status plan_indexed(const wick_request *request, wick_plan *plan) {
    wick_indexed_schedule *s = (wick_indexed_schedule *)plan->state;
    wick_geometry geometry;
    WICK_TRY(wick_indexed_measure(request, plan, &geometry));
    wick_indexed_lay_out(plan, &geometry, false, s);
    if (s->nest->updated >= 0 && wick_indexed_base(plan)->wide && has_long_sums(s))
        wick_indexed_lay_out(plan, &geometry, true, s);
    const double visits = (double)s->axes.count * (double)s->values[s->nest->taps];
    plan->operations = visits * plan->signature->operations;
    plan->most_reads = s->nest->updated < 0 ? visits * most_accesses(s->nest) : 0;
    if (s->nest->overwritten >= 0)
        plan->in_place = 1u << s->nest->overwritten | 1u << plan->op->input_count;
    if (wick_is_widened(plan))
        s->sums = wick_reserve(plan, (size_t)wick_element_count(&s->target),
                               wick_dtype_bytes[s->target.dtype]);
    plan->faults = faults_of(s->nest);
    if (plan->device.type == WICK_CUDA)
        wick_indexed_schedule_cuda(plan, s);
    else
        wick_indexed_schedule_cpu(plan, s);
    return WICK_OK;
}

static wick_status run_indexed(const wick_plan *plan, const wick_run *run) {
    return (plan->device.type == WICK_CUDA ? wick_indexed_run_cuda : wick_indexed_run_cpu)(plan,
                                                                                           run);
}

static void explain_loads(const wick_plan *plan, wick_text *text) {
    static const char *const routes[] = {"is read in place", "is constant along a row",
                                         "is staged, as it is strided",
                                         "is shuffled, by a table of the columns"};
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    wick_append(text, "tiles:   %" PRId64 " rows of %" PRId64 "\n", s->blocks[1], s->blocks[0]);
    for (int i = 0; i < s->nest->load_count; i++)
        if (s->nest->loads[i].access >= 0)
            wick_append(
                text, "  %s %s\n",
                plan->op->operand_names[s->nest->accesses[s->nest->loads[i].access].operand],
                routes[s->routes[i]]);
    if (s->is_separated)
        wick_append(text, "  each window is folded down its columns, and then across\n");
}

static void explain_indexed(const wick_plan *plan, wick_text *text) {
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    wick_append(text, "loops:   %td points, walked as ", s->axes.count);
    for (int axis = s->axes.rank; axis-- > 0;)
        wick_append(text, "%td%s%s", s->axes.at[axis].size,
                    wick_is_serial(&s->axes.at[axis]) ? " (in order)" : "", axis ? " x " : "\n");
    if (s->values[s->nest->taps] != 1)
        wick_append(text, "window:  %" PRId64 " taps\n", s->values[s->nest->taps]);
    if (s->is_wide)
        wick_append(text, "sums:    in f64, as they may be long\n");
    if (plan->device.type == WICK_CPU && s->method == WICK_BY_ROWS)
        explain_loads(plan, text);
}

wick_status wick_refuse_index(const wick_op *op, const int64_t *numbers) {
    return wick_fail(WICK_ERROR_DATA,
                     "%s: the index %" PRId64 " is out of range for axis %" PRId64
                     " of %s, which has size %" PRId64,
                     op->name, numbers[3], numbers[1], op->operand_names[numbers[0]], numbers[2]);
}

const wick_planner wick_indexed_planner = {.infer = wick_indexed_infer,
                                           .plan = plan_indexed,
                                           .run = run_indexed,
                                           .explain = explain_indexed};
