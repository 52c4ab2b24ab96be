/* A recurrence on CUDA. A block takes 32 lanes through all of the steps. */
#include "schedule.h"

_Static_assert(sizeof(wick_recurrence_call) <= 4096, "the most that a kernel can be passed");

enum {
    LEAST_IN_PART = 4,
    USUAL_PARTS = 8, /* a row has more only if that keeps it in registers */
    BLOCKS_PER_MULTIPROCESSOR = 8,
    MANY_OPERATIONS = 1 << 18 /* fewer take no longer than a launch, and share one general kernel */
};

/* What a kernel is specialised on, if rows are cut into equal parts that fit in registers. */
typedef struct known_rows {
    uint32_t parts, in_part;
    uint32_t dense; /* a bit for each operand whose rows are adjacent elements */
} known_rows;

static bool is_held(const wick_recurrence_schedule *s) {
    return s->in_part <= WICK_MOST_IN_PART;
}

/* The order of a fold's terms follows the parts, so those depend on nothing but the row's size. */
static void cut_rows(wick_recurrence_schedule *s) {
    const ptrdiff_t size = s->problem.sizes[WICK_STATE_ROW];
    const ptrdiff_t usual = wick_lesser(wick_pieces(size, LEAST_IN_PART), USUAL_PARTS);
    const ptrdiff_t needed = wick_lesser(wick_pieces(size, WICK_MOST_IN_PART), WICK_MOST_ROW_PARTS);
    s->parts = s->recurrence->is_ordered ? 1 : wick_greater(wick_greater(usual, needed), 1);
    s->in_part = wick_pieces(size, s->parts);
}

/* The elements of a task's share of a gradient. */
static ptrdiff_t share_of(const wick_recurrence_schedule *s, int operand) {
    ptrdiff_t count = wick_has_axis(s, operand, WICK_STATE_LANES) ? WICK_GPU_LANES : 1;
    for (int axis = 0; axis < WICK_STATE_LANES; axis++)
        if (wick_has_axis(s, operand, axis))
            count = wick_capped_product(count, s->problem.sizes[axis]);
    return count;
}

void wick_schedule_recurrence_cuda(wick_plan *plan, wick_recurrence_schedule *s) {
    wick_recurrence_problem *p = &s->problem;
    const wick_recurrence *r = s->recurrence;
    p->tiles = wick_pieces(p->sizes[WICK_STATE_LANES], WICK_GPU_LANES);
    cut_rows(s);
    plan->variant = is_held(s) ? "registers" : "workspace";
    s->copies += !is_held(s);
    s->blocks = wick_count_tasks(p);
    if (s->copies > 0)
        s->blocks = wick_lesser(s->blocks, (ptrdiff_t)wick_gpu_of(plan)->multiprocessors *
                                               BLOCKS_PER_MULTIPROCESSOR);
    const ptrdiff_t copy = wick_capped_product(s->parts * s->in_part, WICK_GPU_LANES);
    s->copies_at = wick_reserve(
        plan, (size_t)wick_capped_product(wick_capped_product(s->blocks, s->copies), copy),
        (size_t)r->tracks[r->first].size);
    for (int i = plan->op->input_count; r->gradients && i < wick_operand_count(plan->op); i++)
        s->partials[i] =
            wick_reserve(plan, (size_t)wick_capped_product(wick_count_tasks(p), share_of(s, i)),
                         (size_t)r->tracks[i].size);
}

static void write_constants(const void *data, wick_text *text) {
    const known_rows *known = data;
    wick_append(text, "#define WICK_KNOWN_ROWS %u, %u, %u\n", known->parts, known->in_part,
                known->dense);
}

static wick_status take_steps(const wick_plan *plan, const wick_run *run,
                              wick_recurrence_call *call) {
    static const char *const variants[2][2] = {{"steps_stored", "steps_held"},
                                               {"back_stored", "back_held"}};
    const wick_recurrence_schedule *s = wick_recurrence_state(plan);
    known_rows known = {(uint32_t)s->parts, (uint32_t)s->in_part, 0};
    for (int i = 0; i < wick_operand_count(plan->op); i++)
        if (call->data[i] && s->problem.strides[i].along[WICK_STATE_ROW] ==
                                 wick_dtype_bytes[plan->operands[i].dtype])
            known.dense |= 1u << i;
    wick_launch launch = {.variant = variants[s->recurrence->gradients > 0][is_held(s)],
                          .blocks = (uint64_t)s->blocks,
                          .threads = (unsigned)s->parts * WICK_GPU_LANES,
                          .arguments = (void *[]){call}};
    if (is_held(s) && s->parts * s->in_part == s->problem.sizes[WICK_STATE_ROW] &&
        plan->operations >= MANY_OPERATIONS)
        launch.constants = (wick_constants){&known, sizeof known, write_constants};
    return s->blocks > 0 ? wick_cuda_launch(plan, run, &launch) : WICK_OK;
}

wick_status wick_run_recurrence_cuda(const wick_plan *plan, const wick_run *run) {
    const wick_recurrence_schedule *s = wick_recurrence_state(plan);
    const uintptr_t workspace = (uintptr_t)run->workspace;
    wick_recurrence_call call = {s->problem, .rows = (char *)(workspace + s->copies_at),
                                 .row_copies = s->copies, .in_part = s->in_part};
    ptrdiff_t most = 0;
    for (int i = 0; i < wick_operand_count(plan->op); i++) {
        call.data[i] = plan->extents[i].bytes > 0 ? run->data[i] : NULL;
        if (s->recurrence->tracks[i].source < 0)
            continue;
        call.partial[i] = (char *)(workspace + s->partials[i]);
        call.counts[i] = wick_element_count(&plan->operands[i]);
        most = wick_greater(most, call.counts[i]);
    }
    const wick_launch gather = {.variant = "gather",
                                .blocks = (uint64_t)wick_pieces(most, WICK_GATHERING_THREADS),
                                .threads = WICK_GATHERING_THREADS,
                                .arguments = (void *[]){&call}};
    WICK_TRY(take_steps(plan, run, &call));
    return most > 0 ? wick_cuda_launch(plan, run, &gather) : WICK_OK;
}
