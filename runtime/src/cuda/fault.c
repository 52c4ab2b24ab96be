/* The records in which kernels leave the errors that they find. */
#include "fault.h"

#include <stdlib.h>

/* Like loaded kernels, streams' records are kept for the life of the process. */
typedef struct known_stream {
    const struct known_stream *next;
    const wick_gpu *gpu;
    const void *stream;
    uint64_t record;
} known_stream;

static const known_stream *_Atomic streams;

static uint64_t find_record(const wick_gpu *gpu, const void *stream) {
    const known_stream *known = streams;
    while (known && (known->gpu != gpu || known->stream != stream))
        known = known->next;
    return known ? known->record : 0;
}

static int clear(uint64_t record, void *stream) {
    return wick_driver.fill_words(record, 0, sizeof(wick_fault_record) / sizeof(uint32_t), stream);
}

static wick_status make_record(const wick_visit *visit, void *stream, bool waits,
                               uint64_t *record) {
    int result = wick_gpu_borrow(visit->gpu, stream, sizeof(wick_fault_record), record);
    result = result ? result : clear(*record, stream);
    result = result || !waits ? result : wick_driver.synchronize(stream);
    return wick_driver_status(visit->who, "allocating its record of errors", result);
}

/* A graph must not hold the making of a record, or each launch of it would make that again. */
static wick_status add_stream(const wick_visit *visit, void *stream, uint64_t *record) {
    const bool is_captured = wick_is_captured(stream);
    WICK_TRY(
        make_record(visit, is_captured ? visit->gpu->side_stream : stream, is_captured, record));
    known_stream *added = malloc(sizeof *added);
    if (!added)
        return wick_fail(WICK_ERROR_MEMORY, "%s: out of memory", visit->who);
    *added = (known_stream){streams, visit->gpu, stream, *record};
    streams = added;
    return WICK_OK;
}

static wick_status find_or_add(const wick_visit *visit, void *stream, uint64_t *record) {
    static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;
    if ((*record = find_record(visit->gpu, stream)))
        return WICK_OK;
    pthread_mutex_lock(&adding);
    *record = find_record(visit->gpu, stream);
    const wick_status status = *record ? WICK_OK : add_stream(visit, stream, record);
    pthread_mutex_unlock(&adding);
    return status;
}

/* Waits for a stream. If the record, which may be 0, then has a fault, it is moved to `found`. */
static int take(uint64_t record, void *stream, wick_fault_record *found) {
    wick_fault_record read = {0};
    int result = record ? wick_driver.download(&read, record, sizeof read, stream) : 0;
    result = result ? result : wick_driver.synchronize(stream);
    if (result || !read.is_claimed)
        return result;
    *found = read;
    result = clear(record, stream);
    return result ? result : wick_driver.synchronize(stream);
}

static wick_status report(const wick_visit *visit, int result, const wick_fault_record *found) {
    WICK_TRY(wick_driver_status(visit->who, "queued work", result));
    wick_fault_reader *read = (wick_fault_reader *)(uintptr_t)found->read;
    return found->is_claimed ? read((const wick_op *)(uintptr_t)found->op, found->numbers)
                             : WICK_OK;
}

/* With a record of its own, a call cannot report a graph's fault, or another thread's. */
static wick_status run_checked(const wick_visit *visit, const wick_plan *plan, wick_run *run) {
    void *stream = plan->context->stream;
    wick_fault_record found = {0};
    WICK_TRY(make_record(visit, stream, false, &run->fault_record));
    const wick_status status = plan->planner->run(plan, run);
    const int result = take(run->fault_record, stream, &found);
    const int released = wick_gpu_give_back(visit->gpu, stream, run->fault_record);
    return status == WICK_OK ? report(visit, result ? result : released, &found) : status;
}

wick_status wick_fault_run(const wick_visit *visit, const wick_plan *plan, wick_run *run) {
    void *stream = plan->context->stream;
    if (plan->faults == WICK_FAULTS_OF_DATA && plan->context->checks_data &&
        !wick_is_captured(stream))
        return run_checked(visit, plan, run);
    WICK_TRY(find_or_add(visit, stream, &run->fault_record));
    return plan->planner->run(plan, run);
}

wick_status wick_fault_collect(const wick_visit *visit, void *stream) {
    wick_fault_record found = {0};
    return report(visit, take(find_record(visit->gpu, stream), stream, &found), &found);
}

wick_status wick_fault_collect_all(const wick_visit *visit) {
    wick_fault_record found = {0};
    const known_stream *known = streams; /* any added during the wait may not be cleared yet */
    int result = wick_driver.synchronize_context();
    for (; known && result == 0; known = known->next)
        if (known->gpu == visit->gpu)
            result = take(known->record, visit->gpu->side_stream, &found);
    return report(visit, result, &found);
}
