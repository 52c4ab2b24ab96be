/* JSON as a tree that C can walk. Every getter takes null, so that look-ups can be chained. */
#ifndef TOOLS_TRACE_JSON_H
#define TOOLS_TRACE_JSON_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef enum json_kind {
    JSON_IS_NULL,
    JSON_IS_FLAG,
    JSON_IS_NUMBER,
    JSON_IS_TEXT,
    JSON_IS_LIST,
    JSON_IS_OBJECT
} json_kind;

typedef struct json {
    json_kind kind;
    const char *key; /* empty outside an object */
    const char *text;
    double number;                   /* a flag's is 0 or 1 */
    const struct json *first, *next; /* its first member, and the one after itself */
} json;

/* Room for one tree, which parsing again reuses. Start from all zeros. */
typedef struct json_store {
    void *memory;
    size_t bytes;
} json_store;

/* Null if the text is not JSON. */
const json *parse_json(json_store *store, const char *text, size_t length);

static inline const json *first_of(const json *value) {
    return value ? value->first : NULL;
}

static inline const json *member(const json *object, const char *key) {
    const json *value = first_of(object);
    while (value && (*value->key != *key || strcmp(value->key, key) != 0))
        value = value->next;
    return value;
}

/* Null if there is no such text. */
static inline const char *text_at(const json *object, const char *key) {
    const json *value = member(object, key);
    return value ? value->text : NULL;
}

static inline const char *text_or(const json *object, const char *key, const char *otherwise) {
    const char *text = text_at(object, key);
    return text ? text : otherwise;
}

/* NaN if there is no such number. */
static inline double number_at(const json *object, const char *key) {
    const json *value = member(object, key);
    return value && value->kind == JSON_IS_NUMBER ? value->number : (double)NAN;
}

/* 0 if there is no such number, or it is negative or infinite. */
static inline double amount_at(const json *object, const char *key) {
    const double number = number_at(object, key);
    return isfinite(number) && number > 0 ? number : 0;
}

static inline bool flag_at(const json *object, const char *key) {
    const json *value = member(object, key);
    return value && value->kind == JSON_IS_FLAG && value->number != 0;
}

#define FOR_MEMBERS(value, parent)                                                                 \
    for (const json *(value) = first_of(parent); (value); (value) = (value)->next)

#endif
