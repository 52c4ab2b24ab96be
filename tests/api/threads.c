/* The default pool: forks, affinity, too many threads, and many callers at once. */
#include "api/api.h"

#include <dirent.h>
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

typedef struct fixture {
    wick_context *context;
    wick_plan *plan;
    workload large, small;
} fixture;

static fixture make_fixture(int threads) {
    fixture made = {make_context(WICK_OPTIONS(wick_context_options, .threads = threads)), NULL,
                    make_workload(THREADED_LENGTH), make_workload(33)};
    made.plan = plan_workload(made.context, &made.large);
    assert_true(describe_plan(made.plan).threads > 1);
    return made;
}

static void free_fixture(const fixture *made) {
    wick_plan_destroy(made->plan);
    wick_context_destroy(made->context);
    free_workload(&made->large);
    free_workload(&made->small);
}

static bool alternate(const fixture *made, int rounds) {
    bool right = true;
    for (int i = 0; i < rounds; i++)
        right &= (i % 2 ? run_workload(made->plan, &made->large)
                        : call_workload(made->context, &made->large)) &&
                 call_workload(made->context, &made->small);
    return right;
}

static int count_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    for (const struct dirent *entry; tasks && (entry = readdir(tasks));)
        count += entry->d_name[0] != '.';
    if (tasks)
        closedir(tasks);
    return count;
}

static int count_cpus(void) {
    wick_context_info info = {.size = sizeof info};
    return wick_context_describe(NULL, &info) == WICK_OK ? info.threads : 0;
}

static bool starts_threads_late(void *argument) {
    const fixture *made = argument;
    int before = count_threads();
    return call_workload(made->context, &made->small) && count_threads() == before &&
           alternate(made, 1) && (count_threads() > before) == (count_cpus() > 1);
}

/* In a child, no thread of an earlier test can still be on its way out. */
TEST(the_pool_starts_when_first_needed) {
    fixture made = make_fixture(4);
    check_in_child(starts_threads_late, &made);
    free_fixture(&made);
}

TEST(small_and_large_jobs_alternate) {
    fixture made = make_fixture(4);
    for (int64_t length = 1; length < THREADED_LENGTH; length += length / 3 + 1) {
        workload medium = made.large;
        medium.inputs[0].shape[0] = medium.inputs[1].shape[0] = medium.output.shape[0] = length;
        assert_true(call_workload(made.context, &medium) && alternate(&made, 2));
    }
    free_fixture(&made);
}

/* The caller has one of the CPUs, which leaves room in the count for a sanitizer's own thread. */
static bool starts_no_more_threads_than_cpus(void *argument) {
    int before = count_threads();
    return alternate(argument, 30) && count_threads() - before <= count_cpus();
}

TEST(far_more_threads_than_cpus_take_turns_on_a_few) {
    fixture made = make_fixture(64);
    check_in_child(starts_no_more_threads_than_cpus, &made);
    free_fixture(&made);
}

static bool work_and_clean_up(void *argument) {
    bool right = alternate(argument, 4);
    free_fixture(argument);
    return right;
}

static bool only_clean_up(void *argument) {
    free_fixture(argument);
    return true;
}

static bool use_the_default_context(void *argument) {
    return call_workload(NULL, argument);
}

TEST(a_forked_child_can_use_and_destroy_the_pool) {
    fixture made = make_fixture(3);
    assert_true(alternate(&made, 1) && call_workload(NULL, &made.large));
    check_in_child(work_and_clean_up, &made);
    check_in_child(only_clean_up, &made);
    check_in_child(use_the_default_context, &made.large);
    assert_true(alternate(&made, 2));
    free_fixture(&made);
}

static bool work_on_one_cpu(void *argument) {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET((size_t)sched_getcpu(), &only);
    wick_context *context;
    wick_context_info info = {.size = sizeof info};
    int before = count_threads();
    return sched_setaffinity(0, sizeof only, &only) == 0 &&
           wick_context_create(NULL, &context) == WICK_OK &&
           wick_context_describe(context, &info) == WICK_OK && info.threads == 1 &&
           call_workload(context, &((fixture *)argument)->large) && count_threads() == before &&
           alternate(argument, 10);
}

TEST(an_affinity_mask_limits_the_default_thread_count) {
    fixture made = make_fixture(8);
    check_in_child(work_on_one_cpu, &made);
    free_fixture(&made);
}

typedef struct caller {
    pthread_t thread;
    fixture own; /* with the others' context and plan */
    char name[16];
    bool right;
} caller;

/* The forks come between these two. Before and after, a thread that starts or ends may hold a lock
 * of a sanitizer's, which is not safe across a fork. */
static pthread_barrier_t all_started, forks_done;

static void *call_repeatedly(void *argument) {
    caller *self = argument;
    self->right = true;
    for (int i = 0; i < 20; i++) {
        self->right &= wick_find(self->name, &(const wick_op *){0}) == WICK_ERROR_NOT_FOUND &&
                       alternate(&self->own, 2) && strstr(wick_error_message(), self->name);
        if (i == 4)
            pthread_barrier_wait(&all_started);
    }
    pthread_barrier_wait(&forks_done);
    return NULL;
}

