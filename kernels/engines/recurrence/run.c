/* Running a recurrence on a CPU, forward or backward. */
#include "task.h"

typedef struct job {
    const wick_plan *plan;
    const wick_run *run;
    int operand; /* whose partial sums are being added */
} job;

/* Takes the first operand out of a set, which has a bit for each. */
static int take_first(uint32_t *set) {
    const int operand = __builtin_ctz(*set);
    *set &= *set - 1;
    return operand;
}

static uint32_t inputs_of(const wick_plan *plan) {
    return (1u << plan->op->input_count) - 1;
}

static uint32_t outputs_of(const wick_plan *plan) {
    return ((1u << plan->op->output_count) - 1) << plan->op->input_count;
}

static void fetch(wick_steps_task *task, uint32_t inputs) {
    while (inputs) {
        const int i = take_first(&inputs);
        task->tile.operands[i] = task->direct >> i & 1
                                     ? wick_direct_strip(task, i)
                                     : wick_fill_stage(task, i, wick_stage_of(task, i));
    }
}

/* A task's partial sum of a gradient, for its chunk. It is laid out as a stage. */
static char *partial_of(const wick_steps_task *task, int operand, ptrdiff_t number) {
    const wick_recurrence_schedule *s = task->s;
    const ptrdiff_t place = wick_varies(s, operand) ? number * s->chunks + task->chunk : number;
    return task->run->workspace + s->partials[operand] + place * s->stages[operand].bytes;
}

/* Finds where the kernels will write. A gradient that isn't direct starts as zeros. */
static void prepare(wick_steps_task *task, uint32_t outputs) {
    while (outputs) {
        const int i = take_first(&outputs);
        char *stage =
            task->s->summed >> i & 1 ? partial_of(task, i, task->number) : wick_stage_of(task, i);
        const bool is_direct = task->direct >> i & 1;
        task->tile.operands[i] =
            is_direct ? wick_direct_strip(task, i) : wick_staged_strip(task, i, stage);
        if (!is_direct && task->s->recurrence->gradients)
            memset(stage, 0, (size_t)task->s->stages[i].bytes);
    }
}

static void deliver(const wick_steps_task *task, uint32_t outputs) {
    for (outputs &= ~task->direct & ~task->s->summed; outputs;) {
        const int i = take_first(&outputs);
        wick_empty_stage(task, i, wick_stage_of(task, i));
    }
}

/* The state lies in the stage of the last state. But if it can, the first step reads it straight
 * from its operand, and the last step writes it straight to its own. */
static void run_forward(wick_steps_task *task) {
    const wick_recurrence_schedule *s = task->s;
    const int first = s->recurrence->first, last = s->recurrence->carried;
    const uint32_t inputs = inputs_of(task->plan) & ~(1u << first);
    const uint32_t varying = s->has[WICK_STEPS];
    wick_steps_tile *tile = &task->tile;
    char *state = wick_stage_of(task, last);
    task->direct &= s->chunks > 0 ? ~0u : 0;
    fetch(task, inputs & ~varying);
    prepare(task, 1u << last);
    tile->held = (wick_strip){state, 0, s->stages[last].strides[WICK_STATE_ROW]};
    tile->from = task->direct >> first & 1 ? wick_direct_strip(task, first)
                                           : wick_fill_stage(task, first, state);
    for (ptrdiff_t chunk = 0; chunk < s->chunks; chunk++, tile->from = tile->held) {
        wick_begin_chunk(task, chunk);
        fetch(task, inputs & varying);
        prepare(task, outputs_of(task->plan) & varying);
        tile->to = chunk + 1 < s->chunks ? tile->held : tile->operands[last];
        wick_recurrence_leaves_of(task->plan)->forward(tile);
        deliver(task, outputs_of(task->plan) & varying);
    }
    deliver(task, 1u << last);
}

/* The task's copies of the state, from one of them on. */
static wick_strip copies_from(const wick_steps_task *task, ptrdiff_t copy) {
    const wick_track_stage *stage = &task->s->stages[task->s->recurrence->first];
    return (wick_strip){task->scratch + task->s->copies_at + copy * stage->bytes, stage->bytes,
                        stage->strides[WICK_STATE_ROW]};
}

/* Leaves the state before each chunk in the copy with that chunk's number. */
static void keep_checkpoints(wick_steps_task *task, uint32_t varying_inputs) {
    wick_steps_tile *tile = &task->tile;
    wick_fill_stage(task, task->s->recurrence->first, copies_from(task, 0).data);
    for (ptrdiff_t chunk = 0; chunk + 1 < task->s->chunks; chunk++) {
        wick_begin_chunk(task, chunk);
        fetch(task, varying_inputs);
        tile->from = copies_from(task, chunk);
        tile->held = tile->to = copies_from(task, chunk + 1);
        tile->held.step = 0;
        wick_recurrence_leaves_of(task->plan)->forward(tile);
    }
}

/* The states within a chunk follow its checkpoint, in place of those of the later chunks. */
static void reverse_chunk(wick_steps_task *task) {
    const struct wick_recurrence_leaves *leaves = wick_recurrence_leaves_of(task->plan);
    wick_steps_tile *tile = &task->tile;
    tile->steps--;
    tile->from = copies_from(task, task->chunk);
    tile->held = copies_from(task, task->chunk + 1);
    tile->to = copies_from(task, task->chunk + tile->steps);
    if (tile->steps > 0)
        leaves->forward(tile);
    tile->steps++;
    tile->held = tile->from;
    tile->to = tile->operands[task->s->recurrence->carried];
    leaves->backward(tile);
}

