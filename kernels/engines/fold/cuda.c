/* Ops on rows on CUDA: the class of kernel that a call takes, and the arguments of
 * kernels/support/cuda/fold.h. */
#include "cuda.h"

#include "inverse.h"

enum {
    WARP = 32,
    FEW_THREADS = 1 << 16, /* which wait on latency, and have registers to spare */
    MOST_NEAR = 1 << 30 /* rows or columns that 32-bit indices take, with room for the last round */
};

/* What a kernel is specialised on. It has no padding, and no length. */
typedef struct row_class {
    uint32_t lanes, steps, holds, is_across;
    uint32_t threads;     /* the most in a block */
    uint32_t rank;        /* of the folded axes, or 0 for any */
    uint32_t is_far;      /* it needs 64-bit indices */
    uint32_t is_whole;    /* no pack is partly in its row */
    uint32_t fills_warps; /* all of a warp is in one row */
    /* A bit for each operand that moves in one access along a row, or across rows; or that is
     * constant along a pack. Others move an element at a time. */
    uint32_t wide, turned, level;
    uint32_t late; /* the inputs that a held row leaves in the cache until they are needed */
    uint32_t summed;
} row_class;

typedef struct problem {
    WICK_FOLD_PROBLEM(WICK_MAX_OPERANDS);
} problem;

static void write_class(const void *data, wick_text *text) {
    const row_class *c = data;
    wick_append(
        text,
        "#define WICK_HAS_ROW_CLASS\n"
        "template <class Op> struct wick_row_class {\n"
        "    typedef uint%d_t Index;\n"
        "    static constexpr int lanes = %u, steps = %u, threads = %u, rank = %u;\n"
        "    static constexpr bool is_general = 0, is_across = %u, holds = %u;\n"
        "    static constexpr bool is_whole = %u, fills_warps = %u;\n"
        "    static constexpr unsigned wide = 0x%x, turned = 0x%x, level = 0x%x, late = 0x%x;\n"
        "    static constexpr unsigned summed = 0x%x;\n"
        "};\n",
        c->is_far ? 64 : 32, c->lanes, c->steps, c->threads, c->rank, c->is_across, c->holds,
        c->is_whole, c->fills_warps, c->wide, c->turned, c->level, c->late, c->summed);
    if (c->threads == WICK_ROW_THREADS) /* which can be launched whatever it uses */
        wick_append(text, "#define WICK_ROW_BOUNDS\n");
    else
        wick_append(text, "#define WICK_ROW_BOUNDS __launch_bounds__(%u, 1)\n", c->threads);
}

static bool is_far(const wick_axes *axes) {
    bool is_far = axes->count > MOST_NEAR;
    for (int axis = 0; axis < axes->rank; axis++)
        for (int i = 0; i < axes->operands; i++)
            is_far |= wick_magnitude(axes->at[axis].strides[i]) > INT32_MAX;
    return is_far;
}

static row_class classify(const wick_plan *plan, const uint64_t *origins) {
    const wick_row_schedule *s = (const wick_row_schedule *)plan->state;
    const wick_axes *folded = &s->layout.folded;
    row_class c = {.lanes = (uint32_t)s->lanes,
                   .steps = (uint32_t)s->steps,
                   .holds = s->holds,
                   .is_across = s->is_across,
                   .threads = (uint32_t)wick_greater(wick_covering(s->members * s->rows, 1024),
                                                     WICK_ROW_THREADS),
                   .rank = folded->rank <= 2 ? (uint32_t)folded->rank : 0,
                   .is_far = is_far(&s->layout.kept) || is_far(folded),
                   .is_whole = !s->has_lead && folded->at[0].size % s->lanes == 0,
                   .fills_warps = !s->is_across && s->members >= WARP,
                   .summed = s->summed};
    if (s->holds && (c.threads > WICK_ROW_THREADS || s->summed ||
                     s->layout.kept.count > FEW_THREADS / s->members))
        c.late = s->weights;
    for (int i = 0; i < wick_operand_count(plan->op); i++) {
        if (!wick_is_per_element(plan, i) || plan->by_value >> i & 1)
            continue;
        const bool is_aligned =
            origins[i] % (uint64_t)(wick_element_bytes(plan, i) * s->lanes) == 0;
        if (is_aligned && wick_is_wide(plan, i, false))
            c.wide |= 1u << i;
        else if (folded->at[0].strides[i] == 0 && i < plan->op->input_count)
            c.level |= 1u << i;
        else if (is_aligned && s->is_across && s->lanes > 1 && wick_is_wide(plan, i, true))
            c.turned |= 1u << i;
    }
    return c;
}

