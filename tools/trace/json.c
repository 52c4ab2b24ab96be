/* Building a tree from what yajl parses, in one block of memory. */
#include "json.h"

#include <stdint.h>
#include <stdlib.h>

#include <yajl/yajl_parse.h>

#include "command.h"

enum {
    DEEPEST = 32,
    EXACT_DIGITS = 15
};

typedef struct builder {
    json *free_value;
    char *free_text;
    const char *key;
    const json **links[DEEPEST]; /* where each open list or object takes its next member */
    int depth;
} builder;

static json *add_value(builder *tree, json_kind kind) {
    json *value = tree->free_value++;
    *value = (json){.kind = kind, .key = tree->key};
    *tree->links[tree->depth] = value;
    tree->links[tree->depth] = &value->next;
    tree->key = "";
    return value;
}

static const char *add_text(builder *tree, const void *text, size_t length) {
    char *copy = memcpy(tree->free_text, text, length);
    copy[length] = '\0';
    tree->free_text += length + 1;
    return copy;
}

static int on_null(void *tree) {
    add_value(tree, JSON_IS_NULL);
    return true;
}

static int on_flag(void *tree, int flag) {
    add_value(tree, JSON_IS_FLAG)->number = flag;
    return true;
}

/* Nearly all are short and plain, and strtod would take a quarter of the time. */
static int on_number(void *tree, const char *text, size_t length) {
    int64_t digits = 0, scale = 0;
    bool is_plain = length <= EXACT_DIGITS;
    for (size_t i = 0; is_plain && i < length; i++) {
        is_plain = text[i] == '.' || (text[i] >= '0' && text[i] <= '9');
        scale = text[i] == '.' ? 1 : scale * 10;
        digits = text[i] == '.' ? digits : digits * 10 + (text[i] - '0');
    }
    add_value(tree, JSON_IS_NUMBER)->number = is_plain
                                                  ? (double)digits / (double)(scale ? scale : 1)
                                                  : strtod(add_text(tree, text, length), NULL);
    return true;
}

static int on_text(void *tree, const unsigned char *text, size_t length) {
    add_value(tree, JSON_IS_TEXT)->text = add_text(tree, text, length);
    return true;
}

static int on_key(void *state, const unsigned char *text, size_t length) {
    builder *tree = state;
    tree->key = add_text(tree, text, length);
    return true;
}

static int open_value(builder *tree, json_kind kind) {
    json *value = add_value(tree, kind);
    if (++tree->depth == DEEPEST)
        return false;
    tree->links[tree->depth] = &value->first;
    return true;
}

static int on_object(void *tree) {
    return open_value(tree, JSON_IS_OBJECT);
}

static int on_list(void *tree) {
    return open_value(tree, JSON_IS_LIST);
}

static int on_close(void *state) {
    builder *tree = state;
    tree->depth--;
    return true;
}

static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                         .yajl_boolean = on_flag,
                                         .yajl_number = on_number,
                                         .yajl_string = on_text,
                                         .yajl_start_map = on_object,
                                         .yajl_map_key = on_key,
                                         .yajl_end_map = on_close,
                                         .yajl_start_array = on_list,
                                         .yajl_end_array = on_close};

const json *parse_json(json_store *store, const char *text, size_t length) {
    /* Every value takes two characters, with its comma, but for lists that are never closed. */
    const size_t most_values = length / 2 + DEEPEST + 1;
    const size_t bytes = most_values * sizeof(json) + length + 1;
    if (bytes > store->bytes) {
        free(store->memory);
        *store = (json_store){allocate(bytes, 1), bytes};
    }
    const json *root = NULL;
    builder tree = {
        store->memory, (char *)store->memory + most_values * sizeof(json), "", {&root}, 0};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &tree);
    yajl_config(parser, yajl_dont_validate_strings, 1);
    const bool is_json =
        yajl_parse(parser, (const unsigned char *)text, length) == yajl_status_ok &&
        yajl_complete_parse(parser) == yajl_status_ok;
    yajl_free(parser);
    return is_json ? root : NULL;
}
