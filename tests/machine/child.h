/* Starts a program with pipes on its standard input and output. */
#ifndef TESTS_MACHINE_CHILD_H
#define TESTS_MACHINE_CHILD_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

typedef struct child {
    pid_t id;
    FILE *input, *output;
} child;

/* The child is killed if this process dies. Its errors go to `error_descriptor`. */
child start_child(char *const *command, int error_descriptor);

/* Closes the pipes, waits, and says whether it exited with 0. */
bool finish_child(child *process);

#endif
