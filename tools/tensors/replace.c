/* What the outputs of wick run may take the place of. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "output.h"
#include "process.h"
#include "tensors.h"

static bool is_from(const named_tensor *input, const char *path) {
    return input->file && is_same_file(path, wick_file_path(input->file, 0));
}

/* The input that an output would replace, or null. */
static const wick_file *find_input(const char *path, const named_tensor *inputs, size_t count) {
    for (const named_tensor *input = inputs; input < inputs + count; input++)
        if (is_from(input, path))
            return input->file;
    return NULL;
}

static bool is_named(const char *path, const char *name, const named_tensor *inputs, size_t count) {
    for (const named_tensor *input = inputs; input < inputs + count; input++)
        if (is_from(input, path) && (!input->name || strcmp(input->name, name) == 0))
            return true;
    return false;
}

static bool replace_input(const char *path, const wick_file *file, const named_tensor *inputs,
                          size_t count, wick_file_contents *contents) {
    const wick_file_info info = describe_file(file);
    for (size_t i = 0; i < info.tensor_count; i++) {
        const char *name = describe_tensor(file, i).name;
        if (!is_named(path, name, inputs, count))
            return complain("the output %s would replace an input, and lose its tensor '%s'; "
                            "choose another -o",
                            path, escape_name(name).text);
    }
    contents->metadata = list_items(file, 0);
    contents->metadata_count = info.metadata_count;
    return true;
}

static bool is_read_from(const wick_file *file, const char *path) {
    for (size_t i = 0; wick_file_path(file, i); i++)
        if (is_same_file(path, wick_file_path(file, i)))
            return true;
    return false;
}

/* An index stands for the shards that it lists, but not for others that have the names of shards.
 */
static bool replace_shards(const char *path, const named_tensor *inputs, size_t count) {
    static const char ending[] = ".safetensors.index.json";
    const size_t stem = strlen(path) - strlen(ending);
    if (stem > strlen(path) || strcasecmp(path + stem, ending) != 0)
        return true;
    char *prefix = text_of("%.*s", (int)stem, path);
    words shards = files_matching(prefix, "-[0-9]*-of-[0-9]*.safetensors");
    wick_file *old = NULL;
    if (shards.count > 0)
        wick_file_open(path, NULL, &old);
    bool is_safe = true;
    for (size_t i = 0; is_safe && i < shards.count; i++) {
        const char *shard = shards.list[i];
        if (!is_read_from(old, shard) || find_input(shard, inputs, count))
            is_safe =
                complain("writing the index %s could lose %s; choose another -o", path, shard);
        else if (!find_input(path, inputs, count))
            is_safe = use_file(shard, USE_OUTPUT);
    }
    wick_file_close(old);
    free_words(&shards);
    free(prefix);
    return is_safe;
}

bool prepare_to_replace(const char *path, const named_tensor *inputs, size_t count,
                        wick_file_contents *contents) {
    const wick_file *replaced = find_input(path, inputs, count);
    return replace_shards(path, inputs, count) &&
           (!replaced || replace_input(path, replaced, inputs, count, contents));
}
