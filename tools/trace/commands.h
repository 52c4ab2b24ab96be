/* The parts of `wick trace`. Each gets the arguments from its own name on, and returns the exit
 * status. */
#ifndef TOOLS_TRACE_COMMANDS_H
#define TOOLS_TRACE_COMMANDS_H

#include "command.h"

int summary_command(int argc, char **argv);
int view_command(int argc, char **argv);
int compare_command(int argc, char **argv);
int manifest_command(int argc, char **argv);

/* Exits if the output, which may be null, is one of the inputs, which end with null. */
void refuse_to_replace(const char *output, char *const *inputs);

#endif
