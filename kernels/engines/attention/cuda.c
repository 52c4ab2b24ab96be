/* Attention on CUDA: what a block takes on, and the launches. */
#include "candidate.h"
#include "inverse.h"
#include "schedule.h"

enum {
    WIDE_BYTES = 16,       /* of a copy */
    MOST_LINE_BYTES = 512, /* of a tile's row */
    WARP_ROWS = 16,
    GROUP_ROWS = 64,
    BAND_BYTES = 16 << 20,   /* of keys and values, which the L2 cache should hold */
    SPECIAL_TERMS = 1 << 22, /* a call with fewer takes a few microseconds on any kernel */
    RUN_KEYS = 128
};

/* The heuristic takes the first that suits. Warp groups come after one that always does, as they
 * have not run on a GPU. */
static const struct shape {
    int rows, keys, in_groups, resident;
} shapes[] = {{128, 64, 0, 1}, {64, 64, 0, 2},   {64, 32, 0, 2}, {128, 32, 0, 1},
              {32, 32, 0, 1},  {16, 32, 0, 1},   {16, 64, 0, 1}, {16, 16, 0, 1},
              {128, 64, 1, 1}, {128, 128, 1, 1}, {64, 64, 1, 2}, {256, 64, 1, 1}};

static int size_of(const wick_plan *plan, int operand) {
    return wick_dtype_bytes[plan->operands[operand].dtype];
}

static int shared_bytes(const wick_plan *plan, wick_attention_block block) {
    return block.rows * block.dim * size_of(plan, WICK_ATTENTION_Q) +
           2 * block.keys * (block.dim + block.values) * size_of(plan, WICK_ATTENTION_K);
}

static wick_attention_block block_of(const wick_plan *plan, const wick_attention_problem *problem,
                                     const struct shape *shape) {
    const int size = size_of(plan, WICK_ATTENTION_Q), most = MOST_LINE_BYTES / size;
    const int dim = (int)wick_covering(wick_greater(problem->dim, 32), most);
    const int least_values = shape->in_groups ? 64 : 32;
    return (wick_attention_block){
        .rows = shape->rows,
        .keys = shape->keys,
        .dim = dim,
        .values = (int)wick_covering(wick_greater(problem->value_dim, least_values), most),
        .terms = (int)wick_round_up(wick_greater(wick_lesser(problem->dim, dim), 1), 16),
        .is_deep = problem->dim > dim,
        .adjusts = size == 8 || problem->variant > 0 ||
                   !wick_is_plain_scale(problem->scale),
        .pieces = size == 2 && wick_precision_of(plan) == WICK_BF16 ? 1 : 2,
        .in_groups = shape->in_groups,
        .resident = shape->resident};
}

/* Lists the blocks that the GPU has room for, with the heuristic's choice first. */
static int list_blocks(const wick_plan *plan, const wick_attention_problem *problem,
                       wick_attention_block *list) {
    const wick_gpu *gpu = wick_gpu_of(plan);
    const bool is_half = size_of(plan, WICK_ATTENTION_Q) == 2;
    int count = 0, best = -1;
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        const wick_attention_block block = list[count] = block_of(plan, problem, &shapes[i]);
        const bool may_group = is_half && wick_has_warp_groups(gpu->architecture) && !block.is_deep;
        if ((block.in_groups && !may_group) || shared_bytes(plan, block) > gpu->shared_bytes)
            continue;
        const bool suits = block.rows < 2 * problem->rows || block.rows == WARP_ROWS;
        best = best < 0 && suits && (is_half || block.keys <= 32) ? count : best;
        count++;
    }
    const wick_attention_block chosen = list[best];
    list[best] = list[0], list[0] = chosen;
    return count;
}

static void lay_out_grid(const wick_plan *plan, wick_attention *state) {
    const wick_attention_problem *problem = &state->problem;
    const ptrdiff_t across = wick_pieces(problem->value_dim, state->block.values);
    const ptrdiff_t down = wick_pieces(problem->rows, state->block.rows);
    const ptrdiff_t places = problem->units * problem->runs * across;
    const double run_bytes = (double)problem->run_keys * size_of(plan, WICK_ATTENTION_K) *
                             ((double)problem->dim + (double)problem->value_dim);
    const ptrdiff_t bands = wick_pieces(places, (ptrdiff_t)(BAND_BYTES / (run_bytes + 1)) + 1);
    const ptrdiff_t band = wick_pieces(places, wick_greater(bands, 1));
    state->grid = (struct wick_attention_grid){.in_band = wick_divisor_of((uint64_t)band),
                                               .down = wick_divisor_of((uint64_t)down),
                                               .across = wick_divisor_of((uint64_t)across),
                                               .runs = wick_divisor_of((uint64_t)problem->runs),
                                               .group = wick_divisor_of((uint64_t)problem->group),
                                               .blocks = (uint64_t)(bands * band * down),
                                               .places = (uint64_t)places};
    for (int64_t axis = 0; axis < problem->unit_rank; axis++)
        state->grid.units[axis] = wick_divisor_of((uint64_t)problem->unit_shape[axis]);
}

