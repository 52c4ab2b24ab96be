/* Noting signals, and raising them again later. */
#include "interrupt.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};
static atomic_int caught, awaited;
static int holds;

static void kill_awaited(void) {
    const pid_t child = awaited;
    if (child > 0 && caught) {
        kill(child, SIGKILL); /* first, as it may not have made its group yet */
        kill(-child, SIGKILL);
    }
}

static void note(int number) {
    caught = number;
    kill_awaited();
}

/* One that is ignored, as under nohup, stays so. A call that is blocked is not restarted. */
static void replace_handlers(void (*old)(int), void (*handler)(int)) {
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        struct sigaction action;
        if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler == old)
            sigaction(signals[i], &(struct sigaction){.sa_handler = handler}, NULL);
    }
}

void hold_interrupts(void) {
    if (holds++ == 0)
        replace_handlers(SIG_DFL, note);
}

void release_interrupts(void) {
    if (--holds > 0)
        return;
    replace_handlers(note, SIG_DFL);
    if (caught)
        raise(caught);
}

bool is_interrupted(void) {
    return caught != 0;
}

void kill_if_interrupted(pid_t child) {
    awaited = child;
    kill_awaited();
}
