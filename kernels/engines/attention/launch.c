/* A softmax on CUDA: its kernels' argument, the constants that they are compiled for, and the
 * launches. */
#include <string.h>

#include "indexed/cuda.h"
#include "inverse.h"
#include "schedule.h"

enum {
    WIDE_BYTES = 16,
    MOST_SMALL_KEYS = 1 << 30 /* which leaves room to count past them in 32 bits */
};

_Static_assert(sizeof(struct wick_attention_call) + sizeof(wick_attention_problem) <= 4096,
               "the most that a kernel can be passed");

/* Another format may take the address of one that was unloaded, so its hash is here too. */
typedef struct constants {
    struct {
        const wick_cuda_code *code;
        uint64_t hash;
    } formats[2];
    wick_attention_block block;
    wick_indexed_constants indices;
} constants;

/* The union of the offsets at which an access's lines may start. */
static uint64_t line_offsets(const wick_attention *state, int access) {
    const struct wick_attention_strides *strides = &state->problem.strides[access];
    const wick_attention_access *own = &state->form->accesses[access];
    const bool is_located = access == WICK_ATTENTION_K || access == WICK_ATTENTION_V;
    uint64_t offsets = (uint64_t)(strides->head | strides->query);
    for (int64_t axis = 0; axis < state->problem.unit_rank; axis++)
        offsets |= (uint64_t)strides->unit[axis];
    for (int slot = 0; is_located && slot < WICK_MAX_SLOTS; slot++)
        if (own->loops[slot] < 0 && slot != own->column_slot)
            offsets |= state->strides[own->operand][slot];
    return offsets;
}

/* Whether an access's lines are made of whole, aligned pieces for its widest loads. */
static bool is_wide(const wick_plan *plan, int access, const void *data) {
    const wick_attention *state = wick_attention_of(plan);
    const wick_tensor *x = wick_accessed(plan, access);
    if (!x->dtype)
        return false;
    const int64_t columns =
        access <= WICK_ATTENTION_K ? state->problem.dim : state->problem.value_dim;
    const uint64_t offsets = (uintptr_t)data | line_offsets(state, access);
    if (x->format) {
        const uint64_t bytes = (uint64_t)(columns / x->format->block * x->format->block_bytes);
        const ptrdiff_t piece = wick_greater(wick_widest_load(x->format->block_bytes), 4);
        return (offsets | bytes) % (uint64_t)piece == 0;
    }
    const int64_t size = wick_dtype_bytes[x->dtype];
    return state->problem.strides[access].column == size &&
           (offsets | (uint64_t)(columns * size)) % WIDE_BYTES == 0;
}

static void describe_inputs(const wick_plan *plan, struct wick_attention_call *call) {
    const wick_attention *state = wick_attention_of(plan);
    memcpy(call->values, state->values, sizeof call->values);
    memcpy(call->starts, state->starts, sizeof call->starts);
    memcpy(call->strides, state->strides, sizeof call->strides);
    memcpy(call->operands, state->operands, sizeof call->operands);
    memcpy(call->params, plan->params, (size_t)plan->op->param_count * sizeof *call->params);
    wick_set_divisors(call->divisors, state->form->divisors, state->values);
    for (int i = 0; i < plan->op->input_count; i++)
        memcpy(call->places[i], wick_indexed_base(plan)->rule->operands[i].slots.at,
               WICK_MAX_SLOTS);
}

static void describe_call(const wick_plan *plan, const wick_run *run,
                          struct wick_attention_call *call) {
    const wick_attention *state = wick_attention_of(plan);
    *call = (struct wick_attention_call){
        .fault = wick_fault_target_of(plan, run, wick_refuse_index),
        .length_fault = wick_fault_target_of(plan, run, wick_refuse_length),
        .least_length = wick_lesser(state->values[state->form->keys], 0),
        .workspace = run->workspace,
        .grid = state->grid};
    describe_inputs(plan, call);
    for (int i = 0; i < state->form->access_count; i++) {
        const wick_tensor *x = wick_accessed(plan, i);
        /* A walk with a stray index reads an origin, so each of the hook's must be somewhere. */
        if (x->dtype && wick_element_count(x) > 0)
            call->origins[i] = run->data[state->operands[i]];
        else if (i >= WICK_ATTENTION_HOOKS_OWN)
            call->origins[i] = (char *)call->fault.record;
        if (i <= WICK_ATTENTION_OUT)
            call->wide |= (int64_t)is_wide(plan, i, call->origins[i]) << i;
    }
}

