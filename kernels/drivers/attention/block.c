/* One step of the online softmax: a span of rows against a block of keys.
 *
 * Scores have a row for each key and a lane for each of the span's rows. So keys are read where
 * they lie, and no step of the softmax crosses lanes. Only when rows are few do keys take the
 * lanes. */
#include <math.h>
#include <string.h>

#include "task.h"

enum {
    MOST_ROWS = 64 /* of a span */
};

typedef struct scores {
    char *data;
    ptrdiff_t lines, length;      /* as they lie; the length is whole vectors */
    ptrdiff_t row_step, key_step; /* in bytes */
} scores;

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

static scores lay_out(const wick_attention_task *task, const wick_span *span, ptrdiff_t keys) {
    char *data = task->buffers + task->tiling->scores;
    if (!task->tiling->is_along)
        return (scores){data, keys, span->width, task->size, span->width * task->size};
    const ptrdiff_t length = wick_round_up(keys, task->tiling->lanes);
    return (scores){data, span->rows, length, length * task->size, task->size};
}

/* How many of a span's rows come too early to see a key. */
static ptrdiff_t blind_rows(const wick_attention_task *task, const wick_span *span, ptrdiff_t key) {
    const ptrdiff_t queries = key + 1 - task->problem->first_reach;
    const ptrdiff_t rows = queries > 0 ? queries * task->problem->group - span->first : 0;
    return rows > 0 ? rows : 0;
}

static void score_across(const wick_attention_task *task, const wick_span *span,
                         const wick_key_block *block, const scores *s) {
    const wick_tile_kernels *kernels = task->tiling->kernels;
    const char *keys[WICK_STRIP_ROWS];
    wick_strip strip = {.a = keys,
                        .a_step = block->keys.step,
                        .taps = 1,
                        .depth = task->problem->dim,
                        .b_pitch = s->key_step,
                        .b_panel = kernels->width * task->size,
                        .out_pitch = s->key_step};
    for (ptrdiff_t key = 0; key < block->count; key += WICK_STRIP_ROWS) {
        const ptrdiff_t count = wick_lesser(block->count - key, WICK_STRIP_ROWS);
        const ptrdiff_t skipped = blind_rows(task, span, block->first + key) & -kernels->lanes;
        for (ptrdiff_t i = 0; i < count; i++)
            keys[i] = block->keys.data + (key + i) * block->keys.pitch;
        strip.b = span->queries + skipped * task->size;
        strip.out = s->data + key * s->key_step + skipped * task->size;
        strip.columns = span->width - skipped;
        strip.ahead = (uintptr_t)strip.b;
        kernels->strips[kernels->dtype][count - 1](&strip);
    }
}

static void score_along(const wick_attention_task *task, const wick_span *span,
                        const wick_key_block *block, const scores *s) {
    wick_dots dots = {.b = block->keys.data,
                      .a_pitch = task->tiling->query_pitch,
                      .b_pitch = block->keys.pitch,
                      .depth = task->problem->dim,
                      .columns = block->count,
                      .out_pitch = s->row_step};
    for (ptrdiff_t row = 0; row < span->rows; row += WICK_DOT_ROWS) {
        const ptrdiff_t count = wick_lesser(span->rows - row, WICK_DOT_ROWS);
        dots.a = span->queries + row * dots.a_pitch;
        dots.out = s->data + row * s->row_step;
        task->tiling->kernels->dots[block->key_dtype][count - 1](&dots);
    }
}

/* Converts the mask to biases, with a row for each of the span's. */
static void read_mask(const wick_attention_task *task, const wick_span *span,
                      const wick_key_block *block, char *to, ptrdiff_t pitch) {
    const ptrdiff_t size = wick_dtype_bytes[task->plan->operands[WICK_ATTENTION_MASK].dtype];
    const ptrdiff_t group = task->problem->group;
    for (ptrdiff_t head = 0, rows; head < wick_lesser(group, span->rows); head++) {
        wick_grid mask = wick_head_rows(task, span, WICK_ATTENTION_MASK, head, &rows);
        mask.data += block->first * mask.step;
        if (mask.step != size && mask.step != 0) {
            const wick_grid gathered = {task->buffers + task->tiling->scores, pitch, size};
            wick_grid_copy(task->plan->context->movers, gathered, mask, size, rows, block->count);
            mask = gathered;
        }
        task->leaves->bias(&(wick_tile){.rows = (size_t)rows,
                                        .columns = (size_t)block->count,
                                        .operands = {{mask.data, mask.pitch, mask.step != 0},
                                                     {to + head * pitch, group * pitch, 1}}});
    }
}

/* Lays the mask out as the scores will be, and returns whether it allows any of them. */
static bool stage_biases(const wick_attention_task *task, const wick_span *span,
                         const wick_key_block *block, const scores *s) {
    const wick_attention_tiling *tiling = task->tiling;
    const ptrdiff_t length = wick_round_up(block->count, tiling->lanes),
                    pitch = length * task->size;
    const ptrdiff_t rows = tiling->is_along ? span->rows : span->width;
    char *biases = task->buffers + tiling->biases;
    char *plain = tiling->is_along ? biases : task->buffers + tiling->scratch;
    read_mask(task, span, block, plain, pitch);
    for (ptrdiff_t row = length > block->count ? 0 : span->rows; row < rows; row++) {
        const ptrdiff_t done = row < span->rows ? block->count : 0;
        wick_attention_fill(task, plain + row * pitch + done * task->size, length - done,
                            -INFINITY);
    }
    wick_word forbidden;
    wick_attention_fill(task, (char *)&forbidden, 1, -INFINITY);
    if (memcmp(plain, &forbidden, (size_t)task->size) == 0 &&
        memcmp(plain, plain + task->size, (size_t)(rows * pitch - task->size)) == 0)
        return false;
    if (!tiling->is_along)
        wick_grid_copy(task->plan->context->movers, (wick_grid){biases, s->key_step, task->size},
                       (wick_grid){plain, task->size, pitch}, task->size, block->count, rows);
    return true;
}

