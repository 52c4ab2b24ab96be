/* A softmax on CUDA: what a block takes on, and how many there are. */
#include "candidate.h"
#include "inverse.h"
#include "schedule.h"

enum {
    MOST_LINE_BYTES = 512, /* of a tile's row */
    WARP_ROWS = 16,
    BAND_BYTES = 16 << 20,   /* of keys and values, which the L2 cache should hold */
    SPECIAL_TERMS = 1 << 22, /* a call with fewer takes a few microseconds on any kernel */
    RUN_KEYS = 128,

    /* Of decoding. */
    SPECIAL_ELEMENTS = 1 << 19, /* of keys and values */
    FEW_ROWS = 8,
    MOST_COLUMNS = 1024,
    LANE_COLUMNS = 8,
    STEP_BYTES = 128, /* that a thread loads at a time */
    MOST_HELD_WORDS = 192,
    OTHER_WORDS = 48,
    REGISTERS = 1 << 16 /* of a multiprocessor */
};

/* The heuristic takes the first that suits. Warp groups come after one that always does, as they
 * have not run on a GPU. */
static const struct shape {
    int rows, keys, in_groups, resident;
} shapes[] = {{128, 64, 0, 1}, {64, 64, 0, 2},   {64, 32, 0, 2}, {128, 32, 0, 1},
              {32, 32, 0, 1},  {16, 32, 0, 1},   {16, 64, 0, 1}, {16, 16, 0, 1},
              {128, 64, 1, 1}, {128, 128, 1, 1}, {64, 64, 1, 2}, {256, 64, 1, 1}};

static const wick_attention_problem *problem_of(const wick_plan *plan) {
    return &wick_attention_of(plan)->problem;
}

/* As tiles hold it; and none if there is no such access. */
static wick_dtype staged_dtype(const wick_plan *plan, int access) {
    const wick_tensor *x = wick_accessed(plan, access);
    return x->format ? WICK_F32 : x->dtype;
}

static int size_of(const wick_plan *plan, int access) {
    return wick_dtype_bytes[staged_dtype(plan, access)];
}

static int greatest_size(const wick_plan *plan) {
    return (int)wick_greater(
        size_of(plan, WICK_ATTENTION_Q),
        wick_greater(size_of(plan, WICK_ATTENTION_K), size_of(plan, WICK_ATTENTION_V)));
}

static int real_size(const wick_plan *plan) {
    return (int)wick_greater(greatest_size(plan), sizeof(float));
}

static bool suits_tensor_cores(const wick_plan *plan) {
    const wick_dtype q = staged_dtype(plan, WICK_ATTENTION_Q);
    const wick_dtype v = staged_dtype(plan, WICK_ATTENTION_V);
    return wick_dtype_bytes[q] == 2 && staged_dtype(plan, WICK_ATTENTION_K) == q && (!v || v == q);
}

int wick_attention_shared_bytes(const wick_plan *plan, wick_attention_block block) {
    if (block.lanes)
        return WICK_DECODING_WARPS * block.rows * (block.values / 32 * 33 + 2) * real_size(plan);
    return block.rows * block.dim * size_of(plan, WICK_ATTENTION_Q) +
           2 * block.keys *
               (block.dim * size_of(plan, WICK_ATTENTION_K) +
                block.values * size_of(plan, WICK_ATTENTION_V));
}

static wick_attention_block tiled_block(const wick_plan *plan, const struct shape *shape) {
    const wick_attention_problem *problem = problem_of(plan);
    const int most = MOST_LINE_BYTES / greatest_size(plan);
    const int dim = (int)wick_covering(wick_greater(problem->dim, 32), most);
    const int least_values = shape->in_groups ? 64 : 32;
    return (wick_attention_block){
        .rows = shape->rows,
        .keys = shape->keys,
        .dim = dim,
        .values = (int)wick_covering(wick_greater(problem->value_dim, least_values), most),
        .terms = (int)wick_round_up(wick_greater(wick_lesser(problem->dim, dim), 1), 16),
        .is_deep = problem->dim > dim,
        .variant = (int)problem->variant,
        .has_plain_scale = wick_is_plain_scale(problem->scale),
        .pieces = suits_tensor_cores(plan) && wick_precision_of(plan) == WICK_BF16 ? 1 : 2,
        .in_groups = shape->in_groups,
        .resident = shape->resident};
}

