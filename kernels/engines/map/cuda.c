/* Maps on CUDA: choosing a variant, and building the arguments of kernels/support/cuda/map.h. */
#include "map.h"
#include "map_problem.h"
#include "transpose.h"

typedef struct problem64 {
    WICK_MAP_PROBLEM(uint64_t, WICK_MAX_OPERANDS);
} problem64;

enum {
    RESIDENT_BLOCKS = 8, /* that a multiprocessor may hold */
    INDICES = sizeof(problem64) / sizeof(uint64_t)
};

typedef struct choice {
    ptrdiff_t lanes; /* elements in a pack: 1 for the strided variant */
    uint32_t wide;
    bool needs_64;
} choice;

static const char *const variants[2][2] = {{"contiguous32", "contiguous64"},
                                           {"strided32", "strided64"}};

static const char *kernel_name(choice chosen) {
    return variants[chosen.lanes == 1][chosen.needs_64];
}

static choice choose(const wick_layout *layout, const uint64_t *origins) {
    const wick_axes *axes = &layout->axes;
    choice chosen = {.lanes = WICK_PACK_BYTES, .needs_64 = axes->count > INT32_MAX};
    for (int i = 0; i < axes->operands; i++) {
        chosen.lanes = wick_lesser(chosen.lanes, WICK_PACK_BYTES / layout->sizes[i]);
        chosen.needs_64 |= wick_bytes_spanned(layout, i) / layout->sizes[i] > INT32_MAX;
    }
    bool packs = axes->rank == 1 || axes->at[0].size >= chosen.lanes;
    for (int i = 0; i < axes->operands; i++) {
        uint64_t bits = origins[i];
        for (int axis = 1; axis < axes->rank; axis++)
            bits |= (uint64_t)axes->at[axis].strides[i];
        const bool is_wide = axes->at[0].strides[i] == layout->sizes[i] &&
                             bits % (uint64_t)(layout->sizes[i] * chosen.lanes) == 0;
        chosen.wide |= (uint32_t)is_wide << i;
        packs &= is_wide || axes->at[0].strides[i] == 0;
    }
    chosen.lanes = packs ? chosen.lanes : 1;
    return chosen;
}

static void describe_layout(const wick_layout *layout, choice chosen, problem64 *problem) {
    *problem = (problem64){.packs = 1,
                           .columns = (uint64_t)layout->axes.at[0].size,
                           .rank = (uint64_t)layout->axes.rank,
                           .wide = chosen.wide};
    for (int axis = 0; axis < layout->axes.rank; axis++) {
        problem->size[axis] =
            (uint64_t)wick_pieces(layout->axes.at[axis].size, axis ? 1 : chosen.lanes);
        problem->packs *= problem->size[axis];
        if (layout->axes.rank > 1)
            wick_invert(problem->size[axis], chosen.needs_64 ? 64 : 32, &problem->multiplier[axis],
                        &problem->shift[axis]);
        for (int i = 0; i < layout->axes.operands; i++)
            problem->stride[i][axis] =
                (uint64_t)(layout->axes.at[axis].strides[i] / layout->sizes[i]);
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
    union {
        problem64 problem;
        uint64_t indices[INDICES];
    } wide;
    uint32_t narrow[INDICES]; /* the same problem, for the kernels with 32-bit indices */
    describe_layout(layout, chosen, &wide.problem);
    for (int i = 0; i < INDICES; i++)
        narrow[i] = (uint32_t)wide.indices[i];
    void *arguments[] = {origins, params, chosen.needs_64 ? (void *)&wide : narrow};
    return wick_cuda_launch(plan, run,
                            &(wick_launch){.variant = kernel_name(chosen),
                                           .numbers = plan->by_value,
                                           .blocks = count_blocks(plan, wide.problem.packs),
                                           .threads = WICK_MAP_THREADS,
                                           .arguments = arguments});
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
