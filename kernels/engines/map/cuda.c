/* Maps on CUDA: choosing a variant, and building the arguments of kernels/support/cuda.h. */
#include "map.h"
#include "map_problem.h"

typedef struct problem64 {
    WICK_MAP_PROBLEM(uint64_t, WICK_MAX_OPERANDS);
} problem64;

enum {
    BLOCK_THREADS = 256,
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

/* With null `data`, the choice for aligned pointers. */
static choice choose(const wick_layout *layout, void *const *data) {
    const wick_axes *axes = &layout->axes;
    choice chosen = {.lanes = WICK_PACK_BYTES, .needs_64 = axes->count > INT32_MAX};
    for (int i = 0; i < axes->operands; i++) {
        chosen.lanes = wick_lesser(chosen.lanes, WICK_PACK_BYTES / layout->sizes[i]);
        chosen.needs_64 |= wick_bytes_spanned(layout, i) / layout->sizes[i] > INT32_MAX;
    }
    bool packs = axes->rank == 1 || axes->at[0].size >= chosen.lanes;
    for (int i = 0; i < axes->operands; i++) {
        uintptr_t bits = data ? (uintptr_t)data[i] + (uintptr_t)layout->origins[i] : 0;
        for (int axis = 1; axis < axes->rank; axis++)
            bits |= (uintptr_t)axes->at[axis].strides[i];
        const bool is_wide = axes->at[0].strides[i] == layout->sizes[i] &&
                             bits % (uintptr_t)(layout->sizes[i] * chosen.lanes) == 0;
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

wick_status wick_run_cuda_map(const wick_plan *plan, const wick_layout *layout,
                              const wick_run *run) {
    void *const *data = run->data;
    const choice chosen = choose(layout, run->only_loads ? NULL : data);
    uint64_t origins[WICK_MAX_OPERANDS] = {0};
    wick_word params[WICK_MAX_PARAMS] = {0};
    union {
        problem64 problem;
        uint64_t indices[INDICES];
    } wide;
    uint32_t narrow[INDICES]; /* the same problem, for the kernels with 32-bit indices */
    describe_layout(layout, chosen, &wide.problem);
    for (int i = 0; i < INDICES; i++)
        narrow[i] = (uint32_t)wide.indices[i];
    for (int i = 0; i < layout->axes.operands; i++)
        origins[i] = (uintptr_t)data[i] + (uint64_t)layout->origins[i];
    for (int i = 0; i < plan->op->param_count; i++)
        params[i] = plan->params[i];
    void *arguments[] = {origins, params, chosen.needs_64 ? (void *)&wide : narrow};
    return wick_cuda_launch(plan, run,
                            &(wick_launch){.variant = kernel_name(chosen),
                                           .blocks = (wide.problem.packs - 1) / BLOCK_THREADS + 1,
                                           .threads = BLOCK_THREADS,
                                           .arguments = arguments});
}

void wick_judge_cuda_map(wick_plan *plan) {
    if (choose(&wick_map_of(plan)->layout, NULL).lanes > 1)
        return;
    plan->variant = "strided";
    wick_mark_slow(plan, -1,
                   "a thread takes one element, as rows are short, spread out or unaligned");
}

void wick_explain_cuda_map(const wick_plan *plan, wick_text *text) {
    const choice chosen = choose(&wick_map_of(plan)->layout, NULL);
    if (chosen.lanes > 1)
        wick_append(text, "  %td elements to a thread if the pointers are aligned\n", chosen.lanes);
    wick_append(text, "indices: %d bits\n", chosen.needs_64 ? 64 : 32);
}
