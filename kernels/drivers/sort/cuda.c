/* Sorting on CUDA: the choice of method, and the launches of kernels/support/cuda/sort.h. */
#include <math.h>

#include "inverse.h"
#include "sort_problem.h"
#include "sorting.h"

enum {
    LEAST_ROOM = 2 * WICK_SORT_THREADS, /* a pair for each thread */
    LONGEST_NETWORK = 2048,
    ROOM_BYTES = 32 * 1024
};

static wick_item_kind kind_of(const wick_sorting *sorting) {
    return sorting->element_size == 8 || sorting->length > UINT32_MAX ? WICK_WIDE_ITEMS
                                                                      : WICK_NARROW_ITEMS;
}

static size_t item_bytes(const wick_sorting *sorting) {
    return wick_item_bytes(kind_of(sorting), 0);
}

/* A selection holds what it keeps, what it reads at a time, and enough more to sort seldom. */
static ptrdiff_t room_to_select(ptrdiff_t kept) {
    return kept <= WICK_SIFTED_ITEMS / 2 ? 2 * WICK_SIFTED_ITEMS : 4 * WICK_SIFTED_ITEMS;
}

static bool can_select(const wick_sorting *sorting) {
    const ptrdiff_t room = room_to_select(sorting->kept);
    return sorting->kept <= wick_lesser(room, sorting->length) / 2 &&
           (size_t)room * item_bytes(sorting) <= ROOM_BYTES;
}

static ptrdiff_t parts_of(const wick_sorting *sorting) {
    return wick_pieces(sorting->length, sorting->segment);
}

/* One block goes on to read what all of a row's parts keep, so that is no longer than a part. */
static void plan_selection(wick_plan *plan, wick_sorting *sorting) {
    const ptrdiff_t rows = sorting->layout.axes.count;
    const ptrdiff_t balanced = (ptrdiff_t)sqrt((double)sorting->length * (double)sorting->kept);
    const ptrdiff_t filling = wick_pieces(sorting->length, wick_parts_to_fill(plan, rows));
    sorting->segment =
        wick_round_up(wick_greater(wick_greater(balanced, filling), room_to_select(sorting->kept)),
                      WICK_SIFTED_ITEMS);
    if (parts_of(sorting) > 1)
        sorting->words = wick_reserve(plan, (size_t)(rows * parts_of(sorting) * sorting->kept),
                                      item_bytes(sorting));
}

void wick_plan_cuda_sort(wick_plan *plan) {
    wick_sorting *sorting = (wick_sorting *)plan->state;
    if (sorting->length <= LONGEST_NETWORK) {
        sorting->method = WICK_BY_COLUMNS;
    } else if (can_select(sorting)) {
        sorting->method = WICK_BY_SELECTION;
        plan_selection(plan, sorting);
    } else {
        sorting->method = WICK_BY_RADIX;
        sorting->radix = (wick_radix){.items = wick_element_count(&plan->operands[0]),
                                      .length = sorting->length,
                                      .key_bits = 8 * (int)sorting->element_size,
                                      .kind = sorting->indices ? kind_of(sorting) : WICK_BARE_ITEMS,
                                      .has_ends = true};
        wick_plan_radix(plan, &sorting->radix);
    }
}

static wick_sort_problem describe(const wick_plan *plan, const wick_run *run) {
    const wick_sorting *sorting = wick_sorting_of(plan);
    const wick_layout *layout = &sorting->layout;
    wick_sort_problem made = {.flip = sorting->flip,
                              .rows = (uint64_t)layout->axes.count,
                              .length = (uint64_t)sorting->length,
                              .kept = (uint64_t)sorting->kept,
                              .rank = layout->axes.rank,
                              .is_across = wick_distance(&layout->axes.at[0], 0) <
                                           (size_t)wick_magnitude(sorting->steps[0]) - 1};
    for (int axis = 0; axis < layout->axes.rank; axis++)
        made.size[axis] = wick_divisor_of((uint64_t)layout->axes.at[axis].size);
    for (int i = 0; i < layout->axes.operands; i++) {
        const int role = i > 0 && i == sorting->indices ? 2 : i;
        made.data[role] = (char *)((uintptr_t)run->data[i] + (uintptr_t)layout->origins[i]);
        made.step[role] = sorting->steps[i];
        for (int axis = 0; axis < layout->axes.rank; axis++)
            made.stride[role][axis] = layout->axes.at[axis].strides[i];
    }
    return made;
}

static wick_status launch(const wick_plan *plan, const wick_run *run, ptrdiff_t blocks,
                          wick_sort_problem *job) {
    static const char *const variants[2][2] = {{"network32", "network64"},
                                               {"select32", "select64"}};
    const wick_sorting *sorting = wick_sorting_of(plan);
    return wick_cuda_launch(
        plan, run,
        &(wick_launch){
            .variant =
                variants[sorting->method == WICK_BY_SELECTION][kind_of(sorting) == WICK_WIDE_ITEMS],
            .blocks = (uint64_t)blocks,
            .threads = WICK_SORT_THREADS,
            .shared_bytes = (unsigned)(job->room * item_bytes(sorting)),
            .arguments = (void *[]){job}});
}

static wick_status run_selection(const wick_plan *plan, const wick_run *run,
                                 wick_sort_problem *job) {
    const wick_sorting *sorting = wick_sorting_of(plan);
    const ptrdiff_t rows = sorting->layout.axes.count, parts = parts_of(sorting);
    job->room = (uint32_t)room_to_select(sorting->kept);
    if (parts > 1) {
        job->to = (char *)((uintptr_t)run->workspace + sorting->words);
        job->span = (uint64_t)sorting->segment;
        job->parts = wick_divisor_of((uint64_t)parts);
        WICK_TRY(launch(plan, run, rows * parts, job));
        job->from = job->to;
        job->to = NULL;
        job->length = (uint64_t)parts * job->kept;
    }
    job->span = job->length;
    job->parts = wick_divisor_of(1);
    return launch(plan, run, rows, job);
}

wick_status wick_run_cuda_sort(const wick_plan *plan, const wick_run *run) {
    const wick_sorting *sorting = wick_sorting_of(plan);
    wick_sort_problem job = describe(plan, run);
    if (sorting->method == WICK_BY_RADIX)
        return wick_run_radix(plan, run, &sorting->radix, NULL, &job);
    if (sorting->method == WICK_BY_SELECTION)
        return run_selection(plan, run, &job);
    const ptrdiff_t span = (ptrdiff_t)1 << wick_bits_for(sorting->length);
    job.room = (uint32_t)wick_greater(span, LEAST_ROOM);
    return launch(plan, run, wick_pieces(sorting->layout.axes.count, job.room / span), &job);
}

void wick_explain_cuda_sort(const wick_plan *plan, wick_text *text) {
    const wick_sorting *sorting = wick_sorting_of(plan);
    if (sorting->method == WICK_BY_RADIX)
        wick_explain_radix(&sorting->radix, text);
    else if (sorting->method == WICK_BY_SELECTION)
        wick_append(text, "a block selects the best %td of every %td\n", sorting->kept,
                    wick_lesser(sorting->segment, sorting->length));
    else
        wick_append(text, "a network sorts them in shared memory\n");
}
