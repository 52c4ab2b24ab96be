/* Planning and running a product on CUDA. A run describes and schedules each piece again, as its
 * pointers decide how wide the copies can be. */
#include <inttypes.h>

#include "candidate.h"
#include "piece.h"
#include "rounding_problem.h"

#ifdef WICK_HAS_CUDA
extern const wick_cuda_code wick_product_cuda;
#else
static const wick_cuda_code wick_product_cuda = {0};
#endif

enum {
    EMBEDDED_ARCHITECTURE = 75,
    /* A product with less than both takes a few microseconds on any kernel, so none is compiled. */
    SPECIAL_WEIGHT = 1 << 16,
    SPECIAL_TERMS = 1 << 22
};

typedef struct state {
    wick_product product;
    int architecture, candidate;
    bool is_special;
    size_t codes_at, units_at, partial_sums_at; /* in the workspace */
} state;

_Static_assert(sizeof(state) <= WICK_STATE_BYTES, "it must fit a plan's state");

/* An epilogue or a step is compiled into the kernel, so embedded PTX is of no use then. */
static wick_cuda_code code_of(const wick_plan *plan) {
    const wick_product *product = wick_product_of(plan);
    wick_cuda_code code =
        product->is_quantized ? *wick_block_format(plan)->cuda : wick_product_cuda;
    code.ptx = product->epilogue.op || product->step.leaves ? NULL : code.ptx;
    return code;
}

static bool rounds_x(const wick_product *product) {
    return product->is_quantized && product->precision == WICK_NO_DTYPE;
}

/* A pairwise op has no general tiles. */
static bool is_worth_compiling(const wick_product *product) {
    const double weight = (double)product->columns.extent * (double)wick_product_depth(product);
    return product->step.leaves || weight >= SPECIAL_WEIGHT ||
           wick_product_operations(product) >= 2.0 * SPECIAL_TERMS;
}

static int settle(wick_piece *piece, const wick_run *run) {
    const state *s = (const state *)piece->plan->state;
    wick_describe_piece(piece, run);
    return wick_schedule_piece(piece, s->architecture, s->candidate);
}

static wick_status check_build(const wick_plan *plan) {
    const wick_planned_epilogue *epilogue = &wick_product_of(plan)->epilogue;
    if (!wick_product_cuda.name || (epilogue->op && !epilogue->signature->cuda))
        return wick_fail(WICK_ERROR_UNSUPPORTED,
                         "%s: %s was built without CUDA kernels; add cuda to WICK_TARGETS",
                         plan->op->name, wick_product_cuda.name ? "its epilogue" : "Wick");
    return WICK_OK;
}

static wick_status plan_product(const wick_request *request, wick_plan *plan) {
    state *s = (state *)plan->state;
    (void)request;
    WICK_TRY(check_build(plan));
    WICK_TRY(wick_read_candidate(plan, &s->candidate));
    const wick_cuda_code code = code_of(plan);
    const bool compiles = wick_cuda_specialises(plan, &code);
    plan->by_value = plan->numbers & UINT32_MAX << plan->op->input_count; /* the epilogue's */
    s->architecture = compiles ? wick_gpu_of(plan)->architecture : EMBEDDED_ARCHITECTURE;
    s->is_special = compiles && (s->candidate >= 0 || s->product.picked_rows ||
                                 is_worth_compiling(&s->product));

    wick_piece piece;
    uint64_t partial_sums = 0;
    wick_first_piece(plan, s->is_special, &piece);
    WICK_TRY(wick_check_candidate(plan, s->candidate, settle(&piece, NULL)));
    plan->variant = piece.tiling.stages ? "tiles" : "dots";
    do {
        const wick_tile_size tile = piece.tiling.tile;
        const uint64_t sums = piece.blocks * (uint64_t)(tile.rows * tile.columns);
        if (piece.launch.grid[WICK_SPLIT].extent > 1 && sums > partial_sums)
            partial_sums = sums;
    } while (wick_next_piece(&piece) && settle(&piece, NULL));
    s->partial_sums_at = wick_reserve(plan, partial_sums, (size_t)piece.tiling.sum_bytes);

    const size_t rows = rounds_x(&s->product) ? (size_t)wick_product_rows(&s->product) : 0;
    const size_t depth = (size_t)s->product.channels.extent;
    s->codes_at = wick_reserve(plan, rows, depth);
    s->units_at = wick_reserve(plan, rows, depth / WICK_UNIT_TERMS * sizeof(wick_rounded_unit));
    return WICK_OK;
}

/* The rows of x, in the order in which a launch numbers them. */
static wick_gathering rows_of(const wick_product_launch *launch) {
    const int end = launch->first_loops[WICK_COLUMNS];
    wick_gathering rows = {.rank = end - launch->first_loops[WICK_ROWS],
                           .step = launch->loops[launch->first_loops[WICK_DEPTH]].strides[WICK_X]};
    for (int axis = 0; axis < rows.rank; axis++) {
        rows.shape[axis] = (int64_t)launch->loops[end - 1 - axis].by.extent;
        rows.strides[axis] = launch->loops[end - 1 - axis].strides[WICK_X];
    }
    return rows;
}

