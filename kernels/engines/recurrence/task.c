/* Finding a task's part of each operand, and moving it to a stage or from one. */
#include "task.h"

void wick_begin_tile(wick_steps_task *task, ptrdiff_t position, ptrdiff_t tile) {
    const wick_recurrence_schedule *s = task->s;
    const int64_t *sizes = s->problem.sizes;
    const ptrdiff_t lanes = wick_lesser(sizes[WICK_STATE_LANES] - tile * s->width, s->width);
    task->number = position * s->problem.tiles + tile;
    for (int i = 0; position != task->position && i < wick_operand_count(task->plan->op); i++)
        task->offsets[i] = wick_batch_offset(&s->problem, i, position);
    task->position = position;
    task->first_lane = tile * s->width;
    task->tile.size = task->counts[WICK_STATE_ROW] = sizes[WICK_STATE_ROW];
    task->counts[WICK_STATE_LANES] = lanes;
    task->tile.lanes = wick_round_up(lanes, wick_recurrence_leaves_of(task->plan)->block);
    task->tile.words = s->problem.words;
    task->direct = s->direct & (lanes < task->tile.lanes ? ~s->has[WICK_STATE_LANES] : ~0u);
    wick_begin_chunk(task, 0);
}

void wick_begin_chunk(wick_steps_task *task, ptrdiff_t chunk) {
    const wick_recurrence_problem *p = &task->s->problem;
    task->chunk = chunk;
    task->tile.steps = task->counts[WICK_STEPS] =
        wick_lesser(p->sizes[WICK_STEPS] - chunk * p->chunk, p->chunk);
}

static void convert(wick_map_kernel *kernel, wick_grid to, wick_grid from, ptrdiff_t rows,
                    ptrdiff_t columns) {
    wick_tile tile;
    tile.rows = (size_t)rows;
    tile.columns = (size_t)columns;
    tile.params = NULL;
    tile.stream = false;
    tile.operands[0] = (wick_rows){from.data, from.pitch, 1};
    tile.operands[1] = (wick_rows){to.data, to.pitch, 1};
    kernel(&tile);
}

static void move_layer(const wick_steps_task *task, int operand, wick_grid near, wick_grid far,
                       ptrdiff_t rows, ptrdiff_t columns) {
    const wick_movers *movers = task->plan->context->movers;
    wick_map_kernel *kernel = wick_recurrence_leaves_of(task->plan)->convert[operand];
    const ptrdiff_t size = wick_dtype_bytes[task->plan->operands[operand].dtype];
    const bool is_input = operand < task->plan->op->input_count;
    const wick_grid narrow = {task->scratch + task->s->narrow_at, near.pitch, size};
    if (!kernel) {
        wick_move_grid(movers, size, is_input ? near : far, is_input ? far : near, rows, columns);
    } else if (is_input) {
        convert(kernel, near, wick_make_adjacent(movers, narrow, far, rows, columns), rows,
                columns);
    } else {
        convert(kernel, far.step == size ? far : narrow, near, rows, columns);
        if (far.step != size)
            wick_move_grid(movers, size, far, narrow, rows, columns);
    }
}

/* As a stack of grids, whose columns are the innermost axis that the operand has. */
static void move(const wick_steps_task *task, int operand, char *stage) {
    const wick_recurrence_schedule *s = task->s;
    const int64_t *strides = s->problem.strides[operand].along;
    struct side {
        ptrdiff_t count, near, far;
    } sides[WICK_RECURRENCE_AXES] = {
        {1, (ptrdiff_t)s->recurrence->tracks[operand].size, 0}, {1, 0, 0}, {1, 0, 0}};
    for (int axis = WICK_RECURRENCE_AXES, found = 0; axis-- > 0;)
        if (wick_has_axis(s, operand, axis))
            sides[found++] =
                (struct side){task->counts[axis], s->stages[operand].strides[axis], strides[axis]};
    char *data = wick_direct_strip(task, operand).data;
    for (ptrdiff_t layer = 0; layer < sides[2].count && sides[1].count > 0; layer++)
        move_layer(task, operand,
                   (wick_grid){stage + layer * sides[2].near, sides[1].near, sides[0].near},
                   (wick_grid){data + layer * sides[2].far, sides[1].far, sides[0].far},
                   sides[1].count, sides[0].count);
}

wick_strip wick_fill_stage(const wick_steps_task *task, int operand, char *stage) {
    const bool has_elements = task->plan->extents[operand].bytes > 0;
    const bool is_ragged = task->counts[WICK_STATE_LANES] < task->tile.lanes &&
                           wick_has_axis(task->s, operand, WICK_STATE_LANES);
    if (!has_elements || is_ragged)
        memset(stage, 0, (size_t)task->s->stages[operand].bytes);
    if (has_elements)
        move(task, operand, stage);
    return wick_staged_strip(task, operand, stage);
}

void wick_empty_stage(const wick_steps_task *task, int operand, char *stage) {
    if (task->plan->extents[operand].bytes > 0)
        move(task, operand, stage);
}
