/* wick trace: choosing what to do with the files. */
#include "commands.h"

#include <string.h>

static const struct part {
    const char *name;
    int (*run)(int argc, char **argv);
} parts[] = {
    {"manifest", manifest_command},
    {NULL, NULL},
};

int trace_command(int argc, char **argv) {
    for (const struct part *part = parts; argc > 1 && part->name; part++)
        if (strcmp(argv[1], part->name) == 0)
            return part->run(argc - 1, argv + 1);
    next_flag(argc, argv, (const struct option[]){{0}});
    misuse("give summary, compare, view or manifest");
}
