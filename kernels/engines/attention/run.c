/* A softmax on the CPU: its tasks, and the merging of their runs. */
#include <limits.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "indexed/schedule.h"
#include "task.h"

enum {
    SHARED_MERGE_ROWS = 64 /* fewer do not repay waking the threads again */
};

typedef struct job {
    const wick_plan *plan;
    const wick_run *run;
    _Atomic size_t failed; /* the first task that met something out of range; or SIZE_MAX */
} job;

static void begin_task(const job *work, size_t thread, wick_attention_task *task) {
    const wick_attention *state = wick_attention_of(work->plan);
    const wick_attention_leaves *leaves = wick_attention_leaves_of(work->plan);
    task->plan = work->plan;
    task->form = state->form;
    task->problem = &state->problem;
    task->tiling = &state->tiling;
    task->softmax = leaves->softmax;
    task->hook = leaves->hooks[state->problem.variant];
    task->test = leaves->tests[state->problem.variant];
    task->size = state->tiling.kernels->size;
    task->buffers =
        work->run->workspace + state->tiling.start + thread * state->tiling.thread_bytes;
    wick_begin_attention_walk(work->plan, &task->walk);
    task->walk.steps = task->query_steps;
    for (int i = 0; i < state->form->access_count; i++)
        task->query_steps[i] = state->problem.strides[i].query;
}

static void move_to_unit(const job *work, int64_t unit, wick_attention_task *task) {
    const wick_attention_problem *problem = task->problem;
    const int8_t *operands = wick_attention_of(work->plan)->operands;
    const int count = task->form->access_count;
    for (int i = 0; i < count; i++)
        task->corners[i] = operands[i] < 0 ? 0 : wick_origin_of(work->run, operands[i]);
    task->first_head = 0;
    for (int64_t axis = problem->unit_rank; axis-- > 0; unit /= problem->unit_shape[axis]) {
        const int64_t place = unit % problem->unit_shape[axis];
        const int loop = (int)problem->unit_loops[axis];
        for (int i = 0; i < count; i++)
            task->corners[i] += (uint64_t)place * (uint64_t)problem->strides[i].unit[axis];
        if (loop >= 0)
            task->walk.at[loop] = place;
        if (loop >= 0 && loop == task->form->head_loop)
            task->first_head = place * problem->group;
    }
    memcpy(task->walk.origins, task->corners, WICK_ATTENTION_HOOKS_OWN * sizeof *task->corners);
}

static void write_partials(const wick_attention_task *task, const wick_span *span, char *workspace,
                           ptrdiff_t unit, ptrdiff_t run) {
    const wick_attention_problem *problem = task->problem;
    const ptrdiff_t size = task->size, bytes = problem->value_dim * size;
    for (ptrdiff_t row = 0; row < span->rows; row++) {
        const ptrdiff_t slot = (unit * problem->rows + span->first + row) * problem->runs + run;
        char *partial = workspace + problem->partials + slot * (bytes + size);
        memcpy(workspace + problem->peaks + slot * size, span->peaks + row * size, (size_t)size);
        memcpy(partial, span->sums + row * task->tiling->value_pitch, (size_t)bytes);
        memcpy(partial + bytes, span->totals + row * size, (size_t)size);
    }
}

/* Where some keys start, moved back to the start of a word of packed values. */
static wick_keys from_word(const wick_attention_task *task, wick_keys keys) {
    return (wick_keys){keys.first & -task->tiling->gathering->kr, keys.end};
}

/* Takes each span through the keys of a block that it may see. The block is read if any does. */
static bool attend(wick_attention_task *task, wick_keys keys) {
    wick_key_block block;
    block.count = 0;
    for (ptrdiff_t row = 0; row < task->rows; row += task->tiling->span_rows) {
        const wick_span span = wick_find_span(task, row);
        wick_keys seen = wick_overlap(keys, span.reach->any);
        if (seen.first >= seen.end)
            continue;
        seen = from_word(task, seen);
        if (!wick_fill_pairs(task, &span, seen))
            return false;
        seen = task->test ? wick_test_keys(task, &span, seen) : seen;
        if (seen.first >= seen.end)
            continue;
        if (block.count == 0 && !wick_read_block(task, keys, &block))
            return false;
        if (seen.end - seen.first == block.count) {
            wick_attend_block(task, &span, &block);
            continue;
        }
        const wick_key_block part = wick_part_of_block(task, &block, from_word(task, seen));
        wick_attend_block(task, &span, &part);
    }
    return true;
}

/* Blocks start at the same keys however the rows are shared out, so threads change no bit. */
static bool sweep(wick_attention_task *task, wick_keys run) {
    const ptrdiff_t step = task->tiling->block_keys;
    task->least_exponent = INT_MAX;
    task->seen = (wick_keys){run.end, run.first};
    for (ptrdiff_t row = 0; row < task->rows; row += task->tiling->span_rows) {
        const wick_span span = wick_find_span(task, row);
        if (!wick_begin_span(task, &span, run))
            return false;
        task->seen = wick_hull(task->seen, span.reach->any);
    }
    if (task->seen.first >= task->seen.end)
        return true;
    task->seen = from_word(task, task->seen);
    if (!wick_fill_tables(task))
        return false;
    const ptrdiff_t first = task->seen.first - (task->seen.first - run.first) % step;
    for (ptrdiff_t key = first; key < task->seen.end; key += step)
        if (!attend(task, wick_overlap(task->seen, (wick_keys){key, key + step})))
            return false;
    return true;
}

