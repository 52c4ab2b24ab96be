/* Running a slider: its passes over the weights, and the tasks of each. */
#include <string.h>

#include "engine.h"
#include "slider.h"

typedef struct job {
    const wick_slider *slider;
    const wick_plan *plan;
    const wick_run *run;
    wick_pass pass;
    const char *weights; /* the pass's */
    ptrdiff_t chunks;    /* of `task_columns` */
} job;

/* Returns false if this phase, having fewer rows than others, has none in the box. */
static bool enter_box(wick_slider_task *task) {
    const wick_slider *slider = task->slider;
    ptrdiff_t number = task->box;
    for (int i = slider->product.window_count; i-- > 0;) {
        const wick_window *window = &slider->product.windows[i];
        const ptrdiff_t boxes =
            wick_cover(wick_cover(window->rows.extent, window->divisor), slider->box[i]);
        task->first[i] = number % boxes * slider->box[i];
        task->count[i] = wick_lesser(slider->box[i], task->phase.axes[i].rows - task->first[i]);
        number /= boxes;
        if (task->count[i] <= 0)
            return false;
    }
    return true;
}

static void load_bias(const wick_slider_task *task) {
    const wick_slider *slider = task->slider;
    const wick_product *product = &slider->product;
    const int operand = product->operands[WICK_BIAS];
    char *to = task->own + slider->at_bias;
    if (operand < 0) {
        memset(
            to, 0,
            (size_t)(wick_round_up(task->columns, slider->kernels->lanes) * slider->kernels->size));
        return;
    }
    const wick_dtype dtype = task->plan->operands[operand].dtype;
    const ptrdiff_t size = wick_dtype_bytes[dtype],
                    step = product->columns.strides[WICK_BIAS] * size;
    char *from = (char *)task->run->data[operand] +
                 wick_batch_offset(product, WICK_BIAS, task->batch) * size + task->column * step;
    wick_grid_widen(task->plan->context->movers, slider->kernels, to, 0, (wick_grid){from, 0, step},
                    dtype, 1, task->columns);
}

static void enter_columns(wick_slider_task *task, const job *j, ptrdiff_t chunk) {
    const wick_slider *slider = j->slider;
    const wick_arrangement *weights = &slider->weights;
    const ptrdiff_t batch = slider->interleaves ? chunk % j->pass.batches : chunk / j->chunks;
    const ptrdiff_t column =
        (slider->interleaves ? chunk / j->pass.batches : chunk % j->chunks) * slider->task_columns;
    const ptrdiff_t end = wick_lesser((j->pass.panel + j->pass.panels) * weights->width,
                                      slider->product.columns.extent);
    const char *panels = j->weights + batch * j->pass.panels * weights->panel_bytes;
    task->peaks = (const void *)(panels + weights->peaks_at);
    task->batch = j->pass.batch + batch;
    task->column = j->pass.panel * weights->width + column;
    task->columns = wick_lesser(slider->task_columns, end - task->column);
    task->panels = panels + column / weights->width * weights->panel_bytes;
    load_bias(task);
}

/* A task is a chunk of one batch's columns, a phase and a box. Where groups share cache lines of x,
 * a box goes through them all; otherwise the weights of a chunk go through every box. */
static void run_tasks(const void *argument, size_t thread, size_t first, size_t end) {
    const job *j = argument;
    const wick_slider *slider = j->slider;
    const ptrdiff_t chunks = j->pass.batches * j->chunks, places = slider->phases * slider->boxes;
    ptrdiff_t entered_chunk = -1, entered_phase = -1;
    wick_slider_task task;
    task.slider = slider;
    task.plan = j->plan;
    task.run = j->run;
    task.own = j->run->workspace + slider->threads_offset + thread * slider->thread_bytes;
    for (ptrdiff_t i = (ptrdiff_t)first; i < (ptrdiff_t)end; i++) {
        const ptrdiff_t chunk = slider->interleaves ? i % chunks : i / places;
        const ptrdiff_t place = slider->interleaves ? i / chunks : i % places;
        task.box = place / slider->phases;
        if (place % slider->phases != entered_phase)
            wick_enter_phase(&task, entered_phase = place % slider->phases);
        if (chunk != entered_chunk)
            enter_columns(&task, j, entered_chunk = chunk);
        if (slider->path == WICK_SLIDER_WINOGRAD)
            wick_winograd_task(&task);
        else if (enter_box(&task))
            (slider->path == WICK_SLIDER_DIRECT ? wick_direct_task : wick_lanes_task)(&task);
    }
}

static void run_pass(job *j) {
    const wick_slider *slider = j->slider;
    const wick_tensor *w = &j->plan->operands[slider->product.operands[WICK_W]];
    j->weights = j->run->data[slider->product.operands[WICK_W]];
    if (!wick_packing_of(w)) {
        char *spare = j->run->workspace + slider->threads_offset + slider->at_spare;
        wick_arrange_pass(&(wick_arranging){slider, j->plan->context, j->weights, w->dtype, j->pass,
                                            j->run->workspace, spare, slider->thread_bytes},
                          j->plan->threads);
        j->weights = j->run->workspace;
    }
    j->chunks = wick_cover(j->pass.panels * slider->weights.width, slider->task_columns);
    const ptrdiff_t tasks = j->pass.batches * j->chunks * slider->phases * slider->boxes;
    wick_share_work(j->plan->context, (int)wick_lesser(j->plan->threads, tasks), (size_t)tasks,
                    run_tasks, j);
}

void wick_slider_run(const wick_slider *slider, const wick_plan *plan, const wick_run *run) {
    const ptrdiff_t batches = wick_product_batches(&slider->product),
                    panels = slider->weights.panels;
    job j = {.slider = slider, .plan = plan, .run = run};
    for (j.pass.batch = 0; j.pass.batch < batches; j.pass.batch += slider->pass_batches) {
        j.pass.batches = wick_lesser(slider->pass_batches, batches - j.pass.batch);
        for (j.pass.panel = 0; j.pass.panel < panels; j.pass.panel += slider->pass_panels) {
            j.pass.panels = wick_lesser(slider->pass_panels, panels - j.pass.panel);
            run_pass(&j);
        }
    }
}
