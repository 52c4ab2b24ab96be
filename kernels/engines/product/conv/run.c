/* Running a convolution: its passes over the weights, and the tasks of each. */
#include <string.h>

#include "task.h"

typedef struct job {
    wick_pass pass;
    const wick_plan *plan;
    const wick_run *run;
    ptrdiff_t chunks; /* of `task_columns` */
} job;

/* Returns false if this phase, having fewer rows than others, has none in the box. */
static bool enter_box(wick_conv_task *task) {
    const wick_conv *conv = task->conv;
    const ptrdiff_t *rows = conv->schedule.box;
    int64_t boxes[WICK_MAX_WINDOWS], box[WICK_MAX_WINDOWS] = {0};
    for (int i = 0; i <= conv->last; i++) {
        const wick_window *window = &conv->product.windows[i];
        boxes[i] = wick_pieces(wick_pieces(window->rows.extent, window->divisor), rows[i]);
    }
    wick_unravel(task->box, conv->last + 1, boxes, box);
    for (int i = 0; i <= conv->last; i++) {
        task->first[i] = box[i] * rows[i];
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it is in a phase */
        task->count[i] = wick_lesser(rows[i], task->axes[i].rows - task->first[i]);
        if (task->count[i] <= 0)
            return false;
    }
    return true;
}

static void load_bias(const wick_conv_task *task) {
    const wick_conv *conv = task->conv;
    const int operand = conv->product.operands[WICK_BIAS];
    char *to = task->own + conv->bias_at;
    if (operand < 0) {
        memset(to, 0, (size_t)(wick_round_up(task->columns, conv->lanes) * conv->size));
        return;
    }
    const wick_dtype dtype = conv->product.dtypes[WICK_BIAS];
    const ptrdiff_t size = wick_dtype_bytes[dtype];
    const ptrdiff_t step = conv->product.columns.strides[WICK_BIAS] * size;
    char *from = (char *)task->run->data[operand] +
                 wick_batch_offset(&conv->product, WICK_BIAS, task->batch) * size;
    wick_grid_widen(task->plan->context->movers, conv->kernels->sums, to, 0,
                    (wick_grid){from + task->column * step, 0, step}, dtype, 1, task->columns);
}

static void enter_columns(wick_conv_task *task, const job *j, ptrdiff_t chunk) {
    const wick_conv *conv = task->conv;
    const wick_pass *pass = &j->pass;
    const wick_conv_schedule *s = &conv->schedule;
    const ptrdiff_t batch = s->boxes_first ? chunk % pass->batches : chunk / j->chunks;
    const ptrdiff_t column =
        (s->boxes_first ? chunk / pass->batches : chunk % j->chunks) * s->task_columns;
    const ptrdiff_t end =
        wick_lesser((pass->panel + pass->panels) * conv->width, conv->product.columns.extent);
    const char *panels = pass->to + batch * pass->panels * conv->weights.panel_bytes;
    task->peaks = (const void *)(panels + conv->weights.peaks_at);
    task->batch = pass->batch + batch;
    task->column = pass->panel * conv->width + column;
    task->columns = wick_lesser(s->task_columns, end - task->column);
    task->panels = panels + column / conv->width * conv->weights.panel_bytes;
    load_bias(task);
}

/* A task is a chunk of one batch's columns, a phase and a box. */
static void run_tasks(const void *argument, size_t thread, size_t first, size_t end) {
    const job *j = argument;
    const wick_conv *conv = j->pass.conv;
    const wick_conv_schedule *s = &conv->schedule;
    const ptrdiff_t chunks = j->pass.batches * j->chunks, places = conv->phases * conv->boxes;
    ptrdiff_t entered_chunk = -1, entered_phase = -1;
    wick_conv_task task;
    task.conv = conv;
    task.plan = j->plan;
    task.run = j->run;
    task.own = j->run->workspace + conv->threads_at + thread * conv->thread_bytes;
    for (ptrdiff_t i = (ptrdiff_t)first; i < (ptrdiff_t)end; i++) {
        const ptrdiff_t chunk = s->boxes_first ? i % chunks : i / places;
        const ptrdiff_t place = s->boxes_first ? i / chunks : i % places;
        task.box = place / conv->phases;
        if (place % conv->phases != entered_phase)
            wick_enter_phase(&task, entered_phase = place % conv->phases);
        if (chunk != entered_chunk)
            enter_columns(&task, j, entered_chunk = chunk);
        if (s->path == WICK_CONV_WINOGRAD)
            wick_winograd_task(&task);
        else if (enter_box(&task))
            (s->path == WICK_CONV_DIRECT ? wick_direct_task : wick_depthwise_task)(&task);
    }
}

wick_status wick_run_conv(const wick_plan *plan, const wick_run *run) {
    const wick_conv *conv = (const wick_conv *)plan->state;
    const wick_conv_schedule *s = &conv->schedule;
    const ptrdiff_t batches = wick_product_batches(&conv->product), panels = conv->weights.panels;
    const int weight = conv->product.operands[WICK_W];
    const bool is_packed = conv->product.is_packed;
    job j = {{conv, plan->context, run->data[weight],
              is_packed ? run->data[weight] : run->workspace,
              .spare = run->workspace + conv->threads_at + conv->spare_at},
             plan,
             .run = run};
    wick_pass *pass = &j.pass;

    for (pass->batch = 0; pass->batch < batches; pass->batch += s->pass_batches) {
        pass->batches = wick_lesser(s->pass_batches, batches - pass->batch);
        for (pass->panel = 0; pass->panel < panels; pass->panel += s->pass_panels) {
            pass->panels = wick_lesser(s->pass_panels, panels - pass->panel);
            if (!is_packed)
                wick_pack_pass(pass, s->threads);
            j.chunks = wick_pieces(pass->panels * conv->width, s->task_columns);
            const ptrdiff_t tasks = pass->batches * j.chunks * conv->phases * conv->boxes;
            wick_share_work(plan->context, (int)wick_lesser(s->threads, tasks), (size_t)tasks,
                            run_tasks, &j);
        }
    }
    return WICK_OK;
}
