/* Attention's two products, on the microkernels: the scores, and the weighted values. */
#include "task.h"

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
        count = wick_next_rows(block->count - key, WICK_MR);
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

void wick_score_block(const wick_attention_task *task, const wick_span *span,
                      const wick_key_block *block, const wick_scores *scores) {
    if (task->problem->dim == 0)
        wick_attention_fill(task, scores->data, scores->lines * scores->length, 0);
    else
        (task->tiling->is_along ? wick_score_along : score_across)(task, span, block, scores);
}

/* From the first key that any of some rows may see to the last. */
static wick_keys seen_by(const wick_span *span, ptrdiff_t row, ptrdiff_t count) {
    wick_keys seen = span->sights[row + count - 1];
    for (ptrdiff_t i = 0; i < (span->reach->is_rising ? 1 : count); i++)
        seen = wick_hull(seen, span->sights[row + i]);
    return seen;
}

/* Each tile of rows takes only the values within its rows' bounds. */
static void gather_across(const wick_attention_task *task, const wick_span *span,
                          const wick_key_block *block, const wick_scores *scores) {
    const wick_microkernel *kernels = task->tiling->kernels;
    const wick_grid values = block->values.grid;
    const char *weights[WICK_MR];
    wick_micropanel call = {.a = weights,
                            .a_step = scores->key_step,
                            .taps = 1,
                            .b_pitch = values.pitch,
                            .b_panel = kernels->nr * values.step,
                            .columns = task->problem->value_dim,
                            .out_pitch = task->tiling->value_pitch,
                            .ahead = (uintptr_t)scores->data};
    for (ptrdiff_t row = 0, count; row < span->rows; row += count) {
        count = wick_next_rows(span->rows - row, WICK_MR);
        const wick_keys seen = wick_within(block, seen_by(span, row, count));
        for (ptrdiff_t i = 0; i < count; i++)
            weights[i] = scores->data + (row + i) * scores->row_step + seen.first * call.a_step;
        call.b = values.data + seen.first * values.pitch;
        call.depth = seen.end - seen.first;
        call.out = span->sums + row * call.out_pitch;
        call.addend = (wick_rows){call.out, call.out_pitch, 1};
        if (call.depth > 0)
            kernels->multiply[kernels->dtype][count - 1](&call);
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
        count = wick_next_rows(span->rows - row, WICK_MR);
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
    (task->tiling->is_along ? wick_gather_along
     : block->panels.data   ? gather_words
                            : gather_across)(task, span, block, weights);
}
