/* What hides keys from rows: the mask, and causality. */
#include <math.h>
#include <string.h>

#include "task.h"

/* Converts the mask to biases, with a row for each of the span's. */
static void read_mask(const wick_attention_task *task, const wick_span *span,
                      const wick_key_block *block, char *to, ptrdiff_t pitch) {
    const ptrdiff_t size = wick_dtype_bytes[task->plan->operands[WICK_ATTENTION_MASK].dtype];
    const ptrdiff_t group = task->problem->group;
    for (ptrdiff_t head = 0, rows; head < wick_lesser(group, span->rows); head++) {
        wick_grid mask = wick_head_rows(task, span, WICK_ATTENTION_MASK, head, &rows);
        mask.data += block->first * mask.step;
        const wick_grid stage = {task->buffers + task->tiling->scores, pitch, size};
        const wick_rows input =
            wick_stage_input(task->plan->context->movers, stage, mask, rows, block->count);
        task->leaves->bias(
            &(wick_tile){.rows = (size_t)rows,
                         .columns = (size_t)block->count,
                         .operands = {input, {to + head * pitch, group * pitch, 1}}});
    }
}

static bool is_uniform(const char *elements, ptrdiff_t size, ptrdiff_t count) {
    return memcmp(elements, elements + size, (size_t)((count - 1) * size)) == 0;
}

/* Puts rows of biases in the scores' order. */
static void arrange(const wick_attention_task *task, const wick_scores *scores, char *plain,
                    ptrdiff_t pitch) {
    const wick_movers *movers = task->plan->context->movers;
    const ptrdiff_t size = task->size, each = scores->stream_keys;
    char *biases = task->buffers + task->tiling->biases;
    if (!task->tiling->is_along) {
        wick_move_grid(movers, size, (wick_grid){biases, scores->key_step, size},
                       (wick_grid){plain, size, pitch}, scores->lines, scores->length);
        return;
    }
    memcpy(biases, plain, (size_t)(scores->lines * pitch));
    for (ptrdiff_t row = 0; row < scores->lines && each > 0; row++)
        movers->move[wick_log2(size)](
            (wick_grid){biases + row * pitch, size, WICK_KEY_STREAMS * size},
            (wick_grid){plain + row * pitch, each * size, size}, WICK_KEY_STREAMS, each);
}

wick_biases wick_stage_biases(const wick_attention_task *task, const wick_span *span,
                              const wick_key_block *block, const wick_scores *scores) {
    const ptrdiff_t size = task->size, length = wick_round_up(block->count, task->tiling->lanes);
    const ptrdiff_t rows = task->tiling->is_along ? span->rows : span->width, pitch = length * size;
    char *plain = task->buffers + task->tiling->scratch;
    read_mask(task, span, block, plain, pitch);
    const double first = wick_attention_read(task, plain);
    for (ptrdiff_t row = length > block->count ? 0 : span->rows; row < rows; row++) {
        const ptrdiff_t done = row < span->rows ? block->count : 0;
        wick_attention_fill(task, plain + row * pitch + done * size, length - done, first);
    }
    if ((first == 0 || first == -INFINITY) && is_uniform(plain, size, rows * length))
        return first == 0 ? WICK_ALL_ALLOWED : WICK_ALL_FORBIDDEN;
    arrange(task, scores, plain, pitch);
    return WICK_BIASES_STAGED;
}

void wick_hide_future(const wick_attention_task *task, const wick_span *span,
                      const wick_key_block *block, const wick_scores *scores) {
    if (!task->tiling->is_along) {
        for (ptrdiff_t key = block->count, blind;
             key-- > 0 && (blind = wick_blind_rows(task, span, block->first + key)) > 0;)
            wick_attention_fill(task, scores->data + key * scores->key_step, blind, -INFINITY);
        return;
    }
    for (ptrdiff_t row = 0; row < span->rows; row++) {
        const ptrdiff_t seen = wick_keys_seen(task, span->first + row, block);
        wick_attention_fill(task, scores->data + row * scores->row_step + seen * task->size,
                            scores->length - seen, -INFINITY);
    }
}
