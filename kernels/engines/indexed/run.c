/* Running an indexed op on the CPU: sharing its tiles among threads. */
#include "map/map.h"
#include "tiles.h"

typedef struct job {
    const wick_plan *plan;
    char *workspace;
    bool is_in_place;
    uint64_t origins[WICK_MAX_ACCESSES], pads[WICK_MAX_ACCESSES];
    wick_word paddings[WICK_MAX_ACCESSES];

    /* The stray index of the earliest task that has one. */
    atomic_flag is_locked;
    size_t failed_task;
    wick_stray_index stray;
} job;

/* Moves to the next block of the serial axes, or of the others; or wraps, and returns false. */
static bool advance(const wick_indexed_schedule *s, bool is_serial, int64_t *corner) {
    for (int turn = 0; turn < s->axes.rank; turn++) {
        const wick_axis *axis = &s->axes.at[s->order[turn]];
        int64_t *at = &corner[s->order[turn]];
        if (wick_is_serial(axis) != is_serial)
            continue;
        *at += s->blocks[s->order[turn]];
        if (*at < axis->size)
            return true;
        *at = 0;
    }
    return false;
}

static bool run_at(const job *j, wick_indexed_tile *tile) {
    const int64_t *corner = tile->corner;
    const wick_indexed_schedule *s = tile->schedule;
    for (int i = 0; i < s->nest->access_count; i++) {
        uint64_t origin = j->origins[i];
        for (int axis = 0; axis < s->axes.rank; axis++)
            origin += (uint64_t)corner[axis] * (uint64_t)s->axes.at[axis].strides[i];
        tile->walk.origins[i] = origin;
    }
    for (int axis = 0; axis < s->axes.rank; axis++)
        if (wick_loop_of(&s->axes.at[axis]) >= 0)
            tile->walk.at[wick_loop_of(&s->axes.at[axis])] = corner[axis];
    tile->columns = wick_lesser(s->axes.at[0].size - corner[0], s->blocks[0]);
    tile->rows = wick_lesser(s->axes.at[1].size - corner[1], s->blocks[1]);
    return wick_run_indexed_tile(tile);
}

static void report(job *j, size_t task, wick_stray_index stray) {
    while (atomic_flag_test_and_set_explicit(&j->is_locked, memory_order_acquire))
        continue;
    if (task < j->failed_task) {
        j->failed_task = task;
        j->stray = stray;
    }
    atomic_flag_clear_explicit(&j->is_locked, memory_order_release);
}

static char *workspace_of(const job *j, size_t thread) {
    const wick_indexed_schedule *s = wick_indexed_state(j->plan);
    return s->per_thread ? j->workspace + s->threads + thread * s->per_thread : NULL;
}

/* Tasks are numbered along the axes in the schedule's order. */
static void find_task(const wick_indexed_schedule *s, size_t task, int64_t *corner) {
    int64_t counts[WICK_MAX_RANK], position[WICK_MAX_RANK];
    for (int turn = 0, i = s->axes.rank; i-- > 0; turn++)
        counts[i] = wick_blocks_of(s, s->order[turn]);
    wick_unravel((int64_t)task, s->axes.rank, counts, position);
    for (int turn = 0, i = s->axes.rank; i-- > 0; turn++)
        corner[s->order[turn]] = position[i] * s->blocks[s->order[turn]];
}

static void run_tasks(const void *argument, size_t thread, size_t first, size_t end) {
    job *j = *(job *const *)argument;
    const wick_indexed_schedule *s = wick_indexed_state(j->plan);
    wick_indexed_tile tile = {.plan = j->plan,
                              .schedule = s,
                              .indirect.paddings = j->paddings,
                              .workspace = workspace_of(j, thread),
                              .is_in_place = j->is_in_place,
                              .walk = {.params = j->plan->params,
                                       .values = s->values,
                                       .strides = s->strides,
                                       .pads = j->pads}};
    int64_t *corner = tile.corner;
    if (first > 0)
        find_task(s, first, corner);
    for (size_t task = first; task < end;) {
        if (!run_at(j, &tile)) {
            report(j, task, tile.walk.stray);
            break;
        }
        if (s->nest->updated < 0 || !advance(s, true, corner)) {
            advance(s, false, corner);
            task++;
        }
    }
    if (j->plan->streams)
        j->plan->context->movers->fence();
}

