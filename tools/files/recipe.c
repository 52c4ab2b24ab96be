/* Handing a file's tensors and settings to the joiner. */
#include <stdlib.h>
#include <string.h>

#include "parts.h"
#include "write.h"

typedef struct arguments {
    wick_tensor tensors[MOST_PARTS];
    void *copies[MOST_PARTS];
    wick_param settings[MOST_SETTINGS];
    int64_t lists[MOST_SETTINGS][WICK_MAX_RANK];
} arguments;

/* A name with dots is a path through nested objects. Its last word alone will do too. */
static json_t *find_setting(const json_t *object, const char *name) {
    const char *dot = strrchr(name, '.');
    json_t *found = dot ? json_object_get(object, dot + 1) : NULL;
    for (; !found && (dot = strchr(name, '.')); name = dot + 1)
        object = json_object_getn(object, name, (size_t)(dot - name));
    return found ? found : json_object_get(object, name);
}

wick_status add_settings(recipe *way, const json_t *object) {
    for (const char *const *name = way->info.settings; *name; name++) {
        const char *dot = strrchr(*name, '.'), *key = dot ? dot + 1 : *name;
        json_t *value = find_setting(object, *name);
        if (value && !json_is_null(value) && !json_object_get(way->settings, key) &&
            json_object_set(way->settings, key, value) != 0)
            return no_memory();
    }
    return WICK_OK;
}

static bool is_row_major(const wick_tensor *x, const wick_tensor *plain) {
    for (int axis = 0; axis < x->rank; axis++)
        if (x->shape[axis] > 1 && x->strides[axis] != plain->strides[axis])
            return false;
    return true;
}

/* Row-major, and with data if that is wanted. Free *copy afterwards. */
static wick_status view_plainly(wick_file *stored, entry *part, bool wants_data, wick_tensor *view,
                                void **copy) {
    if (part->info.problem)
        return bad_file("tensor " NAME " %s", part->info.name, part->info.problem);
    wick_tensor x = part->codes ? *part->codes : part->info.tensor;
    *view = wick_view(NULL, x.dtype, x.rank, x.shape);
    if (stored_bytes(view) > part->extent)
        return bad_file("tensor " NAME " repeats its elements", part->info.name);
    if (!wants_data || stored_bytes(view) == 0)
        return WICK_OK;
    WICK_TRY(view_part(stored, part, &x));
    view->data = is_row_major(&x, view) ? x.data : (*copy = malloc(stored_bytes(view)));
    if (*copy)
        gather_bytes(&x, 0, *copy, stored_bytes(view));
    return view->data ? WICK_OK : no_memory();
}

static wick_status add_text_settings(recipe *way, const wick_tensor *text, const char *name) {
    json_t *object;
    WICK_TRY(
        parse_settings((span){text->data ? text->data : "", stored_bytes(text)}, name, &object));
    const wick_status status = add_settings(way, object);
    json_decref(object);
    return status;
}

wick_status add_held_settings(wick_file *stored, recipe *way) {
    for (size_t i = 0; i < way->count; i++) {
        if (!way->parts[i]->holds_settings)
            continue;
        wick_tensor text;
        void *copy = NULL;
        wick_status status = view_plainly(stored, way->entries[i], true, &text, &copy);
        if (status == WICK_OK)
            status = add_text_settings(way, &text, way->names[i]);
        free(copy);
        WICK_TRY(status);
    }
    return WICK_OK;
}

/* What is neither a number nor a short list becomes an empty list, which every setting refuses. */
static wick_value value_of(const json_t *value, int64_t *list) {
    if (json_is_number(value))
        return json_is_real(value) ? wick_float(json_real_value(value))
                                   : wick_int(json_integer_value(value));
    const size_t count = json_array_size(value) <= WICK_MAX_RANK ? json_array_size(value) : 0;
    for (size_t i = 0; i < count; i++)
        list[i] = json_integer_value(json_array_get(value, i));
    return wick_list((int)count, list);
}

static wick_status call_joiner(wick_file *stored, const recipe *way, arguments *given,
                               wick_tensor *weight) {
    wick_parts parts = {sizeof parts, way->names, given->tensors, way->count, given->settings, 0};
    for (size_t i = 0; i < way->count; i++)
        WICK_TRY(view_plainly(stored, way->entries[i], weight->data || way->parts[i]->is_read_first,
                              &given->tensors[i], &given->copies[i]));
    for (void *at = json_object_iter(way->settings); at && parts.setting_count < MOST_SETTINGS;
         at = json_object_iter_next(way->settings, at), parts.setting_count++)
        given->settings[parts.setting_count] =
            (wick_param){json_object_iter_key(at),
                         value_of(json_object_iter_value(at), given->lists[parts.setting_count])};
    return weight->data ? wick_join(NULL, way->checkpoint, &parts, weight)
                        : wick_join_infer(NULL, way->checkpoint, &parts, weight);
}

wick_status follow_recipe(wick_file *stored, const recipe *way, wick_tensor *weight) {
    arguments given = {0};
    const wick_status status = call_joiner(stored, way, &given, weight);
    for (size_t i = 0; i < way->count; i++) {
        free(given.copies[i]);
        if (weight->data)
            drop_pages(stored, way->entries[i]);
    }
    return status;
}
