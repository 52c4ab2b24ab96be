/* The planners of sort, argsort and topk. */
#include "../axis.h"
#include "sorting.h"

enum {
    SHORT = 64,            /* up to this length a sequence is a column, even if it is alone */
    LONGEST_COLUMN = 4096, /* past this a block outgrows the second cache */
    BLOCK_WORDS = 2048,    /* short columns make up this many, to spread the cost of a block */
    NARROW_ROWS = 512, /* 32-bit words seldom tie in this many rows, though keys are cut to fit */
    LEAST_CANDIDATES = 64,
    SEGMENT = 128 * 1024,
    SELECTED_LENGTH = 256 /* up to this length, sorting columns is quicker than selecting */
};

/* The three ops' parameters end alike: the axis, and whether the greatest come first. */
static const wick_word *last_params(const wick_plan *plan) {
    return &plan->params[plan->op->param_count - 2];
}

static bool is_topk(const wick_plan *plan) {
    return plan->op->output_count == 2;
}

/* A scalar is a sequence of one. */
static wick_tensor with_an_axis(const wick_tensor *x) {
    wick_tensor view = *x;
    if (view.rank == 0)
        view.shape[0] = view.strides[0] = view.rank = 1;
    return view;
}

static wick_status infer_sorted(const wick_request *request, const wick_plan *plan,
                                wick_tensor *outputs) {
    const wick_tensor x = with_an_axis(request->operands[0]);
    int axis;
    WICK_TRY(wick_resolve_axis(request, last_params(plan)[0].i64, x.rank, &axis));
    outputs[0] = *request->operands[0];
    if (!is_topk(plan))
        return WICK_OK;
    const int64_t k = plan->params[0].i64, least = outputs[0].rank == 0;
    if (k < least || k > x.shape[axis])
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "topk: k is %" PRId64 ", but must be from %" PRId64 " to %" PRId64
                         ", the size of x on axis %d",
                         k, least, x.shape[axis], axis);
    outputs[0].shape[axis] = k;
    outputs[1] = outputs[0];
    return WICK_OK;
}

/* Takes the axis out of each operand, and lays out the rest as a map would. */
static void lay_out(wick_plan *plan, int axis, wick_sorting *sorting) {
    wick_tensor others[3];
    plan->variant = "contiguous";
    for (int i = 0; i < wick_operand_count(plan->op); i++) {
        others[i] = with_an_axis(&plan->operands[i]);
        *(i ? &sorting->kept : &sorting->length) = others[i].shape[axis];
        const ptrdiff_t stride = others[i].shape[axis] > 1 ? others[i].strides[axis] : 1;
        sorting->steps[i] = stride * wick_dtype_bytes[others[i].dtype];
        others[i].shape[axis] = 1;
        plan->variant = stride == 1 ? plan->variant : "strided";
    }
    const wick_tensor *operands[] = {&others[0], &others[1], &others[2]};
    wick_lay_out(&(wick_request){plan->op, .operands = operands}, &plan->layout);
}

static const wick_network *choose_network(const wick_sorting *sorting) {
    const bool fits = 8 * sorting->element_size + wick_bits_for(sorting->rows) <= 32;
    const bool is_narrow = !sorting->indices || fits || sorting->rows <= NARROW_ROWS;
    return sorting->key_size == 4 && is_narrow ? sorting->leaves->network32
                                               : sorting->leaves->network64;
}

static bool choose_selection(const wick_plan *plan, wick_sorting *sorting) {
    const ptrdiff_t candidates = (ptrdiff_t)4 << wick_bits_for(sorting->kept);
    const bool has_columns = sorting->length <= SHORT ||
                             (sorting->length <= SELECTED_LENGTH && plan->layout.elements > 4);
    if (has_columns || candidates > sorting->length)
        return false;
    sorting->method = WICK_BY_SELECTION;
    sorting->group = wick_fewer(WICK_GROUP, sorting->length / (2 * sorting->kept));
    sorting->segment =
        wick_fewer(sorting->length, 16 * candidates > SEGMENT ? 16 * candidates : SEGMENT);
    sorting->rows = candidates > LEAST_CANDIDATES ? candidates : LEAST_CANDIDATES;
    sorting->network = choose_network(sorting);
    return true;
}

static void choose_blocks(const wick_plan *plan, wick_sorting *sorting) {
    sorting->rows = sorting->length;
    sorting->network = choose_network(sorting);
    const ptrdiff_t count = plan->layout.elements, lanes = (ptrdiff_t)sorting->network->lanes;
    /* Where neighbouring sequences share cache lines, a block takes whole lines of them. */
    const bool is_crosswise = count > 1 && wick_magnitude(plan->layout.operands[0].strides[0]) <
                                               wick_magnitude(sorting->steps[0]);
    const bool fills_lanes =
        count >= lanes && sorting->length <= (is_crosswise ? 16 : 1) * LONGEST_COLUMN;
    if (sorting->length > SHORT && !fills_lanes) {
        sorting->method = WICK_BY_SEQUENCES;
        return;
    }
    ptrdiff_t width = BLOCK_WORDS >> wick_bits_for(wick_fewer(sorting->length, BLOCK_WORDS));
    const ptrdiff_t least = is_crosswise ? 16 : 8;
    width = wick_fewer(wick_fewer(width > least ? width : least, WICK_MOST_COLUMNS), count);
    sorting->method = WICK_BY_COLUMNS;
    sorting->width_bits = wick_bits_for(width > lanes ? width : lanes);
}

