/* Attention's two products, on the microkernels: the scores, and the weighted values. */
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
    const wick_microkernel *kernels = block->scoring;
    const ptrdiff_t word = kernels->kr * kernels->size;
    const char *keys[WICK_MR];
    wick_micropanel call = {.a = keys,
                            .a_step = kernels->kr * block->keys.step,
                            .taps = 1,
                            .depth = wick_steps(kernels, task->problem->dim),
                            .b_pitch = span->width * word,
                            .b_panel = kernels->nr * word,
                            .out_pitch = scores->key_step,
                            .ahead = (uintptr_t)span->queries};
    for (ptrdiff_t key = 0, count; key < block->count; key += count) {
        count = next_rows(block->count - key, WICK_MR);
        const ptrdiff_t skipped = wick_blind_rows(task, span, block->first + key) & -kernels->lanes;
        for (ptrdiff_t i = 0; i < count; i++)
            keys[i] = block->keys.data + (key + i) * block->keys.pitch;
        call.b = span->queries + skipped * word;
        call.out = scores->data + key * scores->key_step + skipped * task->size;
        call.columns = span->width - skipped;
        kernels->multiply[kernels->dtype][count - 1](&call);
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
    wick_micropanel call = {.a = weights[0],
                            .a_step = scores->key_step,
                            .taps = values.is_streamed ? values.count / WICK_KEY_STREAMS : 1,
                            .b = values.data,
                            .b_pitch = values.pitch,
                            .b_skip = values.skip,
                            .b_panel = kernels->nr * block->values.step,
                            .columns = task->problem->value_dim,
                            .out_pitch = task->tiling->value_pitch,
                            .ahead = (uintptr_t)scores->data};
    for (ptrdiff_t row = 0, count; row < span->rows; row += count) {
        count = next_rows(span->rows - row, WICK_MR);
        for (ptrdiff_t tap = 0; tap < call.taps; tap++)
            for (ptrdiff_t i = 0; i < count; i++)
                weights[tap][i] = scores->data + (row + i) * scores->row_step +
                                  (place + tap * WICK_KEY_STREAMS) * scores->key_step;
        call.depth = values.is_streamed
                         ? WICK_KEY_STREAMS
                         : wick_reach(task->problem, span->first + row + count - 1, end) -
                               block->first - place;
        call.out = span->sums + row * call.out_pitch;
        call.addend = (wick_rows){call.out, call.out_pitch, 1};
        if (call.depth > 0)
            kernels->multiply[block->value_dtype][count - 1](&call);
    }
}

void wick_stage_values(const wick_attention_task *task, wick_key_block *block,
                       const wick_microkernel *kernels, size_t offset) {
    const wick_grid to = {task->buffers + offset, task->tiling->value_pitch, kernels->size};
    wick_grid_widen(task->plan->context->movers, kernels, to.data, to.pitch, block->values,
                    block->value_dtype, block->count, task->problem->value_dim);
    block->values = to;
    block->value_dtype = kernels->dtype;
}

void wick_pack_values(const wick_attention_task *task, wick_key_block *block, size_t offset) {
    const wick_microkernel *kernels = task->tiling->gathering;
    const ptrdiff_t stride =
        wick_steps(kernels, block->count) * wick_panel_pitch(kernels, kernels->dtype);
    block->panels = (wick_b_panels){task->buffers + offset, stride, kernels->dtype};
    wick_pack_panels(task->plan->context->movers, kernels, block->panels, block->values,
                     block->value_dtype, block->count, task->problem->value_dim);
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
                            .b = block->panels.data,
                            .b_pitch = kernels->nr * word,
                            .b_panel = block->panels.stride,
                            .columns = task->problem->value_dim,
                            .out_pitch = task->tiling->value_pitch,
                            .ahead = (uintptr_t)words};
    for (ptrdiff_t row = 0, count; row < span->rows; row += count) {
        count = next_rows(span->rows - row, WICK_MR);
        for (ptrdiff_t i = 0; i < count; i++)
            weights[i] = words + (row + i) * word;
        call.depth =
            wick_steps(kernels, wick_keys_seen(task, span->first + row + count - 1, block));
        call.out = span->sums + row * call.out_pitch;
        call.addend = (wick_rows){call.out, call.out_pitch, 1};
        if (call.depth > 0)
            kernels->multiply[kernels->dtype][count - 1](&call);
    }
}

void wick_gather_values(const wick_attention_task *task, const wick_span *span,
                        const wick_key_block *block, const wick_scores *weights) {
    if (block->panels.data) {
        gather_words(task, span, block, weights);
        return;
    }
    for (ptrdiff_t place = 0; place < block->count;) {
        const stretch values = stretch_at(weights, block->values, place, block->count);
        gather_stretch(task, span, block, weights, place, values);
        place += values.count;
    }
}