static void know_indices(const wick_plan *plan, wick_indexed_constants *known) {
    const wick_attention *state = wick_attention_of(plan);
    known->has_small_indices =
        state->problem.keys <= MOST_SMALL_KEYS && state->form->has_small_indices(state->values);
    wick_know_values(state->form->divisors, state->values, known->values);
    for (int i = WICK_ATTENTION_HOOKS_OWN; i < state->form->access_count; i++) {
        const int operand = (int)state->operands[i];
        const uint64_t size = wick_dtype_bytes[wick_accessed(plan, i)->dtype];
        for (int slot = 0; size > 0 && slot < WICK_MAX_SLOTS; slot++)
            if (state->form->accesses[i].loops[slot] < 0 && state->strides[operand][slot] == size)
                known->dense[operand] |= (uint8_t)(1 << slot);
    }
}

static void know(const wick_plan *plan, int64_t wide, constants *known) {
    const wick_attention *state = wick_attention_of(plan);
    memset(known, 0, sizeof *known);
    known->block = state->block;
    if (state->block.lanes)
        known->block.wide = (int)wide & ~(1 << WICK_ATTENTION_OUT);
    if (state->is_special)
        know_indices(plan, &known->indices);
    for (int i = 0; i < 2; i++) {
        const wick_format *format = wick_accessed(plan, WICK_ATTENTION_K + i)->format;
        if (format)
            known->block.wide |= (int)wide & 1 << (WICK_ATTENTION_K + i);
        known->formats[i].code = format ? format->cuda : NULL;
        known->formats[i].hash = format ? format->cuda->hash : 0;
    }
}

/* A format's reader needs what the skeleton declares, so it is a macro that the skeleton expands.
 */
static void write_format(const char *macro, const wick_cuda_code *code, wick_text *text) {
    if (!code)
        return;
    wick_append(text, "#define %s \\\n", macro);
    for (const char *line = code->source; *line; line += strspn(line, "\n")) {
        const int length = (int)strcspn(line, "\n");
        wick_append(text, "%.*s \\\n", length, line);
        line += length;
    }
    wick_append(text, "typedef %s format;\n", code->name);
}

static void write_constants(const void *data, wick_text *text) {
    const constants *known = data;
    const wick_attention_block *b = &known->block;
    wick_append(text,
                "#define WICK_ATTENTION_BLOCK { /* rows */ %d, /* keys */ %d, /* dim */ %d, \\\n"
                "    /* values */ %d, /* terms */ %d, /* is_deep */ %d, /* variant */ %d, \\\n"
                "    /* has_plain_scale */ %d, /* pieces */ %d, /* in_groups */ %d, \\\n"
                "    /* resident */ %d, /* lanes */ %d, /* wide */ %d}\n",
                b->rows, b->keys, b->dim, b->values, b->terms, b->is_deep, b->variant,
                b->has_plain_scale, b->pieces, b->in_groups, b->resident, b->lanes, b->wide);
    wick_write_known(&known->indices, text);
    write_format("WICK_KEY_FORMAT", known->formats[0].code, text);
    write_format("WICK_VALUE_FORMAT", known->formats[1].code, text);
}

wick_status wick_attention_run_cuda(const wick_plan *plan, const wick_run *run) {
    const wick_attention *state = wick_attention_of(plan);
    const wick_attention_problem *problem = &state->problem;
    struct wick_attention_call call;
    describe_call(plan, run, &call);
    constants known;
    know(plan, call.wide, &known);
    wick_launch launch = {.variant = "attend",
                          .blocks = state->grid.blocks,
                          .threads = (unsigned)wick_attention_threads(state->block),
                          .shared_bytes = (unsigned)wick_attention_shared_bytes(plan, state->block),
                          .arguments = (void *[]){&call, (void *)problem}};
    if (state->is_special || wick_has_formats(plan))
        launch.constants = (wick_constants){&known, sizeof known, write_constants};
    WICK_TRY(wick_cuda_launch(plan, run, &launch));
    if (problem->runs == 1)
        return WICK_OK;
    const ptrdiff_t count = problem->units * problem->rows * wick_greater(problem->value_dim, 1);
    const ptrdiff_t blocks =
        wick_pieces(count, WICK_ATTENTION_MERGE_THREADS / WICK_ATTENTION_MERGERS);
    return wick_cuda_launch(plan, run,
                            &(wick_launch){.variant = "merge",
                                           .blocks = (uint64_t)blocks,
                                           .threads = WICK_ATTENTION_MERGE_THREADS,
                                           .arguments = launch.arguments});
}
