/* Experts on a CPU. A counting sort groups the rows, and then each expert's are a product, which is
 * planned for their number and has all the threads. */
#include <string.h>

#include "experts.h"
#include "indexed/schedule.h"
#include "product/dense.h"
#include "walk/stage.h"

/* The workspace must do for every count of rows, so only some counts are used. */
enum {
    EXACT_ROWS = 48,
    ROW_MULTIPLE = 12,
    MOST_ROWS = 384
};

static int64_t rounded(int64_t rows) {
    return rows <= EXACT_ROWS ? rows : wick_pieces(rows, ROW_MULTIPLE) * ROW_MULTIPLE;
}

static wick_status plan_matrix(const wick_plan *plan, int64_t rows, wick_plan *inner) {
    wick_tensor operands[3];
    wick_request request;
    wick_request_matrix(plan, rows, operands, &request);
    return wick_plan_by(&wick_linear_planner, plan->context, &request, inner);
}

wick_status wick_plan_experts_cpu(wick_plan *plan) {
    wick_experts *e = (wick_experts *)plan->state;
    wick_plan inner;
    size_t bytes = 0;
    e->block_rows = rounded(wick_lesser(e->rows.count, MOST_ROWS));
    for (int64_t rows = e->block_rows; rows > 0; rows -= rows > EXACT_ROWS ? ROW_MULTIPLE : 1) {
        WICK_TRY(plan_matrix(plan, rows, &inner));
        bytes = inner.workspace > bytes ? inner.workspace : bytes;
        plan->threads = (int)wick_greater(plan->threads, inner.threads);
    }
    wick_reserve_for_experts(plan, e->rows.count, e->block_rows, &inner, bytes);
    return WICK_OK;
}

static char *row_at(const wick_expert_rows *rows, int operand, void *data, int64_t row) {
    char *at = data;
    for (int axis = rows->rank; axis-- > 0; row /= (int64_t)rows->sizes[axis].extent)
        at += row % (int64_t)rows->sizes[axis].extent * rows->operands[operand].strides[axis];
    return at;
}

static int64_t expert_of(const wick_expert_rows *rows, const wick_run *run, int64_t row) {
    const void *at = row_at(rows, WICK_ROW_INDEX, run->data[WICK_EXPERTS_INDEX], row);
    return rows->operands[WICK_ROW_INDEX].size == 8 ? *(const int64_t *)at
           : rows->is_index_signed                  ? *(const int32_t *)at
                                                    : (int64_t) * (const uint32_t *)at;
}

/* Leaves each expert's cursor at the end of its rows. */
static wick_status sort_rows(const wick_plan *plan, const wick_run *run, int32_t *cursors,
                             int32_t *order) {
    const wick_expert_rows *rows = &wick_experts_of(plan)->rows;
    memset(cursors, 0, (size_t)(rows->experts + 1) * sizeof *cursors);
    for (int64_t row = 0; row < rows->count; row++) {
        const int64_t expert = expert_of(rows, run, row);
        if ((uint64_t)expert >= (uint64_t)rows->experts)
            return wick_refuse_index(plan->op,
                                     (int64_t[]){WICK_WEIGHT_OPERAND, 0, rows->experts, expert});
        cursors[expert + 1]++;
    }
    for (int64_t expert = 0; expert < rows->experts; expert++)
        cursors[expert + 1] += cursors[expert];
    for (int64_t row = 0; row < rows->count; row++)
        order[cursors[expert_of(rows, run, row)]++] = (int32_t)row;
    return WICK_OK;
}

/* Gathers a row of x, or scatters one of out. */
static void move_row(const wick_plan *plan, const wick_run *run, int operand, int64_t row,
                     int64_t place) {
    const wick_experts *e = wick_experts_of(plan);
    const struct wick_row_operand *own = &e->rows.operands[operand];
    const bool is_x = operand == WICK_ROW_X;
    if (own->length == 0)
        return;
    const wick_grid given = {row_at(&e->rows, operand, run->data[is_x ? 0 : WICK_EXPERTS_OUT], row),
                             0, own->step};
    const wick_grid grouped = {
        run->workspace + e->grouped_at[operand] + place * own->length * own->size, 0, own->size};
    wick_move_grid(plan->context->movers, own->size, is_x ? grouped : given, is_x ? given : grouped,
                   1, own->length);
}

static wick_status multiply(const wick_plan *plan, const wick_run *run, int64_t expert,
                            const int32_t *order, int64_t count) {
    const wick_experts *e = wick_experts_of(plan);
    const uintptr_t matrix =
        (uintptr_t)run->data[WICK_WEIGHT_OPERAND] + (uintptr_t)(expert * e->matrix_stride);
    wick_plan inner;
    WICK_TRY(plan_matrix(plan, rounded(count), &inner));
    for (int64_t i = 0; i < rounded(count); i++)
        move_row(plan, run, WICK_ROW_X, order[wick_lesser(i, count - 1)], i);
    WICK_TRY(inner.planner->run(
        &inner, &(wick_run){{run->workspace + e->grouped_at[WICK_ROW_X], (void *)matrix, NULL,
                             run->workspace + e->grouped_at[WICK_ROW_OUT]},
                            .workspace = run->workspace + e->inner_at}));
    for (int64_t i = 0; i < count; i++)
        move_row(plan, run, WICK_ROW_OUT, order[i], i);
    return WICK_OK;
}

wick_status wick_run_experts_cpu(const wick_plan *plan, const wick_run *run) {
    const wick_experts *e = wick_experts_of(plan);
    int32_t *cursors = (void *)(run->workspace + e->cursors_at),
            *order = (void *)(run->workspace + e->order_at);
    WICK_TRY(sort_rows(plan, run, cursors, order));
    for (int64_t expert = 0, first = 0; expert < e->rows.experts; first = cursors[expert++]) {
        const int64_t count = cursors[expert] - first;
        const int64_t piece = count > 0 ? wick_even_piece(count, MOST_ROWS) : 0;
        for (int64_t done = 0; done < count; done += piece)
            WICK_TRY(multiply(plan, run, expert, order + first + done,
                              wick_lesser(piece, count - done)));
    }
    return WICK_OK;
}