/* A unit's last rows come first, as under a causal mask they have the most to do. */
static bool run_task(const job *work, ptrdiff_t number, wick_attention_task *task) {
    const wick_attention_problem *problem = task->problem;
    const ptrdiff_t down = task->tiling->row_tasks, span_rows = task->tiling->span_rows;
    const ptrdiff_t unit = number / down / problem->runs, run = number / down % problem->runs;
    const ptrdiff_t first_key = run * problem->run_keys;
    const wick_keys keys = {first_key, wick_lesser(first_key + problem->run_keys, problem->keys)};
    move_to_unit(work, unit, task);
    task->first_row = (down - 1 - number % down) * task->tiling->task_rows;
    task->rows = wick_lesser(problem->rows - task->first_row, task->tiling->task_rows);
    task->is_careful = false;
    if (!sweep(task, keys))
        return false;
    for (ptrdiff_t row = 0; row < task->rows && !task->is_careful; row += span_rows) {
        const wick_span span = wick_find_span(task, row);
        task->is_careful = !wick_are_sums_finite(task, &span);
    }
    if (task->is_careful && !sweep(task, keys))
        return false;
    for (ptrdiff_t row = 0; row < task->rows; row += span_rows) {
        const wick_span span = wick_find_span(task, row);
        if (problem->runs == 1)
            wick_write_result(task, &span);
        else
            write_partials(task, &span, work->run->workspace, unit, run);
    }
    return true;
}

static void run_tasks(const void *argument, size_t thread, size_t number, size_t end) {
    job *work = (job *)argument;
    wick_attention_task task;
    begin_task(work, thread, &task);
    while (number < end && number < work->failed && run_task(work, (ptrdiff_t)number, &task))
        number++;
    size_t failed = work->failed;
    while (number < end && number < failed &&
           !atomic_compare_exchange_weak(&work->failed, &failed, number)) {
    }
}

/* An error's message is its thread's own, so this one meets it again. */
static wick_status refuse(const job *work) {
    const wick_attention *state = wick_attention_of(work->plan);
    wick_attention_task task;
    begin_task(work, 0, &task);
    task.walk.stray = (wick_stray_index){-1, 0, 0};
    run_task(work, (ptrdiff_t)work->failed, &task);
    const wick_stray_index stray = task.walk.stray;
    if (stray.access < 0)
        return wick_refuse_length(work->plan->op, (int64_t[]){stray.index, state->problem.keys});
    const int operand = (int)state->operands[stray.access];
    const wick_slots *slots = &wick_indexed_base(work->plan)->rule->operands[operand].slots;
    return wick_refuse_index(
        work->plan->op, (int64_t[]){operand, wick_greater(state->starts[operand][stray.slot], 0),
                                    state->values[slots->at[stray.slot]], stray.index});
}

/* Merging is attention once more, with the runs' peaks as scores and their partials as values. */
static void merge_row(const wick_attention_task *task, const char *peaks, const char *partials) {
    const wick_microkernel *kernels = task->tiling->kernels;
    const ptrdiff_t runs = task->problem->runs, size = task->size, width = task->problem->value_dim;
    const ptrdiff_t length = wick_round_up(runs, task->tiling->lanes);
    char *weights = task->buffers + task->tiling->scratch;
    wick_span span = wick_find_span(task, 0);
    wick_attention_fill(task, weights, length, -INFINITY);
    memcpy(weights, peaks, (size_t)(runs * size));
    wick_attention_fill(task, span.peaks, 1, wick_lowest_peak(task));
    wick_attention_fill(task, span.totals, 1, 0);
    task->softmax->peak_along(&(wick_sweep){weights, 1, (size_t)length, NULL, span.peaks});
    task->softmax->weigh_along(&(wick_sweep){weights, 1, (size_t)length, span.peaks, span.totals});
    kernels->multiply[kernels->dtype][0](&(wick_micropanel){.a = (const char *[]){weights},
                                                            .a_step = size,
                                                            .taps = 1,
                                                            .depth = runs,
                                                            .b = partials,
                                                            .b_pitch = (width + 1) * size,
                                                            .b_panel = kernels->nr * size,
                                                            .columns = width + 1,
                                                            .out = span.sums,
                                                            .ahead = (uintptr_t)weights});
    span.totals = span.sums + width * size;
    wick_write_result(task, &span);
}

static void merge_rows(const void *argument, size_t thread, size_t first, size_t end) {
    const job *work = argument;
    wick_attention_task task;
    begin_task(work, thread, &task);
    const wick_attention_problem *problem = task.problem;
    for (ptrdiff_t i = (ptrdiff_t)first; i < (ptrdiff_t)end; i++) {
        const ptrdiff_t offset = i * problem->runs * task.size;
        move_to_unit(work, i / problem->rows, &task);
        task.first_row = i % problem->rows;
        task.rows = 1;
        merge_row(&task, work->run->workspace + problem->peaks + offset,
                  work->run->workspace + problem->partials + offset * (problem->value_dim + 1));
    }
}

wick_status wick_attention_run_cpu(const wick_plan *plan, const wick_run *run) {
    const wick_attention *state = wick_attention_of(plan);
    const wick_attention_problem *problem = &state->problem;
    job work = {plan, run, SIZE_MAX};
    const ptrdiff_t down = state->tiling.row_tasks;
    const ptrdiff_t rows = problem->units * problem->rows;
    wick_share_work(plan->context, plan->threads, (size_t)(problem->units * problem->runs * down),
                    run_tasks, &work);
    if (work.failed != SIZE_MAX)
        return refuse(&work);
    if (problem->runs > 1)
        wick_share_work(plan->context, rows > SHARED_MERGE_ROWS ? plan->threads : 1, (size_t)rows,
                        merge_rows, &work);
    return WICK_OK;
}
