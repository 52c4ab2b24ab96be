/* Streams. Work runs as late as CUDA allows, so that a missing or misplaced wait shows. */
#include <stdlib.h>

#include "driver.h"

struct CUstream_st {
    CUcontext context;
    bool blocking; /* it takes turns with the default stream */
    bool destroyed;
    CUstream next;
};

static CUstream streams, captured;
static bool is_capture_spoiled;
static _Thread_local CUstreamCaptureMode capture_mode;
static work *queue, **queue_end = &queue;

static CUstream plain_stream(CUstream stream) {
    return stream == CU_STREAM_LEGACY ? NULL : stream;
}

CUresult check_stream(CUstream stream) {
    if (!plain_stream(stream))
        return CUDA_SUCCESS;
    for (CUstream known = streams; known; known = known->next)
        if (known == stream && !known->destroyed && known->context == current_context())
            return CUDA_SUCCESS;
    return refuse(CUDA_ERROR_INVALID_HANDLE, "%p is no stream of the current context",
                  (void *)stream);
}

void enqueue(work *item, CUstream stream) {
    item->context = current_context();
    item->stream = plain_stream(stream);
    item->next = NULL;
    item->link = queue_end;
    *queue_end = item;
    queue_end = &item->next;
    counters.pending++;
}

static bool waits_for(const work *later, const work *earlier) {
    if (later->context != earlier->context)
        return false;
    if (later->stream == earlier->stream)
        return true;
    if (later->stream && earlier->stream)
        return false;
    return (later->stream ? later->stream : earlier->stream)->blocking;
}

static void run_and_remove(work *item) {
    *item->link = item->next;
    if (item->next)
        item->next->link = item->link;
    else
        queue_end = item->link;
    counters.pending--;
    item->run(item);
    free(item);
}

/* Runs what `later` waits for, and nothing else. If it isn't queued, it counts as the last. */
static void run_before(const work *later) {
    for (work *item = queue, *next; item && item != later; item = next) {
        next = item->next;
        if (waits_for(later, item)) {
            run_before(item);
            run_and_remove(item);
        }
    }
}

CUresult wait_for_context(CUcontext context) {
    counters.waits++;
    for (work *item = queue, *next; item; item = next) {
        next = item->next;
        if (item->context == context)
            run_and_remove(item);
    }
    return context->failure;
}

CUresult wait_for_work(work *item) {
    counters.waits++;
    run_before(item);
    run_and_remove(item);
    return current_context()->failure;
}

static CUresult wait_for_stream(CUstream stream) {
    if (check_stream(stream))
        return CUDA_ERROR_INVALID_HANDLE;
    counters.waits++;
    run_before(&(work){.context = current_context(), .stream = plain_stream(stream)});
    return current_context()->failure;
}

CUresult cuStreamSynchronize(CUstream hStream) {
    return LOCKED(NEEDS_CONTEXT, wait_for_stream(hStream));
}

static CUresult create_stream(CUstream *stream, unsigned flags) {
    struct CUstream_st made = {
        .context = current_context(), .blocking = flags != CU_STREAM_NON_BLOCKING, .next = streams};
    *stream = streams = duplicate(&made, sizeof made);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned int Flags) {
    return LOCKED(NEEDS_CONTEXT, create_stream(phStream, Flags));
}

/* The record stays: work that is still queued refers to it, and a later use must be refused. */
static CUresult destroy_stream(CUstream stream) {
    if (!plain_stream(stream) || check_stream(stream))
        return CUDA_ERROR_INVALID_HANDLE;
    stream->destroyed = true;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream) {
    return LOCKED(NEEDS_CONTEXT, destroy_stream(hStream));
}

bool is_captured(CUstream stream) {
    return captured && stream == captured;
}

CUresult check_capture_allows(void) {
    if (!captured || capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_SUCCESS;
    is_capture_spoiled = true;
    return refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a stream is being captured");
}

static CUresult set_captured(CUstream stream, CUstream next) {
    const bool was_spoiled = is_capture_spoiled;
    if (check_stream(stream))
        return CUDA_ERROR_INVALID_HANDLE;
    captured = next;
    is_capture_spoiled = false;
    return was_spoiled ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
    (void)mode;
    return LOCKED(NEEDS_CONTEXT, set_captured(hStream, hStream));
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
    *phGraph = NULL;
    return LOCKED(NEEDS_CONTEXT, set_captured(hStream, NULL));
}

static CUresult read_capture(CUstream stream, CUstreamCaptureStatus *status) {
    *status = is_captured(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return check_stream(stream);
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus) {
    return LOCKED(NEEDS_CONTEXT, read_capture(hStream, captureStatus));
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    const CUstreamCaptureMode earlier = capture_mode;
    capture_mode = *mode;
    *mode = earlier;
    return CUDA_SUCCESS;
}
