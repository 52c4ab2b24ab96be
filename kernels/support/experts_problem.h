/* The rows of a product of experts, as the CPU and the CUDA kernels that group them see them. */
#ifndef WICK_EXPERTS_PROBLEM_H
#define WICK_EXPERTS_PROBLEM_H

#include <wick/arguments.h>
#include <wick/fault.h>

#include "divisor.h"

/* What has an element or a row for each of them. */
enum {
    WICK_ROW_X,
    WICK_ROW_INDEX,
    WICK_ROW_OUT,
    WICK_ROW_OPERANDS
};

enum {
    WICK_GROUPING_THREADS = 256
};

typedef struct wick_expert_rows {
    int64_t count, experts;
    int rank;
    int is_index_signed;
    wick_divisor sizes[WICK_MAX_RANK];
    struct wick_row_operand {
        int64_t size, length, step;     /* of an element; of a row; and along that, in bytes */
        int64_t strides[WICK_MAX_RANK]; /* in bytes */
    } operands[WICK_ROW_OPERANDS];
} wick_expert_rows;

/* On a GPU, each expert's rows are followed by rows of zeros, up to a whole tile. */
typedef struct wick_experts_problem {
    wick_expert_rows rows;
    char *data[WICK_ROW_OPERANDS];
    char *grouped[WICK_ROW_OPERANDS]; /* x and out, in the new order and with no gaps */
    int64_t tile_rows, tiles;
    int32_t *order;   /* the row that is in each place, or -1 */
    int32_t *picks;   /* each tile's expert, or -1 */
    int32_t *cursors; /* for each expert */
    int operand;      /* the one that a launch moves */
    wick_fault_target fault;
} wick_experts_problem;

#endif
