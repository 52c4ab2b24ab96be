/* A hook, which makes scores of products: the tables of its inputs, and its two maps. */
#include <math.h>
#include <string.h>

#include "task.h"

enum {
    RESULT = 1 + WICK_HOOK_INPUTS, /* among a map's operands */
    TOP_BYTE_OF_ONE = 0x3f         /* in f32 and in f64 */
};

static char *element_of(const wick_attention_task *task, wick_table table, ptrdiff_t row,
                        ptrdiff_t key) {
    const ptrdiff_t group = task->problem->group;
    return (char *)(table.origin + (uintptr_t)(row / group * table.query +
                                               row % group * table.head + key * table.key));
}

/* Gives an input a table with some steps, which starts with the element for a row and a key. */
static void place_table(wick_attention_task *task, int input, wick_table table, ptrdiff_t row,
                        ptrdiff_t key) {
    table.origin = (uintptr_t)(task->buffers + task->tiling->tables[input]) -
                   (uintptr_t)element_of(task, table, row, key);
    task->tables[input] = table;
}

static bool fill_row(wick_attention_task *task, int input, ptrdiff_t row, wick_keys keys) {
    const wick_table table = task->tables[input];
    if (keys.first >= keys.end)
        return true;
    wick_walk_to_row(task, row);
    return task->form->inputs[input].fill(&task->walk, keys.first, keys.end,
                                          element_of(task, table, row, keys.first), table.key);
}

/* Its elements are adjacent as the scores' lanes are. Only the distances within some row's bounds
 * are worked out, since the others could be out of an operand's range. */
static bool fill_distances(wick_attention_task *task, int input, ptrdiff_t size) {
    const wick_keys *sights = wick_find_span(task, 0).sights;
    const ptrdiff_t group = task->problem->group, first = task->first_row / group;
    const ptrdiff_t last = (task->first_row + task->rows - 1) / group;
    const ptrdiff_t count = task->seen.end - task->seen.first + last - first;
    if (task->tiling->is_along)
        place_table(task, input, (wick_table){0, count * size, -size, size}, last * group,
                    task->seen.first);
    else
        place_table(task, input, (wick_table){0, size, group * size, -group * size}, first * group,
                    task->seen.end - 1);
    memset(task->buffers + task->tiling->tables[input], 0, (size_t)(count * group * size));
    for (ptrdiff_t head = 0; head < wick_lesser(group, task->rows); head++) {
        wick_keys keys = {PTRDIFF_MAX, PTRDIFF_MIN}; /* as far from the head's first query */
        for (ptrdiff_t row = head, later = 0; row < task->rows; row += group, later++)
            if (sights[row].first < sights[row].end)
                keys = wick_hull(keys,
                                 (wick_keys){sights[row].first - later, sights[row].end - later});
        if (!fill_row(task, input, task->first_row + head, keys))
            return false;
    }
    return true;
}

static bool fill_table(wick_attention_task *task, int input) {
    const wick_hook_input *own = &task->form->inputs[input];
    const ptrdiff_t size = own->size, first = task->first_row;
    bool is_good = true;
    switch (own->kind) {
    case WICK_BY_QUERY:
        place_table(task, input, (wick_table){0, size, task->problem->group * size, 0}, first, 0);
        for (ptrdiff_t row = first; is_good && row < first + task->rows; row++)
            is_good = fill_row(task, input, row, (wick_keys){0, 1});
        return is_good;
    case WICK_BY_KEY:
        place_table(task, input, (wick_table){.key = size}, first, task->seen.first);
        return fill_row(task, input, first, task->seen);
    case WICK_BY_DISTANCE: return fill_distances(task, input, size);
    case WICK_BY_ELEMENT: {
        const struct wick_attention_strides *strides = &task->problem->strides[own->access];
        task->tables[input] = (wick_table){(uintptr_t)task->corners[own->access], strides->head,
                                           strides->query, strides->key};
        return true;
    }
    default: return true;
    }
}

bool wick_fill_tables(wick_attention_task *task) {
    for (uint32_t rest = wick_hook_reads(wick_attention_of(task->plan)); rest; rest &= rest - 1)
        if (!fill_table(task, __builtin_ctz(rest)))
            return false;
    return true;
}

/* Copies to a row of a pair's table what the query before has in common, and gives those keys. */
static wick_keys repeat_pairs(const wick_attention_task *task, int input, const wick_span *span,
                              ptrdiff_t row, wick_keys keys) {
    const wick_hook_input *own = &task->form->inputs[input];
    const wick_keys none = {keys.first, keys.first};
    if (own->follows < 0 || row < task->problem->group)
        return none;
    const wick_table lead = task->tables[own->follows], table = task->tables[input];
    const char *value = element_of(task, lead, span->first + row, 0);
    const wick_keys known = wick_overlap(keys, span->sights[row - task->problem->group]);
    if (known.first >= known.end ||
        memcmp(value, value - lead.query, (size_t)task->form->inputs[own->follows].size) != 0)
        return none;
    char *to = element_of(task, table, span->first + row, known.first);
    memcpy(to, to - table.query, (size_t)((known.end - known.first) * own->size));
    return known;
}

