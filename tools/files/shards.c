/* Models in several files: shards with an index, split GGUF, and the folders they come in. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "file.h"

/* An index comes from a stranger, so it may name nothing outside its own folder. */
static bool is_below(const char *name) {
    return *name && *name != '/' && strncmp(name, "../", 3) != 0 && !strstr(name, "/../");
}

/* `ranges` has, for each shard that has been read, the first and the end of its tensors. */
static wick_status find_shard(wick_file *file, json_t *ranges, const char *name, json_t **range) {
    *range = json_object_get(ranges, name);
    if (*range)
        return WICK_OK;
    if (!is_below(name))
        return bad_file("the shard " NAME " is outside the index's folder", name);
    const char *slash = strrchr(file->path, '/');
    const int folder = slash ? (int)(slash + 1 - file->path) : 0;
    const char *path = keep_format(file, "%.*s%s", folder, file->path, name);
    const json_int_t first = (json_int_t)file->info.tensor_count;
    WICK_TRY(path ? read_shard(file, path) : no_memory());
    *range = json_pack("[II]", first, (json_int_t)file->info.tensor_count);
    return json_object_set_new(ranges, name, *range) == 0 ? WICK_OK : no_memory();
}

static wick_status read_weight_map(wick_file *file, json_t *map, json_t *ranges) {
    if (!json_is_object(map))
        return bad_file("it is JSON, but has no weight_map, as an index of shards does");
    for (void *at = json_object_iter(map); at; at = json_object_iter_next(map, at)) {
        const char *name = json_object_iter_key(at);
        const char *shard = json_string_value(json_object_iter_value(at));
        json_t *range;
        size_t index;
        if (!shard || strlen(shard) != json_string_length(json_object_iter_value(at)))
            return bad_file("the shard of tensor " NAME " is not a file's name", name);
        WICK_TRY(find_shard(file, ranges, shard, &range));
        if (!look_up(file->entry_indices, name, &index) ||
            (json_int_t)index < json_integer_value(json_array_get(range, 0)) ||
            (json_int_t)index >= json_integer_value(json_array_get(range, 1)))
            return bad_file("the index puts tensor " NAME " in " NAME ", which lacks it", name,
                            shard);
    }
    return WICK_OK;
}

wick_status read_index(wick_file *file, span content) {
    const size_t mark = mark_length(content);
    json_t *index;
    WICK_TRY(parse_json((span){content.data + mark, content.bytes - mark}, "it", &index));
    json_t *ranges = json_object();
    const wick_status status =
        ranges ? read_weight_map(file, json_object_get(index, "weight_map"), ranges) : no_memory();
    json_decref(ranges);
    json_decref(index);
    return status;
}

/* Counts the files in a folder whose names end so, and keeps the path of one. */
static size_t count_files(wick_file *file, DIR *listing, const char *folder, const char *ending,
                          const char **path) {
    size_t count = 0;
    rewinddir(listing);
    for (const struct dirent *item; (item = readdir(listing));)
        if (item->d_name[0] != '.' && has_ending(item->d_name, ending) && count++ == 0)
            *path = keep_format(file, "%s%s%s", folder, has_ending(folder, "/") ? "" : "/",
                                item->d_name);
    return count;
}

wick_status find_in_folder(wick_file *file, const char *folder, const char **path) {
    /* A trainer leaves other .bin and .pt files beside the model, so those come last. */
    static const char *const endings[] = {INDEX_ENDING,        ".safetensors", ".bin.index.json",
                                          "pytorch_model.bin", ".pth",         ".pt"};
    const char *found = NULL;
    DIR *listing = opendir(folder);
    if (!listing)
        return bad_file("%s", strerror(errno));
    size_t count = 0, tried = 0;
    while (count == 0 && tried < COUNT_OF(endings))
        count = count_files(file, listing, folder, endings[tried++], &found);
    closedir(listing);
    if (count == 0)
        return bad_file(
            "it is a folder with 0 .safetensors files, and no index or checkpoint; name a file");
    if (count > 1)
        return bad_file("it is a folder with %zu %s files; name one", count, endings[tried - 1]);
    *path = found;
    return found ? WICK_OK : no_memory();
}

/* 0 if there is no such number. */
static unsigned split_number(const wick_file *file, const char *key) {
    size_t index;
    if (!look_up(file->metadata_indices, key, &index))
        return 0;
    const wick_metadata *item = &file->metadata[index];
    return item->dtype == WICK_U16 && !item->is_array ? *(const uint16_t *)item->data : 0;
}

wick_status read_gguf_parts(wick_file *file) {
    const unsigned count = split_number(file, "split.count");
    char ending[32];
    if (count < 2 || split_number(file, "split.no") != 0)
        return WICK_OK;
    const int length = snprintf(ending, sizeof ending, "-00001-of-%05u.gguf", count);
    if (!has_ending(file->path, ending))
        return bad_file("it is the first of %u parts, so its name must end in %s for the others to "
                        "be found",
                        count, ending);
    const int stem = (int)strlen(file->path) - length;
    for (unsigned part = 2; part <= count; part++) {
        const char *rest = file->path + stem + strlen("-00001");
        const char *path = keep_format(file, "%.*s-%05u%s", stem, file->path, part, rest);
        WICK_TRY(path ? read_shard(file, path) : no_memory());
    }
    return WICK_OK;
}
