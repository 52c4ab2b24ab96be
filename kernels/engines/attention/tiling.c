/* How a CPU cuts a softmax into tiles, and lays out its workspace. */
#include <math.h>

#include "quantized.h"
#include "task.h"

enum {
    SPAN_ROWS = 48,    /* whole tiles of the microkernel, unless whole panels need more */
    TASK_SPANS = 16,   /* the most that share one pass over the keys */
    KEY_MULTIPLE = 48, /* whole tiles, vectors and words */
    FEWEST_KEYS = 3 * KEY_MULTIPLE, /* in a block, to repay rescaling the sums */
    MOST_KEYS = 6 * KEY_MULTIPLE,
    ALONG_KEYS = 512, /* more, so that their streams are long */
    TASKS = 32,       /* keys are split until there are this many, whatever the thread count */
    RUN_KEYS = 512
};

static ptrdiff_t pitch_for(ptrdiff_t columns, ptrdiff_t size) {
    const ptrdiff_t most = PTRDIFF_MAX / 2 / size; /* an operand with stride 0 can be longer */
    return wick_odd_pitch(wick_lesser(columns, most) * size);
}

/* With few rows the speed is that of memory, so nothing is packed. Products of narrow factors are
 * scaled only once they are summed, and with an extreme scale they could leave f32's range. */
static void choose_microkernels(const wick_plan *plan, const wick_attention_problem *problem,
                                wick_attention_tiling *tiling) {
    const wick_tensor *k = wick_accessed(plan, WICK_ATTENTION_K);
    const wick_tensor *v = wick_accessed(plan, WICK_ATTENTION_V);
    const wick_dtype q = wick_accessed(plan, WICK_ATTENTION_Q)->dtype;
    const wick_dtype precision = wick_precision_of(plan), real = tiling->kernels->dtype;
    tiling->scoring = tiling->gathering = tiling->kernels;
    if (tiling->is_along)
        return;
    if (wick_is_plain_scale(fabs(problem->scale)) && !k->format)
        tiling->scoring = wick_choose_microkernel(
            plan->context, (wick_factors){.a = k->dtype, .b = q, .precision = precision});
    if (problem->value_dim > 0)
        tiling->gathering = wick_choose_microkernel(
            plan->context, (wick_factors){.a = real, .b = v->dtype, .precision = precision});
}

static bool is_strided(const wick_plan *plan, int access) {
    const wick_tensor *x = wick_accessed(plan, access);
    return !x->format &&
           wick_attention_of(plan)->problem.strides[access].column != wick_dtype_bytes[x->dtype];
}

/* Null if the keys, or the values, must be staged for them. */
static const wick_line_kernels *line_kernels(const wick_plan *plan, int which) {
    const wick_format *format = wick_accessed(plan, WICK_ATTENTION_K + which)->format;
    if (!format)
        return is_strided(plan, WICK_ATTENTION_K + which)
                   ? NULL
                   : wick_attention_leaves_of(plan)->lines[which];
    return ((const wick_format_readers *)wick_best_code(format->readers, plan->context->features)
                ->table)
        ->lines;
}

static void choose_staging(const wick_plan *plan, const wick_attention_problem *problem,
                           wick_attention_tiling *tiling) {
    const wick_microkernel *kernels = tiling->kernels;
    const wick_tensor *k = wick_accessed(plan, WICK_ATTENTION_K);
    const wick_tensor *v = wick_accessed(plan, WICK_ATTENTION_V);
    const bool takes_lines = tiling->is_along && kernels->dtype == WICK_F32 &&
                             (problem->dim | problem->value_dim) % WICK_LINE_COLUMNS == 0;
    for (int i = 0; i < 3; i++)
        tiling->lines[i] = !takes_lines ? NULL
                           : i < 2      ? line_kernels(plan, i)
                                        : wick_attention_leaves_of(plan)->lines[i];
    const bool is_apart = k->format || is_strided(plan, WICK_ATTENTION_K);
    if (takes_lines) {
        tiling->stages_keys = !tiling->lines[0];
        tiling->stages_values = !tiling->lines[1];
    } else if (tiling->is_along) {
        tiling->stages_keys = is_apart || !kernels->dots[k->dtype];
        tiling->stages_values = v->format || is_strided(plan, WICK_ATTENTION_V) ||
                                problem->value_dim % kernels->lanes || !kernels->multiply[v->dtype];
    } else {
        const ptrdiff_t kr = tiling->scoring->kr;
        tiling->stages_keys = k->format || k->dtype != tiling->scoring->dtype ||
                              problem->pages[0] < problem->keys ||
                              (kr > 1 && (is_apart || problem->dim % kr));
        tiling->stages_values = true;
    }
}

