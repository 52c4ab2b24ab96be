/* How a CPU takes a recurrence: the lanes of a tile, what is staged, and the workspace. */
#include "task.h"

enum {
    TILE_BYTES = 8192, /* of the state, unless one block has more */
    MOST_BLOCKS = 8
};

/* The partial sums of a backward op follow its tiles, which must therefore ignore the threads. */
static ptrdiff_t choose_width(const wick_plan *plan, const wick_recurrence_schedule *s) {
    const wick_recurrence_problem *p = &s->problem;
    const ptrdiff_t block = wick_recurrence_leaves_of(plan)->block;
    const ptrdiff_t blocks = wick_greater(wick_pieces(p->sizes[WICK_STATE_LANES], block), 1);
    const ptrdiff_t fitting = TILE_BYTES / s->recurrence->tracks[s->recurrence->first].size /
                              block / wick_greater(p->sizes[WICK_STATE_ROW], 1);
    ptrdiff_t most = wick_lesser(fitting, MOST_BLOCKS);
    if (!s->recurrence->gradients && p->batch_count < plan->threads)
        most = wick_lesser(most, blocks / plan->threads);
    return block * wick_even_piece(blocks, wick_greater(most, 1));
}

static size_t take(wick_recurrence_schedule *s, ptrdiff_t bytes) {
    const size_t offset = s->thread_bytes;
    s->thread_bytes += (size_t)wick_round_up(bytes, WICK_LINE_BYTES);
    return offset;
}

/* Rows of several blocks get an odd pitch, as a kernel reads only one block of each. */
static void lay_out_stage(wick_recurrence_schedule *s, int operand, ptrdiff_t block) {
    wick_track_stage *stage = &s->stages[operand];
    const ptrdiff_t counts[] = {s->problem.chunk, s->problem.sizes[WICK_STATE_ROW], s->width};
    stage->bytes = (ptrdiff_t)s->recurrence->tracks[operand].size;
    for (int axis = WICK_RECURRENCE_AXES; axis-- > 0;) {
        stage->strides[axis] = stage->bytes;
        if (wick_has_axis(s, operand, axis))
            stage->bytes = wick_capped_product(stage->bytes, counts[axis]);
        if (wick_has_axis(s, operand, axis) && axis == WICK_STATE_LANES && s->width > block)
            stage->bytes = wick_odd_pitch(stage->bytes);
    }
    stage->bytes = wick_round_up(stage->bytes, WICK_LINE_BYTES);
    stage->offset = take(s, stage->bytes);
}

static bool can_be_direct(const wick_plan *plan, const wick_recurrence_schedule *s, int operand) {
    const ptrdiff_t size = (ptrdiff_t)s->recurrence->tracks[operand].size;
    const int64_t *strides = s->problem.strides[operand].along;
    const bool has_lanes = wick_has_axis(s, operand, WICK_STATE_LANES);
    if (plan->extents[operand].bytes == 0 ||
        wick_dtype_bytes[plan->operands[operand].dtype] != size)
        return false;
    if (s->recurrence->tracks[operand].source >= 0 && !(has_lanes && wick_varies(s, operand)))
        return false;
    return has_lanes
               ? strides[WICK_STATE_LANES] == size
               : !wick_has_axis(s, operand, WICK_STATE_ROW) || strides[WICK_STATE_ROW] == size;
}

static bool is_summed(const wick_plan *plan, const wick_recurrence_schedule *s, int operand) {
    return s->recurrence->tracks[operand].source >= 0 && plan->extents[operand].bytes > 0 &&
           (wick_count_sharers(&s->problem, operand) != 1 ||
            (!wick_has_axis(s, operand, WICK_STATE_LANES) && s->problem.tiles != 1));
}

static void route(wick_plan *plan, wick_recurrence_schedule *s, int operand) {
    lay_out_stage(s, operand, wick_recurrence_leaves_of(plan)->block);
    if (is_summed(plan, s, operand)) {
        const ptrdiff_t count =
            wick_capped_product(wick_count_tasks(&s->problem), wick_chunks_of(s, operand));
        s->summed |= 1u << operand;
        s->partials[operand] = wick_reserve(plan, (size_t)count, (size_t)s->stages[operand].bytes);
    } else if (can_be_direct(plan, s, operand)) {
        s->direct |= 1u << operand;
    }
}

void wick_schedule_recurrence_cpu(wick_plan *plan, wick_recurrence_schedule *s) {
    wick_recurrence_problem *p = &s->problem;
    const double state = (double)p->batch_count * (double)p->sizes[WICK_STATE_ROW] *
                         (double)p->sizes[WICK_STATE_LANES];
    const double step = wick_cycles_per_element(plan->context, plan->signature->cost, 4);
    plan->threads = wick_threads_worth(plan->context, state * step * (double)p->sizes[WICK_STEPS]);
    s->width = choose_width(plan, s);
    p->tiles = wick_pieces(p->sizes[WICK_STATE_LANES], s->width);
    plan->threads = (int)wick_greater(wick_lesser(plan->threads, wick_count_tasks(p)), 1);
    plan->variant = "lanes";
    s->summed = s->direct = 0;
    s->thread_bytes = 0;
    ptrdiff_t most_narrow = 0;
    for (int i = 0; i < wick_operand_count(plan->op); i++) {
        route(plan, s, i);
        if (wick_recurrence_leaves_of(plan)->convert[i])
            most_narrow = wick_greater(most_narrow, s->stages[i].bytes);
    }
    s->narrow_at = take(s, most_narrow);
    s->flags_at = take(s, s->width);
    s->copies_at = take(s, wick_capped_product(s->copies, s->stages[s->recurrence->first].bytes));
    s->threads_at = wick_reserve(plan, (size_t)plan->threads, s->thread_bytes);
}
