/* Holds a kernel's results to the oracle's. */
#include "kernels/suites.h"

#include <string.h>

#include "bochs/errata.h"
#include "kernels/trial.h"
#include "oracle/judge.h"
#include "support/check.h"
#include "support/samples.h"

enum {
    BATCH = 8191, /* elements in a call: odd, so that each has a tail */
    CROSSED_INPUTS = 40000,
    CROSSED_PARAMS = 150,
    RANDOM_EXACT = 10000,
    RANDOM_INEXACT = 60000,
    RANDOM_PARAMS = 4
};

/* Elements waiting for a call. They share the parameters. */
typedef struct batch {
    const kernel *subject;
    size_t count;
    uint64_t arguments[BATCH][MAX_ARGUMENTS];
    uint64_t columns[MAX_ARGUMENTS][BATCH], results[BATCH];
} batch;

static batch pending;

static void flush(void) {
    const kernel *subject = pending.subject;
    size_t count = pending.count, wrong = 0, excused = 0;
    pending.count = 0;
    if (count == 0)
        return;
    void *inputs[MAX_ARGUMENTS];
    for (int k = 0; k < subject->input_count; k++) {
        inputs[k] = pending.columns[k];
        for (size_t i = 0; i < count; i++)
            store_element(inputs[k], subject->dtypes[k], i, pending.arguments[i][k]);
    }
    run_contiguous(subject, pending.arguments[0], inputs, count, pending.results);

    for (size_t i = 0; i < count; i++) {
        uint64_t result = load_element(pending.results, subject->output, i);
        expectation expected = expect(subject, pending.arguments[i]);
        verdict ruling = judge(subject, &expected, result, tested.target);
        if (ruling.fault && in_bochs && is_bochs_erratum(subject, &expected, result)) {
            excused++;
        } else if (ruling.fault && wrong++ < 4) {
            char text[512];
            explain(subject, &expected, result, ruling, text, sizeof text);
            print_error("%s: %s\n", subject->label, text);
        }
    }
    if (excused)
        print_message("%s: %zu elements show known faults of Bochs\n", subject->label, excused);
    check(wrong == 0, "%s: %zu of %zu elements are wrong", subject->label, wrong, count);
}

static void try_element(const uint64_t *arguments) {
    memcpy(pending.arguments[pending.count++], arguments, sizeof pending.arguments[0]);
    if (pending.count == BATCH)
        flush();
}

/* Every combination of special values for a run of arguments. */
typedef struct crossing {
    int first, end;
    size_t counts[MAX_ARGUMENTS], total;
    uint64_t values[MAX_ARGUMENTS][MAX_SPECIALS];
} crossing;

/* Leaves out the values that matter least, until about `budget` combinations remain. */
static void cross(crossing *table, const kernel *subject, int first, int end, size_t budget) {
    *table = (crossing){first, end, .total = 1};
    for (int k = first; k < end; k++) {
        size_t share = (size_t)ceil(pow((double)budget / (double)table->total, 1.0 / (end - k)));
        size_t count = special_elements(subject->dtypes[k], table->values[k]);
        table->counts[k] = count < share ? count : share;
        table->total *= table->counts[k];
    }
}

static void combination(const crossing *table, size_t index, uint64_t *arguments) {
    for (int k = table->first; k < table->end; k++) {
        arguments[k] = table->values[k][index % table->counts[k]];
        index /= table->counts[k];
    }
}

static void try_special_inputs(const kernel *subject, uint64_t *arguments, size_t budget) {
    static crossing inputs;
    cross(&inputs, subject, 0, subject->input_count, budget);
    for (size_t i = 0; i < inputs.total; i++) {
        combination(&inputs, i, arguments);
        try_element(arguments);
    }
}

static int input_bits(const kernel *subject) {
    int bits = 0;
    for (int k = 0; k < subject->input_count; k++)
        bits += format_of(subject->dtypes[k])->bits;
    return bits;
}

/* With less effort, an odd stride skips some. */
static void try_every_input(const kernel *subject, uint64_t *arguments) {
    uint64_t stride = input_bits(subject) > 8 ? (uint64_t)(100 / effort) | 1 : 1;
    for (uint64_t pattern = 0; pattern >> input_bits(subject) == 0; pattern += stride) {
        uint64_t rest = pattern;
        for (int k = 0; k < subject->input_count; k++) {
            int bits = format_of(subject->dtypes[k])->bits;
            arguments[k] = rest & ((UINT64_C(1) << bits) - 1);
            rest >>= bits;
        }
        try_element(arguments);
    }
}

static void try_inputs(const kernel *subject, uint64_t *arguments, random_state *random) {
    try_special_inputs(subject, arguments, MAX_SPECIALS + scaled_by_effort(CROSSED_INPUTS));
    if (input_bits(subject) <= 16) {
        try_every_input(subject, arguments);
    } else {
        bool inexact = subject->oracle->accuracy >= FUNCTION && is_float(subject->output);
        for (size_t i = scaled_by_effort(inexact ? RANDOM_INEXACT : RANDOM_EXACT); i > 0; i--) {
            random_inputs(random, subject, arguments);
            try_element(arguments);
        }
    }
    flush();
}

static void try_special_params(const kernel *subject, uint64_t *arguments) {
    static crossing params;
    /* An activation has bounds only for ordinary parameters: the first specials are 0 and 1. */
    size_t budget = subject->oracle->accuracy == ACTIVATION ? 4 : scaled_by_effort(CROSSED_PARAMS);
    cross(&params, subject, subject->input_count, subject->argument_count, budget);
    for (size_t i = 0; i < params.total; i++) {
        combination(&params, i, arguments);
        try_special_inputs(subject, arguments, MAX_SPECIALS);
        flush();
    }
}

void check_values(const kernel *subject) {
    random_state random = seeded(subject->label, 0);
    uint64_t arguments[MAX_ARGUMENTS];
    memcpy(arguments, subject->defaults, sizeof arguments);
    pending.subject = subject;
    pending.count = 0;
    try_inputs(subject, arguments, &random);
    if (subject->argument_count == subject->input_count)
        return;
    try_special_params(subject, arguments);
    for (int i = 0; i < RANDOM_PARAMS; i++) {
        random_params(&random, subject, arguments);
        try_inputs(subject, arguments, &random);
    }
}
