/* The memory of a pickle's values, and its limit. */
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "pickle.h"

enum {
    CHUNK_BYTES = 1 << 16,
    FREE_BYTES = 1 << 20, /* what any pickle may spend */
    MOST_GROWTH = 256,    /* and what each of its bytes adds to that */
    MOST_SPENT = 1 << 30
};

typedef struct chunk {
    struct chunk *earlier;
    size_t used, bytes;
    alignas(value) char memory[];
} chunk;

wick_status spend(unpickler *reader, size_t bytes) {
    const size_t earned = FREE_BYTES + MOST_GROWTH * reader->read;
    if (bytes > MOST_SPENT - reader->spent)
        return bad_file("its pickle stands for more than the limit of %d bytes", MOST_SPENT);
    reader->spent += bytes;
    if (reader->spent > earned)
        return bad_file("its pickle stands for more than %d times its size, which is the limit",
                        MOST_GROWTH);
    return WICK_OK;
}

wick_status reserve(unpickler *reader, size_t bytes, void **memory) {
    bytes += -bytes % alignof(value);
    WICK_TRY(spend(reader, bytes));
    chunk *last = reader->chunks;
    if (!last || bytes > last->bytes - last->used) {
        const size_t room = bytes > CHUNK_BYTES ? bytes : CHUNK_BYTES;
        if (!(last = malloc(sizeof *last + room)))
            return no_memory();
        *last = (chunk){reader->chunks, 0, room};
        reader->chunks = last;
    }
    *memory = last->memory + last->used;
    last->used += bytes;
    return WICK_OK;
}

void free_values(unpickler *reader) {
    for (chunk *last; (last = reader->chunks); free(last))
        reader->chunks = last->earlier;
}

wick_status new_value(unpickler *reader, value content, value **made) {
    void *memory;
    WICK_TRY(reserve(reader, sizeof content, &memory));
    *made = memcpy(memory, &content, sizeof content);
    return WICK_OK;
}

wick_status append_values(unpickler *reader, value_list *list, value *const *more, size_t count) {
    if (count == 0)
        return WICK_OK;
    if (count > list->capacity - list->count) {
        const size_t capacity = 2 * list->count + count;
        void *grown;
        WICK_TRY(reserve(reader, capacity * sizeof(value *), &grown));
        if (list->count > 0)
            memcpy(grown, (const void *)list->at, list->count * sizeof(value *));
        *list = (value_list){(value **)grown, list->count, capacity};
    }
    memcpy((void *)(list->at + list->count), (const void *)more, count * sizeof(value *));
    list->count += count;
    return WICK_OK;
}

bool is_sequence(const value *x) {
    return x->kind == VALUE_TUPLE || x->kind == VALUE_LIST;
}
