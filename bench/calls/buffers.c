/* A call's operands: allocated, filled, quantized and packed. */
#include <stdlib.h>
#include <string.h>

#include "calls/call.h"
#include "common/blocks.h"
#include "gpu.h"
#include "machine.h"

enum {
    COLD_BYTES = 128 << 20, /* all the copies together: more than a last-level cache holds */
    QUANTIZED_ROWS = 67     /* are encoded, and then repeated */
};

static bool out_of_memory(bench_call *call) {
    return bench_fail(call->test, "out of memory");
}

static bench_range range_of(const phrase_traits *traits, wick_dtype dtype) {
    if (traits->low < traits->high)
        return (bench_range){traits->low, traits->high};
    return is_float(dtype) ? (bench_range){-1, 1} : (bench_range){0, 100};
}

/* A format with no encoder gets random blocks, whatever the range. */
static bool fill_quantized(bench_call *call, const bench_buffer *buffer, bench_range range,
                           uint64_t seed) {
    const int64_t length = buffer->view.shape[buffer->view.rank - 1];
    const int64_t rows = wick_element_count(&buffer->view) / length;
    const int64_t shape[] = {rows < QUANTIZED_ROWS ? rows : QUANTIZED_ROWS, length};
    const size_t count = (size_t)(shape[0] * length);
    const size_t bytes = buffer->extent.bytes / (size_t)rows * (size_t)shape[0];
    float *values = malloc(count * sizeof *values);
    if (!values)
        return out_of_memory(call);
    bench_fill(values, WICK_F32, count, range, seed);
    wick_tensor dense = wick_view(values, WICK_F32, 2, shape), blocks;
    const wick_args args = {sizeof args, &dense, 1, &blocks, 1, NULL, 0};
    const wick_format *format = buffer->view.format;
    wick_status status = wick_quantized_view(buffer->memory, bytes, format, 2, shape, &blocks);
    if (status == WICK_OK)
        status = wick_call_by_name(call->setup->context, "quantize", &args);
    if (status == WICK_ERROR_UNSUPPORTED)
        draw_blocks(format, buffer->memory, bytes, measure_by_dequantizing, format, &seed);
    free(values);
    bench_repeat(buffer->memory, bytes, buffer->extent.bytes);
    return status == WICK_ERROR_UNSUPPORTED || bench_call_succeeds(call, status);
}

static uint64_t seed_of(int index) {
    return (uint64_t)(index + 1) << 32;
}

void bench_fill_indices(const bench_call *call, int index, int64_t limit) {
    const bench_buffer *buffer = &call->buffers[index];
    bench_fill(buffer->memory, buffer->view.dtype, (size_t)wick_element_count(&buffer->view),
               (bench_range){0, (double)limit}, seed_of(index));
}

static bool fill(bench_call *call, int index) {
    const bench_buffer *buffer = &call->buffers[index];
    const wick_dtype dtype = buffer->view.dtype;
    const phrase_traits *traits = &call->phrase.traits[index];
    const bench_range range = range_of(traits, dtype);
    const uint64_t seed = seed_of(index);
    if (buffer->extent.bytes == 0)
        return true;
    const size_t count = buffer->view.format ? 0 : buffer->extent.bytes / wick_dtype_size(dtype);
    if (count > 0 && traits->is_even)
        bench_fill_evenly(buffer->memory, dtype, count, range, traits->is_shuffled);
    else if (count > 0)
        bench_fill(buffer->memory, dtype, count, range, seed);
    else if (!fill_quantized(call, buffer, range, seed))
        return false;
    if (buffer->pitch > 0)
        bench_repeat(buffer->memory, buffer->pitch, call->copies * buffer->pitch);
    return true;
}

static void release_packed(const bench_call *call, bench_buffer *buffer) {
    for (size_t copy = 0; buffer->packed && copy < call->copies; copy++)
        wick_packed_release(&buffer->packed[copy]);
    free(buffer->packed);
}

