/* What the subcommands share. */
#ifndef TOOLS_COMMAND_H
#define TOOLS_COMMAND_H

#include <getopt.h>
#include <stdarg.h>

#include <wick/leaf.h>
#include <wick/notes.h>
#include <wick/wick.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

enum {
    EXIT_USAGE = 2
};

/* Each gets the arguments from its own name on, and returns the exit status. */
int list_command(int argc, char **argv);
int emit_command(int argc, char **argv);
int build_command(int argc, char **argv);
int check_command(int argc, char **argv);
int bench_command(int argc, char **argv);
int explain_command(int argc, char **argv);
int inspect_command(int argc, char **argv);
int run_command(int argc, char **argv);
int quantize_command(int argc, char **argv);
int trace_command(int argc, char **argv);

/* Prints "wick: ..." on stderr, and returns false. */
__attribute__((format(printf, 1, 2))) bool complain(const char *format, ...);
__attribute__((format(printf, 1, 0))) void complain_with(const char *format, va_list arguments);

/* Whether a status is WICK_OK; if not, prints its message. */
bool succeeded(wick_status status);

/* Prints a complaint and the running subcommand's usage, and exits. */
__attribute__((format(printf, 1, 2), noreturn)) void misuse(const char *format, ...);

/* getopt_long for a subcommand. It deals with --help and bad flags itself, and returns 0 at the
 * end. */
int next_flag(int argc, char **argv, const struct option *flags);

/* A flag's value as a whole number in a range. */
long number_flag(const char *flag, long least, long most);

/* These exit if memory runs out. */
void *allocate(size_t count, size_t size);
__attribute__((format(printf, 1, 2))) char *text_of(const char *format, ...);
__attribute__((format(printf, 1, 0))) char *text_of_list(const char *format, va_list arguments);

bool ends_with(const char *text, const char *ending);

#endif
