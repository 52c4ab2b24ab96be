/* Finding and running the generator and the C compiler. */
#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "interrupt.h"

static void add_owned(words *line, char *word) {
    char **longer = allocate(line->count + 2, sizeof *longer);
    for (size_t i = 0; i < line->count; i++)
        longer[i] = line->list[i];
    free(line->list);
    longer[line->count++] = word;
    line->list = longer;
}

void add_word(words *line, const char *word) {
    add_owned(line, text_of("%s", word));
}

void add_option(words *line, const char *flag, const char *value) {
    if (value) {
        add_word(line, flag);
        add_word(line, value);
    }
}

void add_split(words *line, const char *text) {
    while (*(text += strspn(text, " \t\r\n"))) {
        const size_t length = strcspn(text, " \t\r\n");
        add_owned(line, text_of("%.*s", (int)length, text));
        text += length;
    }
}

void free_words(words *line) {
    for (size_t i = 0; i < line->count; i++)
        free(line->list[i]);
    free(line->list);
    *line = (words){0};
}

/* It lies at a fixed place from the executable, in the build tree and in any prefix. */
const char *find_home(void) {
    static char home[PATH_MAX];
    char executable[PATH_MAX] = "";
    if (home[0])
        return home;
    if (readlink("/proc/self/exe", executable, sizeof executable - 1) > 0)
        *strrchr(executable, '/') = '\0';
    char *expected = text_of("%s/%s", executable, WICK_HOME_FROM_BIN);
    if (!realpath(expected, home)) {
        home[0] = '\0';
        complain("cannot find the generator, which belongs in %s", expected);
    }
    free(expected);
    return home[0] ? home : NULL;
}

bool is_runnable(const char *program) {
    if (strchr(program, '/'))
        return access(program, X_OK) == 0;
    bool is_found = false;
    for (const char *folder = getenv("PATH"); folder && *folder && !is_found;) {
        const size_t length = strcspn(folder, ":");
        char *path = text_of("%.*s/%s", (int)length, folder, program);
        is_found = access(path, X_OK) == 0;
        free(path);
        folder += length + (folder[length] == ':');
    }
    return is_found;
}

/* The program that a variable names, with any arguments, or else the first of some usual names. */
static bool add_program(words *line, const char *what, const char *variable, const char *usual) {
    const char *chosen = getenv(variable);
    if (chosen && *chosen) {
        (is_runnable(chosen) ? add_word : add_split)(line, chosen);
        return (line->count > 0 && is_runnable(line->list[0])) ||
               complain("%s was not found: %s is '%s'", what, variable, chosen);
    }
    words names = {0};
    add_split(&names, usual);
    for (size_t i = 0; i < names.count && line->count == 0; i++)
        if (is_runnable(names.list[i]))
            add_word(line, names.list[i]);
    free_words(&names);
    return line->count > 0 || complain("%s was not found: install it, or set %s (looked for: %s)",
                                       what, variable, usual);
}

bool generator_line(words *line, const char *subcommand) {
    const char *home = find_home();
    if (!home || !add_program(line, "Lua 5.4", "WICK_LUA", "lua5.4 lua54 lua5.5 lua55 lua")) {
        free_words(line);
        return false;
    }
    if (getenv("LUA_INIT") || getenv("LUA_INIT_5_4"))
        add_word(line, "-E");
    add_owned(line, text_of("%s/gen/main.lua", home));
    add_word(line, subcommand);
    return true;
}

bool compiler_line(words *line) {
    if (add_program(line, "a C compiler", "CC", "cc gcc clang"))
        return true;
    free_words(line);
    return false;
}

/* A session of its own lets the child be killed with all that it starts, as a compiler does. */
__attribute__((noreturn)) static void become(const words *line, int output, pid_t parent) {
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    if (line->temporary_folder)
        setenv("TMPDIR", line->temporary_folder, 1);
    if (output < 0 || dup2(output, STDOUT_FILENO) >= 0)
        execvp(line->list[0], line->list);
    complain("cannot run %s: %s", line->list[0], strerror(errno));
    _exit(EXIT_FAILURE);
}

pid_t start(words *line, int output) {
    signal(SIGCHLD, SIG_DFL);         /* if that is ignored, exit statuses are lost */
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* so that a killed child's children can be waited for */
    fflush(stdout);
    const pid_t parent = getpid(), process = is_interrupted() ? -1 : fork();
    if (process == 0)
        become(line, output, parent);
    if (process < 0)
        complain("cannot run %s: %s", line->list[0], strerror(errno));
    free_words(line);
    return process;
}

static bool wait_for(pid_t which, int *status) {
    while (waitpid(which, status, 0) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

bool finish(pid_t process) {
    int status = 1;
    if (process < 0)
        return false;
    kill_if_interrupted(process);
    wait_for(process, &status);
    while (is_interrupted() && wait_for(-process, NULL))
        continue;
    kill_if_interrupted(0);
    return status == 0;
}

words files_matching(const char *prefix, const char *pattern) {
    char *whole = allocate(2 * strlen(prefix) + strlen(pattern) + 1, 1), *end = whole;
    for (; *prefix; *end++ = *prefix++)
        if (strchr("*?[\\", *prefix))
            *end++ = '\\';
    memcpy(end, pattern, strlen(pattern) + 1);
    glob_t found = {0};
    words files = {0};
    glob(whole, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        add_word(&files, found.gl_pathv[i]);
    globfree(&found);
    free(whole);
    return files;
}

char *read_all(int descriptor) {
    size_t length = 0, capacity = 1 << 16;
    char *text = allocate(capacity, 1);
    for (ssize_t got; (got = read(descriptor, text + length, capacity - length - 1)) > 0;) {
        length += (size_t)got;
        if (length + 1 == capacity) {
            char *longer = memcpy(allocate(capacity *= 2, 1), text, length);
            free(text);
            text = longer;
        }
    }
    return text;
}

char *capture(words *line) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        complain("cannot make a pipe: %s", strerror(errno));
        free_words(line);
        return NULL;
    }
    const pid_t process = start(line, ends[1]);
    close(ends[1]);
    kill_if_interrupted(process);
    char *text = read_all(ends[0]);
    close(ends[0]);
    if (finish(process))
        return text;
    free(text);
    return NULL;
}
