/* The planner of composite ops: the length of a chunk, the workspace, and what the parts add up to. */
#include <inttypes.h>

#include "parts.h"

_Static_assert(sizeof(wick_composite) <= WICK_STATE_BYTES, "the state must fit in a plan");

enum {
    GPU_CHUNK_BYTES = 256 << 20,
    CHUNK_MULTIPLE = 64, /* whole panels */
    LONG_CHUNK = 256,
    ELEMENT_OPERATIONS = 1024 /* a slow element is not worth a mention beside this many of a product's */
};

static wick_status infer(const wick_request *request, const wick_plan *plan, wick_tensor *outputs) {
    wick_epilogue epilogue;
    WICK_TRY(wick_indexed_infer(request, plan, outputs));
    WICK_TRY(wick_request_epilogue(request, &epilogue));
    for (int i = 1; i < plan->op->output_count; i++) {
        outputs[i].rank = outputs[0].rank;
        memcpy(outputs[i].shape, outputs[0].shape, sizeof outputs[i].shape);
    }
    return !epilogue.op ? WICK_OK
                        : wick_fail(WICK_ERROR_UNSUPPORTED,
                                    "%s: only a plain sum of products takes an epilogue; write it "
                                    "in the template",
                                    plan->op->name);
}

/* Parts know of lists and dtypes only by what the shape rule has made of them. */
static void keep_values(const wick_request *request, wick_composite *state) {
    for (int i = 0; i < WICK_MAX_PARAMS; i++) {
        const wick_param_kind kind =
            i < request->op->param_count ? request->op->params[i].kind : WICK_PARAM_LIST;
        const bool is_kept =
            kind == WICK_PARAM_NUMBER || kind == WICK_PARAM_FLAG || kind == WICK_PARAM_PRECISION;
        state->values[i] =
            is_kept ? wick_given_value(request, i) : (wick_value){.kind = WICK_VALUE_DEFAULT};
    }
}

/* A chunk's temporaries should fill half of the L2 cache. But each chunk reads all of the other
 * factor again, and short rows cost more than a further cache does. */
static void choose_chunk(const wick_plan *plan, const wick_tensors *tensors, wick_composite *state) {
    const wick_composition *composition = state->composition;
    const ptrdiff_t rows = wick_element_count(&plan->operands[plan->op->input_count]) / state->columns;
    ptrdiff_t least = wick_lesser(rows, LONG_CHUNK);
    double bytes = 1; /* for each column */
    for (int i = 0; i < composition->temporary_count; i++) {
        const wick_tensor *x = &tensors->views[WICK_MAX_OPERANDS + i];
        const int slot = (int)composition->temporaries[i].chunked;
        if (slot < 0)
            continue;
        const int64_t each = wick_element_count(x) / state->columns;
        bytes += (double)each * wick_dtype_bytes[x->dtype];
        if (x->strides[tensors->starts[WICK_MAX_OPERANDS + i][slot]] == 1 && each > rows)
            least = LONG_CHUNK;
    }
    const bool is_cpu = plan->device.type == WICK_CPU;
    const ptrdiff_t room = is_cpu ? plan->context->caches.second / 2 : GPU_CHUNK_BYTES;
    const ptrdiff_t fitting = wick_greater((ptrdiff_t)((double)room / bytes), least);
    state->chunk = wick_lesser(fitting < CHUNK_MULTIPLE ? wick_covering(fitting, CHUNK_MULTIPLE)
                                                        : fitting & -CHUNK_MULTIPLE,
                               state->columns);
    if (is_cpu && state->columns / state->chunk >= 2 * (int64_t)plan->context->threads)
        state->sharers = plan->context->threads;
}

typedef struct totals {
    size_t workspace;
    int chunked_steps;
    double slow_elements; /* of the part that `slowness` is from */
    wick_slowness slowness;
} totals;

/* Adds what a step does to the plan, if it is taken `times`. */
static void add_step(wick_plan *plan, const wick_step *step, int64_t times, totals *all) {
    const wick_plan *own = &step->plan;
    if (own->is_empty)
        return;
    const double operations = (own->operations + own->epilogue_operations) * (double)times;
    plan->operations += operations;
    plan->threads = (int)wick_greater(plan->threads, own->threads);
    plan->faults = own->faults > plan->faults ? own->faults : plan->faults;
    plan->target = own->target > plan->target ? own->target : plan->target;
    all->workspace = own->workspace > all->workspace ? own->workspace : all->workspace;
    if (!own->slowness.reason)
        return;
    const int operand = own->slowness.operand < 0 ? -1 : step->operands[own->slowness.operand].tensor;
    const double elements =
        operations + (double)wick_element_count(&own->operands[own->op->input_count]) * (double)times;
    if (operand < WICK_MAX_OPERANDS && elements > all->slow_elements) {
        all->slow_elements = elements;
        all->slowness = (wick_slowness){own->slowness.reason, operand};
    }
}

