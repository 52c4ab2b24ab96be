/* Sorting on CUDA: the launches of kernels/support/cuda/sort.h. */
#include "sort_problem.h"
#include "sorting.h"

enum {
    BLOCK_THREADS = 256
};

static bool is_wide(const wick_sorting *sorting) {
    return sorting->element_size == 8 || sorting->length > UINT32_MAX;
}

/* The items that a sequence's tiles keep. Each round of merges keeps no more than the last. */
static ptrdiff_t items_of(const wick_sorting *sorting) {
    const ptrdiff_t keep = wick_lesser(WICK_SORTED_ITEMS, sorting->kept);
    return sorting->length / WICK_SORTED_ITEMS * keep +
           wick_lesser(sorting->length % WICK_SORTED_ITEMS, keep);
}

void wick_plan_cuda_sort(wick_plan *plan) {
    wick_sorting *sorting = (wick_sorting *)plan->state;
    const size_t items = (size_t)(sorting->layout.axes.count * items_of(sorting)),
                 size = is_wide(sorting) ? 16 : 8;
    sorting->words = sorting->length > WICK_SORTED_ITEMS ? wick_reserve(plan, items, size) : 0;
    sorting->spare = sorting->length > 2 * WICK_SORTED_ITEMS ? wick_reserve(plan, items, size) : 0;
}

static wick_sort_problem describe(const wick_plan *plan, const wick_run *run) {
    const wick_sorting *sorting = wick_sorting_of(plan);
    const wick_layout *layout = &sorting->layout;
    wick_sort_problem made = {.flip = sorting->flip,
                              .rows = (uint64_t)layout->axes.count,
                              .length = (uint64_t)sorting->length,
                              .kept = (uint64_t)sorting->kept,
                              .pitch = (uint64_t)items_of(sorting),
                              .rank = layout->axes.rank};
    for (int i = 0; i < layout->axes.operands; i++) {
        const int role = i > 0 && i == sorting->indices ? 2 : i;
        made.data[role] = (char *)((uintptr_t)run->data[i] + (uintptr_t)layout->origins[i]);
        made.step[role] = sorting->steps[i];
        for (int axis = 0; axis < layout->axes.rank; axis++) {
            made.size[axis] = layout->axes.at[axis].size;
            made.stride[role][axis] = layout->axes.at[axis].strides[i];
        }
    }
    return made;
}

wick_status wick_run_cuda_sort(const wick_plan *plan, const wick_run *run) {
    static const char *const variants[2][2] = {{"sort32", "merge32"}, {"sort64", "merge64"}};
    const wick_sorting *sorting = wick_sorting_of(plan);
    const uintptr_t buffers[] = {(uintptr_t)run->workspace + sorting->words,
                                 (uintptr_t)run->workspace + sorting->spare};
    wick_sort_problem work = describe(plan, run);
    work.span = UINT64_C(1) << wick_bits_for(wick_lesser(sorting->length, WICK_SORTED_ITEMS));
    for (int round = 0;; round++, work.span *= 2) {
        const uint64_t runs = (work.length - 1) / work.span + 1,
                       keep = work.span < work.kept ? work.span : work.kept;
        const uint64_t threads = work.rows * runs * ((keep - 1) / WICK_MERGED_ITEMS + 1);
        work.from = work.to;
        work.to = runs > 1 ? (char *)buffers[round % 2] : NULL;
        WICK_TRY(wick_cuda_launch(
            plan, run,
            &(wick_launch){
                .variant = variants[is_wide(sorting)][round > 0],
                .blocks = round > 0 ? (threads - 1) / BLOCK_THREADS + 1
                                    : (work.rows * runs - 1) / (WICK_SORTED_ITEMS / work.span) + 1,
                .threads = BLOCK_THREADS,
                .arguments = (void *[]){&work}}));
        if (runs == 1)
            return WICK_OK;
    }
}
