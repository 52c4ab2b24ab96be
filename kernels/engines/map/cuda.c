/* Maps on CUDA: choosing a variant, and building the arguments of kernels/support/cuda/map.h. */
#include "inverse.h"
#include "map.h"
#include "map_problem.h"
#include "transpose.h"

typedef struct problem {
    WICK_MAP_PROBLEM(WICK_MAX_OPERANDS);
} problem;

enum {
    RESIDENT_BLOCKS = 8, /* that a multiprocessor may hold */
    LONG_ROW_PACKS = 64, /* beside which the short packs at its ends cost little */
    MOST_NEAR = INT32_MAX - 2 * WICK_PACK_BYTES /* elements that 32-bit indices reach */
};

typedef struct choice {
    ptrdiff_t lanes; /* elements in a pack: 1 for the strided variant */
    uint32_t wide, level, lead;
    bool has_lead, needs_64;
} choice;

static const char *const variants[2][2] = {{"contiguous32", "contiguous64"},
                                           {"strided32", "strided64"}};

static const char *kernel_name(choice chosen) {
    return variants[chosen.lanes == 1][chosen.needs_64];
}

/* Whether an operand's packs are aligned, when the first output's are, if a row has a lead; and
 * otherwise when they start with the row. */
static bool is_aligned(const wick_layout *layout, const uint64_t *origins, choice chosen,
                       int operand) {
    const int out = layout->inputs;
    const ptrdiff_t size = layout->sizes[operand];
    uint64_t drift = origins[operand] / (uint64_t)size - chosen.lead;
    for (int axis = 1; axis < layout->axes.rank; axis++) {
        const ptrdiff_t *strides = layout->axes.at[axis].strides;
        drift |= (uint64_t)(strides[operand] / size -
                            (chosen.has_lead ? strides[out] / layout->sizes[out] : 0));
    }
    return drift % (uint64_t)chosen.lanes == 0;
}

static choice choose(const wick_layout *layout, const uint64_t *origins) {
    const wick_axes *axes = &layout->axes;
    const int out = layout->inputs;
    choice chosen = {.lanes = WICK_PACK_BYTES, .needs_64 = axes->count > MOST_NEAR};
    for (int i = 0; i < axes->operands; i++) {
        chosen.lanes = wick_lesser(chosen.lanes, WICK_PACK_BYTES / layout->sizes[i]);
        chosen.needs_64 |= wick_bytes_spanned(layout, i) / layout->sizes[i] > MOST_NEAR;
    }
    const bool is_long = axes->at[0].size >= LONG_ROW_PACKS * chosen.lanes;
    chosen.has_lead = is_long && !is_aligned(layout, origins, chosen, out);
    if (chosen.has_lead)
        chosen.lead =
            (uint32_t)(origins[out] / (uint64_t)layout->sizes[out] % (uint64_t)chosen.lanes);

    /* Single elements of 2 bytes or less leave too little in flight, so such inputs are gathered.
     */
    const bool gathers = is_long && chosen.lanes > 4;
    bool packs = axes->rank == 1 || axes->at[0].size >= chosen.lanes;
    for (int i = 0; i < axes->operands; i++) {
        const bool is_adjacent = axes->at[0].strides[i] == layout->sizes[i];
        const bool is_wide = is_adjacent && is_aligned(layout, origins, chosen, i);
        const bool is_level = axes->at[0].strides[i] == 0;
        chosen.wide |= (uint32_t)is_wide << i;
        chosen.level |= (uint32_t)is_level << i;
        packs &= is_wide || is_level || (gathers && is_adjacent && i < out);
    }
    chosen.lanes = packs ? chosen.lanes : 1;
    chosen.has_lead &= packs;
    return chosen;
}

