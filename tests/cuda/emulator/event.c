/* Events. One passes only when something waits for it, or for work that was queued after it. */
#include <stdlib.h>
#include <time.h>

#include "driver.h"

struct CUevent_st {
    CUcontext context;
    struct marker *latest; /* while that is queued */
    bool is_recorded;
    double milliseconds;
    CUevent next;
};

typedef struct marker {
    work work;
    CUevent event;
} marker;

static CUevent events;

static CUresult check_event(CUevent event) {
    for (CUevent known = events; known; known = known->next)
        if (known == event && known->context == current_context())
            return CUDA_SUCCESS;
    return refuse(CUDA_ERROR_INVALID_HANDLE, "%p is no event of the current context",
                  (void *)event);
}

void forget_events(CUcontext context) {
    for (CUevent event = events; event; event = event->next)
        event->context = event->context == context ? NULL : event->context;
}

static CUresult create_event(CUevent *event) {
    struct CUevent_st made = {.context = current_context(), .next = events};
    *event = events = duplicate(&made, sizeof made);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned int Flags) {
    (void)Flags;
    return LOCKED(NEEDS_CONTEXT, create_event(phEvent));
}

static void pass(work *self) {
    CUevent event = ((marker *)self)->event;
    if (event->latest != (marker *)self)
        return;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    event->milliseconds = (double)time.tv_sec * 1e3 + (double)time.tv_nsec * 1e-6;
    event->latest = NULL;
}

static CUresult record_event(CUevent event, CUstream stream) {
    TRY(check_event(event));
    TRY(check_queueing(stream));
    if (is_captured(stream))
        return refuse(CUDA_ERROR_CAPTURED_EVENT, "an event in a graph cannot be timed");
    event->latest = duplicate(&(marker){.work.run = pass, .event = event}, sizeof(marker));
    event->is_recorded = true;
    enqueue(&event->latest->work, stream);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    return LOCKED(NEEDS_CONTEXT, record_event(hEvent, hStream));
}

static CUresult query_event(CUevent event) {
    if (check_event(event))
        return CUDA_ERROR_INVALID_HANDLE;
    return check_capture_allows() ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
           : event->latest        ? CUDA_ERROR_NOT_READY
                                  : CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent hEvent) {
    return LOCKED(NEEDS_CONTEXT, query_event(hEvent));
}

static CUresult wait_for_event(CUevent event) {
    const CUresult result = query_event(event);
    return result == CUDA_ERROR_NOT_READY ? wait_for_work(&event->latest->work) : result;
}

CUresult cuEventSynchronize(CUevent hEvent) {
    return LOCKED(NEEDS_CONTEXT, wait_for_event(hEvent));
}

static CUresult time_between(float *milliseconds, CUevent start, CUevent end) {
    if (check_event(start) || check_event(end) || !start->is_recorded || !end->is_recorded)
        return CUDA_ERROR_INVALID_HANDLE;
    *milliseconds = (float)(end->milliseconds - start->milliseconds);
    return start->latest || end->latest ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

/* Later headers rename it, but drivers keep this name too. */
#undef cuEventElapsedTime
__attribute__((visibility("default"))) CUresult cuEventElapsedTime(float *pMilliseconds,
                                                                   CUevent hStart, CUevent hEnd);

CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd) {
    return LOCKED(NEEDS_CONTEXT, time_between(pMilliseconds, hStart, hEnd));
}
