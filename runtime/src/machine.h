/* What this machine's CPU can do, and how much of it this process may use. */
#ifndef WICK_SRC_MACHINE_H
#define WICK_SRC_MACHINE_H

#include <wick/abi.h>

/* A CPU target's place in a signature's kernels, or -1 if it is not of this CPU's family. */
int wick_target_level(wick_target target);
wick_target wick_level_target(int level);

/* The highest level that this CPU runs and this build has. */
int wick_best_level(void);

const wick_movers *wick_level_movers(int level);

/* The bytes of the largest cache that one core can use. */
size_t wick_cache_bytes(void);

/* The CPUs that the affinity mask and any cgroup quota leave to this process. */
int wick_allowed_cpus(void);

enum {
    WICK_CPU_NAME_BYTES = 128
};

/* The CPU's model, or "" if the system doesn't say. Returns `name`. */
const char *wick_cpu_name(char name[WICK_CPU_NAME_BYTES]);

/* On a clock that never goes back. */
int64_t wick_nanoseconds(void);

#endif
