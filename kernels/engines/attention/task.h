/* One thread's work on some rows and a run of keys. */
#ifndef WICK_ENGINES_ATTENTION_TASK_H
#define WICK_ENGINES_ATTENTION_TASK_H

#include <float.h>
#include <math.h>

#include "schedule.h"

/* The keys from `first` to below `end`. */
typedef struct wick_keys {
    ptrdiff_t first, end;
} wick_keys;

/* What the bounds of a span's rows come to. */
typedef struct wick_reach {
    wick_keys any, all; /* the keys that some row may see, and those that every row may */
    bool is_rising;     /* neither bound of a row is below that of the row before */
    bool has_sums;      /* the span has met a block */
} wick_reach;

/* Where one of a hook's inputs has its element for a row and a key. The steps are in bytes. */
typedef struct wick_table {
    uintptr_t origin;
    ptrdiff_t head, query, key;
} wick_table;

typedef struct wick_attention_task {
    const wick_plan *plan;
    const wick_attention_form *form;
    const wick_attention_problem *problem;
    const wick_attention_tiling *tiling;
    const wick_softmax_kernels *softmax;
    wick_map_kernel *hook, *test;
    ptrdiff_t size; /* of the dtype that it computes in */
    char *buffers;  /* the thread's own */

    uint64_t corners[WICK_ATTENTION_ACCESSES]; /* of the unit */
    int64_t first_head;                        /* likewise */
    ptrdiff_t first_row, rows;
    wick_keys seen; /* by any of those */
    wick_table tables[WICK_HOOK_INPUTS];
    int least_exponent; /* of its queries, for wick_screened */
    bool is_careful;    /* it is taken again, by hidden.c's rules */

    /* Generated code is given this. A function of a task that returns false has met an index that
     * is out of range; or if the stray access is -1, such a length. */
    wick_walk walk;
    ptrdiff_t query_steps[WICK_ATTENTION_ACCESSES]; /* its `steps` */
} wick_attention_task;

/* Some rows, and their running softmax: the values that they have weighed so far, the highest
 * scores, and the sums of the weights, which are relative to those peaks. */
typedef struct wick_span {
    ptrdiff_t first, rows;
    ptrdiff_t width; /* the rows, rounded up to whole vectors */
    char *queries;   /* with a column for each row, unless scores run along */
    char *sums, *peaks, *totals;
    wick_keys *sights; /* the keys within each row's bounds */
    wick_reach *reach;
} wick_span;

/* Keys or values, numbered from a block's first. */
typedef struct wick_lines {
    wick_grid grid;        /* its data counts only if there are no `pages` */
    const uint64_t *pages; /* where each starts, or would if it were whole */
    ptrdiff_t page,
        phase; /* how many lines a page has, and how many of those come before the first */
    ptrdiff_t columns;
    wick_dtype dtype;
    const wick_format *format;
} wick_lines;

/* Some keys and their values, where they lie or staged. */
typedef struct wick_key_block {
    ptrdiff_t first, count;
    wick_lines keys, values;
    const wick_microkernel *scoring; /* the tiling's, or its careful twin */
    wick_b_panels panels;            /* the values, if `gathering` takes words */
    bool has_staged_values;          /* all of them */
    const char *odd; /* for each value, a float that is NaN if it is to be left out; or null */
} wick_key_block;

enum {
    WICK_MOST_SPAN_ROWS = 64,
    WICK_KEY_STREAMS = WICK_LINES_AT_ONCE,
    WICK_STRETCH_KEYS = 32 /* are taken at once, and stay in the L1 cache for all the rows */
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
    wick_keys common;             /* within every row's bounds, numbered from the block's first */
    ptrdiff_t stream_keys;        /* in each part; or 0 */
} wick_scores;

static inline wick_keys wick_overlap(wick_keys a, wick_keys b) {
    return (wick_keys){wick_greater(a.first, b.first), wick_lesser(a.end, b.end)};
}

static inline wick_keys wick_hull(wick_keys a, wick_keys b) {
    return (wick_keys){wick_lesser(a.first, b.first), wick_greater(a.end, b.end)};
}

/* Those of some keys that a block has, numbered from its first. */
static inline wick_keys wick_within(const wick_key_block *block, wick_keys keys) {
    const ptrdiff_t first = wick_lesser(wick_greater(keys.first - block->first, 0), block->count);
    return (wick_keys){first,
                       wick_lesser(wick_greater(keys.end - block->first, first), block->count)};
}

/* rows.c */

/* Moves the task's walk to a row. */
void wick_walk_to_row(wick_attention_task *task, ptrdiff_t row);

/* The span that starts `offset` rows into a task's. */
wick_span wick_find_span(const wick_attention_task *task, ptrdiff_t offset);

/* Finds a span's bounds within a run of keys, and stages its queries. Only the first run has sinks.
 */
bool wick_begin_span(wick_attention_task *task, const wick_span *span, wick_keys run);

void wick_write_result(const wick_attention_task *task, const wick_span *span);

/* lines.c */

/* Finds some keys and their values, and stages them if a whole block is. */
bool wick_read_block(wick_attention_task *task, wick_keys keys, wick_key_block *block);

/* The part of a block that has some of its keys. With panels, it must start at a word. */
wick_key_block wick_part_of_block(const wick_attention_task *task, const wick_key_block *block,
                                  wick_keys keys);

