/* A task's rows: their bounds and queries at its start, and their results at its end. */
#include <math.h>
#include <string.h>

#include "task.h"

void wick_walk_to_row(wick_attention_task *task, ptrdiff_t row) {
    const wick_attention_form *form = task->form;
    const int64_t query = row / task->problem->group, head = row % task->problem->group;
    if (form->query_loop >= 0)
        task->walk.at[form->query_loop] = query;
    if (form->head_loop >= 0)
        task->walk.at[form->head_loop] = task->first_head + head;
    for (int i = WICK_ATTENTION_HOOKS_OWN; i < form->access_count; i++) {
        const struct wick_attention_strides *strides = &task->problem->strides[i];
        task->walk.origins[i] =
            task->corners[i] + (uint64_t)(query * strides->query + head * strides->head);
    }
}

wick_span wick_find_span(const wick_attention_task *task, ptrdiff_t offset) {
    const wick_attention_tiling *tiling = task->tiling;
    const ptrdiff_t rows = wick_lesser(task->rows - offset, tiling->span_rows);
    return (wick_span){.first = task->first_row + offset,
                       .rows = rows,
                       .width = wick_round_up(rows, tiling->lanes),
                       .queries = task->buffers + tiling->queries + offset * tiling->query_pitch,
                       .sums = task->buffers + tiling->sums + offset * tiling->value_pitch,
                       .peaks = task->buffers + tiling->peaks + offset * task->size,
                       .totals = task->buffers + tiling->totals + offset * task->size,
                       .sights = (wick_keys *)(void *)(task->buffers + tiling->sights) + offset,
                       .reach = (wick_reach *)(void *)(task->buffers + tiling->reaches) +
                                (offset ? offset / tiling->span_rows : 0)};
}

static char *row_of(const wick_attention_task *task, int access, ptrdiff_t row) {
    return (char *)(uintptr_t)(task->corners[access] +
                               (uint64_t)wick_row_offset(task->problem, access, row));
}

/* The rows of a span that have the same head as its row `head`, which is below the group's size. */
static wick_grid head_rows(const wick_attention_task *task, const wick_span *span, int access,
                           ptrdiff_t head, ptrdiff_t *rows) {
    const struct wick_attention_strides *strides = &task->problem->strides[access];
    *rows = wick_pieces(span->rows - head, task->problem->group);
    return (wick_grid){row_of(task, access, span->first + head), strides->query, strides->column};
}

static void stage_queries(wick_attention_task *task, const wick_span *span) {
    const wick_attention_tiling *tiling = task->tiling;
    const wick_microkernel *kernels = tiling->scoring;
    const wick_movers *movers = task->plan->context->movers;
    const ptrdiff_t pitch = tiling->query_pitch, group = task->problem->group;
    const ptrdiff_t dim = task->problem->dim, word = kernels->kr * kernels->size;
    char *plain = tiling->is_along ? span->queries : task->buffers + tiling->scratch;
    for (ptrdiff_t head = 0, rows; head < wick_lesser(group, span->rows); head++) {
        const wick_grid from = head_rows(task, span, WICK_ATTENTION_Q, head, &rows);
        wick_grid_widen(movers, kernels, plain + head * pitch, group * pitch, from,
                        wick_accessed(task->plan, WICK_ATTENTION_Q)->dtype, rows, dim);
    }
    if (wick_scales_queries(task))
        wick_update_by(task, task->softmax->multiply, plain, pitch, task->problem->scale,
                       span->rows, dim);
    if (tiling->is_along)
        return;
    task->least_exponent = (int)wick_lesser(
        task->least_exponent, wick_least_exponent(kernels, plain, pitch, span->rows, dim));
    memset(plain + span->rows * pitch, 0, (size_t)((span->width - span->rows) * pitch));
    wick_move_grid(movers, word, (wick_grid){span->queries, span->width * word, word},
                   (wick_grid){plain, word, pitch}, wick_steps(kernels, dim), span->width);
}

