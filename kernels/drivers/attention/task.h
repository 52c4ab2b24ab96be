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
    int least_exponent;                     /* of its queries, for wick_screened */
} wick_attention_task;

/* Some rows, and their running softmax: the values that they have weighed so far, the highest
 * scores, and the sums of the weights, which are relative to those peaks. */
typedef struct wick_span {
    ptrdiff_t first, rows;
    ptrdiff_t width; /* the rows, rounded up to whole vectors */
    char *queries;   /* with a column for each row, unless scores run along */
    char *sums, *peaks, *totals;
} wick_span;

/* Some keys and their values, where they lie or staged. */
typedef struct wick_key_block {
    ptrdiff_t first, count;
    wick_grid keys, values;
    wick_dtype key_dtype, value_dtype;
    const wick_microkernel *scoring; /* the tiling's, or its careful twin */
    wick_b_panels panels;            /* the values, if `gathering` takes words */
} wick_key_block;

enum {
    WICK_KEY_STREAMS = WICK_DOT_COLUMNS,
    WICK_STREAMED_KEYS = 48 /* are taken at once, and stay in the L1 cache for all the rows */
};

/* A span's scores for a block. They usually have a line for each key and a lane for each row, so
 * that keys are broadcast from where they lie, and no step of the softmax crosses lanes.
 *
 * With few rows they run along instead, with a lane for each key. The speed is then that of memory,
 * which serves several streams far faster than one. So the keys that every row sees are cut into
 * WICK_KEY_STREAMS parts, and their scores take a key from each part in turn. */
typedef struct wick_scores {
    char *data;
    ptrdiff_t lines, length;      /* as they lie; the length is whole vectors */
    ptrdiff_t row_step, key_step; /* in bytes */
    ptrdiff_t stream_keys;        /* in each part; or 0 */
    ptrdiff_t at_once;            /* of the keys in those parts, that a kernel takes */
} wick_scores;

typedef enum wick_biases {
    WICK_ALL_ALLOWED,
    WICK_ALL_FORBIDDEN,
    WICK_BIASES_STAGED /* as the scores lie, in the task's buffer */
} wick_biases;

wick_biases wick_stage_biases(const wick_attention_task *task, const wick_span *span,
                              const wick_key_block *block, const wick_scores *scores);

/* It may leave out the scores that causality hides. */
void wick_score_block(const wick_attention_task *task, const wick_span *span,
                      const wick_key_block *block, const wick_scores *scores);

/* Forbids the keys that come after a row, and those that only fill a vector. */
void wick_hide_future(const wick_attention_task *task, const wick_span *span,
                      const wick_key_block *block, const wick_scores *scores);

/* Replaces the block's values by a copy in the kernels' dtype, in the buffer at an offset. */
void wick_stage_values(const wick_attention_task *task, wick_key_block *block,
                       const wick_microkernel *kernels, size_t offset);

/* Makes the block's panels of its values, likewise. */
void wick_pack_values(const wick_attention_task *task, wick_key_block *block, size_t offset);

/* Adds to the span's sums. */
void wick_gather_values(const wick_attention_task *task, const wick_span *span,
                        const wick_key_block *block, const wick_scores *weights);

/* The same, where some keys are hidden from some rows. `biases` are the staged ones, or null. */
void wick_gather_seen_values(const wick_attention_task *task, const wick_span *span,
                             const wick_key_block *block, const wick_scores *weights,
                             const char *biases);

/* Takes a span through a block, of which its last row sees every key. */
void wick_attend_block(const wick_attention_task *task, const wick_span *span,
                       const wick_key_block *block);

/* Sets elements of the task's dtype. */
void wick_attention_fill(const wick_attention_task *task, char *to, ptrdiff_t count, double value);

static inline double wick_attention_read(const wick_attention_task *task, const void *from) {
    return task->size == sizeof(double) ? *(const double *)from : *(const float *)from;
}

/* Narrow queries would be rounded by the scale, so then it is applied to the scores instead. */
static inline bool wick_scales_queries(const wick_attention_task *task) {
    return task->tiling->scoring == task->tiling->kernels;
}

static inline ptrdiff_t wick_keys_seen(const wick_attention_task *task, ptrdiff_t row,
                                       const wick_key_block *block) {
    const ptrdiff_t reach = wick_reach(task->problem, row, block->first + block->count);
    return reach > block->first ? reach - block->first : 0;
}

/* How many of a span's rows come too early to see a key. */
static inline ptrdiff_t wick_blind_rows(const wick_attention_task *task, const wick_span *span,
                                        ptrdiff_t key) {
    const ptrdiff_t queries = key + 1 - task->problem->first_reach;
    const ptrdiff_t rows = queries > 0 ? queries * task->problem->group - span->first : 0;
    return rows > 0 ? rows : 0;
}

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

/* scale.c. For scores whose queries were not scaled. */
void wick_scale_scores(const wick_attention_task *task, const wick_span *span,
                       const wick_key_block *block, const wick_scores *scores);

#endif