/* Gives each padded access a row of its padding, for its pointers to lead to. */
static void fill_pads(job *j) {
    const wick_indexed_schedule *s = wick_indexed_state(j->plan);
    const int64_t bytes = s->pad.end - s->pad.first;
    s->nest->paddings(j->plan->params, s->values, j->paddings);
    char *row = j->workspace + s->pads;
    for (int i = 0; i < s->nest->access_count; i++) {
        const int size = (int)s->nest->accesses[i].size;
        if (!s->nest->accesses[i].is_padded)
            continue;
        j->plan->context->movers->move[wick_log2(size)](
            (wick_grid){row, 0, size}, (wick_grid){(char *)&j->paddings[i], 0, 0}, 1, bytes / size);
        j->pads[i] = (uintptr_t)(row - s->pad.first);
        row += bytes;
    }
}

static wick_status refuse_stray(const wick_plan *plan, wick_stray_index stray) {
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    const int operand =
        stray.access == 0 ? s->nest->updated : s->nest->accesses[stray.access].operand;
    const int axis = (int)s->starts[operand][stray.slot];
    return wick_refuse_index(plan->op,
                             (int64_t[]){operand, axis < 0 ? 0 : axis,
                                         wick_slot_size(s, stray.access, stray.slot), stray.index});
}

static wick_status run_points(const wick_plan *plan, const wick_run *run) {
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    job j = {.plan = plan,
             .workspace = run->workspace,
             .is_in_place = wick_is_in_place(plan, run) && wick_indexed_row_axis(s) >= 0,
             .is_locked = ATOMIC_FLAG_INIT,
             .failed_task = SIZE_MAX};
    wick_indexed_origins(plan, run, j.origins);
    if (s->method == WICK_BY_ROWS)
        fill_pads(&j);
    for (int thread = 0; s->is_tabulated && thread < plan->threads; thread++)
        wick_clear_table(s, workspace_of(&j, (size_t)thread));
    wick_share_work(plan->context, plan->threads, s->tasks, run_tasks, &(job *){&j});
    return j.failed_task == SIZE_MAX ? WICK_OK : refuse_stray(plan, j.stray);
}

/* Runs a leaf as a map of its own, so that it gets a map's layouts and threads. */
static void convert(const wick_plan *plan, wick_map_kernel *kernel, const wick_tensor *x,
                    void *from, const wick_tensor *y, void *to) {
    wick_map map;
    wick_lay_out(&map.layout, (const wick_tensor *[]){x, y}, 1, 2);
    wick_schedule_map(&map, plan->context,
                      (wick_map_leaf){kernel, .cost = 8, .is_copy = x->dtype == y->dtype});
    wick_run_map(&map, NULL, (void *[]){from, to});
}

wick_status wick_indexed_run_cpu(const wick_plan *plan, const wick_run *run) {
    const wick_indexed_schedule *s = wick_indexed_state(plan);
    const int x = s->nest->updated, out = plan->op->input_count;
    void *target = wick_is_widened(plan) ? run->workspace + s->sums : run->data[out];
    if (x >= 0 && run->data[x] != target)
        convert(plan, s->leaves->enter, &plan->operands[x], run->data[x], &s->target, target);
    if (s->axes.count > 0)
        WICK_TRY(run_points(plan, run));
    if (wick_is_widened(plan))
        convert(plan, s->leaves->leave, &s->target, target, &plan->operands[out], run->data[out]);
    return WICK_OK;
}
