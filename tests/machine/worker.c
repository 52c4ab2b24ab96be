/* Lends this process's machine to tests in another, over standard input and output.
 * It needs only Wick and the C library, so it can be cross-built or run on bare metal, while the
 * oracle, whose long double is slow to emulate, stays outside. */
#include <stdio.h>
#include <stdlib.h>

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

static void serve_call(const machine *host, request_kind kind) {
    call_record record;
    wick_tensor inputs[CALL_INPUTS];
    wick_param params[CALL_PARAMS];
    receive(&record, sizeof record);
    receive(inputs, record.input_count * sizeof *inputs);
    for (size_t i = 0; i < record.param_count; i++)
        params[i] = (wick_param){record.params[i].name, record.params[i].value};

    wick_args args = {sizeof args, inputs, record.input_count, &record.output,
                      1,           params, record.param_count};
    reply outcome = {0};
    const char *error = kind == REQUEST_CALL ? host->call(record.op, &args)
                                             : host->plan(record.op, &args, &outcome.taken);
    if (error)
        snprintf(outcome.error, sizeof outcome.error, "%s", error);
    answer(&outcome, sizeof outcome);
}

int main(void) {
    request asked;
    receive(&asked, sizeof asked);
    machine host = open_host(asked.target);
    answer(&(reply){.taken.target = host.target}, sizeof(reply));

    while (fread(&asked, sizeof asked, 1, stdin) == 1) {
        switch (asked.kind) {
        case REQUEST_ALLOCATE:
            answer(&(reply){.address = host.allocate(asked.bytes)}, sizeof(reply));
            break;
        case REQUEST_RELEASE: host.release(asked.address, asked.bytes); break;
        case REQUEST_UPLOAD: receive(asked.address, asked.bytes); break;
        case REQUEST_DOWNLOAD: answer(asked.address, asked.bytes); break;
        case REQUEST_CALL:
        case REQUEST_PLAN: serve_call(&host, asked.kind); break;
        default: give_up("worker", "a request is out of place");
        }
    }
    host.close();
    return EXIT_SUCCESS;
}
