/* Choosing how a piece runs: its arithmetic, its tiling and how its depth is split.
 *
 * The tiling is compiled in, so it goes by the row count only as far as this: 1, 2, up to 4, up to
 * 8, up to 32, or more. Pointers that are not aligned narrow the copies, and change no sum. */
#include "pairwise.h"
#include "piece.h"

enum {
    ASYNC_ARCHITECTURE = 80, /* the first with cp.async */
    FEW_ROWS = 32,
    BAND_TILES = 8,
    LEAST_SPLIT_TERMS = 256, /* fewer don't repay a second launch */
    MOST_SPLITS = 64,
    MOST_CANDIDATES = 32
};

#ifdef WICK_HAS_CUDA
extern const wick_arithmetic_record wick_product_arithmetics[];
#else
static const wick_arithmetic_record wick_product_arithmetics[1];
#endif

static const wick_arithmetic_record rounded = {
    WICK_ROUNDED_ARITHMETIC, 75, 0, {"tiles", "tiles", "dots", "dots"}};
static const wick_arithmetic_record decoded = {
    WICK_DECODED_ARITHMETIC,
    0,
    0,
    {"decoded_tiles", "decoded_tiles", "decoded_dots", "decoded_dots"}};

static const wick_arithmetic_record pairwise[] = {
    {{WICK_MULTIPLY_ADDS, {{WICK_ENCODED_PLAIN, 4}, {WICK_ENCODED_PLAIN, 4}}},
     .variants = {"pairwise_tiles", NULL, "pairwise_dots"}},
    {{WICK_MULTIPLY_ADDS, {{WICK_ENCODED_PLAIN, 8}, {WICK_ENCODED_PLAIN, 8}}},
     .variants = {"pairwise_tiles", NULL, "pairwise_dots"}}};

/* Of tiles. The heuristic takes the first that suits; the spare ones are only for timing. */
typedef struct shape {
    int kind, rows, columns, depth_bytes, part_rows, part_columns, stages;
    bool is_spare;
} shape;

static const shape shapes[] = {
    {WICK_TENSOR_CORES, 128, 128, 64, 64, 64, 4, false},
    {WICK_TENSOR_CORES, 128, 64, 64, 64, 32, 4, false},
    {WICK_TENSOR_CORES, 128, 32, 64, 32, 32, 4, false},
    {WICK_TENSOR_CORES, 32, 64, 128, 32, 16, 4, false},
    {WICK_TENSOR_CORES, 128, 128, 128, 64, 64, 3, true},
    {WICK_TENSOR_CORES, 128, 256, 64, 64, 64, 4, true},
    {WICK_TENSOR_CORES, 64, 64, 128, 32, 32, 3, true},
    {WICK_TENSOR_CORES, 128, 256, 128, 16, 256, 4, true},
    {WICK_TENSOR_CORES, 128, 128, 128, 16, 128, 3, true},
    {WICK_TENSOR_CORES, 128, 128, 128, 16, 128, 6, true},
    {WICK_TENSOR_CORES, 128, 128, 64, 16, 128, 6, true},
    {WICK_TENSOR_CORES, 128, 256, 64, 16, 256, 8, true},
    {WICK_TENSOR_CORES, 128, 64, 128, 16, 64, 4, true},
    {WICK_TENSOR_CORES, 64, 128, 128, 16, 128, 4, true},
    {WICK_TENSOR_CORES, 64, 64, 128, 16, 64, 4, true},
    {WICK_TENSOR_CORES, 256, 128, 128, 16, 128, 4, true},
    {WICK_MULTIPLY_ADDS, 128, 128, 64, 64, 32, 3, false},
    {WICK_MULTIPLY_ADDS, 128, 64, 64, 64, 32, 3, false},
    {WICK_MULTIPLY_ADDS, 64, 64, 64, 32, 32, 3, false},
    {WICK_MULTIPLY_ADDS, 128, 32, 64, 32, 32, 3, false},
    {WICK_MULTIPLY_ADDS, 32, 128, 64, 16, 32, 3, false},
    {WICK_ROUNDED, 128, 64, 128, 32, 32, 2, false},
    {WICK_ROUNDED, 64, 64, 128, 32, 32, 2, false},
    {WICK_ROUNDED, 32, 64, 128, 32, 16, 2, false},
    {WICK_ROUNDED, 128, 128, 128, 64, 32, 2, true},
    {WICK_ROUNDED, 128, 128, 128, 32, 32, 2, true},
    {WICK_DECODED, 64, 128, 128, 32, 32, 2, false},
    {WICK_DECODED, 32, 128, 128, 16, 32, 2, false},
};

