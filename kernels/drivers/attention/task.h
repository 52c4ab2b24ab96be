/* One thread's work on some rows and a run of keys. */
#ifndef WICK_DRIVERS_ATTENTION_TASK_H
#define WICK_DRIVERS_ATTENTION_TASK_H

#include "attention.h"
#include "driver.h"

typedef struct wick_attention_task {
    const wick_plan *plan;
    const wick_attention_problem *problem;
    const wick_attention_tiling *tiling;
    const struct wick_attention_leaves *leaves;
    ptrdiff_t size;                         /* of the dtype that it computes in */
    char *buffers;                          /* the thread's own */
    char *corners[WICK_ATTENTION_OPERANDS]; /* of the unit */
} wick_attention_task;

/* Some rows, and their running softmax: the values that they have weighed so far, the highest
 * scores, and the sums of the weights, which are relative to those peaks. */
typedef struct wick_span {
    ptrdiff_t first, rows;
    ptrdiff_t width; /* the rows, rounded up to whole vectors */
    char *queries;   /* scaled; with a column for each row, unless scores run along */
    char *sums, *peaks, *totals;
} wick_span;

/* Some keys and their values, where they lie or staged. */
typedef struct wick_key_block {
    ptrdiff_t first, count;
    wick_grid keys, values;
    wick_dtype key_dtype, value_dtype;
} wick_key_block;

/* Takes a span through a block, of which its last row sees every key. */
void wick_attend_block(const wick_attention_task *task, const wick_span *span,
                       const wick_key_block *block);

/* Sets elements of the task's dtype. */
void wick_attention_fill(const wick_attention_task *task, char *to, ptrdiff_t count, double value);

/* The rows of a span that have the same head as its row `head`, which is below the group's size. */
static inline wick_grid wick_head_rows(const wick_attention_task *task, const wick_span *span,
                                       int operand, ptrdiff_t head, ptrdiff_t *rows) {
    const struct wick_attention_strides *strides = &task->problem->strides[operand];
    *rows = wick_pieces(span->rows - head, task->problem->group);
    return (wick_grid){task->corners[operand] +
                           wick_row_offset(task->problem, operand, span->first + head),
                       strides->line, strides->column};
}

/* Replaces x by a map of itself and y. */
static inline void wick_update(wick_map_kernel *kernel, char *x, ptrdiff_t pitch, wick_rows y,
                               ptrdiff_t rows, ptrdiff_t columns) {
    wick_tile tile; /* clearing all of it would cost more than a short map */
    tile.rows = (size_t)rows;
    tile.columns = (size_t)columns;
    tile.stream = false;
    tile.operands[0] = tile.operands[2] = (wick_rows){x, pitch, 1};
    tile.operands[1] = y;
    kernel(&tile);
}

/* The same, where y is one number. */
static inline void wick_update_by(const wick_attention_task *task, wick_map_kernel *kernel, char *x,
                                  ptrdiff_t pitch, double y, ptrdiff_t rows, ptrdiff_t columns) {
    wick_word word;
    wick_attention_fill(task, (char *)&word, 1, y);
    wick_update(kernel, x, pitch, (wick_rows){&word, 0, 0}, rows, columns);
}

#endif
