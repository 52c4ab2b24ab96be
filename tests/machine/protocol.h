/* What the tests and a worker say to each other. Both are 64-bit and little-endian. */
#ifndef TESTS_MACHINE_PROTOCOL_H
#define TESTS_MACHINE_PROTOCOL_H

#include "machine/machine.h"

enum {
    NAME_BYTES = 32,
    MOST_INTEGERS = 32 /* in a list */
};

typedef enum request_kind {
    REQUEST_OPEN,     /* answered by the target */
    REQUEST_ALLOCATE, /* answered by the address */
    REQUEST_RELEASE,
    REQUEST_UPLOAD,   /* followed by the bytes */
    REQUEST_DOWNLOAD, /* answered by the bytes */
    REQUEST_SUBMIT    /* followed by a call's records, and answered by the outcome */
} request_kind;

typedef struct request {
    request_kind kind;
    wick_target target;
    void *address;
    size_t bytes;
} request;

/* A record for each input, each output and each parameter follows it. */
typedef struct call_record {
    char op[NAME_BYTES];
    manner how;
    size_t input_count, output_count, param_count;
} call_record;

typedef struct tensor_record {
    wick_tensor view;
    char format[NAME_BYTES]; /* empty if it has none */
} tensor_record;

/* A value's pointer means nothing to the worker, so what it points to comes along. */
typedef struct param_record {
    char name[NAME_BYTES];
    wick_value value;
    int64_t integers[MOST_INTEGERS];
} param_record;

#endif
