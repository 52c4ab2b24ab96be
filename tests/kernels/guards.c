/* Runs every short length with all operands against an unmapped page, at one end and the other. */
#include "kernels/suites.h"

#include <string.h>

#include <wick/leaf.h>

#include "kernels/trial.h"
#include "support/check.h"
#include "support/samples.h"

enum {
    /* Past two unrolled blocks by a vector and an element, in the widest type. */
    REACH_BYTES = 2 * WICK_STEP_BYTES + WICK_LINE_BYTES + sizeof(uint64_t),
    /* Elements beside the output, on the side with no guard page, that must not change. */
    MARGIN = 64,
    UNTOUCHED = 0x5A
};

typedef struct sample {
    const kernel *subject;
    uint64_t arguments[MAX_ARGUMENTS];
    uint64_t inputs[MAX_ARGUMENTS][REACH_BYTES], results[REACH_BYTES];
} sample;

static void try_length(sample *whole, size_t length, bool at_end) {
    const kernel *subject = whole->subject;
    size_t size = size_of(subject->output), bytes = (length + MARGIN) * size;
    uint64_t image[REACH_BYTES + MARGIN], expected[REACH_BYTES + MARGIN];
    trial attempt = {subject, whole->arguments, .at_end = at_end,
                     .output = vector_operand(subject->output, length, image)};
    attempt.output.offset = at_end ? MARGIN : 0;
    attempt.output.length += MARGIN;
    for (int k = 0; k < subject->input_count; k++)
        attempt.inputs[k] = vector_operand(subject->dtypes[k], length, whole->inputs[k]);

    memset(image, UNTOUCHED, bytes);
    memset(expected, UNTOUCHED, bytes);
    memcpy((char *)expected + attempt.output.offset * size, whole->results, length * size);
    run_trial(&attempt);
    check_image(subject, &attempt.output, expected);
}

void check_guards(const kernel *subject) {
    static sample whole;
    whole.subject = subject;
    random_state random = seeded(subject->label, 1);
    random_params(&random, subject, whole.arguments);
    size_t longest = REACH_BYTES / widest_size(subject);
    void *inputs[MAX_ARGUMENTS];
    for (int k = 0; k < subject->input_count; k++) {
        inputs[k] = whole.inputs[k];
        random_array(&random, subject->dtypes[k], inputs[k], longest);
    }
    run_contiguous(subject, whole.arguments, inputs, longest, whole.results);

    for (size_t length = 0; length <= longest; length++) {
        if (length > 1 && random_below(&random, 100) >= effort)
            continue;
        try_length(&whole, length, false);
        try_length(&whole, length, true);
    }
}
