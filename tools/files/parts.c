/* Recognising the tensors that together make one quantized weight. */
#include "parts.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_STEM_BYTES = 1024
};

typedef struct search {
    wick_file *stored, *joined;
    const wick_checkpoint *named; /* by the options */
    json_t *config;
    bool has_read_config, has_broken_config;
    bool *is_part; /* for each stored tensor */
} search;

/* How one tensor reads as the codes of a weight, by each checkpoint that it might belong to. */
typedef struct verdict {
    const char *name;
    recipe chosen;
    wick_tensor weight;
    const char *rival;                      /* a second checkpoint that fits */
    char causes[2][WICK_MESSAGE_BYTES / 2]; /* from those that the config allows, and the rest */
} verdict;

/* A module's come before the built-in ones. */
static const wick_checkpoint *checkpoint_at(const wick_file *file, int index) {
    int own = 0;
    while (wick_module_checkpoint(file->options.module, own))
        own++;
    return index < own ? wick_module_checkpoint(file->options.module, index)
                       : wick_module_checkpoint(wick_builtins(), index - own);
}

static bool has_dtype(const entry *tensor, const wick_part_info *part) {
    const wick_tensor *x = tensor->codes ? tensor->codes : &tensor->info.tensor;
    return !x->format && part->dtypes >> x->dtype & 1;
}

/* How much of a tensor's name comes before that of a checkpoint's codes; or -1. */
static int stem_of(const entry *tensor, const wick_part_info *codes) {
    const char *name = tensor->info.name;
    for (const char *const *ending = codes->names; *ending; ending++) {
        const ptrdiff_t stem = (ptrdiff_t)strlen(name) - (ptrdiff_t)strlen(*ending);
        if (stem >= 0 && stem < MOST_STEM_BYTES && strcmp(name + stem, *ending) == 0 &&
            (stem == 0 || name[stem - 1] == '.' || **ending == '_') && has_dtype(tensor, codes))
            return (int)stem;
    }
    return -1;
}

static entry *find_sibling(wick_file *file, const entry *codes, size_t stem, const char *ending) {
    char name[2 * MOST_STEM_BYTES];
    size_t index;
    if (strlen(ending) >= MOST_STEM_BYTES)
        return NULL;
    memcpy(mempcpy(name, codes->info.name, stem), ending, strlen(ending) + 1);
    return look_up(file->entry_indices, name, &index) ? &file->entries[index] : NULL;
}

/* A tensor is taken for codes if another part lies beside it. Otherwise *name is null. */
static wick_status gather_parts(search *s, const entry *codes, recipe *way, const char **name) {
    const int stem = way->info.weight ? stem_of(codes, way->info.parts) : -1;
    bool has_company = false;
    for (int i = 0; stem >= 0 && i < way->info.part_count; i++) {
        const wick_part_info *part = &way->info.parts[i];
        for (const char *const *ending = part->names; *ending && way->count < MOST_PARTS;
             ending++) {
            entry *found = find_sibling(s->stored, codes, (size_t)stem, *ending);
            if (!found)
                continue;
            way->names[way->count] = *ending;
            way->parts[way->count] = part;
            way->entries[way->count++] = found;
            has_company |= i > 0 && has_dtype(found, part);
        }
    }
    *name = has_company ? keep_format(s->joined, "%.*s%s", stem, codes->info.name, way->info.weight)
                        : NULL;
    return has_company && !*name ? no_memory() : WICK_OK;
}

/* What wick.save noted of a weight, or null. */
static wick_status read_note(search *s, const char *name, json_t **note) {
    const char *key = keep_format(s->joined, RECIPE_PREFIX "%s", name);
    size_t index;
    *note = NULL;
    if (!key || !look_up(s->stored->metadata_indices, key, &index) ||
        s->stored->metadata[index].kind != WICK_METADATA_STRING)
        return key ? WICK_OK : no_memory();
    const wick_string *text = s->stored->metadata[index].data;
    return parse_settings((span){(const uint8_t *)text->text, text->length}, key, note);
}

static wick_status check_held(const recipe *way) {
    for (int i = 0; i < way->info.part_count; i++) {
        const wick_part_info *part = &way->info.parts[i];
        bool is_there = part->is_optional || !part->holds_settings;
        for (size_t given = 0; given < way->count; given++)
            is_there |= way->parts[given] == part;
        if (!is_there)
            return bad_file("%s: it needs the tensor %s", way->info.name, part->names[0]);
    }
    return WICK_OK;
}

/* A config speaks for a whole model, whose layers may differ, so tensors that disagree with it are
 * read by their shapes alone. */
