/* The two products where rows are few, as in decoding, and the speed is that of memory. Keys and
 * values are read where they lie if they can be, and else are staged a stretch at a time. */
#include <math.h>

#include "task.h"

/* By kernels that take lines */

static const char **list_of(const wick_attention_task *task, const wick_key_block *block,
                            int which) {
    const char **list = (const char **)(void *)(task->buffers + task->tiling->list);
    return list + which * wick_round_up(block->count, WICK_LINES_AT_ONCE);
}

static inline void list_run(const wick_lines *lines, wick_keys keys, const char **to,
                            ptrdiff_t step) {
    const ptrdiff_t pitch = lines->grid.pitch;
    const uint64_t *page =
        lines->pages ? lines->pages + (lines->phase + keys.first) / lines->page : NULL;
    const char *line = wick_line_at(lines, keys.first);
    for (ptrdiff_t rest = page ? wick_rest_of_page(lines, keys.first) : keys.end;;
         rest = lines->page) {
        const ptrdiff_t count = wick_lesser(rest, keys.end - keys.first);
#pragma GCC unroll 4
        for (ptrdiff_t i = 0; i < count; i++, to += step)
            *to = line + i * pitch;
        if ((keys.first += count) == keys.end || !page)
            return;
        line = (const char *)(uintptr_t) * ++page;
    }
}

/* Lists them in their scores' order. What follows is only prefetched, or fills a last few. */
static void list_lines(const wick_lines *lines, ptrdiff_t count, ptrdiff_t each, const char **to) {
    for (ptrdiff_t i = 0; each > 0 && i < WICK_KEY_STREAMS; i++)
        list_run(lines, (wick_keys){i * each, (i + 1) * each}, to + i, WICK_KEY_STREAMS);
    if (each * WICK_KEY_STREAMS < count)
        list_run(lines, (wick_keys){each * WICK_KEY_STREAMS, count}, to + each * WICK_KEY_STREAMS,
                 1);
    for (ptrdiff_t i = 0; i < WICK_STRETCH_KEYS + WICK_LINES_AT_ONCE; i++)
        to[count + i] = to[count - 1];
}

/* Stages some lines, and lists the copies in their place. */
static void stage_listed(const wick_attention_task *task, const wick_lines *lines, wick_keys keys,
                         char *to, ptrdiff_t pitch, const char **list) {
    wick_widen_lines(task, task->tiling->kernels, lines, keys, to, pitch);
    for (ptrdiff_t i = 0; i < wick_round_up(keys.end - keys.first, WICK_LINES_AT_ONCE); i++)
        list[i] = to + wick_lesser(i, keys.end - keys.first - 1) * pitch;
}

/* The first rows prefetch, and the others find the lines in the cache. */
static void take_rows(wick_line_kernel *const *kernels, ptrdiff_t rows, wick_line_product product) {
    for (ptrdiff_t count; rows > 0; rows -= count, product.ahead = product.lines) {
        count = wick_next_rows(rows, WICK_LINE_ROWS);
        kernels[count - 1](&product);
        product.rows += count * product.row_pitch;
        product.out += count * product.out_pitch;
    }
}

/* The values are listed after the keys, so that their first are prefetched in time. */
static void score_listed(const wick_attention_task *task, const wick_span *span,
                         const wick_key_block *block, const wick_scores *scores) {
    const wick_attention_tiling *tiling = task->tiling;
    const char **list = list_of(task, block, 0);
    list_lines(&block->keys, block->count, scores->stream_keys, list);
    if (block->values.columns > 0)
        list_lines(&block->values, block->count, scores->stream_keys, list_of(task, block, 1));
    for (ptrdiff_t key = 0, count; key < block->count; key += count) {
        count = wick_lesser(block->count - key, WICK_STRETCH_KEYS);
        if (tiling->stages_keys)
            stage_listed(task, &block->keys, (wick_keys){key, key + count},
                         task->buffers + tiling->keys, tiling->query_pitch, list + key);
        take_rows(tiling->lines[tiling->stages_keys ? 2 : 0]->dot, span->rows,
                  (wick_line_product){list + key, list + key + WICK_STRETCH_KEYS, count,
                                      block->keys.columns, span->queries,
                                      scores->data + key * task->size, tiling->query_pitch,
                                      scores->row_step});
    }
}

