/* Gathering x into the order in which a weight with a column map stores its columns. */
#include <string.h>

#include "path.h"

void wick_plan_gathering(wick_plan *plan) {
    wick_product *product = (wick_product *)plan->state;
    const wick_column_map *map = plan->operands[product->operands[WICK_W]].format->map;
    const wick_tensor *x = &plan->operands[product->operands[WICK_X]];
    wick_gathering *gathering = &product->gathering;
    *gathering = (wick_gathering){.columns = wick_columns_on(map, plan->device),
                                  .rank = product->window_count,
                                  .size = wick_dtype_bytes[x->dtype]};
    gathering->step = product->channels.strides[WICK_X] * gathering->size;
    product->channels.extent = map->stored;
    product->channels.strides[WICK_X] = product->channels.strides[WICK_W] = 1;
    uint64_t stride = (uint64_t)map->stored; /* which wraps only if no workspace could hold it */
    for (int i = product->window_count; i-- > 0; stride *= (uint64_t)gathering->shape[i]) {
        gathering->shape[i] = product->windows[i].rows.extent;
        gathering->strides[i] = product->windows[i].stride * gathering->size;
        product->windows[i].stride = (int64_t)stride;
    }
    product->gathered_at = wick_reserve(plan, (size_t)wick_product_rows(product),
                                        (size_t)(map->stored * gathering->size));
    product->gathered_bytes = (ptrdiff_t)(plan->workspace - product->gathered_at);
}

static inline void gather(char *restrict to, const char *from, ptrdiff_t step,
                          const wick_column_map *map, ptrdiff_t size) {
    const int32_t *columns = map->columns;
    const ptrdiff_t copied = step == size ? map->in_order : 0, unpadded = map->unpadded;
    memcpy(to, from, (size_t)(copied * size));
    for (ptrdiff_t at = copied * size; step == size && at < map->length * size;
         at += WICK_LINE_BYTES)
        __builtin_prefetch(from + at); /* as the CPU sees no pattern in what follows */
#pragma GCC unroll 8
    for (ptrdiff_t i = copied; i < unpadded; i++)
        memcpy(to + i * size, from + columns[i] * step, (size_t)size);
    memset(to + unpadded * size, 0, (size_t)((map->stored - unpadded) * size));
    for (ptrdiff_t i = unpadded; i < map->stored; i++)
        if (columns[i] >= 0)
            memcpy(to + i * size, from + columns[i] * step, (size_t)size);
}

void wick_gather_row(const wick_quantized_job *job, ptrdiff_t row, char *to) {
    const wick_product *product = &job->state->product;
    const wick_column_map *map = wick_block_format(job->plan)->map;
    const wick_gathering *g = &product->gathering;
    const char *from = (const char *)job->run->data[product->operands[WICK_X]] +
                       wick_offset_in((int)g->rank, g->shape, g->strides, row);
    if (g->size == 4) /* a constant step saves a multiplication for each element */
        g->step == 4 ? gather(to, from, 4, map, 4) : gather(to, from, g->step, map, 4);
    else
        g->step == 2 ? gather(to, from, 2, map, 2) : gather(to, from, g->step, map, 2);
}
