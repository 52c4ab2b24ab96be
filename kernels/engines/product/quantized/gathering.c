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
                                  .size = wick_dtype_bytes[x->dtype],
                                  .in_order = map->in_order};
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

/* Padding takes a zero from elsewhere, as a branch would be mispredicted. */
static inline void gather(char *restrict to, const char *from, ptrdiff_t step,
                          const int32_t *columns, ptrdiff_t first, ptrdiff_t end, size_t size) {
    static const char zero[sizeof(float)];
#pragma GCC unroll 4
    for (ptrdiff_t i = first; i < end; i++)
        memcpy(to + (size_t)i * size, columns[i] < 0 ? zero : from + columns[i] * step, size);
}

void wick_gather_row(const wick_quantized_job *job, ptrdiff_t row) {
    const wick_product *product = &job->state->product;
    const wick_gathering *g = &product->gathering;
    const char *from = (const char *)job->run->data[product->operands[WICK_X]] +
                       wick_offset_in((int)g->rank, g->shape, g->strides, row);
    char *to = wick_activations_from(job, row).data;
    const ptrdiff_t copied = g->step == g->size ? g->in_order : 0;
    memcpy(to, from, (size_t)(copied * g->size));
    if (g->size == sizeof(float))
        gather(to, from, g->step, g->columns, copied, product->channels.extent, sizeof(float));
    else
        gather(to, from, g->step, g->columns, copied, product->channels.extent, sizeof(uint16_t));
}
