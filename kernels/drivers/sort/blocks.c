/* Sorting whole sequences, a block at a time. A block has a column for each, and elements pass in
 * and out of it in tiles of whole rows. */
#include <string.h>

#include "engine.h"
#include "sorting.h"

typedef struct block {
    wick_ranking ranking;
    const wick_sorting *sorting;
    wick_sequences groups[WICK_MOST_COLUMNS];
    ptrdiff_t group_count, columns, width, tile_rows;
    atomic_bool *has_losses; /* its keys don't give back every element */
} block;

typedef struct stage {
    _Alignas(WICK_LINE_BYTES) char bytes[8 * WICK_SORT_TILE];
} stage;

/* Copies rows of a block between a tile and an operand, in whichever way its role needs. */
static void move_rows(const block *b, int operand, char *tile, ptrdiff_t first, ptrdiff_t rows) {
    const wick_plan *plan = b->ranking.plan;
    const wick_placement *placed = &plan->layout.operands[operand];
    const ptrdiff_t step = b->sorting->steps[operand];
    wick_grid near = {tile, b->width * placed->size, placed->size};
    for (const wick_sequences *group = b->groups; group < b->groups + b->group_count; group++) {
        const wick_grid far = {group->starts[operand] + first * step, step, placed->strides[0]};
        wick_move_grid(plan->context->movers, placed->size, operand ? far : near,
                       operand ? near : far, rows, group->count);
        near.data += group->count * placed->size;
    }
}

/* Where rows are in an operand, if they lie there as they would in a tile; or else null. */
static char *in_place(const block *b, int operand, ptrdiff_t first) {
    const ptrdiff_t size = b->ranking.plan->layout.operands[operand].size;
    return b->width == 1 && b->sorting->steps[operand] == size
               ? b->groups[0].starts[operand] + first * size
               : NULL;
}

static void load_tiles(const void *argument, size_t thread, size_t first, size_t end) {
    (void)thread;
    const block *b = argument;
    const wick_sorting *sorting = b->sorting;
    const wick_word params[] = {sorting->flip, {0}};
    stage elements, flags;
    if (b->columns < b->width)
        memset(
            elements.bytes, 0,
            (size_t)(wick_fewer(b->tile_rows, sorting->length) * b->width * sorting->element_size));
    for (ptrdiff_t row = (ptrdiff_t)first * b->tile_rows; row < (ptrdiff_t)end * b->tile_rows;
         row += b->tile_rows) {
        const ptrdiff_t rows = wick_fewer(b->tile_rows, sorting->length - row),
                        count = rows * b->width;
        const char *x = in_place(b, 0, row);
        if (!x)
            move_rows(b, 0, elements.bytes, row, rows);
        wick_map_tile(sorting->leaves->encode, params, count, x ? x : elements.bytes,
                      b->ranking.keys + row * b->width * sorting->key_size, flags.bytes);
        if (!sorting->indices && sorting->leaves->infinity &&
            memchr(flags.bytes, 0xff, (size_t)(count * sorting->key_size)))
            atomic_store_explicit(b->has_losses, true, memory_order_relaxed);
    }
}

/* Reads values from x, since a key has lost the sign of a zero and the bits of a NaN. */
static void fetch_values(const block *b, const int64_t *indices, ptrdiff_t first, ptrdiff_t rows) {
    const ptrdiff_t *steps = b->sorting->steps, size = b->sorting->element_size;
    const wick_placement *placed = b->ranking.plan->layout.operands;
    for (const wick_sequences *group = b->groups; group < b->groups + b->group_count; group++) {
        for (ptrdiff_t i = 0; i < group->count; i++, indices++) {
            const char *x = group->starts[0] + i * placed[0].strides[0];
            char *values = group->starts[1] + i * placed[1].strides[0] + first * steps[1];
            for (ptrdiff_t row = 0; row < rows; row++)
                wick_copy_element(values + row * steps[1], x + indices[row * b->width] * steps[0],
                                  size);
        }
    }
}

