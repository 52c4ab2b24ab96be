/* Turns PTX into a loaded library, through a cache of the translator's results. */
#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

static u64 fnv1a(const char *text) {
    u64 hash = 0xCBF29CE484222325;
    for (; *text; text++)
        hash = (hash ^ (u8)*text) * 0x100000001B3;
    return hash;
}

static bool write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    if (!file) {
        perror(path);
        return false;
    }
    bool written = fputs(text, file) >= 0;
    return fclose(file) == 0 && written;
}

static bool run_translator(char *source, char *library) {
    char *arguments[] = {"/bin/sh", EMULATOR_TRANSLATOR, source, library, NULL};
    pid_t child;
    int status;
    /* An empty environment keeps a preloaded sanitizer out of Lua and the compiler. */
    return posix_spawn(&child, arguments[0], NULL, NULL, arguments, (char *[]){NULL}) == 0 &&
           waitpid(child, &status, 0) == child && status == 0;
}

/* Processes may race to fill an entry: each works under its own names, then renames the result.
 * PTX that fails is left behind, since the translator's message points into it. */
static bool fill_entry(const char *cached, const char *ptx) {
    char source[PATH_MAX + 32], library[PATH_MAX + 32];
    snprintf(source, sizeof source, "%s.%d.ptx", cached, (int)getpid());
    snprintf(library, sizeof library, "%s.%d", cached, (int)getpid());
    return write_text(source, ptx) && run_translator(source, library) &&
           rename(library, cached) == 0 && remove(source) == 0;
}

void *load_translation(const char *ptx) {
    char cached[PATH_MAX];
    snprintf(cached, sizeof cached, "%s/%016" PRIx64 "-%zu.so", EMULATOR_CACHE, fnv1a(ptx),
             strlen(ptx));
    if (access(cached, R_OK) != 0 && !fill_entry(cached, ptx))
        return NULL;
    void *library = dlopen(cached, RTLD_NOW);
    if (!library)
        fprintf(stderr, "emulator: %s\n", dlerror());
    return library;
}
