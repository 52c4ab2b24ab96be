/* The planner of composite ops: the length of a chunk, the workspace, and what the parts add up to.
 */
#include <inttypes.h>
#include <string.h>

#include "parts.h"

_Static_assert(sizeof(wick_composite) <= WICK_STATE_BYTES, "the state must fit in a plan");

enum {
    GPU_CHUNK_BYTES = 256 << 20,
    CHUNK_MULTIPLE = 64, /* whole panels */
    LONG_CHUNK = 256,
    FEW_ELEMENTS = 1024, /* which take no longer than planning does, however slow they are */
    /* A slow element is not worth a mention beside so many of a product's operations, or its reads.
     */
    ELEMENT_OPERATIONS = 256,
    ELEMENT_READS = 8
};

/* The gradient of an input has its shape, which is all zeros if the input is left out. */
static wick_status infer(const wick_request *request, const wick_plan *plan, wick_tensor *outputs) {
    const wick_op *op = plan->op;
    const wick_gradient_details *gradients = wick_gradients_of(op);
    wick_epilogue epilogue;
    wick_geometry geometry;
    WICK_TRY(wick_indexed_measure(request, plan, &geometry));
    WICK_TRY(wick_request_epilogue(request, &epilogue));
    for (int i = 0; i < gradients->results; i++)
        WICK_TRY(wick_check_gradient(request, i, &wick_indexed_base(plan)->rule->operands[i].slots,
                                     &geometry));
    for (int i = 0; i < op->output_count; i++)
        if (op->forward && request->operands[gradients->operands[i]])
            outputs[i] = *request->operands[gradients->operands[i]];
        else
            WICK_TRY(wick_shape_by_slots(op, &wick_composition_of(plan)->outputs[i], &geometry,
                                         &outputs[i]));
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
static void choose_chunk(const wick_plan *plan, const wick_tensors *tensors,
                         wick_composite *state) {
    const wick_composition *composition = state->composition;
    const ptrdiff_t rows =
        wick_element_count(&plan->operands[plan->op->input_count]) / state->columns;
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

/* The tensor that has another's elements, which is that one itself unless it is a slice. */
static int whole_of(const wick_tensors *tensors, int tensor) {
    const wick_temporary *own = wick_temporary_of(tensors->plan, tensor);
    if (!own || !own->slice)
        return tensor;
    return tensors->views[own->slice->whole].dtype ? own->slice->whole : own->slice->stand_in;
}

/* Going backwards, drops the parts that nothing needs, and those that would only copy a tensor. */
static void choose_ways(wick_composite *state, const wick_tensors *tensors) {
    bool is_needed[WICK_MAX_TENSORS] = {false};
    for (int i = tensors->plan->op->input_count; i < wick_operand_count(tensors->plan->op); i++)
        is_needed[i] = true;
    state->ways[state->composition->part_count] = WICK_SKIPPED;
    for (int i = state->composition->part_count; i-- > 0;) {
        const wick_part *part = &state->composition->parts[i];
        const int from = (int)part->tensors[0], to = (int)part->tensors[part->op->input_count];
        const wick_tensor *x = &tensors->views[from], *out = &tensors->views[to];
        state->ways[i] = WICK_SKIPPED;
        if (part->decodes && !x->format) {
            state->homes[to] = (int8_t)from;
            continue;
        }
        bool has_use = false;
        for (int own = part->op->input_count; own < wick_operand_count(part->op); own++)
            has_use |= is_needed[whole_of(tensors, part->tensors[own])] &&
                       wick_element_count(&tensors->views[part->tensors[own]]) > 0;
        if (!has_use)
            continue;
        for (int input = 0; input < part->op->input_count && part->tensors[input] >= 0; input++)
            is_needed[whole_of(tensors, part->tensors[input])] = true;
        if (part->is_copy && !part->is_chunked && from >= WICK_MAX_OPERANDS &&
            whole_of(tensors, from) == from && !tensors->is_turned[from] &&
            state->homes[from] == from && wick_have_one_shape(x, out))
            state->homes[from] = state->homes[to];
        else
            state->ways[i] = part->is_fused ? WICK_FUSED : WICK_OWN_STEP;
    }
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
    for (int i = 0; i < own->op->input_count; i++) {
        const double reads =
            own->most_reads > 0 ? own->most_reads : (double)wick_element_count(&own->operands[i]);
        plan->most_reads =
            reads * (double)times > plan->most_reads ? reads * (double)times : plan->most_reads;
    }
    if (!own->slowness.reason)
        return;
    const int operand =
        own->slowness.operand < 0 ? -1 : step->operands[own->slowness.operand].tensor;
    const double elements =
        operations +
        (double)wick_element_count(&own->operands[own->op->input_count]) * (double)times;
    const bool cannot_help =
        operand >= WICK_MAX_OPERANDS ||
        (strcmp(own->slowness.reason, WICK_UNPACKED) == 0 && !(plan->op->weights >> operand & 1));
    if (!cannot_help && elements > all->slow_elements) {
        all->slow_elements = elements;
        all->slowness = (wick_slowness){own->slowness.reason, operand};
    }
}

/* A call whose loops make no tiles runs its general kernel, which has no epilogue. */
static wick_status plan_part(wick_plan *plan, wick_tensors *tensors, int number, int64_t times,
                             totals *all) {
    wick_composite *state = (wick_composite *)plan->state;
    const bool is_chunked = state->composition->parts[number].is_chunked;
    const int64_t last = is_chunked ? state->columns % state->chunk : 0;
    wick_step steps[2];
    wick_status status = wick_plan_step(tensors, number, state->chunk, &steps[0]);
    status = status == WICK_OK && last ? wick_plan_step(tensors, number, last, &steps[1]) : status;
    if (status == WICK_ERROR_UNSUPPORTED && state->ways[number + 1] == WICK_FUSED) {
        state->ways[number + 1] = WICK_OWN_STEP;
        return plan_part(plan, tensors, number, times, all);
    }
    WICK_TRY(status);
    add_step(plan, &steps[0], is_chunked ? state->columns / state->chunk : times, all);
    if (last)
        add_step(plan, &steps[1], 1, all);
    all->chunked_steps += is_chunked;
    return WICK_OK;
}

/* Plans a tiling's parts for the tiles that are short along some levels, if there are any. */
static wick_status plan_shape(wick_plan *plan, wick_tensors *tensors, const wick_tiles *tiles,
                              uint32_t are_short, totals *all) {
    int64_t firsts[WICK_MAX_LEVELS], times = 1;
    for (int i = 0; i < tiles->levels; i++) {
        const int64_t whole = tiles->sizes[i] / tiles->lengths[i];
        firsts[i] = are_short >> i & 1 ? whole * tiles->lengths[i] : 0;
        times *= are_short >> i & 1 ? 1 : whole;
    }
    WICK_TRY(wick_enter_tile(tensors, tiles, firsts, NULL));
    for (int i = tiles->tiling->parts[0]; i < tiles->tiling->parts[1]; i++)
        if (wick_composite_of(plan)->ways[i] == WICK_OWN_STEP)
            WICK_TRY(plan_part(plan, tensors, i, times, all));
    wick_leave_tiles(tensors);
    return WICK_OK;
}

/* The largest tile comes last, so that its temporaries are the ones that get room. If one shape
 * cannot fuse two parts, none does, so the others are planned again. */
static wick_status plan_tiles(wick_plan *plan, wick_tensors *tensors, const wick_tiling *tiling,
                              totals *all) {
    const wick_composite *state = wick_composite_of(plan);
    const wick_tiles tiles = wick_cut_tiles(tensors, tiling);
    const double operations = plan->operations;
    uint8_t ways[sizeof state->ways];
    uint32_t ragged = 0;
    double scores = 1;
    for (int i = 0; i < tiles.levels; i++) {
        scores *= (double)tiles.sizes[i];
        ragged |= (uint32_t)(tiles.sizes[i] % tiles.lengths[i] != 0) << i;
    }
    if (scores > 0x1p62)
        return wick_fail(WICK_ERROR_SHAPE, "%s: it would have over 2^62 scores", plan->op->name);
    if (scores == 0)
        return WICK_OK;
    memcpy(ways, state->ways, sizeof ways);
    for (uint32_t are_short = ragged; are_short; are_short = (are_short - 1) & ragged)
        WICK_TRY(plan_shape(plan, tensors, &tiles, are_short, all));
    WICK_TRY(plan_shape(plan, tensors, &tiles, 0, all));
    if (memcmp(ways, state->ways, sizeof ways) == 0)
        return WICK_OK;
    plan->operations = operations;
    return plan_tiles(plan, tensors, tiling, all);
}

static wick_status plan_parts(wick_plan *plan, wick_tensors *tensors, totals *all) {
    const wick_composite *state = wick_composite_of(plan);
    for (int i = 0; i < state->composition->part_count;) {
        const wick_tiling *tiling = wick_tiling_at(state->composition, i);
        if (tiling)
            WICK_TRY(plan_tiles(plan, tensors, tiling, all));
        else if (state->ways[i] == WICK_OWN_STEP)
            WICK_TRY(plan_part(plan, tensors, i, 1, all));
        i = tiling ? tiling->parts[1] : i + 1;
    }
    return WICK_OK;
}

static void reserve_temporaries(wick_plan *plan, const wick_tensors *tensors, bool are_private) {
    wick_composite *state = (wick_composite *)plan->state;
    const wick_composition *composition = state->composition;
    bool is_written[WICK_MAX_TENSORS] = {false};
    for (int i = 0; i < composition->part_count; i++) {
        const wick_part *part = &composition->parts[i];
        for (int own = part->op->input_count; own < wick_operand_count(part->op); own++)
            is_written[state->homes[part->tensors[own]]] |=
                state->ways[i] != WICK_SKIPPED && state->ways[i + 1] != WICK_FUSED;
    }
    for (int i = 0, tensor = WICK_MAX_OPERANDS; i < composition->temporary_count; i++, tensor++) {
        const wick_tensor *x = &tensors->views[tensor];
        const wick_temporary *own = &composition->temporaries[i];
        if (wick_is_private(own) == are_private && !own->slice && is_written[tensor])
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

/* A packed weight cannot be cut into chunks. */
static bool has_formats(const wick_tensors *tensors) {
    bool has = false;
    for (int i = 0; i < tensors->plan->op->input_count; i++)
        has |= tensors->views[i].format != NULL;
    return has;
}

/* No other tile is larger. */
static wick_status lay_out_first_tiles(wick_tensors *tensors) {
    const wick_composition *composition = wick_composite_of(tensors->plan)->composition;
    for (int i = 0; i < composition->tiling_count; i++) {
        const wick_tiles tiles = wick_cut_tiles(tensors, &composition->tilings[i]);
        WICK_TRY(wick_enter_tile(tensors, &tiles, (int64_t[WICK_MAX_LEVELS]){0}, NULL));
    }
    return WICK_OK;
}

static wick_status plan_composite(const wick_request *request, wick_plan *plan) {
    wick_composite *state = (wick_composite *)plan->state;
    const wick_tensor *out = &plan->operands[plan->op->input_count];
    wick_tensors tensors;
    totals all = {0};
    WICK_TRY(wick_indexed_measure(request, plan, &state->geometry));
    keep_values(request, state);
    state->composition = wick_composition_of(plan);
    if (state->composition->for_few_rows && plan->device.type == WICK_CPU &&
        wick_element_count(out) / wick_size_from_end(out, 1) <= state->composition->few_rows)
        state->composition = state->composition->for_few_rows;
    state->columns = state->chunk = state->composition->chunk < 0 ? 1 : out->shape[out->rank - 1];
    state->sharers = 1;
    memset(state->ways, WICK_SKIPPED, sizeof state->ways);
    for (int i = 0; i < WICK_MAX_TENSORS; i++)
        state->homes[i] = (int8_t)i;
    WICK_TRY(wick_lay_out_tensors(plan, &tensors));
    WICK_TRY(lay_out_first_tiles(&tensors));
    choose_ways(state, &tensors);
    if (state->columns > 1 && !has_formats(&tensors))
        choose_chunk(plan, &tensors, state);
    for (int i = 0; i < state->composition->tiling_count; i++)
        if (wick_cut_tiles(&tensors, &state->composition->tilings[i]).is_shared)
            state->sharers = plan->context->threads;
    WICK_TRY(wick_lay_out_tensors(plan, &tensors));
    plan->threads = state->sharers;
    WICK_TRY(plan_parts(plan, &tensors, &all));
    reserve(plan, &tensors, &all);
    if (!plan->slowness.reason && all.slow_elements > FEW_ELEMENTS &&
        all.slow_elements >
            plan->operations / ELEMENT_OPERATIONS + plan->most_reads / ELEMENT_READS)
        plan->slowness = all.slowness;
    plan->variant = "parts";
    return WICK_OK;
}

static void explain_step(const wick_part *part, const wick_step *step, bool is_fused,
                         wick_text *text) {
    const wick_op *op = part->op, *last = part[is_fused].op;
    wick_append(text, "part:    %s%s", last->operand_names[last->input_count],
                part->slab >= 0 ? " in part" : "");
    for (int i = 0; i < op->input_count && part->tensors[i] >= 0; i++)
        wick_append(text, "%s %s", i == 0 ? ", from" : ",", op->operand_names[i]);
    wick_append(text, "%s: %s\n", part->is_chunked ? ", for each chunk" : "",
                step->plan.is_empty ? "empty" : step->plan.variant);
    if (!step->plan.is_empty)
        step->plan.planner->explain(&step->plan, text);
}

/* Says how large the tiles are, and enters the first. */
static void explain_tiles(wick_tensors *tensors, const wick_tiling *tiling, wick_text *text) {
    const wick_tiles tiles = wick_cut_tiles(tensors, tiling);
    wick_append(text, "tiles:   the parts that read a tile run for each");
    for (int i = 0; i < tiles.levels; i++)
        wick_append(text, "%s %" PRId64 " of %" PRId64, i ? " by" : "",
                    wick_lesser(tiles.lengths[i], tiles.sizes[i]), tiles.sizes[i]);
    wick_append(text, "%s\n", tiles.is_shared ? ", which threads take whole" : "");
    (void)wick_enter_tile(tensors, &tiles, (int64_t[WICK_MAX_LEVELS]){0}, NULL);
    const int64_t end = tensors->geometry.values[tiling->seen[1]];
    if (end < tiles.sizes[tiles.levels - 1])
        wick_append(text, "  the first tile's queries skip the keys from %" PRId64 "\n", end);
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
    for (int i = 0, end = -1; i < state->composition->part_count; i++) {
        const wick_tiling *tiling = wick_tiling_at(state->composition, i);
        if (i == end)
            wick_leave_tiles(&tensors);
        if (tiling) {
            explain_tiles(&tensors, tiling, text);
            end = tiling->parts[1];
        }
        if (state->ways[i] == WICK_OWN_STEP &&
            wick_plan_step(&tensors, i, state->chunk, &step) == WICK_OK)
            explain_step(&state->composition->parts[i], &step, state->ways[i + 1] == WICK_FUSED,
                         text);
    }
}

WICK_API const wick_planner wick_composite_planner = {.packer = &wick_composite_packer,
                                                      .infer = infer,
                                                      .plan = plan_composite,
                                                      .run = wick_run_composite,
                                                      .explain = explain,
                                                      .follows_maps = true};
