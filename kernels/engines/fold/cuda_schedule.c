/* Sharing rows among CUDA's threads and blocks. */
#include "cuda.h"

#include "schedule.h"

enum {
    WARP = 32,
    LINE_BYTES = 128,
    FEWEST_ELEMENTS = 4096, /* a smaller call takes no longer than its launch, in any kernel */
    ROUND_BYTES = 64,       /* that a thread loads of an operand at once */
    MOST_STEPS = 16,
    MOST_HELD = 64,      /* elements of a row that a thread holds */
    USUAL_WORDS = 48,    /* of registers that it should give to them, if the row allows */
    BUSY_BLOCKS = 1024,  /* enough to fill any GPU */
    MANY_ROWS = 65536,   /* enough to fill one with a thread for each */
    FEWEST_ROUNDS = 8,   /* of a row that repays the launches that cutting it takes */
    SUMMING_WORDS = 128, /* that a thread may hold, with its sums over rows */
    MOST_SUMMED = 32,    /* rows in a group; with fewer, writing their sums costs more */
    MOST_RECALLED = 32,  /* parts' totals that one thread should join */
    MOST_TERMS = WICK_ROW_TERMS * WICK_ROW_TERMS /* that its two levels of totals take accurately */
};

/* What matters of the op. */
typedef struct traits {
    ptrdiff_t widest; /* of the operands that are per element */
    ptrdiff_t bytes;  /* the same, weights aside */
    ptrdiff_t words;  /* of registers that a column takes between passes, weights aside */
    int passes;       /* the usual ones */
    int totals;       /* passes that leave some, if rows are cut */
    bool scans;
} traits;

/* Rows share an input that repeats along some kept axis. */
static uint32_t find_weights(const wick_plan *plan, const wick_row_layout *layout) {
    uint32_t weights = 0;
    for (int i = 0; i < plan->op->input_count; i++)
        for (int axis = 0; axis < layout->kept.rank; axis++)
            weights |= (uint32_t)(i != layout->leader && layout->kept.at[axis].strides[i] == 0)
                       << i;
    return weights;
}

/* Of the values that one pass keeps for another, which may outnumber the inputs that they replace.
 * Portable code also finds an f16 input costly, as it is slow to widen. */
static ptrdiff_t count_costly_words(const wick_plan *plan, const wick_fold_leaves *leaves) {
    ptrdiff_t words = 0;
    for (const wick_fold_slot *slot = leaves->slots; slot < leaves->slots + leaves->slot_count;
         slot++)
        words += slot->role == WICK_ROLE_KEPT ? wick_pieces(slot->size, 4) : 0;
    for (int i = 0; i < plan->op->input_count; i++)
        words -= plan->signature->dtypes[i] == WICK_F16;
    return words;
}

static traits study(const wick_plan *plan, uint32_t weights) {
    const wick_fold_leaves *leaves = wick_best_code(plan->signature->cpu, 0)->table;
    traits op = {.widest = 1, .bytes = 1, .passes = leaves->pass_count};
    for (int i = 0; i < wick_operand_count(plan->op); i++) {
        const ptrdiff_t size = wick_is_per_element(plan, i) ? wick_element_bytes(plan, i) : 0;
        op.widest = wick_greater(op.widest, size);
        if (weights >> i & 1)
            continue;
        op.bytes = wick_greater(op.bytes, size);
        op.words += i < plan->op->input_count ? wick_pieces(size, 4) : 0;
    }
    op.words = wick_greater(wick_greater(op.words, 1), count_costly_words(plan, leaves));
    for (int i = 0; i < leaves->pass_count + leaves->detour_count; i++) {
        const wick_fold_pass *pass = &leaves->passes[i]; /* only one of two last passes is run */
        op.totals += pass->states > 0 && !(pass->is_last && i >= leaves->pass_count);
        op.scans |= pass->is_last && pass->states > 0;
    }
    return op;
}

bool wick_is_wide(const wick_plan *plan, int operand, bool is_turned) {
    const wick_row_schedule *s = (const wick_row_schedule *)plan->state;
    const wick_axes *kept = &s->layout.kept, *folded = &s->layout.folded;
    const wick_axis *own = is_turned ? kept->at : folded->at;
    bool is_wide = own->strides[operand] == wick_element_bytes(plan, operand) &&
                   (!is_turned || own->size % s->lanes == 0);
    for (const wick_axis *axis = kept->at; axis < kept->at + kept->rank; axis++)
        is_wide &= axis == own || wick_drift(plan, axis, operand) ==
                                      (s->has_lead ? wick_drift(plan, axis, s->layout.leader) : 0);
    for (const wick_axis *axis = folded->at; axis < folded->at + folded->rank; axis++)
        is_wide &= axis == own || wick_drift(plan, axis, operand) == 0;
    return is_wide;
}

/* Where packs cannot be wide, they are single elements, so that a warp's loads are still adjacent.
 * But a scan joins totals for each pack. */