bool bench_pack(bench_call *call, int index) {
    bench_buffer *buffer = &call->buffers[index];
    const wick_tensor weight = bench_view_of(call, index, 0);
    release_packed(call, buffer);
    buffer->packed = calloc(call->copies, sizeof *buffer->packed);
    if (!buffer->packed)
        return out_of_memory(call);
    for (size_t copy = 0; copy < (buffer->pitch ? call->copies : 1); copy++)
        if (!bench_call_succeeds(call, pack_for_phrase(call->setup->context, &call->phrase, &weight,
                                                       &buffer->packed[copy])))
            return false;
    return true;
}

/* Gives each buffer its view, extent and pitch, and the call its number of copies. */
static void lay_out(bench_call *call) {
    const phrase *words = &call->phrase;
    size_t cold_bytes = 0;
    call->input_count = words->input_count;
    call->count = call->input_count + (int)words->args.output_count;
    for (int i = 0; i < call->count; i++) {
        bench_buffer *buffer = &call->buffers[i];
        const bool is_input = i < call->input_count;
        buffer->view = is_input ? words->inputs[i] : words->outputs[i - call->input_count];
        buffer->extent = buffer->view.dtype ? extent_of(&buffer->view) : (extent){0};
        if (is_input && words->traits[i].is_cold)
            buffer->pitch = (buffer->extent.bytes / WICK_LINE_BYTES + 1) * WICK_LINE_BYTES;
        cold_bytes += buffer->pitch;
    }
    const size_t wanted = cold_bytes ? (COLD_BYTES + cold_bytes - 1) / cold_bytes : 1;
    call->copies = wanted < BENCH_MAX_COPIES ? wanted : BENCH_MAX_COPIES;
}

static bool allocate(bench_call *call, int index) {
    bench_buffer *buffer = &call->buffers[index];
    const bool is_saved = index >= call->input_count || (index == 0 && call->is_in_place);
    buffer->memory = bench_allocate(buffer->extent.bytes + call->copies * buffer->pitch);
    buffer->saved = is_saved ? bench_allocate(buffer->extent.bytes) : NULL;
    if (!buffer->memory || (is_saved && !buffer->saved))
        return out_of_memory(call);
    buffer->view.data = buffer->view.dtype ? buffer->memory + buffer->extent.first : NULL;
    return true;
}

/* The output takes over the first input's memory. */
static bool join_output(bench_call *call) {
    bench_buffer *input = call->buffers, *output = &call->buffers[call->input_count];
    if (call->input_count == 0 || input->pitch || input->extent.bytes != output->extent.bytes)
        return bench_fail(call->test, "--in-place needs a first input like the output, not cold");
    memcpy(input->saved, input->memory, input->extent.bytes);
    free(output->memory);
    output->memory = input->memory;
    output->view.data = input->view.data;
    input->memory = NULL;
    return true;
}

bool bench_make_buffers(bench_call *call) {
    lay_out(call);
    for (int i = 0; i < call->count; i++) {
        const bool is_input = i < call->input_count;
        if (!allocate(call, i) || (is_input && !fill(call, i)) ||
            (is_input && call->phrase.traits[i].is_packed && !bench_pack(call, i)))
            return false;
    }
    return !call->is_in_place || join_output(call);
}

void bench_release_buffers(bench_call *call) {
    for (bench_buffer *buffer = call->buffers; buffer < call->buffers + call->count; buffer++) {
        release_packed(call, buffer);
        free(buffer->memory);
        free(buffer->saved);
    }
}

static void *data_of(const bench_buffer *buffer, size_t copy) {
    char *first = buffer->on_gpu ? buffer->on_gpu : buffer->view.data;
    return buffer->pitch ? first + copy * buffer->pitch : first;
}

wick_tensor bench_view_of(const bench_call *call, int index, size_t copy) {
    const bench_buffer *buffer = &call->buffers[index];
    wick_tensor view = buffer->view;
    view.data = data_of(buffer, copy);
    view.device = buffer->on_gpu ? bench_gpu : view.device;
    return view;
}

void bench_next_pointers(void *state, void **pointers) {
    bench_call *call = state;
    const size_t copy = bench_next_copy(call);
    for (const bench_buffer *buffer = call->buffers; buffer < call->buffers + call->count; buffer++)
        *pointers++ =
            buffer->packed ? buffer->packed[buffer->pitch ? copy : 0].data : data_of(buffer, copy);
}
