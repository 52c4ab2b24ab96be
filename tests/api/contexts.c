/* Contexts: targets, the environment, and a caller's own executor and allocator. */
#include "api/api.h"

#include <malloc.h>

static wick_context_info describe_new(const wick_context_options *options) {
    wick_context *context = make_context(options);
    wick_context_info info = {.size = sizeof info};
    check_ok(wick_context_describe(context, &info));
    wick_context_destroy(context);
    return info;
}

static wick_target best_target(void) {
    wick_target best = WICK_TARGET_BEST;
    for (wick_target target = best; next_target(&target);)
        best = target;
    return best;
}

TEST(the_default_is_the_best_target_and_a_cap_lowers_it) {
    wick_context_info info = {.size = sizeof info};
    check_ok(wick_context_describe(NULL, &info));
    assert_int_equal(info.target, best_target());
    assert_int_equal(describe_new(NULL).target, best_target());
    assert_true(wick_target_available(WICK_TARGET_PORTABLE));
    for (wick_target target = WICK_TARGET_BEST; next_target(&target);)
        assert_int_equal(describe_new(WICK_OPTIONS(wick_context_options, target)).target, target);
}

TEST(the_environment_caps_the_target_and_never_raises_it) {
    for (wick_target target = WICK_TARGET_BEST; next_target(&target);) {
        setenv("WICK_TARGET", wick_target_name(target), 1);
        assert_int_equal(describe_new(NULL).target, target);
        /* Two caps leave the features that they share, and no AVX-512 target names AVX-VNNI. */
        const bool loses_vnni = target == WICK_TARGET_AVX2_VNNI && best_target() != target;
        assert_int_equal(describe_new(WICK_OPTIONS(wick_context_options, best_target())).target,
                         loses_vnni ? WICK_TARGET_AVX2 : target);
        assert_int_equal(
            describe_new(WICK_OPTIONS(wick_context_options, WICK_TARGET_PORTABLE)).target,
            WICK_TARGET_PORTABLE);
        assert_true(wick_target_available(best_target()));
    }
    unsetenv("WICK_TARGET");
}

TEST(the_environment_sets_the_default_thread_count) {
    setenv("WICK_THREADS", "5", 1);
    assert_int_equal(describe_new(NULL).threads, 5);
    assert_int_equal(describe_new(WICK_OPTIONS(wick_context_options, .threads = 7)).threads, 7);
    unsetenv("WICK_THREADS");
}

TEST(a_bad_environment_is_refused_by_name) {
    const char *const settings[][2] = {{"WICK_TARGET", "avx3"},
                                       {"WICK_THREADS", "many"},
                                       {"WICK_THREADS", "-2"},
                                       {"WICK_THREADS", "2x"},
                                       {"WICK_THREADS", "99999999999999999999"}};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        wick_context *context;
        setenv(settings[i][0], settings[i][1], 1);
        wick_status status = wick_context_create(NULL, &context);
        unsetenv(settings[i][0]);
        check_refused(status, WICK_ERROR_ARGUMENT, settings[i][0], settings[i][1]);
    }
}

TEST(bad_options_are_refused) {
    const wick_status bad = WICK_ERROR_ARGUMENT;
    wick_context *context;
    check_refused(wick_context_create(NULL, NULL), bad, "null");
    check_refused(wick_context_create(&(wick_context_options){.threads = 2}, &context), bad,
                  "size*");
    check_refused(wick_context_create(WICK_OPTIONS(wick_context_options, .threads = -1), &context),
                  bad, "thread*");
    check_refused(
        wick_context_create(WICK_OPTIONS(wick_context_options, (wick_target)99), &context), bad,
        "target");
    check_refused(wick_context_describe(NULL, NULL), bad, "null");
    wick_context_destroy(NULL);
}

TEST(options_may_be_older_or_newer_than_the_library) {
    wick_context_options older;
    memset(&older, 0xFF, sizeof older);
    older.size = offsetof(wick_context_options, executor);
    older.target = WICK_TARGET_BEST;
    older.threads = 3;
    assert_int_equal(describe_new(&older).threads, 3);

    struct {
        wick_context_options known;
        int64_t added;
    } newer = {.known = {sizeof newer, .threads = 3}};
    assert_int_equal(describe_new(&newer.known).threads, 3);
    newer.added = 1;
    assert_int_not_equal(wick_context_create(&newer.known, &(wick_context *){0}), WICK_OK);
}

typedef struct executor_log {
    size_t calls, most_tasks;
    wick_context *context; /* if not null, it is called again from inside the executor */
    workload inner;
    bool inner_failed;
} executor_log;

/* Runs the tasks one after another, backwards. */
static void run_backwards(void *state, size_t count, wick_task *task, void *argument) {
    executor_log *log = state;
    wick_context *context = log->context;
    log->context = NULL;
    log->calls++;
    log->most_tasks = count > log->most_tasks ? count : log->most_tasks;
    while (count-- > 0) {
        task(argument, count);
        if (context)
            log->inner_failed |= !call_workload(context, &log->inner);
    }
}

