/* Choosing among a CUDA product's candidate schedules, as a user does. */
#include <stdio.h>
#include <stdlib.h>

#include "families/rig/rig.h"

static const char variable[] = "WICK_CUDA_SCHEDULE";
static char given[16]; /* its value before the test changed it */
static bool is_changed;

void use_schedule(int candidate) {
    if (tested.target != WICK_TARGET_CUDA)
        skip_test();
    char number[16];
    const char *before = getenv(variable);
    if (!is_changed)
        snprintf(given, sizeof given, "%s", before ? before : "");
    is_changed = true;
    snprintf(number, sizeof number, "%d", candidate);
    setenv(variable, number, 1);
}

int count_schedules(const call *asked) {
    use_schedule(1000);
    const outcome *result = try_to_plan(asked);
    const char *last = strstr(result->message, "last candidate is ");
    check(result->status == WICK_ERROR_ARGUMENT && last, "no schedules: %s", result->message);
    return last ? (int)strtol(strrchr(last, ' '), NULL, 10) + 1 : 0;
}

void use_any_schedule(const call *asked) {
    const int count = count_schedules(asked);
    use_schedule((int)(between(0, 1) ? between(0, 1) : between(0, count - 1)));
}

void restore_schedule(void) {
    if (is_changed)
        setenv(variable, given, 1);
    is_changed = false;
}
