/* Finding a block's keys and values, which may lie in pages and be quantized, and staging them. */
#include "quantized.h"
#include "task.h"

/* `which` is 0 for the keys, and 1 for the values. */
static bool find_lines(wick_attention_task *task, int which, wick_keys keys, wick_lines *lines) {
    const wick_attention_problem *problem = task->problem;
    const struct wick_attention_strides *strides = &problem->strides[WICK_ATTENTION_K + which];
    const wick_tensor *x = wick_accessed(task->plan, WICK_ATTENTION_K + which);
    const ptrdiff_t page = problem->pages[which];
    uint64_t *pages = (uint64_t *)(void *)(task->buffers + task->tiling->pages) +
                      which * task->tiling->block_keys;
    *lines = (wick_lines){.grid = {NULL, strides->key, strides->column},
                          .pages = pages,
                          .page = page,
                          .phase = keys.first < page ? keys.first : keys.first % page,
                          .columns = which ? problem->value_dim : problem->dim,
                          .dtype = x->dtype,
                          .format = x->format};
    if (lines->columns == 0)
        return true;
    for (ptrdiff_t key = keys.first - lines->phase; key < keys.end; key += page)
        if (!task->form->locate[which](&task->walk, key, pages++))
            return false;
    if (pages == lines->pages + 1) {
        lines->grid.data =
            (char *)(uintptr_t)(*lines->pages + (uint64_t)(lines->phase * strides->key));
        lines->pages = NULL;
    }
    return true;
}

void wick_widen_lines(const wick_attention_task *task, const wick_microkernel *kernels,
                      const wick_lines *lines, wick_keys keys, char *to, ptrdiff_t pitch) {
    const wick_context *context = task->plan->context;
    const wick_format_readers *readers =
        lines->format ? wick_best_code(lines->format->readers, context->features)->table : NULL;
    for (ptrdiff_t key = keys.first, count; key < keys.end; key += count, to += count * pitch) {
        const wick_grid from = {wick_line_at(lines, key), lines->grid.pitch, lines->grid.step};
        count = wick_lesser(wick_rest_of_page(lines, key), keys.end - key);
        if (!readers)
            wick_grid_widen(context->movers, kernels, to, pitch, from, lines->dtype, count,
                            lines->columns);
        for (ptrdiff_t i = 0; readers && i < count; i++)
            readers->decode((float *)(void *)(to + i * pitch), from.data + i * from.pitch,
                            lines->columns / lines->format->block);
    }
}

static void stage(const wick_attention_task *task, const wick_microkernel *kernels,
                  wick_lines *lines, ptrdiff_t count, size_t offset, ptrdiff_t pitch) {
    wick_widen_lines(task, kernels, lines, (wick_keys){0, count}, task->buffers + offset, pitch);
    lines->grid = (wick_grid){task->buffers + offset, pitch, kernels->size};
    lines->pages = NULL;
    lines->dtype = kernels->dtype;
    lines->format = NULL;
}

void wick_stage_values(const wick_attention_task *task, wick_key_block *block,
                       const wick_microkernel *kernels, size_t offset) {
    stage(task, kernels, &block->values, block->count, offset, task->tiling->value_pitch);
    block->has_staged_values = true;
}

void wick_pack_values(const wick_attention_task *task, wick_key_block *block, size_t offset) {
    const wick_microkernel *kernels = task->tiling->gathering;
    const ptrdiff_t stride =
        wick_steps(kernels, block->count) * wick_panel_pitch(kernels, kernels->dtype);
    wick_lines plain = block->values;
    if (plain.pages || plain.format)
        stage(task, task->tiling->kernels, &plain, block->count, task->tiling->finite,
              task->tiling->value_pitch);
    block->panels = (wick_b_panels){task->buffers + offset, stride, kernels->dtype};
    wick_pack_panels(task->plan->context->movers, kernels, block->panels, plain.grid, plain.dtype,
                     block->count, plain.columns);
}

static void prepare_keys(const wick_attention_task *task, wick_key_block *block) {
    const wick_attention_tiling *tiling = task->tiling;
    const wick_grid *keys = &block->keys.grid;
    if (tiling->stages_keys)
        stage(task, tiling->scoring, &block->keys, block->count, tiling->keys, tiling->query_pitch);
    const int least = wick_least_exponent(tiling->scoring, keys->data, keys->pitch, block->count,
                                          block->keys.columns);
    block->scoring = wick_screened(tiling->scoring, least, task->least_exponent);
}

bool wick_read_block(wick_attention_task *task, wick_keys keys, wick_key_block *block) {
    const wick_attention_tiling *tiling = task->tiling;
    block->first = keys.first;
    block->count = keys.end - keys.first;
    block->panels.data = NULL;
    block->has_staged_values = false;
    block->odd = NULL;
    if (!find_lines(task, 0, keys, &block->keys) || !find_lines(task, 1, keys, &block->values))
        return false;
    if (tiling->is_along)
        return true;
    if (block->keys.columns > 0)
        prepare_keys(task, block);
    if (tiling->gathering != tiling->kernels)
        wick_pack_values(task, block, tiling->values);
    else if (block->values.columns > 0)
        wick_stage_values(task, block, tiling->kernels, tiling->values);
    return true;
}

static void skip_lines(wick_lines *lines, ptrdiff_t count) {
    if (lines->grid.data)
        lines->grid.data += count * lines->grid.pitch;
    lines->phase += count;
}

wick_key_block wick_part_of_block(const wick_attention_task *task, const wick_key_block *block,
                                  wick_keys keys) {
    const wick_microkernel *kernels = task->tiling->gathering;
    const ptrdiff_t skipped = keys.first - block->first;
    wick_key_block part = *block;
    part.first = keys.first;
    part.count = keys.end - keys.first;
    skip_lines(&part.keys, skipped);
    skip_lines(&part.values, skipped);
    if (part.panels.data)
        part.panels.data += skipped / kernels->kr * wick_panel_pitch(kernels, kernels->dtype);
    return part;
}