TEST(an_executor_gets_large_work_and_may_nest_calls) {
    executor_log log = {.inner = make_workload(THREADED_LENGTH + 5)};
    wick_context *context = make_context(
        WICK_OPTIONS(wick_context_options, .threads = 4, .executor = {run_backwards, &log}));
    workload small = make_workload(16), large = make_workload(THREADED_LENGTH);
    assert_true(call_workload(context, &small));
    assert_int_equal(log.calls, 0);
    assert_true(call_workload(context, &large));
    assert_true(log.calls > 0 && log.most_tasks == 4);

    log.context = context;
    log.calls = 0;
    assert_true(call_workload(context, &large));
    assert_true(log.calls > 4 && !log.inner_failed);
    wick_context_destroy(context);
    free_workload(&small);
    free_workload(&large);
    free_workload(&log.inner);
}

typedef struct ledger {
    size_t requests, granted; /* it fails once `granted` requests have been met */
    size_t bytes_held;
} ledger;

static void *lend(void *state, size_t bytes, size_t alignment) {
    ledger *book = state;
    if (book->requests++ >= book->granted)
        return NULL;
    book->bytes_held += bytes;
    void *memory = memalign(alignment, bytes);
    return memory ? memset(memory, 0xFF, bytes) : NULL;
}

static void take_back(void *state, void *memory, size_t bytes) {
    ((ledger *)state)->bytes_held -= bytes;
    free(memory);
}

static wick_status create_on(ledger *book, wick_context **context) {
    return wick_context_create(
        WICK_OPTIONS(wick_context_options, .threads = 3, .allocator = {lend, take_back, book}),
        context);
}

TEST(a_map_allocates_nothing) {
    ledger book = {.granted = SIZE_MAX};
    wick_context *context;
    check_ok(create_on(&book, &context));
    workload work = make_workload(THREADED_LENGTH);
    wick_plan *plan = plan_workload(context, &work);
    assert_true(book.bytes_held > 0);
    size_t requests = book.requests;
    assert_true(run_workload(plan, &work));

    /* Starting the threads may have used the C library's heap, and from here nothing may. */
    size_t heap = mallinfo2().uordblks;
    wick_tensor square, transposed;
    assert_true(call_workload(context, &work) && run_workload(plan, &work));
    check_ok(wick_reshape(&work.output, SHAPE(1024, -1), &square));
    check_ok(wick_reshape(&work.inputs[0], SHAPE(-1, 1024), &transposed));
    check_ok(wick_transpose(&transposed, 0, 1, &transposed));
    check_ok(
        wick_add(context, &transposed, AT(wick_scalar(work.inputs[1].data, WICK_F32)), &square));
    assert_int_equal(book.requests, requests);
    assert_int_equal(mallinfo2().uordblks, heap);

    wick_plan_destroy(plan);
    wick_context_destroy(context);
    assert_int_equal(book.bytes_held, 0);
    free_workload(&work);
}

TEST(each_failed_allocation_is_a_status_and_leaks_nothing) {
    workload work = make_workload(THREADED_LENGTH);
    wick_status status = WICK_ERROR_MEMORY;
    size_t granted = 0;
    for (; status != WICK_OK; granted++) {
        ledger book = {.granted = granted};
        wick_context *context = NULL;
        wick_plan *plan = NULL;
        status = create_on(&book, &context);
        if (status == WICK_OK)
            status =
                wick_plan_create(context, &wick_add_op, ARGS(work.inputs, &work.output, ), &plan);
        if (status == WICK_OK)
            assert_true(run_workload(plan, &work));
        else
            check_refused(status, WICK_ERROR_MEMORY, "memory");
        wick_plan_destroy(plan);
        wick_context_destroy(context);
        assert_int_equal(book.bytes_held, 0);
    }
    assert_true(granted > 2);
    free_workload(&work);
}

TEST(half_an_allocator_is_refused) {
    wick_context *context;
    check_refused(wick_context_create(
                      WICK_OPTIONS(wick_context_options, .allocator.allocate = lend), &context),
                  WICK_ERROR_ARGUMENT, "allocator");
}

int run_context_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_is_the_best_target_and_a_cap_lowers_it),
        cmocka_unit_test(the_environment_caps_the_target_and_never_raises_it),
        cmocka_unit_test(the_environment_sets_the_default_thread_count),
        cmocka_unit_test(a_bad_environment_is_refused_by_name),
        cmocka_unit_test(bad_options_are_refused),
        cmocka_unit_test(options_may_be_older_or_newer_than_the_library),
        cmocka_unit_test(an_executor_gets_large_work_and_may_nest_calls),
        cmocka_unit_test(a_map_allocates_nothing),
        cmocka_unit_test(each_failed_allocation_is_a_status_and_leaks_nothing),
        cmocka_unit_test(half_an_allocator_is_refused),
    };
    return cmocka_run_group_tests_name("contexts", tests, NULL, NULL);
}