static wick_status infer_weight(search *s, recipe *way, const json_t *note, wick_tensor *weight) {
    WICK_TRY((way->settings = json_object()) ? add_settings(way, note) : no_memory());
    WICK_TRY(add_held_settings(s->stored, way));
    json_t *own = json_object();
    wick_status status = json_object_update(own, way->settings) == 0
                             ? add_settings(way, note ? NULL : s->config)
                             : no_memory();
    if (status == WICK_OK)
        status = follow_recipe(s->stored, way, weight);
    if (status != WICK_OK && status != WICK_ERROR_MEMORY && !json_equal(own, way->settings)) {
        json_decref(way->settings);
        way->settings = json_incref(own);
        status = follow_recipe(s->stored, way, weight);
    }
    json_decref(own);
    return status;
}

/* The options go before the file's note, and that before the config. */
static wick_status check_allowed(const search *s, const recipe *way, const json_t *note) {
    const char *noted = json_string_value(json_object_get(note, "checkpoint"));
    WICK_TRY(check_held(way));
    if (way->checkpoint == s->named || (noted && strcmp(noted, way->info.name) == 0))
        return WICK_OK;
    return noted ? bad_file("%s: its metadata says '%.64s'", way->info.name, noted)
                 : check_config(s->config, &way->info);
}

static void add_cause(char *causes, size_t capacity) {
    wick_text text = {causes, capacity, strlen(causes)};
    wick_append(&text, "%sas %s", text.length ? "; " : "", wick_error_message());
}

/* Whether every code of some width is the middle one, which has its top bit alone. */
static bool has_middle_codes(const uint8_t *bytes, size_t count) {
    const size_t width = count > 0 && bytes[0] ? (size_t)__builtin_ctz(bytes[0]) + 1 : 0;
    for (size_t bit = 0; width > 0 && bit < 8 * count; bit++)
        if ((bytes[bit / 8] >> bit % 8 & 1) != (bit % width == width - 1))
            return false;
    return width > 0;
}

/* With no config, a checkpoint's own libraries take the default one. But zeros that are all in the
 * middle already cannot be meant to be shifted. */
static bool is_assumed(const search *s, const recipe *way) {
    for (size_t i = 0; i < way->count; i++) {
        wick_tensor zeros;
        if (way->parts[i]->is_shifted &&
            (view_part(s->stored, way->entries[i], &zeros) != WICK_OK ||
             has_middle_codes(zeros.data, way->entries[i]->extent)))
            return false;
    }
    return !s->has_broken_config && is_default(&way->info);
}

static void choose(const search *s, verdict *v, const char *name, recipe *way,
                   wick_tensor *weight) {
    if (v->weight.format) {
        if (is_default(&way->info) || !is_assumed(s, &v->chosen))
            v->rival = way->info.name;
        return;
    }
    json_decref(v->chosen.settings);
    v->name = name;
    v->chosen = *way;
    v->weight = *weight;
    way->settings = NULL;
    weight->format = NULL;
}

static wick_status try_checkpoint(search *s, const entry *codes, const wick_checkpoint *checkpoint,
                                  verdict *v) {
    recipe way = {checkpoint, .info.size = sizeof way.info};
    wick_tensor weight = {0};
    const char *name;
    json_t *note;
    WICK_TRY(wick_checkpoint_describe(checkpoint, &way.info));
    WICK_TRY(gather_parts(s, codes, &way, &name));
    if (!name)
        return WICK_OK;
    if (!s->has_read_config)
        WICK_TRY(read_config(s->stored, &s->config, &s->has_broken_config));
    s->has_read_config = true;
    wick_status status = read_note(s, name, &note);
    if (status == WICK_OK)
        status = check_allowed(s, &way, note);
    const bool is_allowed = status == WICK_OK;
    if (is_allowed)
        status = infer_weight(s, &way, note, &weight);
    if (status != WICK_OK)
        add_cause(v->causes[!is_allowed], sizeof *v->causes);
    if (status == WICK_OK || !v->name)
        choose(s, v, name, &way, &weight);
    wick_format_release(weight.format);
    json_decref(way.settings);
    json_decref(note);
    return status == WICK_ERROR_MEMORY ? status : WICK_OK;
}

static wick_status judge(search *s, const entry *codes, verdict *v) {
    const wick_checkpoint *checkpoint;
    if (s->named)
        WICK_TRY(try_checkpoint(s, codes, s->named, v));
    const bool is_settled = v->name != NULL;
    for (int i = 0; !is_settled && (checkpoint = checkpoint_at(s->stored, i)); i++)
        WICK_TRY(try_checkpoint(s, codes, checkpoint, v));
    return WICK_OK;
}

/* The settings and the checkpoint, which is all that a later reader needs. */
static const char *write_note(wick_file *file, const recipe *way) {
    json_t *note = json_pack("{s:s}", "checkpoint", way->info.name);
    const size_t length =
        json_object_update(note, way->settings) == 0 ? json_dumpb(note, NULL, 0, JSON_COMPACT) : 0;
    char *text = length ? hold(file, calloc(length + 1, 1), 0) : NULL;
    const bool is_written = text && json_dumpb(note, text, length, JSON_COMPACT) == length;
    json_decref(note);
    return is_written ? text : NULL;
}

