/* Runs scenarios in child processes, and judges how they end and what they print. */
#include "scenario.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_COPIES = 8
};

static const char *program;

void abandon(const char *file, int line, const char *what) {
    printf("%s:%d: failed: %s\n", file, line, what);
    fflush(stdout);
    _exit(1);
}

char *format_text(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    REQUIRE(length >= 0);
    return text;
}

static bool judge_child(const scenario *subject, FILE *child) {
    char *output = NULL;
    size_t capacity = 0;
    bool spoke = getdelim(&output, &capacity, '\0', child) > 0;
    bool died = pclose(child) != 0;
    bool said = !subject->says || (spoke && strstr(output, subject->says));
    bool passed = said && died == subject->dies;
    printf("%s %s %s\n", passed ? "ok    " : "FAILED", subject->name,
           subject->environment ? subject->environment : "");
    if (!said)
        printf("It should have said: %s\n", subject->says);
    if (!passed && spoke)
        fputs(output, stdout);
    fflush(stdout);
    free(output);
    return passed;
}

bool run_children(const scenario *subject, int copies) {
    REQUIRE(copies <= MOST_COPIES);
    char *command =
        format_text("%s exec '%s' %s 2>&1", subject->environment ? subject->environment : "",
                    program, subject->name);
    FILE *children[MOST_COPIES];
    for (int i = 0; i < copies; i++)
        REQUIRE(children[i] = popen(command, "r"));
    free(command);
    bool passed = true;
    for (int i = 0; i < copies; i++)
        passed &= judge_child(subject, children[i]);
    return passed;
}

int run_scenarios(const scenario *scenarios, int argc, char **argv) {
    program = argv[0];
    const char *wanted = argc > 1 ? argv[1] : NULL;
    bool on_gpu = wanted && strcmp(wanted, "--gpu") == 0;
    if (wanted && !on_gpu) {
        while (scenarios->name && strcmp(scenarios->name, wanted) != 0)
            scenarios++;
        REQUIRE(scenarios->name);
        scenarios->run();
        return 0;
    }
    bool passed = true;
    for (; scenarios->name; scenarios++)
        if (scenarios->on_gpu_too || !on_gpu)
            passed &= run_children(scenarios, 1);
    return !passed;
}
