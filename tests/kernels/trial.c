/* Runs trials on the machine under test. */
#include "kernels/trial.h"

#include <inttypes.h>
#include <string.h>

#include "oracle/judge.h"
#include "support/check.h"

/* Each operand reuses one allocation, since making guard pages costs more than most calls. */
typedef struct buffer {
    char *address;
    size_t capacity;
} buffer;

enum {
    OUTPUT = MAX_ARGUMENTS
};

static buffer buffers[OUTPUT + 1];
static trial latest;

static void release_buffer(buffer *held) {
    if (held->address)
        tested.release(held->address, held->capacity);
    *held = (buffer){0};
}

void release_buffers(void) {
    for (size_t i = 0; i <= OUTPUT; i++)
        release_buffer(&buffers[i]);
}

static size_t bytes_of(const operand *side) {
    return side->length * size_of(side->view.dtype);
}

static char *place(buffer *held, const operand *side, bool at_end) {
    size_t bytes = bytes_of(side);
    if (!held->address || held->capacity < bytes) {
        release_buffer(held);
        held->capacity = ((bytes + bytes / 4) / MACHINE_GRAIN + 1) * MACHINE_GRAIN;
        held->address = tested.allocate(held->capacity);
    }
    char *start = held->address + (at_end ? held->capacity - bytes : 0);
    tested.upload(start, side->image, bytes);
    return start;
}

static wick_tensor locate(const operand *side, char *start) {
    wick_tensor view = side->view;
    view.data = start ? start + side->offset * size_of(view.dtype) : NULL;
    view.device = tested.device;
    return view;
}

/* Calls the op on buffers at `starts`, or if `taken` is not null only plans to. */
static void submit(const trial *attempt, char *const *starts, route *taken) {
    latest = *attempt;
    const kernel *subject = attempt->subject;
    wick_tensor inputs[MAX_ARGUMENTS], output = locate(&attempt->output, starts[OUTPUT]);
    wick_param params[MAX_ARGUMENTS];
    for (int i = 0; i < subject->input_count; i++)
        inputs[i] = locate(&attempt->inputs[i], starts[i]);
    wick_args args = kernel_args(subject, inputs, &output, attempt->arguments, params);
    const outcome *result =
        tested.submit(subject->name, &args, (manner){.action = taken ? DESCRIBE_PLAN : CALL});
    check(result->status == WICK_OK, "%s", result->message);
    if (taken)
        *taken = result->taken;
}

static void check_unchanged(const operand *input, const char *start) {
    void *after = allocate_zeros(bytes_of(input), 1);
    tested.download(after, start, bytes_of(input));
    bool same = memcmp(after, input->image, bytes_of(input)) == 0;
    free(after);
    check(same, "the call wrote to an input");
}

void run_trial(const trial *attempt) {
    char *starts[OUTPUT + 1] = {0};
    starts[OUTPUT] = place(&buffers[OUTPUT], &attempt->output, attempt->at_end);
    for (int i = 0; i < attempt->subject->input_count; i++)
        starts[i] = attempt->in_place[i] ? starts[OUTPUT]
                                         : place(&buffers[i], &attempt->inputs[i], attempt->at_end);
    submit(attempt, starts, NULL);
    tested.download(attempt->output.image, starts[OUTPUT], bytes_of(&attempt->output));
    for (int i = 0; attempt->check_inputs && i < attempt->subject->input_count; i++)
        if (!attempt->in_place[i])
            check_unchanged(&attempt->inputs[i], starts[i]);
}

route plan_trial(const trial *attempt) {
    route taken;
    submit(attempt, (char * [OUTPUT + 1]){0}, &taken);
    return taken;
}

operand vector_operand(wick_dtype dtype, size_t count, void *image) {
    return (operand){wick_vector(NULL, dtype, (int64_t)count), 0, count, image};
}

void run_contiguous(const kernel *subject, const uint64_t *arguments, void *const *inputs,
                    size_t count, void *output) {
    trial attempt = {subject, arguments, .output = vector_operand(subject->output, count, output)};
    for (int i = 0; i < subject->input_count; i++)
        attempt.inputs[i] = vector_operand(subject->dtypes[i], count, inputs[i]);
    /* An element that the kernel skips must not pass for an earlier call's result. */
    memset(output, 0xA5, bytes_of(&attempt.output));
    run_trial(&attempt);
}

static void print_operand(const char *name, const operand *side, bool in_place) {
    print_error("  %s: size/stride", name);
    for (int axis = 0; axis < side->view.rank; axis++)
        print_error(" %" PRId64 "/%" PRId64, side->view.shape[axis], side->view.strides[axis]);
    print_error(", from element %zu of %zu%s\n", side->offset, side->length,
                in_place ? ", in place" : "");
}

void print_latest_trial(void) {
    const kernel *subject = latest.subject;
    if (!subject)
        return;
    print_error("The latest call was %s on %s, with buffers that %s at a guard page\n",
                subject->label, wick_target_name(tested.target), latest.at_end ? "end" : "start");
    for (int i = 0; i < subject->input_count; i++)
        print_operand(subject->operand_names[i], &latest.inputs[i], latest.in_place[i]);
    print_operand(subject->operand_names[subject->input_count], &latest.output, false);
}

void check_image(const kernel *subject, const operand *output, const void *expected) {
    size_t i = first_difference(subject, output->image, expected, output->length);
    check(i == output->length,
          "element %zu of the output's buffer is 0x%" PRIx64 ", not 0x%" PRIx64, i,
          load_element(output->image, subject->output, i),
          load_element(expected, subject->output, i));
}