static void describe_layout(const wick_layout *layout, choice chosen, problem *p) {
    const wick_axes *axes = &layout->axes;
    *p = (problem){.packs = 1,
                   .columns = (uint64_t)axes->at[0].size,
                   .rank = (uint32_t)axes->rank,
                   .wide = chosen.wide,
                   .level = chosen.level,
                   .lead = chosen.lead,
                   .lead_mask = chosen.has_lead ? (uint32_t)chosen.lanes - 1 : 0};
    for (int axis = 0; axis < axes->rank; axis++) {
        const ptrdiff_t size = axis > 0
                                   ? axes->at[axis].size
                                   : wick_pieces(axes->at[0].size + p->lead_mask, chosen.lanes);
        p->packs *= (uint64_t)size;
        if (axes->rank > 1)
            p->axes[axis] = wick_divisor_of((uint64_t)size);
        for (int i = 0; i < axes->operands; i++)
            p->stride[i][axis].whole = axes->at[axis].strides[i] / layout->sizes[i];
    }
}

/* Threads take several packs each only once there are enough to fill the GPU. */
static uint64_t count_blocks(const wick_plan *plan, uint64_t packs) {
    const ptrdiff_t most = wick_pieces((ptrdiff_t)packs, WICK_MAP_THREADS);
    const ptrdiff_t resident = (ptrdiff_t)wick_gpu_of(plan)->multiprocessors * RESIDENT_BLOCKS;
    return (uint64_t)wick_greater(wick_lesser(most, resident), wick_pieces(most, WICK_MAP_STEPS));
}

wick_status wick_run_cuda_map(const wick_plan *plan, const wick_layout *layout,
                              const wick_run *run) {
    uint64_t origins[WICK_MAX_OPERANDS] = {0};
    wick_word params[WICK_MAX_PARAMS] = {0};
    for (int i = 0; i < layout->axes.operands && !run->only_loads; i++)
        origins[i] = (uintptr_t)run->data[i] + (uint64_t)layout->origins[i];
    for (int i = 0; i < plan->op->param_count; i++)
        params[i] = plan->params[i];

    wick_transposition tiles;
    if (wick_tile_map(layout, origins, &tiles))
        return wick_cuda_launch(
            plan, run,
            &(wick_launch){.variant = tiles.side > 1 ? "squares" : "singles",
                           .numbers = plan->by_value,
                           .blocks = (uint64_t)tiles.count,
                           .is_whole_grid = true,
                           .threads = tiles.threads,
                           .arguments = (void *[]){origins, params, &tiles.problem}});

    const choice chosen = choose(layout, origins);
    problem p;
    describe_layout(layout, chosen, &p);
    return wick_cuda_launch(plan, run,
                            &(wick_launch){.variant = kernel_name(chosen),
                                           .numbers = plan->by_value,
                                           .blocks = count_blocks(plan, p.packs),
                                           .threads = WICK_MAP_THREADS,
                                           .arguments = (void *[]){origins, params, &p}});
}

static const uint64_t aligned[WICK_MAX_OPERANDS] = {0};

void wick_judge_cuda_map(wick_plan *plan) {
    const wick_layout *layout = &wick_map_of(plan)->layout;
    wick_transposition tiles;
    wick_take_numbers(plan, NULL);
    if (wick_tile_map(layout, aligned, &tiles)) {
        plan->variant = "transposed";
    } else if (choose(layout, aligned).lanes == 1) {
        plan->variant = "strided";
        wick_mark_slow(plan, -1,
                       "a thread takes one element, as rows are short, spread out or unaligned");
    }
}

void wick_explain_cuda_map(const wick_plan *plan, wick_text *text) {
    const wick_layout *layout = &wick_map_of(plan)->layout;
    wick_transposition tiles;
    if (wick_tile_map(layout, aligned, &tiles)) {
        const wick_tile_axis *tile = tiles.problem.tile;
        wick_append(text,
                    "  tiles of %td x %td go through shared memory, in squares of %td x %td\n",
                    tile[1].side * tiles.side, tile[0].side * tiles.side, tiles.side, tiles.side);
        return;
    }
    const choice chosen = choose(layout, aligned);
    if (chosen.lanes > 1)
        wick_append(text, "  %td elements to a thread if the pointers are aligned\n", chosen.lanes);
    wick_append(text, "indices: %d bits\n", chosen.needs_64 ? 64 : 32);
}
