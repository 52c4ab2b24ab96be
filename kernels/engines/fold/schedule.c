/* Choosing the direction, pieces, tiles and threads of an op on rows. */
#include "schedule.h"

#include <string.h>

enum {
    SHORT_ROW = 16,     /* shorter rows go across, as joining lanes would cost more than they do */
    FEW_ROWS = 8,       /* fewer than this don't fill a vector */
    SHORT_SEGMENT = 32, /* a piece takes in several runs of columns that are shorter than this */
    ACROSS_STEPS = 256, /* the most that one total takes in */
    STAGED_COLUMNS = 1024,  /* in a piece along rows */
    NEAR_BYTES = 16 * 1024, /* of a tile that stays in the first cache from pass to pass */
    FAR_BYTES = 256 * 1024, /* of a row that the second cache holds, beside the next */
    RUN_BYTES = 8 * 1024,   /* of adjacent rows in a tile across */
    MOST_ROWS = 256,        /* in a tile along */
    SHARED_LANES = 128,     /* rows are spread over several lanes each, to fill this many */
    TASKS_PER_THREAD = 4
};

_Static_assert(sizeof(wick_fold_schedule) <= WICK_STATE_BYTES, "it must fit a plan");

static void lead_with_longest(wick_axes *axes) {
    int longest = 0;
    for (int axis = 1; axis < axes->rank; axis++)
        longest = axes->at[axis].size > axes->at[longest].size ? axis : longest;
    wick_promote_axis(axes, longest, 0);
}

/* Whether one axis goes on where another ends, in every operand that is per element. */
static bool continues(const wick_plan *plan, const wick_axis *inner, const wick_axis *outer) {
    bool does = inner->size > 1 && outer->size > 1;
    for (int i = 0; i < wick_operand_count(plan->op); i++)
        does &=
            !wick_is_per_element(plan, i) || outer->strides[i] == inner->strides[i] * inner->size;
    return does;
}

/* Where the nearest axis is short, and the next belongs to the other side, lanes can run over both:
 * as over the channels of an image's groups, or down a matrix of three columns. */
static bool share_rows(const wick_plan *plan, wick_fold_schedule *s) {
    wick_axes *kept = &s->layout.kept, *folded = &s->layout.folded;
    wick_axis *rows = &kept->at[0], *columns = &folded->at[0];
    if (wick_details_of(plan)->is_ordered || folded->count < 2 * SHARED_LANES)
        return false;
    if (columns->size < SHARED_LANES && folded->count >= SHORT_ROW * columns->size &&
        continues(plan, columns, rows)) {
        s->sharers = s->row_step = columns->size;
        for (int i = 0; i < wick_operand_count(plan->op); i++)
            rows->strides[i] =
                wick_is_per_element(plan, i) ? columns->strides[i] : rows->strides[i];
        memmove(columns, columns + 1, (size_t)--folded->rank * sizeof *columns);
    } else if (rows->size < SHORT_ROW && continues(plan, rows, columns)) {
        s->sharers = wick_lesser(SHARED_LANES / rows->size, folded->count / (4 * SHORT_ROW));
        while (columns->size % s->sharers != 0)
            s->sharers--;
        if (s->sharers * rows->size < SHORT_ROW)
            return s->sharers = 1, false;
        s->sharer_step = rows->size;
        columns->size /= s->sharers;
        for (int i = 0; i < wick_operand_count(plan->op); i++)
            columns->strides[i] *= s->sharers;
    } else {
        return false;
    }
    rows->size *= s->sharers;
    return true;
}

/* Narrow elements are turned quickly, which repays for longer rows; but a scan joins no lanes. */
static ptrdiff_t shortest_along(const wick_fold_schedule *s) {
    const wick_fold_leaves *leaves = s->leaves;
    const bool scans = wick_scans(leaves, &leaves->passes[leaves->pass_count - 1]);
    return scans || leaves->slots[s->layout.leader].size > 4 ? SHORT_ROW : SHORT_ROW * 3 / 2;
}

