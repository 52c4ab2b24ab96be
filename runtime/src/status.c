/* Each thread's error message, the statuses' names and the version. */
#include <string.h>

#include <wick/failure.h>

static _Thread_local char message[WICK_MESSAGE_BYTES];

const char *wick_error_message(void) {
    return message;
}

void wick_set_error_message(const char *text) {
    const size_t length = text ? strnlen(text, sizeof message - 1) : 0;
    if (length > 0)
        memmove(message, text, length);
    message[length] = '\0';
}

const char *wick_status_name(wick_status status) {
    switch (status) {
    case WICK_OK: return "ok";
    case WICK_ERROR_ARGUMENT: return "bad argument";
    case WICK_ERROR_DTYPE: return "bad dtype";
    case WICK_ERROR_SHAPE: return "bad shape";
    case WICK_ERROR_OVERLAP: return "overlap";
    case WICK_ERROR_DATA: return "bad data";
    case WICK_ERROR_NOT_FOUND: return "not found";
    case WICK_ERROR_UNSUPPORTED: return "unsupported";
    case WICK_ERROR_MEMORY: return "out of memory";
    case WICK_ERROR_MODULE: return "bad module";
    case WICK_ERROR_DEVICE: return "device error";
    case WICK_ERROR_FILE: return "file error";
    }
    return "unknown status";
}

const char *wick_version(void) {
    return WICK_VERSION;
}
