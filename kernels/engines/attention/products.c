/* Attention's two products, on the microkernels: the scores, and the weighted values. */
#include "task.h"

enum {
    KEYS_AHEAD = 4
};

/* The last two calls of a kernel share their rows evenly, as few rows cannot hide the latency. */
static ptrdiff_t next_rows(ptrdiff_t left, ptrdiff_t most) {
    return left <= most ? left : left < 2 * most ? (left + 1) / 2 : most;
}

/* Moves on to the rows that may see any of some keys, which come after those of the last call. */
static void find_rows(const wick_span *span, wick_keys keys, ptrdiff_t *first, ptrdiff_t *end) {
    while (*first < span->rows && span->sights[*first].end <= keys.first)
        ++*first;
    for (*end = span->rows; *end > *first && span->sights[*end - 1].first >= keys.end;)
        --*end;
}

static void score_across(const wick_attention_task *task, const wick_span *span,
                         const wick_key_block *block, const wick_scores *scores) {
    const wick_microkernel *kernels = block->scoring;
    const wick_grid lines = block->keys.grid;
    const ptrdiff_t word = kernels->kr * kernels->size;
    const char *keys[WICK_MR];
    wick_micropanel call = {.a = keys,
                            .a_step = kernels->kr * lines.step,
                            .taps = 1,
                            .depth = wick_steps(kernels, task->problem->dim),
                            .b_pitch = span->width * word,
                            .b_panel = kernels->nr * word,
                            .out_pitch = scores->key_step,
                            .ahead = (uintptr_t)span->queries};
    const bool is_common = scores->common.end - scores->common.first == block->count;
    for (ptrdiff_t key = 0, first = 0, end = span->rows, count; key < block->count; key += count) {
        count = next_rows(block->count - key, WICK_MR);
        if (!is_common)
            find_rows(span, (wick_keys){block->first + key, block->first + key + count}, &first,
                      &end);
        if (first == end)
            continue;
        const ptrdiff_t skipped = first & -kernels->lanes;
        for (ptrdiff_t i = 0; i < count; i++)
            keys[i] = lines.data + (key + i) * lines.pitch;
        call.b = span->queries + skipped * word;
        call.out = scores->data + key * scores->key_step + skipped * task->size;
        call.columns =
            (end < span->rows ? wick_round_up(end, kernels->lanes) : span->width) - skipped;
        kernels->multiply[kernels->dtype][count - 1](&call);
    }
}

/* Some keys or values that are next to each other in the scores' order. */
typedef struct stretch {
    const char *data;
    ptrdiff_t count;
    ptrdiff_t pitch, skip; /* to the next, and further after each WICK_KEY_STREAMS */
    wick_dtype dtype;
    bool is_streamed;
} stretch;

/* Those that `are_staged` are few enough to stay in the L1 cache. */
static stretch stretch_at(const wick_scores *scores, const wick_lines *lines, ptrdiff_t place,
                          ptrdiff_t end, bool are_staged) {
    const ptrdiff_t streamed = scores->stream_keys * WICK_KEY_STREAMS, pitch = lines->grid.pitch;
    if (place < streamed)
        return (stretch){lines->grid.data + place / WICK_KEY_STREAMS * pitch,
                         wick_lesser(streamed - place, scores->at_once),
                         scores->stream_keys * pitch,
                         (1 - streamed) * pitch,
                         lines->dtype,
                         true};
    const ptrdiff_t most = are_staged ? WICK_STREAMED_KEYS : wick_rest_of_page(lines, place);
    return (stretch){
        wick_line_at(lines, place), wick_lesser(end - place, most), pitch, 0, lines->dtype, false};
}

static void stage_stretch(const wick_attention_task *task, const wick_lines *lines, ptrdiff_t place,
                          size_t offset, ptrdiff_t pitch, stretch *some) {
    wick_widen_lines(task, task->tiling->kernels, lines, (wick_keys){place, place + some->count},
                     task->buffers + offset, pitch);
    some->data = task->buffers + offset;
    some->pitch = pitch;
    some->dtype = task->tiling->kernels->dtype;
}

static ptrdiff_t distance(const char *from, const char *to) {
    return (ptrdiff_t)((uintptr_t)to - (uintptr_t)from);
}

/* What the dots prefetch. With several rows there is time for the values too. */
static ptrdiff_t look_ahead(const wick_key_block *block, const stretch *keys, ptrdiff_t place,
                            bool wants_values) {
    const wick_lines *own = &block->keys, *values = &block->values;
    if (own->pages && place + keys->count < block->count)
        return distance(keys->data, wick_line_at(own, place + keys->count));
    if (wants_values && values->grid.pitch == own->grid.pitch && !values->pages)
        return distance(own->grid.data, values->grid.data);
    return KEYS_AHEAD * own->grid.pitch;
}

static void score_along(const wick_attention_task *task, const wick_span *span,
                        const wick_key_block *block, const wick_scores *scores) {
    const wick_attention_tiling *tiling = task->tiling;
    for (ptrdiff_t place = 0; place < block->count;) {
        stretch keys = stretch_at(scores, &block->keys, place, block->count, tiling->stages_keys);
        if (tiling->stages_keys)
            stage_stretch(task, &block->keys, place, tiling->keys, tiling->query_pitch, &keys);
        wick_dots dots = {.b = keys.data,
                          .a_pitch = tiling->query_pitch,
                          .b_pitch = keys.pitch,
                          .b_skip = keys.skip,
                          .depth = task->problem->dim,
                          .columns = keys.count,
                          .out_pitch = scores->row_step};
        for (ptrdiff_t row = 0, count; row < span->rows; row += count) {
            count = next_rows(span->rows - row, WICK_DOT_ROWS);
            if (!tiling->stages_keys)
                dots.ahead =
                    look_ahead(block, &keys, place, span->rows > 1 && row + count == span->rows);
            dots.a = span->queries + row * dots.a_pitch;
            dots.out = scores->data + row * scores->row_step + place * task->size;
            tiling->kernels->dots[keys.dtype][count - 1](&dots);
        }
        place += keys.count;
    }
}

