/* Attention's planner: how it splits keys, cuts tiles and lays out its workspace. */
#include <inttypes.h>
#include <math.h>

#include "driver.h"
#include "engine.h"

_Static_assert(sizeof(wick_attention) <= WICK_STATE_BYTES, "the state must fit in a plan");

enum {
    SPAN_ROWS = 48,    /* whole tiles of the microkernel, unless whole panels need more */
    TASK_SPANS = 16,   /* the most that share one pass over the keys */
    KEY_MULTIPLE = 48, /* whole tiles, vectors and words */
    FEWEST_KEYS = 3 * KEY_MULTIPLE, /* in a block, to repay rescaling the sums */
    MOST_KEYS = 6 * KEY_MULTIPLE,
    ALONG_KEYS = 512, /* more, so that their streams are long */
    RUN_MULTIPLE = 128,
    CPU_TASKS = 32, /* keys are split until there are this many, whatever the thread count */
    CPU_RUN_KEYS = 512
};

void wick_attention_split_keys(wick_plan *plan, ptrdiff_t wanted, ptrdiff_t shortest) {
    wick_attention_problem *problem = &((wick_attention *)plan->state)->problem;
    const ptrdiff_t runs = wick_lesser(wanted, problem->keys / shortest);
    if (runs < 2)
        return;
    const size_t size = plan->signature->dtypes[0] == WICK_F64 ? sizeof(double) : sizeof(float);
    problem->run_keys = wick_round_up(wick_pieces(problem->keys, runs), RUN_MULTIPLE);
    problem->runs = wick_pieces(problem->keys, problem->run_keys);
    const size_t slots = (size_t)(problem->units * problem->rows * problem->runs);
    problem->peaks = (int64_t)wick_reserve(plan, slots, size);
    problem->partials = (int64_t)wick_reserve(plan, (size_t)problem->value_dim + 1, slots * size);
    wick_reserve(plan, 1, WICK_LINE_BYTES); /* the merge reads whole vectors */
}

static ptrdiff_t pitch_for(ptrdiff_t columns, ptrdiff_t size) {
    const ptrdiff_t most = PTRDIFF_MAX / 2 / size; /* an operand with stride 0 can be longer */
    return wick_odd_pitch(wick_lesser(columns, most) * size);
}

/* With few rows the speed is that of memory, so nothing is packed. Products of narrow factors are
 * scaled only once they are summed, and with an extreme scale they could leave f32's range. */
static void choose_microkernels(const wick_plan *plan, const wick_attention_problem *problem,
                                wick_attention_tiling *tiling) {
    const wick_dtype q = plan->operands[WICK_ATTENTION_Q].dtype;
    const wick_dtype cached = plan->operands[WICK_ATTENTION_K].dtype;
    const wick_dtype precision = wick_precision_of(plan), real = tiling->kernels->dtype;
    tiling->scoring = tiling->gathering = tiling->kernels;
    if (tiling->is_along)
        return;
    if (wick_is_plain_scale(fabs(problem->scale)))
        tiling->scoring = wick_choose_microkernel(
            plan->context, (wick_factors){.a = cached, .b = q, .precision = precision});
    tiling->gathering = wick_choose_microkernel(
        plan->context, (wick_factors){.a = real, .b = cached, .precision = precision});
}

static void choose_staging(const wick_plan *plan, const wick_attention_problem *problem,
                           wick_attention_tiling *tiling) {
    const wick_microkernel *kernels = tiling->kernels;
    const wick_dtype dtype = plan->operands[WICK_ATTENTION_K].dtype;
    const ptrdiff_t size = wick_dtype_bytes[dtype];
    const bool is_strided = problem->strides[WICK_ATTENTION_K].column != size;
    const ptrdiff_t kr = tiling->scoring->kr;
    const bool has_words = kr == 1 || (!is_strided && problem->dim % kr == 0);
    tiling->stages_keys = tiling->is_along ? is_strided || !kernels->dots[dtype]
                                           : dtype != tiling->scoring->dtype || !has_words;
    tiling->stages_values = problem->strides[WICK_ATTENTION_V].column != size ||
                            problem->value_dim % kernels->lanes != 0 || !kernels->multiply[dtype] ||
                            !tiling->is_along;
}