/* A call whose loops make no tiles runs its general kernel, which has no epilogue. */
static wick_status plan_part(wick_plan *plan, wick_tensors *tensors, int number, totals *all) {
    wick_composite *state = (wick_composite *)plan->state;
    const bool is_chunked = state->composition->parts[number].is_chunked;
    const int64_t last = is_chunked ? state->columns % state->chunk : 0;
    wick_step steps[2];
    wick_status status = wick_plan_step(tensors, number, state->chunk, &steps[0]);
    status = status == WICK_OK && last ? wick_plan_step(tensors, number, last, &steps[1]) : status;
    if (status == WICK_ERROR_UNSUPPORTED && wick_is_fused(state, number + 1)) {
        state->unfused |= UINT64_C(1) << (number + 1);
        return plan_part(plan, tensors, number, all);
    }
    WICK_TRY(status);
    add_step(plan, &steps[0], is_chunked ? state->columns / state->chunk : 1, all);
    if (last)
        add_step(plan, &steps[1], 1, all);
    all->chunked_steps += is_chunked;
    return WICK_OK;
}

static void reserve_temporaries(wick_plan *plan, const wick_tensors *tensors, bool are_chunked) {
    wick_composite *state = (wick_composite *)plan->state;
    const wick_composition *composition = state->composition;
    uint64_t written = 0;
    for (int i = 0; i < composition->part_count; i++) {
        const wick_part *part = &composition->parts[i];
        written |= (uint64_t)!wick_is_fused(state, i + 1) << part->tensors[part->op->input_count];
    }
    for (int i = 0, tensor = WICK_MAX_OPERANDS; i < composition->temporary_count; i++, tensor++) {
        const wick_tensor *x = &tensors->views[tensor];
        if ((composition->temporaries[i].chunked >= 0) == are_chunked && written >> tensor & 1)
            state->offsets[i] =
                wick_reserve(plan, (size_t)wick_element_count(x), wick_dtype_bytes[x->dtype]);
    }
}

static void reserve(wick_plan *plan, const wick_tensors *tensors, const totals *all) {
    wick_composite *state = (wick_composite *)plan->state;
    reserve_temporaries(plan, tensors, true);
    state->inner_at = wick_reserve(plan, all->workspace, 1);
    state->thread_bytes = plan->workspace;
    plan->workspace = 0;
    reserve_temporaries(plan, tensors, false);
    const bool keeps_steps = plan->device.type == WICK_CPU && state->chunk < state->columns;
    state->steps_at =
        wick_reserve(plan, keeps_steps ? 2 * (size_t)all->chunked_steps : 0, sizeof(wick_step));
    state->threads_at = wick_reserve(plan, (size_t)state->sharers, state->thread_bytes);
}

static wick_status plan_composite(const wick_request *request, wick_plan *plan) {
    wick_composite *state = (wick_composite *)plan->state;
    const wick_composite_details *details = plan->op->details;
    const wick_tensor *out = &plan->operands[plan->op->input_count];
    wick_tensors tensors;
    totals all = {0};
    WICK_TRY(wick_indexed_measure(request, plan, &state->geometry));
    keep_values(request, state);
    state->composition = &details->signatures[plan->signature - plan->op->signatures];
    state->columns = state->chunk = state->composition->chunk < 0 ? 1 : out->shape[out->rank - 1];
    state->sharers = 1;
    state->unfused = 0;
    WICK_TRY(wick_lay_out_tensors(plan, &tensors));
    if (state->columns > 1) {
        choose_chunk(plan, &tensors, state);
        WICK_TRY(wick_lay_out_tensors(plan, &tensors));
    }
    plan->threads = state->sharers;
    for (int i = 0; i < state->composition->part_count; i++)
        if (!wick_is_fused(state, i))
            WICK_TRY(plan_part(plan, &tensors, i, &all));
    reserve(plan, &tensors, &all);
    if (all.slow_elements * ELEMENT_OPERATIONS > plan->operations)
        plan->slowness = all.slowness;
    plan->variant = "parts";
    return WICK_OK;
}

static void explain_step(const wick_part *part, const wick_step *step, bool is_fused,
                         wick_text *text) {
    const wick_op *op = part->op, *last = part[is_fused].op;
    wick_append(text, "part:    %s%s", last->operand_names[last->input_count],
                part->slab >= 0 ? " in part" : "");
    for (int i = 0; i < op->input_count; i++)
        wick_append(text, "%s %s", i == 0 ? ", from" : ",", op->operand_names[i]);
    wick_append(text, "%s: %s\n", part->is_chunked ? ", for each chunk" : "",
                step->plan.is_empty ? "empty" : step->plan.variant);
    if (!step->plan.is_empty)
        step->plan.planner->explain(&step->plan, text);
}

static void explain(const wick_plan *plan, wick_text *text) {
    const wick_composite *state = wick_composite_of(plan);
    wick_tensors tensors;
    wick_step step;
    if (state->composition->chunk >= 0)
        wick_append(text, "chunks:  %" PRId64 " columns at a time, of %" PRId64 "\n", state->chunk,
                    state->columns);
    if (wick_lay_out_tensors(plan, &tensors) != WICK_OK)
        return;
    for (int i = 0; i < state->composition->part_count; i++)
        if (!wick_is_fused(state, i) && wick_plan_step(&tensors, i, state->chunk, &step) == WICK_OK)
            explain_step(&state->composition->parts[i], &step, wick_is_fused(state, i + 1), text);
}

WICK_API const wick_planner wick_composite_planner = {
    .infer = infer, .plan = plan_composite, .run = wick_run_composite, .explain = explain};