static const wick_pairwise_leaves *pairwise_of(const wick_piece *piece) {
    return wick_product_of(piece->plan)->step.leaves;
}

/* Whether one thread must take all of a result's terms, in order. */
static bool is_ordered(const wick_piece *piece) {
    return pairwise_of(piece) && pairwise_of(piece)->is_ordered;
}

static bool is_in_groups(const shape *s) {
    return s->kind == WICK_TENSOR_CORES && s->part_rows == 16;
}

static bool is_same(wick_element a, wick_element b) {
    return a.size == b.size && a.encoding == b.encoding;
}

static bool is_staged_as_it_is(const wick_arithmetic *arithmetic, const wick_element *elements) {
    return is_same(arithmetic->staged[WICK_X], elements[WICK_X]) &&
           is_same(arithmetic->staged[WICK_W], elements[WICK_W]);
}

static const wick_arithmetic_record *choose_arithmetic(const wick_piece *piece, int architecture) {
    const wick_product *product = wick_product_of(piece->plan);
    const wick_element *elements = piece->launch.elements;
    if (product->is_quantized)
        return product->precision == WICK_NO_DTYPE ? &rounded : &decoded;
    const wick_element x = elements[WICK_X];
    if (pairwise_of(piece))
        return &pairwise[x.size == 8];
    const uint8_t widened = x.encoding >= WICK_ENCODED_F32 ? WICK_ENCODED_F32 : WICK_ENCODED_PLAIN;
    const wick_element sum = x.size == 8 ? x : (wick_element){widened, 4};
    const wick_arithmetic_record *record = wick_product_arithmetics;
    while (record->arithmetic.kind == WICK_TENSOR_CORES
               ? !is_staged_as_it_is(&record->arithmetic, elements) ||
                     record->architecture > architecture
               : !is_same(record->arithmetic.staged[WICK_X], sum))
        record++;
    return record;
}

/* Tilings */

/* Of one matrix of w. */
static uint64_t rows_of(const wick_piece *piece) {
    const int64_t picked = wick_product_of(piece->plan)->picked_rows;
    return picked ? (uint64_t)picked : piece->launch.extents[WICK_ROWS];
}

static wick_tiling general_tiling(wick_piece *piece, bool has_tiles) {
    const wick_arithmetic *arithmetic = &piece->record->arithmetic;
    const int lanes = 16 / arithmetic->staged[WICK_X].size;
    const bool is_dots =
        !has_tiles || (rows_of(piece) <= WICK_DOTS_ROWS && !wick_lies_along_lines(piece, WICK_W));
    const bool is_wide = arithmetic->kind < WICK_ROUNDED &&
                         is_staged_as_it_is(arithmetic, piece->launch.elements) &&
                         wick_load_width(piece, WICK_X, WICK_DEPTH, lanes) == lanes &&
                         wick_load_width(piece, WICK_W, WICK_DEPTH, lanes) == lanes;
    piece->variant = piece->record->variants[2 * is_dots + is_wide];
    return wick_general_tiling(*arithmetic, is_dots, is_wide);
}

static wick_tiling begin_tiling(const wick_piece *piece) {
    const wick_tiling general = wick_general_tiling(piece->record->arithmetic, false, false);
    wick_tiling t = {.unit_bytes = general.unit_bytes, .sum_bytes = general.sum_bytes};
    if (pairwise_of(piece))
        t.sum_bytes = wick_dtype_bytes[pairwise_of(piece)->total];
    for (int i = 0; i <= WICK_RANGES; i++)
        t.first_loops[i] = piece->launch.first_loops[i];
    return t;
}

/* A thread's patch has about 64 bytes of w. The `other` candidate has twice or half as much. */
static wick_tile_size patch_of(const wick_piece *piece, bool is_other) {
    const int kind = piece->record->arithmetic.kind;
    const int lanes = 16 / piece->launch.elements[WICK_W].size;
    const int most_rows = kind == WICK_DECODED ? 2 : WICK_DOTS_ROWS;
    const int rows = (int)wick_covering((ptrdiff_t)rows_of(piece), most_rows);
    if (kind == WICK_DECODED)
        return (wick_tile_size){rows, 1 << is_other, WICK_UNIT_TERMS};
    if (kind == WICK_ROUNDED)
        return (wick_tile_size){rows, 4 >> is_other, WICK_UNIT_TERMS};
    if (wick_lies_along_lines(piece, WICK_W))
        return (wick_tile_size){rows, (int)wick_lesser(lanes, 8), 4 << is_other};
    return (wick_tile_size){rows, 4 << is_other, lanes};
}

