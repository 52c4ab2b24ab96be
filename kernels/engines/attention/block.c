/* One step of the online softmax: a span of rows against a block of keys. */
#include <string.h>

#include "task.h"

enum {
    WIDE_VALUE_BYTES = 512,
    STREAM_BYTES = 4096 /* a shorter one doesn't get a prefetcher of its own */
};

void wick_attention_fill(const wick_attention_task *task, char *to, ptrdiff_t count, double value) {
    const float single = (float)value;
    const uint64_t pair = task->size == sizeof value
                              ? (wick_word){.f64 = value}.u64
                              : (wick_word){.f32 = single}.u32 * UINT64_C(0x100000001);
    const ptrdiff_t bytes = count * task->size;
    for (ptrdiff_t i = 0; i + 8 <= bytes; i += 8)
        memcpy(to + i, &pair, 8);
    if (bytes > 0 && bytes % 8)
        memcpy(to + bytes - 4, &single, 4);
}

/* How many keys each stream has, if they are read where they lie, in one page. */
static ptrdiff_t stream_keys(const wick_attention_task *task, const wick_key_block *block,
                             wick_keys common) {
    const ptrdiff_t each =
        (common.end / WICK_KEY_STREAMS - 1) | 1; /* odd, to use other cache sets */
    const bool is_plain = !task->tiling->stages_keys && !task->tiling->stages_values &&
                          !block->keys.pages && !block->values.pages && common.first == 0;
    return is_plain && each * wick_magnitude(block->values.grid.pitch) >= STREAM_BYTES ? each : 0;
}

static wick_scores lay_out(const wick_attention_task *task, const wick_span *span,
                           const wick_key_block *block) {
    char *data = task->buffers + task->tiling->scores;
    const ptrdiff_t size = task->size;
    const wick_keys common = wick_within(block, span->reach->all);
    if (!task->tiling->is_along)
        return (wick_scores){data, block->count, span->width, size, span->width * size, common, 0,
                             0};
    const ptrdiff_t length = wick_round_up(block->count, task->tiling->lanes);
    /* A wide value takes several passes, and with one row nothing hides the gaps that those leave
     * in its stream. So then each is finished before the next. */
    const bool is_wide = task->problem->value_dim * block->values.grid.step >= WIDE_VALUE_BYTES;
    return (wick_scores){.data = data,
                         .lines = span->rows,
                         .length = length,
                         .row_step = length * size,
                         .key_step = size,
                         .common = common,
                         .stream_keys = stream_keys(task, block, common),
                         .at_once =
                             span->rows == 1 && is_wide ? WICK_KEY_STREAMS : WICK_STREAMED_KEYS};
}

/* Turns scores into weights. What came before is scaled down by as much as the peaks have risen. */
static void soften(const wick_attention_task *task, const wick_span *span,
                   const wick_scores *scores) {
    const wick_softmax_kernels *leaves = task->softmax;
    const bool is_along = task->tiling->is_along;
    const size_t bytes = (size_t)(span->width * task->size);
    _Alignas(WICK_LINE_BYTES) char factors[WICK_MOST_SPAN_ROWS * sizeof(double)],
        unused[sizeof factors];
    wick_sweep sweep = {scores->data, (size_t)scores->lines, (size_t)scores->length, span->peaks,
                        span->peaks};
    memcpy(factors, span->peaks, bytes);
    (is_along ? leaves->peak_along : leaves->peak_across)(&sweep);
    if (memcmp(factors, span->peaks, bytes) != 0) {
        memset(unused, 0, bytes);
        leaves->weigh_across(&(wick_sweep){factors, 1, (size_t)span->width, span->peaks, unused});
        wick_update(leaves->multiply, span->totals, 0, (wick_rows){factors, 0, 1}, 1, span->width);
        if (span->reach->has_sums)
            wick_update(leaves->multiply, span->sums, task->tiling->value_pitch,
                        (wick_rows){factors, task->size, 0}, span->rows,
                        wick_round_up(task->problem->value_dim, task->tiling->lanes));
    }
    span->reach->has_sums = true;
    sweep.totals = span->totals;
    (is_along ? leaves->weigh_along : leaves->weigh_across)(&sweep);
}

void wick_attend_block(const wick_attention_task *task, const wick_span *span,
                       const wick_key_block *block) {
    const wick_scores scores = lay_out(task, span, block);
    char *kept = task->buffers + task->tiling->kept;
    wick_score_block(task, span, block, &scores);
    if (!wick_scales_queries(task))
        wick_scale_scores(task, span, block, &scores);
    wick_apply_hook(task, span, block, &scores);
    if (task->is_careful)
        memcpy(kept, scores.data, (size_t)(scores.lines * scores.length * task->size));
    soften(task, span, &scores);
    if (task->is_careful)
        wick_gather_seen_values(task, span, block, &scores, kept);
    else if (task->problem->value_dim > 0)
        wick_gather_values(task, span, block, &scores);
}