bool wick_fill_pairs(wick_attention_task *task, const wick_span *span, wick_keys keys) {
    for (uint32_t rest = wick_hook_reads(wick_attention_of(task->plan)); rest; rest &= rest - 1) {
        const int input = __builtin_ctz(rest);
        const ptrdiff_t size = task->form->inputs[input].size;
        const ptrdiff_t pitch = (keys.end - keys.first) * size;
        if (task->form->inputs[input].kind != WICK_BY_PAIR)
            continue;
        place_table(task, input, (wick_table){0, pitch, task->problem->group * pitch, size},
                    span->first, keys.first);
        memset(task->buffers + task->tiling->tables[input], 0, (size_t)(span->rows * pitch));
        for (ptrdiff_t row = 0; row < span->rows; row++) {
            const wick_keys seen = wick_overlap(keys, span->sights[row]);
            const wick_keys known = repeat_pairs(task, input, span, row, seen);
            if (!fill_row(task, input, span->first + row, (wick_keys){seen.first, known.first}) ||
                !fill_row(task, input, span->first + row, (wick_keys){known.end, seen.end}))
                return false;
        }
    }
    return true;
}

/* The test */

/* Adds to `found` the keys that pass the test for some rows, which are one head's. */
static void test_rows(const wick_attention_task *task, ptrdiff_t row, ptrdiff_t rows,
                      wick_keys keys, char *found) {
    const ptrdiff_t count = keys.end - keys.first;
    wick_tile tile;
    tile.rows = (size_t)rows;
    tile.columns = (size_t)count;
    tile.stream = false;
    tile.operands[0] = tile.operands[RESULT] = (wick_rows){found, 0, 1};
    for (uint32_t rest = task->form->reads[task->problem->variant].test; rest; rest &= rest - 1) {
        const int input = __builtin_ctz(rest);
        const ptrdiff_t size = task->form->inputs[input].size;
        const wick_table table = task->tables[input];
        tile.operands[1 + input] = wick_stage_input(
            task->plan->context->movers,
            (wick_grid){task->buffers + task->tiling->stages[input], count * size, size},
            (wick_grid){element_of(task, table, row, keys.first), table.query, table.key}, rows,
            count);
    }
    task->test(&tile);
}

/* Whether the test is sure to give a row what it gives the one before. */
static bool is_repeated(const wick_attention_task *task, ptrdiff_t row) {
    for (uint32_t rest = task->form->reads[task->problem->variant].test; rest; rest &= rest - 1) {
        const wick_hook_input *own = &task->form->inputs[__builtin_ctz(rest)];
        const wick_table table = task->tables[__builtin_ctz(rest)];
        if (table.head == 0 && table.query == 0)
            continue;
        const char *element = element_of(task, table, row, 0);
        if (own->kind != WICK_BY_QUERY ||
            memcmp(element, element - own->size, (size_t)own->size) != 0)
            return false;
    }
    return true;
}

static bool are_all_repeated(const wick_attention_task *task, const wick_span *span) {
    ptrdiff_t row = 1;
    while (row < span->rows && is_repeated(task, span->first + row))
        row++;
    return row == span->rows;
}

/* As a rule the first and the last row see both ends of a tile, and the others need no test. */
wick_keys wick_test_keys(const wick_attention_task *task, const wick_span *span, wick_keys keys) {
    const ptrdiff_t size = task->size, count = keys.end - keys.first, group = task->problem->group;
    char *found = memset(task->buffers + task->tiling->scratch, 0, (size_t)(count * size));
    test_rows(task, span->first, 1, keys, found);
    if (!are_all_repeated(task, span)) {
        test_rows(task, span->first + span->rows - 1, 1, keys, found);
        const bool is_whole = wick_attention_read(task, found) != 0 &&
                              wick_attention_read(task, found + (count - 1) * size) != 0;
        for (ptrdiff_t head = 0; !is_whole && head < wick_lesser(group, span->rows); head++)
            test_rows(task, span->first + head, wick_pieces(span->rows - head, group), keys, found);
    }
    const char *first = memchr(found, TOP_BYTE_OF_ONE, (size_t)(count * size));
    if (!first)
        return (wick_keys){keys.first, keys.first};
    while (wick_attention_read(task, found + (keys.end - keys.first - 1) * size) == 0)
        keys.end--;
    return (wick_keys){keys.first + (first - found) / size, keys.end};
}

/* The hook */

/* A tile of a table, with even steps from row to row: where it lies, or else in the scratch. */
static wick_grid even_rows(const wick_attention_task *task, const wick_span *span,
                           const wick_key_block *block, wick_table table, ptrdiff_t size) {
    const ptrdiff_t group = task->problem->group, pitch = block->count * size;
    char *first = element_of(task, table, span->first, block->first);
    if (group == 1)
        return (wick_grid){first, table.query, table.key};
    if (table.query == group * table.head || task->problem->rows == group)
        return (wick_grid){first, table.head, table.key};
    char *even = task->buffers + task->tiling->scratch;
    for (ptrdiff_t head = 0; head < wick_lesser(group, span->rows); head++)
        wick_move_grid(task->plan->context->movers, size,
                       (wick_grid){even + head * pitch, group * pitch, size},
                       (wick_grid){element_of(task, table, span->first + head, block->first),
                                   table.query, table.key},
                       wick_pieces(span->rows - head, group), block->count);
    return (wick_grid){even, pitch, size};
}