TEST(threads_share_a_context_and_a_plan_but_not_messages) {
    fixture shared = make_fixture(3);
    static caller callers[4];
    pthread_barrier_init(&all_started, NULL, COUNT_OF(callers) + 1);
    pthread_barrier_init(&forks_done, NULL, COUNT_OF(callers) + 1);
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        callers[i].own = (fixture){shared.context, shared.plan, make_workload(THREADED_LENGTH),
                                   make_workload(7)};
        snprintf(callers[i].name, sizeof callers[i].name, "caller_%zu", i);
        assert_int_equal(pthread_create(&callers[i].thread, NULL, call_repeatedly, &callers[i]), 0);
    }
    pthread_barrier_wait(&all_started);
    /* A fork while those calls are under way may copy a lock that is held. */
    for (int i = 0; i < 5; i++)
        check_in_child(work_and_clean_up, &shared);
    pthread_barrier_wait(&forks_done);
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        pthread_join(callers[i].thread, NULL);
        assert_true(callers[i].right);
        free_workload(&callers[i].own.large);
        free_workload(&callers[i].own.small);
    }
    free_fixture(&shared);
}

typedef struct nesting {
    wick_context *context;
    atomic_int right_calls;
} nesting;

typedef struct helper {
    pthread_t thread;
    nesting *shared;
    wick_task *task;
    void *argument;
    size_t index;
    bool nests;
} helper;

static _Thread_local bool is_helper;

static void *help_and_call(void *argument) {
    const helper *self = argument;
    is_helper = true;
    self->task(self->argument, self->index);
    if (self->nests) {
        const workload inner = make_workload(THREADED_LENGTH);
        self->shared->right_calls += call_workload(self->shared->context, &inner);
        free_workload(&inner);
    }
    return NULL;
}

/* Each task gets a new thread. Those of the outermost call then make calls of their own. */
static void run_on_new_threads(void *state, size_t count, wick_task *task, void *argument) {
    helper helpers[3];
    for (size_t i = 0; i < count; i++) {
        helpers[i] = (helper){0, state, task, argument, i, !is_helper};
        if (pthread_create(&helpers[i].thread, NULL, help_and_call, &helpers[i]))
            abort();
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(helpers[i].thread, NULL);
}

TEST(an_executors_threads_may_call_the_same_context) {
    nesting shared = {0};
    shared.context = make_context(WICK_OPTIONS(wick_context_options, .threads = 3,
                                               .executor = {run_on_new_threads, &shared}));
    const workload outer = make_workload(THREADED_LENGTH);
    assert_true(call_workload(shared.context, &outer));
    assert_int_equal(shared.right_calls, 3);
    wick_context_destroy(shared.context);
    free_workload(&outer);
}

/* Stands for threads that began before the caller changed its rounding mode. */
static void run_rounding_to_nearest(void *state, size_t count, wick_task *task, void *argument) {
    const int before = fegetround();
    fesetround(FE_TONEAREST);
    for (size_t i = 0; i < count; i++)
        task(argument, i);
    *(bool *)state = fegetround() == FE_TONEAREST;
    fesetround(before);
}

TEST(helpers_round_as_the_caller_does_and_then_as_before) {
    bool is_restored = false;
    wick_context *context = make_context(WICK_OPTIONS(
        wick_context_options, .threads = 2, .executor = {run_rounding_to_nearest, &is_restored}));
    const float one = 1, tiny = 0x1p-30f;
    float *sums = allocate_zeros(THREADED_LENGTH, sizeof *sums);
    const wick_tensor a = wick_scalar(&one, WICK_F32), b = wick_scalar(&tiny, WICK_F32);
    const wick_tensor out = wick_vector(sums, WICK_F32, THREADED_LENGTH);
    fesetround(FE_UPWARD);
    const wick_status status = wick_add(context, &a, &b, &out);
    fesetround(FE_TONEAREST);
    assert_int_equal(status, WICK_OK);
    assert_true(is_restored && sums[0] == 1 + 0x1p-23f && sums[THREADED_LENGTH - 1] == sums[0]);
    free(sums);
    wick_context_destroy(context);
}

int run_thread_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_pool_starts_when_first_needed),
        cmocka_unit_test(small_and_large_jobs_alternate),
        cmocka_unit_test(far_more_threads_than_cpus_take_turns_on_a_few),
        cmocka_unit_test(a_forked_child_can_use_and_destroy_the_pool),
        cmocka_unit_test(an_affinity_mask_limits_the_default_thread_count),
        cmocka_unit_test(an_executors_threads_may_call_the_same_context),
        cmocka_unit_test(helpers_round_as_the_caller_does_and_then_as_before),
        cmocka_unit_test(threads_share_a_context_and_a_plan_but_not_messages),
    };
    return cmocka_run_group_tests_name("threads", tests, NULL, NULL);
}
