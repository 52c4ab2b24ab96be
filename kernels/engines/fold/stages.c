/* The planner of ops on rows that are cut into stages, as the gradients of scans are. Each chunk of
 * rows goes through all of the stages, which are plain ops on rows, on views. */
#include <inttypes.h>
#include <string.h>

#include "chunks.h"

typedef struct staging {
    wick_space space;
    wick_chunks chunks;
    const wick_stages *stages;
    wick_value values[WICK_MAX_PARAMS]; /* but for lists */
    size_t temporary_bytes, margin;     /* a shifted view reaches into the margin on either side */
    size_t inner;                       /* where the stages' own workspace starts */
} staging;

static const staging *staging_of(const wick_plan *plan) {
    return (const staging *)plan->state;
}

static bool is_folded(const wick_space *space, int axis) {
    return space->folded >> axis & 1;
}

static void move_on(wick_tensor *x, int64_t elements) {
    x->data = (void *)((uintptr_t)x->data + (uintptr_t)(elements * wick_dtype_bytes[x->dtype]));
}

/* One of the op's operands, with all of the space's axes. */
static wick_tensor view_operand(const wick_plan *plan, int operand, void *data) {
    const wick_space *space = &staging_of(plan)->space;
    wick_tensor x = wick_view(data, plan->operands[operand].dtype, space->rank, space->shape);
    for (int axis = 0; axis < x.rank; axis++) {
        x.strides[axis] = wick_stride_on(plan, space, operand, axis) / wick_dtype_bytes[x.dtype];
        if (is_folded(space, axis) && !wick_is_per_element(plan, operand))
            x.shape[axis] = 1;
    }
    return x;
}

/* A dense tensor in the order of the op's operands, but with the axes of a row together, so that
 * its columns are one `step` apart. */
static wick_tensor lay_out(const staging *s, int64_t places, int64_t *step) {
    wick_tensor x = wick_cut(wick_view(NULL, WICK_U8, s->space.rank, s->space.shape),
                             s->chunks.axis, 0, places);
    uint64_t stride = 1; /* which may wrap if there are no elements */
    bool has_rows = false;
    *step = 0;
    for (int i = x.rank; i-- > 0;) {
        const int axis = s->chunks.order[i];
        if (!is_folded(&s->space, axis)) {
            x.strides[axis] = (int64_t)stride;
            stride *= (uint64_t)x.shape[axis];
        }
        if (has_rows || !is_folded(&s->space, axis) || x.shape[axis] <= 1)
            continue;
        has_rows = true;
        *step = wick_element_count(&x) > 0 ? (int64_t)stride : 0;
        for (int own = x.rank; own-- > 0;)
            if (is_folded(&s->space, own)) {
                x.strides[own] = (int64_t)stride;
                stride *= (uint64_t)x.shape[own];
            }
    }
    return x;
}

static wick_tensor view_temporary(const staging *s, wick_stage_operand operand, int64_t places,
                                  const char *workspace) {
    const size_t number = (size_t)operand.tensor - WICK_MAX_OPERANDS;
    int64_t step;
    wick_tensor x = lay_out(s, places, &step);
    x.dtype = s->stages->temporaries[number];
    x.data = (void *)((uintptr_t)workspace + s->margin + number * (s->temporary_bytes + s->margin));
    move_on(&x, operand.shift * step);
    return x;
}

static void reverse_rows(const wick_space *space, wick_tensor *x) {
    for (int axis = 0; axis < x->rank; axis++)
        if (is_folded(space, axis) && x->shape[axis] > 1) {
            move_on(x, (x->shape[axis] - 1) * x->strides[axis]);
            x->strides[axis] = -x->strides[axis];
        }
}

/* Plans a stage on a chunk, and turns `run`, which was the op's, into the stage's. */
static wick_status plan_stage(const wick_plan *plan, const wick_stage *stage, int64_t chunk,
                              wick_run *run, wick_plan *own) {
    const staging *s = staging_of(plan);
    const int axis = s->chunks.axis;
    const int64_t first = chunk * s->chunks.places;
    const int64_t places =
        axis < 0 ? 1 : wick_lesser(s->space.shape[axis] - first, s->chunks.places);
    wick_request request = {.op = stage->op};
    wick_tensor views[WICK_MAX_OPERANDS];
    for (int i = 0; i < wick_operand_count(stage->op); i++) {
        const int tensor = stage->operands[i].tensor;
        views[i] =
            tensor < WICK_MAX_OPERANDS
                ? wick_cut(view_operand(plan, tensor, run->data[tensor]), axis, first, places)
                : view_temporary(s, stage->operands[i], places, run->workspace);
        views[i].device = plan->device;
        if (stage->is_reversed)
            reverse_rows(&s->space, &views[i]);
        request.storage[i] = &views[i];
    }
    for (int i = 0; i < wick_operand_count(stage->op); i++)
        run->data[i] = views[i].data;
    run->workspace = (char *)((uintptr_t)run->workspace + s->inner);

    int64_t folded[WICK_MAX_RANK];
    int count = 0;
    for (int each = 0; each < s->space.rank; each++)
        if (is_folded(&s->space, each))
            folded[count++] = each;
    memcpy(request.values, s->values, sizeof s->values);
    request.values[wick_details_of(plan)->axis] = wick_list(count, folded);
    request.operands = request.storage;
    return wick_plan_request(plan->context, &request, own);
}