static void gather_listed(const wick_attention_task *task, const wick_span *span,
                          const wick_key_block *block, const wick_scores *weights) {
    const wick_attention_tiling *tiling = task->tiling;
    const char **list = list_of(task, block, 1);
    if (block->keys.columns == 0)
        list_lines(&block->values, block->count, weights->stream_keys, list);
    for (ptrdiff_t key = 0, count; key < block->count; key += count) {
        count = wick_lesser(block->count - key, WICK_STRETCH_KEYS);
        if (tiling->stages_values)
            stage_listed(task, &block->values, (wick_keys){key, key + count},
                         task->buffers + tiling->values, tiling->value_pitch, list + key);
        for (ptrdiff_t place = key; block->odd && place < key + count; place++)
            if (isnan(wick_attention_read(task,
                                          block->odd + wick_key_at(weights, place) * task->size)))
                list[place] = task->buffers + tiling->zeros;
        take_rows(tiling->lines[tiling->stages_values ? 2 : 1]->weigh, span->rows,
                  (wick_line_product){list + key, list + key + WICK_STRETCH_KEYS, count,
                                      block->values.columns, weights->data + key * task->size,
                                      span->sums, weights->row_step, tiling->value_pitch});
    }
}

/* By the microkernels, in f64 or with any number of columns */

/* The next few lines of a page, as a kernel can read them. */
static wick_lines next_stretch(const wick_attention_task *task, const wick_lines *lines,
                               wick_keys *keys, char *stage, ptrdiff_t pitch) {
    wick_lines some = *lines;
    const ptrdiff_t most = wick_lesser(wick_rest_of_page(lines, keys->first), WICK_STRETCH_KEYS);
    keys->end = wick_lesser(keys->end, keys->first + most);
    some.grid.data = wick_line_at(lines, keys->first);
    if (!stage)
        return some;
    wick_widen_lines(task, task->tiling->kernels, lines, *keys, stage, pitch);
    some.grid = (wick_grid){stage, pitch, task->size};
    some.dtype = task->tiling->kernels->dtype;
    return some;
}

static void score_stretches(const wick_attention_task *task, const wick_span *span,
                            const wick_key_block *block, const wick_scores *scores) {
    const wick_attention_tiling *tiling = task->tiling;
    char *stage = tiling->stages_keys ? task->buffers + tiling->keys : NULL;
    for (wick_keys keys = {0, 0}; keys.end < block->count;) {
        keys = (wick_keys){keys.end, block->count};
        const wick_lines some = next_stretch(task, &block->keys, &keys, stage, tiling->query_pitch);
        wick_dots dots = {.b = some.grid.data,
                          .a_pitch = tiling->query_pitch,
                          .b_pitch = some.grid.pitch,
                          .depth = some.columns,
                          .columns = keys.end - keys.first,
                          .ahead = stage ? 0 : WICK_STRETCH_KEYS * some.grid.pitch,
                          .out_pitch = scores->row_step};
        for (ptrdiff_t row = 0, count; row < span->rows; row += count) {
            count = wick_next_rows(span->rows - row, WICK_DOT_ROWS);
            dots.a = span->queries + row * dots.a_pitch;
            dots.out = scores->data + row * scores->row_step + keys.first * task->size;
            tiling->kernels->dots[some.dtype][count - 1](&dots);
        }
    }
}

static void gather_stretches(const wick_attention_task *task, const wick_span *span,
                             const wick_key_block *block, const wick_scores *scores) {
    const wick_attention_tiling *tiling = task->tiling;
    const bool stages = tiling->stages_values && !block->has_staged_values;
    char *stage = stages ? task->buffers + tiling->values : NULL;
    for (wick_keys keys = {0, 0}; keys.end < block->count;) {
        keys = (wick_keys){keys.end, block->count};
        const wick_lines some =
            next_stretch(task, &block->values, &keys, stage, tiling->value_pitch);
        const char *weights[WICK_MR];
        wick_micropanel call = {.a = weights,
                                .a_step = task->size,
                                .taps = 1,
                                .depth = keys.end - keys.first,
                                .b = some.grid.data,
                                .b_pitch = some.grid.pitch,
                                .b_panel = tiling->kernels->nr * wick_dtype_bytes[some.dtype],
                                .columns = some.columns,
                                .out_pitch = tiling->value_pitch,
                                .ahead = (uintptr_t)scores->data};
        for (ptrdiff_t row = 0, count; row < span->rows; row += count) {
            count = wick_next_rows(span->rows - row, WICK_MR);
            for (ptrdiff_t i = 0; i < count; i++)
                weights[i] = scores->data + (row + i) * scores->row_step + keys.first * task->size;
            call.out = span->sums + row * call.out_pitch;
            call.addend = (wick_rows){call.out, call.out_pitch, 1};
            tiling->kernels->multiply[some.dtype][count - 1](&call);
        }
    }
}

void wick_score_along(const wick_attention_task *task, const wick_span *span,
                      const wick_key_block *block, const wick_scores *scores) {
    (task->tiling->lines[2] ? score_listed : score_stretches)(task, span, block, scores);
}

void wick_gather_along(const wick_attention_task *task, const wick_span *span,
                       const wick_key_block *block, const wick_scores *weights) {
    (task->tiling->lines[2] ? gather_listed : gather_stretches)(task, span, block, weights);
}
