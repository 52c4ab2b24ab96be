/* Timing a GPU's work for a trace. A caller queues an event on each side of its kernels, and never
 * waits; the trace's writer reads the events once they have passed. */
#ifndef WICK_SRC_CUDA_TIMER_H
#define WICK_SRC_CUDA_TIMER_H

#include <wick/plan.h>

#include "../trace/file.h"

typedef struct wick_timer wick_timer;

/* Null if the stream is being captured into a graph, or if the time must be dropped. */
wick_timer *wick_timer_start(const wick_plan *plan, unsigned session);
void wick_timer_stop(wick_timer *timer);
uint64_t wick_timer_number(const wick_timer *timer);

/* Gives it to the writer, once the call's own line is queued. */
void wick_timer_hand_over(wick_timer *timer, bool is_wanted);

/* The rest is for the writer. */
bool wick_timers_are_running(void);

/* Takes those that have been handed over. */
void wick_timers_take(void);

/* Writes the lines of those taken that have ended, by way of `space`. At a trace's end it waits. */
void wick_timers_write(wick_trace_file *file, unsigned session, char *space, size_t capacity,
                       bool is_last);

/* For a forked child, which cannot use its parent's events. */
void wick_timers_forget(void);

#endif