static void keep_values(const wick_request *request, const wick_plan *plan, staging *s) {
    memset(s->values, 0, sizeof s->values);
    for (int i = 0; i < plan->op->param_count; i++)
        if (plan->op->params[i].kind == WICK_PARAM_NUMBER ||
            plan->op->params[i].kind == WICK_PARAM_FLAG)
            s->values[i] = i == wick_details_of(plan)->keepdims ? wick_int(1) : request->values[i];
}

/* With no temporaries, nothing is gained by chunks. */
static void reserve_temporaries(wick_plan *plan, staging *s) {
    size_t count = 0, widest = 0;
    for (const wick_dtype *dtype = s->stages->temporaries; *dtype; dtype++, count++)
        widest = wick_dtype_bytes[*dtype] > widest ? wick_dtype_bytes[*dtype] : widest;
    if (count == 0)
        s->chunks.axis = -1, s->chunks.count = 1;
    int64_t step;
    const wick_tensor chunk = lay_out(s, s->chunks.places, &step);
    wick_reserve(plan, (size_t)step, widest);
    s->margin = plan->workspace;
    wick_reserve(plan, (size_t)wick_element_count(&chunk), widest);
    s->temporary_bytes = plan->workspace - s->margin;
    plan->workspace = s->margin;
    wick_reserve(plan, count, s->temporary_bytes + s->margin);
    s->inner = plan->workspace;
}

/* Only the first chunk and the last are planned, as the others are like the first. */
static wick_status plan_stages(const wick_request *request, wick_plan *plan) {
    staging *s = (staging *)plan->state;
    WICK_TRY(wick_find_space(request, plan, &s->space));
    s->stages = &wick_details_of(plan)->stages[plan->signature - plan->op->signatures];
    keep_values(request, plan, s);
    const wick_gradient_details *gradient = wick_gradient_of(plan->op);
    const wick_tensor first = view_operand(plan, gradient ? gradient->results : 0, NULL);
    wick_space kept = s->space;
    kept.keeps_axes = true;
    wick_cut_chunks(plan, &kept, &first, &s->chunks);
    reserve_temporaries(plan, s);
    size_t workspace = 0;
    for (int i = 0; i < s->stages->count * (s->chunks.count > 1 ? 2 : 1); i++) {
        const bool is_last = i >= s->stages->count;
        wick_plan own;
        WICK_TRY(plan_stage(plan, &s->stages->at[i % s->stages->count],
                            is_last ? s->chunks.count - 1 : 0, &(wick_run){0}, &own));
        plan->operations +=
            own.operations * (double)(is_last || s->chunks.count == 1 ? 1 : s->chunks.count - 1);
        plan->threads = (int)wick_greater(plan->threads, own.threads);
        plan->target = own.target > plan->target ? own.target : plan->target;
        workspace = own.workspace > workspace ? own.workspace : workspace;
    }
    wick_reserve(plan, workspace, 1);
    for (int i = 0; i < wick_operand_count(plan->op); i++)
        plan->in_place |= (uint32_t)wick_is_per_element(plan, i) << i;
    plan->variant = "stages";
    return WICK_OK;
}

static wick_status run_stages(const wick_plan *plan, const wick_run *run) {
    const staging *s = staging_of(plan);
    for (int64_t chunk = 0; chunk < s->chunks.count; chunk++)
        for (int i = 0; i < s->stages->count; i++) {
            wick_run own_run = *run;
            wick_plan own;
            WICK_TRY(plan_stage(plan, &s->stages->at[i], chunk, &own_run, &own));
            if (!own.is_empty)
                WICK_TRY(own.planner->run(&own, &own_run));
        }
    return WICK_OK;
}

static void explain(const wick_plan *plan, wick_text *text) {
    const staging *s = staging_of(plan);
    wick_append(text, "chunks:  %" PRId64 "\n", s->chunks.count);
    for (int i = 0; i < s->stages->count; i++) {
        const wick_stage *stage = &s->stages->at[i];
        wick_plan own;
        wick_append(text, "stage:   %d of %d, from each row's %s\n", i + 1, s->stages->count,
                    stage->is_reversed ? "end" : "start");
        if (plan_stage(plan, stage, 0, &(wick_run){0}, &own) == WICK_OK && !own.is_empty)
            own.planner->explain(&own, text);
    }
}

WICK_API const wick_planner wick_stages_planner = {
    .infer = wick_infer_rows, .plan = plan_stages, .run = run_stages, .explain = explain};
