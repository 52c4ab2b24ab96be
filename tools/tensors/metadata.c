/* The metadata of a quantized file. */
#include <string.h>

#include "quantize.h"

/* The values of general.file_type. A K format has that of its plainest mixture. */
static const struct {
    const char *type;
    uint32_t number;
} file_types[] = {{"f32", 0},    {"f16", 1},      {"q4_0", 2},    {"q4_1", 3},    {"q8_0", 7},
                  {"q5_0", 8},   {"q5_1", 9},     {"q2_k", 10},   {"q3_k", 11},   {"q4_k", 14},
                  {"q5_k", 16},  {"q6_k", 18},    {"iq4_nl", 25}, {"iq4_xs", 30}, {"bf16", 32},
                  {"mxfp4", 38}, {"iq2_xxs", 19}, {"iq2_xs", 20}, {"iq2_s", 28},  {"iq3_xxs", 23},
                  {"iq3_s", 26}, {"iq1_s", 24},   {"iq1_m", 31},  {"tq1_0", 36},  {"tq2_0", 37},
                  {"nvfp4", 39}, {"q1_0", 40}};
static const uint32_t quantization_version = 2;

/* The output weight has a format of its own, and may be most of a small model. */
static size_t counted_elements(const change *tensor) {
    return tensor->role == ROLE_OUTPUT ? 1 : (size_t)wick_element_count(&tensor->from.tensor);
}

static bool is_unchanged(const change *changes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!is_same_type(changes[i].to, type_of(&changes[i].from.tensor)))
            return false;
    return true;
}

static size_t elements_in(element_type type, const change *changes, size_t count) {
    size_t elements = 0;
    for (size_t i = 0; i < count; i++)
        if (is_same_type(changes[i].to, type))
            elements += counted_elements(&changes[i]);
    return elements;
}

/* That of the type which holds the most elements; null if it has none, as a user's format. */
static const uint32_t *file_type_of(const change *changes, size_t count) {
    const uint32_t *found = NULL;
    size_t most = 0, others = 0;
    for (size_t i = 0; i < count; i++)
        others += counted_elements(&changes[i]);
    for (size_t i = 0; i < COUNT_OF(file_types); i++) {
        element_type type;
        const size_t elements =
            find_type(NULL, file_types[i].type, &type) ? elements_in(type, changes, count) : 0;
        others -= elements;
        found = elements > most ? &file_types[i].number : found;
        most = elements > most ? elements : most;
    }
    return most >= others ? found : NULL;
}

/* Replaces an item where it stands, or adds it. With no data, it removes it. */
static void set_item(wick_metadata *items, size_t *count, wick_metadata item) {
    size_t at = 0;
    while (at < *count && strcmp(items[at].key, item.key) != 0)
        at++;
    if (item.data) {
        *count += at == *count;
        items[at] = item;
        items[at].size = sizeof item;
        items[at].count = 1;
    } else if (at < *count) {
        memmove(&items[at], &items[at + 1], (--*count - at) * sizeof *items);
    }
}

static void set_number(wick_metadata *items, size_t *count, const char *key,
                       const uint32_t *value) {
    set_item(items, count,
             (wick_metadata){
                 .key = key, .kind = WICK_METADATA_NUMBER, .dtype = WICK_U32, .data = value});
}

/* What llama.cpp noted of an earlier matrix is no longer true. */
static void name_importance(wick_metadata *items, size_t *count, const wick_string *name) {
    static const char *const stale_keys[] = {"quantize.imatrix.dataset",
                                             "quantize.imatrix.entries_count",
                                             "quantize.imatrix.chunks_count"};
    for (size_t i = 0; i < COUNT_OF(stale_keys); i++)
        set_item(items, count, (wick_metadata){.key = stale_keys[i]});
    set_item(items, count,
             (wick_metadata){
                 .key = "quantize.imatrix.file", .kind = WICK_METADATA_STRING, .data = name});
}

wick_metadata *carry_metadata(const wick_file *file, const change *changes,
                              const wick_string *importance_name, size_t *count) {
    static const char *const split_keys[] = {"split.no", "split.count", "split.tensors.count"};
    const wick_file_info info = describe_file(file);
    wick_metadata *items = list_items(file, 3);
    *count = info.metadata_count;
    for (size_t i = 0; info.shard_count > 1 && i < COUNT_OF(split_keys); i++)
        set_number(items, count, split_keys[i], NULL);
    if (info.type != WICK_FILE_GGUF || !is_unchanged(changes, info.tensor_count))
        set_number(items, count, "general.file_type", file_type_of(changes, info.tensor_count));
    set_number(items, count, "general.quantization_version", &quantization_version);
    if (importance_name->text)
        name_importance(items, count, importance_name);
    return items;
}
