/* Running a composite op's parts: first those that take all of the columns, and then for each
 * chunk, the others. Those of a tiling run for each of its tiles. */
#include <stdatomic.h>

#include "parts.h"

typedef struct job {
    const wick_plan *plan;
    const wick_run *run;
    const wick_step
        *steps[2]; /* of the parts that take chunks: for a whole one, and for the last */
    int step_count;
    _Atomic int64_t failed; /* the first column of a chunk that failed, or a task of tiles; or -1 */
    wick_tiles tiles;
} job;

static void *locate(const job *j, wick_place place, size_t thread, int64_t first) {
    const wick_composite *state = wick_composite_of(j->plan);
    const int number = place.tensor - WICK_MAX_OPERANDS;
    uintptr_t address = (uintptr_t)(number < 0 ? j->run->data[place.tensor] : j->run->workspace);
    if (number >= 0)
        address += state->offsets[number];
    if (number >= 0 && wick_is_private(&state->composition->temporaries[number]))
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

static wick_status take_part(const job *j, wick_tensors *tensors, int number, size_t thread,
                             int64_t first) {
    const wick_composite *state = wick_composite_of(j->plan);
    wick_step step;
    if (state->ways[number] != WICK_OWN_STEP)
        return WICK_OK;
    WICK_TRY(
        wick_plan_step(tensors, number, wick_lesser(state->chunk, state->columns - first), &step));
    return take_step(j, &step, thread, first);
}

/* A task's tiles are taken in order, as they add to the same elements. */
static wick_status take_task(const job *j, wick_tensors *tensors, size_t thread, int64_t task) {
    const int *parts = j->tiles.tiling->parts;
    for (int64_t number = 0; number < (int64_t)j->tiles.run; number++) {
        int64_t firsts[WICK_MAX_LEVELS];
        bool is_seen;
        wick_find_tile(&j->tiles, task, number, firsts);
        WICK_TRY(wick_enter_tile(tensors, &j->tiles, firsts, &is_seen));
        for (int i = parts[0]; is_seen && i < parts[1]; i++)
            WICK_TRY(take_part(j, tensors, i, thread, 0));
    }
    return WICK_OK;
}

static void take_tasks(const void *argument, size_t thread, size_t task, size_t end) {
    job *j = (job *)argument;
    wick_tensors tensors;
    const wick_status status = wick_lay_out_tensors(j->plan, &tensors);
    for (; task < end && j->failed < 0; task++)
        if (status != WICK_OK || take_task(j, &tensors, thread, (int64_t)task) != WICK_OK)
            j->failed = (int64_t)task;
}

static wick_status take_tiles(job *j, wick_tensors *tensors, const wick_tiling *tiling) {
    const wick_tiles *tiles = &j->tiles;
    j->tiles = wick_cut_tiles(tensors, tiling);
    if (tiles->is_shared)
        wick_share_work(j->plan->context, wick_composite_of(j->plan)->sharers, (size_t)tiles->tasks,
                        take_tasks, j);
    /* An error's message is its thread's own, so this one meets it again. */
    for (int64_t task = 0; task < (int64_t)tiles->tasks; task++)
        if (!tiles->is_shared || task == j->failed)
            WICK_TRY(take_task(j, tensors, 0, task));
    wick_leave_tiles(tensors);
    return WICK_OK;
}

static wick_status take_parts(job *j, wick_tensors *tensors, bool are_chunked, int64_t first) {
    const wick_composition *composition = wick_composite_of(j->plan)->composition;
    for (int i = 0; i < composition->part_count;) {
        const wick_tiling *tiling = are_chunked ? NULL : wick_tiling_at(composition, i);
        if (tiling)
            WICK_TRY(take_tiles(j, tensors, tiling));
        else if (composition->parts[i].is_chunked == are_chunked)
            WICK_TRY(take_part(j, tensors, i, 0, first));
        i = tiling ? tiling->parts[1] : i + 1;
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
