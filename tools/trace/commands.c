/* wick trace: choosing what to do with the files. */
#include "commands.h"

#include <stdlib.h>
#include <string.h>

#include "output.h"

static const struct part {
    const char *name;
    int (*run)(int argc, char **argv);
} parts[] = {
    {"summary", summary_command},   {"view", view_command}, {"compare", compare_command},
    {"manifest", manifest_command}, {NULL, NULL},
};

void refuse_to_replace(const char *output, char *const *inputs) {
    for (; *inputs; inputs++)
        use_file(*inputs, USE_INPUT);
    if (!use_file(output, USE_OUTPUT))
        exit(EXIT_USAGE);
}

int trace_command(int argc, char **argv) {
    for (const struct part *part = parts; argc > 1 && part->name; part++)
        if (strcmp(argv[1], part->name) == 0)
            return part->run(argc - 1, argv + 1);
    next_flag(argc, argv, (const struct option[]){{0}});
    misuse("give summary, compare, view or manifest");
}
