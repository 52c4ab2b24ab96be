/* cmocka, with the headers that it needs first, and the checks that every suite uses. */
#ifndef TESTS_SUPPORT_CHECK_H
#define TESTS_SUPPORT_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include <wick/status.h>

/* Fails the test unless the condition holds. The abort is never reached: it tells analysers that
 * cmocka does not come back. */
#define check(condition, ...)                                                                      \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            print_error(__VA_ARGS__);                                                              \
            print_error("\n");                                                                     \
            fail();                                                                                \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

#define check_ok(call) check((call) == WICK_OK, "%s: %s", #call, wick_error_message())

/* Zeroed memory, never null. */
static inline void *allocate_zeros(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    check(memory, "out of memory");
    return memory;
}

#endif