/* Returns how many workers need space of their own. */
static int choose_threads(wick_plan *plan, wick_sorting *sorting) {
    const ptrdiff_t blocks = ((plan->layout.elements - 1) >> sorting->width_bits) + 1;
    const ptrdiff_t cycles_per_64 =
        sorting->method == WICK_BY_SELECTION ? 24 : 32 * (2 + wick_bits_for(sorting->length));
    const int for_all =
        wick_threads_worth(plan->context, plan->layout.elements * sorting->length, cycles_per_64);
    int for_one = wick_threads_worth(plan->context, sorting->length, cycles_per_64 / 2);
    if (sorting->method == WICK_BY_SELECTION)
        for_one = (int)wick_fewer(for_one, sorting->length / sorting->rows);
    sorting->is_shared =
        sorting->method != WICK_BY_COLUMNS && for_one > 1 &&
        (blocks < for_one || (for_one == for_all && blocks < 4 * for_one && blocks % for_one));
    plan->threads = sorting->is_shared ? for_one : (int)wick_fewer(for_all, blocks);
    return sorting->is_shared && sorting->method == WICK_BY_SEQUENCES ? 1 : plan->threads;
}

static void reserve(wick_plan *plan, wick_sorting *sorting, int workers) {
    const bool by_columns = sorting->method == WICK_BY_COLUMNS;
    const size_t rows = (size_t)sorting->rows, size = sorting->network->size;
    const size_t room = by_columns
                            ? (size_t)1 << (wick_bits_for(sorting->rows) + sorting->width_bits)
                            : (size_t)wick_sequence_room(sorting->network, sorting->rows);
    sorting->words = sorting->keys = wick_reserve(plan, room, size);
    sorting->spare = wick_reserve(plan, by_columns ? 0 : room, size);
    if (sorting->indices)
        sorting->keys = wick_reserve(plan, rows << sorting->width_bits, (size_t)sorting->key_size);
    if (sorting->method == WICK_BY_SELECTION) {
        const ptrdiff_t bounds =
            wick_sequence_room(sorting->leaves->key_network, 2 * wick_bounding_groups(sorting));
        sorting->places = wick_reserve(plan, rows, sizeof(int64_t));
        const size_t groups = (size_t)(sorting->segment / sorting->group);
        sorting->minima =
            wick_reserve(plan, groups + groups / (WICK_GROUP - 1), (size_t)sorting->key_size);
        sorting->bounds = wick_reserve(plan, 2 * (size_t)bounds, (size_t)sorting->key_size);
    }
    sorting->worker_bytes = plan->workspace;
    wick_reserve(plan, (size_t)workers - 1, sorting->worker_bytes);
}

static wick_status plan_outputs(const wick_request *request, wick_plan *plan, int values,
                                int indices) {
    wick_sorting *sorting = (wick_sorting *)plan->state;
    const ptrdiff_t size = wick_dtype_bytes[plan->operands[0].dtype];
    *sorting = (wick_sorting){.values = values,
                              .indices = indices,
                              .flip.i64 = -(int64_t)last_params(plan)[1].u8,
                              .element_size = size,
                              .key_size = size == 8 ? 8 : 4};
    int axis;
    WICK_TRY(wick_resolve_axis(request, last_params(plan)[0].i64,
                               with_an_axis(&plan->operands[0]).rank, &axis));
    lay_out(plan, axis, sorting);
    if (plan->device.type == WICK_CUDA) {
        wick_plan_cuda_sort(plan);
        return WICK_OK;
    }
    sorting->leaves = plan->signature->kernels[plan->level].table;
    if (!choose_selection(plan, sorting))
        choose_blocks(plan, sorting);
    reserve(plan, sorting, choose_threads(plan, sorting));
    return WICK_OK;
}

static wick_status plan_sort(const wick_request *request, wick_plan *plan) {
    return plan_outputs(request, plan, 1, 0);
}

static wick_status plan_argsort(const wick_request *request, wick_plan *plan) {
    return plan_outputs(request, plan, 0, 1);
}

static wick_status plan_topk(const wick_request *request, wick_plan *plan) {
    return plan_outputs(request, plan, 1, 2);
}

static wick_status run_sorting(const wick_plan *plan, const wick_run *run) {
    if (plan->device.type == WICK_CUDA)
        return wick_run_cuda_sort(plan, run);
    (wick_sorting_of(plan)->method == WICK_BY_SELECTION ? wick_select : wick_sort_blocks)(plan,
                                                                                          run);
    return WICK_OK;
}

static void explain_sorting(const wick_plan *plan, wick_text *text) {
    const wick_sorting *sorting = wick_sorting_of(plan);
    wick_append(text, "  %td sequences of %td: ", plan->layout.elements, sorting->length);
    if (plan->device.type == WICK_CUDA) {
        wick_append(text, "blocks sort tiles of each, and rounds of merges join those\n");
        return;
    }
    if (sorting->method == WICK_BY_COLUMNS)
        wick_append(text, "%d at a time are sorted side by side", 1 << sorting->width_bits);
    else if (sorting->method == WICK_BY_SEQUENCES)
        wick_append(text, "each is sorted in lanes, which are merged");
    else
        wick_append(text, "each is scanned, keeping up to %td candidates", sorting->rows);
    wick_append(text, ", as %zu-bit words\n", 8 * sorting->network->size);
}

const wick_planner wick_sort_planner = {
    .infer = infer_sorted, .plan = plan_sort, .run = run_sorting, .explain = explain_sorting};
const wick_planner wick_argsort_planner = {
    .infer = infer_sorted, .plan = plan_argsort, .run = run_sorting, .explain = explain_sorting};
const wick_planner wick_topk_planner = {
    .infer = infer_sorted, .plan = plan_topk, .run = run_sorting, .explain = explain_sorting};
