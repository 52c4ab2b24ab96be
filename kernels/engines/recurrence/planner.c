/* The planner of recurrences: their shapes, and each operand's strides along the loops. */
#include <inttypes.h>
#include <math.h>

#include "indexed/indexed.h"
#include "schedule.h"

_Static_assert(sizeof(wick_recurrence_schedule) <= WICK_STATE_BYTES, "it must fit in a plan");

enum {
    FORWARD_CHUNK = 32,
    LEAST_BACKWARD_CHUNK = 8
};

static const wick_recurrence *recurrence_of(const wick_plan *plan) {
    const struct wick_recurrence_leaves *base = wick_best_code(plan->signature->cpu, 0)->table;
    return base->recurrence;
}

/* A gradient has its input's shape, which is all zeros if the input is left out. */
static wick_status infer(const wick_request *request, const wick_plan *plan, wick_tensor *outputs) {
    const wick_op *op = plan->op;
    const wick_recurrence *r = recurrence_of(plan);
    wick_geometry geometry;
    WICK_TRY(wick_apply_rule(request, plan, r->rule, &geometry));
    for (int i = 0; i < r->gradients; i++)
        WICK_TRY(wick_check_gradient(request, i, &r->tracks[i].slots, &geometry));
    for (int i = 0; i < op->output_count; i++) {
        const wick_operand_track *track = &r->tracks[op->input_count + i];
        if (track->source >= 0 && request->operands[track->source])
            outputs[i] = *request->operands[track->source];
        else
            WICK_TRY(wick_shape_by_slots(op, &track->slots, &geometry, &outputs[i]));
    }
    return WICK_OK;
}

/* Gives the loops their sizes. `places` gets the axis that each is, counting on into the batch; or
 * for a group, its innermost. */
static void measure_loops(const wick_geometry *geometry, wick_recurrence_schedule *s, int *places) {
    wick_recurrence_problem *p = &s->problem;
    const wick_recurrence *r = s->recurrence;
    int rank = 0;
    p->batch_count = 1;
    for (int loop = r->loops.count; loop-- > 0;) {
        const wick_group group = wick_slot_axes(geometry, r->loops.at[loop]);
        const int8_t *axis = memchr(r->axes, loop, sizeof r->axes);
        places[loop] = axis ? (int)(axis - r->axes) : WICK_RECURRENCE_AXES + rank;
        if (axis)
            p->sizes[places[loop]] = group.sizes[0];
        for (int i = group.rank; !axis && i-- > 0;) {
            p->batch[rank++] = group.sizes[i];
            p->batch_count = wick_capped_product(p->batch_count, group.sizes[i]);
        }
    }
    while (rank < WICK_MAX_BATCH)
        p->batch[rank++] = 1;
}

static void find_strides(const wick_tensor *x, const wick_geometry *geometry, const int *places,
                         int operand, wick_recurrence_schedule *s) {
    const wick_operand_track *track = &s->recurrence->tracks[operand];
    wick_track_strides *strides = &s->problem.strides[operand];
    *strides = (wick_track_strides){0};
    for (int slot = track->slots.count, back = 1; slot-- > 0;) {
        const int place = places[track->loops[slot]], code = (int)track->slots.at[slot];
        if (place < WICK_RECURRENCE_AXES) {
            strides->along[place] = wick_stride_from_end(x, back++);
            s->has[place] |= 1u << operand;
            continue;
        }
        for (int i = 0; i < (code < 0 ? geometry->groups[~code].rank : 1); i++)
            strides->batch[place - WICK_RECURRENCE_AXES + i] = wick_stride_from_end(x, back++);
    }
}

/* A backward op keeps the state before each chunk, and before each step of one chunk. */
static void cut_steps(wick_recurrence_schedule *s) {
    const ptrdiff_t steps = s->problem.sizes[WICK_STEPS];
    const bool goes_back = s->recurrence->gradients > 0;
    const ptrdiff_t most = goes_back
                               ? wick_greater((ptrdiff_t)sqrt((double)steps), LEAST_BACKWARD_CHUNK)
                               : FORWARD_CHUNK;
    s->problem.chunk = wick_greater(wick_lesser(steps, most), 1);
    s->chunks = wick_pieces(steps, s->problem.chunk);
    s->copies = goes_back ? s->chunks + s->problem.chunk : 0;
}

static wick_status plan_recurrence(const wick_request *request, wick_plan *plan) {
    wick_recurrence_schedule *s = (wick_recurrence_schedule *)plan->state;
    const wick_recurrence *r = s->recurrence = recurrence_of(plan);
    const int64_t *sizes = s->problem.sizes;
    int places[WICK_MAX_SLOTS];
    wick_geometry geometry;
    WICK_TRY(wick_apply_rule(request, plan, r->rule, &geometry));
    r->prepare(plan->params, geometry.values, s->problem.words);
    measure_loops(&geometry, s, places);
    memset(s->has, 0, sizeof s->has);
    for (int i = 0; i < wick_operand_count(plan->op); i++)
        find_strides(&plan->operands[i], &geometry, places, i, s);
    cut_steps(s);
    plan->operations = (double)s->problem.batch_count * (double)sizes[WICK_STEPS] *
                       (double)sizes[WICK_STATE_ROW] * (double)sizes[WICK_STATE_LANES] *
                       plan->signature->operations;
    plan->in_place = r->gradients ? 0 : 1u << r->first | 1u << r->carried;
    if (plan->device.type == WICK_CUDA)
        wick_schedule_recurrence_cuda(plan, s);
    else
        wick_schedule_recurrence_cpu(plan, s);
    return WICK_OK;
}

static wick_status run_recurrence(const wick_plan *plan, const wick_run *run) {
    return plan->device.type == WICK_CUDA ? wick_run_recurrence_cuda(plan, run)
                                          : wick_run_recurrence_cpu(plan, run);
}

static void explain(const wick_plan *plan, wick_text *text) {
    const wick_recurrence_schedule *s = wick_recurrence_state(plan);
    const wick_recurrence_problem *p = &s->problem;
    const bool is_cpu = plan->device.type == WICK_CPU;
    wick_append(text, "loops:   %" PRId64 " x %" PRId64 " lanes, each with a row of %" PRId64,
                p->batch_count, p->sizes[WICK_STATE_LANES], p->sizes[WICK_STATE_ROW]);
    wick_append(text, ", for %" PRId64 " step%s\n", p->sizes[WICK_STEPS],
                p->sizes[WICK_STEPS] == 1 ? "" : "s");
    wick_append(text, "tasks:   %td, of %td lanes\n", wick_count_tasks(p),
                is_cpu ? s->width : WICK_GPU_LANES);
    if (!is_cpu)
        wick_append(text, "  a row is shared among %td threads\n", s->parts);
    if (s->recurrence->gradients)
        wick_append(text, "  the state is kept every %" PRId64 " steps\n", p->chunk);
    for (int i = 0; is_cpu && i < wick_operand_count(plan->op); i++)
        if (plan->extents[i].bytes > 0 && !(s->direct >> i & 1))
            wick_append(text, "  %s is %s\n", plan->op->operand_names[i],
                        s->summed >> i & 1 ? "summed over tasks" : "staged");
}

WICK_API const wick_planner wick_recurrence_planner = {
    .infer = infer, .plan = plan_recurrence, .run = run_recurrence, .explain = explain};
