/* Moves vectors to and from a device, and runs the one addition that most tests need. */
#include "calls.h"

#include <pthread.h>
#include <string.h>

void require_status(const char *file, int line, wick_status got, wick_status expected,
                    const char *words) {
    const char *message = got == WICK_OK ? "" : wick_error_message();
    if (got != expected || !strstr(message, words))
        abandon(file, line,
                format_text("expected %s, \"%s\"; got %s, \"%s\"", wick_status_name(expected),
                            words, wick_status_name(got), message));
}

wick_tensor send_vector(wick_context *context, wick_device device, const void *data,
                        wick_dtype dtype, int64_t length) {
    wick_tensor x = wick_vector(NULL, dtype, length);
    size_t bytes = (size_t)length * wick_dtype_size(dtype);
    x.device = device;
    OK(wick_allocate(context, device, bytes, &x.data));
    OK(wick_transfer(context, device, x.data, CPU, data, bytes));
    return x;
}

void fetch_vector(wick_context *context, const wick_tensor *x, void *data) {
    size_t bytes = (size_t)wick_element_count(x) * wick_dtype_size(x->dtype);
    OK(wick_transfer(context, CPU, data, x->device, x->data, bytes));
    OK(wick_synchronize(context, x->device));
}

static int32_t terms[3][SUM_LENGTH];

static void choose_terms(void) {
    for (int i = 0; i < SUM_LENGTH; i++) {
        terms[0][i] = i * i;
        terms[1][i] = 7 - 3 * i;
    }
}

sum prepare_sum(wick_context *context, wick_device device) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_terms);
    sum job;
    for (int i = 0; i < 3; i++)
        job.operands[i] = send_vector(context, device, terms[i], WICK_I32, SUM_LENGTH);
    return job;
}

wick_status add(wick_context *context, const sum *job) {
    return wick_add(context, &job->operands[0], &job->operands[1], &job->operands[2]);
}

wick_status plan_sum(wick_context *context, const sum *job, wick_plan **plan) {
    return wick_plan_create(context, &wick_add_op,
                            WICK_OPTIONS(wick_args, .inputs = job->operands, .input_count = 2,
                                         .outputs = &job->operands[2], .output_count = 1),
                            plan);
}

void check_sum(wick_context *context, const sum *job) {
    int32_t result[SUM_LENGTH] = {0};
    fetch_vector(context, &job->operands[2], result);
    for (int i = 0; i < SUM_LENGTH; i++)
        REQUIRE(result[i] == terms[0][i] + terms[1][i]);
}

void run_sum(wick_context *context, wick_device device) {
    sum job = prepare_sum(context, device);
    OK(add(context, &job));
    check_sum(context, &job);
    for (int i = 0; i < 3; i++)
        OK(wick_release(context, device, job.operands[i].data, sizeof terms[i]));
}

void run_together(void *(*work)(void *barrier)) {
    pthread_t threads[TOGETHER];
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, TOGETHER);
    for (int i = 0; i < TOGETHER; i++)
        REQUIRE(pthread_create(&threads[i], NULL, work, &barrier) == 0);
    for (int i = 0; i < TOGETHER; i++)
        pthread_join(threads[i], NULL);
}