static wick_row_sharing describe_sharing(const wick_row_schedule *s) {
    const ptrdiff_t inner = s->is_across ? s->rows : wick_covering(s->members, PTRDIFF_MAX / 2);
    const ptrdiff_t warp_bits = (s->is_across ? -inner : inner - 1) & (WARP - 1);
    return (wick_row_sharing){.members = (uint32_t)s->members,
                              .rows = (uint32_t)s->rows,
                              .is_across = s->is_across,
                              .inner_bits = (uint32_t)wick_log2(inner),
                              .warp_bits = (uint32_t)warp_bits,
                              .warps =
                                  (uint32_t)s->members >> __builtin_popcount((unsigned)warp_bits)};
}

static void describe_axes(const wick_axes *axes, int side, ptrdiff_t lanes, problem *p) {
    wick_fold_axes *described = side ? &p->folded : &p->kept;
    described->rank = axes->rank;
    for (int axis = 0; axis < axes->rank; axis++) {
        if (axis + 1 < axes->rank)
            described->at[axis] =
                wick_divisor_of((uint64_t)wick_pieces(axes->at[axis].size, axis ? 1 : lanes));
        for (int i = 0; i < axes->operands; i++)
            p->stride[i][side][axis].whole = axes->at[axis].strides[i];
    }
}

static void describe(const wick_plan *plan, problem *p) {
    const wick_row_schedule *s = (const wick_row_schedule *)plan->state;
    const wick_axes *kept = &s->layout.kept;
    *p = (problem){.kept.count = (uint64_t)kept->count,
                   .folded.count = (uint64_t)s->packs,
                   .columns = (uint64_t)s->layout.folded.at[0].size,
                   .parts = (uint64_t)s->parts,
                   .part_packs = (uint64_t)s->part_packs,
                   .recalled_parts = (uint64_t)wick_pieces(s->parts, s->members),
                   .sharing = describe_sharing(s)};
    describe_axes(kept, 0, 1, p);
    describe_axes(&s->layout.folded, 1, s->lanes, p);
    for (int axis = 0; axis < kept->rank && s->has_lead; axis++)
        p->lead[axis] = (uint32_t)wick_drift(plan, &kept->at[axis], s->layout.leader);
}

wick_status wick_cuda_run_rows(const wick_plan *plan, const wick_run *run) {
    const wick_row_schedule *s = (const wick_row_schedule *)plan->state;
    uint64_t origins[WICK_MAX_OPERANDS] = {0};
    for (int i = 0; i < wick_operand_count(plan->op) && !run->only_loads; i++)
        origins[i] =
            (uintptr_t)run->data[i] + (s->summed >> i & 1 ? 0 : (uint64_t)s->layout.origins[i]);
    const row_class class = classify(plan, origins);
    problem p;
    describe(plan, &p);
    p.wide = class.wide;
    p.partials = run->workspace;
    wick_launch launch = {.variant = "rows",
                          .numbers = plan->by_value,
                          .is_whole_grid = true,
                          .threads = (unsigned)(s->members * s->rows),
                          .arguments = (void *[]){origins, (void *)s->layout.params, &p}};
    if (!s->is_general)
        launch.constants = (wick_constants){&class, sizeof class, write_class};
    for (; p.launch < (uint32_t)s->launches; p.launch++) {
        const bool only_merges = p.launch + 1 == (uint32_t)s->launches &&
                                 plan->op->row_outputs == (1u << plan->op->output_count) - 1;
        p.launched_parts = wick_divisor_of(only_merges ? 1 : p.parts);
        const uint64_t blocks = (uint64_t)s->blocks * p.launched_parts.extent;
        for (p.first_block = 0; p.first_block < blocks; p.first_block += launch.blocks) {
            launch.blocks = (uint64_t)wick_lesser((ptrdiff_t)(blocks - p.first_block), INT32_MAX);
            WICK_TRY(wick_cuda_launch(plan, run, &launch));
            if (run->only_loads)
                return WICK_OK;
        }
    }
    return WICK_OK;
}
