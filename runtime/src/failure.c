/* Building messages, and the checks on size-tagged structs. It uses only the public API. */
#include <wick/failure.h>

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    LARGEST_STRUCT = 4096
};

void wick_set_message(const char *format, ...) {
    char fresh[WICK_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh, sizeof fresh, format, arguments);
    va_end(arguments);
    wick_set_error_message(fresh);
}

void wick_append(wick_text *text, const char *format, ...) {
    const size_t room = text->length < text->capacity ? text->capacity - text->length : 0;
    va_list arguments;
    va_start(arguments, format);
    const int added = vsnprintf(room ? text->data + text->length : NULL, room, format, arguments);
    va_end(arguments);
    text->length += added > 0 ? (size_t)added : 0;
}

wick_shape_text wick_format_shape(int rank, const int64_t *sizes) {
    wick_shape_text shape;
    wick_text text = {shape.text, sizeof shape.text, 0};
    wick_append(&text, "[");
    for (int axis = 0; axis < rank; axis++)
        wick_append(&text, "%s%" PRId64, axis ? ", " : "", sizes[axis]);
    wick_append(&text, "]");
    return shape;
}

static wick_status their_size(const char *who, const void *theirs, size_t *size) {
    if (!theirs)
        return wick_fail(WICK_ERROR_ARGUMENT, "%s: the pointer to its struct is null", who);
    memcpy(size, theirs, sizeof *size);
    if (*size < sizeof *size || *size > LARGEST_STRUCT || *size % sizeof(int32_t))
        return wick_fail(WICK_ERROR_ARGUMENT,
                         "%s: the struct's size field is %zu; set it to the struct's sizeof", who,
                         *size);
    return WICK_OK;
}

wick_status wick_read_sized(const char *who, void *ours, size_t size, const void *theirs) {
    size_t given;
    WICK_TRY(their_size(who, theirs, &given));
    for (size_t i = size; i < given; i++)
        if (((const char *)theirs)[i])
            return wick_fail(WICK_ERROR_UNSUPPORTED,
                             "%s: the struct, of size %zu, sets a field that Wick %s doesn't know",
                             who, given, WICK_VERSION);
    if (given < size)
        memset(ours, 0, size);
    memcpy(ours, theirs, given < size ? given : size);
    return WICK_OK;
}

wick_status wick_write_sized(const char *who, void *theirs, const void *ours, size_t size) {
    size_t given;
    WICK_TRY(their_size(who, theirs, &given));
    memset(theirs, 0, given);
    memcpy(theirs, ours, given < size ? given : size);
    memcpy(theirs, &given, sizeof given);
    return WICK_OK;
}
