/* Attention's two products, on the tile kernels: the scores, and the weighted values. */
#include "task.h"

enum {
    KEYS_AHEAD = 4
};

/* The last two calls of a kernel share their rows evenly, as few rows cannot hide the latency. */
static ptrdiff_t next_rows(ptrdiff_t left, ptrdiff_t most) {
    return left <= most ? left : left < 2 * most ? (left + 1) / 2 : most;
}

static void score_across(const wick_attention_task *task, const wick_span *span,
                         const wick_key_block *block, const wick_scores *scores) {
    const wick_microkernel *kernels = task->tiling->kernels;
    const char *keys[WICK_MR];
    wick_micropanel strip = {.a = keys,
                             .a_step = block->keys.step,
                             .taps = 1,
                             .depth = task->problem->dim,
                             .b_pitch = scores->key_step,
                             .b_panel = kernels->width * task->size,
                             .out_pitch = scores->key_step,
                             .ahead = (uintptr_t)span->queries};
    for (ptrdiff_t key = 0, count; key < block->count; key += count) {
        count = next_rows(block->count - key, WICK_MR);
        const ptrdiff_t skipped = wick_blind_rows(task, span, block->first + key) & -kernels->lanes;
        for (ptrdiff_t i = 0; i < count; i++)
            keys[i] = block->keys.data + (key + i) * block->keys.pitch;
        strip.b = span->queries + skipped * task->size;
        strip.out = scores->data + key * scores->key_step + skipped * task->size;
        strip.columns = span->width - skipped;
        kernels->multiply[kernels->dtype][count - 1](&strip);
    }
}

/* Some keys or values that are next to each other in the scores' order. */
typedef struct stretch {
    const char *data;
    ptrdiff_t count;
    ptrdiff_t pitch, skip; /* to the next, and further after each WICK_KEY_STREAMS */
    bool is_streamed;
} stretch;

static stretch stretch_at(const wick_scores *scores, wick_grid lines, ptrdiff_t place,
                          ptrdiff_t end) {
    const ptrdiff_t streamed = scores->stream_keys * WICK_KEY_STREAMS;
    if (place >= streamed)
        return (stretch){lines.data + place * lines.pitch, end - place, lines.pitch, 0, false};
    return (stretch){lines.data + place / WICK_KEY_STREAMS * lines.pitch,
                     wick_lesser(streamed - place, scores->at_once),
                     scores->stream_keys * lines.pitch, (1 - streamed) * lines.pitch, true};
}

/* What the dots prefetch. With several rows there is time for the values too. */
static ptrdiff_t look_ahead(const wick_key_block *block, bool wants_values) {
    if (wants_values && block->values.pitch == block->keys.pitch)
        return (ptrdiff_t)((uintptr_t)block->values.data - (uintptr_t)block->keys.data);
    return KEYS_AHEAD * block->keys.pitch;
}

static void score_along(const wick_attention_task *task, const wick_span *span,
                        const wick_key_block *block, const wick_scores *scores) {
    for (ptrdiff_t place = 0; place < block->count;) {
        const stretch keys = stretch_at(scores, block->keys, place, block->count);
        wick_dots dots = {.b = keys.data,
                          .a_pitch = task->tiling->query_pitch,
                          .b_pitch = keys.pitch,
                          .b_skip = keys.skip,
                          .depth = task->problem->dim,
                          .columns = keys.count,

                          .out_pitch = scores->row_step};
        for (ptrdiff_t row = 0, count; row < span->rows; row += count) {
            count = next_rows(span->rows - row, WICK_DOT_ROWS);
            dots.ahead = look_ahead(block, span->rows > 1 && row + count == span->rows);
            dots.a = span->queries + row * dots.a_pitch;
            dots.out = scores->data + row * scores->row_step + place * task->size;
            task->tiling->kernels->dots[block->key_dtype][count - 1](&dots);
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

static void gather_stretch(const wick_attention_task *task, const wick_span *span,
                           const wick_key_block *block, const wick_scores *scores, ptrdiff_t place,
                           stretch values) {
    const wick_microkernel *kernels = task->tiling->kernels;
    const ptrdiff_t end = block->first + place + values.count;
    const char *weights[WICK_STREAMED_KEYS / WICK_KEY_STREAMS][WICK_MR];
    wick_micropanel strip = {.a = weights[0],
                             .a_step = scores->key_step,
                             .taps = values.is_streamed ? values.count / WICK_KEY_STREAMS : 1,
                             .b = values.data,
                             .b_pitch = values.pitch,
                             .b_skip = values.skip,
                             .b_panel = kernels->width * block->values.step,
                             .columns = task->problem->value_dim,
                             .out_pitch = task->tiling->value_pitch,
                             .ahead = (uintptr_t)scores->data};
    for (ptrdiff_t row = 0, count; row < span->rows; row += count) {
        count = next_rows(span->rows - row, WICK_MR);
        for (ptrdiff_t tap = 0; tap < strip.taps; tap++)
            for (ptrdiff_t i = 0; i < count; i++)
                weights[tap][i] = scores->data + (row + i) * scores->row_step +
                                  (place + tap * WICK_KEY_STREAMS) * scores->key_step;
        strip.depth = values.is_streamed
                          ? WICK_KEY_STREAMS
                          : wick_reach(task->problem, span->first + row + count - 1, end) -
                                block->first - place;
        strip.out = span->sums + row * strip.out_pitch;
        strip.addend = (wick_rows){strip.out, strip.out_pitch, 1};
        if (strip.depth > 0)
            kernels->multiply[block->value_dtype][count - 1](&strip);
    }
}

void wick_gather_values(const wick_attention_task *task, const wick_span *span,
                        const wick_key_block *block, const wick_scores *weights) {
    for (ptrdiff_t place = 0; place < block->count;) {
        const stretch values = stretch_at(weights, block->values, place, block->count);
        gather_stretch(task, span, block, weights, place, values);
        place += values.count;
    }
}
