/* wick trace: choosing what to do with the files. */
#include "commands.h"

#include <string.h>
#include <sys/stat.h>

static const struct part {
    const char *name;
    int (*run)(int argc, char **argv);
} parts[] = {
    {"summary", summary_command},   {"view", view_command}, {"compare", compare_command},
    {"manifest", manifest_command}, {NULL, NULL},
};

void refuse_to_replace(const char *output, char *const *inputs) {
    struct stat old, input;
    if (!output || stat(output, &old) != 0 || !S_ISREG(old.st_mode))
        return;
    for (; *inputs; inputs++)
        if (stat(*inputs, &input) == 0 && input.st_dev == old.st_dev && input.st_ino == old.st_ino)
            misuse("the output would replace the input %s", *inputs);
}

int trace_command(int argc, char **argv) {
    for (const struct part *part = parts; argc > 1 && part->name; part++)
        if (strcmp(argv[1], part->name) == 0)
            return part->run(argc - 1, argv + 1);
    next_flag(argc, argv, (const struct option[]){{0}});
    misuse("give summary, compare, view or manifest");
}
