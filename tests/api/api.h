/* The groups of tests of the C API, and the checks that they share. */
#ifndef TESTS_API_API_H
#define TESTS_API_API_H

#include <math.h>
#include <string.h>

#include <wick/wick.h>

#include "support/check.h"
#include "support/samples.h"

int run_default_tests(void);
int run_oracle_tests(void);
int run_registry_tests(void);
int run_view_tests(void);
int run_call_tests(void);
int run_refusal_tests(void);
int run_overlap_tests(void);
int run_plan_tests(void);
int run_context_tests(void);
int run_thread_tests(void);
int run_hazard_tests(void);
int run_leaf_tests(void);
int run_weight_tests(void);
int run_checkpoint_tests(void);
int run_huge_tests(void);

/* A test that takes no state. */
#define TEST(name) static void name(void **state __attribute__((unused)))

/* A rank and a shape, as two arguments. */
#define SHAPE(...) (int)COUNT_OF(((int64_t[]){__VA_ARGS__})), ((int64_t[]){__VA_ARGS__})

/* Views of a whole array, and a pointer to a temporary tensor. */
#define VECTOR(array, dtype) wick_vector(array, dtype, COUNT_OF(array))
#define AT(tensor) ((wick_tensor[]){tensor})

/* The arguments of a call with one output. */
#define ARGS(input_array, output, ...)                                                             \
    WICK_OPTIONS(wick_args, .inputs = (input_array), .input_count = COUNT_OF(input_array),         \
                 .outputs = (output), .output_count = 1, __VA_ARGS__)

/* Fails unless the call gives the status, with a message that has each word. A word must stand
 * whole, unless it ends with a star. */
#define check_refused(call, status, ...)                                                           \
    check_refusal(#call, call, status, (const char *[]){__VA_ARGS__, NULL})

void check_refusal(const char *what, wick_status found, wick_status wanted,
                   const char *const *words);

/* Fails unless the array starts with these elements, bit for bit. */
#define check_elements(array, ...)                                                                 \
    do {                                                                                           \
        const __typeof__((array)[0]) wanted[] = {__VA_ARGS__};                                     \
        assert_memory_equal(array, wanted, sizeof wanted);                                         \
    } while (0)

/* Fails unless the tensor has this shape, given by SHAPE, and these strides. */
void check_view(const wick_tensor *view, int rank, const int64_t *shape, const int64_t *strides);

#define STRIDES(...) ((int64_t[]){__VA_ARGS__})

const char *operand_name(const wick_op *op, int index);

wick_context *make_context(const wick_context_options *options);

/* Walks the CPU targets that this machine has. Start from WICK_TARGET_BEST. */
bool next_target(wick_target *target);

/* A sum of two f32 vectors, whose result is known. */
typedef struct workload {
    wick_tensor inputs[2], output;
    float *memory;
} workload;

enum {
    THREADED_LENGTH = 1 << 20
};

workload make_workload(int64_t length);
void free_workload(const workload *work);
wick_plan *plan_workload(wick_context *context, const workload *work);
wick_plan_info describe_plan(const wick_plan *plan);

/* These three use no cmocka check, so other threads and processes may call them. */
bool workload_is_done(const workload *work);
bool call_workload(wick_context *context, const workload *work);
bool run_workload(const wick_plan *plan, const workload *work);

/* Runs a function in a forked child, and fails unless it returns true there. */
void check_in_child(bool (*function)(void *argument), void *argument);

#endif