/* Forbids the keys that come after a row, and those that only fill a vector. */
static void hide_future(const wick_attention_task *task, const wick_span *span,
                        const wick_key_block *block, const scores *s) {
    const ptrdiff_t end = block->first + block->count;
    for (ptrdiff_t row = 0; task->tiling->is_along && row < span->rows; row++) {
        const ptrdiff_t reach = wick_reach(task->problem, span->first + row, end) - block->first;
        const ptrdiff_t seen = reach > 0 ? reach : 0;
        wick_attention_fill(task, s->data + row * s->row_step + seen * task->size, s->length - seen,
                            -INFINITY);
    }
    for (ptrdiff_t key = block->count, blind; !task->tiling->is_along && key-- > 0 &&
                                              (blind = blind_rows(task, span, block->first + key));)
        wick_attention_fill(task, s->data + key * s->key_step, blind, -INFINITY);
}

/* Turns scores into weights. What came before is scaled down by as much as the peaks have risen. */
static void soften(const wick_attention_task *task, const wick_span *span, const scores *s) {
    const struct wick_attention_leaves *leaves = task->leaves;
    const bool is_along = task->tiling->is_along;
    const size_t bytes = (size_t)(span->width * task->size);
    _Alignas(WICK_LINE_BYTES) char factors[MOST_ROWS * sizeof(double)], unused[sizeof factors];
    wick_sweep sweep = {s->data, (size_t)s->lines, (size_t)s->length, span->peaks, span->peaks};
    memcpy(factors, span->peaks, bytes);
    (is_along ? leaves->peak_along : leaves->peak_across)(&sweep);
    if (memcmp(factors, span->peaks, bytes) != 0) {
        memset(unused, 0, bytes);
        leaves->weigh_across(&(wick_sweep){factors, 1, (size_t)span->width, span->peaks, unused});
        wick_update(leaves->multiply, span->totals, 0, (wick_rows){factors, 0, 1}, 1, span->width);
        wick_update(leaves->multiply, span->sums, task->tiling->value_pitch,
                    (wick_rows){factors, task->size, 0}, span->rows,
                    wick_round_up(task->problem->value_dim, task->tiling->lanes));
    }
    sweep.totals = span->totals;
    (is_along ? leaves->weigh_along : leaves->weigh_across)(&sweep);
}

static void gather_values(const wick_attention_task *task, const wick_span *span,
                          const wick_key_block *block, const scores *s) {
    const wick_tile_kernels *kernels = task->tiling->kernels;
    const char *weights[WICK_STRIP_ROWS];
    wick_strip strip = {.a = weights,
                        .a_step = s->key_step,
                        .taps = 1,
                        .b = block->values.data,
                        .b_pitch = block->values.pitch,
                        .b_panel = kernels->width * block->values.step,
                        .columns = task->problem->value_dim,
                        .out_pitch = task->tiling->value_pitch,
                        .ahead = (uintptr_t)s->data};
    for (ptrdiff_t row = 0; row < span->rows; row += WICK_STRIP_ROWS) {
        const ptrdiff_t count = wick_lesser(span->rows - row, WICK_STRIP_ROWS);
        for (ptrdiff_t i = 0; i < count; i++)
            weights[i] = s->data + (row + i) * s->row_step;
        strip.depth =
            wick_reach(task->problem, span->first + row + count - 1, block->first + block->count) -
            block->first;
        strip.out = span->sums + row * strip.out_pitch;
        strip.addend = (wick_rows){strip.out, strip.out_pitch, 1};
        if (strip.depth > 0)
            kernels->strips[block->value_dtype][count - 1](&strip);
    }
}

void wick_attend_block(const wick_attention_task *task, const wick_span *span,
                       const wick_key_block *block) {
    const scores s = lay_out(task, span, block->count);
    const ptrdiff_t count = s.lines * s.length;
    const bool has_mask = task->corners[WICK_ATTENTION_MASK] != NULL;
    if (has_mask && !stage_biases(task, span, block, &s))
        return;
    if (task->problem->dim == 0)
        wick_attention_fill(task, s.data, count, 0);
    else
        (task->tiling->is_along ? score_along : score_across)(task, span, block, &s);
    if (task->problem->softcap > 0)
        wick_update_by(task, task->leaves->cap, s.data, 0, task->problem->softcap, 1, count);
    if (has_mask)
        wick_update(task->leaves->add_bias, s.data, 0,
                    (wick_rows){task->buffers + task->tiling->biases, 0, 1}, 1, count);
    hide_future(task, span, block, &s);
    soften(task, span, &s);
    gather_values(task, span, block, &s);
}