/* Lanes run where the leader's elements are nearest, unless too few lie that way. */
static void choose_direction(const wick_plan *plan, wick_fold_schedule *s) {
    wick_axes *kept = &s->layout.kept, *folded = &s->layout.folded;
    if (kept->at[0].size < FEW_ROWS && folded->count < 4 * SHORT_ROW && kept->rank > 1)
        lead_with_longest(kept);
    s->sharers = s->sharer_step = s->row_step = 1;
    const bool is_shared = share_rows(plan, s);
    const ptrdiff_t rows = kept->at[0].size;
    const bool rows_are_nearer = wick_distance(&kept->at[0], s->layout.leader) <
                                 wick_distance(&folded->at[0], s->layout.leader);
    s->is_across = is_shared || (rows_are_nearer && rows >= FEW_ROWS) ||
                   (folded->count < shortest_along(s) && rows > folded->count);
    if (s->is_across && folded->at[0].size < SHORT_SEGMENT && folded->rank > 1 &&
        !wick_details_of(plan)->is_ordered)
        lead_with_longest(folded);
    s->cut = folded->rank > 1 && folded->at[0].size < SHORT_SEGMENT;
    s->width = s->cut ? folded->at[0].size : 1;
}

static void choose_routes(const wick_plan *plan, wick_fold_schedule *s) {
    const wick_axis *folded = s->layout.folded.at;
    const wick_axis *lanes = s->is_across ? &s->layout.kept.at[0] : &folded[0];
    s->staged = s->splatted = 0;
    for (int i = 0; i < wick_operand_count(plan->op); i++) {
        const ptrdiff_t size = s->leaves->slots[i].size;
        const ptrdiff_t step = lanes->size == 1 ? size : lanes->strides[i];
        const bool is_even = !s->cut || folded[1].strides[i] == folded[0].strides[i] * s->width;
        if (wick_is_per_element(plan, i) && !(is_even && step == size))
            *(is_even && step == 0 ? &s->splatted : &s->staged) |= UINT32_C(1) << i;
    }
}

static void cut_pieces(wick_fold_schedule *s) {
    const wick_axes *folded = &s->layout.folded;
    ptrdiff_t columns = s->is_across ? ACROSS_STEPS : s->staged ? STAGED_COLUMNS : PTRDIFF_MAX;
    for (int i = 0; i < s->leaves->pass_count; i++)
        if (s->leaves->passes[i].along)
            columns = wick_lesser(columns, s->leaves->passes[i].piece);
    s->span = wick_lesser(s->cut ? columns / s->width : columns, folded->at[s->cut].size);
    s->spans = wick_pieces(folded->at[s->cut].size, s->span);
    s->pieces = folded->count == 0 ? 0 : s->spans;
    for (int axis = s->cut + 1; axis < folded->rank; axis++)
        s->pieces *= folded->at[axis].size;
    s->levels = 66 - __builtin_clzll((unsigned long long)s->pieces | 1);
}

/* What a tile reads and writes for each element, leaving out what all of its rows share. */
static ptrdiff_t bytes_per_element(const wick_plan *plan, const wick_fold_schedule *s) {
    ptrdiff_t bytes = 0;
    for (int i = 0; i < s->leaves->slot_count; i++) {
        const wick_fold_slot *slot = &s->leaves->slots[i];
        const bool is_own = slot->role == WICK_ROLE_OPERAND && wick_is_per_element(plan, i) &&
                            (s->layout.kept.at[0].strides[i] != 0 || s->staged >> i & 1);
        bytes += is_own || slot->role == WICK_ROLE_KEPT ? slot->size : 0;
    }
    return wick_greater(bytes, s->leaves->slots[0].size);
}