/* Threads share the depth as far as that goes, so that there are many blocks. */
static wick_tiling dots_tiling(const wick_piece *piece, bool is_other) {
    const bool is_turned = wick_lies_along_lines(piece, WICK_W);
    wick_tiling t = begin_tiling(piece);
    t.part = patch_of(piece, is_other);
    const uint64_t patches = piece->launch.extents[WICK_DEPTH] / (uint64_t)t.part.depth;
    int sharers = 2;
    while (sharers < (is_turned ? 32 : 128) && 2 * (uint64_t)sharers < patches)
        sharers *= 4;
    const int threads = is_turned && sharers == 32 ? 256 : 128;
    t.tile =
        (wick_tile_size){t.part.rows, threads / sharers * t.part.columns, sharers * t.part.depth};
    wick_fit_operands(piece, &t);
    return t;
}

/* Runs double a thread's sums. On tensor cores they are left out if the result is rounded to a
 * half, which loses far more than they would save. */
static int choose_run_terms(const wick_piece *piece) {
    const wick_arithmetic *arithmetic = &piece->record->arithmetic;
    const wick_pairwise_leaves *fold = pairwise_of(piece);
    const int terms = !fold                                     ? wick_run_terms(*arithmetic)
                      : fold->is_sum && fold->total >= WICK_F32 ? WICK_RUN_TERMS
                                                                : 0;
    const bool is_coarse =
        arithmetic->kind == WICK_TENSOR_CORES && piece->launch.elements[WICK_OUT].size == 2;
    return piece->launch.extents[WICK_DEPTH] > (uint64_t)terms && !is_coarse ? terms : 0;
}

/* Whether a thread would hold many copies, or their addresses, during a step. */
static bool has_narrow_copies(const wick_tiling *t, int factor) {
    return t->factors[factor].width * t->factors[factor].element.size < 8;
}

static wick_tiling tiles_tiling(const wick_piece *piece, const shape *s, int architecture) {
    const int depth = s->depth_bytes / piece->record->arithmetic.staged[WICK_X].size;
    wick_tiling t = begin_tiling(piece);
    t.tile = (wick_tile_size){s->rows, s->columns, depth};
    t.part = (wick_tile_size){s->part_rows, s->part_columns, depth};
    t.stages = architecture < ASYNC_ARCHITECTURE ? 2 : s->stages;
    t.in_groups = is_in_groups(s);
    t.run_terms = choose_run_terms(piece);
    wick_fit_operands(piece, &t);
    /* Four warps need a second block beside them, to multiply while they wait. */
    const int room = wick_gpu_of(piece->plan)->shared_bytes / (wick_threads_of(t) > 128 ? 1 : 2);
    while (t.stages > 2 && wick_shared_bytes(t) > room)
        t.stages--;
    /* Twice the threads each have half the sums, and half the copies to hold. */
    const bool is_crowded = architecture < ASYNC_ARCHITECTURE || t.run_terms ||
                            has_narrow_copies(&t, WICK_X) || has_narrow_copies(&t, WICK_W);
    if (s->kind == WICK_TENSOR_CORES && !t.in_groups && is_crowded && wick_threads_of(t) == 128 &&
        s->rows > FEW_ROWS)
        *(s->part_columns == 64 ? &t.part.columns : &t.part.rows) /= 2;
    return t;
}

static bool fits(const wick_piece *piece, const wick_tiling *t) {
    const int registers = t->part.rows * t->part.columns / 32 * t->sum_bytes / 4;
    return wick_shared_bytes(*t) <= wick_gpu_of(piece->plan)->shared_bytes &&
           registers <= (t->run_terms || t->sum_bytes == 8 ? 64 : 128);
}

/* wgmma turns only halves. */
static bool may_use_groups(const wick_piece *piece, int architecture) {
    const bool is_turned =
        wick_lies_along_lines(piece, WICK_X) || wick_lies_along_lines(piece, WICK_W);
    return wick_has_warp_groups(architecture) && piece->record->has_groups &&
           (piece->launch.elements[WICK_X].size == 2 || !is_turned);
}

