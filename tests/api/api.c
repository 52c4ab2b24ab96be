/* The checks that the tests of the C API share. */
#include "api/api.h"

#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_in_word(char letter) {
    return isalnum((unsigned char)letter) || letter == '_';
}

static bool has_word(const char *text, const char *word) {
    size_t length = strcspn(word, "*");
    for (const char *at = text; *at; at++)
        if (strncmp(at, word, length) == 0 && (at == text || !is_in_word(at[-1])) &&
            (word[length] || !is_in_word(at[length])))
            return true;
    return false;
}

void check_refusal(const char *what, wick_status found, wick_status wanted,
                   const char *const *words) {
    const char *message = found == WICK_OK ? "" : wick_error_message();
    check(found == wanted, "%s gave \"%s\" and not \"%s\": %s", what, wick_status_name(found),
          wick_status_name(wanted), message);
    for (; *words; words++)
        check(has_word(message, *words), "%s: no \"%s\" in: %s", what, *words, message);
}

void check_view(const wick_tensor *view, int rank, const int64_t *shape, const int64_t *strides) {
    assert_int_equal(view->rank, rank);
    for (int axis = 0; axis < rank; axis++) {
        assert_int_equal(view->shape[axis], shape[axis]);
        if (shape[axis] > 1)
            assert_int_equal(view->strides[axis], strides[axis]);
    }
}

const char *operand_name(const wick_op *op, int index) {
    wick_op_info info = {.size = sizeof info};
    check_ok(wick_op_describe(op, &info));
    return info.operand_names[index];
}

wick_context *make_context(const wick_context_options *options) {
    wick_context *context;
    check_ok(wick_context_create(options, &context));
    return context;
}

bool next_target(wick_target *target) {
    while (wick_target_name(++*target))
        if (*target != WICK_TARGET_CUDA && wick_target_available(*target))
            return true;
    return false;
}

workload make_workload(int64_t length) {
    float *data = allocate_zeros(3 * (size_t)length, sizeof *data);
    for (int64_t i = 0; i < length; i++) {
        data[i] = (float)(i % 4099);
        data[length + i] = 0.5F;
    }
    return (workload){
        {wick_vector(data, WICK_F32, length), wick_vector(data + length, WICK_F32, length)},
        wick_vector(data + 2 * length, WICK_F32, length),
        data};
}

void free_workload(const workload *work) {
    free(work->memory);
}

wick_plan *plan_workload(wick_context *context, const workload *work) {
    wick_plan *plan;
    check_ok(wick_plan_create(context, &wick_add_op, ARGS(work->inputs, &work->output, ), &plan));
    return plan;
}

wick_plan_info describe_plan(const wick_plan *plan) {
    wick_plan_info info = {.size = sizeof info};
    check_ok(wick_plan_describe(plan, &info));
    return info;
}

/* It clears the output, so that the next run must do all the work again. */
bool workload_is_done(const workload *work) {
    const float *first = work->inputs[0].data;
    float *sums = work->output.data;
    int wrong = 0;
    for (int64_t i = 0; i < work->output.shape[0]; i++)
        wrong |= sums[i] != first[i] + 0.5F;
    memset(sums, 0, (size_t)work->output.shape[0] * sizeof *sums);
    return !wrong;
}

bool call_workload(wick_context *context, const workload *work) {
    return wick_add(context, &work->inputs[0], &work->inputs[1], &work->output) == WICK_OK &&
           workload_is_done(work);
}

bool run_workload(const wick_plan *plan, const workload *work) {
    const void *inputs[] = {work->inputs[0].data, work->inputs[1].data};
    return wick_plan_run(plan, inputs, &work->output.data, NULL) == WICK_OK &&
           workload_is_done(work);
}

void check_in_child(bool (*function)(void *argument), void *argument) {
    fflush(NULL);
    pid_t id = fork();
    check(id >= 0, "cannot fork");
    if (id == 0) {
        signal(SIGSEGV, SIG_DFL); /* or cmocka would carry on with the other tests in here */
        alarm(300);               /* so that a hang is a failure, and leaves no process */
        _exit(function(argument) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status;
    check(waitpid(id, &status, 0) == id && status == 0, "the child's status is 0x%x", status);
}
