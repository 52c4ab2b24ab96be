/* What stands for the commands on tensor files, in a build that lacks their library. */
#include <stdlib.h>

#include "command.h"

static int refuse(int argc, char **argv) {
    (void)argc;
    complain("this build lacks `wick %s`. Install jansson and libzip (libjansson-dev and "
             "libzip-dev), and build again with WICK_BUILD_FILES on",
             argv[0]);
    return EXIT_FAILURE;
}

int inspect_command(int argc, char **argv) {
    return refuse(argc, argv);
}

int run_command(int argc, char **argv) {
    return refuse(argc, argv);
}

int quantize_command(int argc, char **argv) {
    return refuse(argc, argv);
}
