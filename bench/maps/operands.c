/* A map's operands: laid out, allocated and filled. */
#include <stdlib.h>

#include "machine.h"
#include "maps/map.h"

/* Sets the strides and span, and returns the offset of element (0, 0). */
static size_t lay_out(const bench_map *map, int index, bench_operand *operand) {
    const ptrdiff_t rows = (ptrdiff_t)map->rows, columns = (ptrdiff_t)map->columns;
    const ptrdiff_t count = rows * columns;
    const struct shape {
        int operand; /* the one that it applies to, or -1 for all */
        ptrdiff_t row_stride, column_stride, span, offset;
    } shapes[] = {
        [BENCH_CONTIGUOUS] = {-1, columns, 1, count, 0},
        [BENCH_UNALIGNED] = {-1, columns, 1, count + 1, 1},
        [BENCH_IN_PLACE] = {-1, columns, 1, count, 0},
        [BENCH_TRANSPOSED] = {0, 1, rows, count, 0},
        [BENCH_STEP_2] = {0, 2 * columns, 2, 2 * count, 0},
        [BENCH_REVERSED] = {0, -columns, -1, count, count - 1},
        [BENCH_SCALAR] = {1, 0, 0, 1, 0},
        [BENCH_ROW] = {1, 0, 1, columns, 0},
        [BENCH_COLUMN] = {1, 1, 0, rows, 0},
    };
    const struct shape *shape = &shapes[map->spec->layout];
    if (shape->operand >= 0 && shape->operand != index)
        shape = &shapes[BENCH_CONTIGUOUS];
    operand->row_stride = shape->row_stride;
    operand->column_stride = shape->column_stride;
    operand->span = (size_t)shape->span;
    return (size_t)shape->offset;
}

static bool allocate(const bench_map *map, int index, bench_operand *operand) {
    operand->dtype = map->signature.dtypes[index];
    size_t size = wick_dtype_size(operand->dtype), offset = lay_out(map, index, operand);
    operand->buffer = bench_allocate(operand->span * size);
    if (!operand->buffer)
        return false;
    operand->data = operand->buffer + offset * size;
    return true;
}

/* Positive, so as to be in the domain of most formulas, and small, so that few overflow. */
static bench_range default_range(wick_dtype dtype) {
    return is_float(dtype) ? (bench_range){0.125, 1} : (bench_range){1, 100};
}

static bench_range range_of(const bench_map_spec *spec, int input, wick_dtype dtype) {
    if (input > 0 && spec->second_range.low < spec->second_range.high)
        return spec->second_range;
    return spec->range.low < spec->range.high ? spec->range : default_range(dtype);
}

bool bench_make_operands(bench_map *map) {
    int inputs = map->info.input_count;
    for (int i = 0; i < inputs + map->info.output_count; i++) {
        bench_operand *operand = &map->operands[i];
        if (!allocate(map, i, operand))
            return false;
        if (i < inputs) {
            uint64_t seed = 0x9e3779b97f4a7c15u * (uint64_t)(i + 1);
            bench_fill(operand->buffer, operand->dtype, operand->span,
                       range_of(map->spec, i, operand->dtype), seed);
            continue;
        }
        operand->from_wick = bench_allocate(operand->span * wick_dtype_size(operand->dtype));
        if (!operand->from_wick)
            return false;
    }
    return !map->consumer || allocate(map, inputs, &map->temporary);
}

void bench_release_operands(bench_map *map) {
    for (size_t i = 0; i < BENCH_COUNT(map->operands); i++) {
        free(map->operands[i].buffer);
        free(map->operands[i].from_wick);
    }
    free(map->temporary.buffer);
}
