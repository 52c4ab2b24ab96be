/* Weights that a file keeps in several tensors. A file that has some is seen through a second
 * wick_file, which lists each of them once, and passes all other requests on to its `stored` one.
 */
#ifndef TOOLS_FILES_PARTS_H
#define TOOLS_FILES_PARTS_H

#include "file.h"

enum {
    MOST_PARTS = 32,
    MOST_SETTINGS = 32
};

#define RECIPE_PREFIX "wick.checkpoint."

/* One way to read a weight. */
typedef struct recipe {
    const wick_checkpoint *checkpoint;
    wick_checkpoint_info info;
    size_t count;
    const char *names[MOST_PARTS]; /* the checkpoint's */
    const wick_part_info *parts[MOST_PARTS];
    entry *entries[MOST_PARTS];
    json_t *settings;
} recipe;

/* parts.c */

/* Replaces *file by the one that has its weights joined, if it has any. */
wick_status find_weights(wick_file **file);

/* recipe.c */

/* Describes the weight; or if it has data, fills that in. */
wick_status follow_recipe(wick_file *stored, const recipe *way, wick_tensor *weight);

/* Adds the settings that a JSON object has, unless there are some of those names already. */
wick_status add_settings(recipe *way, const json_t *object);

/* Adds those that one of its tensors holds. */
wick_status add_held_settings(wick_file *stored, recipe *way);

/* config.c */

/* parse_json for a short text in which no word may be lost. */
wick_status parse_settings(span text, const char *what, json_t **object);

/* The quantization config beside a file. It is null if there is none, or if any is broken. */
wick_status read_config(const wick_file *file, json_t **config, bool *is_broken);

/* Whether a checkpoint is what a config stands for when it says nothing. */
bool is_default(const wick_checkpoint_info *checkpoint);

/* Fails, and says why, if the config rules a checkpoint out. */
wick_status check_config(const json_t *config, const wick_checkpoint_info *checkpoint);

/* load.c */

/* A tensor's elements or codes, as they are stored. */
wick_status view_part(wick_file *file, entry *tensor, wick_tensor *view);

void drop_pages(const wick_file *file, const entry *tensor);

#endif
