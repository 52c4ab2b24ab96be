/* wick emit: the source that a template becomes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "process.h"

static void print_ptx(void *state, const char *ptx) {
    fputs(ptx, state);
}

static bool emit_ptx(words *line) {
    char *source = capture(line);
    const bool is_done = source && succeeded(wick_cuda_to_ptx(source, print_ptx, stdout));
    free(source);
    return is_done;
}

int emit_command(int argc, char **argv) {
    static const struct option flags[] = {{"target", required_argument, NULL, 't'},
                                          {"op", required_argument, NULL, 'p'},
                                          {"dtype", required_argument, NULL, 'd'},
                                          {0}};
    const char *target = NULL, *op = NULL, *dtype = NULL;
    for (int flag; (flag = next_flag(argc, argv, flags));)
        *(flag == 't' ? &target : flag == 'p' ? &op : &dtype) = optarg;
    if (!target || !*target || strchr(target, ','))
        misuse("give one --target");

    const bool wants_ptx = strcmp(target, "ptx") == 0;
    words line = {0};
    const bool wants_definitions = strcmp(target, "luacats") == 0;
    if (!generator_line(&line, wants_definitions ? "definitions" : "emit"))
        return EXIT_FAILURE;
    add_option(&line, "--targets", wants_definitions ? NULL : wants_ptx ? "cuda" : target);
    add_option(&line, "--op", op);
    add_option(&line, "--dtype", dtype);
    for (int i = optind; i < argc; i++)
        add_word(&line, argv[i]);
    return (wants_ptx ? emit_ptx(&line) : finish(start(&line, -1))) ? EXIT_SUCCESS : EXIT_FAILURE;
}
