/* Pairs of CUDA events, and their times on the host's clock. */
#include "timer.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "../plan.h"
#include "../trace/line.h"
#include "driver.h"

enum {
    MOST_TIMERS = 8192, /* for each GPU */
    MOST_STREAMS = 256, /* any more share the last one's track */
    FIRST_TRACK = 1000000000,
    ANCHOR_NANOSECONDS = 1000000000, /* a float of milliseconds is good to 60 ns within this */
    RESULT_NOT_READY = 600           /* from cuda.h */
};

struct wick_timer {
    wick_timer *next;
    void *events[2], *stream;
    const wick_gpu *owner; /* of the events */
    int gpu;
    unsigned session;
    uint64_t number;
    int64_t queued;
    bool has_failed;
    char name[WICK_NAME_BYTES + 1]; /* its op may be unloaded before it is written */
};

/* Timers are reused, and never freed. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct {
    wick_timer *idle;
    int count;
} pools[WICK_MAX_GPUS];
static atomic_uint_least64_t launches, running;
static wick_timer *_Atomic handed; /* the latest first */

/* The writer's own. An anchor is an event on an idle stream, whose time on the host is known. */
static wick_timer *taken; /* the earliest first */
static struct anchor {
    const wick_gpu *owner;
    void *event;
    int64_t time;
    unsigned session;
} anchors[WICK_MAX_GPUS];
static struct track {
    void *stream;
    int gpu;
    bool is_busy;
    int64_t end;
} tracks[MOST_STREAMS];
static int track_count;

static wick_timer *borrow(int gpu) {
    pthread_mutex_lock(&mutex);
    wick_timer *timer = pools[gpu].idle;
    if (timer)
        pools[gpu].idle = timer->next;
    else if (pools[gpu].count < MOST_TIMERS && (timer = calloc(1, sizeof *timer)))
        pools[gpu].count++;
    pthread_mutex_unlock(&mutex);
    return timer;
}

static void give_back(wick_timer *timer) {
    pthread_mutex_lock(&mutex);
    timer->next = pools[timer->gpu].idle;
    pools[timer->gpu].idle = timer;
    pthread_mutex_unlock(&mutex);
    running--;
}

static int record(void **event, void *stream) {
    const int result = *event ? 0 : wick_driver.create_event(event, 0);
    return result ? result : wick_driver.record_event(*event, stream);
}

wick_timer *wick_timer_start(const wick_plan *plan, unsigned session) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, wick_trace_ends_first); /* the driver shuts down at exit too */
    wick_visit visit;
    if (wick_gpu_enter(plan->op->name, plan->device.index, &visit) != WICK_OK)
        return NULL;
    void *stream = plan->context->stream;
    const bool runs_now = !wick_is_captured(stream);
    wick_timer *timer = runs_now ? borrow(plan->device.index) : NULL;
    if (timer) {
        running++;
        if (timer->owner != visit.gpu)
            timer->events[0] = timer->events[1] = NULL;
        timer->owner = visit.gpu;
        timer->gpu = plan->device.index;
        timer->stream = stream;
        timer->session = session;
        timer->number = ++launches;
        *wick_put_name(timer->name, plan->op->name) = '\0';
        timer->queued = wick_trace_time();
        timer->has_failed = record(&timer->events[0], stream) != 0;
    } else if (runs_now) {
        wick_writer_drop(session);
    }
    wick_gpu_leave(&visit, "timing it", 0);
    return timer;
}

void wick_timer_stop(wick_timer *timer) {
    wick_visit visit;
    const bool has_entered = wick_gpu_enter(timer->name, timer->gpu, &visit) == WICK_OK;
    timer->has_failed |= !has_entered || record(&timer->events[1], timer->stream) != 0;
    if (has_entered)
        wick_gpu_leave(&visit, "timing it", 0);
}

uint64_t wick_timer_number(const wick_timer *timer) {
    return timer->number;
}

void wick_timer_hand_over(wick_timer *timer, bool is_wanted) {
    if (!is_wanted) {
        give_back(timer);
        return;
    }
    timer->next = handed;
    while (!atomic_compare_exchange_weak(&handed, &timer->next, timer))
        continue;
}

bool wick_timers_are_running(void) {
    return running > 0;
}

void wick_timers_take(void) {
    wick_timer **end = &taken;
    while (*end)
        end = &(*end)->next;
    for (wick_timer *timer = atomic_exchange(&handed, NULL), *next; timer; timer = next) {
        next = timer->next;
        timer->next = *end;
        *end = timer;
    }
}