/* Gathers x, or rounds it, or both. A block of threads takes a row. */
static wick_status prepare_x(const wick_piece *piece, const wick_run *run) {
    const wick_product *product = wick_product_of(piece->plan);
    const wick_product_launch *launch = &piece->launch;
    wick_rounding_problem problem = {.x = run->data[product->operands[WICK_X]],
                                     .from = product->is_gathered ? product->gathering
                                                                  : rows_of(launch),
                                     .rows = launch->extents[WICK_ROWS],
                                     .length = launch->extents[WICK_DEPTH],
                                     .element = launch->elements[WICK_X],
                                     .is_wide = launch->wide >> WICK_X & 1,
                                     .gathered = product->is_gathered ? launch->data[WICK_X] : NULL,
                                     .codes = rounds_x(product) ? launch->codes : NULL,
                                     .units = launch->units};
    const wick_format *format = wick_block_format(piece->plan);
    const ptrdiff_t blocks = (ptrdiff_t)problem.length / format->block;
    const ptrdiff_t wanted = wick_pieces(blocks, 32 * WICK_ROUNDED_AT_ONCE / format->block);
    const ptrdiff_t warps = wick_lesser(wick_greater(wanted, 1), WICK_ROUNDING_THREADS / 32);
    return wick_cuda_launch(piece->plan, run,
                            &(wick_launch){.code = format->cuda,
                                           .variant = "round",
                                           .blocks = problem.rows,
                                           .threads = (unsigned)warps * 32,
                                           .arguments = (void *[]){&problem}});
}

static wick_status launch_all_blocks(wick_piece *piece, const wick_run *run) {
    const wick_cuda_code code = code_of(piece->plan);
    uint64_t *first = &piece->launch.first_block;
    for (*first = 0; *first < piece->blocks; *first += INT32_MAX) {
        const uint64_t left = piece->blocks - *first;
        WICK_TRY(wick_launch_piece(piece, run, &code, left < INT32_MAX ? left : INT32_MAX));
    }
    return WICK_OK;
}

static void *in_workspace(const wick_run *run, size_t offset) {
    return run->workspace ? run->workspace + offset : NULL;
}

static wick_status run_product(const wick_plan *plan, const wick_run *run) {
    const state *s = (const state *)plan->state;
    wick_piece piece;
    wick_product_launch *launch = &piece.launch;
    wick_first_piece(plan, s->is_special, &piece);
    do {
        settle(&piece, run);
        launch->codes = in_workspace(run, s->codes_at);
        launch->units = in_workspace(run, s->units_at);
        launch->partial_sums = in_workspace(run, s->partial_sums_at);
        if (rounds_x(&s->product) || s->product.is_gathered)
            WICK_TRY(prepare_x(&piece, run));
        WICK_TRY(launch_all_blocks(&piece, run));
        launch->is_merging = launch->grid[WICK_SPLIT].extent > 1 && !run->only_loads;
        if (launch->is_merging)
            WICK_TRY(launch_all_blocks(&piece, run));
    } while (wick_next_piece(&piece));
    return WICK_OK;
}

int wick_cuda_tile_rows(const wick_plan *plan) {
    wick_piece piece;
    wick_first_piece(plan, ((const state *)plan->state)->is_special, &piece);
    settle(&piece, NULL);
    return piece.tiling.tile.rows;
}

static void explain_schedule(const wick_piece *piece, wick_text *text) {
    const wick_tiling *t = &piece->tiling;
    wick_append(text, "schedule: blocks of %d x %d x %d, %s of %d x %d", t->tile.rows,
                t->tile.columns, t->tile.depth,
                t->in_groups ? "warp groups"
                : t->stages  ? "warps"
                             : "threads",
                t->part.rows * (t->in_groups ? 4 : 1), t->part.columns);
    if (t->stages)
        wick_append(text, ", %d stages", t->stages);
    if (piece->launch.grid[WICK_SPLIT].extent > 1)
        wick_append(text, ", depth split in %" PRIu64, piece->launch.grid[WICK_SPLIT].extent);
    wick_append(text, "\n  %" PRIu64 " blocks of the kernel %s, %s\n", piece->blocks,
                piece->variant,
                t->is_general ? "which serves any sizes" : "compiled for this layout");
    if (piece->weight == WICK_X)
        wick_append(text, "  it computes the transposed product, which has few rows\n");
    for (int factor = WICK_X; factor <= WICK_W && !wick_product_of(piece->plan)->is_quantized;
         factor++)
        wick_append(text, "  %s is read %d at a time, along its %s\n",
                    factor == piece->weight ? "w" : "x", t->factors[factor].width,
                    piece->launch.along_lines >> factor & 1 ? "lines" : "depth");
}

static void explain_product(const wick_plan *plan, wick_text *text) {
    const wick_product *product = wick_product_of(plan);
    wick_append(text,
                "product: %" PRId64 " of %" PRId64 " rows by %" PRId64 " columns, with %" PRId64
                " terms\n",
                wick_product_batches(product), wick_product_rows(product), product->columns.extent,
                wick_product_depth(product));
    if (product->is_quantized)
        wick_explain_rounding(plan, text);
    wick_piece piece;
    wick_first_piece(plan, ((const state *)plan->state)->is_special, &piece);
    settle(&piece, NULL);
    explain_schedule(&piece, text);
    ptrdiff_t pieces = 1;
    while (wick_next_piece(&piece))
        pieces++;
    if (wick_count_phases(product) > 1)
        wick_append(text, "  %td phases, in %td launch%s\n", wick_count_phases(product), pieces,
                    pieces > 1 ? "es" : "");
    if (product->epilogue.op)
        wick_append(text, "epilogue: %s, in the same kernel\n", product->epilogue.op->name);
}

const wick_planner wick_cuda_product_planner = {
    .plan = plan_product, .run = run_product, .explain = explain_product};