static void store_tiles(const void *argument, size_t thread, size_t first, size_t end) {
    (void)thread;
    const block *b = argument;
    const wick_sorting *sorting = b->sorting;
    const struct wick_sort_leaves *leaves = sorting->leaves;
    const ptrdiff_t size = (ptrdiff_t)sorting->network->size;
    const int operand = sorting->indices ? sorting->indices : sorting->values;
    wick_map_kernel *kernel = !sorting->indices ? leaves->decode
                              : size == 4       ? leaves->untag32
                                                : leaves->untag64;
    const wick_word param = sorting->indices
                                ? (wick_word){.i64 = (INT64_C(1) << b->ranking.row_bits) - 1}
                                : sorting->flip;
    stage results;
    for (ptrdiff_t row = (ptrdiff_t)first * b->tile_rows; row < (ptrdiff_t)end * b->tile_rows;
         row += b->tile_rows) {
        const ptrdiff_t rows = wick_fewer(b->tile_rows, sorting->kept - row);
        char *to = in_place(b, operand, row);
        to = to ? to : results.bytes;
        wick_map_tile(kernel, &param, rows * b->width, b->ranking.words + row * b->width * size, to,
                      NULL);
        if (to == results.bytes)
            move_rows(b, operand, to, row, rows);
        if (sorting->indices && sorting->values)
            fetch_values(b, (const int64_t *)to, row, rows);
    }
}

static void restore_ties(const block *b) {
    const wick_placement *placed = b->ranking.plan->layout.operands;
    for (const wick_sequences *group = b->groups; group < b->groups + b->group_count; group++)
        for (ptrdiff_t i = 0; i < group->count; i++)
            wick_restore_ties(b->sorting, group->starts[0] + i * placed[0].strides[0],
                              group->starts[1] + i * placed[1].strides[0]);
}

typedef struct task {
    const wick_plan *plan;
    const wick_run *run;
} task;

static void sort_block(const task *t, size_t worker, ptrdiff_t number) {
    const wick_plan *plan = t->plan;
    atomic_bool has_losses = false;
    block b;
    b.sorting = wick_sorting_of(plan);
    b.ranking = wick_begin_ranking(plan, t->run->workspace, worker);
    b.ranking.threads = b.sorting->is_shared ? plan->threads : 1;
    b.width = (ptrdiff_t)1 << b.sorting->width_bits;
    b.tile_rows = WICK_SORT_TILE >> b.sorting->width_bits;
    b.columns = wick_fewer(b.width, plan->layout.elements - number * b.width);
    b.has_losses = &has_losses;
    b.group_count = 0;
    for (ptrdiff_t found = 0; found < b.columns; found += b.groups[b.group_count++].count)
        b.groups[b.group_count] =
            wick_find_sequences(plan, t->run, number * b.width + found, b.columns - found);

    wick_share_work(plan->context, b.ranking.threads,
                    (size_t)((b.sorting->length - 1) / b.tile_rows + 1), load_tiles, &b);
    wick_rank(&b.ranking);
    wick_share_work(plan->context, b.ranking.threads,
                    (size_t)((b.sorting->kept - 1) / b.tile_rows + 1), store_tiles, &b);
    if (has_losses)
        restore_ties(&b);
}

static void sort_blocks(const void *argument, size_t thread, size_t first, size_t end) {
    for (size_t number = first; number < end; number++)
        sort_block(argument, thread, (ptrdiff_t)number);
}

void wick_sort_blocks(const wick_plan *plan, const wick_run *run) {
    const wick_sorting *sorting = wick_sorting_of(plan);
    const size_t blocks = (size_t)((plan->layout.elements - 1) >> sorting->width_bits) + 1;
    wick_share_work(plan->context, sorting->is_shared ? 1 : plan->threads, blocks, sort_blocks,
                    &(task){plan, run});
}