/* Lists the tiles that the GPU has room for, with the heuristic's choice first. */
static int list_tiles(const wick_plan *plan, wick_attention_block *list) {
    const wick_gpu *gpu = wick_gpu_of(plan);
    const bool is_half = suits_tensor_cores(plan);
    int count = 0, best = -1;
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        const wick_attention_block block = list[count] = tiled_block(plan, &shapes[i]);
        const bool may_group = is_half && wick_has_warp_groups(gpu->architecture) && !block.is_deep;
        if ((block.in_groups && !may_group) ||
            wick_attention_shared_bytes(plan, block) > gpu->shared_bytes)
            continue;
        const bool suits = block.rows < 2 * problem_of(plan)->rows || block.rows == WARP_ROWS;
        const int most_keys = is_half && block.values <= 128 ? 64 : 32; /* that registers hold */
        best = best < 0 && suits && block.keys <= most_keys ? count : best;
        count++;
    }
    const wick_attention_block chosen = list[best];
    list[best] = list[0], list[0] = chosen;
    return count;
}

/* What a thread has of each key or value in decoding. */
typedef struct lane_share {
    int columns, bytes;
} lane_share;

static lane_share share_of(const wick_plan *plan, int access, int columns, int lanes) {
    const int size = size_of(plan, access);
    if (size == 0)
        return (lane_share){0, 0};
    const bool is_quantized = wick_accessed(plan, access)->format != NULL;
    const int own = (int)wick_greater(columns / lanes, is_quantized ? WICK_DEALT_CODES : 16 / size);
    return (lane_share){own, own * (is_quantized ? 2 : size)};
}

/* False unless the rows' queries and values fit in registers. */
static bool find_decoding_block(const wick_plan *plan, wick_attention_block *block) {
    const wick_attention_problem *problem = problem_of(plan);
    const ptrdiff_t widest = wick_greater(problem->dim, problem->value_dim);
    if (problem->rows > FEW_ROWS || widest > MOST_COLUMNS || problem->dim == 0 ||
        (problem->value_dim == 0 && size_of(plan, WICK_ATTENTION_V) > 0))
        return false;
    const int rows = (int)wick_covering(problem->rows, FEW_ROWS);
    const int dim = (int)wick_covering(wick_greater(problem->dim, 32), MOST_COLUMNS);
    const int values = (int)wick_covering(wick_greater(problem->value_dim, 32), MOST_COLUMNS);
    const int lanes =
        (int)wick_covering(wick_greater(wick_greater(dim, values) / LANE_COLUMNS, rows), 32);
    const lane_share k = share_of(plan, WICK_ATTENTION_K, dim, lanes);
    const lane_share v = share_of(plan, WICK_ATTENTION_V, values, lanes);
    int keys = 4;
    while (keys > 1 && keys * (k.bytes + v.bytes) > STEP_BYTES && !wick_has_formats(plan))
        keys /= 2;
    const int words =
        (rows * (k.columns + v.columns + keys) * real_size(plan) + keys * (k.bytes + v.bytes)) / 4;
    *block = (wick_attention_block){.rows = rows,
                                    .keys = keys,
                                    .dim = dim,
                                    .values = values,
                                    .variant = (int)problem->variant,
                                    .lanes = lanes};
    block->resident = REGISTERS / wick_attention_threads(*block) / (words + OTHER_WORDS);
    return words <= MOST_HELD_WORDS;
}

