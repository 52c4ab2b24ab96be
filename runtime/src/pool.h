/* The default executor: a few threads that spin briefly and then sleep. */
#ifndef WICK_SRC_POOL_H
#define WICK_SRC_POOL_H

#include <pthread.h>
#include <stdatomic.h>

#include <wick/context.h>

enum {
    WICK_MAX_THREADS = 1024
};

/* All zeros is a pool with no workers yet. */
typedef struct wick_pool {
    /* The job. Whoever claims a task may read it, since it cannot end before that task does. */
    wick_task *task;
    void *argument;
    size_t count;
    atomic_size_t unclaimed, unfinished;

    atomic_uint holder; /* the epoch of the caller that is using the pool, or 0 */
    unsigned epoch;     /* the one that the fields below belong to; it changes at a fork */
    atomic_bool is_closing, caller_sleeps;
    atomic_size_t sleepers;
    pthread_mutex_t mutex;
    pthread_cond_t has_work, has_finished;
    size_t started;
    pthread_t workers[WICK_MAX_THREADS - 1];
} wick_pool;

/* A wick_executor's parallel_for. */
void wick_pool_run(void *state, size_t count, wick_task *task, void *argument);
void wick_pool_close(wick_pool *pool);

#endif
