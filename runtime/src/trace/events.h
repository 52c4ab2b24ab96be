/* Recording calls. A caller begins an event, does its work, and ends it in one of these ways. */
#ifndef WICK_SRC_TRACE_EVENTS_H
#define WICK_SRC_TRACE_EVENTS_H

#include "../cuda/timer.h"
#include "note.h"

typedef struct wick_event {
    wick_track *track;
    int64_t start, end;
    wick_timer *timer;
} wick_event;

/* Returns whether a trace is on. If not, the event must not be used. */
static inline bool wick_event_begin(wick_event *event) {
    event->track = wick_may_be_traced() ? wick_own_track() : NULL;
    event->timer = NULL;
    event->start = event->end = event->track ? wick_trace_time() : 0;
    return event->track != NULL;
}

/* Call these just before and just after the work. The first is for a plan, which may be a GPU's. */
void wick_event_launch(wick_event *event, const wick_plan *plan);
void wick_event_finish(wick_event *event);

void wick_record_call(const wick_event *event, const wick_request *request, const wick_plan *plan);
void wick_record_run(const wick_event *event, const wick_plan *plan, const void *const *inputs,
                     void *const *outputs);
void wick_record_planning(const wick_event *event, const wick_plan *plan);
void wick_record_packing(const wick_event *event, const wick_request *request,
                         const wick_plan *plan, const wick_tensor *packed);

/* With the thread's error message. `plan` is null unless the call got as far as having one. */
void wick_record_failure(const wick_event *event, const wick_op *op, bool packs,
                         const wick_plan *plan, wick_status status);

/* Records a call that failed before it had an event, and passes its status on. */
wick_status wick_record_refusal(const wick_op *op, wick_status status);

#endif
