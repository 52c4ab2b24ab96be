/* Threads for the peers and the ceilings, so that they get as many as Wick does. */
#ifndef BENCH_TEAM_H
#define BENCH_TEAM_H

#include <stddef.h>

typedef struct bench_team bench_team;
typedef void bench_range_task(void *state, size_t start, size_t length);

/* `size` counts the calling thread. Returns null if the threads cannot be started. */
bench_team *bench_team_create(int size);
void bench_team_destroy(bench_team *team);

/* Gives each thread an equal part of 0..length, cut at multiples of 64, and waits for them all. */
void bench_team_run(bench_team *team, size_t length, bench_range_task *task, void *state);

#endif
