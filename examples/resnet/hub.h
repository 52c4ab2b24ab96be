/* Finding a model's files. */
#ifndef HUB_H
#define HUB_H

#include <stdbool.h>

typedef struct path {
    char text[4096];
} path;

/* `model` is a folder, a file, or a name on the Hugging Face hub. The hub's own `hf` command
 * fetches that, and keeps it for the next time. */
bool find_file(const char *model, const char *file, path *found);

#endif
