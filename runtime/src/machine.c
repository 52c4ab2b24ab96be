/* The CPUs and the caches that the system gives this process. */
#include "machine.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "integers.h"

enum {
    PATH_BYTES = 512
};

/* The start of a small file, or "" if it cannot be read. */
static char *read_text(const char *folder, const char *name, char *text, size_t capacity) {
    char path[2 * PATH_BYTES];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = file < 0 ? 0 : read(file, text, capacity - 1);
    if (file >= 0)
        close(file);
    text[length > 0 ? length : 0] = '\0';
    return text;
}

/* The bytes of the cache of data at a level, or `assumed` if the system doesn't say. */
static ptrdiff_t cache_bytes(long level, ptrdiff_t assumed) {
    for (int index = 0; index < 5; index++) {
        char folder[64], text[32], *unit;
        snprintf(folder, sizeof folder, "/sys/devices/system/cpu/cpu0/cache/index%d", index);
        if (strtol(read_text(folder, "level", text, sizeof text), NULL, 10) != level ||
            *read_text(folder, "type", text, sizeof text) == 'I')
            continue;
        const ptrdiff_t size = strtol(read_text(folder, "size", text, sizeof text), &unit, 10);
        if (size > 0)
            return size << (*unit == 'M' ? 20 : *unit == 'K' ? 10 : 0);
    }
    return assumed;
}

static wick_caches caches;

/* Block sizes follow from the nearer two, so those are held to what one core plausibly has. */
static void read_caches(void) {
    const ptrdiff_t first = cache_bytes(1, 32 << 10), second = cache_bytes(2, 0);
    caches =
        (wick_caches){wick_greater(16 << 10, wick_lesser(first, 128 << 10)),
                      wick_greater(256 << 10, wick_lesser(second ? second : 512 << 10, 2 << 20)),
                      cache_bytes(3, second ? second : 8 << 20)};
}

wick_caches wick_find_caches(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_caches);
    return caches;
}

const char *wick_cpu_name(char name[WICK_CPU_NAME_BYTES]) {
    char text[2048];
    const char *line = strstr(read_text("/proc", "cpuinfo", text, sizeof text), "model name");
    const char *value = line ? strstr(line, ": ") : NULL;
    value = value ? value + 2 : "";
    snprintf(name, WICK_CPU_NAME_BYTES, "%.*s", (int)strcspn(value, "\n"), value);
    return name;
}

int64_t wick_nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* The CPUs that one cgroup's quota pays for, in either version of cgroups. */
static long quota_cpus(const char *folder) {
    char text[64], *rest;
    long quota = strtol(read_text(folder, "cpu.max", text, sizeof text), &rest, 10);
    long period = strtol(rest, NULL, 10);
    if (quota <= 0) {
        quota = strtol(read_text(folder, "cpu.cfs_quota_us", text, sizeof text), NULL, 10);
        period = strtol(read_text(folder, "cpu.cfs_period_us", text, sizeof text), NULL, 10);
    }
    return quota <= 0 || period <= 0 ? LONG_MAX : quota < period ? 1 : quota / period;
}

/* The least quota from this process's cgroup up. `marker` precedes its path in /proc/self/cgroup.
 */
static long cgroup_cpus(const char *root, const char *marker) {
    char groups[4096], folder[PATH_BYTES];
    const char *own = strstr(read_text("/proc/self", "cgroup", groups, sizeof groups), marker);
    own = own ? own + strlen(marker) : "";
    snprintf(folder, sizeof folder, "%s%.*s", root, (int)strcspn(own, "\n"), own);
    long least = LONG_MAX;
    while (strlen(folder) >= strlen(root)) {
        const long cpus = quota_cpus(folder);
        least = cpus < least ? cpus : least;
        *strrchr(folder, '/') = '\0';
    }
    return least;
}

int wick_allowed_cpus(void) {
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef CPU_COUNT
    cpu_set_t mask;
    if (sched_getaffinity(0, sizeof mask, &mask) == 0)
        cpus = CPU_COUNT(&mask);
#endif
    const long quotas[] = {cgroup_cpus("/sys/fs/cgroup", "0::"),
                           cgroup_cpus("/sys/fs/cgroup/cpu", ":cpu,cpuacct:"),
                           cgroup_cpus("/sys/fs/cgroup/cpu", ":cpu:")};
    for (size_t i = 0; i < sizeof quotas / sizeof *quotas; i++)
        cpus = quotas[i] < cpus ? quotas[i] : cpus;
    return cpus < 1 ? 1 : (int)cpus;
}