void wick_score_block(const wick_attention_task *task, const wick_span *span,
                      const wick_key_block *block, const wick_scores *scores) {
    if (task->problem->dim == 0)
        wick_attention_fill(task, scores->data, scores->lines * scores->length, 0);
    else
        (task->tiling->is_along ? score_along : score_across)(task, span, block, scores);
}

/* From the first key that any of some rows may see to the last. */
static wick_keys seen_by(const wick_span *span, ptrdiff_t row, ptrdiff_t count) {
    wick_keys seen = span->sights[row + count - 1];
    for (ptrdiff_t i = 0; i < (span->reach->is_rising ? 1 : count); i++)
        seen = wick_hull(seen, span->sights[row + i]);
    return seen;
}

/* Each tile of rows takes only the values within its rows' bounds. */
static void gather_stretch(const wick_attention_task *task, const wick_span *span,
                           const wick_key_block *block, const wick_scores *scores, ptrdiff_t place,
                           stretch values) {
    const wick_microkernel *kernels = task->tiling->kernels;
    const wick_keys all = {place, place + values.count};
    const bool is_common = all.first >= scores->common.first && all.end <= scores->common.end;
    const char *weights[WICK_STREAMED_KEYS / WICK_KEY_STREAMS][WICK_MR];
    wick_micropanel call = {.a = weights[0],
                            .a_step = scores->key_step,
                            .taps = values.is_streamed ? values.count / WICK_KEY_STREAMS : 1,
                            .b_pitch = values.pitch,
                            .b_skip = values.skip,
                            .b_panel = kernels->nr * wick_dtype_bytes[values.dtype],
                            .columns = task->problem->value_dim,
                            .out_pitch = task->tiling->value_pitch,
                            .ahead = (uintptr_t)scores->data};
    for (ptrdiff_t row = 0, count; row < span->rows; row += count) {
        count = next_rows(span->rows - row, WICK_MR);
        const wick_keys seen =
            is_common ? all : wick_overlap(all, wick_within(block, seen_by(span, row, count)));
        if (seen.first >= seen.end)
            continue;
        for (ptrdiff_t tap = 0; tap < call.taps; tap++)
            for (ptrdiff_t i = 0; i < count; i++)
                weights[tap][i] = scores->data + (row + i) * scores->row_step +
                                  (seen.first + tap * WICK_KEY_STREAMS) * scores->key_step;
        call.b = values.data + (seen.first - place) * values.pitch;
        call.depth = values.is_streamed ? WICK_KEY_STREAMS : seen.end - seen.first;
        call.out = span->sums + row * call.out_pitch;
        call.addend = (wick_rows){call.out, call.out_pitch, 1};
        kernels->multiply[values.dtype][count - 1](&call);
    }
}

/* Rounds the weights into words, which the packer of b does too, and multiplies by the panels. */
static void gather_words(const wick_attention_task *task, const wick_span *span,
                         const wick_key_block *block, const wick_scores *scores) {
    const wick_microkernel *kernels = task->tiling->gathering;
    const ptrdiff_t word = kernels->kr * kernels->size;
    char *words = task->buffers + task->tiling->scratch;
    kernels->pack[kernels->sums->dtype](&(wick_conversion){
        words, scores->data, span->width * word, 0, scores->key_step, block->count, span->width});
    const char *weights[WICK_MR];
    wick_micropanel call = {.a = weights,
                            .a_step = span->width * word,
                            .taps = 1,
                            .b_pitch = kernels->nr * word,
                            .b_panel = block->panels.stride,
                            .columns = task->problem->value_dim,
                            .out_pitch = task->tiling->value_pitch,
                            .ahead = (uintptr_t)words};
    for (ptrdiff_t row = 0, count; row < span->rows; row += count) {
        count = next_rows(span->rows - row, WICK_MR);
        const wick_keys seen = wick_within(block, seen_by(span, row, count));
        const ptrdiff_t skipped = seen.first / kernels->kr;
        for (ptrdiff_t i = 0; i < count; i++)
            weights[i] = words + (row + i) * word + skipped * call.a_step;
        call.b = block->panels.data + skipped * call.b_pitch;
        call.depth = wick_steps(kernels, seen.end) - skipped;
        call.out = span->sums + row * call.out_pitch;
        call.addend = (wick_rows){call.out, call.out_pitch, 1};
        if (seen.first < seen.end)
            kernels->multiply[kernels->dtype][count - 1](&call);
    }
}

void wick_gather_values(const wick_attention_task *task, const wick_span *span,
                        const wick_key_block *block, const wick_scores *weights) {
    if (block->panels.data) {
        gather_words(task, span, block, weights);
        return;
    }
    const wick_attention_tiling *tiling = task->tiling;
    wick_lines lines = block->values;
    lines.page = tiling->is_along ? lines.page : PTRDIFF_MAX; /* those of a tile are staged whole */
    for (ptrdiff_t place = 0; place < block->count;) {
        stretch values = stretch_at(weights, &lines, place, block->count,
                                    tiling->is_along && tiling->stages_values);
        if (block->stages_values)
            stage_stretch(task, &lines, place, tiling->values, tiling->value_pitch, &values);
        gather_stretch(task, span, block, weights, place, values);
        place += values.count;
    }
}