static void choose_threads(wick_plan *plan, const wick_attention_problem *problem,
                           wick_attention_tiling *tiling) {
    const ptrdiff_t spans = wick_pieces(problem->rows, tiling->span_rows);
    const double vectors = (double)problem->units * (double)problem->keys *
                           (double)(problem->dim + problem->value_dim) / (double)tiling->lanes;
    const double cycles = vectors * ((double)problem->rows / 2 + 1);
    const ptrdiff_t most = problem->units * problem->runs * spans;
    plan->threads = (int)wick_lesser(wick_threads_worth(plan->context, cycles), most);

    /* A task's queries and sums take about half of the L2 cache. But each thread should have
     * several tasks, as under a causal mask they are unequal. */
    const ptrdiff_t room = plan->context->caches.second / 4 / SPAN_ROWS;
    const ptrdiff_t fitting =
        wick_lesser(room / tiling->query_pitch, room / tiling->value_pitch) + 1;
    ptrdiff_t shared = wick_lesser(spans, wick_lesser(fitting, TASK_SPANS));
    while (shared > 1 && plan->threads > 1 &&
           problem->units * problem->runs * wick_pieces(spans, shared) / 8 < plan->threads)
        shared /= 2;
    tiling->task_rows = shared * tiling->span_rows;
    tiling->row_tasks = wick_pieces(spans, shared);
}

static void reserve_buffers(wick_plan *plan, const wick_attention_problem *problem,
                            wick_attention_tiling *tiling) {
    const size_t size = (size_t)tiling->kernels->size, keys = (size_t)tiling->block_keys;
    const size_t span = (size_t)wick_round_up(tiling->span_rows, tiling->lanes);
    const size_t rows = span * (size_t)(tiling->task_rows / tiling->span_rows);
    const size_t query = (size_t)tiling->query_pitch, value = (size_t)tiling->value_pitch;
    const wick_microkernel *gathering = tiling->gathering;
    const bool packs = gathering != tiling->kernels;
    const size_t packed =
        (size_t)wick_round_up(tiling->value_pitch, gathering->nr * gathering->size);
    const size_t start = plan->workspace;
    tiling->queries = wick_reserve(plan, rows, query) - start;
    tiling->sums = wick_reserve(plan, rows, value) - start;
    tiling->peaks = wick_reserve(plan, rows, size) - start;
    tiling->totals = wick_reserve(plan, rows, size) - start;
    tiling->keys = wick_reserve(plan, tiling->stages_keys ? keys : 0, query) - start;
    tiling->values =
        wick_reserve(plan, tiling->stages_values ? keys : 0, packs ? packed : value) - start;
    tiling->scores = wick_reserve(plan, span, keys * size) - start;
    const bool has_mask = plan->operands[WICK_ATTENTION_MASK].dtype != WICK_NO_DTYPE;
    tiling->biases = wick_reserve(plan, has_mask ? span : 0, keys * size) - start;
    const size_t line = (size_t)pitch_for((ptrdiff_t)keys + problem->runs, (ptrdiff_t)size);
    tiling->scratch = wick_reserve(plan, span, line > query ? line : query) - start;
    const bool hides = has_mask || problem->first_reach < problem->keys || packs;
    const size_t most_keys = (size_t)wick_lesser(tiling->block_keys, problem->keys);
    tiling->earlier = wick_reserve(plan, hides ? (size_t)tiling->span_rows : 0, value) - start;
    tiling->zeros = wick_reserve(plan, hides, value) - start;
    tiling->finite = wick_reserve(plan, hides ? most_keys : 0, value) - start;
    tiling->finite_panels = wick_reserve(plan, packs ? keys : 0, packed) - start;
    tiling->start = start;
    tiling->thread_bytes = plan->workspace - start;
    wick_reserve(plan, (size_t)plan->threads - 1, tiling->thread_bytes);
}

/* As many as keep a span's scores in the L1 cache, if they are f32. */
static ptrdiff_t keys_in_block(const wick_context *context, ptrdiff_t span_rows) {
    const ptrdiff_t fitting = context->caches.first / (span_rows * (ptrdiff_t)sizeof(float));
    return fitting < FEWEST_KEYS ? FEWEST_KEYS
                                 : wick_lesser(fitting / KEY_MULTIPLE * KEY_MULTIPLE, MOST_KEYS);
}