/* Lists the tilings that the GPU has room for, with the heuristic's choice first. */
static int list_tilings(const wick_piece *piece, int architecture, bool wants_all,
                        wick_tiling *list) {
    const uint64_t *extents = piece->launch.extents;
    const bool has_tiles = piece->record->architecture <= architecture;
    const bool has_dots = (rows_of(piece) <= WICK_DOTS_ROWS || !has_tiles) && !is_ordered(piece);
    int count = 0, best = has_dots ? 0 : -1;
    bool is_settled = has_dots;
    for (; has_dots && count <= wants_all; count++)
        list[count] = dots_tiling(piece, count);
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes && has_tiles; i++) {
        const shape *s = &shapes[i];
        const bool suits =
            !is_settled && !s->is_spare && (s->rows <= FEW_ROWS) == (rows_of(piece) <= FEW_ROWS);
        if (s->kind != piece->record->arithmetic.kind || !(suits || wants_all) ||
            (is_in_groups(s) && !may_use_groups(piece, architecture)))
            continue;
        const wick_tiling t = list[count] = tiles_tiling(piece, s, architecture);
        if (!fits(piece, &t))
            continue;
        best = suits ? count : best;
        is_settled |= suits && 2 * extents[WICK_COLUMNS] > (uint64_t)s->columns;
        count++;
    }
    const wick_tiling chosen = list[best];
    list[best] = list[0], list[0] = chosen;
    return count;
}

/* The grid */

static uint64_t pieces_of(uint64_t count, uint64_t size) {
    return (uint64_t)wick_pieces((ptrdiff_t)count, (ptrdiff_t)size);
}

/* With few blocks, as many parts of the depth as fill the GPU once. */
static uint64_t choose_splits(const wick_piece *piece, uint64_t blocks) {
    const wick_tiling *t = &piece->tiling;
    const uint64_t resident = t->stages ? 2 : 1024 / (uint64_t)wick_threads_of(*t);
    const uint64_t room = resident * (uint64_t)wick_gpu_of(piece->plan)->multiprocessors / blocks;
    const uint64_t worth = piece->launch.extents[WICK_DEPTH] /
                           (uint64_t)wick_greater(LEAST_SPLIT_TERMS, 2 * (ptrdiff_t)t->tile.depth);
    const uint64_t splits = room < worth ? room : worth;
    return room < 4 || splits < 2 ? 1 : splits < MOST_SPLITS ? splits : MOST_SPLITS;
}

static void lay_out_grid(wick_piece *piece, bool is_contrary) {
    wick_product_launch *launch = &piece->launch;
    const wick_tile_size tile = piece->tiling.tile;
    const uint64_t down = pieces_of(launch->extents[WICK_ROWS], (uint64_t)tile.rows);
    const uint64_t across = pieces_of(launch->extents[WICK_COLUMNS], (uint64_t)tile.columns);
    const uint64_t bands = pieces_of(down, BAND_TILES), band = pieces_of(down, bands);
    const uint64_t tiles = launch->extents[WICK_BATCH] * bands * band * across;
    const uint64_t steps = pieces_of(launch->extents[WICK_DEPTH], (uint64_t)tile.depth);
    /* So that a few rows give the same bits, however many of them a call has. */
    const bool has_few_rows = launch->extents[WICK_ROWS] <= WICK_DOTS_ROWS;
    const uint64_t chosen = choose_splits(piece, has_few_rows ? tiles / down : tiles);
    const uint64_t splits = !is_contrary ? chosen : chosen > 1 ? 1 : 2;
    const uint64_t split_steps = pieces_of(steps, is_ordered(piece) ? 1 : splits);
    const uint64_t extents[WICK_GRID_LOOPS] = {steps ? pieces_of(steps, split_steps) : 1, band,
                                               across, bands};
    for (int i = 0; i < WICK_GRID_LOOPS; i++)
        launch->grid[i] = wick_divisor_of(extents[i]);
    launch->split_depth = split_steps * (uint64_t)tile.depth;
    piece->blocks = tiles * extents[WICK_SPLIT];
}

/* Each tiling makes two candidates: with the heuristic's split of the depth, and the contrary. */
int wick_schedule_piece(wick_piece *piece, int architecture, int candidate) {
    wick_tiling list[MOST_CANDIDATES];
    int count = 1;
    piece->record = choose_arithmetic(piece, architecture);
    if (piece->is_special) {
        count = list_tilings(piece, architecture, candidate >= 0, list);
        piece->tiling = list[candidate < 0 ? 0 : candidate / 2 % count];
        piece->variant = piece->record->variants[piece->tiling.stages ? 0 : 2];
    } else {
        piece->tiling = general_tiling(piece, piece->record->architecture <= architecture);
    }
    wick_mark_layouts(piece);
    lay_out_grid(piece, candidate % 2 == 1);
    piece->tiling.is_large |= piece->is_large || piece->blocks > INT32_MAX;
    return 2 * count;
}