static int renew(struct anchor *anchor, const wick_gpu *gpu, unsigned session) {
    if (anchor->owner != gpu)
        *anchor = (struct anchor){.owner = gpu};
    if (anchor->session == session && wick_trace_time() - anchor->time < ANCHOR_NANOSECONDS)
        return 0;
    int result = record(&anchor->event, gpu->side_stream);
    result = result ? result : wick_driver.wait_for_event(anchor->event);
    anchor->time = wick_trace_time();
    anchor->session = result ? 0 : session;
    return result;
}

static int read_times(const wick_timer *timer, bool waits, int64_t *start, int64_t *duration) {
    wick_visit visit;
    if (timer->has_failed || !wick_gpu_is_alive(timer->owner) ||
        wick_gpu_enter(timer->name, timer->gpu, &visit) != WICK_OK)
        return -1;
    struct anchor *anchor = &anchors[timer->gpu];
    float offset = 0, length = 0;
    int result = (waits ? wick_driver.wait_for_event : wick_driver.query_event)(timer->events[1]);
    result = result ? result : renew(anchor, visit.gpu, timer->session);
    result = result ? result : wick_driver.time_between(&offset, anchor->event, timer->events[0]);
    result =
        result ? result : wick_driver.time_between(&length, timer->events[0], timer->events[1]);
    *start = anchor->time + (int64_t)(offset * 1e6);
    *duration = (int64_t)(length * 1e6);
    wick_gpu_leave(&visit, "timing it", 0);
    return result;
}

/* Finds a timer's track, and names it at `*at` if it is new. */
static struct track *track_of(const wick_timer *timer, char **at) {
    for (int i = 0; i < track_count; i++)
        if ((tracks[i].gpu == timer->gpu && tracks[i].stream == timer->stream) ||
            i == MOST_STREAMS - 1)
            return &tracks[i];
    char name[48];
    snprintf(name, sizeof name, "cuda:%d stream 0x%" PRIxPTR, timer->gpu, (uintptr_t)timer->stream);
    *at = wick_put_track_name(*at, FIRST_TRACK + track_count, name);
    tracks[track_count] = (struct track){.stream = timer->stream, .gpu = timer->gpu};
    return &tracks[track_count++];
}

/* The two clocks agree only to some microseconds, so this keeps the order that must hold. */
static char *put_device_time(char *at, const wick_timer *timer, struct track *track, int64_t start,
                             int64_t duration) {
    start = start > timer->queued ? start : timer->queued;
    start = start > track->end ? start : track->end;
    track->end = start + duration;
    wick_track named;
    wick_set_thread(&named, FIRST_TRACK + (track - tracks));
    at = wick_put_time(WICK_PUT(wick_put_start(at, 'X', &named, start), ",\"dur\":"), duration);
    at = wick_put_name(WICK_PUT(at, ",\"cat\":\"device\",\"name\":\""), timer->name);
    return WICK_PUT(wick_put_unsigned(WICK_PUT(at, "\",\"args\":{\"launch\":"), timer->number),
                    "}},\n");
}

/* Returns false if the timer is still running. */
static bool put_timer(char **at, const wick_timer *timer, wick_trace_file *file, bool waits,
                      uint64_t *events) {
    int64_t start, duration;
    struct track *track = track_of(timer, at);
    const int result =
        track->is_busy ? RESULT_NOT_READY : read_times(timer, waits, &start, &duration);
    track->is_busy = result == RESULT_NOT_READY && !waits;
    if (result == 0)
        *at = put_device_time(*at, timer, track, start, duration);
    *events += result == 0;
    file->dropped += result != 0 && !track->is_busy;
    return !track->is_busy;
}

void wick_timers_write(wick_trace_file *file, unsigned session, char *space, size_t capacity,
                       bool is_last) {
    char *at = space;
    uint64_t events = 0;
    for (int i = 0; i < track_count; i++)
        tracks[i].is_busy = false;
    for (wick_timer **link = &taken, *timer; (timer = *link);) {
        if (timer->session == session && !put_timer(&at, timer, file, is_last, &events)) {
            link = &timer->next;
        } else {
            *link = timer->next;
            give_back(timer);
        }
        if (at > space &&
            (!*link || capacity - (size_t)(at - space) < (size_t)2 * WICK_FRAME_BYTES)) {
            wick_trace_file_write(file, space, (size_t)(at - space), events);
            at = space;
            events = 0;
        }
    }
    track_count = is_last ? 0 : track_count;
}

void wick_timers_forget(void) {
    handed = taken = NULL;
    running = 0;
}