static void choose_threads(wick_plan *plan, const wick_attention_problem *problem,
                           wick_attention_tiling *tiling) {
    const ptrdiff_t spans = wick_pieces(problem->rows, tiling->span_rows);
    const double vectors = plan->operations / 2 / (double)problem->rows / (double)tiling->lanes;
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

/* A table serves a whole task, or for a pair one tile. A stage holds a tile as its scores lie. */
static void reserve_inputs(wick_plan *plan, size_t span, size_t rows,
                           wick_attention_tiling *tiling) {
    const wick_attention *state = wick_attention_of(plan);
    const wick_attention_form *form = state->form;
    const size_t run = (size_t)state->problem.run_keys, tile = span * (size_t)tiling->block_keys;
    const size_t group = (size_t)state->problem.group;
    const size_t counts[] = {[WICK_BY_QUERY] = rows,
                             [WICK_BY_KEY] = run,
                             [WICK_BY_DISTANCE] = run + rows / group + 2,
                             [WICK_BY_PAIR] = tile,
                             [WICK_BY_ELEMENT] = 0};
    for (int i = 0; i < form->input_count; i++) {
        const wick_hook_input *input = &form->inputs[i];
        const size_t size = wick_hook_reads(state) >> i & 1 ? (size_t)input->size : 0;
        const size_t heads = input->kind == WICK_BY_DISTANCE ? group : 1;
        tiling->tables[i] = wick_reserve(plan, counts[input->kind], heads * size) - tiling->start;
        tiling->stages[i] = wick_reserve(plan, tile, size) - tiling->start;
    }
}

static void reserve_buffers(wick_plan *plan, const wick_attention_problem *problem,
                            wick_attention_tiling *tiling) {
    const size_t size = (size_t)tiling->kernels->size, keys = (size_t)tiling->block_keys;
    const size_t span = (size_t)wick_round_up(tiling->span_rows, tiling->lanes);
    const size_t rows = span * (size_t)(tiling->task_rows / tiling->span_rows);
    const size_t query = (size_t)tiling->query_pitch, value = (size_t)tiling->value_pitch;
    const size_t staged = tiling->is_along ? WICK_STRETCH_KEYS : keys;
    const wick_microkernel *gathering = tiling->gathering;
    const bool packs = gathering != tiling->kernels;
    const size_t packed =
        (size_t)wick_round_up(tiling->value_pitch, gathering->nr * gathering->size);
    const size_t start = tiling->start = plan->workspace;
    tiling->queries = wick_reserve(plan, rows, query) - start;
    tiling->sums = wick_reserve(plan, rows, value) - start;
    tiling->peaks = wick_reserve(plan, rows, size) - start;
    tiling->totals = wick_reserve(plan, rows, size) - start;
    tiling->sights = wick_reserve(plan, rows, sizeof(wick_keys)) - start;
    tiling->reaches = wick_reserve(plan, rows / span, sizeof(wick_reach)) - start;
    tiling->pages = wick_reserve(plan, 2 * keys, sizeof(uint64_t)) - start;
    tiling->list = wick_reserve(plan, 2 * (keys + WICK_STRETCH_KEYS), sizeof(char *)) - start;
    tiling->keys = wick_reserve(plan, tiling->stages_keys ? staged : 0, query) - start;
    tiling->values =
        wick_reserve(plan, tiling->stages_values ? staged : 0, packs ? packed : value) - start;
    tiling->scores = wick_reserve(plan, span, keys * size) - start;
    const size_t line = (size_t)pitch_for((ptrdiff_t)keys + problem->runs, sizeof(uint64_t));
    tiling->scratch = wick_reserve(plan, span, line > query ? line : query) - start;
    reserve_inputs(plan, span, rows, tiling);
    const size_t most_keys = (size_t)wick_lesser(tiling->block_keys, problem->keys);
    tiling->kept = wick_reserve(plan, span, keys * size) - start;
    tiling->zeros = wick_reserve(plan, 1, value) - start;
    tiling->finite = wick_reserve(plan, most_keys, value) - start;
    tiling->finite_panels = wick_reserve(plan, packs ? keys : 0, packed) - start;
    tiling->thread_bytes = plan->workspace - start;
    wick_reserve(plan, (size_t)plan->threads - 1, tiling->thread_bytes);
}

/* As many as keep a span's scores in the L1 cache, if they are f32. */
static ptrdiff_t keys_in_block(const wick_context *context, ptrdiff_t span_rows) {
    const ptrdiff_t fitting = context->caches.first / (span_rows * (ptrdiff_t)sizeof(float));
    return fitting < FEWEST_KEYS ? FEWEST_KEYS
                                 : wick_lesser(fitting / KEY_MULTIPLE * KEY_MULTIPLE, MOST_KEYS);
}

void wick_attention_plan_cpu(wick_plan *plan) {
    wick_attention *state = (wick_attention *)plan->state;
    const wick_attention_problem *problem = &state->problem;
    wick_attention_tiling *tiling = &state->tiling;
    tiling->kernels =
        wick_microkernel_for(plan->context, wick_accessed(plan, WICK_ATTENTION_Q)->dtype);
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
    wick_attention_split_keys(plan, wick_pieces(TASKS, wick_greater(tasks, 1)), RUN_KEYS);
    choose_microkernels(plan, problem, tiling);
    choose_staging(plan, problem, tiling);
    choose_threads(plan, problem, tiling);
    reserve_buffers(plan, problem, tiling);
    plan->target = tiling->scoring->target;
    plan->variant = tiling->is_along ? "few queries" : "tiled";
    for (int i = WICK_ATTENTION_K; i <= WICK_ATTENTION_V; i++)
        if ((i == WICK_ATTENTION_K ? problem->dim : problem->value_dim) > 1 && is_strided(plan, i))
            wick_mark_slow(plan, state->operands[i], "is staged, as its last axis is strided");
}

void wick_attention_explain_cpu(const wick_plan *plan, wick_text *text) {
    const wick_attention_tiling *tiling = &wick_attention_of(plan)->tiling;
    wick_append(text, "tiles:   %td rows by %td keys, with keys %s and values %s\n",
                tiling->span_rows, tiling->block_keys, tiling->stages_keys ? "staged" : "in place",
                tiling->stages_values ? "staged" : "in place");
    wick_append(text, "using:   %s for the scores, and %s for the values\n",
                tiling->scoring->instruction, tiling->gathering->instruction);
}
