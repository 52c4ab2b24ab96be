/* What the tests and a worker say to each other. Both are 64-bit and little-endian. */
#ifndef TESTS_MACHINE_PROTOCOL_H
#define TESTS_MACHINE_PROTOCOL_H

#include "machine/machine.h"

enum {
    NAME_BYTES = 32,
    CALL_INPUTS = 8,
    CALL_PARAMS = 8
};

typedef enum request_kind {
    REQUEST_OPEN,     /* answered by a reply */
    REQUEST_ALLOCATE, /* answered by a reply */
    REQUEST_RELEASE,
    REQUEST_UPLOAD,   /* followed by the bytes */
    REQUEST_DOWNLOAD, /* answered by the bytes */
    REQUEST_CALL,     /* followed by a call_record and its tensors, and answered by a reply */
    REQUEST_PLAN      /* likewise */
} request_kind;

typedef struct request {
    request_kind kind;
    wick_target target;
    void *address;
    size_t bytes;
} request;

typedef struct call_record {
    char op[NAME_BYTES];
    size_t input_count, param_count;
    struct {
        char name[NAME_BYTES];
        wick_value value;
    } params[CALL_PARAMS];
    wick_tensor output;
} call_record;

typedef struct reply {
    void *address;
    route taken;     /* after REQUEST_OPEN, only its target */
    char error[232]; /* empty if all went well */
} reply;

#endif
