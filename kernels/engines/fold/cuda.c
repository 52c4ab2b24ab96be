/* Ops on rows on CUDA: sharing rows among threads and blocks, and building the arguments of
 * kernels/support/cuda/fold.h. The sharing depends on the layout alone, so results repeat. */
#include "cuda.h"

#include "../fold/schedule.h"
#include "engine.h"

enum {
    WARP_THREADS = 32,
    BUSY_BLOCKS = 1024, /* enough to fill any GPU */
    FEWEST_STEPS = 16,  /* that a thread takes in a part, to repay the extra launches */
    MOST_STEPS = WICK_ROW_STEPS * WICK_ROW_STEPS /* that its two levels of totals take accurately */
};

typedef struct schedule {
    wick_row_layout layout;
    ptrdiff_t lanes, packs; /* columns in a pack, and packs in a row */
    ptrdiff_t members;      /* threads of a block that share a row */
    ptrdiff_t parts;        /* blocks that do */
    bool is_across;
    int launches;
} schedule;

typedef struct device_layout {
    WICK_FOLD_PROBLEM(WICK_MAX_OPERANDS);
} device_layout;

static ptrdiff_t row_blocks(const schedule *s) {
    return (s->layout.kept.count - 1) / (WICK_ROW_THREADS / s->members) + 1; /* there is a row */
}

static void choose_members(schedule *s) {
    const wick_axes *kept = &s->layout.kept;
    s->is_across = wick_distance(&kept->at[0], s->layout.leader) <
                   wick_distance(&s->layout.folded.at[0], s->layout.leader);
    const ptrdiff_t few = wick_covering(s->packs / 4, WICK_ROW_THREADS);
    if (!s->is_across) {
        s->members = few > WARP_THREADS ? few : wick_covering(s->packs, WARP_THREADS);
        return;
    }
    const ptrdiff_t most = WICK_ROW_THREADS / wick_covering(kept->at[0].size, WARP_THREADS);
    s->members = kept->count >= (ptrdiff_t)BUSY_BLOCKS * WICK_ROW_THREADS / 4 ? 1
                 : few < most                                                 ? few
                                                                              : most;
}

void wick_cuda_schedule_rows(wick_plan *plan) {
    schedule *s = (schedule *)plan->state;
    const wick_axes *folded = &s->layout.folded;
    const wick_fold_leaves *leaves =
        wick_best_code(plan->signature->cpu, 0)->table; /* for their passes */
    s->lanes = WICK_ROW_LANES;
    for (int i = 0; i < wick_operand_count(plan->op); i++)
        if (wick_is_per_element(plan, i) && s->lanes * leaves->slots[i].size > WICK_PACK_BYTES)
            s->lanes = WICK_PACK_BYTES / leaves->slots[i].size;
    s->packs = folded->count / folded->at[0].size * wick_pieces(folded->at[0].size, s->lanes);
    choose_members(s);

    const ptrdiff_t steps = wick_pieces(s->packs, s->members), idle = BUSY_BLOCKS / row_blocks(s);
    s->parts = steps / FEWEST_STEPS < idle ? steps / FEWEST_STEPS : idle;
    s->parts = s->parts < 4 ? 1 : s->parts;
    s->parts = s->parts * MOST_STEPS < steps ? wick_pieces(steps, MOST_STEPS) : s->parts;
    s->launches = 1;
    for (int i = 0; i < leaves->pass_count + leaves->detour_count && s->parts > 1; i++) {
        const wick_fold_pass *pass = &leaves->passes[i]; /* only one of two last passes is run */
        s->launches += pass->states > 0 && !(pass->is_last && i >= leaves->pass_count);
    }
    wick_reserve(plan, (size_t)(s->layout.kept.count * s->parts),
                 (size_t)(s->launches - 1) * WICK_PARTIAL_BYTES);
    const int leader = s->layout.leader;
    const wick_axis *near = s->is_across ? &s->layout.kept.at[0] : &folded->at[0];
    if (near->size > 1 && near->strides[leader] != leaves->slots[leader].size) {
        plan->variant = "strided";
        wick_mark_slow(plan, leader, WICK_STRIDED);
    }
}

static void describe_axes(const wick_axes *axes, ptrdiff_t lanes, wick_fold_axes *described) {
    described->count = axes->count > 0;
    described->rank = (uint64_t)axes->rank;
    for (int i = 0; i < axes->rank; i++) {
        described->size[i] = (uint64_t)wick_pieces(axes->at[i].size, i == 0 ? lanes : 1);
        described->count *= described->size[i];
        if (i + 1 < axes->rank)
            wick_invert(described->size[i], 64, &described->multiplier[i], &described->shift[i]);
    }
}

/* Gives an operand its strides, and returns whether its packs are adjacent elements, and aligned.
 */
static bool place_operand(const schedule *s, int operand, uint64_t address, ptrdiff_t size,
                          device_layout *layout) {
    for (int side = 0; side < 2; side++) {
        const wick_axes *axes = side ? &s->layout.folded : &s->layout.kept;
        for (int i = 0; i < axes->rank; i++) {
            layout->stride[operand][side][i] = axes->at[i].strides[operand];
            address |= side && i == 0 ? 0 : (uint64_t)axes->at[i].strides[operand];
        }
    }
    return s->layout.folded.at[0].strides[operand] == size &&
           address % (uint64_t)(size * s->lanes) == 0;
}

wick_status wick_cuda_run_rows(const wick_plan *plan, const wick_run *run) {
    const schedule *s = (const schedule *)plan->state;
    uint64_t origins[WICK_MAX_OPERANDS] = {0};
    device_layout layout = {
        .columns = (uint64_t)s->layout.folded.at[0].size,
        .members = (uint64_t)s->members,
        .is_across = s->is_across,
        .parts = (uint64_t)s->parts,
        .part_packs = (uint64_t)(wick_pieces(s->packs, s->parts * s->members) * s->members),
        .partials = run->workspace};
    describe_axes(&s->layout.kept, 1, &layout.kept);
    describe_axes(&s->layout.folded, s->lanes, &layout.folded);
    for (int i = 0; i < wick_operand_count(plan->op); i++) {
        const ptrdiff_t size = wick_dtype_bytes[plan->signature->dtypes[i]];
        origins[i] = (uintptr_t)run->data[i] + (uint64_t)s->layout.origins[i];
        layout.wide |= (uint64_t)place_operand(s, i, origins[i], size, &layout) << i;
    }
    void *arguments[] = {origins, (void *)s->layout.params, &layout};
    for (; layout.launch < (uint64_t)s->launches; layout.launch++) {
        const bool only_merges = layout.launch + 1 == (uint64_t)s->launches &&
                                 plan->op->row_outputs == (1u << plan->op->output_count) - 1;
        layout.launched_parts = only_merges ? 1 : layout.parts;
        WICK_TRY(wick_cuda_launch(
            plan, run,
            &(wick_launch){.variant = "rows",
                           .blocks = (uint64_t)row_blocks(s) * layout.launched_parts,
                           .threads = WICK_ROW_THREADS,
                           .arguments = arguments}));
    }
    return WICK_OK;
}

void wick_cuda_explain_rows(const wick_plan *plan, wick_text *text) {
    const schedule *s = (const schedule *)plan->state;
    wick_append(text,
                "threads: %td to a row, with neighbours %s rows, and %td elements to a step\n",
                s->members * s->parts, s->is_across ? "across" : "along", s->lanes);
    if (s->parts > 1)
        wick_append(text, "  %td blocks share each row, over %d launches\n", s->parts, s->launches);
}
