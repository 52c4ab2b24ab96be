/* wick_file_write: checking that a format can hold the contents, and choosing its writer. */
#include "write.h"

#include <stdlib.h>
#include <string.h>

#include "codes.h"
#include "types.h"

#define bad_contents(...) ((wick_status)wick_fail(WICK_ERROR_ARGUMENT, __VA_ARGS__))

static wick_status check_new(json_t *seen, const char *what, const char *name) {
    if (!name)
        return bad_contents("a %s is null", what);
    if (json_object_get(seen, name))
        return bad_contents("the %s " NAME " is there twice", what, name);
    return json_object_set_new_nocheck(seen, name, json_null()) == 0 ? WICK_OK : no_memory();
}

static wick_status check_format(wick_file_type type, const char *name, const wick_tensor *x) {
    wick_format_info format = {.size = sizeof format};
    WICK_TRY(wick_quantized_bytes(x->format, x->rank, x->shape, &(size_t){0}));
    WICK_TRY(wick_format_describe(x->format, &format));
    if (format.columns)
        return wick_fail(WICK_ERROR_DTYPE,
                         "tensor " NAME " has a column map, which .%s cannot hold; dequantize it",
                         name, wick_file_type_name(type));
    const wick_format *builtin;
    if (format.gguf_type < 0 && wick_find_format(format.name, &builtin) == WICK_OK &&
        builtin == x->format)
        return wick_fail(WICK_ERROR_DTYPE,
                         "tensor " NAME " is %s, which files hold only as a checkpoint's parts; "
                         "write those, or dequantize it",
                         name, format.name);
    if (type != WICK_FILE_GGUF)
        return wick_fail(WICK_ERROR_DTYPE, "tensor " NAME " is %s, which only .gguf can hold", name,
                         format.name);
    if (format.gguf_type < 0 || gguf_tensor_dtype((uint32_t)format.gguf_type))
        return wick_fail(WICK_ERROR_DTYPE,
                         "tensor " NAME " is %s, which has no number of its own in GGUF; declare "
                         "one, as in gguf = 200",
                         name, format.name);
    return WICK_OK;
}

static wick_status check_tensor(wick_file_type type, const char *name, const wick_tensor *x) {
    const dtype_names *names = names_of(x->dtype);
    const int64_t count = wick_element_count(x);
    if (!names->dtype || count < 0 || count > INT64_MAX / 16)
        return bad_contents("tensor " NAME " has no valid dtype and shape", name);
    if (x->device.type != WICK_CPU)
        return bad_contents("tensor " NAME " is on a GPU; copy it to the CPU first", name);
    if (x->format)
        return check_format(type, name, x);
    if (type == WICK_FILE_SAFETENSORS ||
        (type == WICK_FILE_GGUF ? names->gguf_tensor >= 0 : *names->npy != '\0'))
        return WICK_OK;
    return wick_fail(WICK_ERROR_DTYPE,
                     "tensor " NAME " is %s, which .%s cannot hold; use .safetensors, or cast it",
                     name, wick_dtype_name(x->dtype), wick_file_type_name(type));
}

const code_type *code_type_of(const wick_file_contents *contents, size_t index) {
    const char *name = contents->code_types ? contents->code_types[index] : NULL;
    return name ? find_code_type(name) : NULL;
}

static wick_status check_codes(const wick_file_contents *contents, size_t index, const char *name) {
    const code_type *type = code_type_of(contents, index);
    const wick_tensor *x = &contents->tensors[index];
    if (!type || x->dtype != WICK_U8 || (x->rank == 0 && type->per_byte > 1))
        return bad_contents("tensor " NAME " must be the u8 codes of f8e8m0, or rows of f4e2m1",
                            name);
    if (contents->type != WICK_FILE_SAFETENSORS)
        return wick_fail(WICK_ERROR_DTYPE,
                         "tensor " NAME " is %s, which only .safetensors can hold", name,
                         type->name);
    return WICK_OK;
}

static wick_status check_tensors(const wick_file_contents *contents, json_t *seen) {
    const bool is_npy = contents->type == WICK_FILE_NPY;
    if (is_npy && contents->tensor_count != 1)
        return bad_contents(".npy holds one tensor, not %zu; use .npz", contents->tensor_count);
    if (contents->tensor_count > 0 && (!contents->tensors || (!contents->names && !is_npy)))
        return bad_contents("the tensors or their names are null");
    for (size_t i = 0; i < contents->tensor_count; i++) {
        const char *name = contents->names ? contents->names[i] : "array";
        WICK_TRY(check_new(seen, "name", name));
        if (contents->code_types && contents->code_types[i])
            WICK_TRY(check_codes(contents, i, name));
        if (!copied_entry(contents, i))
            WICK_TRY(check_tensor(contents->type, name, &contents->tensors[i]));
    }
    return WICK_OK;
}

