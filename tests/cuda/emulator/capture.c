/* Capturing streams into graphs, what a capture forbids, and launching its graph. */
#include <pthread.h>
#include <stdlib.h>

#include "driver.h"

/* One stream's work, in order. An executable graph is the same thing with another user. */
struct CUgraph_st {
    work *first, **end;
    int users;
};

typedef struct capture {
    CUcontext context;
    CUstream stream;
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool is_spoiled;
    CUgraph graph;
    struct capture *next;
} capture;

static capture *captures;
static _Thread_local CUstreamCaptureMode thread_mode;

static capture **link_of(CUstream stream) {
    capture **link = &captures;
    while (*link && (*link)->stream != stream)
        link = &(*link)->next;
    return link;
}

bool is_captured(CUstream stream) {
    return *link_of(stream) != NULL;
}

bool record_in_graph(work *item) {
    const capture *active = *link_of(item->stream);
    if (active) {
        *active->graph->end = item;
        active->graph->end = &item->next;
    }
    return active != NULL;
}

/* Spoils each capture that forbids a call, and refuses the call if there is one. */
static CUresult forbid(bool (*forbids)(const capture *, CUstream), CUstream stream, CUresult result,
                       const char *why) {
    bool is_forbidden = false;
    for (capture *each = captures; each; each = each->next)
        if (forbids(each, stream))
            is_forbidden = each->is_spoiled = true;
    return is_forbidden ? refuse(result, "%s %s", entry_name, why) : CUDA_SUCCESS;
}

static bool minds_this_thread(const capture *active, CUstream unused) {
    (void)unused;
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    if (pthread_equal(active->thread, pthread_self()))
        return active->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return active->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

static bool takes_turns_with(const capture *active, CUstream stream) {
    return !plain_stream(stream) && active->context == current_context() &&
           is_blocking(active->stream);
}

static bool is_of_stream(const capture *active, CUstream stream) {
    return active->stream == stream;
}

static bool is_of_context(const capture *active, CUstream unused) {
    (void)unused;
    return active->context == current_context();
}

CUresult check_capture_allows(void) {
    return forbid(minds_this_thread, NULL, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                  "is unsafe during a capture, unless the mode is relaxed");
}

CUresult check_queueing(CUstream stream) {
    TRY(check_stream(stream));
    const capture *active = *link_of(stream);
    if (active && active->is_spoiled)
        return refuse(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture was spoiled earlier");
    return forbid(takes_turns_with, stream, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                  "uses the default stream while a blocking one is captured");
}

CUresult check_stream_wait(CUstream stream) {
    TRY(check_queueing(stream));
    TRY(forbid(is_of_stream, stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
               "waits for a captured stream"));
    return check_capture_allows();
}

CUresult check_context_wait(void) {
    return forbid(is_of_context, NULL, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                  "waits for a captured stream");
}

static CUresult begin_capture(CUstream stream, CUstreamCaptureMode mode) {
    TRY(check_stream(stream));
    if (!plain_stream(stream))
        return refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                      "the default stream cannot be captured");
    if (is_captured(stream))
        return refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is being captured already");
    CUgraph graph = must_have(malloc(sizeof *graph));
    *graph = (struct CUgraph_st){.end = &graph->first, .users = 1};
    const capture made = {current_context(), stream, mode, pthread_self(), false, graph, captures};
    captures = duplicate(&made, sizeof made);
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
    return LOCKED(NEEDS_CONTEXT, begin_capture(hStream, mode));
}

static CUresult let_go(CUgraph graph) {
    if (--graph->users > 0)
        return CUDA_SUCCESS;
    for (work *node = graph->first, *next; node; node = next) {
        next = node->next;
        discard_work(node);
    }
    free(graph);
    return CUDA_SUCCESS;
}

static CUresult end_capture(CUstream stream, CUgraph *graph) {
    capture **link = link_of(stream);
    *graph = NULL;
    if (!*link)
        return refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
    const capture ended = **link;
    if (ended.mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        !pthread_equal(ended.thread, pthread_self()))
        return refuse(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
    free(*link);
    *link = ended.next;
    if (!ended.is_spoiled) {
        *graph = ended.graph;
        return CUDA_SUCCESS;
    }
    let_go(ended.graph);
    return refuse(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture was spoiled");
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
    return LOCKED(NEEDS_CONTEXT, end_capture(hStream, phGraph));
}

static CUresult read_status(CUstream stream, CUstreamCaptureStatus *status) {
    TRY(check_stream(stream));
    for (const capture *each = captures; each; each = each->next)
        if (takes_turns_with(each, stream))
            return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    const capture *active = *link_of(stream);
    *status = !active              ? CU_STREAM_CAPTURE_STATUS_NONE
              : active->is_spoiled ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                   : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus) {
    return LOCKED(NEEDS_CONTEXT, read_status(hStream, captureStatus));
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    const CUstreamCaptureMode earlier = thread_mode;
    thread_mode = *mode;
    *mode = earlier;
    return CUDA_SUCCESS;
}

static CUresult instantiate(CUgraphExec *executable, CUgraph graph) {
    if (!graph)
        return refuse(CUDA_ERROR_INVALID_VALUE, "there is no graph");
    graph->users++;
    *executable = (CUgraphExec)graph;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec *phGraphExec, CUgraph hGraph, unsigned long long flags) {
    (void)flags;
    return LOCKED(NEEDS_CONTEXT, instantiate(phGraphExec, hGraph));
}

CUresult cuGraphDestroy(CUgraph hGraph) {
    return LOCKED(NEEDS_INIT, let_go(hGraph));
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) {
    return LOCKED(NEEDS_INIT, let_go((CUgraph)hGraphExec));
}

typedef struct replay {
    work work;
    CUgraph graph;
} replay;

static void run_replay(work *self) {
    for (work *node = ((replay *)self)->graph->first; node; node = node->next)
        node->run(node);
}

static void end_replay(work *self) {
    let_go(((replay *)self)->graph);
}

static CUresult queue_replay(CUgraph graph, CUstream stream) {
    TRY(check_queueing(stream));
    const replay job = {{.run = run_replay, .end = end_replay}, graph};
    graph->users++;
    enqueue(duplicate(&job, sizeof job), stream);
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
    return LOCKED(NEEDS_CONTEXT, queue_replay((CUgraph)hGraphExec, hStream));
}
