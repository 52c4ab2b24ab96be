/* Judging a call by the plain one: row-major, on one thread, with no plan and no packed weight.
 * The kernels' and the families' tests hold that to their oracles. */
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"

enum {
    USUAL_ELEMENTS = 3000,
    MOST_ELEMENTS = 400000 /* now and then, for threads */
};

typedef struct trial {
    phrase call;
    held inputs[WICK_MAX_OPERANDS], outputs[WICK_MAX_OPERANDS];
} trial;

/* An empty tensor's other axes count, since a kernel may loop over them. */
static bool is_within(const phrase *call, double most) {
    for (size_t i = 0; i < (size_t)call->input_count + call->args.output_count; i++) {
        const wick_tensor *x = i < call->args.output_count
                                   ? &call->outputs[i]
                                   : &call->inputs[i - call->args.output_count];
        double count = 1;
        for (int axis = 0; axis < x->rank; axis++)
            count *= fmax(1, (double)x->shape[axis]);
        if (count > most)
            return false;
    }
    return true;
}

static void give_memory(trial *t, trial *plain) {
    /* Where a few values repeat, a gradient's terms cancel and their rounding errors don't. */
    const bool may_repeat = !info_of(t->call.op).forward;
    for (int i = 0; i < t->call.input_count; i++) {
        t->inputs[i] = hold_strided(t->call.inputs[i], may_repeat);
        plain->inputs[i] = hold_row_major(t->call.inputs[i]);
        fill_held(&t->inputs[i], is_map(t->call.op) && below(2));
        copy_elements(&t->inputs[i].view, &plain->inputs[i].view);
        t->call.inputs[i] = t->inputs[i].view;
        plain->call.inputs[i] = plain->inputs[i].view;
    }
    for (size_t i = 0; i < t->call.args.output_count; i++) {
        t->call.outputs[i] = (t->outputs[i] = hold_strided(t->call.outputs[i], false)).view;
        plain->call.outputs[i] = (plain->outputs[i] = hold_row_major(t->call.outputs[i])).view;
    }
}

static void free_memory(const trial *t) {
    for (int i = 0; i < WICK_MAX_OPERANDS; i++) {
        free(t->inputs[i].memory);
        free(t->outputs[i].memory);
    }
}

/* The bits of a map don't depend on its layout. Nor do those of a recurrence, which may magnify
 * another target's roundings without limit. */
static bool keeps_bits(const wick_op *op) {
    const wick_op *forward = op;
    if (info_of(op).forward && wick_find(info_of(op).forward, &forward) != WICK_OK)
        return false;
    return is_map(op) || strcmp(info_of(forward).kind, "recurrence") == 0;
}

/* A sum's order depends on its layout, and activations may be quantized. */
static double tolerance_of(const phrase *call, const wick_tensor *output) {
    if (keeps_bits(call->op))
        return 0;
    if (call->inputs[1].format)
        return 0.02;
    return output->dtype == WICK_F64   ? 1e-11
           : output->dtype == WICK_F32 ? 2e-4
           : output->dtype == WICK_F16 ? 0x1p-9
                                       : 0x1p-6;
}

static void note_way(const phrase *call, way how) {
    extend_phrase(&current, "\n  on %s, %d threads%s%s; the strides are",
                  wick_target_name(how.target), how.threads, how.plans ? ", planned" : "",
                  how.packs ? ", packed" : "");
    for (size_t i = 0; i < (size_t)call->input_count + call->args.output_count; i++) {
        const wick_tensor *x = i < (size_t)call->input_count
                                   ? &call->inputs[i]
                                   : &call->outputs[i - (size_t)call->input_count];
        extend_phrase(&current, " [");
        for (int axis = 0; axis < x->rank; axis++)
            extend_phrase(&current, "%s%lld", axis ? "," : "", (long long)x->strides[axis]);
        extend_phrase(&current, "]");
    }
}

static bool judge(trial *t, const trial *plain, totals *counted) {
    const way how = random_way();
    note_way(&t->call, how);
    const bool is_exact = keeps_bits(t->call.op) || t->call.outputs->format;
    const wick_status wanted = call_in_way(
        (way){is_exact ? how.target : WICK_TARGET_PORTABLE, 1, false, false}, &plain->call);
    const wick_status found = below(4) ? call_in_way(how, &t->call)
                                       : call_starved(how, &t->call, &counted->failed_allocations);
    /* A convolution with many batch axes that don't merge has no tiles, and says what it then
     * lacks. */
    const bool is_limit = found == WICK_ERROR_UNSUPPORTED && t->call.inputs->rank > 5 &&
                          (how.packs || t->call.epilogue.op);
    if (found != wanted && !is_limit)
        fail("it gave '%s', but the plain call '%s': %s", wick_status_name(found),
             wick_status_name(wanted), wick_error_message());
    for (size_t i = 0; i < t->call.args.output_count; i++) {
        if (found == WICK_OK)
            compare_elements(&t->outputs[i].view, &plain->outputs[i].view,
                             tolerance_of(&t->call, &t->outputs[i].view));
        /* Bad data, such as an index out of range, is found only on the way. */
        check_untouched(&t->outputs[i], found == WICK_OK || found == WICK_ERROR_DATA);
    }
    ++*(found == WICK_OK ? &counted->right : &counted->refused);
    return found == WICK_OK || found == WICK_ERROR_DATA;
}

static void try_spoilt(trial *t, totals *counted) {
    const size_t outputs = t->call.args.output_count;
    const char *mistake = spoil(&t->call);
    if (!mistake)
        return;
    if (call_in_way((way){random_way().target, 2, false, false}, &t->call) == WICK_OK)
        fail("it was accepted with %s", mistake);
    for (size_t i = 0; i < outputs; i++)
        check_untouched(&t->outputs[i], false);
    counted->spoilt++;
}

bool try_call(phrase_text words, totals *counted) {
    trial t = {0}, plain = {0};
    if (!read_phrase(&t.call, NULL, words)) {
        if (!*t.call.problem)
            fail("it was refused with no message");
        counted->refused++;
        return false;
    }
    if (!is_within(&t.call, below(100) ? USUAL_ELEMENTS : MOST_ELEMENTS) ||
        !is_affordable(&t.call)) {
        counted->too_large++;
        return false;
    }
    read_phrase(&plain.call, NULL, words);
    give_memory(&t, &plain);
    const bool is_valid = judge(&t, &plain, counted);
    if (is_valid && below(4) == 0)
        try_spoilt(&t, counted);
    free_memory(&t);
    free_memory(&plain);
    return is_valid && is_within(&plain.call, USUAL_ELEMENTS);
}