wick_status wick_attention_plan_cuda(wick_plan *plan) {
    wick_attention *state = (wick_attention *)plan->state;
    const wick_gpu *gpu = wick_gpu_of(plan);
    wick_attention_block list[sizeof shapes / sizeof *shapes];
    int candidate, count = 1;
    WICK_TRY(wick_read_candidate(plan, &candidate));
    state->is_special = wick_cuda_specialises(plan, NULL) &&
                        (candidate >= 0 || plan->operations >= 2.0 * SPECIAL_TERMS);
    if (state->is_special)
        count = list_blocks(plan, &state->problem, list);
    else
        list[0] = wick_general_attention_block(size_of(plan, WICK_ATTENTION_Q));
    WICK_TRY(wick_check_candidate(plan, candidate, count));
    state->block = list[wick_greater(candidate, 0)];

    /* As many runs as fill the GPU once. */
    const ptrdiff_t resident = wick_lesser(gpu->shared_bytes / shared_bytes(plan, state->block),
                                           256 / wick_attention_threads(state->block));
    const ptrdiff_t room = wick_greater(resident, 1) * gpu->multiprocessors;
    lay_out_grid(plan, state);
    wick_attention_split_keys(plan, room / wick_greater((ptrdiff_t)state->grid.blocks, 1),
                              RUN_KEYS);
    lay_out_grid(plan, state);
    plan->variant = "tiled";
    return WICK_OK;
}

/* Whether an operand's rows are made of whole, aligned copies. */
static bool is_wide(const wick_plan *plan, const wick_attention_problem *problem, int operand,
                    const void *data) {
    const struct wick_attention_strides *strides = &problem->strides[operand];
    const int64_t columns = operand <= WICK_ATTENTION_K ? problem->dim : problem->value_dim;
    int64_t multiples = (int64_t)(uintptr_t)data | strides->head | strides->query | strides->key;
    for (int64_t axis = 0; axis < problem->unit_rank; axis++)
        multiples |= strides->unit[axis];
    return strides->column == size_of(plan, operand) &&
           (multiples | columns * strides->column) % WIDE_BYTES == 0;
}

static void write_block(const void *data, wick_text *text) {
    const wick_attention_block *b = data;
    wick_append(text,
                "#define WICK_ATTENTION_BLOCK { /* rows */ %d, /* keys */ %d, /* dim */ %d, \\\n"
                "    /* values */ %d, /* terms */ %d, /* is_deep */ %d, /* adjusts */ %d, \\\n"
                "    /* pieces */ %d, /* in_groups */ %d, /* resident */ %d}\n",
                b->rows, b->keys, b->dim, b->values, b->terms, b->is_deep, b->adjusts, b->pieces,
                b->in_groups, b->resident);
}

wick_status wick_attention_run_cuda(const wick_plan *plan, const wick_run *run) {
    const wick_attention *state = (const wick_attention *)plan->state;
    const wick_attention_problem *problem = &state->problem;
    struct wick_attention_data data = {.workspace = run->workspace, .grid = state->grid};
    for (int i = 0; i < WICK_ATTENTION_LSE; i++) {
        data.at[i] = run->data[i];
        data.wide |= (int64_t)(is_wide(plan, problem, i, data.at[i]))
                     << i;
    }
    wick_launch launch = {.variant = "attend",
                          .blocks = state->grid.blocks,
                          .threads = (unsigned)wick_attention_threads(state->block),
                          .shared_bytes = (unsigned)shared_bytes(plan, state->block),
                          .arguments = (void *[]){&data, (void *)problem}};
    if (state->is_special)
        launch.constants = (wick_constants){&state->block, sizeof state->block, write_block};
    WICK_TRY(wick_cuda_launch(plan, run, &launch));
    if (problem->runs == 1)
        return WICK_OK;
    const ptrdiff_t blocks = wick_pieces(problem->units * problem->rows * problem->value_dim,
                                         WICK_ATTENTION_MERGE_THREADS / WICK_ATTENTION_MERGERS);
    return wick_cuda_launch(plan, run,
                            &(wick_launch){.variant = "merge",
                                           .blocks = (uint64_t)blocks,
                                           .threads = WICK_ATTENTION_MERGE_THREADS,
                                           .arguments = launch.arguments});
}

void wick_attention_explain_cuda(const wick_plan *plan, wick_text *text) {
    const wick_attention *state = (const wick_attention *)plan->state;
    const wick_attention_block *b = &state->block;
    wick_append(text, "schedule: blocks of %d rows by %d keys%s, at least %d at once\n  %s\n",
                b->rows, b->keys, b->in_groups ? ", in warp groups" : "", b->resident,
                state->is_special ? "compiled for these dims" : "on the kernel for any dims");
}
