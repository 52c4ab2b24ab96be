/* Reading what torch.save writes: a zip archive, or before PyTorch 1.6 several pickles in a row. */
#include "checkpoint.h"

#include <stdio.h>
#include <string.h>

#include "archive.h"

enum {
    MOST_PICKLE_BYTES = 100 * 1000 * 1000,
    MOST_FOLDER_BYTES = 1024,
    LEGACY_PRELUDES = 3 /* pickles of a magic number, a version, and facts about the machine */
};

typedef struct key_text {
    char text[MOST_STORAGE_KEY_BYTES + 1];
} key_text;

static key_text text_of_key(span key) {
    key_text made = {""};
    memcpy(made.text, key.data, key.bytes < sizeof made.text ? key.bytes : sizeof made.text - 1);
    return made;
}

/* Archives */

/* All members are in one folder, of any name. */
static span folder_of(const archive *whole) {
    const char *name = zip_get_name(whole->zip, 0, 0), *slash = name ? strchr(name, '/') : NULL;
    const size_t bytes = slash && slash - name < MOST_FOLDER_BYTES ? (size_t)(slash + 1 - name) : 0;
    return (span){(const uint8_t *)(bytes ? name : ""), bytes};
}

/* -1 if there is none. */
static zip_int64_t index_of(const archive *whole, span folder, const char *name, const char *key) {
    char path[MOST_FOLDER_BYTES + MOST_STORAGE_KEY_BYTES + 32];
    snprintf(path, sizeof path, "%.*s%s%s", (int)folder.bytes, (const char *)folder.data, name,
             key);
    return zip_name_locate(whole->zip, path, 0);
}

bool is_checkpoint(const archive *whole) {
    return index_of(whole, folder_of(whole), "data.pkl", "") >= 0;
}

static wick_status open_storage(wick_file *file, storage *found) {
    zip_stat_t about;
    WICK_TRY(describe_member(file, found->member, &about, &found->problem));
    found->content.bytes = about.size;
    return found->problem ? WICK_OK : locate_member(found->member, &about, &found->content.data);
}

static wick_status find_member(checkpoint *source, const char *name, const char *key,
                               storage *found) {
    archive *whole = source->file->archive;
    const zip_int64_t index = index_of(whole, source->folder, name, key);
    *found = (storage){.member = {whole, (size_t)index, 0}};
    const wick_status status =
        index < 0 ? bad_file("the archive lacks it") : open_storage(source->file, found);
    return status == WICK_OK
               ? status
               : wick_fail(status, "member '%s%s': %s", name, key, wick_error_message());
}

static wick_status read_member(checkpoint *source, const char *name, span *content) {
    storage found;
    WICK_TRY(find_member(source, name, "", &found));
    *content = found.content;
    if (found.problem)
        return bad_file("member '%s' %s", name, found.problem);
    if (content->bytes > MOST_PICKLE_BYTES)
        return bad_file("member '%s' has %zu bytes, and the limit is %d", name, content->bytes,
                        MOST_PICKLE_BYTES);
    if (content->data)
        return WICK_OK;
    void *copy;
    content->data = copy = keep(source->file, content->bytes);
    return copy ? unzip_member(found.member, copy, content->bytes) : no_memory();
}

static wick_status read_byte_order(checkpoint *source) {
    span order;
    if (index_of(source->file->archive, source->folder, "byteorder", "") < 0)
        return WICK_OK;
    WICK_TRY(read_member(source, "byteorder", &order));
    source->is_big_endian = is_text(order, "big");
    return source->is_big_endian || is_text(order, "little")
               ? WICK_OK
               : bad_file("its byte order is '%.*s', not little or big", SHOWN(order));
}

static wick_status read_archive(checkpoint *source, value **root) {
    source->folder = folder_of(source->file->archive);
    if (index_of(source->file->archive, source->folder, "constants.pkl", "") >= 0)
        return wick_fail(WICK_ERROR_UNSUPPORTED,
                         "it is a TorchScript program, whose tensors only its code names; save "
                         "torch.jit.load(path).state_dict() with torch.save");
    WICK_TRY(read_byte_order(source));
    WICK_TRY(read_member(source, "data.pkl", &source->reader.rest));
    return unpickle(&source->reader, root);
}

/* The legacy format, in which each storage follows the pickles as its length and its elements */

/* Until a storage has its place, `places` has the size of its elements. */
static wick_status note_sizes(checkpoint *source) {
    const value_list storages = source->reader.storages;
    for (size_t i = 0; i < storages.count; i++) {
        value *const *id = storages.at[i]->items.at;
        if (json_object_set_new_nocheck(source->places, text_of_key(id[STORAGE_KEY]->text).text,
                                        json_integer((json_int_t)id[STORAGE_CLASS]->type->size)))
            return no_memory();
    }
    return WICK_OK;
}

static wick_status place_storage(checkpoint *source, const value *key, size_t *offset) {
    const key_text name = text_of_key(key->kind == VALUE_STRING ? key->text : source->folder);
    const size_t size = (size_t)json_integer_value(json_object_get(source->places, name.text));
    uint64_t length = UINT64_MAX;
    if (size == 0)
        return bad_file("it is damaged: it lists the storage '%s' twice, or never uses it",
                        name.text);
    if (source->data.bytes - *offset >= sizeof length) {
        memcpy(&length, source->data.data + *offset, sizeof length);
        *offset += sizeof length;
    }
    if (length > (source->data.bytes - *offset) / size)
        return bad_file("it is truncated: it ends in the storage '%s'", name.text);
    const size_t bytes = length * size;
    json_t *place = json_pack("[II]", (json_int_t)*offset, (json_int_t)bytes);
    *offset += bytes;
    return json_object_set_new_nocheck(source->places, name.text, place) ? no_memory() : WICK_OK;
}

static wick_status read_legacy(checkpoint *source, span content, value **root) {
    value *keys;
    source->reader.rest = content;
    for (int i = 0; i < LEGACY_PRELUDES + 1; i++)
        WICK_TRY(unpickle(&source->reader, root));
    WICK_TRY(unpickle(&source->reader, &keys));
    if (!is_sequence(keys))
        return bad_file("it is damaged: it has no list of its storages");
    source->data = source->reader.rest;
    WICK_TRY((source->places = json_object()) ? note_sizes(source) : no_memory());
    for (size_t i = 0, offset = 0; i < keys->items.count; i++)
        WICK_TRY(place_storage(source, keys->items.at[i], &offset));
    return WICK_OK;
}

wick_status find_storage(checkpoint *source, span key, storage *found) {
    const key_text name = text_of_key(key);
    if (!source->places)
        return find_member(source, "data/", name.text, found);
    json_int_t offset, bytes;
    if (json_unpack(json_object_get(source->places, name.text), "[II]", &offset, &bytes) != 0)
        return bad_file("it is damaged: it lacks the storage '%s'", name.text);
    *found = (storage){.content = {source->data.data + offset, (size_t)bytes}};
    return WICK_OK;
}

wick_status read_checkpoint(wick_file *file, span content) {
    checkpoint source = {.file = file, .folder = {(const uint8_t *)"", 0}};
    value *root = NULL;
    wick_status status =
        *content.data == 'P' ? read_archive(&source, &root) : read_legacy(&source, content, &root);
    if (status == WICK_OK)
        status = add_contents(&source, root);
    json_decref(source.places);
    free_values(&source.reader);
    return status;
}