static void choose_lanes(const wick_plan *plan, wick_row_schedule *s, traits op) {
    const wick_axes *folded = &s->layout.folded;
    s->lanes = WICK_PACK_BYTES / op.widest;
    s->lanes = s->is_general ? wick_lesser(s->lanes, WICK_ANY_ROW_LANES)
                             : wick_covering(folded->at[0].size, s->lanes);
    if (!s->is_general && !wick_is_wide(plan, s->layout.leader, s->is_across)) {
        s->has_lead = !s->is_across && folded->rank == 1 && folded->count >= 8 * s->lanes;
        s->lanes = s->has_lead || op.scans ? s->lanes : 1;
    }
    s->packs = folded->count / folded->at[0].size *
               wick_pieces(folded->at[0].size + (s->has_lead ? s->lanes - 1 : 0), s->lanes);
}

/* Steps come in few classes, so that a new length seldom needs a new kernel: 1, 2, 3, 4, 6, 8... */
static ptrdiff_t class_of(ptrdiff_t steps) {
    const ptrdiff_t power = wick_covering(steps, PTRDIFF_MAX / 2);
    return steps <= power / 4 * 3 ? power / 4 * 3 : power;
}

/* The fewest members that take a row in one round. They are enough to read whole sectors. */
static ptrdiff_t members_for(const wick_row_schedule *s, ptrdiff_t steps) {
    const ptrdiff_t members = wick_pieces(s->packs, steps);
    if (s->is_across)
        return wick_covering(members, PTRDIFF_MAX / 2);
    const ptrdiff_t least = s->lanes == 1 ? wick_covering(s->packs / 4, 8)
                                          : wick_covering(s->packs, s->has_lead ? 8 : 4);
    return members > WARP ? wick_round_up(members, WARP)
                          : wick_greater(wick_covering(members, WARP), least);
}

/* A row that is read in several passes is worth a larger block, and more of its registers. */
static bool hold(wick_row_schedule *s, traits op, ptrdiff_t most_members) {
    static const struct {
        ptrdiff_t threads, words; /* or 0 for the usual steps; the rest are for temporaries */
    } blocks[] = {{WICK_ROW_THREADS, 0}, {512, 0}, {1024, 16}, {512, 48}, {512, 64}};
    const bool is_lean = op.words == 1 && s->packs * s->lanes == s->layout.folded.count;
    for (int i = 0; i < (op.passes == 1 ? 1 : is_lean ? 5 : 4); i++) {
        const ptrdiff_t most = most_members * blocks[i].threads / WICK_ROW_THREADS;
        const ptrdiff_t steps =
            blocks[i].words > 0 ? class_of(wick_pieces(s->packs, most)) : s->steps;
        const ptrdiff_t words = blocks[i].words > 0 ? blocks[i].words : USUAL_WORDS;
        const bool fits = steps <= MOST_STEPS && steps * s->lanes <= MOST_HELD &&
                          (i == 0 || steps * s->lanes * op.words <= words);
        if (!fits || members_for(s, steps) > most || (s->is_across && blocks[i].threads > 512))
            continue;
        s->members = members_for(s, steps);
        s->steps = class_of(wick_pieces(s->packs, s->members));
        return true;
    }
    return false;
}

static void fill_block(wick_row_schedule *s, ptrdiff_t fewest_rows) {
    s->rows = !s->is_across && s->members > WARP
                  ? 1
                  : wick_greater(WICK_ROW_THREADS / s->members, fewest_rows);
    s->blocks = (s->layout.kept.count - 1) / s->rows + 1; /* there is a row */
}

static void choose_members(const wick_plan *plan, wick_row_schedule *s, traits op) {
    const wick_axes *kept = &s->layout.kept;
    const ptrdiff_t line = LINE_BYTES / wick_element_bytes(plan, s->layout.leader);
    const ptrdiff_t beside =
        s->is_across ? wick_covering(kept->at[0].size, wick_greater(line, WARP)) : 1;
    const bool is_alone = s->is_across && kept->count >= MANY_ROWS;
    const ptrdiff_t kept_words = op.passes > 1 ? USUAL_WORDS : MOST_HELD;
    const ptrdiff_t room = wick_lesser(ROUND_BYTES / op.bytes, kept_words / op.words) / s->lanes;
    s->steps = s->is_general ? WICK_ANY_ROW_STEPS : wick_covering(room / 2 + 1, MOST_STEPS);
    s->holds =
        !s->is_general && hold(s, op, is_alone && op.passes == 1 ? 1 : WICK_ROW_THREADS / beside);
    if (!s->holds)
        s->members =
            is_alone ? 1 : wick_covering(members_for(s, s->steps), WICK_ROW_THREADS / beside);
    fill_block(s, beside);
}

