/* The default executor. The caller takes whatever tasks are unclaimed, so a job finishes even if no
 * worker wakes, could be started, or survived a fork. */
#include "pool.h"

#include <sched.h>
#include <signal.h>
#include <stdint.h>

#include "machine.h"

/* Long enough to catch the next call of a burst, and too short to see in the CPU time. */
enum {
    SPIN_NANOSECONDS = 50000,
    YIELD_NANOSECONDS = 3000
};

static atomic_uint current_epoch = 1;

static void note_fork(void) {
    current_epoch++;
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static bool has_work(wick_pool *pool) {
    return pool->unclaimed > 0 || pool->is_closing;
}

static bool has_finished(wick_pool *pool) {
    return pool->unfinished == 0;
}

/* On a busy machine the thread that is waited for may need this very CPU, so a long wait yields. */
static bool spin_until(wick_pool *pool, bool (*is_ready)(wick_pool *)) {
    const int64_t start = wick_nanoseconds();
    for (int64_t waited = 0; waited < SPIN_NANOSECONDS; waited = wick_nanoseconds() - start) {
        if (waited > YIELD_NANOSECONDS)
            sched_yield();
        for (int i = 0; i < 16; i++, relax())
            if (is_ready(pool))
                return true;
    }
    return false;
}

static void finish_task(wick_pool *pool) {
    if (--pool->unfinished == 0 && pool->caller_sleeps) {
        pthread_mutex_lock(&pool->mutex);
        pthread_cond_signal(&pool->has_finished);
        pthread_mutex_unlock(&pool->mutex);
    }
}

static void run_unclaimed(wick_pool *pool) {
    for (size_t left = pool->unclaimed; left > 0;) {
        if (atomic_compare_exchange_weak(&pool->unclaimed, &left, left - 1)) {
            pool->task(pool->argument, pool->count - left);
            finish_task(pool);
            left = pool->unclaimed;
        }
    }
}

static void *work(void *state) {
    wick_pool *pool = state;
    while (!pool->is_closing) {
        run_unclaimed(pool);
        if (spin_until(pool, has_work))
            continue;
        pthread_mutex_lock(&pool->mutex);
        pool->sleepers++;
        while (!has_work(pool))
            pthread_cond_wait(&pool->has_work, &pool->mutex);
        pool->sleepers--;
        pthread_mutex_unlock(&pool->mutex);
    }
    return NULL;
}

static void wake_workers(wick_pool *pool, size_t wanted) {
    if (pool->sleepers == 0)
        return;
    pthread_mutex_lock(&pool->mutex);
    if (wanted >= pool->sleepers)
        pthread_cond_broadcast(&pool->has_work);
    else
        while (wanted-- > 0)
            pthread_cond_signal(&pool->has_work);
    pthread_mutex_unlock(&pool->mutex);
}

/* Sets the pool up at first use, or again in a forked child, where the old state means nothing. */
static void reset(wick_pool *pool, unsigned epoch) {
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    pthread_cond_init(&pool->has_finished, NULL);
    pool->unclaimed = pool->sleepers = pool->started = 0;
    pool->caller_sleeps = false;
    pool->epoch = epoch;
}

/* Workers block every signal, which leaves the host's handlers to the host's threads. */
static void start_workers(wick_pool *pool, size_t wanted) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (pool->started < wanted &&
           !pthread_create(&pool->workers[pool->started], NULL, work, pool))
        pool->started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void wick_pool_run(void *state, size_t count, wick_task *task, void *argument) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    wick_pool *pool = state;
    const unsigned epoch = current_epoch;
    if (atomic_exchange(&pool->holder, epoch) == epoch) { /* another call has the workers */
        for (size_t i = 0; i < count; i++)
            task(argument, i);
        return;
    }
    if (pool->epoch != epoch)
        reset(pool, epoch);
    if (pool->started < count - 1)
        start_workers(pool, count - 1);

    pool->task = task;
    pool->argument = argument;
    pool->count = count;
    pool->unfinished = count - 1;
    pool->unclaimed = count - 1;
    wake_workers(pool, count - 1);
    task(argument, 0);
    run_unclaimed(pool);
    if (!spin_until(pool, has_finished)) {
        pthread_mutex_lock(&pool->mutex);
        pool->caller_sleeps = true;
        while (!has_finished(pool))
            pthread_cond_wait(&pool->has_finished, &pool->mutex);
        pool->caller_sleeps = false;
        pthread_mutex_unlock(&pool->mutex);
    }
    pool->holder = 0;
}

void wick_pool_close(wick_pool *pool) {
    if (pool->epoch != current_epoch)
        return;
    pool->is_closing = true;
    wake_workers(pool, pool->started);
    for (size_t i = 0; i < pool->started; i++)
        pthread_join(pool->workers[i], NULL);
    pthread_cond_destroy(&pool->has_work);
    pthread_cond_destroy(&pool->has_finished);
    pthread_mutex_destroy(&pool->mutex);
}
