/* Lends this process's machine to tests in another, over standard input and output.
 * It needs only Wick and the C library, so it can be cross-built or run on bare metal, while the
 * oracle, whose long double is slow to emulate, stays outside. */
#include <stdio.h>
#include <stdlib.h>

#include <wick/weights.h>

#include "machine/protocol.h"

/* A static program cannot load libraries. Without this the linker would warn that it might try. */
void *__wrap_dlopen(const char *file, int mode);
void *__wrap_dlopen(const char *file, int mode) {
    (void)file;
    (void)mode;
    return NULL;
}

static void receive(void *data, size_t bytes) {
    if (fread(data, 1, bytes, stdin) != bytes)
        give_up("worker", "a request was cut short");
}

static void answer(const void *data, size_t bytes) {
    if (fwrite(data, 1, bytes, stdout) != bytes || fflush(stdout))
        give_up("worker", "cannot answer");
}

static wick_tensor *receive_tensors(size_t count) {
    wick_tensor *tensors = need_memory(count, sizeof *tensors);
    for (size_t i = 0; i < count; i++) {
        tensor_record record;
        receive(&record, sizeof record);
        if (record.format[0] && wick_find_format(record.format, &record.view.format))
            give_up("worker", wick_error_message());
        tensors[i] = record.view;
    }
    return tensors;
}

static wick_param read_param(const param_record *record) {
    wick_param param = {record->name, record->value};
    if (param.value.kind == WICK_VALUE_LIST)
        param.value.as.pointer = record->integers;
    return param;
}

static void serve_call(const machine *host) {
    call_record call;
    receive(&call, sizeof call);
    wick_tensor *tensors = receive_tensors(call.input_count + call.output_count);
    param_record *records = need_memory(call.param_count, sizeof *records);
    receive(records, call.param_count * sizeof *records);
    wick_param *params = need_memory(call.param_count, sizeof *params);
    for (size_t i = 0; i < call.param_count; i++)
        params[i] = read_param(&records[i]);

    wick_args args = {sizeof args,       tensors, call.input_count, tensors + call.input_count,
                      call.output_count, params,  call.param_count};
    answer(host->submit(call.op, &args, call.how), sizeof(outcome));
    free(params);
    free(records);
    free(tensors);
}

int main(void) {
    request asked;
    receive(&asked, sizeof asked);
    machine host = open_host(asked.target);
    answer(&host.target, sizeof host.target);

    while (fread(&asked, sizeof asked, 1, stdin) == 1) {
        switch (asked.kind) {
        case REQUEST_ALLOCATE: answer(&(void *){host.allocate(asked.bytes)}, sizeof(void *)); break;
        case REQUEST_RELEASE: host.release(asked.address, asked.bytes); break;
        case REQUEST_UPLOAD: receive(asked.address, asked.bytes); break;
        case REQUEST_DOWNLOAD: answer(asked.address, asked.bytes); break;
        case REQUEST_SUBMIT: serve_call(&host); break;
        default: give_up("worker", "a request is out of place");
        }
    }
    host.close();
    return EXIT_SUCCESS;
}
