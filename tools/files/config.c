/* The quantization config that lies beside a model's tensors. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "parts.h"

static const struct {
    const char *name, *within;
} places[] = {{"config.json", "quantization_config"},
              {"quantize_config.json", NULL},
              {"quant_config.json", NULL}};

/* jansson drops a character if its buffer fails to grow, and a later number then clears errno. So
 * the text is read twice. */
wick_status parse_settings(span text, const char *what, json_t **object) {
    json_t *again = NULL;
    *object = NULL;
    const wick_status first = parse_json(text, what, object);
    const wick_status second = parse_json(text, what, &again);
    const bool is_same = first == second && (first != WICK_OK || json_equal(*object, again));
    json_decref(again);
    if (is_same)
        return first;
    json_decref(*object);
    *object = NULL;
    return no_memory();
}

/* Two words for one key become a word that no rule allows. */
static wick_status merge(json_t *config, json_t *more) {
    for (void *at = json_object_iter(more); at; at = json_object_iter_next(more, at)) {
        const char *key = json_object_iter_key(at);
        json_t *value = json_object_iter_value(at), *earlier = json_object_get(config, key);
        const char *first = json_string_value(earlier), *second = json_string_value(value);
        if (earlier && !(first && second && strcasecmp(first, second) != 0))
            continue;
        value = earlier ? json_sprintf("%s' and '%s", first, second) : json_incref(value);
        if (json_object_set_new(config, key, value) != 0)
            return no_memory();
    }
    return WICK_OK;
}

/* *whole stays null unless the file is valid JSON. */
static wick_status load(const char *path, const struct stat *about, json_t **whole) {
    if (!S_ISREG(about->st_mode) || about->st_size > MOST_JSON_BYTES)
        return WICK_OK;
    errno = 0;
    uint8_t *text = malloc((size_t)about->st_size + 1);
    FILE *stream = text ? fopen(path, "rbe") : NULL;
    wick_status status = !stream && errno == ENOMEM ? no_memory() : WICK_OK;
    if (stream) {
        const span content = {text, fread(text, 1, (size_t)about->st_size, stream)};
        const size_t mark = mark_length(content);
        fclose(stream);
        status = parse_settings((span){text + mark, content.bytes - mark}, path, whole);
    }
    free(text);
    return status == WICK_ERROR_MEMORY ? status : WICK_OK;
}

static wick_status read_one(const char *path, const char *within, json_t *config, bool *is_broken) {
    struct stat about;
    json_t *whole = NULL;
    if (stat(path, &about) != 0)
        return WICK_OK;
    WICK_TRY(load(path, &about, &whole));
    json_t *own = within ? json_object_get(whole, within) : whole;
    if (!own && within)
        own = json_object_get(json_object_get(whole, "text_config"), within);
    *is_broken |= !json_is_object(whole);
    const wick_status status = merge(config, own);
    json_decref(whole);
    return status;
}

wick_status read_config(const wick_file *file, json_t **config, bool *is_broken) {
    const char *slash = file->path ? strrchr(file->path, '/') : NULL;
    const int folder = slash ? (int)(slash + 1 - file->path) : 0;
    wick_status status = (*config = json_object()) ? WICK_OK : no_memory();
    for (size_t i = 0; file->path && status == WICK_OK && i < COUNT_OF(places); i++) {
        char *path;
        if (asprintf(&path, "%.*s%s", folder, file->path, places[i].name) < 0)
            return no_memory();
        status = read_one(path, places[i].within, *config, is_broken);
        free(path);
    }
    if (*is_broken || json_object_size(*config) == 0) {
        json_decref(*config);
        *config = NULL;
    }
    return status;
}

static bool allows(const wick_config_rule *rule, const char *said) {
    const char *const *value = rule->values;
    while (*value && strcasecmp(*value, said ? said : "") != 0)
        value++;
    return *value != NULL;
}

bool is_default(const wick_checkpoint_info *checkpoint) {
    for (int i = 0; i < checkpoint->rule_count; i++)
        if (!allows(&checkpoint->rules[i], NULL))
            return false;
    return true;
}

wick_status check_config(const json_t *config, const wick_checkpoint_info *checkpoint) {
    for (int i = 0; config && i < checkpoint->rule_count; i++) {
        const wick_config_rule *rule = &checkpoint->rules[i];
        const char *said = json_string_value(json_object_get(config, rule->key));
        if (!allows(rule, said))
            return bad_file("%s: its config's %s is '%.64s', not '%s'", checkpoint->name, rule->key,
                            said ? said : "", rule->values[0]);
    }
    return WICK_OK;
}
