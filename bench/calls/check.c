/* Checks a peer's output in a call's case against Wick's. */
#include <stdlib.h>
#include <string.h>

#include "calls/call.h"

enum {
    POISON = 0x7b,    /* as a byte of any float, a huge one */
    SAMPLES = 1 << 15 /* the most elements of an output that are compared */
};

/* Each side rounds the activations of a quantized product, and each in its own way. */
static const double quantized_tolerance = 0.05;

void bench_reset_call(void *state) {
    const bench_call *call = state;
    const bench_buffer *outputs = &call->buffers[call->input_count];
    for (int i = 0; i < call->count - call->input_count; i++)
        memset(outputs[i].memory, POISON, outputs[i].extent.bytes);
    if (call->is_in_place)
        memcpy(outputs->memory, call->buffers->saved, outputs->extent.bytes);
}

static double tolerance_of(const bench_call *call, wick_dtype dtype) {
    if (call->tolerance >= 0)
        return call->tolerance;
    const bool may_round = bench_precision_of(call) == WICK_BF16;
    double tolerance = bench_tolerance(may_round ? WICK_BF16 : dtype);
    for (const bench_buffer *x = call->buffers; x < call->buffers + call->input_count; x++)
        tolerance = fmax(tolerance, x->view.format ? quantized_tolerance : 0);
    return tolerance;
}

/* Evenly spread, from the first element to the last. */
static long double sample_of(const wick_tensor *x, size_t sample) {
    const size_t count = (size_t)wick_element_count(x);
    const size_t index = count <= SAMPLES ? sample : sample * (count - 1) / (SAMPLES - 1);
    return bench_load(element_at(x, index), x->dtype, 0);
}

/* An error is measured against the element and the typical one, since a sum may cancel. */
static bool agree(bench_call *call, const wick_tensor *theirs, const wick_tensor *ours,
                  const char *name) {
    const size_t count = (size_t)wick_element_count(ours);
    const size_t samples = count < SAMPLES ? count : SAMPLES;
    const double tolerance = tolerance_of(call, ours->dtype);
    long double squares = 0;
    for (size_t i = 0; i < samples; i++) {
        const long double value = sample_of(ours, i);
        squares += isfinite(value) ? value * value : 0;
    }
    const long double scale = sqrtl(squares / (long double)samples);
    for (size_t i = 0; i < samples; i++) {
        const long double got = sample_of(theirs, i), wanted = sample_of(ours, i);
        if (!bench_agree(got, wanted, tolerance, scale))
            return bench_fail(call->test, "%s gave %.9Lg for sample %zu, but wick gave %.9Lg", name,
                              got, i, wanted);
    }
    return true;
}

/* Points a quantized view at its values instead. */
static bool decode(bench_call *call, wick_tensor *x, float *values) {
    const wick_tensor blocks = *x;
    *x = wick_view(values, WICK_F32, x->rank, x->shape);
    const wick_args args = {sizeof args, &blocks, 1, x, 1, NULL, 0};
    return bench_call_succeeds(call, wick_call_by_name(call->setup->context, "dequantize", &args));
}

static bool check_output(bench_call *call, const bench_buffer *output, const char *name) {
    wick_tensor theirs = output->view, ours = output->view;
    ours.data = output->saved + output->extent.first;
    if (!ours.format)
        return agree(call, &theirs, &ours, name);
    const size_t count = (size_t)wick_element_count(&ours);
    float *values = malloc(2 * count * sizeof *values);
    if (!values)
        return bench_fail(call->test, "out of memory");
    const bool is_right = decode(call, &theirs, values) && decode(call, &ours, values + count) &&
                          agree(call, &theirs, &ours, name);
    free(values);
    return is_right;
}

bench_accuracy bench_compare_call(bench_call *call, const char *name) {
    if (isinf(call->tolerance))
        return (bench_accuracy){BENCH_UNCHECKED, NAN};
    for (int i = call->input_count; i < call->count; i++)
        if (!check_output(call, &call->buffers[i], name))
            return (bench_accuracy){BENCH_WRONG, NAN};
    return (bench_accuracy){BENCH_RIGHT, NAN};
}

bench_accuracy bench_check_call(void *state, const bench_contender *contender) {
    bench_call *call = state;
    if (contender->role != BENCH_SUBJECT)
        return bench_compare_call(call, contender->name);
    for (int i = call->input_count; i < call->count; i++)
        memcpy(call->buffers[i].saved, call->buffers[i].memory, call->buffers[i].extent.bytes);
    return (bench_accuracy){BENCH_UNCHECKED, NAN};
}
