/* The machine that is a worker process, usually under an emulator. */
#include <unistd.h>

#include <wick/weights.h>

#include "machine/child.h"
#include "machine/protocol.h"

static child worker;

/* Requests pile up until one needs an answer, which is also when a dead worker is noticed. */
static void send_bytes(const void *data, size_t bytes) {
    fwrite(data, 1, bytes, worker.input);
}

static void send_request(request_kind kind, const void *address, size_t bytes) {
    send_bytes(&(request){kind, .address = (void *)address, .bytes = bytes}, sizeof(request));
}

static void receive(void *data, size_t bytes) {
    if (fflush(worker.input) || fread(data, 1, bytes, worker.output) != bytes) {
        finish_child(&worker); /* so that its last words come first */
        give_up("the worker", "it died");
    }
}

static void *allocate(size_t bytes) {
    void *address;
    send_request(REQUEST_ALLOCATE, NULL, bytes);
    receive(&address, sizeof address);
    return address;
}

static void release(void *address, size_t bytes) {
    send_request(REQUEST_RELEASE, address, bytes);
}

static void upload(void *address, const void *source, size_t bytes) {
    send_request(REQUEST_UPLOAD, address, bytes);
    send_bytes(source, bytes);
}

static void download(void *destination, const void *address, size_t bytes) {
    send_request(REQUEST_DOWNLOAD, address, bytes);
    receive(destination, bytes);
}

static void send_tensors(const wick_tensor *tensors, size_t count) {
    for (size_t i = 0; i < count; i++) {
        tensor_record record = {.view = tensors[i]};
        wick_format_info info = {.size = sizeof info};
        if (tensors[i].format && wick_format_describe(tensors[i].format, &info) == WICK_OK)
            snprintf(record.format, NAME_BYTES, "%s", info.name);
        send_bytes(&record, sizeof record);
    }
}

static void send_param(const wick_param *param) {
    param_record record = {.value = param->value};
    snprintf(record.name, NAME_BYTES, "%s", param->name);
    if (param->value.kind == WICK_VALUE_LIST)
        for (int i = 0; i < param->value.count && i < MOST_INTEGERS; i++)
            record.integers[i] = ((const int64_t *)param->value.as.pointer)[i];
    send_bytes(&record, sizeof record);
}

static const outcome *submit(const char *op, const wick_args *args, manner how) {
    static outcome result;
    call_record record = {"", how, args->input_count, args->output_count, args->param_count};
    snprintf(record.op, NAME_BYTES, "%s", op);
    send_request(REQUEST_SUBMIT, NULL, 0);
    send_bytes(&record, sizeof record);
    send_tensors(args->inputs, args->input_count);
    send_tensors(args->outputs, args->output_count);
    for (size_t i = 0; i < args->param_count; i++)
        send_param(&args->params[i]);
    receive(&result, sizeof result);
    return &result;
}

static void close_remote(void) {
    if (!finish_child(&worker))
        give_up("the worker", "it failed as it left");
}

machine open_remote(wick_target target, char *const *command) {
    worker = start_child(command, STDERR_FILENO);
    send_bytes(&(request){REQUEST_OPEN, .target = target}, sizeof(request));
    receive(&target, sizeof target);
    return (machine){target, {WICK_CPU, 0}, allocate, release,
                     upload, download,      submit,   close_remote};
}