/* Converts some lines to rows of the kernels' dtype. */
void wick_widen_lines(const wick_attention_task *task, const wick_microkernel *kernels,
                      const wick_lines *lines, wick_keys keys, char *to, ptrdiff_t pitch);

/* Replaces the block's values by a copy in the kernels' dtype, in the buffer at an offset. */
void wick_stage_values(const wick_attention_task *task, wick_key_block *block,
                       const wick_microkernel *kernels, size_t offset);

/* Makes the block's panels of its values, likewise. */
void wick_pack_values(const wick_attention_task *task, wick_key_block *block, size_t offset);

static inline char *wick_line_at(const wick_lines *lines, ptrdiff_t number) {
    if (!lines->pages)
        return lines->grid.data + number * lines->grid.pitch;
    const ptrdiff_t place = lines->phase + number;
    return (char *)(uintptr_t)(lines->pages[place / lines->page] +
                               (uint64_t)(place % lines->page * lines->grid.pitch));
}

/* How many lines are in the same page as one, from that on. */
static inline ptrdiff_t wick_rest_of_page(const wick_lines *lines, ptrdiff_t number) {
    const ptrdiff_t place = lines->phase + number;
    return lines->page - (place < lines->page ? place : place % lines->page);
}

/* hook.c */

/* A bit for each input that the call's hook, or its test, reads. */
static inline uint32_t wick_hook_reads(const wick_attention *state) {
    return state->form->reads[state->problem.variant].hook |
           state->form->reads[state->problem.variant].test;
}

/* Fills the tables that serve a whole task, whose spans have begun; or those of one tile. */
bool wick_fill_tables(wick_attention_task *task);
bool wick_fill_pairs(wick_attention_task *task, const wick_span *span, wick_keys keys);

/* Narrows some keys to those from the first that passes the test for any row, to the last. */
wick_keys wick_test_keys(const wick_attention_task *task, const wick_span *span, wick_keys keys);

/* Turns products into scores, and hides those outside their rows' bounds. */
void wick_apply_hook(const wick_attention_task *task, const wick_span *span,
                     const wick_key_block *block, const wick_scores *scores);

/* products.c. The first may leave out the products that are outside their rows' bounds. */
void wick_score_block(const wick_attention_task *task, const wick_span *span,
                      const wick_key_block *block, const wick_scores *scores);
void wick_gather_values(const wick_attention_task *task, const wick_span *span,
                        const wick_key_block *block, const wick_scores *weights);

/* few.c. The same two, for scores that run along. */
void wick_score_along(const wick_attention_task *task, const wick_span *span,
                      const wick_key_block *block, const wick_scores *scores);
void wick_gather_along(const wick_attention_task *task, const wick_span *span,
                       const wick_key_block *block, const wick_scores *weights);

/* The last two calls of a kernel share their rows evenly, as few rows cannot hide the latency. */
static inline ptrdiff_t wick_next_rows(ptrdiff_t left, ptrdiff_t most) {
    return left <= most ? left : left < 2 * most ? (left + 1) / 2 : most;
}

/* Which of a block's keys has a place in the order of its scores. */
static inline ptrdiff_t wick_key_at(const wick_scores *scores, ptrdiff_t place) {
    const ptrdiff_t each = scores->stream_keys;
    return place < each * WICK_KEY_STREAMS
               ? place % WICK_KEY_STREAMS * each + place / WICK_KEY_STREAMS
               : place;
}

/* hidden.c */
bool wick_are_sums_finite(const wick_attention_task *task, const wick_span *span);

/* Like wick_gather_values, but adds nothing for a score of -inf. */
void wick_gather_seen_values(const wick_attention_task *task, const wick_span *span,
                             const wick_key_block *block, const wick_scores *weights,
                             const char *scores);

/* scale.c. For scores whose queries were not scaled. */
void wick_scale_scores(const wick_attention_task *task, const wick_span *span,
                       const wick_key_block *block, const wick_scores *scores);

/* block.c */
void wick_attend_block(const wick_attention_task *task, const wick_span *span,
                       const wick_key_block *block);

/* Sets elements of the task's dtype. */
void wick_attention_fill(const wick_attention_task *task, char *to, ptrdiff_t count, double value);

static inline double wick_attention_read(const wick_attention_task *task, const void *from) {
    return task->size == sizeof(double) ? *(const double *)from : *(const float *)from;
}

static inline void wick_attention_write(const wick_attention_task *task, void *to, double value) {
    if (task->size == sizeof(double))
        *(double *)to = value;
    else
        *(float *)to = (float)value;
}

/* A peak starts here and not at -inf, so that a hidden score less its peak is never NaN. */
static inline double wick_lowest_peak(const wick_attention_task *task) {
    return task->size == sizeof(double) ? -DBL_MAX : -FLT_MAX;
}

/* The scale is applied to the scores instead if it would round narrow queries, or could make a term
 * overflow where the sum would not. */
static inline bool wick_scales_queries(const wick_attention_task *task) {
    const double size = fabs(task->problem->scale);
    return task->tiling->scoring == task->tiling->kernels &&
           !(size > 1 && wick_is_plain_scale(size));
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
    wick_attention_write(task, &word, y);
    wick_update(kernel, x, pitch, (wick_rows){&word, 0, 0}, rows, columns);
}

#endif
