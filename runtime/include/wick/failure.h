/* Failing with a message, and building text. Programs don't need this: it is for Wick's own
 * libraries, each of which links the CMake target wick_failure. */
#ifndef WICK_FAILURE_H
#define WICK_FAILURE_H

#include <wick/tensor.h>

enum {
    WICK_MESSAGE_BYTES = 1024
};

#define WICK_PRINTF(position) __attribute__((format(printf, (position), (position) + 1)))

/* Sets this thread's message, which may itself be among the arguments. */
__attribute__((cold)) WICK_PRINTF(1) void wick_set_message(const char *format, ...);

#define wick_fail(status, ...) (wick_set_message(__VA_ARGS__), (status))

/* Puts "who: " before the message of a failure, and passes the status on. */
#define wick_blame(who, status) wick_fail((status), "%s: %s", (who), wick_error_message())

#define WICK_TRY(expression)                                                                       \
    do {                                                                                           \
        const wick_status tried = (expression);                                                    \
        if (__builtin_expect(tried != WICK_OK, 0))                                                 \
            return tried;                                                                          \
    } while (0)

/* Refuses a null pointer, naming the function and the argument. */
#define WICK_NEED(pointer)                                                                         \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return wick_fail(WICK_ERROR_ARGUMENT, "%s: %s is null", __func__, #pointer);           \
    } while (0)

/* Whether there is an op, a format or a module, and this runtime can read it. */
#define WICK_IS_CURRENT(pointer) ((pointer) && (pointer)->abi_version == WICK_ABI_VERSION)

/* Refuses one that is not. */
#define WICK_NEED_CURRENT(pointer)                                                                 \
    do {                                                                                           \
        WICK_NEED(pointer);                                                                        \
        if (!WICK_IS_CURRENT(pointer))                                                             \
            return wick_refuse_outdated(__func__, #pointer);                                       \
    } while (0)

#define wick_refuse_outdated(who, what)                                                            \
    wick_fail(WICK_ERROR_MODULE,                                                                   \
              "%s: the %s was built for another ABI version than that of Wick " WICK_VERSION       \
              "; rebuild it with `wick build` or wick_add_ops, and link again",                    \
              (who), (what))

/* Text that is cut off at `capacity`, while `length` goes on counting. */
typedef struct wick_text {
    char *data;
    size_t capacity, length;
} wick_text;

WICK_PRINTF(2) void wick_append(wick_text *text, const char *format, ...);

typedef struct wick_shape_text {
    char text[WICK_MAX_RANK * 22 + 4];
} wick_shape_text;

/* Such as "[2, 3]". */
wick_shape_text wick_format_shape(int rank, const int64_t *sizes);

/* Size-tagged structs. The caller's may be shorter than ours, if it was built against an earlier
 * version; or longer, which is accepted as long as the fields that we don't know are zero. */
wick_status wick_read_sized(const char *who, void *ours, size_t size, const void *theirs);
wick_status wick_write_sized(const char *who, void *theirs, const void *ours, size_t size);

#endif
