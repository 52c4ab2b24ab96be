/* The machine that is a worker process, usually under an emulator. */
#include <unistd.h>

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

static const reply *receive_reply(void) {
    static reply last;
    receive(&last, sizeof last);
    return &last;
}

static void *allocate(size_t bytes) {
    send_request(REQUEST_ALLOCATE, NULL, bytes);
    return receive_reply()->address;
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

static const char *send_call(request_kind kind, const char *op, const wick_args *args,
                             route *taken) {
    call_record record = {.input_count = args->input_count,
                          .param_count = args->param_count,
                          .output = args->outputs[0]};
    snprintf(record.op, NAME_BYTES, "%s", op);
    for (size_t i = 0; i < args->param_count; i++) {
        snprintf(record.params[i].name, NAME_BYTES, "%s", args->params[i].name);
        record.params[i].value = args->params[i].value;
    }
    send_request(kind, NULL, 0);
    send_bytes(&record, sizeof record);
    send_bytes(args->inputs, args->input_count * sizeof *args->inputs);
    const reply *outcome = receive_reply();
    *taken = outcome->taken;
    return outcome->error[0] ? outcome->error : NULL;
}

static const char *call(const char *op, const wick_args *args) {
    return send_call(REQUEST_CALL, op, args, &(route){0});
}

static const char *plan(const char *op, const wick_args *args, route *taken) {
    return send_call(REQUEST_PLAN, op, args, taken);
}

static void close_remote(void) {
    if (!finish_child(&worker))
        give_up("the worker", "it failed as it left");
}

machine open_remote(wick_target target, char *const *command) {
    worker = start_child(command, STDERR_FILENO);
    send_bytes(&(request){REQUEST_OPEN, .target = target}, sizeof(request));
    target = receive_reply()->taken.target;
    return (machine){target,   {WICK_CPU, 0}, allocate, release,     upload,
                     download, call,          plan,     close_remote};
}
