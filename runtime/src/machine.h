/* What this machine's CPU can do, and how much of it this process may use. */
#ifndef WICK_SRC_MACHINE_H
#define WICK_SRC_MACHINE_H

#include <wick/abi.h>

#define WICK_ALL_FEATURES (~(wick_features)0)

/* Those of some features that this CPU has, and that one of this build's targets can use. */
wick_features wick_usable_features(wick_features allowed);

wick_features wick_target_needs(wick_target target);

/* The best of this build's targets that needs no other features. */
wick_target wick_best_target(wick_features features);

/* Null if this build lacks the target. */
const wick_movers *wick_target_movers(wick_target target);

/* The bytes of data that each cache of one core holds. The last may be the second. */
typedef struct wick_caches {
    ptrdiff_t first, second, last;
} wick_caches;

wick_caches wick_find_caches(void);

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
