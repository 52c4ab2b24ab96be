/* Putting off a signal that would end the command, until its temporary files are gone. */
#ifndef TOOLS_INTERRUPT_H
#define TOOLS_INTERRUPT_H

#include <stdbool.h>
#include <sys/types.h>

/* Between these, which nest, such a signal is only noted, and work should fail once it has come.
 * The last release then ends the command by that signal. */
void hold_interrupts(void);
void release_interrupts(void);
bool is_interrupted(void);

/* Names the child that an interruption kills, with its process group; or with 0, none. */
void kill_if_interrupted(pid_t child);

#endif
