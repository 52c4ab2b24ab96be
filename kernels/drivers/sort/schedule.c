/* Choosing how a sort runs on the CPU: its method, words, threads and workspace. */
#include "sorting.h"

enum {
    SHORT = 64,            /* up to this length a sequence is a column, even if it is alone */
    SHARED_COLUMN = 1024,  /* past this, columns are not worth leaving threads idle for */
    LONGEST_COLUMN = 4096, /* past this a block outgrows the second cache */
    BLOCK_WORDS = 2048,    /* short columns make up this many, to spread the cost of a block */
    NARROW_ROWS = 512, /* 32-bit words seldom tie in this many rows, though keys are cut to fit */
    LEAST_CANDIDATES = 64,
    SEGMENT = 128 * 1024, /* elements that a selection bounds at a time, if k is small */
    SELECTED_LENGTH = 256 /* up to this length, sorting columns is quicker than selecting */
};

static const wick_network *choose_network(const wick_sorting *sorting) {
    const bool fits = 8 * sorting->element_size + wick_bits_for(sorting->rows) <= 32;
    const bool is_narrow = !sorting->indices || fits || sorting->rows <= NARROW_ROWS;
    return sorting->key_size == 4 && is_narrow ? sorting->leaves->network32
                                               : sorting->leaves->network64;
}

static bool choose_selection(wick_sorting *sorting) {
    if (sorting->kept > sorting->length / 4)
        return false;
    const ptrdiff_t candidates = (ptrdiff_t)4 << wick_bits_for(sorting->kept);
    const bool has_columns = sorting->length <= SHORT ||
                             (sorting->length <= SELECTED_LENGTH && sorting->layout.axes.count > 4);
    if (has_columns || candidates > sorting->length)
        return false;
    sorting->method = WICK_BY_SELECTION;
    sorting->group = wick_lesser(WICK_GROUP, sorting->length / (2 * sorting->kept));
    const ptrdiff_t segment = 16 * wick_lesser(candidates, sorting->length / 16 + 1);
    sorting->segment = wick_lesser(sorting->length, wick_greater(segment, SEGMENT));
    sorting->rows = wick_greater(candidates, LEAST_CANDIDATES);
    sorting->network = choose_network(sorting);
    return true;
}

static void choose_blocks(const wick_plan *plan, wick_sorting *sorting) {
    sorting->rows = sorting->length;
    sorting->network = choose_network(sorting);
    const ptrdiff_t count = sorting->layout.axes.count, lanes = (ptrdiff_t)sorting->network->lanes;
    /* Where neighbouring sequences share cache lines, a block takes whole lines of them. */
    const bool is_crosswise = count > 1 && wick_magnitude(sorting->layout.axes.at[0].strides[0]) <
                                               wick_magnitude(sorting->steps[0]);
    const ptrdiff_t blocks =
        sorting->length > SHARED_COLUMN && !is_crosswise ? plan->context->threads : 1;
    const bool fills_lanes =
        count >= blocks * lanes && sorting->length <= (is_crosswise ? 16 : 1) * LONGEST_COLUMN;
    if (sorting->length > SHORT && !fills_lanes) {
        sorting->method = WICK_BY_SEQUENCES;
        return;
    }
    ptrdiff_t width = BLOCK_WORDS >> wick_bits_for(wick_lesser(sorting->length, BLOCK_WORDS));
    const ptrdiff_t least = is_crosswise ? 16 : 8;
    width = wick_lesser(wick_lesser(wick_greater(width, least), WICK_MOST_COLUMNS), count);
    sorting->method = WICK_BY_COLUMNS;
    sorting->width_bits = wick_bits_for(wick_greater(width, lanes));
}

/* Returns how many workers need space of their own. */
static int choose_threads(wick_plan *plan, wick_sorting *sorting) {
    const ptrdiff_t blocks = ((sorting->layout.axes.count - 1) >> sorting->width_bits) + 1;
    const double cycles = /* for one sequence */
        (double)sorting->length *
        (sorting->method == WICK_BY_SELECTION ? 0.375 : 1 + 0.5 * wick_bits_for(sorting->length));
    const int for_all =
        wick_threads_worth(plan->context, (double)sorting->layout.axes.count * cycles);
    int for_one = wick_threads_worth(plan->context, cycles / 2);
    if (sorting->method == WICK_BY_SELECTION)
        for_one = (int)wick_lesser(for_one, sorting->length / sorting->rows);
    sorting->is_shared =
        sorting->method != WICK_BY_COLUMNS && for_one > 1 &&
        (blocks < for_one || (for_one == for_all && blocks < 4 * for_one && blocks % for_one));
    plan->threads = sorting->is_shared ? for_one : (int)wick_lesser(for_all, blocks);
    return sorting->is_shared && sorting->method == WICK_BY_SEQUENCES ? 1 : plan->threads;
}

static void reserve_selection(wick_plan *plan, wick_sorting *sorting) {
    const size_t groups = (size_t)(sorting->segment / sorting->group),
                 size = (size_t)sorting->key_size;
    const ptrdiff_t room =
        wick_sequence_room(sorting->leaves->key_network, 2 * wick_bounding_groups(sorting));
    sorting->places = wick_reserve(plan, (size_t)sorting->rows, sizeof(int64_t));
    sorting->minima = wick_reserve(plan, groups + groups / (WICK_GROUP - 1), size);
    sorting->bounds = wick_reserve(plan, 2 * (size_t)room, size);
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
    if (sorting->method == WICK_BY_SELECTION)
        reserve_selection(plan, sorting);
    sorting->worker_bytes = plan->workspace;
    wick_reserve(plan, (size_t)workers - 1, sorting->worker_bytes);
}

void wick_schedule_sort(wick_plan *plan) {
    wick_sorting *sorting = (wick_sorting *)plan->state;
    sorting->leaves = plan->leaves;
    if (!choose_selection(sorting))
        choose_blocks(plan, sorting);
    reserve(plan, sorting, choose_threads(plan, sorting));
}
