/* Looking on the disk, and then on the hub. */
#include "hub.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* Such as timm/resnet18.a1_in1k. Nothing else is given to the shell. */
static bool is_hub_name(const char *model) {
    for (const char *at = model; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == model || !strchr("/._-", *at)))
            return false;
    return strchr(model, '/') != NULL;
}

static bool download(const char *model, const char *file, path *found) {
    snprintf(found->text, sizeof found->text, "hf download --quiet %s %s", model, file);
    FILE *printed = popen(found->text, "r");
    if (!printed)
        return false;
    const bool has_line = fgets(found->text, sizeof found->text, printed);
    found->text[strcspn(found->text, "\n")] = '\0';
    return pclose(printed) == 0 && has_line;
}

bool find_file(const char *model, const char *file, path *found) {
    struct stat about;
    if (stat(model, &about) != 0)
        return is_hub_name(model) && download(model, file, found);
    snprintf(found->text, sizeof found->text, S_ISDIR(about.st_mode) ? "%s/%s" : "%s", model, file);
    return true;
}