/* Few long rows are cut so as to fill the GPU, and very long ones so as to stay accurate. */
static void choose_parts(wick_row_schedule *s) {
    const ptrdiff_t round = s->members * s->steps, rounds = wick_pieces(s->packs, round);
    const ptrdiff_t idle = BUSY_BLOCKS / s->blocks;
    ptrdiff_t parts = wick_lesser(wick_lesser(rounds / 2, idle), s->members * MOST_RECALLED);
    parts = rounds < FEWEST_ROUNDS || parts < 4 ? 1 : parts;
    parts = wick_greater(parts, wick_pieces(rounds, MOST_TERMS / (s->steps * s->lanes)));
    s->part_packs = wick_pieces(rounds, parts) * round;
    s->parts = wick_greater(wick_pieces(s->packs, s->part_packs), 1);
}

/* Whether some operand's elements are spread out along an axis. No kernel then moves it fast. */
static bool is_spread(const wick_plan *plan, const wick_axis *axis, uint32_t weights) {
    bool is_spread = false;
    for (int i = 0; i < wick_operand_count(plan->op); i++)
        is_spread |= wick_is_per_element(plan, i) && !(weights >> i & 1) && axis->strides[i] != 0 &&
                     axis->strides[i] != wick_element_bytes(plan, i);
    return is_spread;
}

void wick_cuda_schedule_rows(wick_plan *plan) {
    wick_row_schedule *s = (wick_row_schedule *)plan->state;
    const wick_axes *kept = &s->layout.kept, *folded = &s->layout.folded;
    const int leader = s->layout.leader;
    s->weights = find_weights(plan, &s->layout);
    const traits op = study(plan, s->weights);
    s->is_across = wick_distance(kept->at, leader) < wick_distance(folded->at, leader);
    const wick_axis *near = s->is_across ? kept->at : folded->at;
    const bool is_strided = near->strides[leader] != wick_element_bytes(plan, leader);
    s->is_general = is_strided || is_spread(plan, near, s->weights) ||
                    kept->count * folded->count < FEWEST_ELEMENTS ||
                    !wick_cuda_specialises(plan, NULL);
    s->has_lead = false;
    wick_take_numbers(plan, NULL);
    s->summed = 0;
    choose_lanes(plan, s, op);
    choose_members(plan, s, op);
    choose_parts(s);
    s->launches = s->parts > 1 ? op.totals + 1 : 1;
    wick_reserve(plan, (size_t)(kept->count * s->parts),
                 (size_t)(s->launches - 1) * WICK_PARTIAL_BYTES);
    if (is_strided && near->size > 1) {
        plan->variant = "strided";
        wick_mark_slow(plan, leader, WICK_STRIDED);
    } else if (s->holds) {
        plan->variant = "held";
    }
}

/* A block takes rows in turn, so each thread meets the same columns again and again. */
ptrdiff_t wick_cuda_sum_rows(wick_plan *plan, uint32_t outputs) {
    wick_row_schedule *s = (wick_row_schedule *)plan->state;
    const ptrdiff_t count = s->layout.kept.count;
    const ptrdiff_t steps = class_of(wick_pieces(s->packs, WICK_ROW_THREADS));
    ptrdiff_t words = study(plan, s->weights).words;
    bool suits = s->holds && !s->is_across && s->layout.folded.rank == 1 && count > 4 &&
                 s->packs * s->lanes == s->layout.folded.count && !s->has_lead;
    for (int i = 0; i < wick_operand_count(plan->op) && suits; i++) {
        if (outputs >> i & 1) {
            suits = wick_is_wide(plan, i, false);
            words += wick_pieces(wick_element_bytes(plan, i), 4);
        }
    }
    if (!suits || steps > MOST_STEPS ||
        wick_greater(steps, s->members > WICK_ROW_THREADS ? 0 : s->steps) * s->lanes * words >
            SUMMING_WORDS)
        return 0;
    if (s->members > WICK_ROW_THREADS) {
        s->steps = steps;
        s->members = members_for(s, steps);
        fill_block(s, 1);
    }
    const ptrdiff_t groups =
        wick_greater(wick_pieces(count, MOST_SUMMED),
                     wick_lesser(wick_pieces(count, 4), MANY_ROWS / s->members));
    s->blocks = wick_pieces(groups, s->rows);
    s->summed = outputs;
    return s->blocks * s->rows;
}

void wick_cuda_explain_rows(const wick_plan *plan, wick_text *text) {
    const wick_row_schedule *s = (const wick_row_schedule *)plan->state;
    wick_append(text, "threads: %td to a row, with neighbours %s rows\n", s->members * s->parts,
                s->is_across ? "across" : "along");
    wick_append(text, "  each %s %td x %td elements%s\n", s->holds ? "holds" : "loads", s->steps,
                s->lanes, s->holds ? " in registers" : " at a time");
    if (s->parts > 1)
        wick_append(text, "  %td blocks share each row, over %d launches\n", s->parts, s->launches);
    if (s->is_general)
        wick_append(text, "  in the kernel that serves any rows\n");
}