static bool keeps_elements(const wick_fold_leaves *leaves) {
    for (int i = 0; i < leaves->slot_count; i++)
        if (leaves->slots[i].role == WICK_ROLE_KEPT)
            return true;
    return false;
}

static ptrdiff_t tallest_tile(const wick_fold_schedule *s, ptrdiff_t bytes) {
    const bool revisits = s->leaves->pass_count > 1;
    const ptrdiff_t columns = revisits ? wick_steps_of(s) : s->span * s->width;
    const ptrdiff_t fit =
        revisits || s->staged
            ? NEAR_BYTES / (wick_lesser(wick_greater(columns, 1), NEAR_BYTES) * bytes)
            : PTRDIFF_MAX;
    const ptrdiff_t size = s->leaves->slots[s->layout.leader].size;
    if (!s->is_across) { /* a tile should use up the cache lines that it gathers from */
        const bool shares_lines =
            wick_distance(&s->layout.kept.at[0], s->layout.leader) < WICK_LINE_BYTES;
        return wick_lesser(wick_greater(fit, s->staged && shares_lines ? FEW_ROWS : 1), MOST_ROWS);
    }
    const ptrdiff_t step = WICK_STEP_BYTES / size;
    const bool needs_room = s->staged || keeps_elements(s->leaves);
    const ptrdiff_t fewest = needs_room               ? step
                             : columns * bytes > 1024 ? RUN_BYTES / size
                                                      : 4 * step;
    return wick_lesser(wick_greater(fit & -step, fewest), RUN_BYTES / size);
}

static void cut_tiles(wick_fold_schedule *s, ptrdiff_t rows) {
    const wick_axes *kept = &s->layout.kept;
    if (s->sharers > 1) /* a row's lanes stay together */
        rows = s->row_step == 1 ? kept->at[0].size : wick_pieces(rows, s->sharers) * s->sharers;
    s->tile_rows = wick_lesser(rows, kept->at[0].size);
    s->tiles = s->row_tiles = wick_pieces(kept->at[0].size, s->tile_rows);
    for (int axis = 1; axis < kept->rank; axis++)
        s->tiles *= kept->at[axis].size;
}

/* Threads take whole tiles if there can be enough, and else share the pieces of each. A scan's
 * parts must be totalled before they are scanned, which takes three threads to repay. */
static int share_out(wick_fold_schedule *s, int threads) {
    const ptrdiff_t tasks = (ptrdiff_t)threads * TASKS_PER_THREAD;
    if (s->tiles >= tasks)
        return threads;
    const wick_fold_leaves *leaves = s->leaves;
    const bool may_split =
        s->pieces >= threads &&
        (threads > 2 || !wick_scans(leaves, &leaves->passes[leaves->pass_count - 1]));
    const ptrdiff_t step = s->is_across ? WICK_STEP_BYTES / leaves->slots[0].size : 1;
    const ptrdiff_t tallest = s->tile_rows;
    if (!(s->is_across && may_split && s->pieces >= tasks)) {
        const ptrdiff_t wanted =
            s->row_tiles * wick_pieces(s->is_across ? threads : tasks, s->tiles);
        cut_tiles(s, wick_pieces(wick_pieces(s->layout.kept.at[0].size, wanted), step) * step);
        if (!may_split || s->tiles % threads == 0 || s->tiles >= tasks)
            return (int)wick_lesser(threads, s->tiles);
        cut_tiles(s, tallest);
    }
    while ((s->parts = wick_pieces(s->pieces, s->part_pieces)) > tasks)
        s->part_pieces *= 2;
    return threads;
}

