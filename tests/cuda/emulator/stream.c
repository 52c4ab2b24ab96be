/* Streams. Work runs as late as CUDA allows, so that a missing or misplaced wait shows. */
#include <stdlib.h>

#include "driver.h"

struct CUstream_st {
    CUcontext context;
    bool blocking; /* it takes turns with the default stream */
    bool destroyed;
    CUstream next;
};

static CUstream streams;
static work *queue, **queue_end = &queue;

CUstream plain_stream(CUstream stream) {
    return stream == CU_STREAM_LEGACY ? NULL : stream;
}

bool is_blocking(CUstream stream) {
    return stream->blocking;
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
    if (record_in_graph(item))
        return;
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

void discard_work(work *item) {
    if (item->end)
        item->end(item);
    free(item);
}

static void run_and_remove(work *item) {
    *item->link = item->next;
    if (item->next)
        item->next->link = item->link;
    else
        queue_end = item->link;
    counters.pending--;
    item->run(item);
    discard_work(item);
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
    TRY(check_stream_wait(stream));
    counters.waits++;
    run_before(&(work){.context = current_context(), .stream = plain_stream(stream)});
    return current_context()->failure;
}

CUresult cuStreamSynchronize(CUstream hStream) {
    return LOCKED(NEEDS_CONTEXT, wait_for_stream(hStream));
}

static CUresult wait_for_current(void) {
    TRY(check_context_wait());
    return wait_for_context(current_context());
}

CUresult cuCtxSynchronize(void) {
    return LOCKED(NEEDS_CONTEXT, wait_for_current());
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

void forget_streams(CUcontext context) {
    for (CUstream stream = streams; stream; stream = stream->next)
        stream->destroyed |= stream->context == context;
}