static wick_status describe_weight(search *s, verdict *v, entry *added) {
    wick_file_tensor_info *info = &added->info;
    wick_format_info format = {.size = sizeof format};
    const char **names = keep(s->joined, (v->chosen.count + 1) * sizeof *names);
    if (!names || !(info->note = write_note(s->joined, &v->chosen)) ||
        !(added->recipe = keep(s->joined, sizeof(recipe))))
        return no_memory();
    *added->recipe = v->chosen;
    info->tensor = v->weight;
    v->chosen.settings = NULL;
    v->weight.format = NULL;
    for (size_t i = 0; i < v->chosen.count; i++) {
        names[i] = v->chosen.entries[i]->info.name;
        s->is_part[v->chosen.entries[i] - s->stored->entries] = true;
    }
    names[v->chosen.count] = NULL;
    WICK_TRY(wick_format_describe(info->tensor.format, &format));
    info->type = format.name;
    info->checkpoint = v->chosen.checkpoint;
    info->parts = names;
    return wick_quantized_bytes(info->tensor.format, info->tensor.rank, info->tensor.shape,
                                &info->bytes);
}

/* A weight may take the name of one of its parts, if the options allow, but never another's. */
static bool has_free_name(const search *s, const verdict *v) {
    size_t index;
    if (look_up(s->joined->entry_indices, v->name, &index))
        return false;
    return !look_up(s->stored->entry_indices, v->name, &index) ||
           (s->stored->options.joining == WICK_JOIN_ALL &&
            &s->stored->entries[index] == v->chosen.entries[0]);
}

static wick_status add_weight(search *s, verdict *v) {
    entry *added;
    if (!v->name || !has_free_name(s, v))
        return WICK_OK;
    WICK_TRY(add_entry(s->joined, v->name, strlen(v->name), &added));
    added->is_joined = true;
    if (v->rival)
        return refuse_entry(s->joined, added,
                            "may be %s or %s, and no config beside the file says which; name its "
                            "checkpoint",
                            v->chosen.info.name, v->rival);
    if (!v->weight.format)
        return refuse_entry(s->joined, added, "has parts that cannot be joined: %s%s%s",
                            v->causes[0], *v->causes[0] && *v->causes[1] ? "; " : "", v->causes[1]);
    return describe_weight(s, v, added);
}

static wick_status add_weights(search *s) {
    wick_status status = WICK_OK;
    for (size_t i = 0; status == WICK_OK && i < s->stored->info.tensor_count; i++) {
        verdict v = {0};
        status = judge(s, &s->stored->entries[i], &v);
        if (status == WICK_OK)
            status = add_weight(s, &v);
        json_decref(v.chosen.settings);
        wick_format_release(v.weight.format);
    }
    return status;
}

static wick_status add_others(search *s) {
    for (size_t i = 0; i < s->stored->info.tensor_count; i++) {
        const wick_file_tensor_info *info = &s->stored->entries[i].info;
        entry *added;
        if (s->is_part[i] || look_up(s->joined->entry_indices, info->name, &(size_t){0}))
            continue;
        WICK_TRY(add_entry(s->joined, info->name, strlen(info->name), &added));
        added->info = *info;
    }
    for (size_t i = 0; i < s->stored->info.metadata_count; i++)
        WICK_TRY(add_metadata(s->joined, s->stored->metadata[i]));
    return WICK_OK;
}

static wick_status find_named(search *s) {
    const wick_file_options *options = &s->stored->options;
    if (!options->checkpoint ||
        wick_module_find_checkpoint(options->module, options->checkpoint, &s->named) == WICK_OK)
        return WICK_OK;
    return wick_find_checkpoint(options->checkpoint, &s->named);
}

wick_status find_weights(wick_file **file) {
    wick_file *stored = *file;
    search s = {stored, .is_part = calloc(stored->info.tensor_count + 1, sizeof(bool))};
    wick_status status = s.is_part ? new_file(stored->options, &s.joined) : no_memory();
    if (status == WICK_OK)
        status = find_named(&s);
    if (status == WICK_OK)
        status = add_weights(&s);
    const bool has_weights = status == WICK_OK && s.joined->info.tensor_count > 0;
    if (has_weights) {
        *file = s.joined;
        s.joined->stored = stored;
        s.joined->path = stored->path;
        s.joined->info = (wick_file_info){.type = stored->info.type,
                                          .tensor_count = s.joined->info.tensor_count,
                                          .shard_count = stored->info.shard_count,
                                          .bytes = stored->info.bytes};
        status = json_array_extend(s.joined->paths, stored->paths) ? no_memory() : add_others(&s);
    } else {
        wick_file_close(s.joined);
    }
    json_decref(s.config);
    free(s.is_part);
    return status;
}

wick_file *wick_file_stored(wick_file *file) {
    return file && file->stored ? file->stored : file;
}
