/* Sorting whole sequences, a block at a time. A block has a column for each, and elements pass in
 * and out of it in tiles of whole rows. */
#include <string.h>

#include "sorting.h"

typedef struct block {
    wick_ranking ranking;
    const wick_sorting *sorting;
    const wick_run *run;
    ptrdiff_t first; /* the number of the sequence in column 0 */
    ptrdiff_t columns, width, tile_rows;
    atomic_bool *has_losses; /* its keys don't give back every element */
} block;

typedef struct stage {
    _Alignas(WICK_LINE_BYTES) char bytes[8 * WICK_SORT_TILE];
} stage;

static wick_sequence column_of(const block *b, ptrdiff_t column) {
    return wick_find_sequence(b->ranking.plan, b->run, b->first + column);
}

/* Copies rows of a block between a tile and an operand, in whichever way its role needs. */
static void move_rows(const block *b, int operand, char *tile, ptrdiff_t first, ptrdiff_t rows) {
    const wick_layout *layout = &b->sorting->layout;
    const ptrdiff_t size = layout->sizes[operand], step = b->sorting->steps[operand];
    const wick_region region = {.data = (char *)b->run->data[operand] + layout->origins[operand] +
                                        first * step,
                                .size = size,
                                .pitch = step,
                                .rows = rows,
                                .axes = &layout->axes,
                                .operand = operand,
                                .first = b->first,
                                .columns = b->columns,
                                .stage = {tile, b->width * size, size}};
    wick_move_region(b->ranking.plan->context->movers, &region,
                     operand ? WICK_FROM_STAGE : WICK_TO_STAGE);
}

/* Where rows are in an operand, if they lie there as they would in a tile; or else null. */
static char *in_place(const block *b, int operand, ptrdiff_t first) {
    const ptrdiff_t size = b->sorting->layout.sizes[operand];
    return b->width == 1 && b->sorting->steps[operand] == size
               ? column_of(b, 0).starts[operand] + first * size
               : NULL;
}

static void load_tiles(const void *argument, size_t thread, size_t first, size_t end) {
    (void)thread;
    const block *b = argument;
    const wick_sorting *sorting = b->sorting;
    const wick_word params[] = {sorting->flip, {0}};
    stage elements, flags;
    if (b->columns < b->width)
        memset(elements.bytes, 0,
               (size_t)(wick_lesser(b->tile_rows, sorting->length) * b->width *
                        sorting->element_size));
    for (ptrdiff_t row = (ptrdiff_t)first * b->tile_rows; row < (ptrdiff_t)end * b->tile_rows;
         row += b->tile_rows) {
        const ptrdiff_t rows = wick_lesser(b->tile_rows, sorting->length - row),
                        count = rows * b->width;
        const char *x = in_place(b, 0, row);
        if (!x)
            move_rows(b, 0, elements.bytes, row, rows);
        wick_map_row(sorting->leaves->encode, params, count, x ? x : elements.bytes,
                     b->ranking.keys + row * b->width * sorting->key_size, flags.bytes);
        if (!sorting->indices && sorting->leaves->infinity &&
            memchr(flags.bytes, 0xff, (size_t)(count * sorting->key_size)))
            atomic_store_explicit(b->has_losses, true, memory_order_relaxed);
    }
}

/* Reads values from x, since a key has lost the sign of a zero and the bits of a NaN. */
static void fetch_values(const block *b, const int64_t *indices, ptrdiff_t first, ptrdiff_t rows) {
    const ptrdiff_t *steps = b->sorting->steps, size = b->sorting->element_size;
    const wick_axes *axes = &b->sorting->layout.axes;
    for (ptrdiff_t column = 0, run; column < b->columns; column += run) {
        const wick_sequence start = column_of(b, column);
        run = wick_lesser(b->columns - column, wick_run_from(axes->at, b->first + column));
        for (ptrdiff_t i = 0; i < run; i++, indices++) {
            const char *x = start.starts[0] + i * axes->at[0].strides[0];
            char *values = start.starts[1] + i * axes->at[0].strides[1] + first * steps[1];
            for (ptrdiff_t row = 0; row < rows; row++)
                wick_copy_element(values + row * steps[1], x + indices[row * b->width] * steps[0],
                                  (size_t)size);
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
        const ptrdiff_t rows = wick_lesser(b->tile_rows, sorting->kept - row);
        char *to = in_place(b, operand, row);
        to = to ? to : results.bytes;
        wick_map_row(kernel, &param, rows * b->width, b->ranking.words + row * b->width * size, to,
                     NULL);
        if (to == results.bytes)
            move_rows(b, operand, to, row, rows);
        if (sorting->indices && sorting->values)
            fetch_values(b, (const int64_t *)to, row, rows);
    }
}

static void restore_ties(const block *b) {
    for (ptrdiff_t column = 0; column < b->columns; column++) {
        const wick_sequence sequence = column_of(b, column);
        wick_restore_ties(b->sorting, sequence.starts[0], sequence.starts[1]);
    }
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
    b.run = t->run;
    b.first = number * b.width;
    b.columns = wick_lesser(b.width, b.sorting->layout.axes.count - b.first);
    b.has_losses = &has_losses;

    wick_share_work(plan->context, b.ranking.threads,
                    (size_t)wick_pieces(b.sorting->length, b.tile_rows), load_tiles, &b);
    wick_rank(&b.ranking);
    wick_share_work(plan->context, b.ranking.threads,
                    (size_t)wick_pieces(b.sorting->kept, b.tile_rows), store_tiles, &b);
    if (has_losses)
        restore_ties(&b);
}

static void sort_blocks(const void *argument, size_t thread, size_t first, size_t end) {
    for (size_t number = first; number < end; number++)
        sort_block(argument, thread, (ptrdiff_t)number);
}

void wick_sort_blocks(const wick_plan *plan, const wick_run *run) {
    const wick_sorting *sorting = wick_sorting_of(plan);
    const size_t blocks = (size_t)((sorting->layout.axes.count - 1) >> sorting->width_bits) + 1;
    wick_share_work(plan->context, sorting->is_shared ? 1 : plan->threads, blocks, sort_blocks,
                    &(task){plan, run});
}
