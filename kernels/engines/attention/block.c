/* One step of the online softmax: a span of rows against a block of keys. */
#include <string.h>

#include "task.h"

enum {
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

/* Each has an odd number, so that they use different sets of the cache. */
static ptrdiff_t stream_keys(const wick_attention_task *task, const wick_key_block *block,
                             wick_keys common) {
    const ptrdiff_t each = (common.end / WICK_KEY_STREAMS - 1) | 1;
    const bool are_listed = task->tiling->lines[0] && task->tiling->lines[1] && common.first == 0;
    return are_listed && each * wick_magnitude(block->keys.grid.pitch) >= STREAM_BYTES ? each : 0;
}

static wick_scores lay_out(const wick_attention_task *task, const wick_span *span,
                           const wick_key_block *block) {
    char *data = task->buffers + task->tiling->scores;
    const ptrdiff_t size = task->size;
    const wick_keys common = wick_within(block, span->reach->all);
    if (!task->tiling->is_along)
        return (wick_scores){data, block->count, span->width, size, span->width * size, common, 0};
    const ptrdiff_t length = wick_round_up(block->count, task->tiling->lanes);
    return (wick_scores){
        data, span->rows, length, length * size, size, common, stream_keys(task, block, common)};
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
