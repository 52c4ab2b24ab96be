/* The parts of `wick trace`. Each gets the arguments from its own name on, and returns the exit
 * status. */
#ifndef TOOLS_TRACE_COMMANDS_H
#define TOOLS_TRACE_COMMANDS_H

#include "command.h"

int manifest_command(int argc, char **argv);

#endif