/* A sink is a first score, with a value of 0. */
static void add_sink(const wick_attention_task *task, const wick_span *span, ptrdiff_t row,
                     double sink) {
    wick_attention_write(task, span->peaks + row * task->size, isfinite(sink) ? sink : 0);
    wick_attention_write(task, span->totals + row * task->size, isfinite(sink) ? 1 : NAN);
}

/* A row that sees no key has bounds that widen no others'. */
static bool bound_head(wick_attention_task *task, const wick_span *span, ptrdiff_t head,
                       wick_keys run) {
    const ptrdiff_t group = task->problem->group, keys = task->problem->keys;
    wick_row_bounds found[WICK_MOST_SPAN_ROWS];
    wick_walk_to_row(task, span->first + head);
    task->walk.count = wick_pieces(span->rows - head, group);
    if (!task->form->bound(&task->walk, found))
        return false;
    const wick_row_bounds *own = found;
    for (ptrdiff_t row = head; row < span->rows; row += group, own++) {
        if (own->length > keys ||
            own->length < wick_lesser(wick_attention_of(task->plan)->values[task->form->keys], 0)) {
            task->walk.stray = (wick_stray_index){-1, 0, own->length};
            return false;
        }
        const wick_keys seen =
            wick_overlap(run, (wick_keys){own->first, wick_lesser(own->end, own->length)});
        span->sights[row] = seen.first < seen.end ? seen : (wick_keys){run.end, run.first};
        if (own->sink != -INFINITY && run.first == 0)
            add_sink(task, span, row, own->sink);
    }
    return true;
}

static wick_reach reach_of(const wick_keys *sights, ptrdiff_t rows) {
    wick_reach reach = {*sights, *sights, .is_rising = true};
    for (ptrdiff_t row = 1; row < rows; row++) {
        reach.is_rising &=
            (sights[row].first >= reach.all.first) & (sights[row].end >= reach.any.end);
        reach.any = wick_hull(reach.any, sights[row]);
        reach.all = wick_overlap(reach.all, sights[row]);
    }
    return reach;
}

bool wick_begin_span(wick_attention_task *task, const wick_span *span, wick_keys run) {
    memset(span->sums, 0, (size_t)(span->rows * task->tiling->value_pitch));
    memset(span->totals, 0, (size_t)(span->width * task->size));
    wick_attention_fill(task, span->peaks, span->width, wick_lowest_peak(task));
    for (ptrdiff_t head = 0; head < wick_lesser(task->problem->group, span->rows); head++)
        if (!bound_head(task, span, head, run))
            return false;
    *span->reach = reach_of(span->sights, span->rows);
    if (task->problem->dim > 0)
        stage_queries(task, span);
    return true;
}

void wick_write_result(const wick_attention_task *task, const wick_span *span) {
    const ptrdiff_t pitch = task->tiling->value_pitch, group = task->problem->group;
    for (ptrdiff_t row = 0; task->form->has_lse && row < span->rows; row++)
        wick_attention_write(task, row_of(task, WICK_ATTENTION_LSE, span->first + row),
                             wick_attention_read(task, span->peaks + row * task->size) +
                                 log(wick_attention_read(task, span->totals + row * task->size)));
    if (task->problem->value_dim == 0)
        return;
    wick_update(task->softmax->normalize, span->sums, pitch,
                (wick_rows){span->totals, task->size, 0}, span->rows, task->problem->value_dim);
    for (ptrdiff_t head = 0, rows; head < wick_lesser(group, span->rows); head++) {
        const wick_grid to = head_rows(task, span, WICK_ATTENTION_OUT, head, &rows);
        wick_grid_narrow(task->plan->context->movers, task->tiling->kernels, to,
                         wick_accessed(task->plan, WICK_ATTENTION_OUT)->dtype,
                         span->sums + head * pitch, group * pitch, rows, task->problem->value_dim);
    }
}
