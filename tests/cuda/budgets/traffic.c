/* Runs a call on the emulator, and prints what it counted, one NAME=NUMBER to a line.
 *
 *   WICK_EMULATOR_TRAFFIC=1 cuda_traffic WORD...       the words are those of `wick explain` */
#include <stdio.h>
#include <stdlib.h>

#include "common/phrase.h"
#include "common/view.h"
#include "cuda/rig/gpu.h"
#include "elements.h"

enum {
    SECTOR_BYTES = 32
};

#define OK(call) ((call) == WICK_OK ? (void)0 : abandon(__FILE__, __LINE__, wick_error_message()))

static const wick_device CPU = {WICK_CPU, 0}, GPU = {WICK_CUDA, 0};

static wick_context *context;

typedef struct buffer {
    void *memory;
    size_t bytes;
} buffer;

static buffer buffers[2 * WICK_MAX_OPERANDS];
static int buffer_count;

/* Counts a broadcast element once. */
static long sectors_of(const wick_tensor *x) {
    size_t bytes = x->format ? extent_of(x).bytes : wick_dtype_size(x->dtype);
    for (int axis = 0; !x->format && axis < x->rank; axis++)
        bytes *= x->strides[axis] ? (size_t)x->shape[axis] : 1;
    return (long)((bytes + SECTOR_BYTES - 1) / SECTOR_BYTES);
}

/* A quantized operand is all zeros. */
static void send_to_gpu(wick_tensor *x, phrase_traits traits) {
    const extent reach = extent_of(x);
    char *data = calloc(reach.bytes + 1, 1);
    REQUIRE(data);
    if (traits.low == traits.high)
        traits.high = is_float(x->dtype) ? 1 : 100;
    if (!x->format)
        bench_fill(data, x->dtype, reach.bytes / wick_dtype_size(x->dtype),
                   (bench_range){traits.low, traits.high}, (uint64_t)(buffer_count + 1) << 32);
    buffer *own = &buffers[buffer_count++];
    own->bytes = reach.bytes;
    OK(wick_allocate(context, GPU, own->bytes, &own->memory));
    OK(wick_transfer(context, GPU, own->memory, CPU, data, own->bytes));
    OK(wick_synchronize(context, GPU));
    free(data);
    x->device = GPU;
    x->data = (char *)own->memory + reach.first;
}

/* Returns the sectors that the operands fill. */
static long prepare(phrase *call) {
    long sectors = 0;
    for (int i = 0; i < call->input_count; i++) {
        wick_tensor input = call->inputs[i];
        if (!input.dtype)
            continue;
        sectors += sectors_of(&input);
        send_to_gpu(&input, call->traits[i]);
        call->inputs[i] = input;
        if (call->traits[i].is_packed)
            OK(pack_for_phrase(context, call, &input, &call->inputs[i]));
    }
    for (size_t i = 0; i < call->args.output_count; i++) {
        sectors += sectors_of(&call->outputs[i]);
        send_to_gpu(&call->outputs[i], (phrase_traits){0});
    }
    OK(wick_synchronize(context, GPU));
    return sectors;
}

static void print_cost(const char *name, emulator_cost before, emulator_cost after) {
    printf("%s=%ld\nleast_%s=%ld\n", name, after.actual - before.actual, name,
           after.least - before.least);
}

static void run_and_count(const phrase *call) {
    const emulator_counters a = counted();
    OK(wick_call(context, call->op, &call->args));
    OK(wick_synchronize(context, GPU));
    const emulator_counters b = counted();
    printf("launches=%ld\nwide_reads=%ld\n", b.launches - a.launches, b.wide_reads - a.wide_reads);
    print_cost("sectors_read", a.sectors_read, b.sectors_read);
    print_cost("sectors_written", a.sectors_written, b.sectors_written);
    print_cost("wavefronts_read", a.wavefronts_read, b.wavefronts_read);
    print_cost("wavefronts_written", a.wavefronts_written, b.wavefronts_written);
}

int main(int argc, char **argv) {
    static phrase call;
    begin_phrase(&call, NULL);
    for (int i = 1; i < argc; i++)
        if (!read_phrase_word(&call, argv[i]))
            abandon(__FILE__, __LINE__, call.problem);
    if (!finish_phrase(&call))
        abandon(__FILE__, __LINE__, call.problem);
    const wick_context_options options = {.size = sizeof options, .matmul = WICK_PROVIDER_WICK};
    OK(wick_context_create(&options, &context));
    printf("operand_sectors=%ld\n", prepare(&call));
    run_and_count(&call);
    for (int i = 0; i < call.input_count; i++)
        wick_packed_release(&call.inputs[i]);
    for (int i = 0; i < buffer_count; i++)
        wick_release(context, GPU, buffers[i].memory, buffers[i].bytes);
    wick_context_destroy(context);
    return 0;
}