/* Chooses the block, from those that a kernel may be compiled for, or else the general one. */
static wick_status choose_block(const wick_plan *plan, wick_attention *state) {
    wick_attention_block list[1 + sizeof shapes / sizeof *shapes];
    int candidate, count = find_decoding_block(plan, list);
    WICK_TRY(wick_read_candidate(plan, &candidate));
    const double least =
        count ? (double)SPECIAL_ELEMENTS * (double)state->problem.rows : SPECIAL_TERMS;
    state->is_special =
        wick_cuda_specialises(plan, NULL) && (candidate >= 0 || plan->operations >= 2 * least);
    if (state->is_special) {
        count += list_tiles(plan, list + count);
    } else {
        list[0] = wick_general_attention_block(greatest_size(plan));
        count = 1;
    }
    WICK_TRY(wick_check_candidate(plan, candidate, count));
    state->block = list[wick_greater(candidate, 0)];
    return WICK_OK;
}

static void lay_out_grid(const wick_plan *plan, wick_attention *state) {
    const wick_attention_problem *problem = &state->problem;
    const ptrdiff_t across = wick_pieces(wick_greater(problem->value_dim, 1), state->block.values);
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
                                               .blocks = (uint64_t)(bands * band * down)};
    for (int64_t axis = 0; axis < problem->unit_rank; axis++)
        state->grid.units[axis] = wick_divisor_of((uint64_t)problem->unit_shape[axis]);
}

/* As many as fill the GPU once. They share out only the keys that their rows see. */
static ptrdiff_t count_runs(const wick_plan *plan) {
    const wick_attention *state = wick_attention_of(plan);
    const wick_attention_problem *problem = &state->problem;
    const wick_gpu *gpu = wick_gpu_of(plan);
    const wick_attention_block block = state->block;
    const ptrdiff_t resident =
        wick_lesser(gpu->shared_bytes / wick_attention_shared_bytes(plan, block),
                    block.lanes ? block.resident : 256 / wick_attention_threads(block));
    const ptrdiff_t room = wick_greater(resident, 1) * gpu->multiprocessors;
    const double for_each_key = 2 * (double)problem->units * (double)problem->rows *
                                ((double)problem->dim + (double)problem->value_dim);
    const double seen = for_each_key > 0 ? plan->operations / for_each_key : 0;
    return wick_lesser(room / wick_greater((ptrdiff_t)state->grid.blocks, 1),
                       (ptrdiff_t)(seen / RUN_KEYS));
}

static wick_status check_formats(const wick_plan *plan) {
    for (int access = WICK_ATTENTION_K; access <= WICK_ATTENTION_V; access++) {
        const wick_format *format = wick_accessed(plan, access)->format;
        if (format && !format->cuda)
            return wick_fail(WICK_ERROR_UNSUPPORTED,
                             "%s: the format %s was built without CUDA kernels; add cuda to "
                             "WICK_TARGETS",
                             plan->op->name, format->name);
        if (format && !wick_cuda_specialises(plan, NULL))
            return wick_fail(WICK_ERROR_UNSUPPORTED,
                             "%s: on CUDA, keys or values in %s need NVRTC; dequantize them first",
                             plan->op->name, format->name);
    }
    return WICK_OK;
}

wick_status wick_attention_plan_cuda(wick_plan *plan) {
    wick_attention *state = (wick_attention *)plan->state;
    WICK_TRY(check_formats(plan));
    WICK_TRY(choose_block(plan, state));
    lay_out_grid(plan, state);
    wick_attention_split_keys(plan, count_runs(plan), RUN_KEYS);
    lay_out_grid(plan, state);
    plan->variant = state->block.lanes ? "few queries" : "tiled";
    return WICK_OK;
}

void wick_attention_explain_cuda(const wick_plan *plan, wick_text *text) {
    const wick_attention *state = wick_attention_of(plan);
    const wick_attention_block *b = &state->block;
    if (b->lanes)
        wick_append(text, "schedule: %d lanes share %d keys at a time, for %d rows", b->lanes,
                    b->keys, b->rows);
    else
        wick_append(text, "schedule: blocks of %d rows by %d keys%s", b->rows, b->keys,
                    b->in_groups ? ", in warp groups" : "");
    wick_append(text, ", at least %d at once\n  %s\n", b->resident,
                state->is_special ? "compiled for these dims" : "on the kernel for any dims");
}
