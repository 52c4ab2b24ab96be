/* Maps on CUDA: choosing a variant, and building the arguments of kernels/support/cuda.h. */
#include "engine.h"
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
static choice choose(const wick_plan *plan, void *const *data) {
    const wick_layout *layout = &plan->layout;
    choice chosen = {.lanes = WICK_PACK_BYTES, .needs_64 = layout->elements > INT32_MAX};
    for (int i = 0; i < layout->count; i++) {
        const wick_placement *placed = &layout->operands[i];
        chosen.lanes = chosen.lanes * placed->size > WICK_PACK_BYTES
                           ? WICK_PACK_BYTES / placed->size
                           : chosen.lanes;
        chosen.needs_64 |= (placed->high - placed->low) / placed->size > INT32_MAX;
    }
    bool packs = layout->rank == 1 || layout->shape[0] >= chosen.lanes;
    for (int i = 0; i < layout->count; i++) {
        const wick_placement *placed = &layout->operands[i];
        uintptr_t bits = data ? (uintptr_t)data[i] + (uintptr_t)placed->origin : 0;
        for (int axis = 1; axis < layout->rank; axis++)
            bits |= (uintptr_t)placed->strides[axis];
        const bool is_wide = placed->strides[0] == placed->size &&
                             bits % (uintptr_t)(placed->size * chosen.lanes) == 0;
        chosen.wide |= (uint32_t)is_wide << i;
        packs &= is_wide || placed->strides[0] == 0;
    }
    chosen.lanes = packs ? chosen.lanes : 1;
    return chosen;
}

static void describe_layout(const wick_layout *layout, choice chosen, problem64 *problem) {
    *problem = (problem64){.packs = 1,
                           .columns = (uint64_t)layout->shape[0],
                           .rank = (uint64_t)layout->rank,
                           .wide = chosen.wide};
    for (int axis = 0; axis < layout->rank; axis++) {
        problem->size[axis] = (uint64_t)((layout->shape[axis] - 1) / (axis ? 1 : chosen.lanes) + 1);
        problem->packs *= problem->size[axis];
        if (layout->rank > 1)
            wick_invert(problem->size[axis], chosen.needs_64 ? 64 : 32, &problem->multiplier[axis],
                        &problem->shift[axis]);
        for (int i = 0; i < layout->count; i++)
            problem->stride[i][axis] =
                (uint64_t)(layout->operands[i].strides[axis] / layout->operands[i].size);
    }
}

wick_status wick_cuda_map(const wick_plan *plan, const wick_run *run) {
    void *const *data = run->data;
    const choice chosen = choose(plan, run->only_loads ? NULL : data);
    uint64_t origins[WICK_MAX_OPERANDS] = {0};
    wick_word params[WICK_MAX_PARAMS] = {0};
    union {
        problem64 problem;
        uint64_t indices[INDICES];
    } wide;
    uint32_t narrow[INDICES]; /* the same problem, for the kernels with 32-bit indices */
    describe_layout(&plan->layout, chosen, &wide.problem);
    for (int i = 0; i < INDICES; i++)
        narrow[i] = (uint32_t)wide.indices[i];
    for (int i = 0; i < plan->layout.count; i++)
        origins[i] = (uintptr_t)data[i] + (uint64_t)plan->layout.operands[i].origin;
    for (int i = 0; i < plan->op->param_count; i++)
        params[i] = plan->params[i];
    void *arguments[] = {origins, params, chosen.needs_64 ? (void *)&wide : narrow};
    return wick_cuda_launch(plan, run,
                            &(wick_launch){.variant = kernel_name(chosen),
                                           .blocks = (wide.problem.packs - 1) / BLOCK_THREADS + 1,
                                           .threads = BLOCK_THREADS,
                                           .arguments = arguments});
}

const char *wick_cuda_variant(const wick_plan *plan) {
    return choose(plan, NULL).lanes == 1 ? "strided" : "contiguous";
}

wick_slowness wick_cuda_slowness(const wick_plan *plan) {
    const bool is_strided = choose(plan, NULL).lanes == 1;
    return (wick_slowness){
        is_strided ? "a thread takes one element, as rows are short, spread out or unaligned"
                   : NULL,
        -1};
}

void wick_cuda_explain(const wick_plan *plan, wick_text *text) {
    const choice chosen = choose(plan, NULL);
    wick_append(text, "target:  cuda, as the tensors are on cuda:%d\nvariant: %s, ",
                plan->device.index, wick_cuda_variant(plan));
    if (chosen.lanes > 1)
        wick_append(text, "%td elements to a thread if the pointers are aligned\n", chosen.lanes);
    else
        wick_append(text, "one element to a thread, as rows are short, spread out or unaligned\n");
    wick_append(text, "indices: %d bits\n", chosen.needs_64 ? 64 : 32);
}