static void plan_cpu(wick_plan *plan, wick_attention_problem *problem,
                     wick_attention_tiling *tiling) {
    tiling->kernels = wick_microkernel_for(plan->context, plan->signature->dtypes[0]);
    const ptrdiff_t size = tiling->kernels->size;
    const ptrdiff_t lanes = plan->context->movers->vector_bytes / size;
    tiling->lanes = lanes > tiling->kernels->lanes ? lanes : tiling->kernels->lanes;
    tiling->is_along = problem->rows < tiling->lanes || problem->rows <= 2 * WICK_MR;
    const ptrdiff_t span_rows = wick_round_up(SPAN_ROWS, tiling->kernels->nr);
    tiling->span_rows = wick_lesser(problem->rows, span_rows);
    tiling->block_keys = tiling->is_along ? ALONG_KEYS : keys_in_block(plan->context, span_rows);
    tiling->query_pitch = pitch_for(problem->dim, size);
    tiling->value_pitch = pitch_for(problem->value_dim + 1, size);
    const ptrdiff_t tasks = problem->units * wick_pieces(problem->rows, tiling->span_rows);
    wick_attention_split_keys(plan, wick_pieces(CPU_TASKS, wick_greater(tasks, 1)), CPU_RUN_KEYS);
    choose_microkernels(plan, problem, tiling);
    choose_staging(plan, problem, tiling);
    choose_threads(plan, problem, tiling);
    reserve_buffers(plan, problem, tiling);
    plan->target = tiling->scoring->target;
    plan->variant = tiling->is_along ? "few queries" : "tiled";
    for (int i = WICK_ATTENTION_K; i <= WICK_ATTENTION_V; i++)
        if (plan->operands[i].shape[plan->operands[i].rank - 1] > 1 &&
            problem->strides[i].column != wick_dtype_bytes[plan->operands[i].dtype])
            wick_mark_slow(plan, i, "is staged, as its last axis is strided");
}

/* The two products, over the keys that each row may see. */
static double count_operations(const wick_attention_problem *problem) {
    const int64_t queries = problem->rows / problem->group;
    const double keys = (double)problem->keys, first = (double)problem->first_reach;
    const double blind = fmin(fmax(-first, 0), (double)queries); /* queries that see no key */
    const double rising = fmin(fmax(keys - first, blind), (double)queries); /* or not all */
    const double pairs =
        (rising - blind) * (first + (blind + rising - 1) / 2) + ((double)queries - rising) * keys;
    return 2 * pairs * (double)problem->units * (double)problem->group *
           ((double)problem->dim + (double)problem->value_dim);
}

static wick_status plan_attention(const wick_request *request, wick_plan *plan) {
    wick_attention *state = (wick_attention *)plan->state;
    wick_attention_describe(request, plan, &state->problem);
    plan->operations = count_operations(&state->problem);
    if (plan->device.type == WICK_CUDA)
        return wick_attention_plan_cuda(plan);
    plan_cpu(plan, &state->problem, &state->tiling);
    return WICK_OK;
}

static wick_status run_attention(const wick_plan *plan, const wick_run *run) {
    if (plan->device.type == WICK_CUDA)
        return wick_attention_run_cuda(plan, run);
    wick_attention_run_cpu(plan, run);
    return WICK_OK;
}

static void explain(const wick_plan *plan, wick_text *text) {
    const wick_attention *state = (const wick_attention *)plan->state;
    const wick_attention_problem *problem = &state->problem;
    const wick_attention_tiling *tiling = &state->tiling;
    wick_append(text, "rows:    %" PRId64 " for each of %" PRId64 " key heads\n", problem->rows,
                problem->units);
    wick_append(text, "keys:    %" PRId64, problem->keys);
    if (problem->runs > 1)
        wick_append(text, ", in %" PRId64 " runs, as there are few rows to share out",
                    problem->runs);
    wick_append(text, "\n");
    if (plan->device.type == WICK_CUDA) {
        wick_attention_explain_cuda(plan, text);
        return;
    }
    wick_append(text, "tiles:   %td rows by %td keys, with keys %s and values %s\n",
                tiling->span_rows, tiling->block_keys, tiling->stages_keys ? "staged" : "in place",
                tiling->stages_values ? "staged" : "in place");
    wick_append(text, "using:   %s for the scores, and %s for the values\n",
                tiling->scoring->instruction, tiling->gathering->instruction);
}

const wick_planner wick_attention_planner = {.infer = wick_attention_infer,
                                             .plan = plan_attention,
                                             .run = run_attention,
                                             .explain = explain};
