/* Scaling scores once they are summed. A sum of bf16 factors as they are may overflow where the
 * scaled one would not, and is then made again in f64. */
#include <math.h>

#include "task.h"

enum {
    CHECKED_KEYS = 2 * WICK_MR /* at once */
};

static double bf16_at(const char *address) {
    uint16_t half;
    memcpy(&half, address, sizeof half);
    const uint32_t bits = (uint32_t)half << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float score_of(const wick_attention_task *task, const wick_span *span, const char *key,
                      ptrdiff_t row) {
    const ptrdiff_t kr = task->tiling->scoring->kr, size = task->tiling->scoring->size;
    double sum = 0;
    for (ptrdiff_t i = 0; i < task->problem->dim && !isnan(sum); i++) {
        const ptrdiff_t place = (i & -kr) * span->width + row * kr + (i & (kr - 1));
        sum += bf16_at(span->queries + place * size) * bf16_at(key + i * size);
    }
    return (float)(sum * task->problem->scale);
}

static void mend_key(const wick_attention_task *task, const wick_span *span,
                     const wick_key_block *block, const wick_scores *scores, ptrdiff_t key) {
    float *line = (float *)(void *)(scores->data + key * scores->key_step);
    for (ptrdiff_t row = 0; row < span->rows; row++)
        if (!isfinite(line[row]))
            line[row] = score_of(task, span, wick_line_at(&block->keys, key), row);
}

/* A key's scores times zeros make NaN if any is not finite. Those of rows that cannot see it were
 * never written, which at worst raises a false alarm. */
void wick_scale_scores(const wick_attention_task *task, const wick_span *span,
                       const wick_key_block *block, const wick_scores *scores) {
    static const float zeros[WICK_MOST_SPAN_ROWS];
    wick_update_by(task, task->softmax->multiply, scores->data, 0, task->problem->scale, 1,
                   scores->lines * scores->length);
    if (task->tiling->scoring == task->tiling->kernels)
        return;
    for (ptrdiff_t first = 0; first < block->count; first += CHECKED_KEYS) {
        float checks[CHECKED_KEYS];
        const wick_dots dots = {.a = (const char *)zeros,
                                .b = scores->data + first * scores->key_step,
                                .b_pitch = scores->key_step,
                                .depth = span->width,
                                .columns = wick_lesser(block->count - first, CHECKED_KEYS),
                                .out = (char *)checks};
        task->tiling->kernels->dots[WICK_F32][0](&dots);
        for (ptrdiff_t i = 0; i < dots.columns; i++)
            if (isnan(checks[i]))
                mend_key(task, span, block, scores, first + i);
    }
}
