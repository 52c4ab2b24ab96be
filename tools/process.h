/* Running other programs: the generator and the C compiler. */
#ifndef TOOLS_PROCESS_H
#define TOOLS_PROCESS_H

#include <sys/types.h>

#include "command.h"

/* A command line, which owns its words. Start from all zeros. */
typedef struct words {
    char **list; /* ends with null */
    size_t count;
    const char *temporary_folder; /* its TMPDIR, if it would leave files when killed; or null */
} words;

void add_word(words *line, const char *word);
void add_option(words *line, const char *flag, const char *value); /* nothing if value is null */
void add_split(words *line, const char *text);                     /* its words, by white space */
void free_words(words *line);

/* The folder that holds gen/, templates/ and kernels/, or null after complaining. */
const char *find_home(void);

/* Whether a path, or a name on PATH, is a program. */
bool is_runnable(const char *program);

/* Start a command line. They complain if the program is missing. */
bool generator_line(words *line, const char *subcommand);
bool compiler_line(words *line);

/* Starts a command and frees its line; its stdout goes to `output` unless that is negative. Returns
 * -1 after complaining. It does not outlive this process. */
pid_t start(words *line, int output);

/* Waits for a process from `start`, and returns whether it succeeded. An interruption kills it. */
bool finish(pid_t process);

/* Runs a command and frees its line. Returns what it printed, or null if it failed. */
char *capture(words *line);

/* The paths that are a prefix, taken literally, and then a match of a pattern. */
words files_matching(const char *prefix, const char *pattern);

/* All that can be read from a descriptor, as a string. */
char *read_all(int descriptor);

#endif
