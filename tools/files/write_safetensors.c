/* Writing .safetensors, as one file or as shards with their index. */
#include <stdlib.h>
#include <string.h>

#include "codes.h"
#include "types.h"
#include "write.h"

#define DEFAULT_SHARD_BYTES UINT64_C(5000000000)

enum {
    WIDEST = 8
};

/* The tensors of one file. */
typedef struct range {
    size_t first, end;
} range;

static wick_status refuse_text(const char *text) {
    return wick_fail(WICK_ERROR_ARGUMENT, NAME " or its value is not UTF-8", text);
}

/* The widest elements go first, which aligns them all with no gaps. `step` starts as 0. */
static bool next_tensor(const wick_file_contents *contents, range part, size_t *step,
                        size_t *index) {
    const size_t count = part.end - part.first;
    while (*step < 4 * count) {
        const size_t width = (size_t)WIDEST >> *step / count;
        *index = part.first + (*step)++ % count;
        if (wick_dtype_size(contents->tensors[*index].dtype) == width)
            return true;
    }
    return false;
}

static json_t *describe_tensor(const wick_file_contents *contents, size_t index, size_t offset) {
    const wick_tensor *x = &contents->tensors[index];
    const code_type *codes = code_type_of(contents, index);
    json_t *shape = json_array();
    for (int axis = 0; shape && axis < x->rank; axis++) {
        const uint64_t per_byte = codes && axis == x->rank - 1 ? (uint64_t)codes->per_byte : 1;
        const uint64_t length = (uint64_t)x->shape[axis] * per_byte;
        if (json_array_append_new(shape, json_integer((json_int_t)length)) != 0) {
            json_decref(shape);
            return NULL;
        }
    }
    return json_pack("{s:s, s:o, s:[I, I]}", "dtype",
                     codes ? codes->safetensors : names_of(x->dtype)->safetensors, "shape", shape,
                     "data_offsets", (json_int_t)offset,
                     (json_int_t)offset + (json_int_t)stored_bytes(x));
}

static wick_status fill_header(json_t *header, const wick_file_contents *contents, range part) {
    static const char reserved[] = "__metadata__";
    if (contents->metadata_count > 0 && json_object_set_new(header, reserved, json_object()) != 0)
        return no_memory();
    for (size_t i = 0; i < contents->metadata_count; i++) {
        const wick_metadata *item = &contents->metadata[i];
        const wick_string *value = item->data;
        if (json_object_set_new(json_object_get(header, reserved), item->key,
                                json_stringn(value->text, value->length)) != 0)
            return refuse_text(item->key);
    }
    for (size_t step = 0, offset = 0, i; next_tensor(contents, part, &step, &i);) {
        const char *name = contents->names[i];
        if (strcmp(name, reserved) == 0)
            return wick_fail(WICK_ERROR_ARGUMENT, "no tensor may be named %s", reserved);
        if (json_object_set_new(header, name, describe_tensor(contents, i, offset)) != 0)
            return refuse_text(name);
        offset += stored_bytes(&contents->tensors[i]);
    }
    return WICK_OK;
}

/* To be freed. json_dumps would lose part of a key, unnoticed, if its buffer failed to grow. */
static char *dump(const json_t *value, size_t flags) {
    const size_t length = json_dumpb(value, NULL, 0, flags);
    char *text = length ? calloc(length + 1, 1) : NULL;
    if (text && json_dumpb(value, text, length, flags) == length)
        return text;
    free(text);
    return NULL;
}

static wick_status put_header(output *out, const json_t *header) {
    char *text = dump(header, JSON_COMPACT);
    if (!text)
        return no_memory();
    const size_t length = strlen(text), spaces = -length % WIDEST;
    put(out, &(uint64_t){length + spaces}, sizeof(uint64_t));
    put(out, text, length);
    put(out, "       ", spaces);
    free(text);
    if (length + spaces > MOST_JSON_BYTES)
        return bad_file("its header would be past the limit of %d bytes", MOST_JSON_BYTES);
    return WICK_OK;
}

static wick_status write_range(output *out, const wick_file_contents *contents, range part) {
    json_t *header = json_object();
    wick_status status = header ? fill_header(header, contents, part) : no_memory();
    if (status == WICK_OK)
        status = put_header(out, header);
    json_decref(header);
    for (size_t step = 0, i; status == WICK_OK && next_tensor(contents, part, &step, &i);)
        status = put_tensor(out, contents, i);
    return status;
}

wick_status write_safetensors(output *out, const wick_file_contents *contents) {
    return write_range(out, contents, (range){0, contents->tensor_count});
}

static range shard_from(const wick_file_contents *contents, size_t first) {
    const uint64_t most = contents->shard_bytes ? contents->shard_bytes : DEFAULT_SHARD_BYTES;
    range part = {first, first};
    for (uint64_t bytes = 0; part.end < contents->tensor_count; part.end++) {
        bytes += stored_bytes(&contents->tensors[part.end]);
        if (bytes > most && part.end > first)
            break;
    }
    return part;
}

static wick_status write_shard(output **list, const char *path, const wick_file_contents *contents,
                               range part, json_t *map) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    output *out;
    WICK_TRY(begin_output(path, contents, list, &out));
    WICK_TRY(write_range(out, contents, part));
    for (size_t i = part.first; i < part.end; i++)
        if (json_object_set_new(map, contents->names[i], json_string(name)) != 0)
            return refuse_text(name);
    return finish_output(out);
}

static wick_status write_index(output **list, const char *path, const wick_file_contents *contents,
                               json_t *map) {
    json_int_t total = 0;
    for (size_t i = 0; i < contents->tensor_count; i++)
        total += (json_int_t)stored_bytes(&contents->tensors[i]);
    output *out;
    WICK_TRY(begin_output(path, contents, list, &out));
    json_t *index = json_pack("{s:{s:I}, s:O}", "metadata", "total_size", total, "weight_map", map);
    char *text = index ? dump(index, JSON_INDENT(2)) : NULL;
    json_decref(index);
    if (!text)
        return no_memory();
    put(out, text, strlen(text));
    put(out, "\n", 1);
    free(text);
    return finish_output(out);
}

static wick_status write_all(output **list, size_t count, const char *path,
                             const wick_file_contents *contents, json_t *map) {
    const int stem = (int)(strlen(path) - strlen(INDEX_ENDING));
    range part = {0, 0};
    for (size_t i = 0; i < count; i++) {
        char *shard;
        if (asprintf(&shard, "%.*s-%05zu-of-%05zu.safetensors", stem, path, i + 1, count) < 0)
            return no_memory();
        part = shard_from(contents, part.end);
        const wick_status status = write_shard(list, shard, contents, part, map);
        free(shard);
        WICK_TRY(status);
    }
    return write_index(list, path, contents, map);
}

wick_status write_shards(output **list, const char *path, const wick_file_contents *contents) {
    size_t count = 0;
    for (size_t first = 0; first < contents->tensor_count; count++)
        first = shard_from(contents, first).end;
    json_t *map = json_object();
    const wick_status status = map ? write_all(list, count, path, contents, map) : no_memory();
    json_decref(map);
    return status;
}