static void divide_workspace(wick_plan *plan, wick_fold_schedule *s) {
    const size_t rows = (size_t)s->tile_rows, columns = (size_t)(s->span * s->width);
    const bool discards =
        s->parts > 0 && wick_scans(s->leaves, &s->leaves->passes[s->leaves->pass_count - 1]);
    for (int i = 0; i < s->leaves->slot_count; i++) {
        size_t count = rows * (size_t)(s->levels + s->parts);
        switch ((wick_fold_role)s->leaves->slots[i].role) {
        case WICK_ROLE_OPERAND:
            count =
                s->staged >> i & 1 || (discards && i >= plan->op->input_count) ? rows * columns : 0;
            break;
        case WICK_ROLE_KEPT: count = s->parts > 0 ? 0 : rows * (size_t)wick_steps_of(s); break;
        case WICK_ROLE_COLUMN: count = s->is_across ? columns : 1; break;
        case WICK_ROLE_VALUE: count = rows; break;
        default: break;
        }
        s->offsets[i] = wick_reserve(plan, count, s->leaves->slots[i].size);
    }
    s->area_bytes = plan->workspace;
    wick_reserve(plan, (size_t)plan->threads - (s->parts == 0), s->area_bytes);
    for (int i = 0; i < s->leaves->slot_count && s->parts > 0; i++)
        if (s->leaves->slots[i].role == WICK_ROLE_KEPT) /* one array serves every thread */
            s->offsets[i] =
                wick_reserve(plan, rows * (size_t)wick_steps_of(s), s->leaves->slots[i].size) -
                (size_t)plan->threads * s->area_bytes;
}

void wick_schedule_rows(wick_plan *plan) {
    wick_fold_schedule *s = (wick_fold_schedule *)plan->state;
    s->leaves = plan->leaves;
    for (int i = 0; i < s->leaves->slot_count && s->layout.folded.count > INT32_MAX; i++)
        if (s->leaves->slots[i].role == WICK_ROLE_COLUMN) /* only portable kernels count so far */
            s->leaves = wick_use_code(plan, plan->signature->cpu, 0);
    choose_direction(plan, s);
    choose_routes(plan, s);
    cut_pieces(s);
    const ptrdiff_t bytes = bytes_per_element(plan, s);
    const ptrdiff_t elements = s->layout.kept.count * wick_greater(s->layout.folded.count, 1);
    cut_tiles(s, tallest_tile(s, bytes));
    s->parts = 0;
    s->part_pieces = 1;
    const int threads = wick_threads_worth(
        plan->context,
        (double)elements * wick_cycles_per_element(plan->context, plan->signature->cost,
                                                   bytes + (s->staged ? 16 : 0)));
    plan->threads = threads > 1 ? share_out(s, threads) : 1;
    plan->streams = wick_can_stream(plan) && !(s->staged >> plan->op->input_count) &&
                    (double)elements * (double)bytes >= (double)plan->context->caches.last;
    const bool looks_ahead =
        !s->is_across && !s->staged && s->layout.folded.count * bytes <= FAR_BYTES;
    s->layout.params[WICK_ROWS_AHEAD].i64 = looks_ahead ? s->tile_rows : 0;
    plan->variant = s->staged ? "strided" : "contiguous";
    divide_workspace(plan, s);
}

void wick_explain_rows(const wick_plan *plan, wick_text *text) {
    const wick_fold_schedule *s = wick_schedule_of(plan);
    wick_append(text, "passes:  %d, with vectors %s rows\n", s->leaves->pass_count,
                s->is_across ? "across" : "along");
    wick_append(text, "tiles:   %td of up to %td rows, each in %td pieces of up to %td columns\n",
                s->tiles, s->tile_rows, s->pieces, s->span * s->width);
    for (int i = 0; i < wick_operand_count(plan->op); i++)
        if (s->staged >> i & 1)
            wick_append(text, "  %s is staged, as its elements are not adjacent that way\n",
                        plan->op->operand_names[i]);
    if (s->sharers > 1)
        wick_append(text, "  %td lanes share each row, to fill the vectors\n", s->sharers);
    if (s->parts > 0)
        wick_append(text, "  threads share the %td parts of each tile, as tiles are few\n",
                    s->parts);
}