static wick_status check_item(wick_file_type type, const wick_metadata *item) {
    const bool is_string = item->kind == WICK_METADATA_STRING;
    const wick_string *strings = item->data;
    bool is_valid = (item->is_array || item->count == 1) && (item->data || item->count == 0);
    for (size_t i = 0; is_valid && is_string && i < item->count; i++)
        is_valid = strings[i].text != NULL;
    if (item->kind == WICK_METADATA_NUMBER)
        is_valid &= names_of(item->dtype)->gguf_value >= 0;
    else if (!is_string)
        is_valid &= item->kind == WICK_METADATA_NESTED && item->is_array;
    if (!is_valid)
        return bad_contents("the metadata " NAME " has a wrong kind, dtype, count or data",
                            item->key);
    if (type == WICK_FILE_GGUF || (type == WICK_FILE_SAFETENSORS && is_string && !item->is_array))
        return WICK_OK;
    return bad_contents(".%s cannot hold the metadata " NAME, wick_file_type_name(type), item->key);
}

/* The caller's items may be of another size than ours. */
static wick_status copy_metadata(wick_file_contents *contents, wick_metadata *items, json_t *seen) {
    const char *theirs = (const char *)contents->metadata;
    for (size_t i = 0; i < contents->metadata_count; i++) {
        WICK_TRY(wick_read_sized("metadata", &items[i], sizeof *items, theirs));
        WICK_TRY(check_new(seen, "key", items[i].key));
        WICK_TRY(check_item(contents->type, &items[i]));
        theirs += items[i].size;
    }
    contents->metadata = items;
    return WICK_OK;
}

static wick_status write_one(output **list, const char *path, const wick_file_contents *contents) {
    static wick_status (*const writers[])(output *, const wick_file_contents *) = {
        [WICK_FILE_NPY] = write_npy,
        [WICK_FILE_NPZ] = write_npz,
        [WICK_FILE_SAFETENSORS] = write_safetensors,
        [WICK_FILE_GGUF] = write_gguf};
    output *out;
    WICK_TRY(begin_output(path, contents, list, &out));
    WICK_TRY(writers[contents->type](out, contents));
    return finish_output(out);
}

static wick_status write_checked(output **list, const char *path, wick_file_contents contents,
                                 wick_metadata *items, json_t *seen) {
    contents.type = contents.type ? contents.type : wick_file_type_of_path(path);
    if (!wick_file_type_name(contents.type))
        return bad_contents(
            "give a type, or a name that ends in .npy, .npz, .safetensors or .gguf");
    if (contents.type == WICK_FILE_PT)
        return bad_contents("Wick reads .pt files, but doesn't write them; use .safetensors");
    WICK_TRY(check_tensors(&contents, seen));
    json_object_clear(seen);
    WICK_TRY(copy_metadata(&contents, items, seen));
    return contents.type == WICK_FILE_SAFETENSORS && has_ending(path, INDEX_ENDING)
               ? write_shards(list, path, &contents)
               : write_one(list, path, &contents);
}

static wick_status draft_file(output **list, const char *path, const wick_file_contents *contents) {
    static const char who[] = "wick_file_write";
    wick_file_contents ours;
    if (!path)
        return bad_contents("%s: path is null", who);
    WICK_TRY(wick_read_sized(who, &ours, sizeof ours, contents));
    errno = 0;
    wick_metadata *items = calloc(ours.metadata_count ? ours.metadata_count : 1, sizeof *items);
    json_t *seen = json_object();
    const wick_status status =
        items && seen ? write_checked(list, path, ours, items, seen) : no_memory();
    json_decref(seen);
    free(items);
    return blame_path(path, status);
}

wick_status wick_file_write_several(const char *const *paths,
                                    const wick_file_contents *const *contents, size_t count) {
    WICK_NEED(paths);
    WICK_NEED(contents);
    output *list = NULL;
    wick_status status = WICK_OK;
    for (size_t i = 0; status == WICK_OK && i < count; i++)
        status = draft_file(&list, paths[i], contents[i]);
    return end_outputs(list, status);
}

wick_status wick_file_write(const char *path, const wick_file_contents *contents) {
    return wick_file_write_several(&path, &contents, 1);
}
