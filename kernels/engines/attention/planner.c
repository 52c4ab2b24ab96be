/* The planner of a softmax that runs on tiles: what is the same for every device. */
#include <inttypes.h>

#include "schedule.h"

_Static_assert(sizeof(wick_attention) <= WICK_STATE_BYTES, "the state must fit in a plan");

enum {
    RUN_MULTIPLE = 128,
    COUNTED_QUERIES = 4096, /* of more, only so many are looked at */
    AT_ONCE = 64
};

void wick_attention_split_keys(wick_plan *plan, ptrdiff_t wanted, ptrdiff_t shortest) {
    wick_attention_problem *problem = &((wick_attention *)plan->state)->problem;
    const ptrdiff_t runs = wick_lesser(wanted, problem->keys / shortest);
    if (runs < 2)
        return;
    const bool is_double = wick_accessed(plan, WICK_ATTENTION_Q)->dtype == WICK_F64;
    const size_t size = is_double ? sizeof(double) : sizeof(float);
    problem->run_keys = wick_round_up(wick_pieces(problem->keys, runs), RUN_MULTIPLE);
    problem->runs = wick_pieces(problem->keys, problem->run_keys);
    const size_t slots = (size_t)(problem->units * problem->rows * problem->runs);
    problem->peaks = (int64_t)wick_reserve(plan, slots, size);
    problem->partials = (int64_t)wick_reserve(plan, (size_t)problem->value_dim + 1, slots * size);
    wick_reserve(plan, 1, WICK_LINE_BYTES); /* the merge reads whole vectors */
}

/* How many keys a query's bounds let it see, on average. If data sets those, it may be all. */
static double count_seen_keys(const wick_plan *plan) {
    const wick_attention *state = wick_attention_of(plan);
    const int64_t queries = state->problem.rows / state->problem.group, keys = state->problem.keys;
    const int64_t counted = wick_lesser(queries, COUNTED_QUERIES);
    static const wick_run no_data;
    static const ptrdiff_t no_steps[WICK_ATTENTION_ACCESSES];
    wick_walk walk;
    wick_begin_attention_walk(plan, &walk);
    walk.steps = no_steps;
    for (int i = 0; i < state->form->access_count; i++) {
        if (state->form->bounding >> i & 1 && wick_accessed(plan, i)->dtype)
            return (double)keys;
        walk.origins[i] = wick_origin_of(&no_data, 0);
    }
    double seen = 0;
    for (int64_t done = 0; done < counted; done += walk.count) {
        wick_row_bounds own[AT_ONCE];
        walk.count = wick_lesser(counted - done, AT_ONCE);
        if (state->form->query_loop >= 0)
            walk.at[state->form->query_loop] = done * (queries / counted);
        if (!state->form->bound(&walk, own))
            return (double)keys;
        for (int64_t i = 0; i < walk.count; i++) {
            const int64_t first = wick_greater(own[i].first, 0);
            const int64_t end = wick_lesser(wick_lesser(own[i].end, own[i].length), keys);
            seen += first < end ? (double)(end - first) : 0;
        }
    }
    return seen / (double)counted;
}

static wick_faults faults_of(const wick_plan *plan) {
    for (int i = WICK_ATTENTION_HOOKS_OWN; i < wick_attention_of(plan)->form->access_count; i++) {
        const wick_dtype dtype = wick_accessed(plan, i)->dtype;
        if (dtype >= WICK_U8 && dtype <= WICK_I64)
            return WICK_FAULTS_OF_DATA;
    }
    return WICK_FAULTS_OF_TEMPLATE;
}

static wick_status plan_attention(const wick_request *request, wick_plan *plan) {
    const wick_attention_problem *problem = &wick_attention_of(plan)->problem;
    WICK_TRY(wick_attention_describe(request, plan));
    plan->operations = 2 * count_seen_keys(plan) * (double)problem->units * (double)problem->rows *
                       ((double)problem->dim + (double)problem->value_dim);
    plan->faults = faults_of(plan);
    if (problem->pages[0] < problem->keys)
        plan->most_reads = (double)problem->units * (double)problem->keys *
                           (double)wick_greater(problem->dim, problem->value_dim);
    if (plan->device.type == WICK_CUDA)
        return wick_attention_plan_cuda(plan);
    wick_attention_plan_cpu(plan);
    return WICK_OK;
}

static wick_status run_attention(const wick_plan *plan, const wick_run *run) {
    return plan->device.type == WICK_CUDA ? wick_attention_run_cuda(plan, run)
                                          : wick_attention_run_cpu(plan, run);
}

static void explain(const wick_plan *plan, wick_text *text) {
    const wick_attention_problem *problem = &wick_attention_of(plan)->problem;
    wick_append(text, "rows:    %" PRId64 " for each of %" PRId64 " key heads\n", problem->rows,
                problem->units);
    wick_append(text, "keys:    %" PRId64, problem->keys);
    if (problem->pages[0] < problem->keys)
        wick_append(text, ", in pages of %" PRId64, problem->pages[0]);
    if (problem->runs > 1)
        wick_append(text, ", in %" PRId64 " runs, as there are few rows to share out",
                    problem->runs);
    wick_append(text, "\n");
    if (plan->device.type == WICK_CUDA)
        wick_attention_explain_cuda(plan, text);
    else
        wick_attention_explain_cpu(plan, text);
}

WICK_API const wick_planner wick_attention_planner = {.infer = wick_attention_infer,
                                                      .plan = plan_attention,
                                                      .run = run_attention,
                                                      .explain = explain};
