/* Statuses, error messages and the library's version. */
#ifndef WICK_STATUS_H
#define WICK_STATUS_H

#define WICK_VERSION "0.1.0"

#if defined(__GNUC__)
#define WICK_API __attribute__((visibility("default")))
#else
#define WICK_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* What a function returns. A call refused for its arguments has written nothing. */
typedef enum wick_status {
    WICK_OK = 0,
    WICK_ERROR_ARGUMENT = 1,    /* a null pointer, a wrong count, a parameter that doesn't fit */
    WICK_ERROR_DTYPE = 2,       /* the op has no kernel for these dtypes */
    WICK_ERROR_SHAPE = 3,       /* a bad rank, size or axis; shapes that don't go together */
    WICK_ERROR_OVERLAP = 4,     /* an output shares memory with itself or another operand */
    WICK_ERROR_DATA = 5,        /* found in the elements: the output may be partly written */
    WICK_ERROR_NOT_FOUND = 6,   /* no op, dtype or target has that name */
    WICK_ERROR_UNSUPPORTED = 7, /* valid, but not in this build or on this machine */
    WICK_ERROR_MEMORY = 8,      /* an allocation failed */
    WICK_ERROR_MODULE = 9,      /* not a module, or one built for another ABI version */
    WICK_ERROR_DEVICE = 10,     /* a GPU or its driver is missing or has failed */
    WICK_ERROR_FILE = 11        /* a file cannot be read or written, or is not what it should be */
} wick_status;

/* Why the calling thread's last failed call failed: the op, the operand and the cause.
 * The text stays until another call fails on this thread. */
WICK_API const char *wick_error_message(void);

/* Replaces that text with a copy of `text`, for a library or a callback that fails as Wick does. */
WICK_API void wick_set_error_message(const char *text);

/* A status in a word or two, such as "bad shape". */
WICK_API const char *wick_status_name(wick_status status);

/* The version of the library in use, which may be later than this header's WICK_VERSION. */
WICK_API const char *wick_version(void);

#ifdef __cplusplus
}
#endif
#endif
