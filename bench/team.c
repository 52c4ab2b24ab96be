/* Threads for the peers and the ceilings. They spin only briefly before they sleep, so as to leave
 * the cores to the next contender. */
#include "team.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

enum {
    PART_MULTIPLE = 64, /* keeps parts on whole cache lines and whole vectors */
    YIELDS_BEFORE_SLEEP = 100
};

typedef struct worker {
    bench_team *team;
    size_t part;
    pthread_t thread;
} worker;

struct bench_team {
    pthread_mutex_t lock;
    pthread_cond_t posted;
    atomic_uint jobs; /* how many have been posted */
    atomic_size_t busy;
    bench_range_task *task; /* null asks the workers to leave */
    void *state;
    size_t length;
    size_t worker_count;
    worker workers[];
};

static size_t part_start(const bench_team *team, size_t part) {
    if (part > team->worker_count)
        return team->length;
    return team->length * part / (team->worker_count + 1) / PART_MULTIPLE * PART_MULTIPLE;
}

static void run_part(const bench_team *team, size_t part) {
    size_t start = part_start(team, part);
    team->task(team->state, start, part_start(team, part + 1) - start);
}

static void await_job(bench_team *team, unsigned done) {
    for (int i = 0; i < YIELDS_BEFORE_SLEEP; i++) {
        if (team->jobs != done)
            return;
        sched_yield();
    }
    pthread_mutex_lock(&team->lock);
    while (team->jobs == done)
        pthread_cond_wait(&team->posted, &team->lock);
    pthread_mutex_unlock(&team->lock);
}

static void *work(void *argument) {
    const worker *self = argument;
    for (unsigned done = 0;; done++) {
        await_job(self->team, done);
        if (!self->team->task)
            return NULL;
        run_part(self->team, self->part);
        self->team->busy--;
    }
}

static void post(bench_team *team, bench_range_task *task) {
    team->task = task;
    team->busy = team->worker_count;
    pthread_mutex_lock(&team->lock);
    team->jobs++;
    pthread_cond_broadcast(&team->posted);
    pthread_mutex_unlock(&team->lock);
}

bench_team *bench_team_create(int size) {
    bench_team *team = calloc(1, sizeof *team + (size_t)size * sizeof(worker));
    if (!team)
        return NULL;
    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->posted, NULL);
    for (size_t part = 1; part < (size_t)size; part++) {
        worker *next = &team->workers[team->worker_count];
        *next = (worker){.team = team, .part = part};
        if (pthread_create(&next->thread, NULL, work, next) != 0) {
            bench_team_destroy(team);
            return NULL;
        }
        team->worker_count++;
    }
    return team;
}

void bench_team_destroy(bench_team *team) {
    if (!team)
        return;
    post(team, NULL);
    for (size_t i = 0; i < team->worker_count; i++)
        pthread_join(team->workers[i].thread, NULL);
    pthread_cond_destroy(&team->posted);
    pthread_mutex_destroy(&team->lock);
    free(team);
}

void bench_team_run(bench_team *team, size_t length, bench_range_task *task, void *state) {
    team->length = length;
    team->state = state;
    post(team, task);
    run_part(team, 0);
    while (team->busy > 0)
        sched_yield();
}
