/* Facts about this machine and this build, and memory to time things in. */
#include "machine.h"

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include <wick/device.h>

#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

enum {
    PAGE_BYTES = 4096
};

/* The first value that /proc/cpuinfo gives for `key`. */
static bool cpu_fact(const char *key, char *value, size_t capacity) {
    FILE *file = fopen("/proc/cpuinfo", "r");
    if (!file)
        return false;
    bool found = false;
    char line[256];
    while (!found && fgets(line, sizeof line, file)) {
        const char *colon = strstr(line, ": ");
        found = colon && strcspn(line, "\t:") == strlen(key) && !strncmp(line, key, strlen(key));
        if (found)
            snprintf(value, capacity, "%.*s", (int)strcspn(colon + 2, "\n"), colon + 2);
    }
    fclose(file);
    return found;
}

/* Virtual machines often blur the model's name, so its numbers go with it. */
void bench_cpu_name(char *name, size_t capacity) {
    char brand[80], family[12], model[12];
    struct utsname system;
    if (!cpu_fact("model name", brand, sizeof brand))
        snprintf(brand, sizeof brand, "%.64s", uname(&system) == 0 ? system.machine : "unknown");
    if (cpu_fact("cpu family", family, sizeof family) && cpu_fact("model", model, sizeof model))
        snprintf(name, capacity, "%s (family %s, model %s)", brand, family, model);
    else if (cpu_fact("CPU part", model, sizeof model))
        snprintf(name, capacity, "%s (part %s)", brand, model);
    else
        snprintf(name, capacity, "%s", brand);
}

const char *bench_gpu_name(void) {
    wick_device_info info = {.size = sizeof info, .name = "none"};
    wick_device_describe((wick_device){WICK_CUDA, 0}, &info);
    return info.name;
}

const char *bench_compiler(void) {
    return BENCH_COMPILER;
}

static bool program_path(char path[PATH_MAX]) {
#ifdef __APPLE__
    char link[PATH_MAX];
    uint32_t capacity = sizeof link;
    return _NSGetExecutablePath(link, &capacity) == 0 && realpath(link, path);
#else
    return realpath("/proc/self/exe", path) != NULL;
#endif
}

bool bench_plug_in_path(const char *file, char *path, size_t capacity) {
    char program[PATH_MAX];
    if (!program_path(program))
        return false;
    int directory = (int)(strrchr(program, '/') - program);
    int length = snprintf(path, capacity, "%.*s/../lib/wick/%s", directory, program, file);
    return length > 0 && (size_t)length < capacity;
}

void *bench_allocate(size_t bytes) {
    return aligned_alloc(PAGE_BYTES, (bytes / PAGE_BYTES + 1) * PAGE_BYTES);
}
