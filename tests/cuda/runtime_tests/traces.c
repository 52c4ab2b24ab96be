/* A GPU's times in a trace: from events, with no wait on the caller's stream. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "calls.h"

static char path[] = "trace-XXXXXX";

static void remove_trace(void) {
    remove(path);
}

static void start(void) {
    REQUIRE(close(mkstemp(path)) == 0 && atexit(remove_trace) == 0);
    OK(wick_trace_start(path, NULL));
}

typedef struct tally {
    int calls, launches, times, tracks;
    long dropped;
} tally;

static double number_after(const char *line, const char *key) {
    const char *found = strstr(line, key);
    REQUIRE(found);
    return strtod(found + strlen(key), NULL);
}

/* Each time must follow its call, in the file and on the clock. */
static tally read_trace(void) {
    static double starts[10000];
    char line[2048];
    tally found = {0};
    FILE *file = fopen(path, "r");
    REQUIRE(file);
    while (fgets(line, sizeof line, file)) {
        const bool is_launch = strstr(line, "\"launch\":") != NULL;
        double *start = is_launch ? &starts[(int)number_after(line, "\"launch\":")] : NULL;
        found.calls += strstr(line, "\"target\":\"cuda\"") != NULL;
        found.tracks += strstr(line, " stream 0x") != NULL;
        if (is_launch && strstr(line, "\"cat\":\"call\"")) {
            *start = number_after(line, "\"ts\":");
            found.launches++;
        } else if (is_launch) {
            REQUIRE(strstr(line, "\"cat\":\"device\",\"name\":\"add\""));
            REQUIRE(*start > 0 && number_after(line, "\"ts\":") >= *start);
            REQUIRE(number_after(line, "\"dur\":") > 0);
            *start = 0;
            found.times++;
        } else if (strstr(line, "wick_trace_end")) {
            found.dropped = (long)number_after(line, "\"dropped\":");
        }
    }
    fclose(file);
    return found;
}

/* The emulator runs work only when something waits for it. */
static void no_stream_is_waited_for(void) {
    const sum job = prepare_sum(NULL, GPU);
    const wick_tensor *x = job.operands;
    wick_plan *plan;
    start();
    OK(plan_sum(NULL, &job, &plan));
    OK(add(NULL, &job));
    OK(wick_plan_run(plan, (const void *[]){x[0].data, x[1].data}, &x[2].data, NULL));
    wick_plan_destroy(plan);
    wick_trace_flush();
    REQUIRE(counted().waits == 0 && counted().pending == 3 + 2 * 3);
    REQUIRE(read_trace().launches == 2 && read_trace().times == 0);

    check_sum(NULL, &job);
    OK(add(NULL, &job));
    wick_trace_flush();
    REQUIRE(counted().pending == 3 && read_trace().times == 2);
}

static void stopping_gathers_every_streams_times(void) {
    CUstream stream;
    wick_context *context;
    enter_device(0);
    SUCCEED(cuda.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(wick_context_create(WICK_OPTIONS(wick_context_options, .stream = stream), &context));
    const sum first = prepare_sum(NULL, GPU), second = prepare_sum(context, GPU);
    start();
    for (int i = 0; i < 3; i++) {
        OK(add(NULL, &first));
        OK(add(context, &second));
    }
    OK(wick_trace_stop());
    const tally found = read_trace();
    REQUIRE(found.calls == 6 && found.times == 6 && found.tracks == 2 && found.dropped == 0);
    check_sum(NULL, &first);
    check_sum(context, &second);
    wick_context_destroy(context);
}

static void each_device_has_its_own_events(void) {
    start();
    for (int i = 0; i < 2; i++) {
        run_sum(NULL, GPU);
        run_sum(NULL, SECOND_GPU);
        wick_trace_flush();
    }
    OK(wick_trace_stop());
    REQUIRE(read_trace().times == 4 && read_trace().tracks == 2);
}

/* The first call's events are polled while the second is captured. */
static void a_capture_is_not_spoiled(void) {
    CUstream stream;
    CUgraph graph;
    wick_context *context;
    enter_device(0);
    SUCCEED(cuda.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(wick_context_create(WICK_OPTIONS(wick_context_options, .stream = stream), &context));
    const sum job = prepare_sum(context, GPU);
    start();
    OK(add(context, &job));
    SUCCEED(cuda.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(add(context, &job));
    wick_trace_flush();
    SUCCEED(cuda.cuStreamEndCapture(stream, &graph));
    SUCCEED(cuda.cuGraphDestroy(graph));
    OK(wick_trace_stop());
    const tally found = read_trace();
    REQUIRE(found.calls == 2 && found.launches == 1 && found.times == 1 && found.dropped == 0);
    wick_context_destroy(context);
}

/* The second call's events are lost with the context, before they have been read. */
static void events_are_made_again_after_a_reset(void) {
    load_driver();
    start();
    run_sum(NULL, GPU);
    wick_trace_flush();
    const sum job = prepare_sum(NULL, GPU);
    OK(add(NULL, &job));
    SUCCEED(cuda.cuDevicePrimaryCtxReset(0));
    wick_trace_flush();
    run_sum(NULL, GPU);
    wick_trace_flush();
    REQUIRE(read_trace().launches == 3 && read_trace().times == 2);
}

static void check_at_exit(void) {
    if (read_trace().times != 1)
        _exit(EXIT_FAILURE);
}

/* The handler stands for the driver's own, which comes after the trace has started. */
static void exit_gathers_times_before_the_driver_ends(void) {
    start();
    const sum job = prepare_sum(NULL, GPU);
    REQUIRE(atexit(check_at_exit) == 0);
    OK(add(NULL, &job));
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        {SCENARIO(no_stream_is_waited_for)},
        {SCENARIO(stopping_gathers_every_streams_times), .on_gpu_too = true},
        {SCENARIO(each_device_has_its_own_events), .environment = TWO_DEVICES},
        {SCENARIO(a_capture_is_not_spoiled), .on_gpu_too = true},
        {SCENARIO(events_are_made_again_after_a_reset)},
        {SCENARIO(exit_gathers_times_before_the_driver_ends), .on_gpu_too = true},
        {0}};
    return run_scenarios(scenarios, argc, argv);
}
