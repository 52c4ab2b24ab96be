/* The machine that a test program's command line chooses, and how hard to test it. */
#include "machine/choice.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXIT_SKIPPED = 77
};

machine tested;
int effort = 100;
bool in_worker, in_bochs;

size_t scaled_by_effort(size_t count) {
    return (count * (size_t)effort + 99) / 100;
}

static int parse_effort(const char *text, const char *usage) {
    char *end;
    long percent = strtol(text, &end, 10);
    if (*end || percent < 1 || percent > 100000)
        give_up("usage", usage);
    return (int)percent;
}

int next_option(int argc, char **argv, const struct option *known, const char *usage,
                machine_choice *choice) {
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        switch (option) {
        case 'e': effort = parse_effort(optarg, usage); break;
        case 'E': choice->emulated_effort = parse_effort(optarg, usage); break;
        case 'm': choice->emulate = true; break;
        case 'b': choice->best = true; break;
        case 't':
            if (wick_target_parse(optarg, &choice->target) != WICK_OK)
                give_up("--target", wick_error_message());
            break;
        case '?': give_up("usage", usage);
        default: return option;
        }
    }
    choice->worker = argv + optind;
    if (choice->target == WICK_TARGET_BEST || (choice->emulate && !*choice->worker))
        give_up("usage", usage);
    return -1;
}

static machine open_machine(const machine_choice *choice) {
    const char *name = wick_target_name(choice->target);
    wick_target cap = choice->best ? WICK_TARGET_BEST : choice->target;
    if (!choice->emulate && wick_target_available(choice->target)) {
        printf("Testing %s in this process\n", name);
        return choice->target == WICK_TARGET_CUDA ? open_cuda() : open_host(cap);
    }
    if (!*choice->worker) {
        printf("Skipped: %s is not in this build, or this machine cannot run it\n", name);
        exit(EXIT_SKIPPED);
    }
    printf("Testing %s emulated, through %s\n", name, *choice->worker);
    fflush(stdout);
    if (choice->emulated_effort)
        effort = choice->emulated_effort;
    in_worker = true;
    in_bochs = strstr(*choice->worker, "wick_bochs") != NULL;
    return open_remote(cap, choice->worker);
}

void open_chosen(const machine_choice *choice) {
    tested = open_machine(choice);
    if (tested.target != choice->target)
        give_up("the library chose another target", wick_target_name(tested.target));
}