static void run_backward(wick_steps_task *task) {
    const wick_recurrence_schedule *s = task->s;
    const wick_recurrence *r = s->recurrence;
    const uint32_t varying = s->has[WICK_STEPS], outputs = outputs_of(task->plan);
    const uint32_t inputs = inputs_of(task->plan) & ~(1u << r->first | 1u << (r->gradients - 1));
    int8_t *is_real = (int8_t *)task->scratch + s->flags_at;
    memset(is_real, 0, (size_t)s->width);
    memset(is_real, -1, (size_t)task->counts[WICK_STATE_LANES]);
    task->tile.is_real = is_real;
    fetch(task, inputs & ~varying);
    prepare(task, outputs & ~varying);
    wick_fill_stage(task, r->gradients - 1, task->tile.operands[r->carried].data);
    keep_checkpoints(task, inputs & varying & -(1u << r->gradients));
    for (ptrdiff_t chunk = s->chunks; chunk-- > 0;) {
        wick_begin_chunk(task, chunk);
        fetch(task, inputs & varying);
        prepare(task, outputs & varying);
        reverse_chunk(task);
        deliver(task, outputs & varying);
    }
    deliver(task, outputs & ~varying);
}

static void begin_thread(const job *j, size_t thread, wick_steps_task *task) {
    const wick_recurrence_schedule *s = wick_recurrence_state(j->plan);
    *task =
        (wick_steps_task){j->plan, j->run, s,
                          .scratch = j->run->workspace + s->threads_at + thread * s->thread_bytes};
}

static void run_tasks(const void *argument, size_t thread, size_t first, size_t end) {
    wick_steps_task task;
    begin_thread(argument, thread, &task);
    const ptrdiff_t tiles = task.s->problem.tiles;
    for (ptrdiff_t number = (ptrdiff_t)first; number < (ptrdiff_t)end; number++) {
        wick_begin_tile(&task, number / tiles, number % tiles);
        (task.s->recurrence->gradients ? run_backward : run_forward)(&task);
    }
}

/* A gradient that has no lanes is in one piece, to which every tile adds. */
static ptrdiff_t own_tiles(const wick_recurrence_schedule *s, int operand) {
    return wick_has_axis(s, operand, WICK_STATE_LANES) ? s->problem.tiles : 1;
}

/* Adds up a chunk of a tile of a gradient, in the order of the tasks. */
static void add_partials(wick_steps_task *task, int operand, ptrdiff_t own, ptrdiff_t tile) {
    const wick_recurrence_problem *p = &task->s->problem;
    const ptrdiff_t bytes = task->s->stages[operand].bytes;
    const ptrdiff_t end = wick_has_axis(task->s, operand, WICK_STATE_LANES) ? tile + 1 : p->tiles;
    char *total = memset(wick_stage_of(task, operand), 0, (size_t)bytes);
    for (ptrdiff_t sharer = 0; sharer < wick_count_sharers(p, operand); sharer++)
        for (ptrdiff_t each = tile; each < end; each++)
            wick_map_row(
                wick_recurrence_leaves_of(task->plan)->add[operand], NULL,
                bytes / task->s->recurrence->tracks[operand].size, total,
                partial_of(task, operand, wick_sharer(p, operand, own, sharer) * p->tiles + each),
                total);
    wick_empty_stage(task, operand, total);
}

static void run_sums(const void *argument, size_t thread, size_t first, size_t end) {
    const int operand = ((const job *)argument)->operand;
    wick_steps_task task;
    begin_thread(argument, thread, &task);
    const ptrdiff_t chunks = wick_chunks_of(task.s, operand), tiles = own_tiles(task.s, operand);
    for (ptrdiff_t piece = (ptrdiff_t)first; piece < (ptrdiff_t)end; piece++) {
        const ptrdiff_t own = piece / chunks / tiles, tile = piece / chunks % tiles;
        wick_begin_tile(&task, wick_sharer(&task.s->problem, operand, own, 0), tile);
        wick_begin_chunk(&task, piece % chunks);
        add_partials(&task, operand, own, tile);
    }
}

static size_t count_pieces(const wick_recurrence_schedule *s, int operand) {
    ptrdiff_t count = own_tiles(s, operand) * wick_chunks_of(s, operand);
    for (int axis = 0; axis < WICK_MAX_BATCH; axis++)
        count *= s->problem.strides[operand].batch[axis] ? s->problem.batch[axis] : 1;
    return (size_t)count;
}

wick_status wick_run_recurrence_cpu(const wick_plan *plan, const wick_run *run) {
    const wick_recurrence_schedule *s = wick_recurrence_state(plan);
    wick_share_work(plan->context, plan->threads, (size_t)wick_count_tasks(&s->problem), run_tasks,
                    &(job){plan, run, 0});
    for (uint32_t summed = s->summed; summed;) {
        const int i = take_first(&summed);
        wick_share_work(plan->context, plan->threads, count_pieces(s, i), run_sums,
                        &(job){plan, run, i});
    }
    return WICK_OK;
}
