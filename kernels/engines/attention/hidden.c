/* Keeping hidden values out of the sums. Their weights are 0, but 0 times a NaN or an infinity is
 * NaN. That is rare, so a task is first taken as if there were none. */
#include <math.h>
#include <string.h>

#include "task.h"

/* Each line's dot product with zeros, which is NaN unless the whole line is finite. */
static const char *test_lines(const wick_attention_task *task, const char *lines, ptrdiff_t count) {
    const wick_attention_tiling *tiling = task->tiling;
    char *verdicts = task->buffers + tiling->scratch;
    tiling->kernels->dots[tiling->kernels->dtype][0](
        &(wick_dots){.a = memset(task->buffers + tiling->zeros, 0, (size_t)tiling->value_pitch),
                     .b = lines,
                     .b_pitch = tiling->value_pitch,
                     .depth = task->problem->value_dim,
                     .columns = count,
                     .out = verdicts});
    return verdicts;
}

static bool is_odd(const wick_attention_task *task, const char *verdicts, ptrdiff_t line) {
    return isnan(wick_attention_read(task, verdicts + line * task->size));
}

bool wick_are_sums_finite(const wick_attention_task *task, const wick_span *span) {
    if (task->problem->value_dim == 0)
        return true;
    const char *verdicts = test_lines(task, span->sums, span->rows);
    ptrdiff_t row = 0;
    while (row < span->rows && !is_odd(task, verdicts, row))
        row++;
    return row == span->rows;
}

/* Adds one key's value to the rows that see it. */
static void gather_key(const wick_attention_task *task, const wick_span *span,
                       const wick_key_block *block, const wick_scores *weights, const char *scores,
                       ptrdiff_t place) {
    const char *value = wick_line_at(&block->values, wick_key_at(weights, place));
    for (ptrdiff_t row = 0; row < span->rows; row++) {
        const ptrdiff_t at = row * weights->row_step + place * weights->key_step;
        char *sums = span->sums + row * task->tiling->value_pitch;
        if (wick_attention_read(task, scores + at) == -INFINITY)
            continue;
        task->tiling->kernels->multiply[block->values.dtype][0](
            &(wick_micropanel){.a = (const char *[]){weights->data + at},
                               .taps = 1,
                               .depth = 1,
                               .b = value,
                               .b_panel = task->tiling->kernels->nr * block->values.grid.step,
                               .columns = task->problem->value_dim,
                               .out = sums,
                               .addend = {sums, 0, 1}});
    }
}

/* Takes a copy of the values, with zeros for each that is not finite, and then those one by one. A
 * row that sees none of them gets the bits that any finite values there would have given it. */
void wick_gather_seen_values(const wick_attention_task *task, const wick_span *span,
                             const wick_key_block *block, const wick_scores *weights,
                             const char *scores) {
    const wick_attention_tiling *tiling = task->tiling;
    wick_key_block finite = *block;
    if (block->panels.data) /* a finite value may round to an infinity */
        wick_stage_values(task, &finite, tiling->gathering, tiling->finite_panels);
    wick_stage_values(task, &finite, tiling->kernels, tiling->finite);
    const char *verdicts = test_lines(task, finite.values.grid.data, block->count);
    for (ptrdiff_t place = 0; place < block->count; place++) {
        const ptrdiff_t key = wick_key_at(weights, place);
        if (!is_odd(task, verdicts, key))
            continue;
        gather_key(task, span, &finite, weights, scores, place);
        memset(finite.values.grid.data + key * tiling->value_pitch, 0, (size_t)tiling->value_pitch);
    }
    if (block->panels.data)
        wick_pack_values(task, &finite, tiling->finite_panels);
    if (tiling->lines[2]) { /* a format's own kernel may round otherwise than that of f32 */
        finite = *block;
        finite.odd = verdicts;
    }
    wick_gather_values(task, span, &finite, weights);
}
