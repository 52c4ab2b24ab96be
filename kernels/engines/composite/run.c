/* Running a composite op's parts: first those that take all of the columns, and then for each
 * chunk, the others. */
#include <stdatomic.h>

#include "parts.h"

typedef struct job {
    const wick_plan *plan;
    const wick_run *run;
    const wick_step
        *steps[2]; /* of the parts that take chunks: for a whole one, and for the last */
    int step_count;
    _Atomic int64_t failed; /* the first column of a chunk that failed; or -1 */
} job;

static void *locate(const job *j, wick_place place, size_t thread, int64_t first) {
    const wick_composite *state = wick_composite_of(j->plan);
    const int number = place.tensor - WICK_MAX_OPERANDS;
    uintptr_t address = (uintptr_t)(number < 0 ? j->run->data[place.tensor] : j->run->workspace);
    if (number >= 0)
        address += state->offsets[number];
    if (number >= 0 && state->composition->temporaries[number].chunked >= 0)
        address += state->threads_at + thread * state->thread_bytes;
    return (void *)(address + (uintptr_t)(place.offset + first * place.step));
}

/* The op's own pointers have been checked, and its numbers sent to any GPU. */
static wick_status take_step(const job *j, const wick_step *step, size_t thread, int64_t first) {
    const wick_composite *state = wick_composite_of(j->plan);
    const void *extras[WICK_MAX_OPERANDS];
    wick_run run = *j->run;
    if (step->plan.is_empty)
        return WICK_OK;
    for (int i = 0; i < wick_operand_count(step->plan.op); i++)
        run.data[i] =
            step->plan.operands[i].dtype ? locate(j, step->operands[i], thread, first) : NULL;
    for (size_t i = 0; i < step->plan.extra_count; i++)
        extras[i] = locate(j, step->extras[i], thread, first);
    run.extras = extras;
    run.workspace = (char *)((uintptr_t)j->run->workspace + state->threads_at +
                             thread * state->thread_bytes + state->inner_at);
    return step->plan.planner->run(&step->plan, &run);
}

static wick_status take_parts(const job *j, wick_tensors *tensors, bool are_chunked,
                              int64_t first) {
    const wick_composite *state = wick_composite_of(j->plan);
    for (int i = 0; i < state->composition->part_count; i++) {
        wick_step step;
        if (state->composition->parts[i].is_chunked != are_chunked ||
            state->ways[i] != WICK_OWN_STEP)
            continue;
        WICK_TRY(
            wick_plan_step(tensors, i, wick_lesser(state->chunk, state->columns - first), &step));
        WICK_TRY(take_step(j, &step, 0, first));
    }
    return WICK_OK;
}

static void take_chunks(const void *argument, size_t thread, size_t chunk, size_t end) {
    job *j = (job *)argument;
    const wick_composite *state = wick_composite_of(j->plan);
    for (; chunk < end && j->failed < 0; chunk++) {
        const int64_t first = (int64_t)chunk * state->chunk;
        const wick_step *steps = j->steps[first + state->chunk > state->columns];
        for (int i = 0; i < j->step_count && j->failed < 0; i++)
            if (take_step(j, &steps[i], thread, first) != WICK_OK)
                j->failed = first;
    }
}

/* Chunks are short, so their parts are planned once for all of them, in the workspace. */
static wick_status share_chunks(job *j, wick_tensors *tensors) {
    const wick_composite *state = wick_composite_of(j->plan);
    const int64_t lengths[] = {state->chunk, state->columns % state->chunk};
    wick_step *next = (wick_step *)(void *)(j->run->workspace + state->steps_at);
    for (int kind = 0; kind < 2 && lengths[kind] > 0; kind++) {
        j->steps[kind] = next;
        for (int i = 0; i < state->composition->part_count; i++)
            if (state->composition->parts[i].is_chunked && state->ways[i] == WICK_OWN_STEP)
                WICK_TRY(wick_plan_step(tensors, i, lengths[kind], next++));
        j->step_count = (int)(next - j->steps[kind]);
    }
    wick_share_work(j->plan->context, state->sharers,
                    (size_t)wick_pieces(state->columns, state->chunk), take_chunks, j);
    /* An error's message is its thread's own, so this one meets it again. */
    return j->failed < 0 ? WICK_OK : take_parts(j, tensors, true, j->failed);
}

wick_status wick_run_composite(const wick_plan *plan, const wick_run *run) {
    const wick_composite *state = wick_composite_of(plan);
    job j = {plan, run, .failed = -1};
    wick_tensors tensors;
    WICK_TRY(wick_lay_out_tensors(plan, &tensors));
    WICK_TRY(take_parts(&j, &tensors, false, 0));
    if (plan->device.type == WICK_CPU && state->chunk < state->columns)
        return share_chunks(&j, &tensors);
    for (int64_t first = 0; first < state->columns; first += state->chunk)
        WICK_TRY(take_parts(&j, &tensors, true, first));
    return WICK_OK;
}