/* The same in the order of the scores, whose keys may be dealt among streams. */
static wick_rows arrange(const wick_attention_task *task, const wick_span *span,
                         const wick_key_block *block, const wick_scores *scores, int input) {
    const wick_movers *movers = task->plan->context->movers;
    const ptrdiff_t size = task->form->inputs[input].size, each = scores->stream_keys;
    const wick_grid from = even_rows(task, span, block, task->tables[input], size);
    const wick_grid to = {task->buffers + task->tiling->stages[input], scores->length * size, size};
    const bool is_along = task->tiling->is_along;
    const bool is_passing = from.data == task->buffers + task->tiling->scratch;
    const wick_grid lines = is_along ? from : (wick_grid){from.data, from.step, from.pitch};
    const ptrdiff_t columns = is_along ? block->count : span->rows;
    if (from.step == 0 || each == 0) {
        if (!is_passing)
            return wick_stage_input(movers, to, lines, scores->lines, columns);
        wick_move_grid(movers, size, to, lines, scores->lines, columns);
        return (wick_rows){to.data, to.pitch, 1};
    }
    const ptrdiff_t dealt = each * WICK_KEY_STREAMS, rows = from.pitch ? span->rows : 1;
    for (ptrdiff_t row = 0; row < rows; row++)
        movers->move[wick_log2(size)](
            (wick_grid){to.data + row * to.pitch, size, WICK_KEY_STREAMS * size},
            (wick_grid){from.data + row * from.pitch, each * from.step, from.step},
            WICK_KEY_STREAMS, each);
    if (dealt < block->count)
        wick_move_grid(movers, size, wick_grid_at(to, 0, dealt), wick_grid_at(from, 0, dealt), rows,
                       block->count - dealt);
    return (wick_rows){to.data, from.pitch ? to.pitch : 0, 1};
}

static void hide_keys(const wick_attention_task *task, const wick_scores *scores, ptrdiff_t row,
                      wick_keys keys) {
    char *line = scores->data + row * scores->row_step;
    if (task->tiling->is_along)
        wick_attention_fill(task, line + keys.first * task->size, keys.end - keys.first, -INFINITY);
    else
        for (ptrdiff_t key = keys.first; key < keys.end; key++)
            wick_attention_write(task, line + key * scores->key_step, -INFINITY);
}

static void hide_by_rows(const wick_attention_task *task, const wick_span *span,
                         const wick_key_block *block, const wick_scores *scores) {
    const ptrdiff_t end = task->tiling->is_along ? scores->length : block->count;
    for (ptrdiff_t row = 0; row < span->rows; row++) {
        const wick_keys seen = wick_within(block, span->sights[row]);
        hide_keys(task, scores, row, (wick_keys){0, seen.first});
        hide_keys(task, scores, row, (wick_keys){seen.end, end});
    }
}

/* Where the bounds rise, a key is hidden only from some first rows and some last ones. */
static void hide_by_keys(const wick_attention_task *task, const wick_span *span,
                         const wick_key_block *block, const wick_scores *scores) {
    for (ptrdiff_t key = 0, seeing = 0; key < scores->common.first; key++) {
        while (seeing < span->rows && span->sights[seeing].first <= block->first + key)
            seeing++;
        wick_attention_fill(task, scores->data + key * scores->key_step + seeing * task->size,
                            span->width - seeing, -INFINITY);
    }
    const ptrdiff_t first = wick_greater(span->sights->end - block->first, 0);
    for (ptrdiff_t key = first, blind = 0; key < block->count; key++) {
        while (blind < span->rows && span->sights[blind].end <= block->first + key)
            blind++;
        wick_attention_fill(task, scores->data + key * scores->key_step, blind, -INFINITY);
    }
}

void wick_apply_hook(const wick_attention_task *task, const wick_span *span,
                     const wick_key_block *block, const wick_scores *scores) {
    const bool is_along = task->tiling->is_along;
    if (task->hook) {
        const uint32_t reads = task->form->reads[task->problem->variant].hook;
        wick_tile tile;
        tile.rows = (size_t)scores->lines;
        tile.columns = (size_t)(is_along ? block->count : span->rows);
        tile.stream = false;
        tile.operands[0] = tile.operands[RESULT] =
            (wick_rows){scores->data, scores->length * task->size, 1};
        for (uint32_t rest = reads; rest; rest &= rest - 1)
            tile.operands[1 + __builtin_ctz(rest)] =
                arrange(task, span, block, scores, __builtin_ctz(rest));
        task->hook(&tile);
    }
    (is_along || !span->reach->is_rising ? hide_by_rows : hide_by_keys)(task, span, block, scores);
}
