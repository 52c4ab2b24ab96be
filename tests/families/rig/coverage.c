/* Fails if a built-in op is neither a map nor tested by one of the family programs that it is
 * given. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "machine/child.h"
#include "machine/machine.h"

static void read_ops(char *program, FILE *names) {
    child family = start_child((char *[]){program, "--ops", NULL}, STDERR_FILENO);
    for (int letter; (letter = getc(family.output)) != EOF;)
        putc(letter, names);
    if (!finish_child(&family))
        give_up(program, "it did not list its ops");
}

int main(int argc, char **argv) {
    char *tested, line[64];
    size_t length;
    FILE *names = open_memstream(&tested, &length);
    putc('\n', names);
    for (int i = 1; i < argc; i++)
        read_ops(argv[i], names);
    fclose(names);

    int missing = 0;
    const wick_op *op;
    for (int i = 0; (op = wick_module_op(wick_builtins(), i)); i++) {
        wick_op_info info = {.size = sizeof info};
        wick_op_describe(op, &info);
        snprintf(line, sizeof line, "\n%s\n", info.name);
        if (strcmp(info.kind, "map") != 0 && !strstr(tested, line)) {
            printf("%s is in no family's FAMILY_OPS\n", info.name);
            missing++;
        }
    }
    free(tested);
    return missing ? EXIT_FAILURE : EXIT_SUCCESS;
}
