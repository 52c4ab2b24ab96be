/* The default context reads the environment once, so each case gets a child process of its own.
 * This group must run before any other. */
#include "api/api.h"

static bool follows_the_environment(void *argument) {
    (void)argument;
    setenv("WICK_TARGET", "portable", 1);
    setenv("WICK_THREADS", "5", 1);
    wick_context_info info = {.size = sizeof info};
    return wick_context_describe(NULL, &info) == WICK_OK && info.target == WICK_TARGET_PORTABLE &&
           info.threads == 5;
}

static bool refuses_every_call(void *argument) {
    const char *variable = argument;
    setenv(variable, "nonsense", 1);
    float element = 1;
    wick_tensor x = wick_scalar(&element, WICK_F32);
    for (int i = 0; i < 2; i++)
        if (wick_add(NULL, &x, &x, &x) != WICK_ERROR_ARGUMENT ||
            !strstr(wick_error_message(), variable))
            return false;
    return element == 1;
}

TEST(the_default_context_follows_the_environment) {
    check_in_child(follows_the_environment, NULL);
}

TEST(a_bad_environment_fails_each_call_that_depends_on_it) {
    check_in_child(refuses_every_call, "WICK_TARGET");
    check_in_child(refuses_every_call, "WICK_THREADS");
}

int run_default_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_context_follows_the_environment),
        cmocka_unit_test(a_bad_environment_fails_each_call_that_depends_on_it),
    };
    return cmocka_run_group_tests_name("defaults", tests, NULL, NULL);
}
