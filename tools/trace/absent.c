/* wick trace, in a build that cannot read JSON. */
#include "command.h"

int trace_command(int argc, char **argv) {
    (void)argc, (void)argv;
    complain("this build has no `wick trace`, which needs yajl (Debian: libyajl-dev): "
             "install that, and build Wick again");
    return EXIT_USAGE;
}
